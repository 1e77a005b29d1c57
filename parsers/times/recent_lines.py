"""Keeps a log's text until its batches come out, as only then is it known whose timestamps are wanted."""

from __future__ import annotations

import copy
from bisect import bisect_right

from ...series.buckets import run_starts
from ...series.patterns import lazy_regex
from ..plan import Reading
from ..rows import Rows
from ..scan.scanner import Scan
from .spellings import LONGEST_LINE, ClockReading, read_clock

# A full batch of most logs is made from less. Past it, only the lines that may be asked for are kept of the oldest.
_MOST_BYTES = 6 << 20
_ANY_TIME = lazy_regex(rb":\d\d:\d\d")
_FEW_LINES = 500  # keeping so many takes as long as one search of a chunk for any


def _is_report(reading: Reading) -> bool:
    """A bar's frames share their line's number with the message that follows them, but not its time."""
    return bool(reading.metrics) and not reading.bar


class _Stretch:
    """Some lines of text, and which of them gave a row."""

    def __init__(self, scan: Scan, rows: Rows) -> None:
        self.text = scan.records.data
        self.lines = rows.lines
        # Memoryviews, which give single numbers much faster than arrays do.
        self._record_ends, self._record_lines = scan.records.ends.data, scan.lines.data
        self._report_lines = rows.lines[rows.that(_is_report)].data
        self._kept: dict[int, bytes] = {}  # once the text has been let go

    def is_report(self, line: int) -> bool:
        index = bisect_right(self._report_lines, line) - 1
        return index >= 0 and self._report_lines[index] == line

    def message(self, line: int) -> bytes:
        """What a line has after its last carriage return."""
        if not self.text:
            return self._kept.get(line, b"")
        last = bisect_right(self._record_lines, line) - 1
        record = self.text[self._record_ends[last - 1] if last else 0 : self._record_ends[last]]
        return record.rstrip(b"\r\n")[:LONGEST_LINE] if record.endswith(b"\n") else b""

    def without_text(self) -> _Stretch:
        lean, lines = copy.copy(self), self.lines[run_starts(self.lines)]
        if len(lines) <= _FEW_LINES or _ANY_TIME.search(self.text):
            lean._kept = {line: self.message(line) for line in lines.tolist()}
        lean.text, lean._record_ends, lean._record_lines = b"", memoryview(b""), memoryview(b"")
        return lean


class RecentLines:
    """The lines that gave rows which no batch has held yet. Adding them costs next to nothing."""

    def __init__(self) -> None:
        self._stretches: list[_Stretch] = []
        self._first_lines: list[int] = []
        self._lean = 0  # how many of the oldest have let their text go
        self._bytes = 0

    def fork(self) -> RecentLines:
        twin = copy.copy(self)
        twin._stretches, twin._first_lines = list(self._stretches), list(self._first_lines)
        return twin

    def add(self, scan: Scan, rows: Rows) -> None:
        if not len(rows):
            return
        self._stretches.append(_Stretch(scan, rows))
        self._first_lines.append(int(scan.lines[0]))
        self._bytes += scan.length
        while self._bytes > _MOST_BYTES:
            oldest = self._stretches[self._lean]
            self._stretches[self._lean] = oldest.without_text()
            self._lean += 1
            self._bytes -= len(oldest.text)

    def clock_at(self, line: int, of_point: bool) -> ClockReading | None:
        index = bisect_right(self._first_lines, line) - 1
        if index < 0 or (of_point and not self._stretches[index].is_report(line)):
            return None
        message = self._stretches[index].message(line)
        return read_clock(message.decode(errors="replace")) if _ANY_TIME.search(message) else None

    def forget_before(self, line: int) -> None:
        count = 0
        while count < len(self._stretches) and self._stretches[count].lines[-1] < line:
            self._bytes -= len(self._stretches[count].text)
            count += 1
        del self._stretches[:count], self._first_lines[:count]
        self._lean = max(0, self._lean - count)
