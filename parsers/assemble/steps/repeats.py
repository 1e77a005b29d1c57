"""Tell which reports repeat an earlier one. Only evidence counts: another rank's label, or the same values again."""

from __future__ import annotations

import math

import numpy as np

from ....series import Floats
from ...catalogue import Flags
from ...rows import shifted
from ..forking import Forkable
from .step_lines import Printed, last_known

_NAN = math.nan


class Repeats(Forkable):
    """Follows the reports of one segment."""

    _rank: float = _NAN  # the first label
    _has_ranks: bool = False  # another has been seen
    _count: int = 0
    _is_doubled: bool = False  # the first report was printed twice
    _place_and_sum: tuple[float, float] = (_NAN, _NAN)  # of the latest report that has no step of its own
    _step_loss_and_reading: tuple[float, float, float] = (_NAN, _NAN, _NAN)  # of the latest that has one

    def of_other_ranks(self, printed: Printed) -> Flags:
        """The reports whose label is not the first one. Changes no state."""
        ranks = printed.ranks[printed.is_report]
        first = last_known(ranks[::-1], _NAN) if math.isnan(self._rank) else self._rank
        return printed.is_report & (np.abs(printed.ranks - first) > 0)

    def among_stepless(self, printed: Printed, places: Floats, is_counted: bool) -> Flags:
        """With no step to compare, a repeat is another rank's line, or the same values again at the same place.

        A rounded loss may well come twice by chance. So among counted reports that is a copy only if the first had one.
        """
        rows, repeated = printed.rows, self._other_ranks(printed)
        if not len(at := (printed.is_report & ~repeated).nonzero()[0]):
            return repeated
        is_metric = (rows.catalogue.tables.cell["series"].take(rows.columns) > 0) & np.isfinite(rows.values)
        now = places[at], np.bincount(rows.cell_rows, np.where(is_metric, rows.values, 0), len(rows))[at]
        is_same = np.logical_and(*(new == shifted(new, old) for new, old in zip(now, self._place_and_sum, strict=True)))
        if 0 <= (second := 1 - self._count) < len(at):
            self._is_doubled = is_same.item(second)
        repeated[at] = is_same & (self._is_doubled or not is_counted)
        self._place_and_sum, self._count = (now[0].item(-1), now[1].item(-1)), self._count + len(at)
        return repeated

    def further_reports(self, printed: Printed, steps: Floats, has_step: Flags) -> Flags:
        """Reports of the same step as the one before, with nothing to show that they are copies or other ranks'."""
        further = np.zeros(len(steps), bool)
        at = (printed.is_report & has_step & ~printed.rows.of("bar")).nonzero()[0]
        had_ranks, other_ranks = self._has_ranks, self._other_ranks(printed)
        if not len(at):
            return further
        step, loss, reading = self._step_loss_and_reading
        steps = steps[at]
        if (is_again := steps == shifted(steps, step)).any():
            losses, readings = printed.losses[at], printed.rows.readings[at]
            differs = (np.abs(losses - shifted(losses, loss)) > 0) & (readings == shifted(readings, reading))
            further[at] = is_again & differs & ~(np.maximum.accumulate(other_ranks)[at] | had_ranks)
        self._step_loss_and_reading = steps.item(-1), printed.losses.item(at[-1]), printed.rows.readings.item(at[-1])
        return further

    def _other_ranks(self, printed: Printed) -> Flags:
        if np.isnan(printed.ranks).all():
            return np.zeros(len(printed.ranks), bool)
        others = self.of_other_ranks(printed)
        self._rank = last_known(printed.ranks[printed.is_report & ~others], self._rank)
        self._has_ranks |= bool(others.any())
        return others
