"""The steps at which a job's logs begin and end, read from their two ends alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ...series import Batch, InputError
from ...sources.chunk import without_holes
from ...sources.file import read_at
from ...sources.gather.runs import File, LogSpec

_PIECE_BYTES = 1 << 15
_FURTHEST_BYTES = 4 << 20  # a large job prints megabytes before its first step, and after its last if it crashes
_FILES = 3  # the largest; of many ranks, often only one reports its steps


class Beginning(NamedTuple):
    """Where a job's training began."""

    first_step: int
    stride: int  # steps between its first two reports

    @property
    def resumed_from(self) -> int:
        """0 for a fresh start. Some programs report their first step and then every Nth, or leave out the first few."""
        return self.first_step - self.stride if self.first_step > 2 * self.stride + 10 else 0


def beginning(logs: Sequence[LogSpec]) -> Beginning | None:
    """None until two steps have been reported."""
    found = (_beginning(file.path, min(file.size, _FURTHEST_BYTES), file.inode) for file in _largest(logs, part=0))
    return max(filter(None, found), default=None)


def last_step(logs: Sequence[LogSpec]) -> int | None:
    return max(filter(None, (_last_step(file.path, file.size) for file in _largest(logs, part=-1))), default=None)


def _largest(logs: Sequence[LogSpec], part: int) -> list[File]:
    files = (File.at(log.parts[part]) for log in logs if log.holds == "text")
    return sorted((file for file in files if file.size), key=lambda file: -file.size)[:_FILES]


@lru_cache(16384)
def _beginning(path: str, size: int, _inode: object) -> Beginning | None:
    steps: list[int] = []
    for batch in _batches(path, 0, size):
        # Reports that are only counted begin at 1 after a resume too.
        if batch.facts.axis != "report" and (points := batch.series.get("loss")):
            steps = sorted({*steps, *points.steps.tolist()})
        if len(steps) > 1:
            return Beginning(steps[0], steps[1] - steps[0])
    return None


@lru_cache(16384)
def _last_step(path: str, size: int) -> int | None:
    for length in (4 * _PIECE_BYTES, _FURTHEST_BYTES):
        batches = _batches(path, max(0, size - length), size)
        if steps := [batch.facts.step for batch in batches if batch.facts.step and batch.facts.axis != "report"]:
            return steps[-1]
    return None


def _batches(path: str, start: int, stop: int) -> Iterator[Batch]:
    from ...parsers import Parser  # which the first screen does not wait for

    parser = Parser(path=path)
    with suppress(OSError, InputError):  # reading the run will say why
        for offset in range(start, stop, _PIECE_BYTES):
            data = without_holes(read_at(path, offset, min(_PIECE_BYTES, stop - offset)))
            yield from parser.feed(data.partition(b"\n")[2] if offset == start > 0 else data)
        yield from (batch for batch in parser.finish() if not batch.cut_off)
