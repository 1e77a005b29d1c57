"""The raw text of a log, by line number."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, compress, groupby, islice

import numpy as np

from ...series.formatting import printable, without_escapes
from ...series.secrets import mask_text
from ...sources.archive import SUFFIXES
from ...sources.chunk import CHUNK_BYTES, Chunk, without_holes
from ...sources.file import read_at
from ..logs.offsets import SparseIndex

MAX_LINE_BYTES = 4096
TAIL_LINES = 40
GONE = "(no longer in memory: a pipe or an archive cannot be read again)"
_TAIL_BYTES = 1 << 14
_STREAM_BYTES = 2 << 20  # what is kept of a log that cannot be read again


class RawText:
    """The engine adds to it. `lines` and `matching` may run on any thread, and may read the file."""

    def __init__(self, path: str, *, viewed: bool = True) -> None:
        self.path = path
        self._viewed = viewed  # or only its tail will be asked for
        self.on_disk = True
        # The number of newlines before an offset, and the offset.
        self._marks = SparseIndex[tuple[int, int]]((0, 0), limit=4096, spacing=CHUNK_BYTES)
        self._end = (b"", 0, 0)  # the last bytes, and the newlines and the offset at their end

    def add(self, chunk: Chunk) -> None:
        window, newlines, _ = self._end
        self.on_disk = chunk.offset is not None
        keep = self._window_bytes
        newlines += _newlines(chunk.data)
        self._end = ((window + chunk.data[-keep:])[-keep:], newlines, chunk.offset or 0)
        if chunk.offset and self._marks.due(chunk.offset):
            self._marks.add(chunk.offset, (newlines, chunk.offset))

    @property
    def _window_bytes(self) -> int:
        return _STREAM_BYTES if self._viewed and not self.on_disk else _TAIL_BYTES

    @property
    def newlines(self) -> int:
        return self._end[1]

    def move(self, path: str) -> None:
        """The file has been renamed, and perhaps packed, after which it cannot be read from the middle."""
        self.on_disk &= path == self.path or not path.endswith(SUFFIXES)
        self.path = path

    def shrink(self) -> None:
        """Keep only the last lines in memory, as no more will be added."""
        window, newlines, end = self._end
        self._viewed, self._end = False, (window[-_TAIL_BYTES:], newlines, end)

    def __len__(self) -> int:
        window, newlines, _ = self._end
        return newlines + (window[-1:] not in (b"", b"\n"))

    @property
    def ends_mid_line(self) -> bool:
        """A tqdm bar ends its line only with its next drawing, but its bracket shows that it is whole."""
        window = self._end[0]
        if window[-1:] in (b"", b"\n", b"\r"):
            return False
        is_redrawn = window.rfind(b"\r") > window.rfind(b"\n")
        return not (is_redrawn and window[-_TAIL_BYTES:].rstrip().endswith(b"]"))

    def tail(self) -> tuple[str, ...]:
        window = self._end[0][-_TAIL_BYTES:]
        lines = window.removesuffix(b"\n").rsplit(b"\n", TAIL_LINES) if window else []
        if len(lines) > TAIL_LINES or (len(lines) > 1 and len(window) == _TAIL_BYTES):
            del lines[0]
        return tuple(map(_shown, lines))

    def lines(self, first: int, count: int) -> tuple[str, ...]:
        first = max(first, 1)
        count = max(0, min(count, len(self) - first + 1))
        gone = min(count, max(0, self.first_line - first))
        return (GONE,) * gone + tuple(map(_shown, islice(self._lines_from(first + gone), count - gone)))

    @property
    def first_line(self) -> int:
        """The first that can still be read."""
        return 1 if self.on_disk else min(self._first_in_memory(), len(self))

    def reads_disk(self, line: int) -> bool:
        return self.on_disk and line < self._first_in_memory()

    def _first_in_memory(self) -> int:
        window, newlines, _ = self._end
        whole = len(window) < self._window_bytes
        return 1 if whole else newlines - _newlines(window) + 2

    def matching(self, pattern: re.Pattern[str], first: int, last: int) -> list[int]:
        """The numbers of the lines first..last in which the pattern is found. Colours and redraws do not count."""
        found: list[int] = []
        number, unfinished = max(first, self.first_line), b""
        for block in chain(self._blocks_from(number), [b"\n"]):
            whole, newline, unfinished = (unfinished + block).rpartition(b"\n")
            unfinished = _last_redraw(unfinished) + (b"\r" if unfinished.endswith(b"\r") else b"")
            if not newline:
                continue
            if b"\r" in whole:
                whole = b"\n".join(map(_last_redraw, whole.split(b"\n")))
            lines = without_escapes(whole.decode(errors="replace")).split("\n")
            found += compress(range(number, min(last, len(self)) + 1), map(pattern.search, lines))
            number += len(lines)
            if number > last:
                break
        return found

    def lines_at(self, numbers: Sequence[int]) -> tuple[str, ...]:
        """Lines by their numbers, which must rise. Those that follow one another are read together."""
        runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
        return tuple(line for run in runs for line in self.lines(run[0], len(run)))

    def _lines_from(self, first: int) -> Iterator[bytes]:
        partial = b""
        for block in self._blocks_from(first):
            at = 0
            while (end := block.find(b"\n", at)) >= 0:
                yield partial + block[at:end]
                partial, at = b"", end + 1
            partial = _last_redraw(partial + block[at:]) + (b"\r" if block.endswith(b"\r") else b"")
        yield partial

    def _blocks_from(self, line: int) -> Iterator[bytes]:
        window, newlines, end = self._end
        if self.reads_disk(line):
            marks = self._marks.items
            before, offset = marks[max(0, bisect_left(marks, (line - 1, 0)) - 1)]
            blocks = self._read(offset, end)
        else:
            before, blocks = newlines - _newlines(window), [window]
        skip = line - 1 - before
        for block in blocks:
            if skip > 0:
                ends = (np.frombuffer(block, np.uint8) == 10).nonzero()[0]
                skip -= len(ends)
                if skip > 0:
                    continue
                block = block[ends[skip - 1] + 1 :]
            yield block

    def _read(self, offset: int, end: int) -> Iterator[bytes]:
        while offset < end and (block := read_at(self.path, offset, min(CHUNK_BYTES, end - offset))):
            offset += len(block)
            yield without_holes(block)


def _newlines(data: bytes) -> int:
    # bytes.count is ten times slower on a large block.
    return data.count(b"\n") if len(data) < 4096 else int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))


def _last_redraw(line: bytes) -> bytes:
    """What a terminal would be left showing, and one byte beyond the cap if the line is longer."""
    start = line.rfind(b"\r", 0, len(line.rstrip())) + 1
    return line[start : start + MAX_LINE_BYTES + 1].partition(b"\r")[0]


def _shown(line: bytes) -> str:
    line = _last_redraw(line)
    # Masked once it is plain text, as a colour code may lie between a secret and its name.
    text = mask_text(printable(line[:MAX_LINE_BYTES].decode("utf-8", errors="replace").removeprefix("\ufeff")))
    return text + "..." * (len(line) > MAX_LINE_BYTES)
