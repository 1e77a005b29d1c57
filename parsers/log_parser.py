"""A text log: its metrics and events, and beside them its settings and its timestamps."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from ..series import Batch
from .assemble.assembler import Assembler
from .formats.loader import Format
from .rows import Rows
from .scan.scanner import Scan
from .scan.splitter import CHUNK_BYTES
from .settings.from_log import LogSettings
from .text_parser import TextParser
from .times.recent_lines import RecentLines
from .times.spellings import ClockReading


class LogParser:
    """Lets the readers of settings and of timestamps see the lines that the text parser reads."""

    def __init__(self, formats: Sequence[Format], report_steps: tuple[int, int] | None) -> None:
        self._text = TextParser(formats, report_steps)
        self._settings = LogSettings()
        self._recent = RecentLines()
        self._held = b""

    @property
    def assembler(self) -> Assembler:
        return self._text.assembler

    def fork(self) -> LogParser:
        twin = copy.copy(self)
        twin._text, twin._settings, twin._recent = self._text.fork(), self._settings.fork(), self._recent.fork()
        return twin

    def feed(self, data: bytes, more: bool = False) -> list[Batch]:
        batches: list[Batch] = []
        data, start = self._held + data, 0
        # Text is never handed on up to a carriage return, as only the next byte tells CRLF from a redrawn line.
        while len(data) - start > CHUNK_BYTES:
            piece = data[start : start + CHUNK_BYTES].removesuffix(b"\r")
            batches += self._text.feed(piece, True, self._observe)
            start += len(piece)
        self._held = b"\r" if data.endswith(b"\r") else b""
        return batches + self._text.feed(data[start:].removesuffix(b"\r"), more, self._observe)

    def next_file(self) -> None:
        """The parts of a rotated log are one text, which may be cut in the middle of a line."""

    def finish(self) -> list[Batch]:
        line_end = b"\r\n" if self._held else b""
        batches = self._text.feed(line_end, True, self._observe) + self._text.finish(self._observe)
        self._settings.end()
        return batches

    def take_news(self) -> dict[str, object]:
        """The fields of a batch for what has been learnt of the run since the last call."""
        return self._settings.take_news()

    def clock_at(self, line: int, of_point: bool) -> ClockReading | None:
        return self._recent.clock_at(line, of_point)

    def forget_before(self, line: int) -> None:
        self._recent.forget_before(line)

    def _observe(self, text: bytes, scan: Scan, rows: Rows) -> None:
        self._settings.add(text, int(scan.lines[0]), rows)
        self._recent.add(scan, rows)
