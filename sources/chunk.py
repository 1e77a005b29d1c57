"""What one read of a log gives."""

from __future__ import annotations

from msgspec import Struct

from ..series.patterns import lazy_regex

# Large enough to spread the fixed cost of parsing, small enough for its temporaries to stay in the CPU's cache.
CHUNK_BYTES = 1 << 19

# Every binary format has a NUL or a control byte within its first few bytes; a log may begin with a hole.
_TEXT = lazy_regex(rb"\0{16}|[^\0-\x06\x10-\x1a]{8,}\0|[^\0]*\Z")
_HOLE = lazy_regex(rb"\0+")


class Chunk(Struct, frozen=True):
    """Some bytes of one file or pipe, perhaps none, and how it stood when they were read."""

    data: bytes = b""
    more: bool = False  # further bytes are ready now
    ended: bool = False  # nothing can follow
    offset: int | None = None  # where the data ends in the file, if it can be read from there again
    share: float | None = None  # of the file that has been read; None for a pipe
    age: float = 0.0  # seconds since the file was modified


def is_text(beginning: bytes) -> bool:
    """Whether NULs in this log are holes rather than content."""
    return bool(_TEXT.match(beginning[:256]))


def without_holes(text: bytes) -> bytes:
    """A carriage return keeps the two sides of a hole apart without changing any line's number."""
    return _HOLE.sub(b"\r", text) if b"\0" in text else text
