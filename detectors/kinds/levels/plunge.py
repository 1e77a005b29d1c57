"""The training loss runs away below zero."""

from __future__ import annotations

from ....series import Batch
from ....series.roles import Role
from ...narrative.findings.metrics import Plunged
from ...trend import onset
from .base import LevelDetector

# Times the size of its first value, or 1 if that is more. A log-likelihood can be negative, and by thousands.
FAR = 10_000


class Plunge(LevelDetector):
    """A loss with a wrong sign, or a cross-entropy with labels outside 0 to 1, has no lower bound."""

    roles = (Role.LOSS,)

    def look(self, batch: Batch) -> None:
        first, level = self.trend.values[0], self.trend.level
        size = max(abs(first), 1)
        if level < -FAR * size:
            start = onset(self.trend.values, -size)
            self.report(batch, "divergence", "critical", start, Plunged(first, level, None))
        else:
            self.recover()
