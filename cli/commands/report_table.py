"""Several runs in one table: how each stands, how it differs, and how well it did."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...monitor import leaderboard
from ...monitor.leaderboard import Column, Standing
from ...monitor.snapshot import JobSnapshot
from ...series import Trace
from ...series.formatting import number, printable
from ...series.sparkline import sparkline
from . import markdown

TREND_BUCKETS = 100
_TREND_WIDTH = 10
_MOST_SETTINGS = 4
_LONGEST_NAME, _LONGEST_SETTING, _LEAST_TROUBLE = 32, 16, 24
_GAP = "  "
_MARKS = {
    Standing.CRITICAL: "✖X",
    Standing.WARNING: "▲!",
    Standing.UNCHECKED: "??",
    Standing.RUNNING: "●*",
    Standing.FINISHED: "✔+",
}
_ESSENTIAL, _USEFUL, _SPARE = range(3)


class _PrintedColumn(NamedTuple):
    """One column of the table."""

    title: str
    texts: list[str]
    need: int = _ESSENTIAL  # where the table is too wide, the spare columns go first
    longest: int = 40

    @property
    def width(self) -> int:
        return min(max(map(len, (self.title, *self.texts))), self.longest)


class ReportTable:
    """A row for each run, in the order given."""

    def __init__(
        self, jobs: Sequence[JobSnapshot], trends: Sequence[Trace], sorted_by: Column | None, ascii_only: bool
    ) -> None:
        self._jobs, self._ascii_only = jobs, ascii_only
        self._best = leaderboard.best_column(jobs)
        marks = [_MARKS.get(leaderboard.standing(job), "○-")[ascii_only] for job in jobs]
        columns = [
            _PrintedColumn("", marks),
            _PrintedColumn("run", [job.name for job in jobs], longest=sys.maxsize),
            _PrintedColumn("state", [job.diagnosis.state + "?" * (not job.diagnosis.certain) for job in jobs]),
            _PrintedColumn("step", list(map(_progress, jobs)), _USEFUL),
            *self._value_columns(sorted_by),
            _PrintedColumn("trend", [sparkline(trend, _TREND_WIDTH, ascii_only) for trend in trends], _SPARE),
            _PrintedColumn("trouble", list(map(_trouble, jobs)), longest=_LEAST_TROUBLE),
        ]
        self._columns = [
            column._replace(title=self._plain(column.title), texts=list(map(self._plain, column.texts)))
            for column in columns
            if any(column.texts)
        ]

    def text(self, width: int) -> str:
        columns = list(self._columns)
        columns[1] = columns[1]._replace(texts=_short_names(columns[1].texts))
        while _total_width(columns) > width and (least := max(reversed(columns), key=lambda c: c.need)).need:
            columns.remove(least)
        # The last column may have what is left.
        columns[-1] = columns[-1]._replace(
            longest=max(columns[-1].longest, width - _total_width(columns[:-1]) - len(_GAP))
        )
        cells = [[_fitted(text, column.width) for text in (column.title, *column.texts)] for column in columns]
        return "\n".join(
            [self._plain(self._summary()), "", *(_GAP.join(row).rstrip() for row in zip(*cells, strict=True))]
        )

    def markdown(self) -> str:
        rows = list(zip(*(column.texts for column in self._columns), strict=True))
        return f"{self._summary()}\n\n{markdown.table([column.title for column in self._columns], rows)}"

    def _summary(self) -> str:
        states = Counter(job.diagnosis.state for job in self._jobs)
        return f"{len(self._jobs):,} runs: " + ", ".join(f"{count:,} {state}" for state, count in states.items()) + "."

    def _value_columns(self, sorted_by: Column | None) -> list[_PrintedColumn]:
        jobs = self._jobs
        settings = [Column(name, "setting") for name in leaderboard.differing_settings(jobs)[:_MOST_SETTINGS]]
        headline = leaderboard.commonest(job.roles.headline for job in jobs)
        latest = Column(headline, "latest") if headline else None
        needs = dict.fromkeys(settings, _USEFUL) | {
            latest: _SPARE if self._best else _ESSENTIAL,
            self._best: _ESSENTIAL,
        }
        if sorted_by and sorted_by.source != "run":
            needs = {column: need for column, need in needs.items() if not column or column.title != sorted_by.title}
            needs[sorted_by] = _ESSENTIAL
        cells = []
        for column, need in needs.items():
            if column:
                longest = _LONGEST_SETTING if column.source == "setting" else _LONGEST_NAME
                cells.append(_PrintedColumn(column.title, [_value(column, job) for job in jobs], need, longest))
            if column and column.source == "best":
                cells.append(_PrintedColumn("at", [_best_step(column, job) for job in jobs], _USEFUL))
        return cells

    def _plain(self, text: str) -> str:
        text = printable(text)
        return text.encode("ascii", "replace").decode() if self._ascii_only else text


def _total_width(columns: Sequence[_PrintedColumn]) -> int:
    return sum(column.width for column in columns) + len(_GAP) * (len(columns) - 1)


def _fitted(text: str, width: int) -> str:
    if len(text) <= width:
        return text.ljust(width)
    # Paths differ at their ends, and sentences at their beginnings.
    return f"{text[: width - 3]}..." if " " in text else f"...{text[3 - width :]}"


def _short_names(names: Sequence[str]) -> list[str]:
    """Long names are cut wherever that leaves them different, or else not at all."""
    room = _LONGEST_NAME - len("...")
    for start in (0, room // 2, room):  # how much is kept of a name's beginning; the rest comes from its end
        cut = [f"{name[:start]}...{name[len(name) - room + start :]}" for name in names]
        short = [min(pair, key=len) for pair in zip(names, cut, strict=True)]
        if len(set(short)) == len(set(names)):
            return short
    return list(names)


def _progress(job: JobSnapshot) -> str:
    step, total = job.facts.step, job.facts.total_steps
    if step is None:
        return ""
    text = f"{step:,}/{total:,}" if total and total != step else f"{step:,}"
    return f"epoch {text}" if job.facts.axis == "epoch" else text


def _value(column: Column, job: JobSnapshot) -> str:
    value = column.value(job)
    if value is None:
        return ""
    return number(value) if column.source != "setting" and isinstance(value, float) else leaderboard.setting_text(value)


def _best_step(column: Column, job: JobSnapshot) -> str:
    best = job.diagnosis.best
    return f"{best.step:,}" if best and best.metric == column.name else ""


def _trouble(job: JobSnapshot) -> str:
    diagnosis = job.diagnosis
    if opened := [incident for incident in diagnosis.incidents if incident.open]:
        return max(opened, key=lambda incident: (incident.severity == "critical", incident.rank)).gravest.gist
    if job.problem:
        return job.problem
    return "not checked" if job.verdict.level == "unchecked" and diagnosis.state != "waiting" else ""
