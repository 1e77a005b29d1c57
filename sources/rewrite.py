"""What has happened to a file that no longer holds the bytes that were read from it."""

from __future__ import annotations

import re

from ..series.patterns import lazy_regex
from .chunk import CHUNK_BYTES
from .file import GrowingFile, read_at

# About two lines: long enough to occur only once, short enough to survive `tail -n 5`.
_NEEDLE_BYTES = 128
_LINE_END = lazy_regex(rb"[\r\n]+")
_NUMBER = lazy_regex(rb"\s*[-+]?[0-9][0-9.]*(?:e[-+]?[0-9]+)?")


def begins_alike(old: GrowingFile, head: bytes) -> bool:
    """Whether the new contents are the same as the old, as far as both go."""
    return old.head.startswith(head[: len(old.head)])


def begins_mid_run(old: GrowingFile, head: bytes, *, is_table: bool) -> bool:
    """Whether the new contents are more of the old rows, as when a log is truncated while its job runs."""
    if head.startswith(b"\0"):  # the writer is still at its old offset
        return True
    first_line = _LINE_END.split(head.lstrip())[0]
    if first_line == _LINE_END.split(old.head.lstrip())[0]:
        return False
    rows = [line for line in _LINE_END.split(old.tail) if _shape(line) == _shape(first_line)]
    if len(rows) < 2:  # a banner is printed once; only a kind of line that was repeating is a row
        return False
    # A line begins with its time or its step, and those go on. A table's rows need the old header in any case.
    return is_table or _numbers(first_line) > _numbers(rows[-1])


def end_of_old_text(old: GrowingFile, path: str) -> int | None:
    """Where the last text that was read ends in the file as it is now, if it was only trimmed or prefixed."""
    needle = old.tail[-_NEEDLE_BYTES:]
    if len(needle) < _NEEDLE_BYTES:
        return None
    offset = 0
    while len(block := read_at(path, offset, CHUNK_BYTES + len(needle) - 1)) >= len(needle):
        at = block.find(needle)
        while at >= 0:
            end = offset + at + len(needle)
            length = min(end, len(old.tail))
            if old.tail.endswith(read_at(path, end - length, length)):
                return end
            at = block.find(needle, at + 1)
        offset += CHUNK_BYTES
    return None


def _shape(line: bytes) -> bytes:
    return _NUMBER.sub(b"0", line)


def _numbers(line: bytes) -> list[int]:
    return [int(digits) for digits in re.findall(rb"[0-9]+", line)]
