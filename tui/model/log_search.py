"""Finding the lines of a log that match a query, a slice at a time, however long the log is."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from concurrent.futures import Future
from typing import NamedTuple

from ...series import InputError
from ...series.errors import describe_error
from .session import Session

_SLICE = 20_000  # lines in one read: a few megabytes, so that the screen stays quick
# So many lines are searched just to count the matches. Beyond that, the log is read only as far as the user goes.
_COUNTED_LINES = 1_000_000


def compile_query(query: str) -> re.Pattern[str]:
    """Plain text, or a regular expression between slashes, in any case. A leading `!` finds the other lines."""
    negated = query.startswith("!") and len(query) > 1
    text = query[1:] if negated else query
    is_expression = len(text) > 2 and text[0] == text[-1] == "/"
    source = text[1:-1] if is_expression else re.escape(text)
    try:
        return re.compile(f"^(?!.*(?:{source}))" if negated else source, re.IGNORECASE)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{text} is not a regular expression: {getattr(error, 'msg', error)}") from None


class _Jump(NamedTuple):
    """A move to the nearest match, which waits for the search to get there."""

    line: int
    direction: int
    wrapped: bool = False  # it has already gone round an end of the file


class LogSearch:
    """The matches in one unbroken stretch of a file, which grows from a starting line towards both ends."""

    def __init__(self, session: Session, job_id: int, path: str, query: str, start: int) -> None:
        self._session, self._job_id, self._path = session, job_id, path
        self.query, self.pattern = query, compile_query(query)
        self._count = 0  # of the file's lines
        self._jump: _Jump | None = None
        self._has_failed = False
        self._start_at(start)

    def _start_at(self, line: int) -> None:
        self.found = array("q")  # line numbers, rising
        self._first, self._last = line, line - 1  # of the stretch that has been searched
        self._reading: tuple[int, int, Future[list[int]]] | None = None

    def jump_from(self, line: int, direction: int) -> None:
        """Ask for the nearest match from this line on, round the end of the file if need be. `update` gives it."""
        self._jump = _Jump(line, direction)

    def cancel_jump(self) -> None:
        self._jump = None

    def update(self, count: int, line: int, wanted: int) -> int | None:
        """Take in a finished read and start the next. Returns the line of a jump that has arrived.

        The file has `count` lines now, and `wanted` matches are needed on each side of the selected `line`.
        """
        self._collect(count)
        origin = self._jump.line if self._jump else line
        is_outside = not self._first - 1 <= origin <= self._last + 1
        # What a growing log has added is read on from the stretch, so that its matches are kept.
        if is_outside and (self._jump or wanted) and not self._last < origin <= self._last + _COUNTED_LINES:
            self._start_at(origin)
        if self._jump:
            return self._try_jump(self._jump)
        before = bisect_left(self.found, line)
        is_short = {1: len(self.found) - before < wanted, -1: before < wanted}
        self._read_on(next((side for side in (1, -1) if is_short[side] and not self._reached_end(side)), 0))
        return None

    def summary(self, line: int) -> str:
        """Such as "3 of 17", for a selected line."""
        complete = self._reached_end(-1) and self._reached_end(1)
        total = f"{len(self.found):,}" + ("" if complete else "+")
        if complete and self._nearest(line, 1) == line:
            return f"{bisect_left(self.found, line) + 1:,} of {total}"
        return f"{total} found" + ("…" if self._reading else "")

    def _reached_end(self, direction: int) -> bool:
        return self._last >= self._count if direction > 0 else self._first <= 1

    def _nearest(self, line: int, direction: int) -> int | None:
        index = bisect_left(self.found, line) if direction > 0 else bisect_right(self.found, line) - 1
        return self.found[index] if 0 <= index < len(self.found) else None

    def _try_jump(self, jump: _Jump) -> int | None:
        if jump.line > self._last + 1 and not self._reached_end(1):
            return self._read_on(1)
        line = self._nearest(jump.line, jump.direction)
        if line is None and not self._reached_end(jump.direction):
            return self._read_on(jump.direction)
        if line is None and not jump.wrapped:
            self._jump = _Jump(1 if jump.direction > 0 else self._count, jump.direction, wrapped=True)
            return self.update(self._count, jump.line, 0)
        self._jump = None
        if line is None:
            self._session.host.tell(f"{self.query!r} is not in this file.")
        elif jump.wrapped:
            self._session.host.tell(f"Went on from the {'top' if jump.direction > 0 else 'bottom'}.")
        self._read_on(0)
        return line

    def _collect(self, count: int) -> None:
        if count < self._count:  # the file has been rewritten
            self._start_at(count + 1)
        self._count = count
        if not self._reading or not self._reading[2].done():
            return
        (first, last, reading), self._reading = self._reading, None
        if error := reading.exception():
            self._has_failed = True
            self._session.host.tell(describe_error(error, "searching the log"))
        else:
            self.found[bisect_left(self.found, first) : bisect_right(self.found, last)] = array("q", reading.result())
            self._first, self._last = min(self._first, first), max(self._last, last)

    def _read_on(self, needed: int) -> None:
        """Start the next read: in the direction that is needed, if any, and else to count the matches."""
        is_counting = self._last - self._first < _COUNTED_LINES
        directions = (needed, 1, -1) if is_counting else (needed,)
        direction = next((side for side in directions if side and not self._reached_end(side)), 0)
        if not direction or self._reading or self._has_failed:
            return
        if direction > 0:  # the last line is searched again, as it may have been half written
            first = max(self._last, self._first, 1)
            last = min(first + _SLICE, self._count)
        else:
            first, last = max(self._first - _SLICE, 1), self._first - 1
        reading = self._session.monitor.matching(self._job_id, self._path, self.pattern, first, last)
        reading.add_done_callback(lambda _: self._session.host.redraw())
        self._reading = first, last, reading
