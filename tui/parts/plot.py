"""Curves as braille dots. This is the only module that imports plotext.

plotext's compiled kernel aborts the process on a NaN, and its time and memory grow with how far a point lies outside
the limits. So it is given nothing but a few whole dots inside the frame; axes and marks are drawn elsewhere.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from types import ModuleType
from typing import cast

import numpy as np

from ...series import Floats, Ints
from ...series.patterns import lazy_regex

# plotext imports these where it finds them, for pictures and films. Pillow alone would add 5 MB to the app.
_hidden = [name for name in ("PIL", "ffpyplayer", "yt_dlp") if name not in sys.modules]
sys.modules.update(cast("dict[str, ModuleType]", dict.fromkeys(_hidden)))  # None makes an import fail
try:
    import plotext
finally:
    for _name in _hidden:
        del sys.modules[_name]

Dot = tuple[int, int, bool]  # x, y, and whether a line leads to it
Run = tuple[int, int, str, int]  # column, row, characters, and the index of the curve that they belong to

# plotext takes about 12 microseconds a point. Beyond this many in all, and in a thin strip, curves are coarser.
_MAX_POINTS = 1600
_FIRST_COLOR = 16  # curves are told apart in plotext's output by colours 16 to 255
MAX_CURVES = 240
_COLOR = lazy_regex(r"\x1b\[(?:38;5;(\d+)|[\d;]*)m")


def trace_curves(curves: Sequence[tuple[Floats, Floats]], width: int, height: int) -> tuple[Run, ...]:
    """Draw curves whose x and y run from 0 to 1. Points beyond that stick to the edge, and a NaN leaves a gap."""
    if width < 1 or height < 1 or not curves:
        return ()
    stride = 2 * max(math.ceil(2 * width * len(curves) / _MAX_POINTS), 2 if width > 15 * height else 1)
    return _render(tuple(_dots(x, y, 2 * width, 4 * height, stride) for x, y in curves[:MAX_CURVES]), width, height)


def _dots(x: Floats, y: Floats, width: int, height: int, stride: int) -> tuple[Dot, ...]:
    """The lowest and highest dot in every `stride` columns, so that no spike is lost, and both ends of each piece."""
    known = ~(np.isnan(x) | np.isnan(y))
    if not known.any():
        return ()
    pieces = np.cumsum(~known)[known]
    columns = np.rint(np.clip(x[known], 0, 1) * (width - 1)).astype(int)
    rows = np.rint(np.clip(y[known], 0, 1) * (height - 1)).astype(int)

    opens_piece = np.diff(pieces, prepend=-1) != 0
    if opens_piece.sum() > width:  # as after thousands of restarts; plotext takes 5 kB for each end of a piece
        return _strokes(columns, rows)
    opens_group = opens_piece | (np.diff(columns // stride, prepend=-1) != 0)
    by_height = np.lexsort((rows, np.cumsum(opens_group)))
    keep = opens_piece | np.roll(opens_piece, -1)
    keep[by_height[opens_group | np.roll(opens_group, -1)]] = True
    # Both ends of a steep rise, or it would lean towards the neighbouring group's extreme.
    steep = np.abs(np.diff(rows, prepend=rows[0])) > height // 4
    keep |= (steep & opens_group) | np.roll(steep & opens_group, -1)
    columns, rows, joined = columns[keep], rows[keep], ~opens_piece[keep]

    level = joined & (rows == np.roll(rows, 1))
    needed = ~(level & np.roll(level, -1))
    return tuple(zip(columns[needed].tolist(), rows[needed].tolist(), joined[needed].tolist(), strict=True))


def _strokes(columns: Ints, rows: Ints) -> tuple[Dot, ...]:
    """A stroke from the lowest to the highest dot of each column, with no line from one column to the next."""
    order = np.lexsort((rows, columns))
    columns, rows = columns[order], rows[order]
    lowest = np.diff(columns, prepend=-1) != 0
    keep = lowest | np.roll(lowest, -1)
    return tuple(zip(columns[keep].tolist(), rows[keep].tolist(), (~lowest[keep]).tolist(), strict=True))


@cache  # doing this for each chart takes a fifth of its time
def _make_figure_bare() -> None:
    plotext.terminal.limit(False, False)
    plotext.figure.clear()
    plotext.figure.theme("colorless").axes(False)
    for axis in "xy":
        plotext.figure.ruler(axis).ticks([]).alignment(lim="edge")


@lru_cache(maxsize=16)  # a moving cursor, and most new points, leave the dots as they were
def _render(curves: tuple[tuple[Dot, ...], ...], width: int, height: int) -> tuple[Run, ...]:
    _make_figure_bare()
    figure = plotext.figure
    figure.clear.data()
    figure.plot_size(width, height)
    for axis, dots in (("x", 2 * width), ("y", 4 * height)):
        figure.ruler(axis).lim(-0.5, dots - 0.5)
    for color, curve in enumerate(curves, _FIRST_COLOR):
        if curve:
            xs, ys, joined = zip(*curve, strict=True)
            marker = plotext.marker("braille", pixel=plotext.pixel(foreground=color))
            signal = figure.signal(list(xs), list(ys), marker=marker)
            for index in np.flatnonzero(joined).tolist():
                signal.line(index, True)
            figure.draw(signal)

    runs: list[Run] = []
    for row, line in enumerate(figure.build().string().splitlines()):
        parts = [None, *_COLOR.split(line)]
        column = 0
        for color, text in zip(parts[::2], parts[1::2], strict=True):
            if color and text:
                runs.append((column, row, text, int(color) - _FIRST_COLOR))
            column += len(text or "")
    return tuple(runs)
