"""A throwaway reading of a large log's end, to show while its history is checked."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from ...parsers import Parser
from ...series import Batch, Facts, Store
from ...series.errors import record_internal_error
from ...sources.chunk import is_text, without_holes
from ...sources.file import read_at
from ...sources.unpacker import is_packed
from ..logs.log_file import LogFile
from ..logs.log_set import LogSet
from ..work import Work

LARGE_BYTES = 16 << 20  # anything smaller is read whole about as fast as a screen is drawn
_HEAD_BYTES = 1 << 14  # for the header of a table
_TAIL_BYTES = 1 << 17


class Preview:
    """What is shown of a run while it loads."""

    def __init__(self) -> None:
        self.shown: tuple[Store, Facts] | None = None
        self._sizes: dict[str, int] = {}  # by log

    def read(self, log_set: LogSet, new_parser: Callable[[], Parser]) -> Work:
        store, facts = Store(), None
        for log in reversed(log_set.logs):
            self._sizes[log.key], head, tail = yield partial(_read_ends, log.spec.path)
            if tail and log in log_set.submissions[-1].logs and "loss" not in store.summaries():
                for batch in _last_points(new_parser(), head, tail):
                    store.add(batch)
                    facts = batch.facts
        if facts and store.summaries():
            self.shown = (store, facts)

    def discard(self) -> None:
        self.shown = None

    def share(self, logs: Sequence[LogFile]) -> float:
        """How much of the run's history has been read."""
        return sum(self._sizes.get(log.key, 0) * log.share for log in logs) / max(1, sum(self._sizes.values()))


def _read_ends(path: str) -> tuple[int, bytes, bytes]:
    """A file's size and, if it is a large text, whole lines from its two ends. May block."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size < LARGE_BYTES:
            return status.st_size, b"", b""
        head, tail = read_at(path, 0, _HEAD_BYTES), read_at(path, status.st_size - _TAIL_BYTES, _TAIL_BYTES)
    except OSError:
        return 0, b"", b""  # the real pass will say why
    if is_packed(head) or not is_text(head):
        return status.st_size, b"", b""
    tail = tail.partition(b"\n" if b"\n" in tail else b"\r")[2]
    return status.st_size, without_holes(head[: head.rfind(b"\n") + 1]), without_holes(tail)


def _last_points(parser: Parser, head: bytes, tail: bytes) -> Iterator[Batch]:
    """The points of the tail. Their lines are unknown, and so are steps that have to be counted from the start."""
    try:
        batches = [*parser.feed(head + tail), *parser.finish()]
    except Exception as error:
        record_internal_error(error)
        return  # the real pass will say why
    first_line = head.count(b"\n") + 1
    for batch in batches:
        if batch.cut_off or batch.facts.axis == "report":
            continue
        series = {name: points[points.lines >= first_line] for name, points in batch.series.items()}
        series = {name: replace(points, lines=0 * points.lines) for name, points in series.items() if len(points)}
        yield Batch(series, segment=batch.segment, facts=batch.facts)
