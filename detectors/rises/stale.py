"""Leave out the frames at which a progress bar only went on showing a loss."""

from __future__ import annotations

import math

import numpy as np

from ...series import Points

# Frames with one value. Rounding gives a few, and a loss that has frozen needs this many to be seen as a shift.
LONG = 16


class StaleFrames:
    """A script may give its bar a new loss every 100 steps. Each hard batch would then look like a lasting rise."""

    def __init__(self) -> None:
        self._value = math.nan
        self._count = 0  # frames that have shown it so far
        self._count_before = 0  # and the value before it

    def fresh(self, points: Points) -> Points:
        """The first `LONG` frames of each value, or only the first where the value before was shown for as long."""
        places = np.arange(len(points))
        is_new = points.values != np.append(self._value, points.values[:-1])
        starts = np.concatenate([[-self._count - self._count_before, -self._count], places[is_new]])
        streaks = is_new.cumsum() + 1
        ages, counts_before = places - starts[streaks], np.diff(starts)[streaks - 1]
        self._value, self._count, self._count_before = points.values.item(-1), ages.item(-1) + 1, counts_before.item(-1)
        return points[ages < np.where(counts_before < LONG, LONG, 1)]
