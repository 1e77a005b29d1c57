"""`spiketail export`: every point of a job, written as it is read."""

from __future__ import annotations

import argparse
import fnmatch
import json
import sys
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ...monitor.once import only_job, read_job
from ...monitor.settings import Settings
from ...series import Batch, InputError, Points
from ...series.formatting import printable
from ...series.store import MAX_SERIES
from ..output import complain

_ROWS_AT_ONCE = 1 << 14
_CSV_ROW = "{},%d,{},%s\n"
_JSON_ROW = '{{"segment":{},"step":%d,"metric":{},"value":%s}}\n'


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not args.targets:
        raise InputError("name the log to export, as in: spiketail export job.out")
    writer = _Writer(args.metric or ["*"], args.format)
    spec = only_job(args.targets, join=args.join, separate=args.separate)
    snapshot = read_job(spec, settings, writer.write, detect=False).snapshot()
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
        row = _CSV_ROW if self._csv else _JSON_ROW
        templates = np.array([row.format(batch.segment, self._label(name)) for name in names], object)
        templates, points = templates.repeat([len(part) for part in parts]), Points.join(parts)
        # In the order of the file, and by name within a line, wherever the batches were cut.
        order = np.lexsort((points.steps, points.lines))
        for at in range(0, len(order), _ROWS_AT_ONCE):
            some = order[at : at + _ROWS_AT_ONCE]
            sys.stdout.write("".join(templates[some].tolist()) % self._cells(points[some]))
        sys.stdout.flush()

    def _cells(self, points: Points) -> tuple[object, ...]:
        cells = np.empty((len(points), 2), object)
        cells[:, 0], cells[:, 1] = points.steps, points.values
        if not self._csv:
            odd = ~np.isfinite(points.values)
            cells[odd, 1] = [f'"{value}"' for value in points.values[odd].tolist()]
        return tuple(cells.ravel().tolist())

    def _label_of(self, name: str) -> str | None:
        """The name as it goes into the template of a row, or None if it is not wanted."""
        # A name such as acc[top1] would not match itself as a glob.
        patterns = {pattern for pattern in self._patterns if name == pattern or fnmatch.fnmatchcase(name, pattern)}
        self.matched |= patterns
        if not patterns:
            return None
        return (_field(name) if self._csv else json.dumps(name)).replace("%", "%%")


def _field(text: str) -> str:
    """A CSV field that neither a terminal nor a spreadsheet will act on."""
    text = printable(text)
    if text.lstrip(' "').startswith(("=", "+", "-", "@")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if not text or set(text) & set('",;') else text
