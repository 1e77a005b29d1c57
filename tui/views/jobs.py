"""Every job in a table, worst first, with the selected one's overview below if there is room."""

from __future__ import annotations

from collections import Counter
from typing import ClassVar

from ...monitor.snapshot import JobSnapshot
from ...series.formatting import duration
from ...series.roles import is_loss
from ..grid.area import Area, Span, dotted
from ..grid.keys import SCROLLING, Key, KeyGroup
from ..model.ranking import lead_name
from ..model.session import Session
from ..model.status import alert_health, alert_title, health, latest, pressing_first, state_words, value_span
from ..parts.header import progress_words
from ..parts.panels import progress_bar, spark
from .base import ListView, View
from .overview import Overview

_RIGHT_ALIGNED = {"step", "done", "loss", "step time", "ETA"}
_PREVIEW_HEIGHT = 10


_KEYS = KeyGroup(
    "Jobs",
    Key("enter", "open", "Open the job", "open"),
    Key("space", "mark", "Mark it for comparing", "mark"),
    Key("/", "filter", "Filter by name or state", "filter"),
)


class JobsView(ListView[JobSnapshot]):
    """A row for each job."""

    keys: ClassVar = (_KEYS, SCROLLING)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._preview: Overview | None = None

    def identity(self, row: JobSnapshot) -> int:
        return row.id

    def chosen_job(self) -> JobSnapshot | None:
        return self.selected and self.session.jobs.get(self.selected.id)

    def open(self) -> View | None:
        job = self.chosen_job()
        return job and Overview(self.session, job.id)

    def mark(self) -> None:
        if job := self.chosen_job():
            self.session.marked ^= {job.id}
            self.move(1)

    def _layout(self, area: Area) -> tuple[Area, Area]:
        """The table and the preview."""
        height = len(self.session.jobs) + 3
        return area.cut_top(height if area.height - height >= _PREVIEW_HEIGHT else area.height)

    def update(self, area: Area) -> None:
        table, preview = self._layout(area)
        jobs = [job for job in self.session.snapshot.jobs if self.matches(f"{job.name} {state_words(job)}")]
        self.set_rows(sorted(jobs, key=health), table.inside.height - 1)
        self.session.listed = [job.id for job in self.rows] if self.query else None
        self._preview = Overview(self.session, self.selected.id, preview=True) if self.selected else None
        if self._preview:
            self._preview.update(preview)

    def draw(self, area: Area) -> None:
        jobs = self.session.snapshot.jobs
        if not jobs:
            return area.centre(("No jobs yet", "bold"), ("Press O to open a log, a folder or a Slurm job.", "dim"))
        table, preview = self._layout(area)
        counts = sorted(Counter(map(health, jobs)).items())
        title: list[Span] = [(f"{len(jobs)} jobs", "accent"), *((f"  {h.glyph} {n}", h.style) for h, n in counts)]
        marked = self.session.marked
        note = dotted(self.query and f"/{self.query}", marked and f"{len(marked)} marked")
        heading, inside = table.box(*title, note=note, focused=True).cut_top(1)
        widths = self._widths(inside.width)
        for column, cell in _cells(heading, widths):
            _put(cell, column, (column, "dim"))
        for job, row in self.visible_rows(inside):
            self._draw_row(row, job, widths)
        if preview.height and self._preview:
            self._preview.draw(preview)

    def _widths(self, total: int) -> dict[str, int]:
        """Columns in order. A narrow window loses the least useful, and the last takes what is left."""
        jobs = self.session.snapshot.jobs
        roomy, wide = total >= 110, total >= 140
        widths = {
            "": len(str(len(jobs))) + 3,
            "job": max(min(max(len(job.name) for job in jobs), total // 4), 3),
            "state": min(max(len(state_words(job)) for job in jobs), 18 if roomy else 9),
            "step": max(4, *(len(progress_words(job)) for job in jobs)) if roomy else 0,
            "progress": 15 if wide else 0,
            "done": 0 if wide else 7 if not roomy else 4,
            "loss": max([8, *(len(value_span(*loss)[0]) for job in jobs if (loss := _loss(job)))]),
            "trend": 20 if wide else 12 if roomy else 8,
            "step time": 9 if roomy and any(job.step_time for job in jobs) else 0,
            "ETA": 7 if total >= 90 and any(job.eta for job in jobs) else 0,
            "alert": total,
        }
        return {column: width for column, width in widths.items() if width}

    def _draw_row(self, row: Area, job: JobSnapshot, widths: dict[str, int]) -> None:
        state, progress = health(job), job.facts.progress if job.loading is None else job.loading
        loss = _loss(job)
        done = "" if progress is None else f"{int(progress * 100):>3}%"
        mark = "★" if job.id in self.session.marked else " "
        words = state_words(job)
        if len(words) > widths["state"]:
            words = words.split()[0].rstrip(":")
        cells: dict[str, list[Span]] = {
            "": [(mark, "warning"), (f"{self.session.tab_of(job):>{widths[''] - 3}} ", "dim"), state.span],
            "job": [(self.session.job_name(job, widths["job"]), "bold")],
            "state": [(words, state.style if job.diagnosis.state in ("failed", "stalled") else "")],
            "step": [progress_words(job)],
            "progress": [] if progress is None else [*progress_bar(progress, 10), " ", done],
            "done": [done or ("" if "step" in widths else progress_words(job))],
            "loss": [value_span(*loss)] if loss else [],
            "step time": [duration(job.step_time)] if job.step_time else [],
            "ETA": [duration(job.eta)] if job.eta and job.diagnosis.state == "running" else [],
            "alert": self._alert_words(job),
        }
        for column, cell in _cells(row, widths):
            if column != "trend":
                _put(cell, column, *cells[column])
            elif loss:
                style = state.style if state.style in ("critical", "warning") else "spark"
                spark(self.session, job, loss[0], cell, style)

    def _alert_words(self, job: JobSnapshot) -> list[Span]:
        if job.problem:
            return [(job.problem, "warning")]
        for alert in pressing_first(job.diagnosis.alerts)[:1]:
            where = "" if alert.start_step is None else f" at {alert.start_step:,}"
            if alert.open:
                return [(alert_title(alert) + where, alert_health(alert).style)]
            return [(f"{alert_title(alert)}{where}, recovered", "dim")]
        return []


def _loss(job: JobSnapshot) -> tuple[str, float] | None:
    name = lead_name(job)
    return (name, point[1]) if name and is_loss(name) and (point := latest(job, name)) else None


def _cells(row: Area, widths: dict[str, int]) -> list[tuple[str, Area]]:
    cells, x = [], 0
    gap = 2 if row.width >= 110 else 1
    for column, width in widths.items():
        cells.append((column, row.part(x, width=width)))
        x += width + (gap if column else 1)
    return cells


def _put(cell: Area, column: str, *spans: Span) -> None:
    if column in _RIGHT_ALIGNED:
        cell.right(0, *spans)
    else:
        cell.write(0, 0, *spans)
