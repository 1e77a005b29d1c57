"""Gives batches their clock times. Reading every line's timestamp would slow loading, so most points go without."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from ...series import Batch, Points
from ...series.patterns import lazy_regex
from ...series.timestamps import Timestamp
from ..rows import shifted
from .spellings import DAY, EARLIEST, LATEST, ClockReading, from_unix

ClockAt = Callable[[int, bool], ClockReading | None]  # by line, and whether it is a point's time or an event's

# A point is timed once the log has grown by this share since the last one that was. That is each of the first 300
# lines, and 2,700 of a million.
_GROWTH = 1 / 300
# Alerts begin where the loss leaps or stops being finite, so the first such point between two others is timed too.
_LEAP = 1.1
_MISSES_TO_GIVE_UP = 200  # points in a row with no timestamp, in one segment
# Ranks' clocks differ, and summer time ends. A time that goes back further has passed midnight or New Year.
_LONGEST_STEP_BACK = 2 * 3600
_TIME_COLUMN = lazy_regex(r"_?(?:(?:wall|unix|epoch|clock)[ _]?)?time(?:[ _]?stamp)?(?:_m?s)?|ts", re.IGNORECASE)


class PointTimes(Struct):
    """Times the points of one series: the loss or, until there is one, the first that the file gave."""

    _series: str | None = None
    _first_line: int = 0
    _segment: int = -1
    _bucket: int = -1  # of the last point; the first point in each is timed
    _leap_bucket: int = -1  # of the last leap
    _value: float = math.nan  # of the last point
    _misses: int = 0
    _latest: tuple[ClockReading, Timestamp] | None = None  # of the last point that was timed

    def stamp(self, batch: Batch, clock_at: ClockAt) -> Batch:
        if column := _time_column(batch):
            clock_at = partial(_clock_in_column, batch.series[column], clock_at)
            batch = replace(batch, series={name: points for name, points in batch.series.items() if name != column})
        if batch.events:
            clocks = [clock_at(event.line, False) for event in batch.events]
            events = [replace(e, time=c.time) if c else e for e, c in zip(batch.events, clocks, strict=True)]
            batch = replace(batch, events=events)
        if not (points := self._followed(batch)):
            return batch
        if batch.segment != self._segment:
            self._segment, self._bucket, self._misses = batch.segment, -1, 0
        times = self._time_chosen(points, clock_at) if self._misses < _MISSES_TO_GIVE_UP else []
        line, step = int(points.lines[-1]), int(points.steps[-1])
        if clock := clock_at(line, True):
            return replace(batch, times=times, last_time=Timestamp(line, step, self._seconds(clock), clock.time))
        return replace(batch, times=times, last_time=self._latest[1] if self._latest else None)

    def _time_chosen(self, points: Points, clock_at: ClockAt) -> list[Timestamp]:
        chosen, times = points[self._choose(points)], []
        for line, step in zip(chosen.lines.tolist(), chosen.steps.tolist(), strict=True):
            if clock := clock_at(line, True):
                times.append(Timestamp(line, step, self._seconds(clock), clock.time))
                self._latest, self._misses = (clock, times[-1]), 0
                continue
            self._misses += 1
            if self._misses == _MISSES_TO_GIVE_UP:
                break
        return times

    def _followed(self, batch: Batch) -> Points | None:
        if self._series is None and batch.series:
            self._series = min(batch.series, key=lambda name: (batch.series[name].lines[0], name))
            self._first_line = int(batch.series[self._series].lines[0])
        points, loss = batch.series.get(self._series or ""), batch.series.get("loss")
        if self._series == "loss" or not loss:
            return points
        self._series = "loss"
        return Points.join([points[points.lines < loss.lines[0]], loss]) if points else loss

    def _choose(self, points: Points) -> NDArray[np.bool_]:
        lines_read = np.maximum(points.lines - self._first_line, 0) + 1
        buckets = (np.log(lines_read) / math.log1p(_GROWTH)).astype(np.int64)
        chosen = np.diff(buckets, prepend=self._bucket) > 0
        before = shifted(points.values, self._value)
        leaps = (np.isfinite(before) & ~(points.values / _LEAP <= before)).nonzero()[0]
        if len(leaps):
            chosen[leaps[np.diff(buckets[leaps], prepend=self._leap_bucket) > 0]] = True
            self._leap_bucket = int(buckets[leaps[-1]])
        self._bucket, self._value = int(buckets[-1]), float(points.values[-1])
        return chosen

    def _seconds(self, clock: ClockReading) -> float:
        """On a clock that runs on where the log's own starts again."""
        if self._latest is None:
            return clock.seconds
        before, kept = self._latest
        passed = clock.seconds - before.seconds
        if clock.since != before.since or (clock.since != "1970" and passed < -_LONGEST_STEP_BACK):
            passed = (passed + _LONGEST_STEP_BACK) % DAY - _LONGEST_STEP_BACK
        return kept.seconds + passed


@lru_cache(maxsize=1 << 15)
def _names_a_time(name: str) -> bool:
    return bool(_TIME_COLUMN.fullmatch(name))


def _unix_seconds(value: float) -> float:
    return value / 1000 if value > LATEST else value


def _time_column(batch: Batch) -> str | None:
    """A column of Unix times, which is no metric."""
    names = filter(_names_a_time, batch.series)
    return next((name for name in names if EARLIEST <= _unix_seconds(batch.series[name].values[0]) <= LATEST), None)


def _clock_in_column(column: Points, otherwise: ClockAt, line: int, of_point: bool) -> ClockReading | None:
    index = int(column.lines.searchsorted(line, "right")) - 1
    if column.lines[index] == line:
        return from_unix(_unix_seconds(float(column.values[index])))
    return otherwise(line, of_point)
