"""Every job in a table that can be sorted and filtered, with the selected one's overview below if there is room."""

from __future__ import annotations

from collections import Counter
from typing import ClassVar

from ...monitor import leaderboard
from ...monitor.leaderboard import Column, Standing, standing
from ...monitor.snapshot import JobSnapshot
from ...series import InputError
from ...series.formatting import number
from ..grid.area import Area, Span, dotted
from ..grid.keys import HORIZONTAL, SCROLLING, Key, KeyGroup
from ..grid.prompt import Prompt
from ..grid.table import Cells, Table
from ..model.job_columns import JobColumns, progress_of
from ..model.session import Session, lead_name
from ..model.shorten import tail_of
from ..model.status import MARKS
from ..parts.panels import progress_bar, spark
from .base import ListView, View
from .overview import Overview

_PREVIEW_HEIGHT = 10
_KEYS = KeyGroup(
    "Jobs",
    Key("enter", "open", "Open the job", "open"),
    Key("b", "sort_by_best", "Best first, or worst first again", "best"),
    Key("/", "filter", "Filter by name, state or a condition", "filter"),
    Key("space", "mark", "Mark it for comparing", "mark"),
    Key("← → h l", "sort_by_neighbour", "Sort by the next column", presses=HORIZONTAL),
    Key("s", "sort_by_name", "Sort by any metric or setting"),
    Key("r", "reverse", "Reverse the order"),
)


