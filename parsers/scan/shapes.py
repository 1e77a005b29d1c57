"""The two views under which lines repeat.

A line's layout is the line with every digit a 0: it tells where each number is and how it is written. Its shape
has a marker for each number, and no padding: it tells what the line means. Layouts are found in bulk for every
line, and shapes only for new layouts.
"""

from __future__ import annotations

import io
import re

import numpy as np

from .. import plan

MARKER = b"\x01"  # stands for a token in a shape
FOLD = plan.FOLD.encode()
WIPE = b"\r"  # the shape of a record that only blanks a bar out
_WIPED = b" " * 10

# TOKEN in a layout, with any minus and dot before it. Starting with a set of characters makes the search faster.
_SIGNED_TOKEN = re.compile(rb"([-.0](?:(?<=0)|0|(?<=-)\.0)0*(?:\.0+)*(?:[eE][-+]?0+(?:\.0+)*)*)")
# Padding, signs and the glyphs of progress bars vary between lines that mean the same.
_NOT_IN_SHAPE = b" .+-\x08\x00\r\n" + "█▏▎▍▌▋▊▉━─╸╺".encode()
_IS_HEX = np.array([byte in b"0123456789abcdefABCDEF" for byte in range(256)])
_LONGEST_ADDRESS = 16


def without_addresses(data: bytes) -> bytes:
    """Turn 0x7f3a into 0x0000. NCCL prints fresh addresses on every line, and each would be a new shape."""
    if b"x" not in data:
        return data
    raw = np.frombuffer(data, np.uint8)
    at = ((raw[1:-1] == ord("x")) & (raw[:-2] == ord("0"))).nonzero()[0] + 2
    before = raw.take(at - 3)
    at = at[(before - ord("0") > 9) & (before != ord("."))]  # not "640x480"
    if not len(at):
        return data
    masked = raw.copy()
    for _ in range(_LONGEST_ADDRESS):
        at = at[_IS_HEX.take(raw.take(at))]
        masked[at] = ord("0")
        at += 1
    return masked.tobytes()


def layouts(data: bytes) -> list[bytes]:
    """The layout of each record, with the "\\n" or "\\r" that ends it."""
    raw = np.frombuffer(data, np.uint8)
    digits = raw - ord("0")
    digits *= (digits < 10).view(np.uint8)
    zeroed = np.subtract(raw, digits, out=digits).tobytes()
    return zeroed.splitlines(keepends=True) if b"\r" in zeroed else io.BytesIO(zeroed).readlines()


def pieces(layout: bytes) -> list[bytes]:
    """Text and tokens by turns, each token with the minus or dot before it."""
    return _SIGNED_TOKEN.split(layout.replace(MARKER, b" "))


def shape(parts: list[bytes]) -> bytes:
    text = MARKER.join(parts[::2])
    if text.startswith(_WIPED) and text.lstrip(b" ") in (b"\r", b"\r\n"):  # a chunk may end between the two
        return WIPE
    return (
        text.replace(b"-inf", b"~inf")
        .replace(b"-Inf", b"~Inf")
        .replace(b"-INF", b"~INF")
        .translate(None, _NOT_IN_SHAPE)
    )


def line_ends(layout: bytes) -> int:
    return layout.count(FOLD) + layout.endswith(b"\n")


def text_of(record: bytes) -> str:
    return record.rstrip(b"\r\n").decode(errors="replace")
