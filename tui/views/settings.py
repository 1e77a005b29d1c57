"""A job's settings, or several jobs' side by side."""

from __future__ import annotations

from typing import ClassVar

from ...monitor.leaderboard import differing_settings, setting_text
from ...monitor.snapshot import JobSnapshot
from ..grid.area import Area
from ..grid.keys import HORIZONTAL, SCROLLING, Key, KeyGroup
from ..model.session import Session
from ..model.shorten import shorten, tail_of
from .base import ListView, View

_NARROWEST_VALUE = 14
_ABSENT = "–"
_KEYS = KeyGroup(
    "Settings",
    Key("/", "filter", "Filter by name or value", "filter"),
    Key("← → h l", "move_across", "Scroll through more jobs than fit", presses=HORIZONTAL),
)


def _jobs_to_show(over: View) -> list[JobSnapshot]:
    """Two or more marked jobs. Else the chosen job, beside the marked one or, in a list of jobs, beside the first."""
    session, chosen = over.session, over.chosen_job()
    ids = sorted(session.marked)
    if not ids and over.job_id is None:
        listed = session.listed or []
        ids = listed[:2] if chosen and listed[:1] == [chosen.id] else listed[:1]
    if len(ids) < 2 and chosen:
        ids.append(chosen.id)
    return [session.jobs[job_id] for job_id in dict.fromkeys(ids) if job_id in session.jobs]


class SettingsView(ListView[str]):
    """A row for each setting, those that differ first, and a column for each job."""

    keys: ClassVar = (_KEYS, SCROLLING)
    opener: ClassVar = Key("d", "open_from", "Settings, and how jobs differ in them", "settings")

    @classmethod
    def refusal(cls, over: View) -> str | None:
        return None if any(job.settings for job in _jobs_to_show(over)) else "No settings were found in the logs."

    @classmethod
    def open_from(cls, over: View) -> View:
        return cls(over.session, over.job_id, [job.id for job in _jobs_to_show(over)])

    def __init__(self, session: Session, job_id: int | None, job_ids: list[int]) -> None:
        super().__init__(session, job_id)
        self._job_ids = job_ids
        self._first_column = 0
        self._texts: dict[str, list[str]] = {}  # each job's value, by the setting's name
        self._differing: list[str] = []

    @property
    def _jobs(self) -> list[JobSnapshot]:
        return [self.session.jobs[job_id] for job_id in self._job_ids if job_id in self.session.jobs]

    def identity(self, row: str) -> str:
        return row

    def move_across(self, direction: int) -> None:
        self._first_column = max(min(self._first_column + direction, len(self._jobs) - 2), 0)

    def update(self, area: Area) -> None:
        jobs = self._jobs
        self._texts = {
            name: [setting_text(job.settings[name]) if name in job.settings else _ABSENT for job in jobs]
            for name in dict.fromkeys(name for job in jobs for name in job.settings)
        }
        # What was varied on purpose comes before output folders and the like.
        unequal = (name for name, texts in self._texts.items() if len(set(texts)) > 1)
        self._differing = list(dict.fromkeys([*differing_settings(jobs), *unequal]))
        names = dict.fromkeys([*self._differing, *self._texts])
        rows = [name for name in names if self.matches(" ".join([name, *self._texts[name]]))]
        self.set_rows(rows, area.inside.height - 2)

    def draw(self, area: Area) -> None:
        jobs, differing = self._jobs, set(self._differing)
        total = f"{len(self._texts):,} settings"
        title = f"{len(differing):,} of {total} differ" if len(jobs) > 1 else total
        note = self.query and f"/{self.query}"
        heading, inside = area.box((title, "accent"), note=note, focused=True).cut_top(1)
        inside, whole = inside.cut_bottom(1)
        name_width = min(max(map(len, self.rows), default=7), inside.width * 2 // 5) + 2
        count = max(min(len(jobs) - self._first_column, (inside.width - name_width) // _NARROWEST_VALUE), 1)
        longest = max((len(text) for name in self.rows for text in self._texts[name]), default=0)
        values_width = count * (max(longest, *(len(job.name) for job in jobs), 0) + 2)

        def cells(row: Area) -> list[Area]:
            return [cell.part(width=cell.width - 2) for cell in row.part(name_width, width=values_width).columns(count)]

        for job, cell in zip(jobs[self._first_column :], cells(heading), strict=False):
            cell.write(0, 0, (self.session.job_name(job, cell.width), "bold"))
        for name, row in self.visible_rows(inside):
            style = "bold" if name in differing else "dim" if differing else ""
            row.write(0, 0, (shorten(name, name_width - 2), "accent" if name in differing else "dim"))
            for text, cell in zip(self._texts[name][self._first_column :], cells(row), strict=False):
                cell.write(0, 0, (tail_of(text, cell.width) if "/" in text else text, style))
        if self.selected and max(map(len, texts := self._texts[self.selected])) > cells(whole)[0].width:
            whole.write(0, 0, ("in full: ", "accent"), " | ".join(texts))
