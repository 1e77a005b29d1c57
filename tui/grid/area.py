"""A grid of character cells, and the clipped rectangles of it that views draw on.

Every character on screen passes through `Area.write`, so this is where untrusted text is made harmless. Nothing is
ever parsed as markup, and nothing can land outside its rectangle, however small the window.
"""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct
from rich.cells import get_character_cell_size

from ...series.formatting import printable
from ...series.patterns import lazy_regex

# Text, alone or with a style: the names of one or more roles of the palette, separated by spaces.
Span = str | tuple[str, str]
Click = Callable[[int], object]  # takes the column, counted from the area's left edge
Place = tuple[str, str]  # something that can take the focus: a panel, and a row within it


def _ascii_dots(dots: int) -> str:
    rows = [row for row, mask in enumerate((0x09, 0x12, 0x24, 0xC0)) if dots & mask]
    if not rows:
        return " "
    return "|" if rows[-1] - rows[0] > 1 else "'--."[rows[0] if rows[0] == 0 else rows[-1]]


# Each glyph of ours, followed by what stands for it in ASCII.
_STAND_INS = (
    "─- │| ╭+ ╮+ ╰+ ╯+ ┤+ └+ ┬+ ┊: ━= ┃# ✖X ▲! ●* ✔v ○o ◌~ ■# ◆C ↻R ×x "
    "↑^ ↓v ←< →> ‹< ›> ▸> ▾v …~ ·- ≈~ ★* █# ▓= ▒% ░: ▪+ –- —-"
)
_ASCII = {ord(glyph): plain for glyph, plain in _STAND_INS.split()}
_ASCII |= {0x2800 + dots: _ascii_dots(dots) for dots in range(256)}
_NARROW = lazy_regex("[ -~─-▟⠀-⣿]*")  # text, lines, blocks and dots: nearly all that is drawn


def to_ascii(text: str) -> str:
    return text.translate(_ASCII).encode("ascii", "replace").decode()


def wrap(text: str, width: int, indent: str = "", most: int | None = None) -> list[str]:
    """The text as lines. If it needs more than `most`, the last ends in an ellipsis."""
    width = max(width, len(indent) + 2)
    return textwrap.wrap(
        printable(text), width, subsequent_indent=indent, break_on_hyphens=False, max_lines=most, placeholder="…"
    )


def wrap_path(path: str, width: int) -> list[str]:
    """A path as lines, broken after a slash wherever that is possible."""
    lines = [""]
    for part in re.findall(rf"[^/]{{0,{max(width - 1, 1)}}}/?", printable(path)):
        if len(lines[-1]) + len(part) > width:
            lines.append("")
        lines[-1] += part
    return lines


def dotted(*phrases: object) -> str:
    """Join the phrases that apply. The others are written `condition and phrase`."""
    return " · ".join(str(phrase) for phrase in phrases if phrase)


@lru_cache(maxsize=256)
def _cells(text: str, ascii_only: bool) -> tuple[str, ...]:
    text = to_ascii(printable(text)) if ascii_only else printable(text)
    if _NARROW.fullmatch(text):
        return tuple(text)
    cells: list[str] = []
    for char in text:
        if size := get_character_cell_size(char):
            cells += (char, "")[:size]
        elif cells and unicodedata.combining(char):
            cells[-1] += char
    return tuple(cells)


