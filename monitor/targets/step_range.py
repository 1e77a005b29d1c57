"""Where the training in a job's logs begins and ends, read from their two ends alone."""

from __future__ import annotations

from collections import defaultdict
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
_ENOUGH_REPORTS = 5  # of a series that is not the loss, to be sure that it is reported as training goes on
_UNREPORTED_STEPS = 10  # that a program may take to warm up, before its first report


class Beginning(NamedTuple):
    """Where a job's training began."""

    first: float
    stride: float  # between its first two reports
    unit: str  # of both: "step", "batch" or "epoch"

    @property
    def resumed_from(self) -> float:
        """0 for a fresh start, whose first report may come after two strides if the one before was left out."""
        slack = 0 if self.unit == "epoch" else _UNREPORTED_STEPS
        return self.first - self.stride if self.first > 2.5 * self.stride + slack else 0


def beginning(logs: Sequence[LogSpec]) -> Beginning | None:
    """None until there are two reports."""
    found = (_beginning(file.path, min(file.size, _FURTHEST_BYTES), file.inode) for file in _largest(logs, part=0))
    return next(filter(None, found), None)


def last_report(logs: Sequence[LogSpec], unit: str) -> float | None:
    found = (_last_report(file.path, file.size, unit) for file in _largest(logs, part=-1))
    return max(filter(None, found), default=None)


def _largest(logs: Sequence[LogSpec], part: int) -> list[File]:
    files = (File.at(log.parts[part]) for log in logs if log.holds == "text")
    return sorted((file for file in files if file.size), key=lambda file: -file.size)[:_FILES]


@lru_cache(16384)
def _beginning(path: str, size: int, _inode: object) -> Beginning | None:
    seen: dict[tuple[str, str], set[float]] = defaultdict(set)
    for batch in _batches(path, 0, size):
        for name, unit, positions in _positions(batch):
            seen[name, unit].update(positions)
        ready = [key for key in seen if len(seen[key]) >= (2 if key[0] == "loss" else _ENOUGH_REPORTS)]
        if ready:
            name, unit = max(ready, key=lambda key: (key[0] == "loss", len(seen[key])))
            first, second, *_ = sorted(seen[name, unit])
            return Beginning(first, second - first, unit)
    return None


@lru_cache(16384)
def _last_report(path: str, size: int, unit: str) -> float | None:
    for length in (4 * _PIECE_BYTES, _FURTHEST_BYTES):
        batches = _batches(path, max(0, size - length), size)
        if lasts := [positions[-1] for batch in batches for _, own, positions in _positions(batch) if own == unit]:
            return max(lasts)
    return None


def _positions(batch: Batch) -> Iterator[tuple[str, str, list[float]]]:
    """Each series' name, and the unit and the places of its reports."""
    if batch.facts.axis != "report":
        yield from ((name, batch.facts.axis, points.steps.tolist()) for name, points in batch.series.items())
    elif epochs := batch.series.get("epoch"):
        # Reports with no step, as Hugging Face's Trainer prints them, are counted from 1 after a resume too.
        yield "loss", "epoch", epochs.values.tolist()


def _batches(path: str, start: int, stop: int) -> Iterator[Batch]:
    from ...parsers import Parser  # which the first screen does not wait for

    parser = Parser(path=path)
    with suppress(OSError, InputError):  # reading the run will say why
        for offset in range(start, stop, _PIECE_BYTES):
            data = without_holes(read_at(path, offset, min(_PIECE_BYTES, stop - offset)))
            yield from parser.feed(data.partition(b"\n")[2] if offset == start > 0 else data)
        yield from (batch for batch in parser.finish() if not batch.cut_off)
