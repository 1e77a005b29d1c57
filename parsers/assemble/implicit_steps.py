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
from .forking import Forkable
from .step_rows import Placed, Printed, StepLines

_HEADER_REACH = 64  # lines to a loss from its header, or from the last line of its block


class StepSource(NamedTuple):
    """A bar or header, as last printed."""

    counter: int  # its number in the catalogue
    step: float
    total: float
    line: int  # the last of its block
    bar: bool

    @property
    def step_if_unfinished(self) -> float:
        return math.nan if self.step >= self.total else self.step


COUNTED = StepSource(-1, 0, math.nan, 0, False)


@dataclass
class Stepless(Forkable):
    """Finds the steps of a loss whose own line has none."""

    source: StepSource | None = None  # chosen at the first loss after each launch
    fractional: bool = False  # the loss comes with a fractional epoch, as Trainer's does
    latest: StepSource | None = None
    _is_new: bool = False  # the source was chosen for the rows that are being placed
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
        self.source, self._is_new = latest if fits else COUNTED, True

    def step_lines(self, printed: Printed) -> StepLines:
        """The frames of the bar, or the headers. With neither, the losses themselves, by their epochs."""
        rows, source = printed.rows, self.source
        if not source or source is COUNTED:
            lines = StepLines.among(printed, printed.has_loss)
            return lines._replace(counters=np.nan_to_num(rows.counter(Counter.EPOCH)[lines.at]).clip(0, LAST_STEP))
        chosen = _may_give_steps(printed) & (rows.of("counter") == source.counter)
        if source.bar and not math.isnan(source.total):
            chosen &= printed.totals == source.total  # evaluation draws a bar of another length
        if self._is_new:  # the first loss stands in for the frame above it, which was placed before it was chosen
            chosen[0] = True
        lines = StepLines.among(printed, chosen)
        if self._is_new:
            lines.counters[0], lines.totals[0] = source.step, source.total
        return lines._replace(on_bar=lines.on_bar | source.bar)

    def repeats(self, printed: Printed, run_steps: Floats) -> Flags:
        """With no step to compare, a repeat is another rank's line, or the same values again at the same place."""
        rows, has_loss = printed.rows, printed.has_loss
        if not has_loss.any():
            return has_loss
        ranks = rows.counter(Counter.RANK)
        self._rank = float(ranks[has_loss.argmax()]) if math.isnan(self._rank) else self._rank
        repeated = has_loss & (np.abs(ranks - self._rank) > 0)
        if (first_rank := has_loss & ~repeated).any():
            is_metric = rows.catalogue.tables.cell["series"].take(rows.columns) > 0
            terms = np.where(is_metric & np.isfinite(rows.values), rows.values, 0)
            sums = np.bincount(rows.cell_rows, terms, len(rows))[first_rank]
            places = (rows.counter(Counter.EPOCH) if self.source is COUNTED else run_steps)[first_rank]
            repeated[first_rank] = (places == shifted(places, self._last[0])) & (sums == shifted(sums, self._last[1]))
            self._last = float(places[-1]), float(sums[-1])
        return repeated

    def watch(self, printed: Printed) -> Floats:
        """Note the latest bar or header. Returns its step at each row: all there is before the first loss."""
        rows, counters, totals = printed.rows, printed.counters, printed.totals
        candidates = _may_give_steps(printed)
        before = self.latest.step_if_unfinished if self.latest else math.nan
        self._is_new = False
        if candidates.any():
            row = candidates.nonzero()[0][-1]
            counter, bar = int(rows.of("counter")[row]), bool(rows.of("bar")[row])
            self.latest = StepSource(counter, float(counters[row]), float(totals[row]), int(rows.lines[row]), bar)
        if self.latest and (block := rows.lines[rows.of("loose")]).size:
            self.latest = self.latest._replace(line=max(self.latest.line, int(block[-1])))
        return carry(candidates, np.where(counters >= totals, np.nan, counters), before)


def _may_give_steps(printed: Printed) -> Flags:
    """Bars, and headers: lines with a counter and no metrics."""
    rows = printed.rows
    plain = ~(rows.of("validation") | rows.of("nested") | printed.has_loss | np.isnan(printed.counters))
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
    frames = (placed.is_step_line & placed.rows.of("bar")).nonzero()[0]
    following = np.append(placed.run_steps[frames], np.nan)[frames.searchsorted(under)]
    following[placed.rows.of("glued")[under]] = np.nan
    at = np.maximum.accumulate(np.fmax(following, placed.run_steps[under]))
    is_report = (placed.has_loss & ~placed.repeated)[under]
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