def _divide(length: int, count: int) -> list[tuple[int, int]]:
    edges = [length * index // max(count, 1) for index in range(count + 1)]
    return [(start, stop - start) for start, stop in pairwise(edges)]


class Grid:
    """One frame: its cells, and what can be clicked or focused. An empty cell follows a double-width character."""

    def __init__(self, width: int, height: int, ascii_only: bool = False) -> None:
        self.ascii_only = ascii_only
        self.chars = [[" "] * width for _ in range(height)]
        self.styles = [[""] * width for _ in range(height)]
        self.clicks: list[tuple[Area, Click]] = []
        self.places: dict[Place, Area] = {}
        self.answer: Area | None = None  # where the answer to a prompt is typed
        self._width, self._height = width, height

    @property
    def area(self) -> Area:
        return Area(self, 0, 0, self._width, self._height)

    def retire(self) -> None:
        """Drop the areas, which point back here. An old frame would otherwise keep 100 kB until a collection."""
        self.clicks, self.places, self.answer = [], {}, None

    def cells(self, text: str) -> tuple[str, ...]:
        return _cells(text[: 4 * self._width + 64], self.ascii_only)  # the rest could not be seen

    def click(self, x: int, y: int) -> object:
        """Run the action of whatever was drawn last at this cell, and return its result."""
        for area, action in reversed(self.clicks):
            if 0 <= x - area.x < area.width and 0 <= y - area.y < area.height:
                return action(x - area.x)
        return None

    def text(self) -> str:
        return "\n".join("".join(row).rstrip() for row in self.chars)


class Area(Struct, frozen=True):
    """A rectangle of a grid. Coordinates given to its methods are relative to its top left cell."""

    grid: Grid
    x: int
    y: int
    width: int
    height: int

    def part(self, x: int = 0, y: int = 0, width: int | None = None, height: int | None = None) -> Area:
        """A rectangle within this one; by default it reaches the right and bottom edges."""
        right = self.width if width is None else min(self.width, x + width)
        bottom = self.height if height is None else min(self.height, y + height)
        x, y = max(x, 0), max(y, 0)
        return Area(self.grid, self.x + x, self.y + y, max(right - x, 0), max(bottom - y, 0))

    def row(self, y: int) -> Area:
        return self.part(y=y, height=1)

    @property
    def inside(self) -> Area:
        """What is left within a box's border and padding."""
        return self.part(2, 1, self.width - 4, self.height - 2)

    def cut_top(self, height: int) -> tuple[Area, Area]:
        """The first `height` rows and the rest."""
        return self.part(height=height), self.part(y=height)

    def cut_bottom(self, height: int) -> tuple[Area, Area]:
        """The rest and the last `height` rows."""
        return self.cut_top(self.height - height)

    def cut_right(self, width: int) -> tuple[Area, Area]:
        """The rest and the last `width` columns."""
        return self.part(width=self.width - width), self.part(x=self.width - width)

    def columns(self, count: int) -> list[Area]:
        return [self.part(x=start, width=size) for start, size in _divide(self.width, count)]

    def rows(self, count: int) -> list[Area]:
        return [self.part(y=start, height=size) for start, size in _divide(self.height, count)]

    def measure(self, *spans: Span) -> int:
        return sum(len(self.grid.cells(span if isinstance(span, str) else span[0])) for span in spans)

    def write(self, x: int, y: int, *spans: Span) -> int:
        """Write along a row, ending in an ellipsis if the text is too long. Returns the column after it."""
        if not (0 <= y < self.height and 0 <= x < self.width):
            return x
        chars, styles = self.grid.chars[self.y + y], self.grid.styles[self.y + y]
        for span in spans:
            text, style = (span, "") if isinstance(span, str) else span
            cells = self.grid.cells(text)
            shown = cells[: self.width - x]
            start, stop = self.x + x, self.x + x + len(shown)
            for edge in (start, stop):
                if edge < len(chars) and not chars[edge] and shown:  # half of a wide character would be left
                    chars[edge - 1 : edge + 1] = "  "
            chars[start:stop], styles[start:stop] = shown, [style] * len(shown)
            x += len(shown)
            if len(shown) < len(cells):
                last = self.x + x - 1
                if not chars[last]:
                    chars[last - 1] = " "
                chars[last] = self.grid.cells("…")[0]
                break
        return x

    def right(self, y: int, *spans: Span) -> int:
        """Write against the right edge. Returns the column at which the text starts."""
        x = max(self.width - self.measure(*spans), 0)
        self.write(x, y, *spans)
        return x

    def centre(self, *lines: Span) -> None:
        for y, line in enumerate(lines, max((self.height - len(lines)) // 2, 0)):
            self.write(max((self.width - self.measure(line)) // 2, 0), y, line)

    def fill(self, char: str = " ", style: str = "") -> None:
        for y in range(self.height):
            self.write(0, y, (char * self.width, style))

    def write_down(self, x: int, cells: list[tuple[str, str]]) -> None:
        """Write a column of our own glyphs."""
        for y, (char, style) in enumerate(cells[: self.height] if 0 <= x < self.width else (), self.y):
            self.grid.chars[y][self.x + x] = self.grid.cells(char)[0]
            self.grid.styles[y][self.x + x] = style

    def restyle(self, change: Callable[[str], str]) -> None:
        for row in self.grid.styles[self.y : self.y + self.height]:
            row[self.x : self.x + self.width] = map(change, row[self.x : self.x + self.width])

    def tint(self, role: str) -> None:
        self.restyle(lambda style: f"{style} {role}")

    def rule(self, x: int, char: str, style: str) -> None:
        """A vertical line that passes behind whatever is already drawn."""
        char = self.grid.cells(char)[0]
        for y in range(self.y, self.y + self.height) if 0 <= x < self.width else ():
            if self.grid.chars[y][self.x + x] == " ":
                self.grid.chars[y][self.x + x], self.grid.styles[y][self.x + x] = char, style

    def box(self, *title: Span, note: Span = "", focused: bool = False) -> Area:
        """Draw a titled border, with the note on its right if there is room. Returns the padded inside."""
        edge = "accent" if focused else "border"
        line = "─" * (self.width - 2)
        self.rule(0, "│", edge)
        self.rule(self.width - 1, "│", edge)
        self.write(0, self.height - 1, (f"╰{line}╯", edge))
        self.write(0, 0, (f"╭{line}╮", edge))
        heading = self.part(1, 0, self.width - 3, 1)
        end = heading.write(0, 0, ("▸" if focused else "─", edge), " ", *title, " ") if title else 0
        if 0 < self.measure(note) < heading.width - end - 2:
            heading.right(0, " ", (note, "dim") if isinstance(note, str) else note, " ")
        return self.inside

    def scrollbar(self, top: int, total: int) -> None:
        """Show, on the border of the box that this is the inside of, which of `total` rows are in view."""
        if 0 < self.height < total:
            size = max(self.height * self.height // total, 1)
            start = round((self.height - size) * min(top / (total - self.height), 1))
            self.grid.area.part(self.x + self.width + 1, self.y + start, 1, size).fill("┃", "dim")

    def on_click(self, action: Click) -> None:
        self.grid.clicks.append((self, action))
