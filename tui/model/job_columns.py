"""The columns of the table of jobs, and what each job has in them."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ...monitor.leaderboard import Column, best_column, commonest, good_direction, setting_text, short_titles, standing
from ...monitor.snapshot import JobSnapshot
from ...series.formatting import duration
from ..grid.table import Cells, TableColumn
from .session import lead_name
from .shorten import labels, shorten
from .status import (
    MARKS,
    incident_mark,
    latest_span,
    outcome_word,
    pending_words,
    progress_words,
    value_span,
    worst_first,
)

_MOST_SETTINGS = 8
_TITLE_WIDTH = 14
_TROUBLE_WIDTH = 26  # enough for a title and its step, which are never cut to make room for anything else


class JobColumns:
    """The columns for one set of jobs. `sortable` says what those that can be sorted by stand for."""

    def __init__(self, jobs: Sequence[JobSnapshot], settings: Sequence[str], extra: Column | None) -> None:
        """`extra` is something that the user has asked to sort by, which needs a column if it has none."""
        self.headline = commonest(map(lead_name, jobs))
        self.best = best_column(jobs)
        self.sortable: dict[str, Column] = {"job": Column("name", "run"), "state": Column("state", "run")}
        self.sortable |= {f"setting {name}": Column(name, "setting") for name in settings[:_MOST_SETTINGS]}
        if self.best:
            self.sortable["best"] = self.best
        self.sortable |= {"step": Column("step", "run"), "done": Column("progress", "run"), "ETA": Column("eta", "run")}
        if self.headline:
            self.sortable["headline"] = Column(self.headline, "latest", good_direction(jobs, self.headline))
        self.sortable["step time"] = Column("step_time", "latest")
        if extra and extra not in self.sortable.values():
            self.sortable["extra"] = extra
        self._most_have_best = 2 * sum(bool(self.best and self.best.name in job.series) for job in jobs) >= len(jobs)
        self._live = any(job.diagnosis.state == "running" or job.loading is not None for job in jobs)

    def key_of(self, column: Column | None) -> str | None:
        return next((key for key, other in self.sortable.items() if other == column), None)

    def layout(self, width: int, sorted_key: str | None, arrow: str) -> list[TableColumn]:
        """While jobs run, their progress comes before their settings. Once all have ended, it comes last."""
        progress = 0 if self._live else 10
        settings = [key for key in self.sortable if key.startswith("setting ")]
        names = [self.sortable[key].name for key in settings]
        titles = [shorten(title, _TITLE_WIDTH) for title in short_titles(names, _TITLE_WIDTH if width >= 120 else 6)]
        columns = [
            TableColumn("tab", "", 0, right=True),
            TableColumn("mark", "", 0),
            TableColumn("job", "job", 1, least=max(width // 5, 12) if width >= 100 else 12),
            TableColumn("state", "state", 2 + progress // 2 if settings else 2),
            *(
                TableColumn(key, title, 4 if index < 2 else 8, right=True, least=_TITLE_WIDTH)
                for index, (key, title) in enumerate(zip(settings, titles, strict=True))
            ),
            TableColumn("extra", self._title("extra"), 0, right=True),
            TableColumn("best", self._title("best"), 3 if settings else 6 if self._most_have_best else 11, right=True),
            TableColumn("best step", "at", 6 if settings else 11, right=True, needs="best"),
            TableColumn("step", "step", 7 + progress, right=True),
            *([TableColumn("bar", "", 12 + progress, width=10, needs="done")] if width >= 140 else []),
            TableColumn("done", "done", 3 + progress, right=True),
            TableColumn("headline", self._title("headline"), 5 if settings and self.best else 2, right=True),
            TableColumn("trend", "trend", 5 if settings else 3, least=8, width=20 if width >= 140 else 12),
            TableColumn("step time", "step time", 10, right=True),
            TableColumn("ETA", "ETA", 9, right=True),
            TableColumn("trouble", "trouble", 1, least=max(_TROUBLE_WIDTH, width // 4)),
        ]
        # The column that the table is sorted by is always there.
        return [
            column._replace(title=column.title + arrow, priority=0, least=column.least and column.least + 1)
            if column.key == sorted_key
            else column
            for column in columns
        ]

    def _title(self, key: str) -> str:
        column = self.sortable.get(key)
        return replace(column, name=labels([column.name], _TITLE_WIDTH)[0]).title if column else ""

    def cells(self, job: JobSnapshot) -> Cells:
        state, progress = job.diagnosis.state, progress_of(job)
        mark, best = MARKS[standing(job)], job.diagnosis.best
        words = "checking" if job.loading is not None else state if job.diagnosis.certain else f"{state}?"
        cells = {
            "mark": mark,
            "state": (words, mark.style if state in ("failed", "stalled") else ""),
            "step": (progress_words(job), ""),
            "done": ("" if progress is None else f"{int(progress * 100)}%", ""),
            "headline": self._headline_cell(job),
            "step time": (duration(job.step_time) if job.step_time else "", ""),
            "ETA": (duration(job.eta) if job.eta and state == "running" else "", ""),
            "trouble": _trouble(job),
        }
        if best and self.best and best.metric == self.best.name:
            cells["best step"] = f"{best.step:,}", "dim"
        for key, column in self.sortable.items():
            if key not in cells and key != "job":
                cells[key] = _value_cell(job, column)
        return cells

    def _headline_cell(self, job: JobSnapshot) -> tuple[str, str]:
        """A job that leads with another series than the column's names it."""
        name = lead_name(job) or ""
        text, style = latest_span(job, name)
        return text if name == self.headline or not text else f"{shorten(name.rpartition('/')[2], 9)} {text}", style


def progress_of(job: JobSnapshot) -> float | None:
    return job.facts.progress if job.loading is None else job.loading


def _value_cell(job: JobSnapshot, column: Column) -> tuple[str, str]:
    value = column.value(job)
    if column.source == "setting":
        return setting_text(value) if column.name in job.settings else "", ""
    # Until the history is read, the best so far is not the best.
    is_known = isinstance(value, float | int) and (column.source != "best" or job.loading is None)
    return value_span(column.name, float(value or 0), "bold") if is_known else ("", "")


def _trouble(job: JobSnapshot) -> tuple[str, str]:
    """The worst thing that there is to say of a job."""
    incident = next(iter(worst_first(job.diagnosis.incidents)), None)
    if job.problem and not (incident and incident.open and incident.severity == "critical"):
        return job.problem, "warning"
    if incident is None:
        unchecked = job.verdict.level == "unchecked" and job.loading is None and job.diagnosis.state != "waiting"
        return job.verdict.sentence if unchecked else pending_words(job) or next(iter(job.notes), ""), "dim"
    alert, culprit = incident.gravest, job.diagnosis.culprit
    words = alert.title if alert.start_step is None else f"{alert.title} at {alert.start_step:,}"
    if not incident.open:
        return f"{words}, {outcome_word(alert)}", "dim"
    if culprit and alert.metric is None:  # a crash or a hang, whose step is the job's last
        words = f"{alert.title}, {culprit.host if culprit.rank is None else f'rank {culprit.rank}'}"
    return words, incident_mark(incident).style
