"""Older points, reduced to buckets that keep every extreme and every non-finite value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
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
    ends = _ends(starts, len(rows))
    if (rows["segments"][starts] != rows["segments"][ends]).any():
        # Across a restart the steps go back, and a bucket's end values must stay those of its end steps.
        groups = np.arange(len(starts)).repeat(ends - starts + 1)
        merged["first"] = rows["first"][np.lexsort((rows["first_steps"], groups))[starts]]
        ends = np.lexsort((rows["last_steps"], groups))[ends]
    merged["last"] = rows["last"][ends]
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
    """The rows, cut at each restart."""
    return np.split(rows, run_starts(rows["segments"])[1:]) if len(rows) else []


def join(parts: Sequence[Rows]) -> Rows:
    # As plain bytes, since numpy would otherwise compare the fields of every part, at 10 µs each.
    return np.frombuffer(b"".join([part.tobytes() for part in parts]), BUCKET)


def _ends(starts: Ints, length: int) -> Ints:
    ends = np.empty_like(starts)
    ends[:-1], ends[-1:] = starts[1:], length
    ends -= 1
    return ends


class Buckets:
    """At most `capacity` buckets of about equal numbers of points. They widen as the run grows."""

    __slots__ = ("capacity", "rows", "width")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.rows = NO_ROWS
        self.width = 1


# Points and their segments, with the buckets that they are to be added to. The functions below take those of many
# series at once, because each call costs about 50 µs, however few the points.
Delivery = tuple[Buckets, Points, Ints]


def fill(deliveries: Sequence[Delivery]) -> None:
    """Add points to their buckets, and keep those within their capacity."""
    if not deliveries:
        return
    targets, parts, segments = zip(*deliveries, strict=True)
    starts, edges = [], [0]
    for buckets, part in zip(targets, parts, strict=True):
        count = len(part.steps)
        buckets.width = max(buckets.width, 2 * count // buckets.capacity + 1)
        starts.append(np.arange(edges[-1], edges[-1] + count, buckets.width))
        edges.append(edges[-1] + count)
    # The points of all series are folded as one array, in which `edges` says where each series begins.
    restarted = any(part[0] != part[-1] for part in segments)
    points, segments = (parts[0], segments[0]) if len(parts) == 1 else (Points.join(parts), np.concatenate(segments))
    starts = np.concatenate(starts)
    if restarted:
        starts = np.sort(np.concatenate([starts, run_starts(segments)]))
        starts = starts[run_starts(starts)]  # np.union1d would take 6 ms to load
    for buckets, rows in zip(targets, _split(fold(points, segments, starts), starts, edges), strict=True):
        buckets.rows = join((buckets.rows, rows))
    fit(dict.fromkeys(targets))


def fit(candidates: Iterable[Buckets]) -> None:
    """Merge the buckets of those that are over their capacity, down to about half of it."""
    full = [buckets for buckets in candidates if len(buckets.rows) > buckets.capacity]
    if not full:
        return
    rows, sizes = join([buckets.rows for buckets in full]), [len(buckets.rows) for buckets in full]
    edges, counts = np.cumsum([0, *sizes]), rows["counts"]
    for buckets, total in zip(full, np.add.reduceat(counts, edges[:-1]).tolist(), strict=True):
        buckets.width = max(buckets.width, 2 * total // buckets.capacity + 1)
    # For each row: which series it is of, and which of that series' new, wider buckets it falls in.
    owners, before = np.arange(len(full)).repeat(sizes), np.cumsum(counts) - counts
    places = (before - before[edges[:-1]][owners]) // np.array([buckets.width for buckets in full])[owners]
    # A crash loop can restart more often than there are buckets: then its oldest segments share them.
    restarts = np.cumsum(np.diff(rows["segments"], prepend=0) != 0)
    oldest = restarts[edges[1:] - 1] - [buckets.capacity // 4 for buckets in full]
    starts = run_starts(owners, places, np.maximum(restarts, oldest[owners]))
    for buckets, merged in zip(full, _split(merge(rows, starts), starts, edges), strict=True):
        buckets.rows = join((merged,))  # a copy, so that the rest can be freed


def _split(rows: Rows, starts: Ints, edges: Sequence[int] | Ints) -> Iterator[Rows]:
    """Rows that were made for several series at once, as each series' own."""
    return (rows[start:stop] for start, stop in pairwise(np.searchsorted(starts, edges).tolist()))
