"""Every series of a job, grouped by prefix, with the selected one charted below if there is room."""

from __future__ import annotations

from typing import ClassVar

from ...monitor.snapshot import JobSnapshot
from ..grid.area import Area
from ..model.families import Group, group_series
from ..model.session import Session
from ..model.status import value_span
from ..parts.chart import draw_series
from ..parts.panels import VALUE_WIDTH, metric_row
from .base import ListView
from .series import SeriesView

_FOLDED_ROWS = 5  # of a long group: its top movers

Row = tuple[Group, str | None]  # a series, or the group's heading


class MetricsView(ListView):
    sections: ClassVar = ("Metrics", "Lists and text")

    def __init__(self, session: Session, job_id: int) -> None:
        super().__init__(session, job_id)
        self._grouped: tuple[JobSnapshot | None, list[Group]] = None, []
        self._unfolded: set[str] = set()
        self._rows: list[Row] = []
        self._selected: tuple[str, str | None] | None = None  # followed as the ranking changes

    def _row(self) -> Row | None:
        return self._rows[self.scroller.index] if self._rows else None

    def chosen_metric(self) -> str | None:
        row = self._row()
        return row and row[1]

    def moved(self) -> None:
        row = self._row()
        self._selected = row and (row[0].prefix, row[1])

    def set_query(self, query: str) -> None:
        self.query, self._selected = query, None

    def open(self) -> None:
        if name := self.chosen_metric():
            self.push(SeriesView(self.session, self.job.id, name))
        elif row := self._row():
            self._unfolded ^= {row[0].prefix}

    def pin(self) -> None:
        if name := self.chosen_metric():
            pinned = self.session.pinned
            self.session.pinned = [other for other in pinned if other != name] if name in pinned else [*pinned, name]

    def _list(self) -> list[Row]:
        job = self.job
        if self._grouped[0] is not job:
            self._grouped = job, group_series(dict.fromkeys([*job.series, *job.provisional]), job.series)
        rows: list[Row] = []
        for group in self._grouped[1]:
            names = [name for name in group.names if self.matches(name)] if self.query else group.names
            if names and group.prefix:
                rows.append((group, None))
            rows += [(group, name) for name in (names[:_FOLDED_ROWS] if self._folded(group) else names)]
        return rows

    def _folded(self, group: Group) -> bool:
        return (
            bool(group.prefix)
            and len(group.names) > 2 * _FOLDED_ROWS
            and not self.query
            and group.prefix not in self._unfolded
        )

    def draw(self, area: Area) -> None:
        job = self.job
        self._rows = self._list()
        keys = [(group.prefix, name) for group, name in self._rows]
        first_series = next((index for index, (_, name) in enumerate(keys) if name), 0)
        self.scroller.index = keys.index(self._selected) if self._selected in keys else first_series

        spare = 0 if self.query or not self._rows else area.height - len(self._rows) - 3
        table, preview = area.cut_bottom(max(spare, area.height // 3) if area.height >= 30 or spare >= 7 else 0)
        total = sum(len(group.names) for group in self._grouped[1])
        note = f"/{self.query} · {sum(name is not None for _, name in keys):,} match" if self.query else ""
        heading, inside = table.box((f"{total:,} metrics", "accent"), note=note, focused=True).cut_top(1)
        extras = ["min", "max"] * (inside.width >= 100) + ["moved"] * any(group.moved for group, _ in self._rows)
        longest = max((len(_label(group, name)) for group, name in self._rows if name), default=0)
        name_width = min(longest + 2, inside.width * 2 // 5)

        heading, cells = heading.cut_right(len(extras) * VALUE_WIDTH)
        heading.write(0, 0, ("name", "dim"))
        heading.right(0, ("latest  ", "dim"))
        for column, cell in zip(extras, cells.columns(len(extras)), strict=True):
            cell.right(0, (column, "dim"))
        for index, row in self.rows(inside, len(self._rows)):
            group, name = self._rows[index]
            if name:
                self._draw_series(row, group, name, name_width, extras)
            else:
                self._draw_heading(row, group)
        if not total:
            inside.centre(("No metrics have been found in this log.", "dim"))
        if preview.height:
            row = self._row()
            name = row and (row[1] or row[0].names[0])
            inside = preview.box((name or "", "accent"))
            if name:
                draw_series(self.session, inside, job, name, lead=False)

    def _draw_heading(self, row: Area, group: Group) -> None:
        folded = self._folded(group)
        count = f"{_FOLDED_ROWS} of {len(group.names):,}" if folded else f"{len(group.names):,}"
        ranking = " · furthest moved first" if group.moved else ""
        row.write(
            0, 0, ("+ " if folded else "▾ ", "dim"), (group.prefix, "accent bold"), (f"  {count}{ranking}", "dim")
        )

    def _draw_series(self, row: Area, group: Group, name: str, name_width: int, extras: list[str]) -> None:
        row, cells = row.cut_right(len(extras) * VALUE_WIDTH)
        metric_row(self.session, self.job, name, row, name_width, _label(group, name))
        summary = self.job.series.get(name)
        for column, cell in zip(extras, cells.columns(len(extras)), strict=True):
            if column == "moved":
                cell.right(0, group.moved.get(name, ""))
            elif summary and (value := summary.min if column == "min" else summary.max) is not None:
                cell.right(0, value_span(name, value, "dim"))


def _label(group: Group, name: str) -> str:
    return "  " + name[len(group.prefix) + 1 :] if group.prefix else name
