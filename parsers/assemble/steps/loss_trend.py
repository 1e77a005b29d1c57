"""What the loss itself says about whether a new run has begun, for when the counters leave it open."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ....series import Floats

# The loss's level is the highest of its latest values, so that a noisy loss rarely seems to have left it.
_RECENT = 8
_LEARNED = 1.3  # a first loss this many times that level shows that the run has learned
_MOST_OF_THE_WAY = 0.6  # from that level back to the first loss
_JUMP = 1.5


@dataclass(frozen=True)
class LossTrend:
    """The first and the latest finite losses of a run."""

    first: float = math.nan
    recent: tuple[float, ...] = ()
    count: int = 0

    def after(self, losses: Floats) -> LossTrend:
        losses = losses[np.isfinite(losses)]
        if not len(losses):
            return self
        recent = (*self.recent, *losses[-_RECENT:].tolist())[-_RECENT:]
        return LossTrend(self.first if self.count else float(losses[0]), recent, self.count + len(losses))

    @property
    def _level(self) -> float:
        """In a short run only the last third counts, or the first loss itself would be the level."""
        return max(self.recent[-max(self.count // 3, 1) :], default=math.nan)

    def is_back_at_start(self, loss: float) -> bool:
        """Whether the run had learned, and this loss is that of a model which has not."""
        level = self._level
        return self.first > _LEARNED * abs(level) and loss > level + _MOST_OF_THE_WAY * (self.first - level)

    def is_a_jump(self, loss: float) -> bool:
        return loss > _JUMP * abs(self._level)
