"""The key table and the meaning of each mark."""

from __future__ import annotations

from typing import ClassVar

from ..bindings import EVERYWHERE, KEYS
from ..grid.area import Area, Span
from ..model.session import Session
from .base import TextView, View

_COLUMN_WIDTH = 52
_MARKS = (
    ("✖", "critical", "Critical alert, or a failed job"),
    ("▲", "warning", "Warning, or a log that cannot be read"),
    ("● ✔", "good", "Running; finished or recovered"),
    ("◌ ○ ■", "dim", "Checking history; silent; cancelled"),
    ("× !", "critical", "NaN or infinity: chart, sparkline"),
    ("↑ ↓", "warning", "A value beyond the y axis"),
    ("× ↻", "warning", "On the x axis: skipped step, restart"),
    ("◆", "good", "Checkpoint"),
)


class HelpView(TextView):
    sections: ClassVar = ("Lists and text",)

    def __init__(self, session: Session, over: View) -> None:
        super().__init__(session, over.job_id)
        self._order = list(dict.fromkeys([*over.sections[:1], EVERYWHERE, *over.sections, *KEYS]))

    def draw(self, area: Area) -> None:
        inside = area.box(("Keys", "accent"), note="↑ ↓ scroll · esc goes back", focused=True)
        blocks = [_block(name, [(key.label, "accent", key.help) for key in KEYS[name]]) for name in self._order]
        parts = inside.columns(max(inside.width // _COLUMN_WIDTH, 1))
        columns: list[list[list[Span]]] = [[] for _ in parts]
        for block in [*blocks, _block("Marks", list(_MARKS))]:
            min(columns, key=len).extend(block)
        shown = self.scroll(inside, max(map(len, columns)) - 1)
        for part, column in zip(parts, columns, strict=True):
            for y, line in enumerate(column[shown]):
                part.write(0, y, *line)


def _block(title: str, rows: list[tuple[str, str, str]]) -> list[list[Span]]:
    width = max(9, *(len(label) for label, _, _ in rows))
    return [[(title, "bold")], *([(f"{label:>{width}}  ", style), text] for label, style, text in rows), []]
