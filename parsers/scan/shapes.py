"""The two views under which lines repeat.

A line's layout is the line with every digit a 0: it tells where each number is and how it is written. Its shape
has a marker for each number, and no padding: it tells what the line means. Layouts are found in bulk for every
line, and shapes only for new layouts.
"""

from __future__ import annotations

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...series import Ints
from ...series.patterns import lazy_regex
from .. import plan

MARKER = b"\x01"  # stands for a token in a shape
FOLD = plan.FOLD.encode()
_WIPE = lazy_regex(rb" {10,}\r?\n")

_SEPARATOR = b"1"  # no layout holds one
# Padding, signs and the glyphs of progress bars vary between lines that mean the same.
_NOT_IN_SHAPE = b"0 .+-\x08\x00\r\n" + "█▏▎▍▌▋▊▉━─╸╺".encode()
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


def zeroed(data: bytes) -> NDArray[np.uint8]:
    """With every digit a 0. This is faster than `bytes.translate`."""
    raw = np.frombuffer(data, np.uint8)
    digits = raw - ord("0")
    digits *= (digits < 10).view(np.uint8)
    return np.subtract(raw, digits, out=digits)


def layouts_of(data: bytes) -> list[bytes]:
    """The layout of each record. One that ends in a lone "\\r", as a frame of a bar does, ends in "\\n" here."""
    raw = zeroed(data)
    if b"\r" in data:
        returns = (raw == ord("\r")).nonzero()[0]
        is_lone = raw.take(returns + 1, mode="clip") != ord("\n")
        raw[returns[is_lone]] = ord("\n")
    return io.BytesIO(raw.data).readlines()


class Tokens(NamedTuple):
    """The numbers of some layouts, as `plan.TOKEN` would find them, and the layouts' shapes."""

    starts: Ints  # in the layouts laid end to end, with any minus and dot before the first digit
    ends: Ints
    counts: Ints  # for each layout
    shapes: list[bytes]


def tokenise(text: bytes, ends: Ints) -> Tokens:
    """`text` holds layouts end to end, and `ends` says where each ends."""
    raw = np.frombuffer(bytearray(text.replace(MARKER, b" ") + b"  "), np.uint8)  # index -1 or -2 is padding too
    is_digit = raw == ord("0")
    edges = (is_digit[1:] != is_digit[:-1]).nonzero()[0] + 1
    edges = np.append(0, edges) if is_digit[0] else edges
    run_starts, run_ends = edges[::2], edges[1::2]

    # A token goes on from one run of digits to the next over ".", "e", "e-" or "e+".
    gaps, first, last = run_starts[1:] - run_ends[:-1], raw.take(run_ends[:-1]), raw.take(run_starts[1:] - 1)
    is_sign = (last == ord("-")) | (last == ord("+"))
    is_exponent = (first | 32 == ord("e")) & ((gaps == 1) | ((gaps == 2) & is_sign))
    goes_on = is_exponent | ((gaps == 1) & (first == ord(".")))
    starts = run_starts[np.append(True, ~goes_on)[: len(run_starts)]]
    token_ends = run_ends[np.append(~goes_on, True)[: len(run_ends)]]
    signed_starts = starts - (raw.take(starts - 1) == ord("."))
    signed_starts -= raw.take(signed_starts - 1) == ord("-")

    raw[run_ends[:-1][is_exponent]] = ord("0")
    raw[starts] = MARKER[0]
    letters = (raw[1:] | 32 == ord("i")) & (raw[:-1] == ord("-"))
    raw[:-1][letters] = ord("~")  # signs are left out of shapes, but "-inf" is no token
    raw[ends - 1] = _SEPARATOR[0]  # in place of each line end
    shapes = raw.tobytes().translate(None, _NOT_IN_SHAPE).split(_SEPARATOR)[:-1]
    return Tokens(signed_starts, token_ends, np.diff(token_ends.searchsorted(ends), prepend=0), shapes)


def is_wipe(layout: bytes) -> bool:
    """Whether a record only blanks a bar out."""
    return bool(_WIPE.fullmatch(layout))


def text_of(record: bytes) -> str:
    return record.rstrip(b"\r\n").decode(errors="replace")
