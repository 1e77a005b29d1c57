"""How much of a watched series there has been, and its best point."""

from __future__ import annotations

import numpy as np

from ..series import Points


class Tally:
    """Counts one series' points, and keeps the best."""

    def __init__(self, good: int) -> None:
        self.count = 0
        self.best: tuple[float, int, int] | None = None  # its value, step and segment; of equals, the first
        self._good = good
        self._strides = self._steps_covered = 0
        self._last: tuple[int, int] | None = None  # the latest segment and step

    def add(self, points: Points, segment: int) -> None:
        goes_on = self._last is not None and self._last[0] == segment
        first = self._last[1] if self._last and goes_on else int(points.steps[0])
        self._steps_covered += int(points.steps[-1]) - first
        self._strides += len(points) - (not goes_on)
        self._last = segment, int(points.steps[-1])
        self.count += len(points)
        if self._good:
            self._keep_best(points, segment)

    @property
    def stride(self) -> int:
        """The mean number of steps between reports."""
        return max(1, round(self._steps_covered / max(1, self._strides)))

    def _keep_best(self, points: Points, segment: int) -> None:
        merits = np.where(np.isfinite(points.values), points.values * self._good, -np.inf)
        index = int(merits.argmax())
        if merits[index] > (self.best[0] * self._good if self.best else -np.inf):
            self.best = float(points.values[index]), int(points.steps[index]), segment
