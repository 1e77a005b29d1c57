"""What is kept of every watched series, for the verdict and for the detectors that judge only the present."""

from __future__ import annotations

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ..series import Batch, Points
from ..series.roles import Role
from .trend import LEVEL, Trend, finite, noise
from .window import Location, median

CLEAR_SIGMAS = 2.5  # of single entries; a level is the median of several, so this is seldom chance
SHOWS_LEARNING = (Role.LOSS, Role.VAL_LOSS, Role.REWARD, Role.RESULT)


class BestPoint(NamedTuple):
    """The best value of a series; of equals, the first."""

    value: float
    step: int
    segment: int


class Tally:
    """One series' count, rhythm, trend and best point."""

    def __init__(self, good: int) -> None:
        self.count = 0  # of finite points
        self.lowest, self.highest = math.inf, -math.inf
        self.best: BestPoint | None = None
        self.trend = Trend()  # empty for a series that has no good direction
        self.path, self.segment = "", -1  # of its latest point
        self.last = Location(0, 0)
        self.longest_gap = 0  # in steps, between two points
        self._good = good
        self._first_step: int | None = None
        self._gaps = self._steps_covered = 0

    def add(self, points: Points, batch: Batch) -> None:
        steps = points.steps
        if self.segment == batch.segment:
            steps = np.concatenate([[self.last.step], steps])
        else:
            self._restart(int(steps[0]))
        self._gaps += len(steps) - 1
        self._steps_covered += int(steps[-1] - steps[0])
        self.longest_gap = int((steps[1:] - steps[:-1]).max(initial=self.longest_gap))
        self.path, self.segment, self.last = batch.path, batch.segment, Location.of(points, -1)
        points = finite(points)
        self.count += len(points)
        self.lowest = float(points.values.min(initial=self.lowest))
        self.highest = float(points.values.max(initial=self.highest))
        if self._good and len(points):
            self._keep_best(points)
            for _ in self.trend.extend(points):
                pass

    @property
    def stride(self) -> int:
        """The mean number of steps between reports."""
        return max(1, round(self._steps_covered / max(1, self._gaps)))

    @property
    def began_with_the_run(self) -> bool:
        """Whether the series goes back to the first steps, and is not that of a resumed run."""
        return (self._first_step or 0) <= 2 * self.longest_gap

    def level_at(self, step: int) -> float | None:
        """The median of the last few entries up to a step, if the trend reaches it."""
        stop = bisect_right(self.trend.ends, step)
        # A short series falls too fast for a wide median.
        return median(self.trend.values[stop - min(LEVEL, 1 + stop // 10) : stop]) if stop else None

    def improved_between(self, start: int, stop: int) -> bool:
        """Whether the level at `stop` is better than that just before `start`, by more than the noise up to then."""
        before, after = self.level_at(start - 1), self.level_at(stop)
        if before is None or after is None:
            return False
        sigma = noise(self.trend.values[: bisect_right(self.trend.ends, stop)])
        return (after - before) * self._good > CLEAR_SIGMAS * sigma

    def _restart(self, step: int) -> None:
        self.trend.rewind(step)
        if self._first_step is None or step <= self._first_step:  # it begins afresh, with nothing to be compared with
            self.count, self._first_step = 0, step

    def _keep_best(self, points: Points) -> None:
        index = int(points.values.argmax() if self._good > 0 else points.values.argmin())
        value = float(points.values[index])
        if self.best is None or value * self._good > self.best.value * self._good:
            self.best = BestPoint(value, int(points.steps[index]), self.segment)
