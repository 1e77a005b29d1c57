"""A series as one line of text."""

from __future__ import annotations

import numpy as np

from .batch import Floats
from .trace import Trace

BLOCKS = "▁▂▃▄▅▆▇█"
ASCII_BLOCKS = "_.-:=+*#"
NONFINITE = "!"
LOG_SPAN = 4.0  # if the largest value is this many times the median, a linear scale would show little else


def sparkline(trace: Trace, width: int, ascii_only: bool = False) -> str:
    """At most `width` glyphs, fewer if there are fewer buckets.

    A cell shows its highest value, so no spike is lost, or its lowest if only that is an outlier. A cell that holds
    a NaN or an infinity shows `!`. Outliers take the top or bottom glyph, and the rest share the others.
    """
    cells = min(width, len(trace))
    if cells <= 0:
        return ""
    starts = np.arange(cells) * len(trace) // cells
    low, high = np.fmin.reduceat(trace.low, starts), np.fmax.reduceat(trace.high, starts)
    finite = (np.add.reduceat(trace.nonfinite, starts) == 0) & np.isfinite(high)
    glyphs = ASCII_BLOCKS if ascii_only else BLOCKS
    levels = np.full(cells, len(glyphs))
    if finite.any():
        levels[finite] = _levels(low[finite], high[finite], len(glyphs) - 1)
    return "".join((glyphs + NONFINITE)[level] for level in levels.tolist())


def _levels(low: Floats, high: Floats, top: int) -> Floats:
    if low.min() > 0 and high.max() / LOG_SPAN > np.sort(low)[len(low) // 2]:
        low, high = np.log(low), np.log(high)
    elif size := max(-low.min(), high.max()):
        low, high = low / size, high / size  # so that no difference overflows
    # The fences stand as far outside the middle 80% of the cells as it is wide.
    tenth = (len(high) + 5) // 10
    bottom, peak = np.sort(low)[tenth], np.sort(high)[-1 - tenth]
    above, below = high > peak + (peak - bottom), low < bottom - (peak - bottom)
    ordinary = high[~above & ~below]
    first, last = int(below.any()), top - int(above.any())
    levels = np.full(len(high), float(first if above.any() else top // 2))
    if len(ordinary) and (span := np.ptp(ordinary)):
        levels = first + np.rint((high.clip(ordinary.min(), ordinary.max()) - ordinary.min()) / span * (last - first))
    return np.where(above, top, np.where(below, 0, levels))
