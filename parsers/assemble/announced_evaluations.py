"""Find evaluations that a line announces, such as "Testing...", and whose loss is then printed just like training's.

The announcement alone proves nothing: the evaluation may print no loss, so that the next one is training's again. So
the line below it must also fail to move the run on.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...series import Floats, Ints
from ..plan import Candidate, Counter, Reading
from ..rows import Rows, carry, shifted
from .evaluations import as_validation
from .forking import Forkable

_REACH = 4  # lines from an announcement to the evaluation's first loss
_REMEMBERED = 8  # reports: enough to look past an epoch's summary, and to see whether several ranks print


class _Report(NamedTuple):
    """A line with a training loss. An epoch or a step that is not printed is -1."""

    kind: Candidate
    epoch: float
    step: float
    loss: float


class _Loop(NamedTuple):
    """An evaluation that prints its batches."""

    latest: _Report
    training_step: float  # a higher one is training's again


def _loss_of(reading: Reading) -> tuple[int, Candidate] | None:
    """The cell and the kind of a line's training loss, unless it is in a bar or beside a validation loss."""
    found = {m.candidate.series: (cell, m.candidate) for cell, m in enumerate(reading.metrics) if m.candidate}
    return None if reading.bar or "val_loss" in found else found.get("loss")


def _is_report(reading: Reading) -> bool:
    return _loss_of(reading) is not None


def _only_announces(reading: Reading) -> bool:
    return reading.announces_evaluation and not reading._replace(announces_evaluation=False).has_content


class _LossLines:
    """The lines with a training loss, among some rows."""

    def __init__(self, rows: Rows, epochs: Floats) -> None:
        self.at: Ints = rows.that(_is_report).nonzero()[0]
        self._rows, self._epochs, self._steps = rows, epochs, rows.counter(Counter.STEP)

    def __getitem__(self, index: int) -> _Report:
        rows, row = self._rows, self.at[index]
        loss = _loss_of(rows.catalogue.readings[rows.readings[row]])
        assert loss
        step = self._steps.item(row)
        value = rows.values.item(rows.first_cells[row] + loss[0])
        return _Report(loss[1], self._epochs.item(row), -1 if math.isnan(step) else step, value)


class AnnouncedEvaluations(Forkable):
    """Marks their rows as validation, and takes the announcements out."""

    _recent: tuple[_Report, ...] = ()  # of training
    _loop: _Loop | None = None
    _is_known: bool = False  # this log has been seen to print an evaluation so
    _epoch: float = -1
    _announced_at: float = -math.inf  # the line of the latest row, if that is an announcement

    def relabel(self, rows: Rows) -> Rows:
        own_epochs = np.where(rows.of("whole_epochs") & ~rows.of("validation"), rows.counter(Counter.EPOCH), np.nan)
        epochs = carry(~np.isnan(own_epochs), own_epochs, self._epoch)
        announcements = np.where(rows.of("announces_evaluation"), rows.lines, -math.inf)
        is_announced = rows.lines - shifted(announcements, self._announced_at) <= _REACH
        self._epoch, self._announced_at = epochs.item(-1), announcements.item(-1)

        reports, found, start = _LossLines(rows, epochs), [], 0
        for end in [*is_announced[reports.at].nonzero()[0].tolist(), len(reports.at)]:
            while start < end and self._continues_loop(reports[start]):
                found.append(start)
                start += 1
            training = (reports[index] for index in range(max(start, end - _REMEMBERED), end))
            self._recent, start = (*self._recent, *training)[-_REMEMBERED:], end
            if end < len(reports.at) and self._opens_loop(reports[end]):
                found.append(end)
                start, self._is_known = end + 1, True
        rows = as_validation(rows, reports.at[found])
        return rows.where(~rows.that(_only_announces))

    def _opens_loop(self, report: _Report) -> bool:
        """Whether the report below an announcement is the evaluation's."""
        alike = [earlier for earlier in self._recent if earlier.kind == report.kind]
        # Where a step or an epoch is reported several times anyway, as by several ranks, one more means nothing.
        is_shared = len({(earlier.epoch, earlier.step) for earlier in alike}) < len(alike)
        if not alike or report.epoch != (last := alike[-1]).epoch:
            return False
        if (is_shared or report.loss == last.loss) and not self._is_known:
            return False
        # With no epoch named, a step that goes back may be that of the next epoch.
        stands_still = report.step <= last.step if report.epoch >= 0 else report.step == last.step >= 0
        if stands_still:
            self._loop = _Loop(report, last.step)
        return stands_still

    def _continues_loop(self, report: _Report) -> bool:
        loop, self._loop = self._loop, None
        if not loop or (report.kind, report.epoch) != (loop.latest.kind, loop.latest.epoch):
            return False
        if loop.latest.step < report.step <= loop.training_step:
            self._loop = loop._replace(latest=report)
        return self._loop is not None
