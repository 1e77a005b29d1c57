"""Reads old history again, to show it more finely than the buckets hold it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from ...series import Batch, Store
from ...series.buckets import Buckets, Rows, by_segment, fill, fit, join
from ...series.history import Detail
from ...series.store import MAX_DETAILS, bounds
from ...sources.chunk import without_holes
from ...sources.file import read_at
from ..logs.log_file import LogFile
from ..logs.merge import common_name
from ..work import Work
from .reading import JobReading

# At least half are in use, for three times the steps asked for: 1,365 buckets across a chart.
_DETAIL_BUCKETS = 8192


class _ZoomedRange:
    """The points that some buckets of one series and segment stand for, as they are found again."""

    def __init__(self, name: str, coarse: Rows) -> None:
        self.name, self.coarse = name, coarse
        self.segment, self.line = int(coarse["segments"][0]), int(coarse["lines"][0])
        self.missing = int(coarse["counts"].sum())
        self._fine = Buckets(_DETAIL_BUCKETS)

    def take(self, batch: Batch) -> None:
        segment, points = batch.segment, batch.series.get(self.name)
        if points is None:  # another log's spelling of the name may be the one that is shown
            points = next((own for name, own in batch.series.items() if common_name(name) == self.name), None)
        if segment > self.segment:
            self.missing = 0
        elif segment == self.segment and points is not None:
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


class Zooms:
    """The stretches that views have asked for. Any thread may ask."""

    def __init__(self) -> None:
        self.wanted: dict[str, tuple[int, int]] = {}  # steps, by series
        self.revision = 0
        self._done: dict[str, tuple[int, int]] = {}

    def ask(self, reading: JobReading, name: str, start: int | None, stop: int | None) -> None:
        steps = bounds(start, stop)
        if self._done.get(name) != steps and _holders(reading, name):
            self.wanted[name] = steps

    def forget(self) -> None:
        """The store that was refined has been replaced."""
        self._done = {}
        self.revision += 1

    def read(self, reading: JobReading) -> Work:
        while self.wanted:
            # One read serves the latest chart and the related ones below it. Older wishes are dropped.
            wanted, self.wanted = self.wanted, {}
            steps = list(wanted.values())[-1]
            names = [name for name in wanted if wanted[name] == steps][-MAX_DETAILS:]
            self._done = dict([*self._done.items(), *((name, steps) for name in names)][-MAX_DETAILS:])
            yield from _zoom(reading.store, {name: _holders(reading, name) for name in names}, *steps)
            self.revision += 1


def _holders(reading: JobReading, name: str) -> list[LogFile]:
    return [log for log in reading.logs_of(name) if log.wanted and log.parts.text.on_disk]


def _zoom(store: Store, holders: dict[str, Sequence[LogFile]], start: int, stop: int) -> Work:
    """Refine the steps start..stop of each series, from the logs that hold it. Nothing may be stored meanwhile."""
    margin = stop - start  # so that panning needs no read
    start, stop = bounds(start - margin, stop + margin)
    stretches = {
        name: [_ZoomedRange(name, rows) for rows in by_segment(store.past(name, start, stop))] for name in holders
    }
    for log in {log: None for logs in holders.values() for log in logs}:
        found = (stretch for name in holders if log in holders[name] for stretch in stretches[name])
        yield from _read_again(log, [stretch for stretch in found if _is_in_file(stretch, log)])
    for name in holders:
        buckets = Buckets(_DETAIL_BUCKETS)
        buckets.rows = join([stretch.rows() for stretch in stretches[name]])
        fit([buckets])
        store.refine(name, Detail(start, stop, buckets))


def _is_in_file(stretch: _ZoomedRange, log: LogFile) -> bool:
    """Only the file that is being read has places to resume from."""
    return log.first_segment <= stretch.segment <= log.last_segment and max(stretch.line, 1) > log.parts.lines_before


def _read_again(log: LogFile, stretches: Iterable[_ZoomedRange]) -> Work:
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
        for batch in parser.feed(without_holes(data) if log.is_text else data) if data else parser.finish():
            for stretch in stretches:
                stretch.take(log.as_stored(batch))
        if not data:
            return
