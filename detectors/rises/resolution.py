"""A series at one resolution, with its level and noise at every entry.

Heights are asinh(value / floor), so their differences are log ratios for ordinary values and linear through zero.
Everything here is a function of a fixed number of earlier entries, which makes it independent of batches.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...series import Floats, Ints, Points
from ..window import NO_POINTS

BLOCK = 4  # entries that make one entry of the next scale
READY = 2 * BLOCK  # entries that must come before a rise, so that the ninth point can be one
LEVEL = 3 * BLOCK  # entries from which the level is taken
MEMORY = 128  # entries from which the noise is taken
REFRESH = 32  # entries between estimates of the noise, once the memory is full
KEPT = 2 * (MEMORY + LEVEL) + REFRESH  # enough for the noise before the oldest entry in memory

SWING = 0.8  # this share of past entries counts as routine: slow swings are noise, but past incidents are not
BAND = 0.9  # this share of past entries makes the band that the eye sees on a chart
OFTEN = 4  # separate times in memory that make a brief rise part of the noise,
NEARLY = 0.6  # if each reached this share of its size


class Scale:
    """The entries that the present batch completes, after enough older ones to judge them."""

    def __init__(self) -> None:
        self.entries = NO_POINTS
        self.dropped = 0  # entries before those kept
        self.old = 0  # kept entries from before the batch
        self.at = NO_POINTS.steps  # for each newer one, the index in the batch of the point that completes it
        self.height = self.level = NO_POINTS.values
        self._estimated: tuple[Ints, Floats, Floats] | None = None

    def extend(self, entries: Points, at: Ints, floor: float) -> None:
        self.entries, self.at = Points.join([self.entries, entries]), at
        self.height = np.arcsinh(self.entries.values / floor)
        blocks = _medians(np.concatenate([self.height[:1].repeat(LEVEL), self.height[:-1]]), 1)
        first, second, third = blocks[: -2 * BLOCK], blocks[BLOCK:-BLOCK], blocks[2 * BLOCK :]
        # The median of the three blocks before each entry, which a spike must fill two of to move.
        # That lags a steady descent, so there the newest block is believed.
        median = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
        self.level = np.minimum(median, np.maximum(third, second - np.maximum(first - second, 0)))

    def coarser(self) -> tuple[Points, Ints]:
        """The blocks that the batch completes, and where."""
        waiting = (self.dropped + self.old) % BLOCK
        at = self.at[BLOCK - 1 - waiting :: BLOCK]
        if not len(at):
            return NO_POINTS, at
        whole = self.entries[self.old - waiting : self.old - waiting + BLOCK * len(at)]
        return Points(whole.steps[::BLOCK], _medians(whole.values, BLOCK), whole.lines[::BLOCK]), at

    def count(self, at: int) -> int:
        """How many entries were complete at this point of the batch."""
        return self.old + int(self.at.searchsorted(at, "right"))

    def noise(self, entries: Ints) -> Floats:
        """The standard deviation before each of these entries."""
        stops, noise, _ = self._estimates()
        return noise[stops.searchsorted(np.maximum(entries, stops[0]), "right") - 1]

    def band(self, entries: Ints) -> Floats:
        """How far the series commonly moved before each of these entries."""
        stops, _, band = self._estimates()
        return band[stops.searchsorted(np.maximum(entries, stops[0]), "right") - 1]

    def least_noise(self) -> float:
        return float(self._estimates()[1].min())

    def _estimates(self) -> tuple[Ints, Floats, Floats]:
        """The entries at which the estimates are renewed, with the noise and the band before each."""
        if self._estimated is None:
            young = np.arange(2, min(len(self.height), MEMORY - self.dropped))
            renewed = np.arange(MEMORY + -self.dropped % REFRESH, len(self.height), REFRESH)
            stops = np.concatenate([young, renewed]) if len(self.height) > 2 else np.array([len(self.height)])
            both = np.full((2, MEMORY + len(self.height)), np.inf)
            both[0, MEMORY + 1 :] = np.abs(self.height[1:] - self.height[:-1])
            both[1, MEMORY + 1 :] = self.height[1:] - self.level[1:]
            moves, excess = np.sort(sliding_window_view(both, MEMORY, axis=1)[:, stops])
            rows, known = np.arange(len(stops)), np.minimum(stops - 1, MEMORY)

            def quantile(ordered: Floats, share: float) -> Floats:
                return ordered[rows, (known * share).astype(int)]

            # Either term is sigma, for Gaussian noise.
            noise = np.maximum(quantile(moves, 0.5) / 0.95, quantile(excess, SWING) / 0.84)
            self._estimated = stops, noise, np.maximum(quantile(moves, BAND), quantile(excess, (1 + BAND) / 2))
        return self._estimated

    def leapt(self, entries: Ints, size: float) -> Floats:
        """The jitter of the last few entries where the level has just leapt by this much; elsewhere infinity."""
        jitter = np.full(len(entries), np.inf)
        if (leapt := self.level[entries] - self.level[np.maximum(entries - 2 * LEVEL, 0)] > size).any():
            recent = self.height[entries[leapt, None] - np.arange(1, READY + 1)]
            jitter[leapt] = np.sort(np.abs(np.diff(recent)))[:, READY // 2 - 1]
        return jitter

    def is_common(self, entry: int, size: float) -> bool:
        """Whether the series has often been nearly this far above its level, of late."""
        recent = slice(max(entry - MEMORY, 0), entry)
        high = self.height[recent] - self.level[recent] > size * NEARLY
        return int((high[1:] > high[:-1]).sum()) >= OFTEN

    def rebounds(self, entry: int, height: float) -> bool:
        """Whether a climb from the level at this entry only undoes a sharp drop, as at the start of an epoch."""
        half = (height - self.level[entry]) / 2
        level = self.level[max(entry - 4 * LEVEL, READY - self.dropped) : entry + 1]
        earlier, before, after = level[: -2 * READY], level[READY:-READY], level[2 * READY :]
        sharp = before - after > np.maximum(half, 2 * np.abs(earlier - before))
        return bool((sharp & (height < before + half)).any())

    def trim(self) -> None:
        """Let go of the batch."""
        if (extra := len(self.entries) - KEPT) > REFRESH:
            self.entries, self.dropped = self.entries[np.arange(-KEPT, 0)], self.dropped + extra
        self.old, self.at = len(self.entries), NO_POINTS.steps
        self.height, self.level, self._estimated = NO_POINTS.values, NO_POINTS.values, None

    def rewind(self, step: int, coarser: Scale | None) -> None:
        """Forget this step and those after it. The next coarser scale has already done so."""
        entries = self.entries[-KEPT:]
        keep = int(entries.steps.searchsorted(step))
        self.entries = entries[:keep]
        if keep < READY and len(entries) == KEPT and coarser and len(coarser.entries) > 1:
            # The step is too long ago for this scale. Keep its jitter, at the level that the coarser one recalls.
            level = coarser.entries.values[-2]  # the last may reach past the step
            jitter = np.diff(entries.values[:MEMORY]) / np.sqrt(2)
            self.entries = Points(np.full(len(jitter), step - 1), level + jitter, entries.lines[: len(jitter)])
        self.dropped = 0
        self.trim()


def _medians(values: Floats, stride: int) -> Floats:
    """The median of each four values in a row."""
    low, high = np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:])
    return (np.maximum(low[:-2:stride], low[2::stride]) + np.minimum(high[:-2:stride], high[2::stride])) / 2
