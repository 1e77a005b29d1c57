"""Where each line of a log is. Its lines are numbered on from one of its files to the next."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct

from ...sources.chunk import Chunk
from .raw_text import RawText

_KEPT = 1000  # a log that is rotated every hour for a year would otherwise keep them all


class LogPart(Struct):
    """One file of a log."""

    text: RawText
    lines_before: int  # in the log
    lines_repeated: int = 0  # at the beginning of a trimmed file, which were counted in the part before
    exists: bool = True


class Parts:
    """The engine adds to it. Any thread may ask where a line is."""

    def __init__(self, path: str, *, viewed: bool) -> None:
        self._viewed = viewed
        self._parts = [LogPart(RawText(path, viewed=viewed), 0)]

    @property
    def text(self) -> RawText:
        """Of the file that is being read."""
        return self._parts[-1].text

    @property
    def lines_before(self) -> int:
        """The number of the last line before that file's own."""
        return self._parts[-1].lines_before

    @property
    def newlines(self) -> int:
        last = self._parts[-1]
        return last.lines_before + last.text.newlines - last.lines_repeated

    def __len__(self) -> int:
        return self.newlines + len(self.text) - self.text.newlines

    def texts(self) -> dict[str, RawText]:
        """Those that can still be shown, by path."""
        return {part.text.path: part.text for part in self._parts if part.exists}

    def begin(self, path: str, lines_before: int) -> None:
        self.text.shrink()
        self._parts = [*self._parts[1 - _KEPT :], LogPart(RawText(path, viewed=self._viewed), lines_before)]

    def add(self, chunk: Chunk, *, seen: bool) -> None:
        self.text.add(chunk)
        if seen:
            self._parts[-1].lines_repeated = self.text.newlines

    def rename(self, earlier: Sequence[str], path: str) -> None:
        """Follow a rotation: the file that is being read is now at `path`, and those before it at `earlier`."""
        names = [*earlier, path]
        for age, part in enumerate(reversed(self._parts), 1):
            part.exists = age <= len(names)
            if part.exists:
                part.text.move(names[-age])

    def locate(self, line: int) -> tuple[LogPart, int]:
        """The file that holds a line of the log, and the line's number there."""
        parts = self._parts
        part = parts[max(0, bisect_left(parts, line, key=lambda part: part.lines_before) - 1)]
        return part, max(1, line - part.lines_before + part.lines_repeated)
