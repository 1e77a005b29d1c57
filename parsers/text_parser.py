"""The parser for everything made of lines: logs, CSV, JSON Lines and trainer_state.json."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..series import Batch, InputError
from ..series.patterns import lazy_regex
from .analyse.analyser import Analyser
from .assemble.assembler import Assembler
from .catalogue import Catalogue
from .formats.loader import Format
from .placeholders import Placeholders
from .plan import TOKEN, Header
from .rows import Rows
from .scan.histories import HistoryFinder
from .scan.scanner import Scan, Scanner
from .scan.splitter import LONGEST_LINE, LineSplitter
from .unread_lines import UnreadCount, without_unread

# Logs hold colours, bells, backspaces and, on network file systems, NULs. Other control codes are rare in text,
# and a tenth of random bytes.
_SNIFFED, _MOST_CONTROL_CODES = 4096, 16
_TEXT_BYTES = bytes([0, 7, 8, 9, 10, 11, 12, 13, 27, *range(32, 256)])
_OPEN_NUMBER = lazy_regex(rb"[0-9](?:[.,]|[eE][-+]?)?\Z")

# Is shown each run of lines, its scan and the rows that are kept of that, before any batch holds those rows.
Observer = Callable[[bytes, Scan, Rows], None]


class TextParser:
    """Takes bytes through the three steps: scan, analyse what is new, and assemble."""

    def __init__(self, formats: Sequence[Format] = (), report_steps: tuple[int, int] | None = None) -> None:
        catalogue = Catalogue()
        self.scanner = Scanner(Analyser(formats), catalogue)
        self.assembler = Assembler.of(catalogue, report_steps)
        self._lines, self._history = LineSplitter(), HistoryFinder()
        self._placeholders, self._unread = Placeholders(), UnreadCount()
        self._held = b""  # whole lines that may be the first of a longer record
        self._line = 1
        self._header: Header | None = None
        self._head = b""

    def fork(self) -> TextParser:
        twin = copy.copy(self)
        twin.assembler = self.assembler.fork()
        twin._lines, twin._history = copy.copy(self._lines), copy.copy(self._history)
        twin._placeholders = copy.copy(self._placeholders)
        return twin

    def feed(self, data: bytes, more: bool = False, observe: Observer | None = None) -> list[Batch]:
        self._refuse_binary(data)
        if history := self._history.feed(data):
            end, records = history
            data = data[:end] + b"\r" + records + data[end:]
        batches: list[Batch] = []
        for lines in self._lines.feed(data):
            self._read(self.scanner, self._held + lines, observe, final=False)
            if self.assembler.is_full:
                batches += self.assembler.drain()
        if self._lines.too_long:
            self.assembler.notes = (f"lines over {LONGEST_LINE >> 20} MB are not read",)
        return batches if more else batches + self.assembler.drain()

    def finish(self, observe: Observer | None = None) -> list[Batch]:
        last = self._lines.unfinished
        if not (self._held or last.strip()):
            return self.assembler.drain(final=True)
        last_line = self._line + self._held.count(b"\n")
        rows = self._read(self.scanner.throwaway(), self._held + last + b"\n", observe, final=True)
        batches = [_with_unterminated(batch, last_line) for batch in self.assembler.drain(final=True)]
        cut = _cut_value(last, rows.where(rows.lines == last_line))
        return batches if cut is None or not batches else batches[:-1] + _set_apart(batches[-1], last_line, cut)

    def _read(self, scanner: Scanner, lines: bytes, observe: Observer | None, final: bool) -> Rows:
        """Scan whole lines, and hand their rows to the assembler."""
        first_line = self._line
        scan = scanner.read(lines, first_line, self._header, final)
        lines, self._held = lines[: scan.length], lines[scan.length :]
        self._line, self._header = scan.next_line, scan.header
        self._unread = self._unread.after(scan.rows, lines, first_line)
        self.assembler.unread = self._unread.found
        rows = self._placeholders.remove_from(without_unread(scan.rows))
        if observe and lines:
            observe(lines, scan, rows)
        self.assembler.add(rows)
        return rows

    def _refuse_binary(self, data: bytes) -> None:
        if len(self._head) < _SNIFFED:
            self._head += data[: _SNIFFED - len(self._head)]
            if self._head.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise InputError("it is UTF-16 text; convert it with: iconv -f UTF-16 -t UTF-8 FILE > NEW_FILE")
            if len(self._head.translate(None, _TEXT_BYTES)) > _MOST_CONTROL_CODES:
                raise InputError("it is a binary file, not a log")


def _with_unterminated(batch: Batch, line: int) -> Batch:
    """Mark the events of the last line, which has no end yet and may still turn into something else."""
    events = [replace(event, unterminated=True) if event.line == line else event for event in batch.events]
    return replace(batch, events=events) if events else batch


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
