"""What the loss itself says about whether a new run has begun, for when the counters leave it open."""

from __future__ import annotations

import math

import numpy as np
from msgspec import Struct

from ....series import Floats

# The loss's level is the highest of its latest values, so that a noisy loss rarely seems to have left it.
_RECENT = 8
_LEARNED = 1.3  # a first loss this many times that level shows that the run has learned
_MOST_OF_THE_WAY, _LITTLE_OF_THE_WAY = 0.6, 0.1  # from that level back to the first loss
_JUMP = 1.5


class LossTrend(Struct, frozen=True):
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
        return self._way_back(loss) > _MOST_OF_THE_WAY

    def goes_on(self, loss: float) -> bool:
        """Whether the run had learned, and this loss is about where it had got to."""
        return self._way_back(loss) < _LITTLE_OF_THE_WAY

    def _way_back(self, loss: float) -> float:
        """0 at the latest level and 1 at the first loss. NaN if those are too close to tell anything."""
        if math.isnan(loss):
            return loss
        level = self._level
        return (loss - level) / (self.first - level) if self.first > _LEARNED * abs(level) else math.nan

    def is_a_jump(self, loss: float) -> bool:
        return loss > _JUMP * abs(self._level)
