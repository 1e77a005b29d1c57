"""A look at a file that costs far less than parsing it, and says whether the parsing can wait."""

from __future__ import annotations

import os
import string
from collections import deque
from typing import NamedTuple

from ..series.patterns import lazy_regex
from .file import open_log, read_at

_RECENT_BYTES = 1 << 15  # learnt from at first; a second's output beyond this is not skimmed
_KINDS_KEPT = 32
# Noise all but never leaves the range of 32 values by that range again, which is about six standard deviations.
# With 16, one line in a hundred did, if it held 25 values.
_LINES_KEPT = 32
# Whole numbers are steps and times of day, which jump as a matter of course.
_DECIMAL = lazy_regex(rb"[0-9]+(?:\.[0-9]+(?:e[-+]?[0-9]+)?|e[-+]?[0-9]+)")
_NO_WORD = bytes(set(range(256)) - set(string.ascii_letters.replace("e", "").encode()))  # e may be an exponent's


class ReadMark(NamedTuple):
    """How far a file has been read, and when it had last changed then."""

    path: str
    offset: int
    modified: float | None  # None for a file that could not be read


def has_changed(mark: ReadMark) -> bool:
    """It opens the file, as only that makes NFS ask its server. May block."""
    try:
        fd = open_log(mark.path)
        try:
            status = os.fstat(fd)
        finally:
            os.close(fd)
    except OSError:
        return mark.modified is not None
    return (status.st_size, status.st_mtime) != (mark.offset, mark.modified)


class Skimmer:
    """Knows the usual lines of one file: their words, and the range of each number in them."""

    def __init__(self) -> None:
        self._offset = self._marked = 0  # how far it has been skimmed, and read
        self._was_unusual = False
        self._recent: dict[tuple[bytes, int], deque[list[float]]] = {}

    def finds_news(self, mark: ReadMark) -> bool:
        """Whether anything unusual has been written past the mark since the last call. May block."""
        if mark.offset < self._marked:  # another file has taken its place
            self._offset = 0
        self._marked, start = mark.offset, max(self._offset, mark.offset - _RECENT_BYTES)
        known = max(mark.offset - start, 0)
        try:
            text = read_at(mark.path, start, known + _RECENT_BYTES)
        except OSError:
            return mark.modified is not None
        self._offset = start + len(text)
        for line in text[:known].splitlines():
            self._is_usual(line)
        is_usual = [self._is_usual(line) for line in text[known:].splitlines()]
        if not is_usual:
            return False
        # What follows counts too, as a value may not be judged until the next step has come.
        followed_news, self._was_unusual = self._was_unusual, len(text) - known == _RECENT_BYTES or not all(is_usual)
        return followed_news or self._was_unusual

    def _is_usual(self, line: bytes) -> bool:
        """Judge a line, and learn from it."""
        numbers = list(map(float, _DECIMAL.findall(line)))
        kind = line.translate(None, _NO_WORD), len(numbers)
        recent = self._recent.pop(kind, None) or deque(maxlen=_LINES_KEPT)
        is_usual = bool(recent) and all(map(_is_near, numbers, zip(*recent, strict=True)))
        recent.append(numbers)
        self._recent[kind] = recent
        if len(self._recent) > _KINDS_KEPT:
            del self._recent[next(iter(self._recent))]
        return is_usual


def _is_near(number: float, recent: tuple[float, ...]) -> bool:
    low, high = min(recent), max(recent)
    return 2 * low - high <= number <= 2 * high - low
