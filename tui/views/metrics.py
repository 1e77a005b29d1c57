"""Every series of a job, grouped by prefix, with the selected one charted below if there is room."""

from __future__ import annotations

from typing import ClassVar

from ...monitor.snapshot import JobSnapshot
from ..grid.area import Area
from ..grid.keys import SCROLLING, Key, KeyGroup
from ..model.families import SeriesGroup, group_series
from ..model.session import Session
from ..model.status import value_span
from ..parts.panels import VALUE_WIDTH, metric_row
from ..parts.series_chart import draw_series
from .base import ListView, View
from .series import SeriesView

_EXTRA_WIDTH = VALUE_WIDTH + 1
_FOLDED_ROWS = 5  # of a long group: its top movers

Row = tuple[SeriesGroup, str | None]  # a series, or the group's heading


_KEYS = KeyGroup(
    "Metrics",
    Key("enter", "open", "Chart the metric, or fold the group", "open"),
    Key("/", "filter", "Filter by name", "filter"),
    Key("p", "pin", "Pin it to the overview, or unpin it", "pin"),
)


class MetricsView(ListView[Row]):
    """A row for each series, under the heading of its group."""

    keys: ClassVar = (_KEYS, SCROLLING)
    opener: ClassVar = Key("m", "open_from", "Every metric", "metrics")

    def __init__(self, session: Session, job_id: int) -> None:
        super().__init__(session, job_id)
        self._groups: list[SeriesGroup] = []
        self._grouped_job: JobSnapshot | None = None  # the snapshot that the groups were made from
        self._unfolded: set[str] = set()

    def identity(self, row: Row) -> tuple[str, str | None]:
        return row[0].prefix, row[1]

    def chosen_metric(self) -> str | None:
        return self.selected and self.selected[1]

    def set_query(self, query: str) -> None:
        self.query = query
        self.select_default()

    def open(self) -> View | None:
        if name := self.chosen_metric():
            return SeriesView(self.session, self.job.id, name)
        if self.selected:
            self._unfolded ^= {self.selected[0].prefix}
        return None

    def pin(self) -> None:
        if name := self.chosen_metric():
            pinned = self.session.pinned
            self.session.pinned = [other for other in pinned if other != name] if name in pinned else [*pinned, name]

    def update(self, area: Area) -> None:
        job = self.job
        if self._grouped_job is not job:
            self._grouped_job = job
            self._groups = group_series(dict.fromkeys([*job.series, *job.provisional]), job.series)
        rows = self._list()
        table, _ = self._layout(area, len(rows))
        first_series = next((index for index, (_, name) in enumerate(rows) if name), 0)
        self.set_rows(rows, table.inside.height - 1, first_series)

    def _layout(self, area: Area, rows: int) -> tuple[Area, Area]:
        """The table, and the chart of the selected series if there is room for one."""
        spare = 0 if self.query or not rows else area.height - rows - 3
        return area.cut_bottom(max(spare, area.height // 3) if area.height >= 30 or spare >= 7 else 0)

    def _list(self) -> list[Row]:
        rows: list[Row] = []
        for group in self._groups:
            names = [name for name in group.names if self.matches(name)] if self.query else group.names
            if names and group.prefix:
                rows.append((group, None))
            rows += [(group, name) for name in (names[:_FOLDED_ROWS] if self._folded(group) else names)]
        return rows

    def _folded(self, group: SeriesGroup) -> bool:
        return (
            bool(group.prefix)
            and len(group.names) > 2 * _FOLDED_ROWS
            and not self.query
            and group.prefix not in self._unfolded
        )

    def draw(self, area: Area) -> None:
        table, preview = self._layout(area, len(self.rows))
        self._draw_table(table)
        if preview.height and self.selected:
            group, name = self.selected
            name = name or group.names[0]
            draw_series(self.session, preview.box((name, "accent")), self.job, name, lead=False)

    def _draw_table(self, area: Area) -> None:
        total = sum(len(group.names) for group in self._groups)
        labels = [_label(group, name) for group, name in self.rows if name]
        note = f"/{self.query} · {len(labels):,} match" if self.query else ""
        heading, inside = area.box((f"{total:,} metrics", "accent"), note=note, focused=True).cut_top(1)
        extras = ["min", "max"] if inside.width >= 72 else []
        if any(group.moved for group, _ in self.rows):
            extras.append("moved")
        name_width = min(max(map(len, labels), default=0) + 2, inside.width * 2 // 5)

        heading, cells = heading.cut_right(len(extras) * _EXTRA_WIDTH)
        heading.write(0, 0, ("name", "dim"))
        heading.right(0, ("latest  ", "dim"))
        for column, cell in zip(extras, cells.columns(len(extras)), strict=True):
            cell.right(0, (column, "dim"))
        for (group, name), row in self.visible_rows(inside):
            if name:
                self._draw_series(row, group, name, name_width, extras)
            else:
                self._draw_heading(row, group)
        if not total:
            inside.centre(("No metrics have been found in this log.", "dim"))

    def _draw_heading(self, row: Area, group: SeriesGroup) -> None:
        folded = self._folded(group)
        count = f"{_FOLDED_ROWS} of {len(group.names):,}" if folded else f"{len(group.names):,}"
        ranking = " · furthest moved first" if group.moved else ""
        row.write(
            0, 0, ("+ " if folded else "▾ ", "dim"), (group.prefix, "accent bold"), (f"  {count}{ranking}", "dim")
        )

    def _draw_series(self, row: Area, group: SeriesGroup, name: str, name_width: int, extras: list[str]) -> None:
        row, cells = row.cut_right(len(extras) * _EXTRA_WIDTH)
        metric_row(self.session, self.job, name, row, name_width, _label(group, name))
        # Until the history has been read, only the end of the log is known.
        summary = self.job.series.get(name) if self.job.loading is None else None
        for column, cell in zip(extras, cells.columns(len(extras)), strict=True):
            if column == "moved":
                cell.right(0, group.moved.get(name, ""))
            elif summary and (value := summary.min if column == "min" else summary.max) is not None:
                cell.right(0, value_span(name, value, "dim"))


def _label(group: SeriesGroup, name: str) -> str:
    return "  " + name[len(group.prefix) + 1 :] if group.prefix else name
