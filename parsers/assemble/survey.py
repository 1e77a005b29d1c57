"""Look ahead at the keys that could feed a canonical series, and see how each behaves."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from msgspec import Struct, field

from .. import keys
from ..plan import BARE_COUNTER, NO_COUNTER, Candidate, Counter, Reading, StepCounter
from ..rows import Rows, carry

_MOST_TOTALS = 3  # at one step, as after false starts with other settings
_MOST_RANKS = 16  # more different losses than this at the only step there is: the counter is stuck


def candidates_of(reading: Reading) -> Iterator[tuple[int, Candidate]]:
    """Those that compete for a series, each with the place of its cell."""
    for offset, metric in enumerate(reading.metrics):
        if metric.candidate and metric.candidate.strength != keys.SHARED:
            yield offset, metric.candidate


def _is_surveyed(reading: Reading) -> bool:
    """Other reports count towards the limit too, or a key that is printed once would hold up the whole log."""
    is_report = bool(reading.metrics or reading.counter) and not (reading.bar or reading.loose)
    return is_report or any(candidates_of(reading))


class KeyHistory(Struct):
    """What one candidate has printed so far."""

    candidate: Candidate
    reading: Reading  # the first that held it
    values: list[float] = field(default_factory=list)
    places: list[tuple[float, float]] = field(default_factory=list)  # the epoch and the counter; -1 if not printed
    first_totals: set[float] = field(default_factory=set)  # printed with the first place
    points: int = 0  # its values, less copies from other ranks and redraws
    epochs: set[float] = field(default_factory=set)  # that it was printed in; -1 until a line or a header names one
    epochs_alone: int = 0  # how many of those came before any other key for its series

    def add(self, value: float, place: tuple[float, float], total: float) -> None:
        is_new = not self.values or value != self.values[-1]
        if self.values and place[1] >= 0 and not self.reading.bar:
            is_new = place != self.places[-1]
        self.points += is_new
        self.values.append(value)
        self.places.append(place)
        if place == self.places[0]:
            self.first_totals.add(total)

    @property
    def counter(self) -> StepCounter:
        """Its lines' counter, unless that has shown itself to be no step."""
        is_rank = self.reading.counter == BARE_COUNTER and any(now <= was for was, now in pairwise(self.places))
        is_stuck = len(set(self.places)) == 1 and self.places[0][1] >= 0 and len(set(self.values)) > _MOST_RANKS
        is_stuck &= Counter.RANK not in dict(self.reading.counters)  # thousands of ranks may report the first step
        is_no_fraction = len(self.first_totals) > _MOST_TOTALS  # "1/10", "1/20", "1/30": an epoch and a batch
        return NO_COUNTER if is_rank or is_stuck or is_no_fraction else self.reading.counter

    @property
    def changes(self) -> list[float]:
        """From each value to the next, within an epoch's loop."""
        pairs = zip(pairwise(self.values), pairwise(self.places), strict=True)
        changes = (after - before for (before, after), (was, now) in pairs if now[1] >= was[1])
        return [change for change in changes if math.isfinite(change)]


KeyHistories = dict[Candidate, KeyHistory]


def survey(rows: Rows, limit: int, is_enough: Callable[[KeyHistories], bool]) -> tuple[KeyHistories, bool]:
    """Read on until that is enough, or for `limit` reports. Also says whether it got so far."""
    histories: KeyHistories = {}
    at = rows.that(_is_surveyed).nonzero()[0][:limit]
    head = rows[: at[-1] + 1] if len(at) else rows
    counters = Counter.EPOCH, Counter.STEP, Counter.TOTAL
    epochs, steps, totals = (np.nan_to_num(head.counter(counter)[at], nan=-1).tolist() for counter in counters)
    named = carry(np.array(epochs) >= 0, np.floor(epochs), -1).tolist()
    for row, epoch, step, total, latest_epoch in zip(at.tolist(), epochs, steps, totals, named, strict=True):
        reading = rows.catalogue.readings[rows.readings[row]]
        for offset, candidate in candidates_of(reading):
            history = histories.setdefault(candidate, KeyHistory(candidate, reading))
            history.add(rows.values.item(rows.first_cells[row] + offset), (epoch, step), total)
            if latest_epoch not in history.epochs:
                history.epochs.add(latest_epoch)
                history.epochs_alone += sum(other.series == candidate.series for other in histories) == 1
        if is_enough(histories):
            return histories, True
    return histories, len(at) == limit
