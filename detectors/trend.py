"""A whole series in a few hundred numbers, for the detectors that ask where its level has gone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from ..series import Points
from .window import LARGEST, NO_POINTS, Location, median

KEPT = 256  # entries; when there are this many, each two become one
SAMPLED = 64  # points that are averaged for one entry, at most; a wider entry takes an even sample
LEVEL = 5  # entries whose median is the level


class Trend:
    """A series as entries, each the mean of `width` points in a row.

    The width is 1 at first, and doubles as the run grows. So a few entries always stand for the last percent or two
    of a long run, the work grows only with the logarithm of its length, and none of it depends on the batches.
    """

    def __init__(self) -> None:
        self.values: list[float] = []
        self.levels: list[float] = []  # at each entry, the median of the last `LEVEL`, or of as many as there are
        self._starts: list[tuple[int, int]] = []  # the line and step of each entry's first point
        self.ends: list[int] = []  # the step of each entry's last point
        self.width = 1
        self._waiting = NO_POINTS  # the sampled points of an entry that is not yet whole
        self._skip = 0  # points to pass over before the next one that is sampled

    def __len__(self) -> int:
        return len(self.values)

    @property
    def level(self) -> float:
        """The latest level. Entries that are means of several points need fewer neighbours to be trusted."""
        return self.levels[-1] if self.width < 4 else sorted(self.values[-3:])[1]

    def start(self, entry: int) -> Location:
        """Where an entry's first point is."""
        return Location(*self._starts[entry])

    def extend(self, points: Points) -> Iterator[None]:
        """Add finite points, pausing after each entry that they complete."""
        while len(points):
            size = min(self.width, SAMPLED)
            stride = self.width // size
            room = (KEPT - len(self)) * size - len(self._waiting)
            taken = points[self._skip :: stride][:room]
            used = min(len(points), self._skip + (room - 1) * stride + 1)
            self._skip += len(taken) * stride - used
            points = points[used:]
            yield from self._fill(taken, size)
            if len(self) == KEPT:
                self._halve()

    def survives(self, step: int) -> bool:
        """Whether enough comes before this step to compare with, or a run that goes back to it begins afresh."""
        return bisect_left(self.ends, step) >= LEVEL

    def rewind(self, step: int) -> None:
        """Forget this step and those after it, as a run that goes back to a checkpoint has done."""
        kept = bisect_left(self.ends, step)
        if not self.survives(step):
            kept, self.width = 0, 1
        for column in (self.values, self.levels, self._starts, self.ends):
            del column[kept:]
        self._waiting, self._skip = NO_POINTS, 0

    def _fill(self, points: Points, size: int) -> Iterator[None]:
        points = Points.join([self._waiting, points])
        whole = len(points) - len(points) % size
        self._waiting = points[whole:]
        means = points.values[:whole].reshape(-1, size).mean(axis=1).tolist()
        starts = zip(points.lines[:whole:size].tolist(), points.steps[:whole:size].tolist(), strict=True)
        values = self.values
        for mean, start, end in zip(means, starts, points.steps[size - 1 : whole : size].tolist(), strict=True):
            values.append(mean)
            self.levels.append(_level(values, len(values)))
            self._starts.append(start)
            self.ends.append(end)
            yield

    def _halve(self) -> None:
        self.values = [(first + second) / 2 for first, second in zip(self.values[::2], self.values[1::2], strict=True)]
        self.levels = [_level(self.values, stop) for stop in range(1, len(self.values) + 1)]
        self._starts, self.ends = self._starts[::2], self.ends[1::2]
        self.width *= 2


def _level(values: list[float], stop: int) -> float:
    return sorted(values[stop - LEVEL : stop])[LEVEL // 2] if stop >= LEVEL else median(values[:stop])


def finite(points: Points) -> Points:
    """The points that a trend can hold. NaN has its own detectors, and a value past `LARGEST` would overflow."""
    fits = np.abs(points.values) <= LARGEST
    return points if fits.all() else points[fits]


def running_medians(values: Sequence[float], count: int) -> list[float]:
    """At each value, the median of the last `count`, or of as many as there are."""
    return [median(values[max(0, stop - count) : stop]) for stop in range(1, len(values) + 1)]


def noise(values: Sequence[float], lag: int = 1) -> float:
    """The standard deviation of some values round their own trend.

    It is taken from the 80th percentile of the moves over `lag` entries, which one leap does not reach, but which
    sees a series that is mostly constant and often not.
    """
    moves = sorted(abs(after - before) for before, after in zip(values, values[lag:], strict=False))
    return moves[int(0.8 * (len(moves) - 1))] / 1.8 if moves else 0.0  # 1.8 sigma, for Gaussian noise


def onset(values: Sequence[float], line: float) -> int:
    """The index from which the values have, on balance, stayed below a line. One stray value does not move it."""
    balance, best_balance, best_index = 0, 0, len(values) - 1
    for index in reversed(range(len(values))):
        balance += 1 if values[index] < line else -2
        if balance > best_balance:
            best_balance, best_index = balance, index
    return best_index
