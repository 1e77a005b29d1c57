"""Steps for a loss that is printed with none: those of the bar or header above it, or else a count."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ....series import Floats
from ...catalogue import Flags
from ...plan import Counter
from ...rows import LAST_STEP, Rows, carry, shifted
from ..announcements import first_turn
from ..forking import Forkable
from .step_lines import Printed, StepLines, last_known

_HEADER_REACH = 64  # lines to a loss from its header, or from the last line of its block
# How many reports to wait for a header or a bar to move. A buffered stdout delivers about a hundred at once.
_REPORTS_UNDER_A_HEADER, _REPORTS_UNDER_A_BAR = 32, 256
_FASTEST_TRAINING = 5000  # steps a second; a faster bar is going through data


class StepSource(NamedTuple):
    """A bar or header, as last printed."""

    counter: int  # its number in the catalogue
    step: float
    total: float
    line: int  # the last of its block
    bar: bool
    has_metrics: bool = False  # as "step 100 | lr 0.1" has, above a loss with no step

    @staticmethod
    def at(printed: Printed, row: int) -> StepSource:
        rows = printed.rows
        numbers = printed.counters.item(row), printed.totals.item(row), rows.lines.item(row)
        is_bar = rows.of("bar").item(row)
        return StepSource(rows.of("counter").item(row), *numbers, is_bar, rows.of("metrics").item(row) and not is_bar)

    def rows_among(self, printed: Printed) -> Flags:
        """Its later frames or headers. Evaluation draws a bar of another length."""
        alike = _may_give_steps(printed, self.has_metrics) & (printed.rows.of("counter") == self.counter)
        return alike & (printed.totals == self.total) if self.bar and self.total > 0 else alike


COUNTED = StepSource(-1, 0, math.nan, 0, False)


def is_training_bar(rows: Rows) -> Flags:
    """The frames that could be the training loop's."""
    return rows.of("bar") & ~(
        rows.of("nested") | rows.of("validation") | (rows.counter(Counter.RATE) > _FASTEST_TRAINING)
    )


def _may_give_steps(printed: Printed, with_metrics: bool = False) -> Flags:
    """Bars, and headers: lines with a counter and no metrics. Or else only the lines that have both."""
    rows = printed.rows
    is_header = ~(rows.of("bar") | rows.of("validation")) & (rows.of("metrics") == with_metrics)
    is_source = is_header if with_metrics else (is_header | is_training_bar(rows)) & ~printed.is_report
    return is_source & ~np.isnan(printed.counters)


