"""What every view has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from ...detectors.alert import Alert
from ...monitor.snapshot import JobSnapshot
from ..grid.area import Area
from ..grid.prompt import Prompt
from ..model.session import Session


class View(ABC):
    """A screen. Its public methods are the actions that the key table names."""

    sections: ClassVar[tuple[str, ...]] = ()  # of the key table

    def __init__(self, session: Session, job_id: int | None = None) -> None:
        self.session = session
        self.job_id = job_id  # None for a view of several jobs

    @property
    def job(self) -> JobSnapshot:
        """Views are closed together with their job, so it is always there."""
        assert self.job_id is not None
        return self.session.jobs[self.job_id]

    @abstractmethod
    def draw(self, area: Area) -> None: ...

    @abstractmethod
    def move(self, direction: int) -> None: ...

    def wheel(self, direction: int) -> None:
        self.move(direction)

    def push(self, view: View) -> None:
        self.session.views.append(view)

    def clear(self) -> bool:
        """Undo whatever escape should undo before it leaves the view. Returns whether there was anything."""
        return False

    # What the keys that work everywhere should act on.

    def chosen_job(self) -> JobSnapshot | None:
        return None if self.job_id is None else self.job

    def chosen_alert(self) -> Alert | None:
        return None

    def chosen_metric(self) -> str | None:
        return None

    def chosen_line(self) -> tuple[str, int] | None:
        alert = self.chosen_alert()
        return (alert.path, alert.line) if alert and alert.line else None


class Scroller:
    """A selected row among more than fit. Only the rows in view are ever drawn."""

    def __init__(self) -> None:
        self.index = 0
        self._top = 0
        self._count = 0
        self._height = 1

    def move(self, rows: int) -> None:
        self.index = max(min(self.index + rows, self._count - 1), 0)

    def page(self, direction: int) -> None:
        self.move(direction * self._height)

    def jump(self, direction: int) -> None:
        self.move(direction * self._count)

    def rows(self, inside: Area, count: int) -> Iterator[tuple[int, Area]]:
        """The index and area of each row in view, inside a box."""
        self._count, self._height = count, max(inside.height, 1)
        self.move(0)
        self._top = max(min(self._top, self.index, count - self._height), self.index - self._height + 1, 0)
        for index in range(self._top, min(self._top + inside.height, count)):
            yield index, inside.row(index - self._top)
        inside.scrollbar(self._top, count)


def highlight(row: Area) -> None:
    """Show that a row inside a box is the selected one."""
    padded = row.grid.area.part(row.x - 1, row.y, row.width + 2, row.height)
    padded.write(0, 0, ("▸", "accent"))
    padded.tint("selected")


class TextView(View):
    """A view whose main text scrolls."""

    def __init__(self, session: Session, job_id: int | None = None) -> None:
        super().__init__(session, job_id)
        self._top = self._last_top = 0
        self._height = 1

    def move(self, direction: int) -> None:
        self._top = max(min(self._top + direction, self._last_top), 0)

    def page(self, direction: int) -> None:
        self.move(direction * self._height)

    def jump(self, direction: int) -> None:
        self.move(direction * self._last_top)

    def scroll(self, inside: Area, count: int) -> slice:
        """Which of so many rows are in view inside a box."""
        self._last_top, self._height = max(count - inside.height, 0), inside.height
        self.move(0)
        inside.scrollbar(self._top, count)
        return slice(self._top, self._top + inside.height)


class ListView(View):
    """A view with a selected row, and a filter."""

    def __init__(self, session: Session, job_id: int | None = None) -> None:
        super().__init__(session, job_id)
        self.scroller = Scroller()
        self.query = ""

    @abstractmethod
    def open(self) -> None: ...

    def moved(self) -> None:
        """Called after the user has selected another row."""

    def move(self, direction: int) -> None:
        self.scroller.move(direction)
        self.moved()

    def page(self, direction: int) -> None:
        self.scroller.page(direction)
        self.moved()

    def jump(self, direction: int) -> None:
        self.scroller.jump(direction)
        self.moved()

    def filter(self) -> None:
        self.session.prompt = Prompt("filter", self.set_query, self.query, live=True)

    def set_query(self, query: str) -> None:
        self.query = query

    def matches(self, text: str) -> bool:
        return all(word in text.lower() for word in self.query.lower().split())

    def clear(self) -> bool:
        filtered = bool(self.query)
        if filtered:
            self.set_query("")
        return filtered

    def rows(self, inside: Area, count: int) -> Iterator[tuple[int, Area]]:
        """Rows to draw on. One click selects a row, and another opens it."""
        for index, row in self.scroller.rows(inside, count):
            yield index, row
            row.on_click(lambda _, by=index - self.scroller.index: self.move(by) if by else self.open())
            if index == self.scroller.index:
                highlight(row)
        if self.query and not count:
            inside.centre((f"Nothing matches {self.query!r}. Press esc to clear the filter.", "dim"))
