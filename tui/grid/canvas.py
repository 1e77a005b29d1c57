"""The one widget that shows every view.

Views draw on a grid instead of mounting widgets of their own. A job then costs no widget, a change of view needs no
layout pass, and only the rows that differ from the last frame are sent to the terminal.
"""

from __future__ import annotations

from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from .area import Grid
from .palette import Palette


class Canvas(Widget):
    """Shows one grid after another, in the colours of a palette."""

    ALLOW_SELECT = False

    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self.grid = Grid(0, 0)
        self.palette = palette
        self._strips: list[Strip] = []

    def recolor(self, palette: Palette) -> None:
        self.palette = palette
        self.grid = Grid(0, 0)

    def show(self, grid: Grid) -> int:
        """Put a frame on screen. Returns about how many bytes that will send."""
        old, self.grid = self.grid, grid
        resized = (old.area.width, old.area.height) != (grid.area.width, grid.area.height)
        if resized:
            self._strips = [Strip([])] * grid.area.height
        sent = 0
        for y, (chars, styles) in enumerate(zip(grid.chars, grid.styles, strict=True)):
            if resized or chars != old.chars[y] or styles != old.styles[y]:
                self._strips[y] = Strip(self.palette.segments(chars, styles))
                self.refresh(Region(0, y, grid.area.width, 1))
                sent += len(self._strips[y].render(self.app.console).encode())
        return sent

    def render_lines(self, crop: Region) -> list[Strip]:
        rows = (self._strips[y] if y < len(self._strips) else Strip([]) for y in crop.line_range)
        return [row.crop_extend(crop.x, crop.right, self.palette[""]) for row in rows]
