"""Pick out, in bulk, the lines that are only sentences.

Free text never repeats itself, so each of its lines would need an analysis of its own.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ...series import Ints
from ..catalogue import Flags
from .shapes import zeroed

_FEWEST_WORDS = 4  # shorter lines may be titles or rows of tables, and they repeat
_WORDS_A_NUMBER = 2  # with so many more for each number, even "Step 1: add the apples, so that x = 3" is no report
_WIDTH = 8  # so many bytes of a keyword are compared
_SLOT_BITS = 16  # of the table that a keyword's first three bytes are hashed to
_MIXER = np.uint32(0x9E3779B1)


class _Keywords:
    """Finds any of a few hundred words in a text, with no loop in Python."""

    def __init__(self, keywords: Iterable[str]) -> None:
        # With no word the start of another, the only one that can match a place is the last that sorts before it.
        words: list[bytes] = []
        for word in sorted({zeroed(keyword.lower().encode()).tobytes()[:_WIDTH] for keyword in keywords}):
            if not (words and word.startswith(words[-1])):
                words.append(word)
        self._is_everywhere = any(len(word) < 2 for word in words)
        self._words = np.array([int.from_bytes(word.ljust(_WIDTH, b"\0"), "big") for word in words], np.uint64)
        self._unused_bits = np.array([8 * (_WIDTH - len(word)) for word in words], np.uint64)
        openings = [word[:3] for word in words if len(word) > 2]
        openings += [word + bytes([third]) for word in words if len(word) == 2 for third in range(256)]
        self._may_open = np.zeros(1 << _SLOT_BITS, bool)
        self._may_open[_slots(np.array([int.from_bytes(opening, "little") for opening in openings], np.uint32))] = True

    def in_lines(self, text: bytes, ends: Ints) -> Flags:
        """Which lines hold one. `text` is in lower case, and padded by the width of a word."""
        found = np.full(len(ends), self._is_everywhere)
        places = len(text) - _WIDTH
        openings = np.ndarray(places, "<u4", text, strides=(1,)) & np.uint32(0xFFFFFF)
        starts = self._may_open.take(_slots(openings)).nonzero()[0]
        windows = np.ndarray(places, ">u8", text, strides=(1,))[starts].astype(np.uint64)
        nearest = self._words.searchsorted(windows, "right") - 1
        starts = starts[(windows ^ self._words[nearest]) >> self._unused_bits[nearest] == 0]
        found[ends.searchsorted(starts, "right")] = True
        return found


class ProseFinder:
    """A line is prose if it has several words, no decimal number and no keyword."""

    def __init__(self, keywords: Iterable[str], weak_keywords: Iterable[str]) -> None:
        """`weak_keywords` count only in a line that has few words for its numbers."""
        self._keywords, self._weak_keywords = _Keywords(keywords), _Keywords(weak_keywords)

    def among(self, layouts: list[bytes]) -> Flags:
        """Which of these layouts are prose."""
        prose = np.array([b"0.0" not in layout for layout in layouts], bool)
        if not prose.any():
            return prose
        text, ends = _end_to_end(layouts, prose)
        raw = np.frombuffer(text, np.uint8)
        words = 1 + _per_line((raw[:-1] == ord(" ")) & (raw[1:] - ord("a") < 26), ends)
        numbers = _per_line((raw[:-1] == ord("0")) & (raw[1:] != ord("0")), ends)
        is_terse = prose.copy()
        is_terse[prose] = words <= _FEWEST_WORDS + _WORDS_A_NUMBER * numbers
        prose[prose] = (words >= _FEWEST_WORDS) & ~self._keywords.in_lines(text, ends)
        if (doubtful := prose & is_terse).any():
            prose[doubtful] = ~self._weak_keywords.in_lines(*_end_to_end(layouts, doubtful))
        return prose


def _end_to_end(layouts: list[bytes], which: Flags) -> tuple[bytes, Ints]:
    """Some layouts as one text for `_Keywords`, and where each ends."""
    chosen = [layouts[number] for number in which.nonzero()[0].tolist()]
    return b"".join([*chosen, bytes(_WIDTH)]).lower(), np.fromiter(map(len, chosen), np.int64, len(chosen)).cumsum()


def _per_line(marks: Flags, ends: Ints) -> Ints:
    """How many marks each line has."""
    return np.diff(marks.nonzero()[0].searchsorted(ends), prepend=0)


def _slots(openings: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return openings * _MIXER >> np.uint32(32 - _SLOT_BITS)
