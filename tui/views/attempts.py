"""Each launch of a run: how far it got, what ended it, and how much had to be done again."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import ClassVar

from ...detectors.narrative.findings.endings import cause_title
from ...detectors.narrative.findings.phrases import counted
from ...detectors.state.outcome import Attempt
from ...series.formatting import rough_duration
from ..grid.area import Area, Span, dotted
from ..grid.keys import SCROLLING, Key, KeyGroup
from ..grid.table import Cells, Table, TableColumn
from ..model.session import lead_name
from ..model.status import CRITICAL, WARNING, Mark, moment_words
from ..parts.series_chart import draw_series
from .base import ListView, View
from .series import SeriesView

_CHART_HEIGHT = 8
_BAR_WIDTH = 24
_FAR = 2 * 365 * 86400
# No attempt is green: only the run as a whole has a verdict.
_MARKS = {"failed": CRITICAL, "stalled": WARNING, "cancelled": Mark("■", "dim"), "running": Mark("▸", "accent")}
_COLUMNS = (
    TableColumn("number", "#", 0, right=True),
    TableColumn("mark", "", 0),
    TableColumn("job", "job", 4),
    TableColumn("started", "started", 3),
    TableColumn("ran", "ran", 3, right=True),
    TableColumn("steps", "steps", 1, right=True),
    TableColumn("bar", "", 5, least=10, width=_BAR_WIDTH),
    TableColumn("redone", "redone", 2, right=True),
    TableColumn("end", "ended by", 1, least=28),
)
_KEYS = KeyGroup("Attempts", Key("enter", "open", "The chart, at the end of that attempt", "chart"))


class AttemptsView(ListView[int]):
    """A row for each attempt, by its index, over the chart of the whole run."""

    keys: ClassVar = (_KEYS, SCROLLING)
    opener: ClassVar = Key("A", "open_from", "Each attempt, and what ended it", "attempts")

    @classmethod
    def refusal(cls, over: View) -> str | None:
        job = over.chosen_job()
        return (
            f"{job.name} has not been restarted." if job and len(job.diagnosis.attempts) < 2 else super().refusal(over)
        )

    @property
    def _attempts(self) -> tuple[Attempt, ...]:
        return self.job.diagnosis.attempts

    def identity(self, row: int) -> int:
        return row

    def _last_step(self) -> int | None:
        return None if self.selected is None else self._attempts[self.selected].last_step

    def chosen_line(self) -> tuple[str, int] | None:
        culprit = None if self.selected is None else self._attempts[self.selected].culprit
        return culprit and (culprit.path, culprit.line)

    def open(self) -> View | None:
        name, step = lead_name(self.job), self._last_step()
        if name is None or step is None:
            return None
        view = SeriesView(self.session, self.job.id, name)
        view.show(step)
        return view

    def _layout(self, area: Area) -> tuple[Area, Area, Area]:
        """The table, the summary, and the chart."""
        summary = len(self._summary())
        height = len(self._attempts) + 3 + summary
        table, chart = area.cut_top(height if area.height - height >= _CHART_HEIGHT else area.height)
        return (*table.cut_bottom(summary), chart)

    def update(self, area: Area) -> None:
        count = len(self._attempts)
        self.set_rows(range(count), self._layout(area)[0].inside.height - 1, default=count - 1)

    def _summary(self) -> list[list[Span]]:
        """Where the time went, and which nodes to avoid."""
        time, exclude = self.job.time, self.job.exclude
        parts = {"kept": time.kept, "redone": time.redone, "queued": time.queued, "other": time.other}
        spent = ", ".join(f"{rough_duration(seconds)} {word}" for word, seconds in parts.items() if seconds)
        lines: list[list[Span]] = []
        if time.goodput is not None:
            lines.append([("goodput ", "dim"), (f"{time.goodput:.0%}", "bold"), (f": {spent}", "dim")])
        elif spent:
            lines.append([(spent, "dim")])
        if exclude:
            failures = ", ".join(f"{host} failed {count} times" for host, count in exclude.items())
            lines.append([WARNING, (f" --exclude={','.join(exclude)}", "bold"), (f"  {failures}", "dim")])
        return lines

    def draw(self, area: Area) -> None:
        job, attempts = self.job, self._attempts
        listed, summary, chart = self._layout(area)
        redone = sum(attempt.steps_redone or 0 for attempt in attempts)
        note = dotted(
            redone and f"{counted(redone, job.facts.axis)} redone",
            job.eta and job.diagnosis.state == "running" and f"finish about {_finish(job.eta)}",
        )
        heading, inside = listed.box((counted(len(attempts), "attempt"), "accent"), note=note, focused=True).cut_top(1)
        rows = [_cells(number, attempt) for number, attempt in enumerate(attempts, 1)]
        table = Table(_COLUMNS, rows, inside.width)
        table.draw_heading(heading)
        for index, row in self.visible_rows(inside):
            table.draw_row(row, rows[index])
            self._draw_bar(table.cell(row, "bar"), attempts[index])
        for y, line in enumerate(self._summary()):
            summary.write(1, y, *line)
        if chart.height and (name := lead_name(job)):
            draw_series(self.session, chart.box((name, "accent")), job, name, cursor=self._last_step())

    def _draw_bar(self, cell: Area, attempt: Attempt) -> None:
        """Which part of the run the attempt covered, with the steps that were run again in yellow."""
        if attempt.first_step is None or attempt.last_step is None:
            return
        first = min(other.first_step for other in self._attempts if other.first_step is not None)
        span = max(other.last_step or 0 for other in self._attempts) - first + 1
        kept = attempt.last_step - (attempt.steps_redone or 0)
        start, middle, stop = (
            max(round((step - first) / max(span, 1) * cell.width), 0)
            for step in (attempt.first_step, kept + 1, attempt.last_step + 1)
        )
        cell.fill("─", "border")
        cell.part(start, width=max(stop - start, 1)).fill("━", "accent")
        cell.part(max(middle, start), width=stop - max(middle, start)).fill("━", "warning")


def _cells(number: int, attempt: Attempt) -> Cells:
    mark = _MARKS.get(attempt.state, Mark("·", "dim"))
    steps = dict.fromkeys(f"{step:,}" for step in (attempt.first_step, attempt.last_step) if step is not None)
    ran = attempt.start and attempt.end and attempt.end.timestamp() - attempt.start.timestamp()
    return {
        "number": (str(number), "dim"),
        "mark": mark,
        "job": (attempt.slurm_id or "", ""),
        "started": (moment_words(attempt.start) if attempt.start else "", ""),
        "ran": (rough_duration(ran) if ran else "", ""),
        "steps": ("-".join(steps) or ("none" if attempt.path else "log lost"), "" if steps else "dim"),
        "redone": (f"{attempt.steps_redone:,}" if attempt.steps_redone else "", "warning"),
        "end": (_ending(attempt), mark.style if attempt.state == "failed" else ""),
    }


def _finish(seconds_left: float) -> str:
    return moment_words(datetime.now() + timedelta(seconds=seconds_left)) if seconds_left < _FAR else "years from now"


def _ending(attempt: Attempt) -> str:
    culprit, words = attempt.culprit, cause_title(attempt.cause) if attempt.cause else attempt.state
    if culprit is None:
        return words
    who = " on ".join(filter(None, [None if culprit.rank is None else f"rank {culprit.rank}", culprit.host]))
    return f"{words}, {who}"
