"""Frozen views of a stored series."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from .batch import Floats, Ints, Points


class Summary(Struct, frozen=True):
    """A series over the whole log."""

    count: int
    first: tuple[int, float]  # step and value, in file order
    last: tuple[int, float]
    min: float | None  # over finite values
    max: float | None
    nonfinite: int


def summarise(points: Points, earlier: Summary | None = None) -> Summary:
    """The summary of some points, together with those that came before them."""
    finite = points.values[np.isfinite(points.values)]
    # A live job adds a point or two to each of perhaps thousands of series, and on so few numpy is the slower.
    extremes = finite.tolist() if len(finite) < 32 else [float(finite.min()), float(finite.max())]
    earlier = earlier or Summary(0, (int(points.steps[0]), float(points.values[0])), (0, 0.0), None, None, 0)
    extremes += [value for value in (earlier.min, earlier.max) if value is not None]
    return Summary(
        count=earlier.count + len(points),
        first=earlier.first,
        last=(int(points.steps[-1]), float(points.values[-1])),
        min=min(extremes, default=None),
        max=max(extremes, default=None),
        nonfinite=earlier.nonfinite + len(points) - len(finite),
    )


class Trace(Struct, frozen=True):
    """A series reduced to buckets in file order, so that no spike or NaN is lost. A bucket may be one point."""

    first_steps: Ints
    last_steps: Ints
    first: Floats
    last: Floats
    low: Floats  # over finite values; NaN where there is none
    high: Floats
    mean: Floats
    counts: Ints
    nonfinite: Ints
    lines: Ints  # of each bucket's first point
    segments: Ints  # no bucket spans a restart
    coarse: bool = False  # the buckets are wider than was asked for, as the points are no longer in memory

    def __len__(self) -> int:
        return len(self.counts)
