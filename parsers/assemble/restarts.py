"""Tell a restart, where the step goes back and stays back, from a line that is merely late."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...series import Floats
from ..rows import carry, shifted
from .forking import Forkable
from .step_rows import StepLines

# Ranks and second writers trail by a report or two, and then the newest step comes again.
_REPORTS_TO_STAY_BACK = 3


class Fall(NamedTuple):
    """A row at which the step goes back."""

    row: int
    is_restart: bool  # False while it is too early to tell


@dataclass
class Restarts(Forkable):
    high: float = -math.inf
    launched: bool = False  # since the step last advanced
    crashed: bool = False
    _last: float = -math.inf
    _leader: float = math.nan  # the rank that reached `high`; other ranks may trail by a whole buffer

    def find(self, lines: StepLines, steps: Floats, at_once: bool, final: bool) -> Fall | None:
        found = len(steps) and self._find(steps, lines.ranks, bool(lines.on_bar[0]), at_once, final)
        return Fall(int(lines.at[found[0]]), found[1]) if found else None

    def _find(self, steps: Floats, ranks: Floats, bar: bool, at_once: bool, final: bool) -> tuple[int, bool] | None:
        """The first of these steps that is a restart (True) or may yet prove to be one (False)."""
        before = shifted(steps, self._last)
        if self.launched and (steps[0] < self.high or (steps[0] == self.high and not bar)):
            return 0, True
        if self.crashed and steps[moved := int((steps != self.high).argmax())] < self.high:
            return moved, True
        if steps[0] >= self.high and (steps >= before).all():
            return None
        highs = np.maximum.accumulate(shifted(steps, self.high).clip(self.high))
        leaders = carry(steps > highs, ranks, self._leader)
        suspects = (steps < highs) & ((ranks == leaders) | (np.isnan(ranks) & (steps < before)))
        ranks = np.nan_to_num(ranks, nan=-1)
        for row in suspects.nonzero()[0].tolist():
            if at_once:
                return row, True
            reports = {float(steps[row])}
            for later in range(row + 1, len(steps)):
                if steps[later] > highs[row]:
                    break
                if ranks[later] == ranks[row]:
                    if not steps[row] <= steps[later] < highs[row]:
                        break
                    reports.add(float(steps[later]))
                    if len(reports) == _REPORTS_TO_STAY_BACK:
                        return row, True
            else:
                if not final:
                    return row, False
                if len(reports) > 1:
                    return row, True
        return None

    def advance(self, lines: StepLines, steps: Floats) -> Floats:
        """The highest step so far at each of these."""
        if not len(steps):
            return steps
        highs = np.maximum.accumulate(steps.clip(self.high))
        if highs[-1] > self.high:
            self._leader = float(lines.ranks[steps.argmax()])
        self.launched = False
        self.crashed &= bool(highs[-1] == self.high)
        self.high, self._last = float(highs[-1]), float(steps[-1])
        return highs
