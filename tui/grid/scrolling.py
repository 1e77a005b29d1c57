"""Which rows are in view, of more than fit in a box. Only those are ever drawn."""

from __future__ import annotations

from collections.abc import Iterator

from .area import Area


class Pager:
    """Rows that scroll together, with none selected."""

    def __init__(self) -> None:
        self.top = 0
        self.count = 0
        self.height = 1

    def fit(self, count: int, height: int) -> None:
        """Say how many rows there are now, and how many can be seen."""
        self.count, self.height = count, max(height, 1)
        self.move(0)

    def move(self, rows: int) -> None:
        self.top = max(min(self.top + rows, self.count - self.height), 0)

    def page(self, direction: int) -> None:
        self.move(direction * self.height)

    def jump(self, direction: int) -> None:
        self.move(direction * self.count)

    def rows(self, inside: Area) -> Iterator[tuple[int, Area]]:
        """The index and area of each row in view. The scroll bar goes on the border of the box."""
        for index in range(self.top, min(self.top + inside.height, self.count)):
            yield index, inside.row(index - self.top)
        inside.scrollbar(self.top, self.count)


class Selector(Pager):
    """Rows of which one is selected, and always in view."""

    def __init__(self) -> None:
        super().__init__()
        self.index = 0

    def move(self, rows: int) -> None:
        self.index = max(min(self.index + rows, self.count - 1), 0)
        self.top = max(min(self.top, self.index, self.count - self.height), self.index - self.height + 1, 0)


def highlight(row: Area) -> None:
    """Show that a row inside a box is the selected one."""
    padded = row.grid.area.part(row.x - 1, row.y, row.width + 2, row.height)
    padded.write(0, 0, ("▸", "accent"))
    padded.tint("selected")
