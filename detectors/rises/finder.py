"""Step 1: find where a series stands above its own earlier level, by enough to matter and by more than its noise.

There are three tests. A jump is a few entries in a row above the level just before them. A climb is a few above the
lowest level in memory. Both are looked for at every resolution. A blow-up is a loss far above where it began.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from ...series import Floats, Ints, Points
from ..window import Location
from .opening import EARLIEST, Opening
from .profile import RiseProfile
from .resolution import BLOCK, GAUSSIAN_MOVES, HISTORY, LEVEL, MEMORY, READY, Resolution, lowest_of

RESOLUTIONS = 6  # an entry of the coarsest stands for 1,024 points
RECORD = 16  # points that a record must beat; an incident before those no longer hides the next
YOUNG = 64  # points, after which a series has a past that the other tests can use
# With n points before it, a record needs this / n^1.5 more in size: 8,000x for the second point, 4x for the ninth.
FEW_POINTS = 8

Test = Literal["jump", "climb", "blow-up"]


class Rise(NamedTuple):
    """Some entries in a row that stand out."""

    test: Test
    at: int  # the index, in the batch, of the point that completes them
    resolution: int
    length: int  # how many they are
    entry: int  # the index of the first
    base_entry: int  # the index of the entry whose level they are compared with
    base: float  # that level, as a height
    size: float  # from there to the lowest of them
    noise: float

    @property
    def top(self) -> float:
        return self.base + self.size

    @property
    def span(self) -> int:
        """How many points they cover."""
        return self.length * BLOCK**self.resolution

    @property
    def reach(self) -> int:
        """How many points back the base was taken."""
        return (self.length + self.entry - self.base_entry + READY) * BLOCK**self.resolution


class Finder:
    """Holds a series at every resolution, and finds its rises."""

    def __init__(self, profile: RiseProfile, sensitivity: float) -> None:
        self.resolutions = [Resolution(BLOCK**index) for index in range(RESOLUTIONS)]
        self.opening = Opening(profile.floor_share)
        self._profile, self._sensitivity = profile, sensitivity

    def find(self, points: Points) -> list[Rise]:
        """The rises that these points complete, in order. Call `trim` when done with them."""
        entries, at = points, np.arange(len(points))
        rises: list[Rise] = []
        for index, resolution in enumerate(self.resolutions):
            if not len(at):
                break
            resolution.extend(entries, np.ascontiguousarray(at), self.opening.floor)
            entries, at = resolution.coarser()
            for count in (1, 2, 4) if index else (1, 2, 4, 8):
                rises += self._jumps(index, count)
            if self._profile.climbs:
                rises += self._climbs(index)
        if self._profile.blow_ups:
            rises += [*self._records(), *self._early_blow_ups()]
        return sorted(rises, key=lambda rise: (rise.at, rise.test == "climb", rise.span, rise.resolution))

    def trim(self) -> None:
        for resolution in self.resolutions:
            if len(resolution.at):
                resolution.trim()

    def rewind(self, step: int) -> None:
        """Go back to just before this step, so that a resumed run is compared with the run as it then was."""
        coarser = None
        for resolution in reversed(self.resolutions):
            resolution.rewind(step, coarser, self.opening.floor)
            coarser = resolution
        if len(self.resolutions[0].entries) < 2:  # it has begun again from nothing, as for a new fold
            self.opening = Opening(self._profile.floor_share)

    def onset(self, rise: Rise) -> Location:
        """Where a rise began: the point from which the series has, on balance, been part of the way up."""
        resolution = next(finest for finest in self.resolutions if rise.reach <= HISTORY * finest.width)
        stop = resolution.count(rise.at)
        heights = resolution.heights[max(0, stop - rise.reach // resolution.width) : stop]
        part_way = rise.base + min(rise.size / 2, max(rise.size / 6, 2 * rise.noise))
        votes = (heights - part_way).clip(-rise.size / 6, rise.size / 6)  # so that no blip draws the onset to itself
        return Location.of(resolution.entries, stop - 1 - int(votes[::-1].cumsum().argmax()))

    def _jumps(self, index: int, count: int) -> list[Rise]:
        profile, resolution = self._profile, self.resolutions[index]
        least = profile.least_size(count * resolution.width) / self._sensitivity
        first = max(resolution.old - count + 1, READY - resolution.dropped)
        lowest = lowest_of(resolution.heights[first:], count)
        sizes = lowest - resolution.levels[first : first + len(lowest)]
        if not len(sizes) or sizes.max() <= least:
            return []
        sigmas = profile.sigmas / math.sqrt(count * self._sensitivity)
        entries, sizes = first + np.flatnonzero(sizes > least), sizes[sizes > least]
        point_sigmas = profile.point_sigmas / math.sqrt(self._sensitivity) / (count * resolution.width) ** 0.25
        point_margin = point_sigmas * self._point_noise(index, count, entries)
        noise = resolution.noise.moves[entries]
        has_leapt = resolution.has_leapt(entries, math.log(profile.leap_ratio) + profile.climb_sigmas * noise)
        # The latest moves are costly to sort, so that is kept to the entries that could pass.
        likely = has_leapt | (sizes > least + sigmas * noise + point_margin)
        if not likely.any():
            return []
        entries, sizes, has_leapt = entries[likely], sizes[likely], has_leapt[likely]
        # A loss gets noisier as it nears zero, so the latest moves count too. After a leap, only they do.
        lately = resolution.recent_moves(entries, LEVEL)[:, LEVEL * 3 // 4] / GAUSSIAN_MOVES[0.75]
        since_leap = resolution.recent_moves(entries, READY)[:, READY // 2] / GAUSSIAN_MOVES[0.5]
        noise = np.where(has_leapt, since_leap, np.maximum(noise[likely], lately))
        found = sizes > least + sigmas * noise + np.where(has_leapt, 0, point_margin[likely])
        return self._rises("jump", index, count, entries[found], entries[found], sizes[found], noise[found])

    def _point_noise(self, index: int, count: int, entries: Ints) -> Floats:
        """The noise of single points before each of these rises, or as long before their ends as is in memory."""
        resolution, points = self.resolutions[index], self.resolutions[0]
        ends = points.old + resolution.at[entries + count - 1 - resolution.old] + 1
        return points.noise.moves[(ends - min(count * resolution.width, MEMORY)).clip(0)]

    def _climbs(self, index: int) -> list[Rise]:
        """Tests each block as it completes. Single points take part only until coarser resolutions have a past."""
        profile, resolution = self._profile, self.resolutions[index]
        stop = len(resolution.heights) if index else min(len(resolution.heights), MEMORY - resolution.dropped)
        first = max(resolution.old - (resolution.dropped + resolution.old) % BLOCK, READY)
        entries = np.arange(first, stop - BLOCK + 1, BLOCK)
        if not len(entries):
            return []
        least = max(math.log(profile.climb_ratio), profile.least_size(BLOCK * resolution.width)) / self._sensitivity
        heights = lowest_of(resolution.heights, BLOCK)[entries]
        padded = np.concatenate([np.full(MEMORY - 1, np.inf), resolution.levels])
        most = heights - lowest_of(padded, MEMORY)[entries]
        if most.max() <= least:
            return []
        sigmas, noise = profile.climb_sigmas / math.sqrt(self._sensitivity), resolution.noise
        likely = most > least  # the search for troughs is costly, so it is kept to the blocks that could pass
        entries, heights = entries[likely], heights[likely]
        troughs, sizes = _troughs(resolution.levels, entries, heights)
        # A long climb is itself counted as a swing, so the noise is taken before it, or else from the moves alone.
        before = np.where(troughs + resolution.dropped < 2 * READY, noise.moves[entries], noise.swings[troughs])
        usual = np.minimum(before, noise.swings[entries])
        had_fallen = resolution.levels[troughs] < resolution.levels[(troughs - READY).clip(0)]
        needed = np.where(had_fallen, least, max(least, math.log(profile.warm_up_ratio) / self._sensitivity))
        found = sizes > needed + sigmas * usual
        return self._rises("climb", index, BLOCK, entries[found], troughs[found], sizes[found], usual[found])

    def _records(self) -> list[Rise]:
        """Single points that are above the opening, and far above all the recent ones."""
        points = self.resolutions[0]
        entries = points.old + np.flatnonzero(points.heights[points.old :] > self.opening.highest())
        if not len(entries):
            return []
        padded = np.concatenate([np.full(RECORD, -np.inf), points.heights])
        beyond = points.heights[entries] + lowest_of(-padded, RECORD)[entries]
        beyond -= FEW_POINTS / (entries + points.dropped).clip(1) ** 1.5
        if not len(entries := self._far_beyond(entries, beyond, self._profile.record_ratio)):
            return []
        sizes = points.heights[entries] - points.levels[entries]
        return self._rises("blow-up", 0, 1, entries, entries, sizes, points.noise.moves[entries])

    def _early_blow_ups(self) -> list[Rise]:
        """Blocks of a young series that are well above its very first points."""
        points = self.resolutions[0]
        if points.dropped or points.old >= YOUNG:
            return []
        lowest, base = lowest_of(points.heights[:YOUNG], BLOCK), self.opening.highest(EARLIEST)
        entries = np.arange(max(points.old - BLOCK + 1, EARLIEST), len(lowest))
        if not len(entries := self._far_beyond(entries, lowest[entries] - base, self._profile.opening_ratio)):
            return []
        sizes, noise = lowest[entries] - base, points.noise.moves[entries]
        rises = self._rises("blow-up", 0, BLOCK, entries, np.zeros_like(entries), sizes, noise)
        return [rise._replace(base=base) for rise in rises]

    def _far_beyond(self, entries: Ints, sizes: Floats, ratio: float) -> Ints:
        """Those of these points whose sizes pass a ratio by more than the series usually moves."""
        least = math.log(ratio) / self._sensitivity
        if not (sizes > least).any():
            return entries[:0]
        return entries[sizes > least + self._profile.blow_up_moves * self.resolutions[0].noise.moves[entries]]

    def _rises(
        self, test: Test, index: int, count: int, entries: Ints, base_entries: Ints, sizes: Floats, noise: Floats
    ) -> list[Rise]:
        resolution = self.resolutions[index]
        places, bases = resolution.at[entries + count - 1 - resolution.old], resolution.levels[base_entries]
        columns = (column.tolist() for column in (places, entries, base_entries, bases, sizes, noise))
        return [Rise(test, at, index, count, *rest) for at, *rest in zip(*columns, strict=True)]


def _troughs(levels: Floats, entries: Ints, heights: Floats) -> tuple[Ints, Floats]:
    """For each of these entries, the lowest level in memory from which it has climbed, and by how much."""
    earlier = (entries[:, None] - np.arange(0, MEMORY, BLOCK)).clip(READY)  # newest first
    sizes = heights[:, None] - levels[earlier]
    sizes[np.maximum.accumulate(-sizes, axis=1) > sizes / 2] = 0  # it has been far higher since: this is a fall
    return earlier[np.arange(len(entries)), sizes.argmax(axis=1)], sizes.max(axis=1)
