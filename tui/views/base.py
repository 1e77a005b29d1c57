"""What every view has in common. docs/screen.md shows how to add one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar, Generic, TypeVar

from ...detectors.alert import Incident
from ...monitor.snapshot import JobSnapshot
from ..grid.area import Area
from ..grid.keys import SCROLLING, Key, KeyGroup
from ..grid.prompt import Prompt
from ..grid.scrolling import Pager, Selector, highlight
from ..model.session import Session

Row = TypeVar("Row")


class View(ABC):
    """A screen. Its keys and clicks call its methods, and a method that returns a view opens that view."""

    keys: ClassVar[tuple[KeyGroup, ...]] = ()
    opener: ClassVar[Key | None] = None  # the key that opens it from every other view; its action is "open_from"

    def __init__(self, session: Session, job_id: int | None = None) -> None:
        self.session = session
        self.job_id = job_id  # None for a view of several jobs

    @classmethod
    def refusal(cls, over: View) -> str | None:
        """Why it has nothing to show if it is opened from that view. The footer then leaves its key out."""
        return None if over.chosen_job() else "There is no job to show."

    @classmethod
    def open_from(cls, over: View) -> View:
        job = over.chosen_job()
        return cls(over.session, job and job.id)

    def for_job(self, overview: View) -> View | None:
        """The same kind of view of another job, given that job's overview. None if there is none."""
        return self.open_from(overview) if self.opener and not self.refusal(overview) else None

    @property
    def job(self) -> JobSnapshot:
        """Views are closed together with their job, so it is always there."""
        assert self.job_id is not None
        return self.session.jobs[self.job_id]

    def update(self, area: Area) -> None:  # noqa: B027 (a view with no state needs none)
        """Get ready to be drawn in an area: take in new data, settle the selection, and start any reads."""

    @abstractmethod
    def draw(self, area: Area) -> None:
        """Write on the area. This changes no state and starts no read."""

    def move(self, direction: int) -> None:  # noqa: B027 (a view that does not scroll needs none)
        """Up or down."""

    def wheel(self, direction: int) -> None:
        self.move(direction)

    def clear(self) -> bool:
        """Undo whatever escape should undo before it leaves the view. Returns whether there was anything."""
        return False

    # What the keys that work everywhere should act on.

    def chosen_job(self) -> JobSnapshot | None:
        return None if self.job_id is None else self.job

    def chosen_incident(self) -> Incident | None:
        return None

    def chosen_metric(self) -> str | None:
        return None

    def chosen_checkpoint(self) -> str | None:
        """The one to roll back to, or else the best."""
        if not (job := self.chosen_job()):
            return None
        rollback, best = job.diagnosis.rollback, job.diagnosis.best
        return (rollback and rollback.path) or (best and best.checkpoint)

    def chosen_line(self) -> tuple[str, int] | None:
        incident = self.chosen_incident()
        alert = incident and incident.gravest
        return (alert.path, alert.line) if alert and alert.line else None


class TextView(View):
    """A view whose main text scrolls."""

    keys: ClassVar = (SCROLLING,)

    def __init__(self, session: Session, job_id: int | None = None) -> None:
        super().__init__(session, job_id)
        self.pager = Pager()

    def move(self, direction: int) -> None:
        self.pager.move(direction)

    def page(self, direction: int) -> None:
        self.pager.page(direction)

    def jump(self, direction: int) -> None:
        self.pager.jump(direction)


class ListView(View, Generic[Row]):
    """A view with a selected row, and a filter. The selection follows its row as the order changes."""

    keys: ClassVar = (SCROLLING,)
    filter_example: ClassVar = ""

    def __init__(self, session: Session, job_id: int | None = None) -> None:
        super().__init__(session, job_id)
        self.rows: Sequence[Row] = ()
        self.query = ""
        self._selector = Selector()
        self._picked: Hashable | None = None  # the identity of the row that the user last moved to

    def open(self) -> View | None:
        """Act on the selected row."""
        return None

    @abstractmethod
    def identity(self, row: Row) -> Hashable:
        """What stays the same about a row from one snapshot to the next."""

    def set_rows(self, rows: Sequence[Row], height: int, default: int = 0) -> None:
        """For `update`: the rows, how many are in view, and which is selected until the user picks one."""
        self.rows = rows
        picked = (index for index, row in enumerate(rows) if self.identity(row) == self._picked)
        self._selector.index = default if self._picked is None else next(picked, default)
        self._selector.fit(len(rows), height)

    @property
    def selected(self) -> Row | None:
        return self.rows[self._selector.index] if self.rows else None

    def move(self, direction: int) -> None:
        self._selector.move(direction)
        self._picked = None if self.selected is None else self.identity(self.selected)

    def page(self, direction: int) -> None:
        self.move(direction * self._selector.height)

    def jump(self, direction: int) -> None:
        self.move(direction * len(self.rows))

    def select_default(self) -> None:
        self._picked = None

    def filter(self) -> None:
        self.session.prompt = Prompt("filter", self.set_query, self.query, live=True, example=self.filter_example)

    def set_query(self, query: str) -> None:
        self.query = query

    def matches(self, text: str) -> bool:
        return all(word in text.lower() for word in self.query.lower().split())

    def clear(self) -> bool:
        filtered = bool(self.query)
        if filtered:
            self.set_query("")
        return filtered

    def visible_rows(self, inside: Area) -> Iterator[tuple[Row, Area]]:
        """For `draw`: each row in view and its area. One click selects a row, and another opens it."""
        for index, line in self._selector.rows(inside):
            yield self.rows[index], line
            line.on_click(lambda _, by=index - self._selector.index: self.move(by) if by else self.open())
            if index == self._selector.index:
                highlight(line)
        if self.query and not self.rows:
            inside.centre((f"Nothing matches {self.query!r}. Press esc to clear the filter.", "dim"))
