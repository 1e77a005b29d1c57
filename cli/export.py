"""`spiketail export`: every point of a job, written as it is read."""

from __future__ import annotations

import argparse
import fnmatch
import json
import math
import sys
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..monitor.once import only_job, read_job
from ..monitor.settings import Settings
from ..series import Batch, InputError, Points
from ..series.store import MAX_SERIES
from ..series.text import printable
from .output import complain

_ROWS_AT_ONCE = 1 << 14


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not args.targets:
        raise InputError("name the log to export, as in: spiketail export job.out")
    writer = _Writer(args.metric or ["*"], args.format)
    snapshot = read_job(only_job(args.targets, join=args.join), settings, writer.write).snapshot()
    for note in snapshot.notes:
        complain(note)
    if snapshot.problem:
        raise InputError(snapshot.problem)
    for pattern in args.metric or ():
        if pattern not in writer.matched:
            names = ", ".join(list(snapshot.series)[:12]) + ", ..." * (len(snapshot.series) > 12)
            raise InputError(f"no metric matches {pattern!r}; {snapshot.name} has {names or 'none'}")
    writer.begin()
    return 0


class _Writer:
    def __init__(self, patterns: Sequence[str], form: str) -> None:
        self.matched: set[str] = set()
        self._patterns = patterns
        self._csv = self._header_due = form == "csv"
        self._label = lru_cache(maxsize=2 * MAX_SERIES)(self._label_of)

    def begin(self) -> None:
        if self._header_due:
            self._header_due = False
            sys.stdout.write("segment,step,metric,value\n")

    def write(self, batch: Batch) -> None:
        names = sorted(name for name in batch.series if self._label(name))
        if not names:
            return
        self.begin()
        parts = [batch.series[name] for name in names]
        labels = np.array([self._label(name) for name in names], object).repeat([len(part) for part in parts])
        points = Points.join(parts)
        # In the order of the file, and by name within a line, wherever the batches were cut.
        order = np.lexsort((points.steps, points.lines))
        for at in range(0, len(order), _ROWS_AT_ONCE):
            some = order[at : at + _ROWS_AT_ONCE]
            sys.stdout.write(self._rows(str(batch.segment), points[some], labels[some].tolist()))
        sys.stdout.flush()

    def _rows(self, segment: str, points: Points, labels: list[str]) -> str:
        values = points.values.tolist()
        if not self._csv and not np.isfinite(points.values).all():
            values = [value if math.isfinite(value) else f'"{value}"' for value in values]
        rows = zip(points.steps.tolist(), labels, values, strict=True)
        if self._csv:
            return "".join([f"{segment},{step},{label},{value!r}\n" for step, label, value in rows])
        return "".join([f'{{"segment":{segment},"step":{s},"metric":{label},"value":{v}}}\n' for s, label, v in rows])

    def _label_of(self, name: str) -> str | None:
        """The name as it is written, or None if it is not wanted."""
        # A name such as acc[top1] would not match itself as a glob.
        patterns = {pattern for pattern in self._patterns if name == pattern or fnmatch.fnmatchcase(name, pattern)}
        self.matched |= patterns
        if not patterns:
            return None
        return _cell(name) if self._csv else json.dumps(name)


def _cell(text: str) -> str:
    """A CSV field that neither a terminal nor a spreadsheet will act on."""
    text = printable(text)
    if text.lstrip(' "').startswith(("=", "+", "-", "@")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if not text or set(text) & set('",;') else text
