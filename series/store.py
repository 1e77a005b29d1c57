"""All the series of one job, within one memory budget."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from .batch import Batch, Points
from .buckets import BUCKET, NO_ROWS, Delivery, Rows, fill
from .history import FIRST_STEP, LAST_STEP, Detail, History
from .ring import POINT_BYTES
from .roles import CANONICAL
from .trace import Summary, Trace, summarise

BUDGET = 20 << 20
MAX_SERIES = 5000  # the budget then still gives each one enough for a sparkline
MAX_DETAILS = 8  # a chart and the related ones below it

# Exact points and buckets. Half of the buckets may be free, and a wide chart has about 500 columns of dots.
_CANONICAL_SHARE = (16384, 2048)
_LARGEST_SHARE = (4096, 1024)
_SMALLEST_SHARE = (32, 24)
_SERIES_AT_ONCE = 128  # a query waits for no more than these
_NO_POINTS = Points(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))


def _bytes(share: tuple[int, int]) -> int:
    return share[0] * POINT_BYTES + share[1] * BUCKET.itemsize


class Store:
    """Canonical series have a fixed share of the budget; the others divide the rest. Any thread may query it."""

    def __init__(self, budget: int = BUDGET) -> None:
        self._spare = budget - len(CANONICAL) * _bytes(_CANONICAL_SHARE)
        self._share = _LARGEST_SHARE
        self._series: dict[str, History] = {}
        self._detailed: list[History] = []
        self._lock = threading.Lock()
        self.overflowed = False  # a series was turned away, as there were MAX_SERIES already

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(history.nbytes for history in self._series.values())

    def add(self, batch: Batch) -> None:
        with self._lock:
            self._make_shares(len(self._series) + sum(name not in self._series for name in batch.series))
        items = list(batch.series.items())
        for at in range(0, len(items), _SERIES_AT_ONCE):
            with self._lock:
                retired: list[Delivery] = []
                pushes = [
                    (history, history.make_room(points, batch.segment, retired))
                    for name, points in items[at : at + _SERIES_AT_ONCE]
                    if (history := self._series.get(name) or self._admit(name))
                ]
                fill(retired)
                for history, points in pushes:
                    history.push(points, batch.segment)

    def summaries(self, provisional: Sequence[Batch] = ()) -> Mapping[str, Summary]:
        """Canonical names first, then in order of appearance. Provisional points count as if they were stored."""
        with self._lock:
            found = {name: history.summary() for name, history in self._series.items()}
        for batch in provisional:
            for name, points in batch.series.items():
                if name in found or name in CANONICAL or len(found) < MAX_SERIES:
                    found[name] = summarise(points, found.get(name))
        return {name: found[name] for name in CANONICAL if name in found} | found

    def trace(
        self, name: str, start: int | None, stop: int | None, buckets: int, provisional: Sequence[Batch] = ()
    ) -> Trace:
        """The steps start..stop in about `buckets` buckets at most, or their exact points if those fit."""
        newer = [(batch.series[name], batch.segment) for batch in provisional if name in batch.series]
        with self._lock:
            history = self._series.get(name) or History(*_SMALLEST_SHARE)
            return history.trace(*bounds(start, stop), max(1, buckets), newer)

    def recent(self, name: str, count: int) -> Points:
        """The newest points in file order, as many of `count` as are still held exactly."""
        with self._lock:
            history = self._series.get(name)
            return history.recent(count) if history else _NO_POINTS

    def holds(self, name: str, points: Points) -> NDArray[np.bool_]:
        """Which of the points were stored before. Of a series that was turned away, all count as stored."""
        with self._lock:
            history = self._series.get(name)
            return history.holds(points) if history else np.ones(len(points), bool)

    def past(self, name: str, start: int, stop: int) -> Rows:
        """The buckets that stand for the points of start..stop that are no longer held exactly."""
        with self._lock:
            history = self._series.get(name)
            return history.past(start, stop) if history else NO_ROWS

    def refine(self, name: str, detail: Detail) -> None:
        """Answer from finer buckets for a stretch of the past, until other stretches take their place."""
        with self._lock:
            history = self._series[name]
            history.detail = detail
            self._detailed = [other for other in self._detailed if other is not history] + [history]
            if len(self._detailed) > MAX_DETAILS:
                self._detailed.pop(0).detail = None

    def _admit(self, name: str) -> History | None:
        if name not in CANONICAL and len(self._series) >= MAX_SERIES:
            self.overflowed = True
            return None
        self._series[name] = History(*(_CANONICAL_SHARE if name in CANONICAL else self._share))
        return self._series[name]

    def _make_shares(self, count: int) -> None:
        share = self._share
        while count * _bytes(share) > self._spare and share != _SMALLEST_SHARE:
            # Buckets give way more slowly than points, as they draw the whole run.
            share = (max(share[0] // 2, _SMALLEST_SHARE[0]), max(share[1] * 3 // 5, _SMALLEST_SHARE[1]))
        if share != self._share:
            self._share = share
            for name, history in self._series.items():
                if name not in CANONICAL:
                    history.shrink(*share)


def bounds(start: int | None, stop: int | None) -> tuple[int, int]:
    """A range of steps with its open ends filled in, within what a step can be."""
    start, stop = FIRST_STEP if start is None else start, LAST_STEP if stop is None else stop
    return min(max(start, FIRST_STEP), LAST_STEP), min(max(stop, FIRST_STEP), LAST_STEP)
