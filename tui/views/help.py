"""The key table and the meaning of each mark."""

from __future__ import annotations

from collections.abc import Sequence

from ..grid.area import Area, Span
from ..grid.keys import KeyGroup
from ..model.session import Session
from .base import TextView

_MARKS = (
    ("✖", "critical", "Critical alert, or a failed job"),
    ("▲", "warning", "Warning, or a log that cannot be read"),
    ("● ✔", "good", "Running; finished or recovered"),
    ("?", "dim", "Nothing in it could be checked"),
    ("◌ ○ ■", "dim", "Checking history; silent; cancelled"),
    ("× !", "critical", "NaN or infinity: chart, sparkline"),
    ("↑ ↓", "warning", "A value beyond the y axis"),
    ("× ↻", "warning", "On the x axis: skipped step, restart"),
    ("≈ …", "dim", "Read off a curve; half written"),
    ("◆", "good", "Checkpoint"),
)


class HelpView(TextView):
    """Groups of keys, dealt out to as many columns as fit."""

    def __init__(self, session: Session, job_id: int | None, groups: Sequence[KeyGroup]) -> None:
        super().__init__(session, job_id)
        self._blocks = [
            _block(group.title, [(key.label, "accent", key.help) for key in group.keys]) for group in groups
        ]
        self._blocks.append(_block("Marks", list(_MARKS)))
        self._columns: list[list[list[Span]]] = []

    def update(self, area: Area) -> None:
        inside = area.inside
        widest = max(inside.measure(*line) for block in self._blocks for line in block)
        self._columns = [[] for _ in range(max(inside.width // (widest + 1), 1))]
        for block in self._blocks:
            min(self._columns, key=len).extend(block)
        self.pager.fit(max(map(len, self._columns)) - 1, inside.height)

    def draw(self, area: Area) -> None:
        inside = area.box(("Keys", "accent"), note="↑ ↓ scroll · esc goes back", focused=True)
        for index, row in self.pager.rows(inside):
            for cell, column in zip(row.columns(len(self._columns)), self._columns, strict=True):
                if index < len(column):
                    cell.write(0, 0, *column[index])


def _block(title: str, rows: list[tuple[str, str, str]]) -> list[list[Span]]:
    width = max(9, *(len(label) for label, _, _ in rows))
    return [[(title, "bold")], *([(f"{label:>{width}}  ", style), text] for label, style, text in rows), []]
