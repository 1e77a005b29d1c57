"""Finding the lines of a log that match a query, a slice at a time, however long the log is."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from concurrent.futures import Future

from ...series import InputError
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


class LogSearch:
    """The matches in one unbroken stretch of a file, which grows from a starting line towards both ends."""

    def __init__(self, session: Session, job_id: int, path: str, pattern: re.Pattern[str], start: int) -> None:
        self._session, self._job_id, self._path = session, job_id, path
        self.pattern = pattern
        self.found = array("q")  # line numbers, rising
        self.failure = ""
        self._first, self._last = start, start - 1  # of the stretch that has been searched
        self._count = 0
        self._reading: tuple[int, int, Future[list[int]]] | None = None

    @property
    def busy(self) -> bool:
        return self._reading is not None

    @property
    def complete(self) -> bool:
        return self.reached_end(-1) and self.reached_end(1)

    def reached_end(self, direction: int) -> bool:
        return self._last >= self._count if direction > 0 else self._first <= 1

    def covers(self, line: int) -> bool:
        """Whether a line is in the stretch that has been searched, or next to it."""
        return self._first - 1 <= line <= self._last + 1

    def nearest(self, line: int, direction: int) -> int | None:
        """The first match found so far, from this line on in that direction."""
        index = bisect_left(self.found, line) if direction > 0 else bisect_right(self.found, line) - 1
        return self.found[index] if 0 <= index < len(self.found) else None

    def collect(self, count: int) -> None:
        """Take in a finished read. `count` is how many lines the file has now."""
        if count < self._count:  # it has been rewritten
            self.found, self._first, self._last, self._reading = array("q"), count + 1, count, None
        self._count = count
        if not self._reading or not self._reading[2].done():
            return
        (first, last, reading), self._reading = self._reading, None
        if error := reading.exception():
            self.failure = str(error)
        else:
            self.found[bisect_left(self.found, first) : bisect_right(self.found, last)] = array("q", reading.result())
            self._first, self._last = min(self._first, first), max(self._last, last)

    def advance(self, needed: int = 0) -> None:
        """Start the next read: in the direction that is needed, if any, and else to count the matches."""
        if self._reading or self.failure:
            return
        counting = self._last - self._first < _COUNTED_LINES
        for direction in (needed, 1, -1) if counting else (needed,):
            if direction and not self.reached_end(direction):
                # The last line is searched again, as it may have been half written.
                first = max(self._last, self._first, 1) if direction > 0 else max(self._first - _SLICE, 1)
                last = min(first + _SLICE, self._count) if direction > 0 else self._first - 1
                reading = self._session.monitor.matching(self._job_id, self._path, self.pattern, first, last)
                reading.add_done_callback(lambda _: self._session.host.redraw())
                self._reading = first, last, reading
                return
