"""Find the numbers in a run of whole lines, and each line's shape, in bulk."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

import numpy as np

from ..series import Ints

# What `Chunk` finds with numpy, for code that looks at one line. A test holds the two together.
TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)*(?:[eE][-+]?[0-9]+(?:\.[0-9]+)*)*")

MARKER = b"\x01"  # stands for a token in a shape
FOLD = b"\x1e"  # a line end inside one record
PAD = 8  # room to read a whole word that ends in the first token

# Padding, signs and the glyphs of progress bars vary between lines that mean the same.
_NOT_IN_SHAPE = b"0123456789 .+-\x08\x00" + "█▏▎▍▌▋▊▉━─╸╺".encode()
_IS_HEX = np.array([byte in b"0123456789abcdefABCDEF" for byte in range(256)])
_CR_TO_LF = bytes.maketrans(b"\r", b"\n")


def _without_addresses(data: bytes) -> bytes:
    """Turn 0x7f3a into 0x0000. NCCL prints fresh addresses on every line, and each would be a new shape."""
    if b"x" not in data:
        return data
    raw = np.frombuffer(data, np.uint8)
    at = ((raw[1:-1] == ord("x")) & (raw[:-2] == ord("0"))).nonzero()[0] + 2
    at = at[(raw.take(at - 3) - ord("0") > 9) & (raw.take(at - 3) != ord("."))]  # not "640x480"
    if not len(at):
        return data
    masked = raw.copy()
    for _ in range(16):
        at = at[_IS_HEX.take(raw.take(at))]
        masked[at] = ord("0")
        at += 1
    return masked.tobytes()


class Chunk:
    """Records, each ended by "\\n" or "\\r". A run is digits with inner dots; a token is a run and its exponent."""

    def __init__(self, data: bytes) -> None:
        self._original = b" " * PAD + data.replace(MARKER, b" ")
        self.data = _without_addresses(self._original)
        self.bytes = raw = np.frombuffer(self.data, np.uint8)

        inside = (raw - ord("0")) < 10
        dots = raw[1:-1] == ord(".")
        dots &= inside[:-2]
        dots &= inside[2:]
        inside[1:-1] |= dots
        edges = (inside[1:] != inside[:-1]).nonzero()[0] + 1
        self.starts, self.ends = edges[0::2].copy(), edges[1::2].copy()

        before_e = ((raw.take(self.ends[:-1]) | 0x20) == ord("e")).nonzero()[0]
        letters = self.ends.take(before_e)
        after = raw.take(letters + 1)
        joined = self.starts.take(before_e + 1) - letters == 1 + ((after == ord("+")) | (after == ord("-")))
        self.is_exponent = np.zeros(len(self.starts) + 1, bool)
        self.is_exponent[before_e[joined] + 1] = True
        self.token_runs = (~self.is_exponent[:-1]).nonzero()[0]

        marked = raw.copy()
        marked[self.starts.take(self.token_runs)] = MARKER[0]
        marked[letters[joined]] = ord(" ")
        self.shapes = marked.tobytes().translate(_CR_TO_LF, _NOT_IN_SHAPE).split(b"\n")
        self.shapes.pop()

    @cached_property
    def _bounds(self) -> Ints:
        ends = ((self.bytes == ord("\n")) | (self.bytes == ord("\r"))).nonzero()[0]
        return np.concatenate([[PAD], ends + 1])

    def text(self, record: int, masked: bool = True) -> str:
        """A record as its tokens were found or, if not `masked`, as it was written."""
        return (self.data if masked else self._original)[self._bounds[record] : self._bounds[record + 1] - 1].decode(
            errors="replace"
        )

    @cached_property
    def _line_ends(self) -> Ints | None:
        """None where every record is a line."""
        if b"\r" not in self.data and FOLD not in self.data:
            return None
        return ((self.bytes == ord("\n")) | (self.bytes == FOLD[0])).nonzero()[0]

    @property
    def line_count(self) -> int:
        return len(self.shapes if self._line_ends is None else self._line_ends)

    def lines_before(self, records: Any) -> Any:
        """How many lines end before a record, or before each of an array of them."""
        return records if self._line_ends is None else self._line_ends.searchsorted(self._bounds[records])