class JobsView(ListView[JobSnapshot]):
    """A row for each job: worst first, or as a leaderboard."""

    keys: ClassVar = (_KEYS, SCROLLING)
    filter_example: ClassVar = "a name, a state, or lr<0.01"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._sort: Column | None = None  # None is worst first
        self._reverse = False
        self._complaint = ""  # about the filter
        self._columns = JobColumns([], [], None)
        self._cells: dict[int, tuple[JobSnapshot, Cells]] = {}  # kept until that job or the columns change
        self._table = Table([], [], 0)
        self._preview: Overview | None = None

    def identity(self, row: JobSnapshot) -> int:
        return row.id

    def chosen_job(self) -> JobSnapshot | None:
        return self.selected and self.session.jobs.get(self.selected.id)

    def chosen_metric(self) -> str | None:
        return self._sort.name if self._sort and self._sort.source not in ("setting", "run") else None

    def chosen_checkpoint(self) -> str | None:
        """The one that the line below the table names."""
        best = self.selected and self.selected.diagnosis.best
        return (best and best.checkpoint) or super().chosen_checkpoint()

    # Keys

    def open(self) -> View | None:
        job = self.chosen_job()
        return job and Overview(self.session, job.id)

    def mark(self) -> None:
        if job := self.chosen_job():
            self.session.marked ^= {job.id}
            self.move(1)

    def _sort_by(self, column: Column | None) -> None:
        self._sort, self._reverse = column, False
        self.select_default()

    def sort_by_best(self) -> None:
        best = self._columns.best or self._columns.sortable.get("headline")
        self._sort_by(None if self._sort == best else best)

    def sort_by_neighbour(self, direction: int) -> None:
        columns = [None, *(self._columns.sortable[key] for key in self._table.keys if key in self._columns.sortable)]
        index = columns.index(self._sort) if self._sort in columns else 0
        self._sort_by(columns[(index + direction) % len(columns)])

    def sort_by_name(self) -> None:
        def answered(text: str) -> None:
            try:
                self._sort_by(leaderboard.find_column(self.session.snapshot.jobs, text) if text.strip() else None)
            except InputError as error:
                self.session.host.tell(str(error))

        self.session.prompt = Prompt("sort by", answered, example="val_acc, last.loss, lr")

    def reverse(self) -> None:
        self._reverse = not self._reverse
        self.select_default()

    def _clicked_heading(self, column: Column) -> None:
        if column == self._sort:
            self.reverse()
        else:
            self._sort_by(column)

    # Frames

    def _layout(self, area: Area) -> tuple[Area, Area, Area]:
        """The table, a line on the selected job's best value, and its overview."""
        height = len(self.session.jobs) + 3
        if area.height - height < _PREVIEW_HEIGHT:
            has_best = any(job.diagnosis.best for job in self.session.snapshot.jobs)
            return (*area.cut_bottom(1 if has_best else 0), area.part(height=0))
        table, rest = area.cut_top(height)
        best = self.selected and self.selected.diagnosis.best
        return (table, *rest.cut_top(1 if best and best.checkpoint else 0))  # the overview says the rest

    def _listed(self) -> list[JobSnapshot]:
        try:
            jobs, self._complaint = leaderboard.filtered(self.session.snapshot.jobs, self.query), ""
        except InputError as error:
            jobs, self._complaint = [], str(error)
        if self._sort:
            return leaderboard.sorted_by(jobs, self._sort, self._reverse)
        return leaderboard.worst_first(jobs)[:: -1 if self._reverse else 1]

    def update(self, area: Area) -> None:
        table = self._layout(area)[0]
        self.set_rows(self._listed(), table.inside.height - 1)
        self.session.listed = [job.id for job in self.rows]
        self._update_table(table.inside.width)
        self._preview = Overview(self.session, self.selected.id, preview=True) if self.selected else None
        if self._preview:
            self._preview.update(self._layout(area)[2])

    def _update_table(self, width: int) -> None:
        jobs = self.session.snapshot.jobs
        # A filter may pick one sweep out of many jobs, or one value out of a sweep.
        passing = {job.id for job in self.rows}
        listed = [job for job in jobs if job.id in passing] or jobs
        settings = dict.fromkeys([*self.session.differing_settings(listed), *self.session.differing_settings(jobs)])
        columns = JobColumns(listed, list(settings), self._sort)
        known = self._cells if columns.sortable == self._columns.sortable else {}
        self._columns = columns
        self._cells = {
            job.id: known[job.id] if known.get(job.id, (None,))[0] is job else (job, columns.cells(job)) for job in jobs
        }
        is_falling = self._sort is not None and (self._sort.good > 0) != self._reverse
        layout = columns.layout(width, columns.key_of(self._sort), "↓" if is_falling else "↑")

        def table(name_width: int) -> Table:
            longest_name = max((self.session.job_name(job, name_width) for job in jobs), key=len, default="")
            widest = {"tab": (f"★{len(jobs)}", ""), "job": (longest_name, "")}
            return Table(layout, [widest, *(cells for _, cells in self._cells.values())], width)

        # Names that do not fit lose the words that they share, which may leave room for other columns.
        self._table = table(width // 4)
        if self._table.width_of("job") < min(max((len(job.name) for job in jobs), default=0), width // 4):
            self._table = table(self._table.width_of("job"))

    def draw(self, area: Area) -> None:
        jobs = self.session.snapshot.jobs
        if not jobs:
            return area.centre(("No jobs yet", "bold"), ("Press O to open a log, a folder or a Slurm job.", "dim"))
        table, best_line, preview = self._layout(area)
        counts = sorted(Counter(map(standing, jobs)).items())
        title: list[Span] = [(f"{len(jobs)} jobs", "accent")]
        title += [(f"  {MARKS[level].glyph} {count}", MARKS[level].style) for level, count in counts]
        marked = self.session.marked
        note = dotted(self.query and f"/{self.query}: {len(self.rows)}", marked and f"{len(marked)} marked")
        heading, inside = table.box(*title, note=note, focused=True).cut_top(1)
        self._table.draw_heading(heading, self._columns.key_of(self._sort))
        for key, column in self._columns.sortable.items():
            self._table.cell(heading, key).on_click(lambda _, column=column: self._clicked_heading(column))
        if self._complaint:
            inside.centre((self._complaint, "warning"))
        else:
            for job, row in self.visible_rows(inside):
                self._draw_row(row, job)
        if self.selected:
            _draw_best(best_line, self.selected)
        if preview.height and self._preview:
            self._preview.draw(preview)

    def _draw_row(self, row: Area, job: JobSnapshot) -> None:
        table = self._table
        name = self.session.job_name(job, table.width_of("job"))
        tab = str(self.session.tab_of(job))
        table.draw_row(row, {**self._cells[job.id][1], "job": (name, "bold"), "tab": (tab, "dim")})
        if job.id in self.session.marked:
            row.write(0, 0, ("★", "warning"))
        if (progress := progress_of(job)) is not None:
            bar = table.cell(row, "bar")
            bar.write(0, 0, *progress_bar(progress, bar.width))
        if (lead := lead_name(job)) and (trend := table.cell(row, "trend")).width:
            level = standing(job)
            spark(self.session, job, lead, trend, MARKS[level].style if level <= Standing.WARNING else "spark")


def _draw_best(row: Area, job: JobSnapshot) -> None:
    """Where the run was at its best, and the checkpoint that holds it."""
    if not (best := job.diagnosis.best):
        return
    place = f" at {job.facts.axis} {best.step:,}"
    x = row.write(1, 0, (f"best {best.metric} ", "dim"), (number(best.value), "bold"), (place, "dim"))
    if best.checkpoint:
        hint = " (C copies)"
        row.write(x, 0, (" · ", "faint"), tail_of(best.checkpoint, row.width - x - len(hint) - 4), (hint, "dim"))
