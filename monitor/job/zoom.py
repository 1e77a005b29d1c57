"""Reads old history again, to show it more finely than the buckets hold it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from ...series import Batch, Store
from ...series.buckets import Buckets, Rows, by_segment, fill, fit, join
from ...series.history import Detail
from ...series.store import bounds
from ...sources.chunk import without_holes
from ...sources.file import read_at
from ..work import Work
from .log_file import LogFile

# At least half are in use, for three times the steps asked for: 1,365 buckets across a chart.
_DETAIL_BUCKETS = 8192


class _Stretch:
    """The points that some buckets of one series and segment stand for, as they are found again."""

    def __init__(self, name: str, coarse: Rows) -> None:
        self.name, self.coarse = name, coarse
        self.segment, self.line = int(coarse["segments"][0]), int(coarse["lines"][0])
        self.missing = int(coarse["counts"].sum())
        self._fine = Buckets(_DETAIL_BUCKETS)

    def take(self, batch: Batch, segment: int) -> None:
        if segment > self.segment:
            self.missing = 0
        elif segment == self.segment and (points := batch.series.get(self.name)) is not None:
            first = self.coarse["first_steps"][0]
            points = points[(points.steps > first) | ((points.steps == first) & (points.lines >= self.line))]
            points = points[: self.missing]
            fill([(self._fine, points, np.full(len(points), segment))] if len(points) else [])
            self.missing -= len(points)

    def rows(self) -> Rows:
        """The fine buckets, unless the file no longer holds what it did."""
        fine, coarse = self._fine.rows, self.coarse
        return fine if len(fine) and _digest(fine) == _digest(coarse) else coarse


def _digest(rows: Rows) -> tuple[int, int, bytes]:
    ends = np.array([rows["first"][0], rows["last"][-1]])
    return int(rows["counts"].sum()), int(rows["last_steps"][-1]), np.nan_to_num(ends).tobytes()


def zoom(store: Store, holders: dict[str, Sequence[LogFile]], start: int, stop: int) -> Work:
    """Refine the steps start..stop of each series, from the logs that hold it. Nothing may be stored meanwhile."""
    margin = stop - start  # so that panning needs no read
    start, stop = bounds(start - margin, stop + margin)
    stretches = {name: [_Stretch(name, rows) for rows in by_segment(store.past(name, start, stop))] for name in holders}
    for log in {log: None for logs in holders.values() for log in logs}:
        found = (stretch for name in holders if log in holders[name] for stretch in stretches[name])
        yield from _read_again(log, [stretch for stretch in found if stretch.segment in log.rewrites.segments])
    for name in holders:
        buckets = Buckets(_DETAIL_BUCKETS)
        buckets.rows = join([stretch.rows() for stretch in stretches[name]])
        fit([buckets])
        store.refine(name, Detail(start, stop, buckets))


def _read_again(log: LogFile, stretches: Iterable[_Stretch]) -> Work:
    offset, parser = -1, None
    while stretches := [stretch for stretch in stretches if stretch.missing]:
        line = min(stretch.line for stretch in stretches)
        _, mark, saved = [resumption for resumption in log.resumptions.items if resumption[0] < max(line, 1)][-1]
        if parser is None or mark > offset:
            offset, parser = mark, saved.fork()
        try:
            data = yield partial(read_at, log.path, offset)
        except OSError:
            return
        offset += len(data)
        for batch in parser.feed(without_holes(data) if log.source.text else data) if data else parser.finish():
            for stretch in stretches:
                stretch.take(batch, log.rewrites.base + batch.segment)
        if not data:
            return
