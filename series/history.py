"""One series over a whole run: buckets for its past, then a ring of its newest points."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .batch import Ints, Points
from .buckets import BUCKET, Buckets, Delivery, Rows, by_segment, fill, fit, fold, join, merge, run_starts
from .ring import POINT_BYTES, Ring
from .trace import Summary, Trace, summarise

FIRST_STEP, LAST_STEP = -(2**63), 2**63 - 1


class Detail(NamedTuple):
    """Finer buckets for the steps start..stop of the past, read again from the log."""

    start: int
    stop: int
    buckets: Buckets


class History:
    """Each point is in either the buckets or the ring, so appending costs one copy until the ring is full."""

    __slots__ = ("_buckets", "_capacity", "_count", "_first", "_ring", "_summary", "detail")

    def __init__(self, points: int, buckets: int) -> None:
        self._capacity = points
        self._ring = Ring()
        self._buckets = Buckets(buckets)
        self._count = 0
        self._first = (0, math.nan)
        self._summary: Summary | None = None
        self.detail: Detail | None = None

    @property
    def nbytes(self) -> int:
        return self._ring.nbytes + self._buckets.rows.nbytes

    def make_room(self, points: Points, segment: int, retired: list[Delivery]) -> Points:
        """The first half of appending: list in `retired` the points that must leave the ring for the buckets.

        The caller fills the buckets, for many series at once, and then pushes the points that this returns.
        """
        count = len(points.steps)
        if not self._count:
            self._first = (int(points.steps[0]), float(points.values[0]))
        self._count += count
        held = len(self._ring)
        if held + count <= self._capacity:
            return points
        keep = self._capacity // 2  # room for many appends, since folding has a fixed cost
        if held:
            self._retire(*self._ring.pop(min(held, held + count - keep)), retired)
        if count <= keep:
            return points
        self._retire(points[:-keep], np.full(count - keep, segment), retired)
        return points[-keep:]

    def push(self, points: Points, segment: int) -> None:
        self._ring.push(points, segment)

    def shrink(self, points: int, buckets: int) -> None:
        self._capacity, self._buckets.capacity = points, buckets
        retired: list[Delivery] = []
        if len(self._ring) > points:
            self._retire(*self._ring.pop(len(self._ring) - points), retired)
        fill(retired)
        fit([self._buckets])
        if self._ring.nbytes > points * POINT_BYTES:
            self._ring.resize(points)

    def _retire(self, points: Points, segments: Ints, retired: list[Delivery]) -> None:
        retired.append((self._buckets, points, segments))
        if self.detail and (inside := (points.steps >= self.detail.start) & (points.steps <= self.detail.stop)).any():
            retired.append((self.detail.buckets, points[inside], segments[inside]))

    def summary(self) -> Summary:
        known = self._summary
        if known and known.count == self._count:
            return known
        if not known or self._count - known.count > len(self._ring):
            known = self._summary_of_buckets()
        self._summary = summarise(self._ring.newest(self._count - known.count)[0], known)
        return self._summary

    def _summary_of_buckets(self) -> Summary:
        past = self._buckets.rows
        finite = past[past["counts"] > past["nonfinite"]]
        low, high = (float(finite["low"].min()), float(finite["high"].max())) if len(finite) else (None, None)
        count, nonfinite = int(past["counts"].sum()), int(past["nonfinite"].sum())
        return Summary(count, self._first, self._first, low, high, nonfinite)

    def recent(self, count: int) -> Points:
        return Points.join([self._ring.newest(count)[0]])

    def past(self, start: int, stop: int) -> Rows:
        """The buckets that touch the steps start..stop."""
        return _touching(self._buckets.rows, start, stop)

    def trace(self, start: int, stop: int, buckets: int, newer: Sequence[tuple[Points, int]]) -> Trace:
        """The steps start..stop, from the buckets, the ring, and `newer` points with their segments."""
        detailed = self.detail and self.detail.start <= start and stop <= self.detail.stop
        past = _touching((self.detail.buckets if self.detail and detailed else self._buckets).rows, start, stop)
        points, segments = self._newest(start, stop, newer)
        total = int(past["counts"].sum()) + len(points)
        widest = int(past["counts"].max(initial=1))
        if total <= buckets:
            return _as_trace(join((past, fold(points, segments, np.arange(len(points))))), coarse=widest > 1)

        # Equal spans of steps, so that buckets line up with the columns of a chart.
        runs = join((past, fold(points, segments, run_starts(segments))))
        runs = merge(runs, run_starts(runs["segments"]))  # one bucket for each segment, to find its extent
        firsts, lasts = runs["first_steps"].astype(float), runs["last_steps"].astype(float)
        origin = firsts.min()
        # Segments may cover the same steps: together they get at most twice the buckets.
        width = (max(lasts.max() - origin, (lasts - firsts).sum() / 2) + 1) / buckets

        def columns(steps: Ints) -> NDArray[np.float64]:
            return np.floor((steps - origin) / width)

        rows = join((past, fold(points, segments, run_starts(columns(points.steps), segments))))
        rows = merge(rows, run_starts(columns(rows["first_steps"]), rows["segments"]))
        return _as_trace(rows, coarse=widest > 2 * math.ceil(total / buckets))

    def holds(self, points: Points) -> NDArray[np.bool_]:
        """Which of the points are stored. One that is in a bucket by now need only fit that bucket."""
        steps, values = points.steps, points.values
        start, stop = int(steps[0]), int(steps[-1])
        held = np.isin(_keys(points), _keys(self._newest(start, stop)[0]))
        for rows in by_segment(self.past(start, stop)):
            row = rows.take(np.searchsorted(rows["last_steps"], steps), mode="clip")
            fits = np.where(np.isfinite(values), (row["low"] <= values) & (values <= row["high"]), row["nonfinite"] > 0)
            # The points of one step can lie on both sides of a bucket's end.
            held |= (steps == row["last_steps"]) | (fits & (row["first_steps"] <= steps) & (steps < row["last_steps"]))
        return held

    def _newest(self, start: int, stop: int, newer: Sequence[tuple[Points, int]] = ()) -> tuple[Points, Ints]:
        points, segments = self._ring.newest(len(self._ring))
        if newer:
            points = Points.join([points, *(more for more, _ in newer)])
            segments = np.concatenate([segments, *(np.full(len(more), segment) for more, segment in newer)])
        inside = (points.steps >= start) & (points.steps <= stop)
        return (points, segments) if inside.all() else (points[inside], segments[inside])


def _as_trace(rows: Rows, *, coarse: bool = False) -> Trace:
    columns = {name: rows[name].copy() for name in BUCKET.names or ()}
    mean = columns.pop("sum") / np.maximum(rows["counts"] - rows["nonfinite"], 1)
    # The bounds make it NaN where no value is finite, and finite where the sum overflowed.
    return Trace(**columns, mean=np.minimum(np.fmax(mean, rows["low"]), rows["high"]), coarse=coarse)


def _touching(rows: Rows, start: int, stop: int) -> Rows:
    return rows.compress((rows["last_steps"] >= start) & (rows["first_steps"] <= stop))


def _keys(points: Points) -> Ints:
    """A hash of each step and value, under which NaN equals NaN."""
    values = np.where(np.isnan(points.values), np.nan, points.values)
    return (points.steps * 0x2545F4914F6CDD1D) ^ values.view(np.int64)
