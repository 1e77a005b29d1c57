"""Keeps a log's text until its batches come out, as only then is it known whose timestamps are wanted."""

from __future__ import annotations

import copy
import re
from bisect import bisect_right
from functools import cached_property

import numpy as np

from ...series import Ints
from ..plan import Reading
from ..rows import Rows
from .spellings import LONGEST_LINE, ClockReading, read_clock

# A full batch of most logs is made from less. Past it, only the lines that may be asked for are kept of the oldest.
_MOST_BYTES = 6 << 20
_ANY_TIME = re.compile(rb":\d\d:\d\d")
_FEW_LINES = 500  # keeping so many takes as long as one search of a chunk for any


def _is_report(reading: Reading) -> bool:
    """A bar's frames share their line's number with the message that follows them, but not its time."""
    return bool(reading.metrics) and not reading.bar


class _Stretch:
    """Some lines of text, and which of them gave a row."""

    def __init__(self, text: bytes, first_line: int, lines: Ints, report_lines: Ints) -> None:
        self.text = text
        self.first_line = first_line
        self.lines = lines
        self._report_lines = report_lines.data  # a memoryview, which gives single numbers much faster than an array
        self._kept: dict[int, bytes] = {}  # once the text has been let go

    def is_report(self, line: int) -> bool:
        index = bisect_right(self._report_lines, line) - 1
        return index >= 0 and self._report_lines[index] == line

    def message(self, line: int) -> bytes:
        """What a line has after its last carriage return."""
        if not self.text:
            return self._kept.get(line, b"")
        index, ends = line - self.first_line, self._line_ends
        if index >= len(ends):
            return b""
        text = self.text[ends[index - 1] + 1 if index else 0 : ends[index]]
        return text.removesuffix(b"\r").rpartition(b"\r")[2][:LONGEST_LINE]

    def without_text(self) -> _Stretch:
        lean, lines = _Stretch(b"", self.first_line, self.lines, np.asarray(self._report_lines)), np.unique(self.lines)
        if len(lines) <= _FEW_LINES or _ANY_TIME.search(self.text):
            lean._kept = {line: self.message(line) for line in lines.tolist()}
        return lean

    @cached_property
    def _line_ends(self) -> memoryview:
        return (np.frombuffer(self.text, np.uint8) == ord("\n")).nonzero()[0].data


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

    def add(self, text: bytes, first_line: int, rows: Rows) -> None:
        if not len(rows):
            return
        self._stretches.append(_Stretch(text, first_line, rows.lines, rows.lines[rows.that(_is_report)]))
        self._first_lines.append(first_line)
        self._bytes += len(text)
        while self._bytes > _MOST_BYTES:
            oldest = self._stretches[self._lean]
            self._stretches[self._lean] = oldest.without_text()
            self._lean += 1
            self._bytes -= len(oldest.text)

    def clock_at(self, line: int, of_point: bool) -> ClockReading | None:
        index = bisect_right(self._first_lines, line) - 1
        if index < 0 or (of_point and not self._stretches[index].is_report(line)):
            return None
        return read_clock(self._stretches[index].message(line).decode(errors="replace"))

    def forget_before(self, line: int) -> None:
        count = 0
        while count < len(self._stretches) and self._stretches[count].lines[-1] < line:
            self._bytes -= len(self._stretches[count].text)
            count += 1
        del self._stretches[:count], self._first_lines[:count]
        self._lean = max(0, self._lean - count)
