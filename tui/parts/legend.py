"""The legend of a comparison: the runs in order of rank, their colours, and how their settings differ."""

from __future__ import annotations

from collections.abc import Sequence

from ...monitor.leaderboard import setting_text, short_titles
from ...monitor.snapshot import JobSnapshot
from ..grid.area import Area
from ..grid.palette import HUES
from ..grid.scrolling import Selector, highlight
from ..grid.table import Cells, Table, TableColumn
from ..model.comparison import Comparison, RunValue
from ..model.session import Session
from ..model.status import job_mark, value_span

_MOST_SETTINGS = 4
_SIDE_WIDTH = 34
_TITLE_WIDTH = 6


class Legend:
    """A row for each run. The selection stays on the leader until the user moves it, and the leader stays in view."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._selector = Selector()
        self._picked: int | None = None
        self._jobs: list[JobSnapshot] = []
        self._rows: list[Cells] = []
        self._hues: dict[int, str] = {}
        self._title = ""
        self._table = Table([], [], 0)
        self._settings: dict[str, str] = {}  # the titles of those that differ, by name

    @property
    def selected_id(self) -> int | None:
        return self._jobs[self._selector.index].id if self._jobs else None

    def move(self, direction: int) -> None:
        self._selector.move(direction)
        self._picked = self.selected_id

    def layout(self, area: Area, jobs: Sequence[JobSnapshot]) -> tuple[Area, Area]:
        """The chart's area and the legend's. A few runs go below the chart, where there is room for their settings."""
        settings = min(len(self._session.differing_settings(jobs)), _MOST_SETTINGS)
        height = len(jobs) + 2 + bool(settings)
        if height <= area.height // 3:
            return area.cut_bottom(height)
        longest = max((len(self._session.job_name(job, area.width // 6)) for job in jobs), default=0)
        wanted = longest + _SIDE_WIDTH + settings * (_TITLE_WIDTH + 1)
        return area.cut_right(min(wanted, max(area.width * 2 // 5, _SIDE_WIDTH), area.width // 2))

    def update(self, area: Area, comparison: Comparison, readings: Sequence[RunValue], settings: list[str]) -> None:
        self._jobs = [reading.job for reading in readings]
        ids = [job.id for job in self._jobs]
        self._selector.index = ids.index(self._picked) if self._picked in ids else 0
        self._assign_hues([reading.job.id for reading in readings if not reading.remark][: len(HUES)])
        names = settings[:_MOST_SETTINGS]
        self._settings = dict(zip(names, short_titles(names, _TITLE_WIDTH), strict=True))
        self._rows = [self._cells(comparison, reading, area.inside.width // 2) for reading in readings]
        self._title = {1: "highest first", -1: "lowest first", 0: "by value"}[comparison.good]
        self._table = Table(self._columns(), self._rows, area.inside.width)
        height = area.inside.height - bool(self._shown_settings())
        self._selector.fit(len(ids), height if len(ids) <= height else height - 1)  # a row is kept for the leader

    def _columns(self) -> list[TableColumn]:
        return [
            TableColumn("rank", "", 0, right=True),
            TableColumn("line", "", 0),
            TableColumn("job", "", 1, least=14),
            TableColumn("mark", "", 0),
            TableColumn("value", "", 0, right=True),
            TableColumn("at", "", 1),
            *(TableColumn(f"={name}", title, 2, right=True, least=12) for name, title in self._settings.items()),
        ]

    def _shown_settings(self) -> list[str]:
        return [name for name in self._settings if f"={name}" in self._table.keys]

    def _assign_hues(self, leaders: list[int]) -> None:
        """The leading runs have a colour each, which they keep for as long as they lead. The rest are grey."""
        self._hues = {job_id: hue for job_id, hue in self._hues.items() if job_id in leaders}
        free = (hue for hue in HUES if hue not in self._hues.values())
        for job_id in leaders:
            self._hues[job_id] = self._hues.get(job_id) or next(free)

    def curve_styles(self) -> list[tuple[int, str]]:
        """Each run's id and style, in the order in which to draw them: the selected run last, on top."""
        suffix = "" if self._picked is None else "_faint"  # once the user picks a run, the others recede
        others = [job.id for job in reversed(self._jobs) if job.id != self.selected_id]
        styles = [(job_id, self._hues[job_id] + suffix if job_id in self._hues else "border") for job_id in others]
        selected = self.selected_id or 0
        return [*styles, (selected, f"{self._hues.get(selected, '')} bold")]

    def differences_note(self) -> str:
        """The selected run's settings, if the legend has no room for them all."""
        if not self._jobs or len(self._shown_settings()) == len(self._settings):
            return ""
        row = self._rows[self._selector.index]
        settings = (f"{title}={row[f'={name}'][0]}" for name, title in self._settings.items() if f"={name}" in row)
        return f"▸ {' '.join(settings)}"

    def _cells(self, comparison: Comparison, reading: RunValue, name_width: int) -> Cells:
        job, value = reading.job, (reading.remark, "dim")
        if reading.value is not None:
            text, style = value_span(comparison.metric, reading.value, "bold" if reading.at is None else "dim")
            value = text if reading.exact else f"≈{text}", style
        return {
            "rank": (str(reading.rank or ""), "dim"),
            "line": (" " if reading.remark else "━", self._hues.get(job.id, "border")),
            "job": (self._session.job_name(job, name_width), ""),
            "value": value,
            "at": ("" if reading.at is None else f"at {comparison.label(reading.at)}", "dim"),
            "mark": job_mark(job),
            **{
                f"={name}": (setting_text(job.settings[name]), "dim") for name in self._settings if name in job.settings
            },
        }

    def draw(self, area: Area) -> None:
        inside = area.box((self._title, "dim"))
        table, top = self._table, self._selector.top
        if self._shown_settings():
            heading, inside = inside.cut_top(1)
            table.draw_heading(heading)
        indices = [0, *range(max(top, 1), len(self._rows))][: inside.height]
        for y, index in enumerate(indices):
            row, job = inside.row(y), self._jobs[index]
            name = self._session.job_name(job, table.width_of("job"))
            table.draw_row(row, {**self._rows[index], "job": (name, "")})
            row.on_click(lambda _, by=index - self._selector.index: self.move(by))
            if index == self._selector.index:
                highlight(row)
        inside.scrollbar(top, len(self._rows))
