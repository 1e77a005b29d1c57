"""The little that a detector remembers between batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..series import Ints, Points

Mask = NDArray[np.bool_]
LARGEST = 1e150  # values are clipped to this, so that no sum or ratio overflows
NO_POINTS = Points(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))


class Location(NamedTuple):
    """Where a point is. Locations sort in file order, even where a redrawn bar puts many steps on one line."""

    line: int
    step: int

    @staticmethod
    def of(points: Points, index: int) -> Location:
        return Location(int(points.lines[index]), int(points.steps[index]))


def usable(points: Points) -> Points:
    """The points that may enter statistics. NaN and exact zeros have their own detectors."""
    sizes = np.abs(points.values)
    if len(sizes) and sizes.min() > 0 and sizes.max() <= LARGEST:
        return points
    return Points(points.steps, points.values.clip(-LARGEST, LARGEST), points.lines)[np.isfinite(sizes) & (sizes > 0)]


def count_until(points: Points, place: Location) -> int:
    """How many of the points had been printed by this place."""
    earlier = int(points.steps.searchsorted(place.step))
    same_step = points.lines[earlier : points.steps.searchsorted(place.step, "right")]
    return earlier + int(same_step.searchsorted(place.line, "right"))


class Window:
    """The present batch of a series, after the `size` points before it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.points = NO_POINTS
        self._segment = 0

    def extend(self, points: Points | None, segment: int = 0) -> None:
        if points is not None:
            self.points = Points.join([self.points if segment == self._segment else NO_POINTS, points])
            self._segment = segment

    def until(self, place: Location) -> Points:
        """The last `size` points as of a place in the present batch."""
        stop = count_until(self.points, place)
        return self.points[max(0, stop - self.size) : stop]

    def trim(self) -> None:
        """Let go of the batch."""
        if len(self.points) > 2 * self.size:
            self.points = self.points[np.arange(-self.size, 0)]  # a slice would keep the whole batch alive


class Streak:
    """Counts the points in a row that pass a test, across batches."""

    def __init__(self) -> None:
        self.length = 0
        self._start = self._carried_start = Location(0, 0)

    def count(self, points: Points, passes: Mask) -> Ints:
        """The length of the streak at each point."""
        index = np.arange(1, len(passes) + 1)
        lengths = index - np.maximum.accumulate(np.where(passes, -self.length, index))
        self._carried_start, self.length = self._start, int(lengths[-1])
        if self.length:
            self._start = self.start(points, lengths, len(lengths) - 1)
        return lengths

    def start(self, points: Points, lengths: Ints, index: int) -> Location:
        """Where the streak that reaches this point of the latest batch began."""
        first = index + 1 - int(lengths[index])
        return Location.of(points, first) if first >= 0 else self._carried_start


def switches(on: Mask, off: Mask, is_on: bool) -> list[int]:
    """The indices at which a latch flips, given the points that set it and those that clear it."""
    marked = np.flatnonzero(on | off)
    states = on[marked]
    return marked[states != np.concatenate([[is_on], states[:-1]])].tolist()


def median(values: Sequence[float]) -> float:
    """For a few values. The statistics module would add 5 ms to every start."""
    ordered = sorted(values)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
