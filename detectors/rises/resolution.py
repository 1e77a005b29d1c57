"""A series at one resolution, with its level and noise at every entry.

At the finest resolution an entry is a point. At each coarser one it is the median of four entries of the one before.
Everything here is a function of a fixed number of earlier entries, which makes it independent of batches.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...series import Floats, Ints, Points
from ..window import NO_POINTS, Mask

BLOCK = 4  # entries that make one entry of the next resolution
READY = 2 * BLOCK  # entries that are needed to know a level
LEVEL = 3 * BLOCK  # entries from which the level is taken
MEMORY = 128  # entries from which the noise is taken
REFRESH = 32  # entries between estimates of the noise, once the memory is full
HISTORY = 512  # entries in which earlier rises are looked for
KEPT = HISTORY + 2 * LEVEL  # enough for the level before the oldest of those

# Quantiles of Gaussian noise, in standard deviations: of the moves between entries, and of their excess over the level.
GAUSSIAN_MOVES = {0.5: 0.95, 0.75: 1.63}
GAUSSIAN_EXCESS = {0.8: 0.84}


class Noise(NamedTuple):
    """Two estimates of the standard deviation before each entry. They agree if the noise is Gaussian and white."""

    moves: Floats  # from the median move between entries, which neither incidents nor slow swings affect
    swings: Floats  # also counts slow swings, but not an incident that fills under a fifth of the memory


class Resolution:
    """The entries that the present batch completes, after enough older ones to judge them."""

    def __init__(self, width: int) -> None:
        self.width = width  # points to an entry
        self.entries = NO_POINTS
        self.dropped = 0  # entries before those kept
        self.old = 0  # kept entries from before the batch
        self.at = NO_POINTS.steps  # for each newer one, the index in the batch of the point that completes it
        self.heights = NO_POINTS.values
        self.levels = NO_POINTS.values  # the typical height just before each entry
        self._noise: Noise | None = None

    def extend(self, entries: Points, at: Ints, floor: float) -> None:
        self.entries, self.at = Points.join([self.entries, entries]), at
        self.heights = np.arcsinh(self.entries.values / floor)
        self.levels = _levels(self.heights)

    def coarser(self) -> tuple[Points, Ints]:
        """The entries of the next resolution that the batch completes, and where."""
        waiting = (self.dropped + self.old) % BLOCK
        at = self.at[BLOCK - 1 - waiting :: BLOCK]
        if not len(at):
            return NO_POINTS, at
        whole = self.entries[self.old - waiting : self.old - waiting + BLOCK * len(at)]
        return Points(whole.steps[::BLOCK], _medians(whole.values, BLOCK), whole.lines[::BLOCK]), at

    def count(self, at: int) -> int:
        """How many entries were complete at this point of the batch."""
        return self.old + int(self.at.searchsorted(at, "right"))

    @property
    def noise(self) -> Noise:
        """Worked out only when asked for: on a smooth curve, no rise is large enough to need it."""
        if self._noise is None:
            self._noise = _estimate_noise(self.heights, self.levels, self.dropped)
        return self._noise

    def recent_moves(self, entries: Ints, count: int) -> Floats:
        """For each of these entries, the sizes of the last `count` moves before it, smallest first."""
        before = self.heights[(entries[:, None] + np.arange(-count - 1, 0)).clip(0)]
        return np.sort(np.abs(np.diff(before)))

    def has_leapt(self, entries: Ints, sizes: Floats) -> Mask:
        """Whether the level rose by this much shortly before each of these entries."""
        return self.levels[entries] - self.levels[(entries - 2 * LEVEL).clip(0)] > sizes

    def trim(self) -> None:
        """Let go of the batch."""
        if (extra := len(self.entries) - KEPT) > REFRESH:
            self.entries, self.dropped = self.entries[np.arange(-KEPT, 0)], self.dropped + extra
        self.old, self.at = len(self.entries), NO_POINTS.steps
        self.heights, self.levels, self._noise = NO_POINTS.values, NO_POINTS.values, None

    def rewind(self, step: int, coarser: Resolution | None, floor: float) -> None:
        """Forget this step and those after it. The next coarser resolution has already done so."""
        entries = self.entries[-KEPT:]
        self.entries = entries[: int(entries.steps.searchsorted(step))]
        if len(self.entries) < READY and coarser and len(coarser.entries) > 2:
            # The step is too long ago for this resolution. Keep its jitter, at the level that the coarser one recalls.
            level = np.arcsinh(coarser.entries.values[-2] / floor)  # the last may reach past the step
            jitter = np.diff(np.arcsinh(entries.values[:MEMORY] / floor)) / np.sqrt(2)
            values = floor * np.sinh(level + jitter.clip(-3, 3))
            self.entries = Points(np.full(len(values), step - 1), values, entries.lines[: len(values)])
        self.dropped = 0
        self.trim()


def lowest_of(values: Floats, count: int) -> Floats:
    """The least of each `count` values in a row, where `count` is a power of two."""
    for power in range(count.bit_length() - 1):
        values = np.minimum(values[: -(1 << power)], values[1 << power :])
    return values


def _medians(values: Floats, stride: int) -> Floats:
    """The median of each four values in a row."""
    low, high = np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:])
    return (np.maximum(low[:-2:stride], low[2::stride]) + np.minimum(high[:-2:stride], high[2::stride])) / 2


def _levels(heights: Floats) -> Floats:
    """The median of the three blocks before each entry, which a spike must fill two of to move."""
    blocks = _medians(np.concatenate([heights[:1].repeat(LEVEL), heights[:-1]]), 1)
    first, second, third = blocks[: -2 * BLOCK], blocks[BLOCK:-BLOCK], blocks[2 * BLOCK :]
    median = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    # That lags a steady descent. So the newest block is believed, as far as the two before it foretold its fall.
    foretold = second - np.maximum(first - second, 0)
    return np.minimum(median, np.maximum(third, foretold))


def _estimate_noise(heights: Floats, levels: Floats, dropped: int) -> Noise:
    """The estimates are renewed at every entry while the series is young, and then only now and then."""
    count = len(heights)
    young = np.arange(min(count, MEMORY)) if not dropped else np.array([0])
    renewals = np.concatenate([young, np.arange(MEMORY + -dropped % REFRESH, count, REFRESH)])
    padded = np.full((2, MEMORY + count), np.inf)  # infinities sort last, past the known values
    padded[0, MEMORY + 1 :] = np.abs(np.diff(heights))
    padded[1, MEMORY + 1 :] = heights[1:] - levels[1:]
    moves, excesses = np.sort(sliding_window_view(padded, MEMORY, axis=1)[:, renewals])
    rows, known = np.arange(len(renewals)), (renewals - 1).clip(0, MEMORY)

    def sigma(ordered: Floats, share: float, if_gaussian: dict[float, float]) -> Floats:
        return np.where(known > 0, ordered[rows, (known * share).astype(int)] / if_gaussian[share], 0)

    by_moves = sigma(moves, 0.5, GAUSSIAN_MOVES)
    by_swings = np.maximum(by_moves, sigma(excesses, 0.8, GAUSSIAN_EXCESS))
    lasting = np.diff(renewals, append=count)
    return Noise(by_moves.repeat(lasting), by_swings.repeat(lasting))
