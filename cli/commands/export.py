"""`spiketail export`: every point of each run, written as it is read."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np

from ...monitor.once import all_jobs, read_job
from ...monitor.settings import Settings
from ...series import Batch, Floats, InputError, Points
from ...series.formatting import printable
from ...series.store import MAX_SERIES
from ..metric_patterns import matches, no_such_metric
from ..output import complain, complain_of_gaps

_ROWS_AT_ONCE = 1 << 14
_CSV_ROW = "{}{},%d,{},%s\n"
_JSON_ROW = '{{{}"segment":{},"step":%d,"metric":{},"value":%s}}\n'


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not args.targets:
        raise InputError("name the log to export, as in: spiketail export job.out")
    specs = all_jobs(args.targets, join=args.join, separate=args.separate)
    writer = _Writer(args.metric or ["*"], args.format, names_runs=len(specs) > 1)
    status, names, run_names = 0, {}, set()
    for spec in specs:
        # W&B and MLflow keep a run's name inside its files, so it must be read before the first row is written.
        has_own_name = len(specs) > 1 and any(log.metric or log.path.endswith(".wandb") for log in spec.logs)
        name = read_job(spec, settings, detect=False).snapshot().name if has_own_name else spec.name
        writer.begin_run(f"{name} ({spec.name})" if name in run_names else name)
        run_names.add(name)
        snapshot = read_job(spec, settings, writer.write, detect=False).snapshot()
        names.update(snapshot.series)
        if complain_of_gaps(snapshot):
            status = 2
        if unread := snapshot.facts.unread:
            complain(
                f"{name}: lines such as line {unread.line:,} may hold a loss that was not read; see spiketail explain"
            )
    for pattern in args.metric or ():
        if pattern not in writer.matched and not status:
            raise no_such_metric(pattern, list(names))
    if not status:
        writer.write_header()
    return status


class _Writer:
    """Turns batches into rows with one formatting operation for thousands of them."""

    def __init__(self, patterns: Sequence[str], form: str, *, names_runs: bool) -> None:
        self.matched: set[str] = set()
        self._patterns = patterns
        self._csv = self._header_due = form == "csv"
        self._names_runs = names_runs
        self._run = ""  # the start of each row
        self._label = lru_cache(maxsize=2 * MAX_SERIES)(self._label_of)

    def begin_run(self, name: str) -> None:
        if self._names_runs:
            self._run = f"{self._quoted(name)}," if self._csv else f'"run":{self._quoted(name)},'

    def write_header(self) -> None:
        if self._header_due:
            self._header_due = False
            sys.stdout.write("run," * self._names_runs + "segment,step,metric,value\n")

    def write(self, batch: Batch) -> None:
        names = sorted(name for name in batch.series if self._label(name))
        if not names:
            return
        self.write_header()
        parts = [batch.series[name] for name in names]
        row = _CSV_ROW if self._csv else _JSON_ROW
        templates = np.array([row.format(self._run, batch.segment, self._label(name)) for name in names], object)
        templates, points = templates.repeat([len(part) for part in parts]), Points.join(parts)
        # In the order of the file, and by name within a line, wherever the batches were cut.
        order = np.lexsort((points.steps, points.lines))
        for at in range(0, len(order), _ROWS_AT_ONCE):
            some = order[at : at + _ROWS_AT_ONCE]
            sys.stdout.write("".join(templates[some].tolist()) % self._cells(points[some]))
        sys.stdout.flush()

    def _cells(self, points: Points) -> tuple[object, ...]:
        cells = np.empty((len(points), 2), object)
        cells[:, 0], cells[:, 1] = points.steps, _written(points.values)
        if not self._csv:
            odd = ~np.isfinite(points.values)
            cells[odd, 1] = [f'"{value}"' for value in points.values[odd].tolist()]
        return tuple(cells.ravel().tolist())

    def _label_of(self, name: str) -> str | None:
        """The name as it goes into the template of a row, or None if it is not wanted."""
        patterns = {pattern for pattern in self._patterns if matches(name, pattern)}
        self.matched |= patterns
        return self._quoted(name) if patterns else None

    def _quoted(self, name: str) -> str:
        return (_field(name) if self._csv else json.dumps(name)).replace("%", "%%")


def _written(values: Floats) -> list[str]:
    """What `repr` gives for each. msgspec is five times as fast, and differs only in exponents and NaNs."""
    texts = msgspec.json.encode(values.tolist())[1:-1].decode().split(",")
    is_plain = (values == 0) | ((abs(values) >= 1e-4) & (abs(values) < 1e16))
    for at, value in zip((~is_plain).nonzero()[0].tolist(), values[~is_plain].tolist(), strict=True):
        texts[at] = repr(value)
    return texts


def _field(text: str) -> str:
    """A CSV field that neither a terminal nor a spreadsheet will act on."""
    text = printable(text)
    if text.lstrip(' "').startswith(("=", "+", "-", "@")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if not text or set(text) & set('",;') else text
