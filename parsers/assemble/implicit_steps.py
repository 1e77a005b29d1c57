"""Steps for a loss that is printed with none: those of the bar or header above it, or else a count."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...series import Floats
from ..catalogue import Flags
from ..plan import Counter
from ..rows import LAST_STEP, Rows, carry, shifted
from .step_rows import Placed

_HEADER_REACH = 64  # lines to a loss from its header, or from the last line of its block


class StepSource(NamedTuple):
    """A bar or header, as last printed."""

    clock: int
    step: float
    total: float
    line: int  # the last of its block
    bar: bool

    @property
    def step_if_unfinished(self) -> float:
        return math.nan if self.step >= self.total else self.step


COUNTED = StepSource(-1, 0, math.nan, 0, False)


@dataclass
class Stepless:
    source: StepSource | None = None  # chosen at the first loss after each launch
    fractional: bool = False  # the loss comes with a fractional epoch, as Trainer's does
    latest: StepSource | None = None
    _opening: StepSource | None = None  # the source, until it has set the clock
    _rank: float = math.nan
    _last: tuple[float, float] = (math.nan, math.nan)  # where the last loss was, and the sum of its line's values

    def forget(self) -> None:
        self.source, self._rank = None, math.nan

    def restart(self) -> None:
        self._last = (math.nan, math.nan)

    def choose(self, rows: Rows) -> None:
        """Pick the source for the loss in the first of `rows`."""
        latest, whole = self.latest, rows.of("whole_epochs")[0]
        epoch = float(rows[:1].counter(Counter.EPOCH)[0])
        self.fractional = not whole and not math.isnan(epoch)
        if not latest:
            fits = False
        elif latest.bar:
            # A full bar is usually that of something that has ended. So is one above an epoch's summary, full or not.
            counts_epochs = 0 <= epoch - latest.step <= 1
            is_summary = whole and not (rows.of("closed")[0] or counts_epochs)
            fits = self.fractional or (latest.step < latest.total and not is_summary)
        else:
            fits = not whole and rows.lines[0] - latest.line <= _HEADER_REACH
        self.source = self._opening = latest if fits else COUNTED

    def ticks(self, rows: Rows, lead: Flags, counters: Floats, totals: Floats) -> Flags:
        """The rows that set the clock. Those that have no counter of their own are given one."""
        if not self.source or self.source is COUNTED:
            counters[lead] = np.nan_to_num(rows.counter(Counter.EPOCH)[lead]).clip(0, LAST_STEP)
            return lead.copy()
        ticks = _offered(rows, lead, counters) & (rows.of("clock") == self.source.clock)
        if self.source.bar and not math.isnan(self.source.total):
            ticks &= totals == self.source.total  # evaluation draws a bar of another length
        if self._opening:
            ticks[0], counters[0], totals[0] = True, self._opening.step, self._opening.total
        return ticks

    def repeats(self, rows: Rows, lead: Flags, now: Floats) -> Flags:
        """With no step to compare, a repeat is another rank's line, or the same values again at the same place."""
        if not lead.any():
            return lead
        ranks = rows.counter(Counter.RANK)
        self._rank = float(ranks[lead.argmax()]) if math.isnan(self._rank) else self._rank
        repeated = lead & (np.abs(ranks - self._rank) > 0)
        if (ours := lead & ~repeated).any():
            is_metric = rows.catalogue.tables.cell["series"].take(rows.columns) > 0
            terms = np.where(is_metric & np.isfinite(rows.values), rows.values, 0)
            sums = np.bincount(rows.cell_rows, terms, len(rows))[ours]
            places = (rows.counter(Counter.EPOCH) if self.source is COUNTED else now)[ours]
            repeated[ours] = (places == shifted(places, self._last[0])) & (sums == shifted(sums, self._last[1]))
            self._last = float(places[-1]), float(sums[-1])
        return repeated

    def watch(self, rows: Rows, lead: Flags, counters: Floats, totals: Floats) -> Floats:
        """Note the latest bar or header. Returns its step at each row: all there is before the clock starts."""
        offered = _offered(rows, lead, counters)
        before = self.latest.step_if_unfinished if self.latest else math.nan
        self._opening = None
        if offered.any():
            row = offered.nonzero()[0][-1]
            clock, bar = int(rows.of("clock")[row]), bool(rows.of("bar")[row])
            self.latest = StepSource(clock, float(counters[row]), float(totals[row]), int(rows.lines[row]), bar)
        if self.latest and (block := rows.lines[rows.of("loose")]).size:
            self.latest = self.latest._replace(line=max(self.latest.line, int(block[-1])))
        return carry(offered, np.where(counters >= totals, np.nan, counters), before)


def _offered(rows: Rows, lead: Flags, counters: Floats) -> Flags:
    plain = ~(rows.of("validation") | rows.of("nested") | lead | np.isnan(counters))
    return plain & (rows.of("bar") | ~rows.of("metrics"))


def count(rows: Rows, counted: Flags, before: float) -> Floats:
    """Number the reports, by their epoch for as long as there is only one to an epoch."""
    epochs = np.where(rows.of("whole_epochs"), rows.counter(Counter.EPOCH), np.nan)
    order = np.arange(counted.sum())
    floors = np.nan_to_num(epochs[counted], nan=1).clip(0, LAST_STEP) - order
    steps = np.zeros(len(counted))
    steps[counted] = np.maximum.accumulate(np.fmax(floors, before + 1)) + order
    return carry(counted, steps, before)


def steps_under_bar(placed: Placed, end: int, last_report: float) -> tuple[Floats, float]:
    """The steps of the first `end` rows, and of the last report among them.

    A bar that was cleared for a message is redrawn at once, so the frame after has the true step, where the frame
    before may lag. A block-buffered stdout delivers reports in bursts, which are spread over the steps since the last.
    """
    under = placed.under_bar[:end].nonzero()[0]
    if not len(under):
        return placed.steps[:end], last_report
    frames = (placed.ticks & placed.rows.of("bar")).nonzero()[0]
    following = np.append(placed.now[frames], np.nan)[frames.searchsorted(under)]
    following[placed.rows.of("glued")[under]] = np.nan
    at = np.maximum.accumulate(np.fmax(following, placed.now[under]))
    is_report = (placed.lead & ~placed.repeated)[under]
    reports = at[is_report]
    starts = (reports != shifted(reports, math.nan)).nonzero()[0]
    sizes = np.diff(starts, append=len(reports))
    before, result = shifted(reports, last_report), at.copy()
    for first, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
        if (interval := (reports[first] - before[first]) // size) >= 1:
            burst = slice(*at.searchsorted([reports[first], reports[first] + 1]))
            result[burst] = before[first] + interval * is_report[burst].cumsum()
    steps = placed.steps[:end].copy()
    steps[under] = result
    return steps, float(reports[-1]) if len(reports) else last_report
