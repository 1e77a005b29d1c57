"""Cut a stream of bytes into runs of whole records."""

from __future__ import annotations

from collections.abc import Iterator

from ...series.patterns import lazy_regex
from .shapes import FOLD

# Large enough to hide numpy's cost per call, small enough for the temporaries to stay in the processor's cache.
CHUNK_BYTES = 512 * 1024
# The longest real metric lines, with a value for every layer, reach a few hundred kB.
LONGEST_LINE = 1024 * 1024

_HISTORY = b'"log_history":'
_ARRAY_OF_RECORDS = lazy_regex(rb"(?:\xef\xbb\xbf)? *\[(?= *[{\r\n])")
_MARGIN = b" \t|\xc2\xa0"  # also what a table on a web page puts round each line


class LineSplitter:
    """Holds back the unfinished last line. Each entry of trainer_state.json or a JSON array becomes one record."""

    def __init__(self) -> None:
        self.too_long = False
        self._pending = b""
        self._skipping = False
        self._on_first_line = True
        self._in_history = False
        self._in_entry = False

    @property
    def unfinished(self) -> bytes:
        # Half an entry may have its values but not yet its step.
        return b"" if self._in_history or self._skipping else self._pending

    def feed(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), CHUNK_BYTES):
            piece = data[start : start + CHUNK_BYTES]
            if self._in_history:
                piece = self._fold(piece)
            elif self._may_open_history(piece) and (opening := self._history_start(self._pending + piece)):
                whole, self._pending, self._in_history = self._pending + piece, b"", True
                piece = whole[:opening] + b"\r" + self._fold(whole[opening:])
            if lines := self._cut(piece):
                yield lines

    def _cut(self, piece: bytes) -> bytes:
        last = piece.rfind(b"\n")
        end = max(last, piece.rfind(b"\r", last + 1)) + 1
        if self._skipping or len(self._pending) + len(piece) > LONGEST_LINE:
            first = (piece.replace(b"\r", b"\n") + b"\n").index(b"\n")
            if self._skipping or len(self._pending) + first > LONGEST_LINE:
                self.too_long, self._skipping, self._pending = True, not end, piece[end:] if end else b""
                return piece[first:end]
        if not end:
            self._pending += piece
            return b""
        lines, self._pending = b"".join([self._pending, memoryview(piece)[:end]]), piece[end:]
        self._on_first_line = False
        return lines

    def _may_open_history(self, piece: bytes) -> bool:
        """A search for one byte is twenty times as fast as one for the whole key."""
        return self._on_first_line or (b"[" in piece and (b'"' in piece or b'"' in self._pending))

    def _history_start(self, text: bytes) -> int:
        """Where the list of entries opens. Other logs quote a whole history within a line; that is not one."""
        if self._on_first_line and (array := _ARRAY_OF_RECORDS.match(text)):
            return array.end()
        key = text.find(_HISTORY)
        while key >= 0:
            opening = text.find(b"[", key, key + len(_HISTORY) + 4) + 1
            line = max(text.rfind(b"\n", 0, key), text.rfind(b"\r", 0, key)) + 1
            if not text[line:key].strip(_MARGIN) or (self._on_first_line and line == 0):
                return opening
            line_end = text.find(b"\n", key)
            key = text.find(_HISTORY, line_end) if line_end > 0 else -1
        return 0

    def _fold(self, piece: bytes) -> bytes:
        start = 0
        while True:
            close = piece.find(b"]", start)
            end = len(piece) if close < 0 else close
            opened, closed = piece.rfind(b"{", start, end), piece.rfind(b"}", start, end)
            self._in_entry = opened > closed if opened != closed else self._in_entry
            if close < 0 or not self._in_entry:
                break
            start = close + 1
        self._in_history = close < 0
        entries = piece[:end].replace(b"\r", b"").replace(b"\n", FOLD)
        return entries.replace(b"{", b"\r{").replace(b"}", b"}\r") + piece[end:]
