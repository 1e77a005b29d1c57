"""Columns that give way, least useful first, as the window narrows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .area import Area

Cells = Mapping[str, tuple[str, str]]  # one row: a text and its style, by the key of its column


class TableColumn(NamedTuple):
    """How one column is laid out."""

    key: str
    title: str
    priority: int  # columns are given room in this order, lowest first
    right: bool = False  # aligned to the right, as numbers are
    least: int | None = None  # it may be cut down to this width; by default it is whole or absent
    width: int | None = None  # for a column that the view draws itself; otherwise that of its longest text
    needs: str | None = None  # the key of a column without which it makes no sense


class Table:
    """Where each column goes in rows of a given width. A column with no text in any row is left out."""

    def __init__(self, columns: Sequence[TableColumn], rows: Sequence[Cells], total: int) -> None:
        gap = 2 if total >= 100 else 1
        wanted = {column: width for column in columns if (width := _full_width(column, rows))}
        widths: dict[TableColumn, int] = {}
        room = total + gap
        by_priority = sorted(wanted, key=lambda column: column.priority)
        for column in by_priority:
            width = min(column.least or wanted[column], wanted[column])
            if width + gap <= room and column.needs in (None, *(other.key for other in widths)):
                widths[column], room = width, room - width - gap
        if gap == 1 and room >= len(widths):
            gap, room = 2, room - len(widths) + 1
        for column in (column for column in by_priority if column in widths):
            extra = min(wanted[column] - widths[column], room)
            widths[column], room = widths[column] + extra, room - extra

        self._places: dict[str, tuple[TableColumn, int, int]] = {}
        x = 0
        for column in (column for column in columns if column in widths):
            self._places[column.key] = column, x, widths[column]
            x += widths[column] + gap

    @property
    def keys(self) -> list[str]:
        """Of the columns that fit, from left to right."""
        return list(self._places)

    def width_of(self, key: str) -> int:
        return self._places[key][2] if key in self._places else 0

    def cell(self, row: Area, key: str) -> Area:
        """A column's part of a row. It is empty if the column does not fit."""
        _, x, width = self._places.get(key, (None, 0, 0))
        return row.part(x, width=width)

    def draw_heading(self, row: Area, stressed: str | None = None) -> None:
        titles = {key: column.title for key, (column, _, _) in self._places.items()}
        self.draw_row(row, {key: (text, "accent" if key == stressed else "dim") for key, text in titles.items()})

    def draw_row(self, row: Area, cells: Cells) -> None:
        for key, (column, x, width) in self._places.items():
            if key in cells and column.right:
                row.part(x, width=width).right(0, cells[key])
            elif key in cells:
                row.part(x, width=width).write(0, 0, cells[key])


def _full_width(column: TableColumn, rows: Sequence[Cells]) -> int:
    longest = column.width or max((len(row[column.key][0]) for row in rows if column.key in row), default=0)
    return longest and max(longest, len(column.title))
