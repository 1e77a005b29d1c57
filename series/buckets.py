"""Older points, reduced to buckets that keep every extreme and every non-finite value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .batch import Ints, Points

# The fields of a Trace, with the sum of the finite values in place of their mean.
BUCKET = np.dtype(
    [(name, np.int64) for name in ("first_steps", "last_steps", "counts", "nonfinite", "lines", "segments")]
    + [(name, np.float64) for name in ("first", "last", "low", "high", "sum")]
)
Rows = NDArray[Any]  # of BUCKET, in file order
NO_ROWS: Rows = np.empty(0, BUCKET)


@np.errstate(over="ignore", invalid="ignore")
def fold(points: Points, segments: Ints, starts: Ints) -> Rows:
    """One bucket for each run of points that begins at an index in `starts`."""
    steps, values = points.steps, points.values
    rows = np.zeros(len(starts), BUCKET)
    ends = _ends(starts, len(steps))
    rows["first_steps"], rows["last_steps"] = steps[starts], steps[ends]
    rows["first"], rows["last"] = values[starts], values[ends]
    rows["lines"], rows["segments"] = points.lines[starts], segments[starts]
    rows["counts"] = ends - starts + 1
    finite, addends = np.isfinite(values), values
    if np.count_nonzero(finite) < len(finite):
        rows["nonfinite"] = np.add.reduceat(~finite, starts, dtype=np.int64)
        values, addends = np.where(finite, values, np.nan), np.where(finite, values, 0.0)
    rows["low"], rows["high"] = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    rows["sum"] = np.add.reduceat(addends, starts)
    return rows


@np.errstate(over="ignore", invalid="ignore")
def merge(rows: Rows, starts: Ints) -> Rows:
    """One bucket for each run of buckets that begins at an index in `starts`."""
    merged = rows.take(starts)
    merged["last"] = rows["last"][_ends(starts, len(rows))]
    for name, reduce in _REDUCERS:
        merged[name] = reduce.reduceat(rows[name], starts)
    return merged


_REDUCERS = (
    ("first_steps", np.minimum),
    ("last_steps", np.maximum),
    ("low", np.fmin),
    ("high", np.fmax),
    ("sum", np.add),
    ("counts", np.add),
    ("nonfinite", np.add),
)


def run_starts(*keys: NDArray[Any]) -> Ints:
    """The indices at which any of the keys changes, and 0."""
    changed = np.zeros(len(keys[0]), bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return changed.nonzero()[0]


def by_segment(rows: Rows) -> list[Rows]:
    return np.split(rows, run_starts(rows["segments"])[1:]) if len(rows) else []


def join(parts: Sequence[Rows]) -> Rows:
    # As plain bytes, since numpy would otherwise compare the fields of every part, at 10 µs each.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(BUCKET)


def _ends(starts: Ints, length: int) -> Ints:
    ends = np.empty_like(starts)
    ends[:-1], ends[-1:] = starts[1:], length
    ends -= 1
    return ends


class Buckets:
    """At most `capacity` buckets of about equal numbers of points. They widen as the run grows."""

    __slots__ = ("_width", "capacity", "rows")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.rows = NO_ROWS
        self._width = 1

    def add(self, points: Points, segments: Ints) -> None:
        count = len(points)
        if not count:
            return
        self._width = max(self._width, count // self.capacity)
        if segments[0] == segments[-1]:
            starts = np.arange(0, count, self._width)
        else:
            starts = run_starts(np.arange(count) // self._width, segments)
        self.extend(fold(points, segments, starts))

    def extend(self, rows: Rows) -> None:
        self.rows = join((self.rows, rows))
        if len(self.rows) > self.capacity:
            self._widen()

    def _widen(self) -> None:
        counts, segments = self.rows["counts"], self.rows["segments"]
        before = np.cumsum(counts) - counts
        self._width = max(self._width, int(before[-1] + counts[-1]) * 2 // self.capacity + 1)
        # A crash loop can restart more often than there are buckets: then its oldest segments share them.
        restarts = run_starts(segments)
        if len(restarts) > self.capacity // 4:
            segments = np.maximum(segments, segments[restarts[-(self.capacity // 4)]] - 1)
        self.rows = merge(self.rows, run_starts(before // self._width, segments))
