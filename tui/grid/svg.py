"""A frame as an SVG picture.

Textual's own export sets whole rows in a web font, and charts fall apart wherever that font is missing. Here dots,
lines and bars are shapes, and each word is placed on its own.
"""

from __future__ import annotations

import re
from collections import defaultdict
from html import escape
from itertools import groupby

from rich.terminal_theme import DIMMED_MONOKAI

from .area import Grid
from .palette import Palette

_WIDTH, _HEIGHT, _MARGIN = 9, 18, 10  # of a cell, for a 15-pixel font, and around the frame

# Paths that start from a cell's top left corner.
_ACROSS, _DOWN = "m0 9h9", "m4.5 0v18"
_LINES = {
    "─": _ACROSS,
    "│": _DOWN,
    "┤": f"{_DOWN}m0-9h-4.5",
    "┬": f"{_ACROSS}m-4.5 0v5",
    "└": "m4.5 0v9h4.5",
    "╭": "m4.5 18v-4.5q0-4.5 4.5-4.5",
    "╮": "m4.5 18v-4.5q0-4.5-4.5-4.5",
    "╰": "m4.5 0v4.5q0 4.5 4.5 4.5",
    "╯": "m4.5 0v4.5q0 4.5-4.5 4.5",
    "┊": "m4.5 2v4m0 5v4",
}
_BARS = {char: f"m0 18h9v-{2.25 * size}h-9z" for size, char in enumerate("▁▂▃▄▅▆▇█", 1)}
_BARS |= {"━": "m0 7.5h9v3h-9z", "┃": "m3 0h3v18h-3z"}
_SHADES = {"▓": 0.8, "▒": 0.6, "░": 0.4}
_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]  # in the order of braille's bits


def _shape(char: str, x: int, y: int, color: str) -> tuple[str, str] | None:
    """The attributes and the path of a glyph that is drawn as a shape."""
    if char in _LINES:
        return f'stroke="{color}" fill="none"', f"M{x} {y}{_LINES[char]}"
    if char in _BARS or char in _SHADES:
        return f'fill="{color}" opacity="{_SHADES.get(char, 1)}"', f"M{x} {y}{_BARS.get(char, _BARS['█'])}"
    if len(char) == 1 and 0 <= (bits := ord(char) - 0x2800) < 256:
        dots = (dot for bit, dot in enumerate(_DOTS) if bits >> bit & 1)
        path = "".join(f"M{x + 2.25 + 4.5 * across} {y + 2.25 + 4.5 * down}h.01" for across, down in dots)
        return f'stroke="{color}" stroke-width="3" stroke-linecap="round"', path
    return None


def _kind(char: str) -> str:
    """An "a" joins a word. An "x" stands alone, as its width in the reader's font is unknown."""
    return " " if char == " " else "a" if char.isascii() else "x"


def _colors(palette: Palette, roles: str) -> tuple[str, str]:
    style, terminal = palette[roles], DIMMED_MONOKAI
    color = style.color.get_truecolor(terminal) if style.color else terminal.foreground_color
    behind = style.bgcolor.get_truecolor(terminal, foreground=False) if style.bgcolor else terminal.background_color
    return (behind.hex, color.hex) if style.reverse else (color.hex, behind.hex)


def to_svg(grid: Grid, palette: Palette) -> str:
    page = _colors(palette, "")[1]
    backdrops: dict[str, str] = defaultdict(str)
    shapes: dict[str, str] = defaultdict(str)
    words: list[str] = []
    for row, (chars, styles) in enumerate(zip(grid.chars, grid.styles, strict=True)):
        y = _MARGIN + row * _HEIGHT
        for roles, run in groupby(range(len(chars)), styles.__getitem__):
            columns = list(run)
            color, behind = _colors(palette, roles)
            left, width = _MARGIN + columns[0] * _WIDTH, len(columns) * _WIDTH
            if behind != page:
                backdrops[f'fill="{behind}"'] += f"M{left} {y}h{width}v{_HEIGHT}h-{width}z"
            kinds = ""
            for column in columns:
                if shape := _shape(chars[column], _MARGIN + column * _WIDTH, y, color):
                    shapes[shape[0]] += shape[1]
                kinds += "-" if shape or not chars[column] else _kind(chars[column])
            weight = ' font-weight="bold"' if palette[roles].bold else ""
            for word in re.finditer("a+(?: a+)*|x", kinds):
                text = escape("".join(chars[columns[0] :][word.start() : word.end()]))
                fit = f' textLength="{len(word[0]) * _WIDTH}"' if len(word[0]) > 1 else ""
                x = left + word.start() * _WIDTH
                words.append(f'<text x="{x}" y="{y + 14}" fill="{color}"{weight}{fit}>{text}</text>')

    width, height = grid.area.width * _WIDTH + 2 * _MARGIN, grid.area.height * _HEIGHT + 2 * _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="15"',
        '  font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{page}"/>',
        *(f'<path {attributes} d="{path}"/>' for layer in (backdrops, shapes) for attributes, path in layer.items()),
        *words,
        "</svg>\n",
    ]
    return "\n".join(lines)
