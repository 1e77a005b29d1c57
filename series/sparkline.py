"""A series as one line of text."""

from __future__ import annotations

import numpy as np

from .batch import Floats
from .trace import Trace

BLOCKS = "▁▂▃▄▅▆▇█"
ASCII_BLOCKS = "_.-:=+*#"
NONFINITE = "!"
# If the largest value is this many times the median, a linear scale would show little else.
_WIDE_RANGE = 4.0
# The full height stands for at least this many times the usual jitter from one cell to the next. Plain noise then
# moves by a glyph or two, where stretching it to the full height would look like a blow-up.
_JITTERS_IN_HEIGHT = 14
# A cell holds a spike if its extreme is this many times as far from its mean as is usual.
_SPIKE_SPREADS = 3


def sparkline(trace: Trace, width: int, ascii_only: bool = False, heights: int = len(BLOCKS)) -> str:
    """At most `width` glyphs, fewer if there are fewer buckets, of the lowest so many `heights`.

    A cell shows the mean of its points, or its extreme if that is a spike, so that none is lost.
    All cells are on one scale. A cell that holds a NaN or an infinity shows `!`.
    """
    cells = min(width, len(trace))
    if cells <= 0:
        return ""
    starts = np.arange(cells) * len(trace) // cells
    finite = np.add.reduceat(trace.nonfinite, starts) == 0
    levels = np.full(cells, len(BLOCKS))
    if finite.any():
        mean, extreme = _scaled(trace, starts, finite)
        levels[finite] = _levels(mean, extreme, heights - 1)
    glyphs = (ASCII_BLOCKS if ascii_only else BLOCKS) + NONFINITE
    return "".join(glyphs[level] for level in levels.tolist())


def _scaled(trace: Trace, starts: np.ndarray, finite: np.ndarray) -> Floats:
    """Each finite cell's mean and the value furthest from it, within -1 to 1 or on a scale like a logarithm's."""
    shares = trace.counts / np.add.reduceat(trace.counts, starts).repeat(np.diff(starts, append=len(trace)))
    mean = np.add.reduceat(trace.mean * shares, starts)
    values = np.array([np.fmin.reduceat(trace.low, starts), mean, np.fmax.reduceat(trace.high, starts)])[:, finite]
    low, mean, high = values / (np.abs(values).max() or 1)  # so that no difference overflows
    values = np.array([mean, np.where(high - mean >= mean - low, high, low)])
    typical = _median(np.abs(mean))
    # Unlike a logarithm, this takes zeros and negative values, and does not magnify those that are nearly zero.
    return np.arcsinh(values / typical) if 1e-300 < typical < 1 / _WIDE_RANGE else values


def _levels(mean: Floats, extreme: Floats, top: int) -> Floats:
    changes = np.diff(mean)
    jitter = _median(np.abs(changes - _median(changes))) if len(changes) > 4 else 0  # a steady slope has none
    spread = np.abs(extreme - mean)
    shown = np.where(spread > _SPIKE_SPREADS * max(_median(spread), jitter), extreme, mean)
    span = max(np.ptp(shown), _JITTERS_IN_HEIGHT * jitter, 1e-9)  # the last keeps rounding errors flat
    middle = (shown.min() + shown.max()) / 2
    return np.clip(np.ceil((0.5 + (shown - middle) / span) * top - 0.501), 0, top)


def _median(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])  # np.median takes ten times as long on so few
