"""Turn a counter that starts again with each epoch into one that runs on."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...series import Floats
from ..rows import LAST_STEP, carry, shifted
from .forking import Forkable
from .step_rows import StepLines


@dataclass
class Epochs(Forkable):
    local: bool = False  # the counter has been seen to start again
    continues: bool = False  # it has been seen to run on across an epoch
    counter: float = math.nan
    total: float = math.nan
    epoch: float = math.nan
    _offset: float = 0
    _length: float = 0
    _has_risen: bool = False
    _ahead: bool = False  # the counter started again before the epoch was announced

    def unwrap(self, lines: StepLines, may_wrap: bool) -> Floats:
        """`may_wrap` allows a new epoch that no line announces, when the counter falls from its end."""
        counters, totals, epochs, bars = lines.counters, lines.totals, lines.epochs, lines.on_bar
        before, total_before = shifted(counters, self.counter), shifted(totals, self.total)
        epoch_before = shifted(epochs, self.epoch)
        has_risen = np.maximum.accumulate(counters > before) | self._has_risen
        turns = (counters < before) | (epochs > epoch_before) | (epochs < epoch_before)
        offsets = np.zeros(len(counters))
        start = self._offset
        for row in turns.nonzero()[0].tolist():
            now, last, total = float(counters[row]), float(before[row]), float(total_before[row])
            passed = float(epochs[row] - epoch_before[row])
            announced = passed > 0 or (math.isnan(epoch_before[row]) and not math.isnan(epochs[row]))
            if passed < 0:
                self._offset = max(self._offset + passed * self._length, 0)
            elif self.continues:
                pass
            elif now < last:
                ended = last + max(now, total / 10) >= total and now <= last / 2
                if announced or (ended and may_wrap):
                    self._wrap(now, last, total, bool(bars[row]), passed)
                    self._ahead = not announced
            elif self._ahead:
                self._ahead = False
            elif self.local or (now == last and (last == total or not has_risen[row])):
                self._wrap(now, last, total, bool(bars[row]), passed)
            else:
                self.continues = now > last
            offsets[row] = self._offset
        self.counter, self.total, self.epoch = float(counters[-1]), float(totals[-1]), float(epochs[-1])
        self._has_risen = bool(has_risen[-1])
        return counters + carry(turns, offsets, start)

    def _wrap(self, now: float, last: float, total: float, bar: bool, passed: float) -> None:
        # A bar at 0 is the end of the epoch before. A line at 0 is a step of its own, and must not repeat one.
        self._length = max(total if total >= last else last, last + (not bar) - now)
        self._offset = min(self._offset + self._length * (passed if passed > 1 else 1), LAST_STEP)
        self.local = True