class Stepless(Forkable):
    """Finds the steps of a loss whose own line has none."""

    source: StepSource | None = None  # chosen at the first loss after each launch
    fractional: bool = False  # the loss comes with a fractional epoch, as Trainer's does
    _forgotten: StepSource | None = None  # the source before that
    _latest: StepSource | None = None
    _with_metrics: StepSource | None = None  # the latest of that kind, which serves if there is no other
    _is_new: bool = False  # the source was chosen for the rows that are being placed
    _epoch: float = math.nan  # the last report's own
    _is_stale: bool = False  # no bar has been under way since the source was forgotten
    _cleared_total: float = math.nan  # of the latest bar that was cleared for a message

    def forget(self) -> None:
        self._cleared_total = math.nan if self.source else self._cleared_total
        self.source, self._forgotten = None, self.source or self._forgotten
        self._is_stale = self._forgotten is not None

    def restart(self) -> None:
        self._epoch = math.nan

    def choose(self, ahead: Printed, final: bool) -> bool:
        """Pick the source for the report in the first row, by what is above it and what follows. False means wait."""
        self.fractional = not (ahead.rows.of("whole_epochs")[0] or math.isnan(ahead.own_epochs[0]))
        latest = self._latest
        if self._is_same_run(ahead.own_epochs.item(0)):
            self.source = self._forgotten
            return True
        has_own_epochs = _counts_their_epochs(latest, ahead, final) if latest and latest.bar else False
        if has_own_epochs or has_own_epochs is None:
            source = COUNTED if has_own_epochs else None
        elif latest and latest.bar and self.fractional and latest.step >= latest.total:
            source = _bar_after_a_full_one(latest, self._is_stale, ahead, final)
        elif latest and self.fractional and latest.total == self._cleared_total:
            source = latest  # even if the run ends before the bar moves again
        elif latest and ((latest.bar and self.fractional) or _fits(latest, ahead)):
            source = _if_it_moves(latest, ahead, final)
        elif self._with_metrics and not self.fractional and _fits(self._with_metrics, ahead):
            source = _if_it_alternates(self._with_metrics, ahead, final)
        else:
            source = COUNTED
        self.source, self._is_new = source, source is not None
        return source is not None

    def _is_same_run(self, epoch: float) -> bool:
        """Buffered reports may follow the closing message. Their epoch runs on, and no longer bar has begun."""
        before, latest = self._forgotten, self._latest
        return bool(
            before and self.fractional and epoch >= self._epoch and not (latest and latest.total > before.total)
        )

    def step_lines(self, printed: Printed) -> StepLines:
        """The frames of the bar, or the headers. With neither, the reports themselves, by their epochs."""
        source = self.source
        if not source or source is COUNTED:
            lines = StepLines.among(printed, printed.is_report)
            epochs = printed.own_epochs[lines.at] if self.fractional else lines.epochs
            numbered = not self.fractional and not np.isnan(epochs[:2]).any()
            counters, totals = np.nan_to_num(epochs).clip(0, LAST_STEP), np.full(len(lines), np.nan)
            return replace(lines, counters=counters, totals=totals, numbered=numbered)
        chosen = source.rows_among(printed)
        chosen[0] |= self._is_new  # the first report stands in for the line above it, which is placed already
        lines = StepLines.among(printed, chosen)
        if self._is_new:
            lines.counters[0], lines.totals[0] = source.step, source.total
        return replace(lines, on_bar=lines.on_bar | source.bar)

    def new_run(self, printed: Printed, is_repeat: Flags) -> int | None:
        """The first report under a bar whose fractional epoch goes back: a run whose own bar went unnoticed."""
        if not self.fractional or self.source in (None, COUNTED):
            return None
        at = (printed.is_report & ~is_repeat).nonzero()[0]
        falls = printed.own_epochs[at] < shifted(printed.own_epochs[at], self._epoch)
        return int(at[falls.argmax()]) if falls.any() else None

    def watch(self, printed: Printed, is_repeat: Flags) -> Floats:
        """Note the latest bar or header. Returns its step at each row: all there is before the first loss."""
        rows, candidates = printed.rows, _may_give_steps(printed)
        before, self._is_new = self._latest, False
        self._epoch = last_known(printed.own_epochs[printed.is_report & ~is_repeat], self._epoch)
        if candidates.any():
            self._latest = StepSource.at(printed, candidates.nonzero()[0][-1])
            self._cleared_total = last_known(printed.totals[candidates & rows.of("after_wipe")], self._cleared_total)
            self._is_stale &= not (printed.counters < printed.totals)[candidates].any()
        if not self.source and len(others := _may_give_steps(printed, with_metrics=True).nonzero()[0]):
            self._with_metrics = StepSource.at(printed, others[-1])
        if self._latest and (block := rows.lines[rows.of("loose")]).size:
            self._latest = self._latest._replace(line=max(self._latest.line, int(block[-1])))
        # A full bar is usually that of something that has ended, so it gives no step to the metrics after it.
        is_full = carry(candidates, printed.counters >= printed.totals, bool(before and before.step >= before.total))
        steps = carry(candidates, printed.counters, before.step if before else math.nan)
        return np.where((is_full > 0) & (rows.of("width") > 0), np.nan, steps)


