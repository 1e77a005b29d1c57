"""A list to choose one thing from, such as a metric or a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from ..grid.area import Area
from ..grid.keys import SCROLLING, Key, KeyGroup
from .base import ListView, View

PICKER_KEYS = KeyGroup(
    "Choosing from a list",
    Key("enter", "open", "Choose it", "choose"),
    Key("/", "filter", "Filter by name", "filter"),
)


class PickerRow(NamedTuple):
    """One row of a picker."""

    value: str
    label: str
    remark: str


class PickerView(ListView[PickerRow]):
    """Hands the chosen value to the view below it, and goes back there."""

    keys: ClassVar = (PICKER_KEYS, SCROLLING)

    def __init__(self, below: View, title: str, choices: Sequence[PickerRow], choose: Callable[[str], None]) -> None:
        super().__init__(below.session, below.job_id)
        self._below, self._title, self._choices, self._choose = below, title, choices, choose

    def identity(self, row: PickerRow) -> str:
        return row.value

    def open(self) -> View | None:
        if not self.selected:
            return None
        self._choose(self.selected.value)
        return self._below

    def update(self, area: Area) -> None:
        self.set_rows([choice for choice in self._choices if self.matches(choice.label)], area.inside.height)

    def draw(self, area: Area) -> None:
        inside = area.box((self._title, "accent"), note=self.query and f"/{self.query}", focused=True)
        longest = max((len(choice.label) for choice in self.rows), default=0)
        for choice, row in self.visible_rows(inside):
            row = row.part(width=longest + 20)
            row.part(width=row.right(0, (choice.remark, "dim")) - 1).write(0, 0, choice.label)
