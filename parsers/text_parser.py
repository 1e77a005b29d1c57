"""The parser for everything made of lines: logs, CSV, JSON Lines and trainer_state.json."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..series import Batch, InputError
from .analyse.analyser import Analyser
from .assemble.assembler import Assembler
from .catalogue import Catalogue
from .formats.loader import Format
from .plan import TOKEN, Header
from .rows import Rows
from .scan.scanner import Scanner
from .scan.splitter import LONGEST_LINE, LineSplitter

# Logs hold colours, bells, backspaces and, on network file systems, NULs. Other control codes are rare in text,
# and a tenth of random bytes.
_SNIFFED, _MOST_CONTROL_CODES = 4096, 16
_TEXT_BYTES = bytes([0, 7, 8, 9, 10, 11, 12, 13, 27, *range(32, 256)])
_OPEN_NUMBER = re.compile(rb"[0-9](?:[.,]|[eE][-+]?)?\Z")

# Is shown each run of lines, the number of the first and the rows read from them, before any batch holds those rows.
Observer = Callable[[bytes, int, Rows], None]


class TextParser:
    def __init__(self, formats: Sequence[Format] = ()) -> None:
        catalogue = Catalogue()
        self.scanner = Scanner(Analyser(formats), catalogue)
        self.assembler = Assembler(catalogue)
        self._lines = LineSplitter()
        self._line = 1
        self._header: Header | None = None
        self._head = b""

    def fork(self) -> TextParser:
        twin = copy.copy(self)
        twin.assembler, twin._lines = self.assembler.fork(), copy.copy(self._lines)
        return twin

    def feed(self, data: bytes, more: bool = False, observe: Observer | None = None) -> list[Batch]:
        self._refuse_binary(data)
        batches: list[Batch] = []
        for lines in self._lines.feed(data):
            first_line = self._line
            rows, self._line, self._header = self.scanner.read(lines, first_line, self._header)
            if observe:
                observe(lines, first_line, rows)
            self.assembler.add(rows)
            if self.assembler.is_full:
                batches += self.assembler.drain()
        if self._lines.too_long:
            self.assembler.notes = (f"lines over {LONGEST_LINE >> 20} MB are not read",)
        return batches if more else batches + self.assembler.drain()

    def finish(self, observe: Observer | None = None) -> list[Batch]:
        last = self._lines.unfinished
        if not last.strip():
            return self.assembler.drain(final=True)
        rows = self.scanner.throwaway().read(last + b"\n", self._line, self._header)[0]
        if observe:
            observe(last + b"\n", self._line, rows)
        self.assembler.add(rows)
        batches = self.assembler.drain(final=True)
        cut = _cut_value(last, rows)
        return batches if cut is None or not batches else batches[:-1] + _set_apart(batches[-1], self._line, cut)

    def _refuse_binary(self, data: bytes) -> None:
        if len(self._head) < _SNIFFED:
            self._head += data[: _SNIFFED - len(self._head)]
            if self._head.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise InputError("it is UTF-16 text; save it as UTF-8")
            if len(self._head.translate(None, _TEXT_BYTES)) > _MOST_CONTROL_CODES:
                raise InputError("it is a binary file, not a log")


def _cut_value(line: bytes, rows: Rows) -> float | None:
    """The value that the input ends in the middle of, perhaps."""
    if not _OPEN_NUMBER.search(line[-4:]):
        return None
    tokens = len(TOKEN.findall(line.decode(errors="replace")))
    at_end = rows.catalogue.tables.cell["token"].take(rows.columns) == tokens - 1
    return float(rows.values[at_end][0]) if at_end.any() else None


def _set_apart(batch: Batch, line: int, value: float) -> list[Batch]:
    cut = {
        name: points[-1:]
        for name, points in batch.series.items()
        if (points.lines[-1], points.values[-1]) == (line, value)
    }
    if not cut:
        return [batch]
    whole = {name: points[:-1] if name in cut else points for name, points in batch.series.items()}
    return [
        replace(batch, series={name: points for name, points in whole.items() if len(points)}),
        Batch(cut, segment=batch.segment, facts=batch.facts, cut_off=True),
    ]
