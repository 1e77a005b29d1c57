"""Keep apart two losses that only a word tells apart, as in "epoch 3 [teacher] loss" and "epoch 3 [student] loss".

As one curve they would zigzag. The first of each step stays the loss, and the others are named by their words.
"""

from __future__ import annotations

import math

import numpy as np
from msgspec.structs import replace

from ..plan import Counter, Metric, Reading
from ..rows import Rows, carry, shifted
from .forking import Forkable

_MOST_TWINS = 4  # with more lines at one step, the words more likely name each batch's sample


def _is_labelled(reading: Reading) -> bool:
    return bool(reading.label)


class Twins(Forkable):
    """Follows the reports that have words besides their keys."""

    _place: tuple[float, float] = (math.nan, math.nan)  # the epoch and the step of the latest
    _first: float = math.nan  # the reading of the first at that place
    _count: float = 0  # of those at that place

    def relabel(self, rows: Rows) -> Rows:
        at = rows.that(_is_labelled).nonzero()[0]
        if not len(at):
            return rows
        epochs, steps = (np.nan_to_num(rows.counter(c)[at], nan=-1) for c in (Counter.EPOCH, Counter.STEP))
        is_first = (epochs != shifted(epochs, self._place[0])) | (steps != shifted(steps, self._place[1]))
        numbers, order = rows.readings[at], np.arange(len(at))
        firsts, turns = carry(is_first, numbers, self._first), order - carry(is_first, order, -self._count)
        self._place, self._first, self._count = (epochs.item(-1), steps.item(-1)), firsts.item(-1), turns.item(-1) + 1

        others = ((numbers != firsts) & (turns <= _MOST_TWINS)).nonzero()[0]
        if not len(others):
            return rows
        catalogue, readings = rows.catalogue, rows.readings.copy()
        for first, number in sorted(
            set(zip(firsts[others].astype(int).tolist(), numbers[others].tolist(), strict=True))
        ):
            twin = _as_twin(catalogue.readings[number], catalogue.readings[first])
            renumbered = catalogue.add(twin) if twin else None
            if renumbered is not None and catalogue.readings[renumbered] == twin:  # or the catalogue is full
                readings[at[others[(firsts[others] == first) & (numbers[others] == number)]]] = renumbered
        return replace(rows, readings=readings)


def _as_twin(reading: Reading, first: Reading) -> Reading | None:
    """The reading under names of its own, if it has the first one's keys and other words."""
    if [metric.name for metric in reading.metrics] != [metric.name for metric in first.metrics]:
        return None
    if not (words := " ".join(word for word in reading.label if word not in first.label)):
        return None

    def renamed(metric: Metric) -> Metric:
        if metric.name == "epoch":
            return metric
        return Metric(f"{metric.candidate.key if metric.candidate else metric.name} [{words}]", metric.slot)

    return reading._replace(metrics=tuple(map(renamed, reading.metrics)))
