"""Clock time: when a run reached its steps, by its log's own timestamps."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_EPOCH = datetime(1970, 1, 1)


class Timestamp(NamedTuple):
    """When one point was logged."""

    line: int
    step: int
    seconds: float  # on the log's own clock, which may have no date: use differences only
    time: datetime | None  # None unless the log gave the whole date; it has a zone only if the log gave one


class Timeline:
    """The timestamps of one file, packed. Parsers thin them out, so a million lines leave under 400 kB."""

    def __init__(self) -> None:
        self._lines, self._steps = array("q"), array("q")
        self._seconds = array("d")
        self._wall_seconds = array("d")  # of the date and time as printed; NaN where there is no date
        self._utc_offsets = array("d")  # NaN where there is no zone

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, timestamps: Iterable[Timestamp]) -> None:
        """Take a batch's `times`. Lines that are read again, after a file was rewritten, replace the old ones."""
        for line, step, seconds, time in timestamps:
            if self._lines and line <= self._lines[-1]:
                self._forget_from(line)
            offset = time.utcoffset() if time else None
            self._lines.append(line)
            self._steps.append(step)
            self._seconds.append(seconds)
            self._wall_seconds.append((time.replace(tzinfo=None) - _EPOCH).total_seconds() if time else math.nan)
            self._utc_offsets.append(math.nan if offset is None else offset.total_seconds())

    def time_at(self, line: int) -> datetime | None:
        """The time of the point on this line or, in a long log, of the nearest one before it that was kept."""
        index = bisect_right(self._lines, line) - 1
        if index < 0 or math.isnan(self._wall_seconds[index]):
            return None
        offset = self._utc_offsets[index]
        zone = None if math.isnan(offset) else timezone(timedelta(seconds=offset))
        return (_EPOCH + timedelta(seconds=self._wall_seconds[index])).replace(tzinfo=zone)

    def elapsed(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """Lines, their steps (which fall at a restart), and the seconds since the first point (which never fall)."""
        seconds = np.array(self._seconds)
        return np.array(self._lines), np.array(self._steps), np.maximum.accumulate(seconds - seconds[:1])

    def _forget_from(self, line: int) -> None:
        kept = bisect_right(self._lines, line - 1)
        for column in (self._lines, self._steps, self._seconds, self._wall_seconds, self._utc_offsets):
            del column[kept:]