def _counts_their_epochs(bar: StepSource, ahead: Printed, final: bool) -> bool | None:
    """Whether a bar only counts the epochs that the reports name, and name more exactly. None if it is too early."""
    if not 0 <= ahead.epochs[0] - bar.step <= 1 or bar.step >= bar.total:
        return False
    first_two = ahead.epochs[ahead.is_report.nonzero()[0][:2]]
    return bool(first_two[-1] > first_two[0]) if len(first_two) == 2 else True if final else None


def _fits(source: StepSource, ahead: Printed) -> bool:
    """Whether the report in the first row could belong to this bar or header."""
    rows = ahead.rows
    names_epoch = rows.of("whole_epochs")[0]
    if not source.bar:
        return not names_epoch and rows.lines[0] - source.line <= _HEADER_REACH
    # A full bar is usually that of something that has ended. So is one above an epoch's summary, full or not.
    counts_epochs = 0 <= ahead.own_epochs[0] - source.step <= 1
    is_summary = names_epoch and not (rows.of("closed")[0] or counts_epochs)
    return source.step < source.total and not is_summary


def _if_it_moves(source: StepSource, ahead: Printed, final: bool) -> StepSource | None:
    """The source, if it is printed again, and the next report comes before it starts over. None if it is too early."""
    patience = _REPORTS_UNDER_A_BAR if source.bar else _REPORTS_UNDER_A_HEADER
    reports = ahead.is_report.nonzero()[0]
    end = reports[patience] if len(reports) > patience else len(ahead.rows)
    if turn := first_turn(ahead.rows[:end]):
        end, final, reports = turn, True, reports[reports < turn]
    moves = (source.rows_among(ahead) & (ahead.counters != source.step))[:end].nonzero()[0]
    if not len(moves):
        if len(reports) > patience:
            return COUNTED
        # A buffer may just have let go all the reports up to this frame.
        may_be_its_own = len(reports) <= 2 or (source.bar and source.step % len(reports) == 0)
        return (source if may_be_its_own and source.step > 0 else COUNTED) if final else None
    if not (source.bar or source.total > 0) or ahead.counters[moves[0]] > source.step:
        return source
    return COUNTED if reports.searchsorted(moves[0]) == 1 else source  # one report to a pass is its summary


def _if_it_alternates(source: StepSource, ahead: Printed, final: bool) -> StepSource | None:
    """The source, if it rises between the first report and the second, and again before the third."""
    reports = ahead.is_report.nonzero()[0][:3]
    if len(reports) < 3:
        return COUNTED if final else None
    steps = carry(source.rows_among(ahead), ahead.counters, source.step)[reports]
    return source if (np.diff(steps) > 0).all() else COUNTED


def _bar_after_a_full_one(full: StepSource, is_stale: bool, ahead: Printed, final: bool) -> StepSource | None:
    """Trainer's first report follows a full bar: its own with the reports buffered, an evaluation's, or a stale one."""
    reports = ahead.is_report.nonzero()[0]
    end = reports[_REPORTS_UNDER_A_BAR] if len(reports) > _REPORTS_UNDER_A_BAR else len(ahead.rows)
    falls = (np.diff(ahead.own_epochs[reports]) < 0).nonzero()[0]
    end = min(end, reports[falls[0] + 1]) if len(falls) else end
    if turn := first_turn(ahead.rows[:end]):
        end = turn
    longer = (_may_give_steps(ahead) & (ahead.totals > full.total) & (ahead.counters > 0))[:end].nonzero()[0]
    if len(longer):
        return StepSource.at(ahead, longer[0])._replace(step=0)
    if end == len(ahead.rows) and not final:
        return None
    return COUNTED if is_stale or reports.searchsorted(end) > full.total else full


def count(epochs: Floats, counted: Flags, before: float) -> Floats:
    """Number the reports, by their epoch for as long as there is only one to an epoch."""
    order = np.arange(counted.sum())
    floors = np.nan_to_num(epochs[counted], nan=1).clip(0, LAST_STEP) - order
    steps = np.zeros(len(counted))
    steps[counted] = np.maximum.accumulate(np.fmax(floors, before + 1)) + order
    return carry(counted, steps, before)
