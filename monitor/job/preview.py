"""A throwaway reading of a large log's end, to show while its history is checked."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from dataclasses import replace

from ...parsers import Parser
from ...series import Batch
from ...sources.archive import MAGIC
from ...sources.chunk import is_text, without_holes
from ...sources.file import read_at

LARGE_BYTES = 16 << 20  # anything smaller is read whole about as fast as a screen is drawn
_HEAD_BYTES = 1 << 14  # for the header of a table
_TAIL_BYTES = 1 << 17


def read_ends(path: str) -> tuple[int, bytes, bytes]:
    """A file's size and, if it is a large text, whole lines from its two ends. May block."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size < LARGE_BYTES:
            return status.st_size, b"", b""
        head, tail = read_at(path, 0, _HEAD_BYTES), read_at(path, status.st_size - _TAIL_BYTES, _TAIL_BYTES)
    except OSError:
        return 0, b"", b""  # the real pass will say why
    if head.startswith(MAGIC) or not is_text(head):
        return status.st_size, b"", b""
    tail = tail.partition(b"\n" if b"\n" in tail else b"\r")[2]
    return status.st_size, without_holes(head[: head.rfind(b"\n") + 1]), without_holes(tail)


def preview(parser: Parser, head: bytes, tail: bytes) -> Iterator[Batch]:
    """The points of the tail. Their lines are unknown, and so are steps that have to be counted from the start."""
    try:
        batches = [*parser.feed(head + tail), *parser.finish()]
    except Exception:
        return  # the real pass will say why
    first_line = head.count(b"\n") + 1
    for batch in batches:
        if batch.cut_off or batch.facts.axis == "report":
            continue
        series = {name: points[points.lines >= first_line] for name, points in batch.series.items()}
        series = {name: replace(points, lines=0 * points.lines) for name, points in series.items() if len(points)}
        yield Batch(series, segment=batch.segment, facts=batch.facts)
