"""Finds where a series stands above its own earlier level, at every time scale.

The series is viewed at several scales, each with a quarter as many entries as the one below. The same tests run at
each: are the last few entries all above the level just before them (a jump), or above the lowest level in memory
(a drift), by enough to matter and by far more than the noise? Sizes are log ratios.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...series import Floats, Ints, Points
from ..window import Location
from .resolution import BLOCK, MEMORY, READY, Scale

SCALES = 6  # an entry of the coarsest stands for 1,024 points

SIGMAS = 6.0  # how far out of the noise one entry must be; several in a row need less
DRIFT_SIGMAS = 8.0  # more for a drift, as its trough was picked for being low
DRIFT = 0.05  # healthy runs swell by a few percent around their peak learning rate
VISIBLE = 1.75  # a rise must also be this many bands of single points, as the order of the data moves averages,
PLAIN = 0.4  # or this large
STEEP = 0.9  # a larger rise than this is no saw-tooth, and leaves the series with another noise
RUNAWAY = 3.5  # a drift this large (33x) needs no healthy stretch to compare with


class Rise(NamedTuple):
    """Some entries in a row that stand out."""

    at: int  # the index, in the batch, of the point that completes them
    span: int  # how many points they cover
    reach: int  # how many points back the base was taken
    scale: int
    base: float  # the level before
    value: float  # the lowest of them
    size: float
    noise: float  # at its own scale
    band: float  # of single points
    drift: bool
    aftershock: bool  # it stands out only from the few entries since a leap

    @property
    def peak_scale(self) -> int:
        """The top of a sudden rise is its highest point. On a slow one, that would only be noise."""
        return self.scale if self.drift or self.scale > 1 else 0


class Rises:
    """`needed(span)` is the smallest size that matters when it lasts for so many points."""

    def __init__(self, needed: Callable[[int], float], sensitivity: float, strictness: float, drifts: bool) -> None:
        self.scales = [Scale() for _ in range(SCALES)]
        counts = [(1, 2, 4, 8), *[(1, 2, 4)] * (SCALES - 1)]  # of entries in a row, at each scale
        self._tests = [[(n, needed(n * BLOCK**i) / sensitivity) for n in counts[i]] for i in range(SCALES)]
        self._least = [min(size for _, size in tests) for tests in self._tests]
        self._sensitivity, self._drifts = sensitivity, drifts
        self._strictness, self._floor = strictness / sensitivity**0.5, 1.0

    def feed(self, points: Points, floor: float) -> list[Rise]:
        """The rises that these points complete, in order. Call `trim` when done with them."""
        entries, at, found, self._floor = points, np.arange(len(points)), [], floor
        for index, scale in enumerate(self.scales):
            if not len(at):
                break
            scale.extend(entries, at, floor)
            found += self._jumps(index)
            entries, at = scale.coarser()
            if self._drifts and len(at):
                found += self._drift(index)
        return sorted(found, key=lambda rise: (rise.at, rise.drift, rise.span, rise.scale))

    def trim(self) -> None:
        for scale in self.scales:
            if len(scale.at):
                scale.trim()

    def rewind(self, step: int) -> None:
        """Go back to just before this step, so that a resumed run is compared with the run as it then was."""
        coarser = None
        for scale in reversed(self.scales):
            scale.rewind(step, coarser)
            coarser = scale

    def recent(self, rise: Rise) -> Points:
        """The points in memory when a rise was complete."""
        stop = self.scales[0].count(rise.at)
        return self.scales[0].entries[max(0, stop - MEMORY) : stop]

    def onset(self, rise: Rise) -> Location:
        """Where a rise began: the point from which the series has, on balance, been part of the way up."""
        index = next((i for i in range(rise.scale) if rise.reach <= MEMORY * BLOCK**i), rise.scale)
        scale = self.scales[index]
        stop = scale.count(rise.at)
        heights = scale.height[max(0, stop - rise.reach // BLOCK**index) : stop]
        excess = heights - np.arcsinh(rise.base / self._floor) - min(rise.size / 2, max(rise.size / 6, 2 * rise.noise))
        # Clipped, so that no blip on the way draws the onset to itself.
        balance = excess.clip(-rise.size / 6, rise.size / 6)[::-1].cumsum()
        return Location.of(scale.entries, stop - 1 - int(balance.argmax()))

    def _jumps(self, index: int) -> Iterator[Rise]:
        scale = self.scales[index]
        start = max(scale.old - READY - 1, 0)
        lowest = scale.height[start:]  # of each `count` entries in a row
        most = scale.height[scale.old :].max() - scale.level[start:].min()
        for count, needed in self._tests[index] if most > self._least[index] else ():
            if count > 1:
                lowest = np.minimum(lowest[: -count // 2], lowest[count // 2 :])
            if needed < most:
                first = max(scale.old - count, READY - scale.dropped)
                heights = lowest[first - start :]
                sizes = heights - scale.level[first : first + len(heights)]
                if len(large := (sizes > needed).nonzero()[0]):
                    yield from self._judge(index, count, large + first, large + first, sizes[large], drift=False)

    def _drift(self, index: int) -> Iterator[Rise]:
        """Tests each block as it completes. Single points take part only until coarser scales have a history."""
        scale = self.scales[index]
        stop = len(scale.height) if index else min(len(scale.height), MEMORY - scale.dropped)
        entries = np.arange(scale.old - (scale.dropped + scale.old) % BLOCK, stop - BLOCK + 1, BLOCK)
        if not len(entries):
            return
        heights = np.minimum.reduceat(scale.height[: entries[-1] + BLOCK], entries)
        most = heights - _running_min(scale.level[: entries[-1] + 1], MEMORY)[entries]
        needed = max(DRIFT / self._sensitivity, self._least[-1])
        if most.max() <= needed:
            return
        likely = most > max(needed, min(DRIFT_SIGMAS * self._strictness * scale.least_noise(), RUNAWAY))
        if not likely.any():
            return
        entries, heights = entries[likely], heights[likely]
        back = (entries[:, None] - np.arange(0, MEMORY, BLOCK)).clip(0)
        levels = scale.level[back]
        sizes = heights[:, None] - levels
        fallen = np.maximum.accumulate(-sizes, axis=1) > sizes / 2  # it has been far higher since then
        warming_up = (levels >= scale.level[(back - READY).clip(0)]) & (sizes < RUNAWAY)
        sizes[fallen | warming_up] = 0
        troughs, sizes = back[np.arange(len(entries)), sizes.argmax(axis=1)], sizes.max(axis=1)
        if len(large := (sizes > needed).nonzero()[0]):
            yield from self._judge(index, BLOCK, entries[large], troughs[large], sizes[large], drift=True)

    def _judge(self, index: int, count: int, entries: Ints, bases: Ints, sizes: Floats, drift: bool) -> Iterator[Rise]:
        """Which of these large enough rises stand out from the noise."""
        scale, points, span = self.scales[index], self.scales[0], count * BLOCK**index
        sigmas = (DRIFT_SIGMAS if drift else SIGMAS * count**-0.25) * self._strictness
        at = scale.at[0] + (entries + count - 1 - scale.old) * BLOCK**index  # negative for one from the last batch
        noise = scale.noise(entries)
        if drift:  # a long climb counts as a swing, so look before it too
            noise = np.where(bases + scale.dropped < 2 * READY, noise, np.minimum(noise, scale.noise(bases)))
        clear = sizes > sigmas * noise
        band = np.zeros(len(sizes))
        if clear.any():
            band[clear] = points.band(points.old + at[clear] + 1 - min(span, MEMORY))
            clear &= sizes > np.minimum(PLAIN, VISIBLE * band) * self._strictness
        clear |= drift & (sizes > RUNAWAY) & (scale.level[bases] > 1)
        aftershock = np.zeros_like(clear)
        if not (index or drift):
            fresh = scale.leapt(entries, STEEP)
            aftershock = ~clear & (sizes > sigmas * fresh)
            noise = np.where(aftershock, fresh, noise)
        news = clear | aftershock
        # Of a stretch of entries that stand out, only the first and those that go clearly higher say anything new.
        news[1:] &= ~(clear[:-1] & (np.diff(entries) == 1) & (sizes[1:] < sizes[:-1] * 1.1))
        for i in (news & (at >= 0)).nonzero()[0].tolist():
            size, level = float(sizes[i]), float(scale.level[bases[i]])
            if count <= 2 and scale.is_common(int(entries[i]), size):
                continue
            if size > STEEP or not scale.rebounds(int(bases[i]), level + size):
                base, value = (self._floor * np.sinh([level, level + size])).tolist()
                reach = span + (int(entries[i] - bases[i]) + READY) * BLOCK**index
                where = (int(at[i]), span, reach, index)
                yield Rise(*where, base, value, size, float(noise[i]), float(band[i]), drift, bool(aftershock[i]))


def _running_min(values: Floats, width: int) -> Floats:
    """The least of each value and those before it, `width` in all, which is a power of two."""
    lowest = values.copy()
    for power in range(width.bit_length() - 1):
        lowest[1 << power :] = np.minimum(lowest[1 << power :], lowest[: -(1 << power)])
    return lowest
