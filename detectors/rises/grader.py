"""Step 2: say whether a rise matters. Every reason to play one down is here."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from itertools import compress
from typing import NamedTuple

import numpy as np

from ...series import Floats, Ints
from ..alert import Severity
from ..narrative.findings.loss import Cause
from ..window import Location, Mask
from .finder import Finder, Rise
from .opening import EARLIEST
from .profile import RiseProfile
from .resolution import BLOCK, HISTORY, LEVEL, MEMORY, READY, Resolution, lowest_of
from .schedule import RunSchedule


class Grade(NamedTuple):
    """How bad a rise is."""

    severity: Severity
    cause: Cause | None = None  # what the run did that explains it


def unusual(rises: list[Rise], finder: Finder, profile: RiseProfile) -> list[Rise]:
    """Those of a batch's rises that are more than the way that this series goes. That holds for any sort of series."""
    if not rises:
        return []
    ceiling = finder.opening.highest() + math.log(profile.routine_ceiling)
    # A series with a rhythm has thousands of jumps, so those of one resolution and length are looked at together.
    alike: dict[tuple[int, int], list[Rise]] = defaultdict(list)
    for rise in rises:
        if rise.test == "jump" and rise.top <= ceiling:
            alike[rise.resolution, rise.length].append(rise)
    routine = {jump for jumps in alike.values() for jump in compress(jumps, _are_routine(jumps, finder, profile))}
    return [rise for rise in rises if rise not in routine and not _is_its_course(rise, finder, profile, ceiling)]


def _are_routine(jumps: list[Rise], finder: Finder, profile: RiseProfile) -> Mask:
    """Which of these jumps, all of one resolution and length, the series has often made before."""
    one, points = jumps[0], finder.resolutions[0]
    entries, sizes = np.array([jump.entry for jump in jumps]), np.array([jump.size for jump in jumps])
    times = _times_before(finder.resolutions[one.resolution], entries, one.length, sizes * profile.routine_share)
    are_routine = times >= profile.routine_times
    if one.span > READY or are_routine.all():
        return are_routine
    # Where batches are of two sorts, as with mixup, a few of the harder sort will come in a row now and then.
    first_points = points.old + np.array([jump.at for jump in jumps]) + 1 - one.span
    return are_routine | (_times_before(points, first_points, 1, sizes * profile.common_share) >= profile.common_times)


def _is_its_course(rise: Rise, finder: Finder, profile: RiseProfile, ceiling: float) -> bool:
    """Whether a rise is part of a saw-tooth or of warming up."""
    if rise.test == "blow-up":
        return False
    is_small = rise.size < math.log(profile.undoing_ratio)
    if is_small and _undoes_a_drop(rise, finder.resolutions[rise.resolution], ceiling):
        return True
    return _is_warming_up(rise, finder, profile)


def _is_warming_up(rise: Rise, finder: Finder, profile: RiseProfile) -> bool:
    """Whether a young series was already rising from its opening, and has not got far."""
    is_young = rise.entry + finder.resolutions[rise.resolution].dropped < 2 * READY
    opening = finder.opening.highest(EARLIEST)
    return is_young and rise.base > opening and rise.top < opening + math.log(profile.warm_up_ratio)


def _undoes_a_drop(rise: Rise, resolution: Resolution, ceiling: float) -> bool:
    """Whether the series fell sharply just before, from about where it is now, as at the start of an epoch.

    A drop from above the ceiling was the end of an incident, and to undo it is a relapse.
    """
    first = max(rise.base_entry - 4 * LEVEL, READY - resolution.dropped)
    levels = resolution.levels[first : rise.base_entry + 1]
    earlier, before, after = levels[: -2 * READY], levels[READY:-READY], levels[2 * READY :]
    is_sharp = before - after > np.maximum(rise.size / 2, 2 * np.abs(earlier - before))
    return bool((is_sharp & (before < ceiling) & (rise.top < before + rise.size / 2)).any())


def _times_before(resolution: Resolution, entries: Ints, count: int, sizes: Floats) -> Ints:
    """In how many stretches of eight before each of these entries there was a jump of its size, by `count` in a row."""
    # The last two entries may be the beginning of this jump, and the first few of a series have no level yet.
    starts = entries[:, None] - 2 - np.arange(READY, HISTORY, READY)
    is_known = starts + resolution.dropped >= BLOCK
    if not is_known[-1, 0]:
        return np.zeros_like(entries)
    first, stop = max(0, int(starts[0, -1])), int(entries[-1]) + READY
    lowest = lowest_of(resolution.heights[first : stop + count], count)
    largest = -lowest_of(resolution.levels[first : first + len(lowest)] - lowest, READY)
    return (is_known & (largest.take(starts - first, mode="clip") > sizes[:, None])).sum(axis=1)


def _is_moving_mean(heights: Floats) -> bool:
    """Noise moves as far in four points as in one, and a moving mean twice as far. Bends leave the trend out."""
    if len(heights) < 6 * READY:  # too few to tell
        return False
    bends = (np.abs(heights[: -2 * lag] - 2 * heights[lag:-lag] + heights[2 * lag :]) for lag in (1, 4))
    near, far = (np.sort(bend)[len(bend) // 2] for bend in bends)
    return bool(far > 1.6 * near)


def _largest_swing(heights: Floats) -> float:
    """The furthest that these heights went up and came down again."""
    lowest_before, lowest_after = np.minimum.accumulate(heights), np.minimum.accumulate(heights[::-1])[::-1]
    return float((heights - np.maximum(lowest_before, lowest_after)).max())


class LossGrader:
    """Grades the rises of a training loss, which are red unless something explains them."""

    def __init__(self, finder: Finder, profile: RiseProfile, sensitivity: float) -> None:
        self.schedule = RunSchedule()
        self._finder, self._profile = finder, profile
        self._red_point_size = math.log(profile.red_point_ratio) / sensitivity
        self._sudden_sizes: deque[float] = deque(maxlen=8)  # of the latest jumps from one point to the next

    def grade(self, rise: Rise, place: Location) -> Grade | None:
        """The grade of a rise that was complete at this place. None dismisses it."""
        profile, opening = self._profile, self._finder.opening
        value = opening.value(rise.top)
        if opening.is_below(value, profile.floor_share) or self._is_noise_round_zero(rise):
            return None
        cause = self._cause(rise, place)
        if cause == "weight" and rise.top < opening.highest():
            return None
        if cause == "lr restart" and rise.size < math.log(profile.saw_tooth_ratio):
            return None
        if cause or self._is_slight(rise) or self._is_hard_batch(rise) or self._is_swing_of_a_mean(rise):
            return Grade("warning", cause)
        return Grade("critical")

    def _is_slight(self, rise: Rise) -> bool:
        """Whether a rise is small in itself, or beside what the run has learned."""
        profile, opening = self._profile, self._finder.opening
        value = opening.value(rise.top)
        if rise.size < math.log(profile.red_ratio) or opening.is_below(value, profile.solved_share):
            return True
        is_far_down = not opening.signed and value < profile.solved_share * opening.value(opening.highest())
        return is_far_down and rise.size < math.log(profile.solved_ratio)

    def _is_noise_round_zero(self, rise: Rise) -> bool:
        """Whether the loss keeps changing sign, as a policy loss does, and the rise is within its earlier swings."""
        if not self._finder.opening.signed:
            return False
        points = self._finder.resolutions[0]
        before = points.heights[: points.count(rise.at)][-MEMORY:]
        crossings = np.count_nonzero(np.diff(before > 0))
        return bool(crossings > len(before) / 8 and rise.top < -before.min())

    def _is_swing_of_a_mean(self, rise: Rise) -> bool:
        """Whether a moving mean has lately swung nearly as far. Its small moves hide how much it wanders."""
        if rise.span > MEMORY or rise.size > math.log(self._profile.saw_tooth_ratio):
            return False
        points = self._finder.resolutions[0]
        stop = points.count(rise.at) - rise.span
        before = points.heights[:stop][-2 * MEMORY :]
        # A mean cannot leap for one point and come back, so that is no swing.
        return _is_moving_mean(before) and rise.size < self._profile.swing_times * _largest_swing(lowest_of(before, 2))

    def _is_hard_batch(self, rise: Rise) -> bool:
        """Whether a rise may be only a hard batch or two. If it goes on, it is graded again."""
        if rise.span == 1 and (self._has_recurred(rise) or rise.size < self._red_point_size):
            return True
        is_below_opening = rise.top < self._finder.opening.highest()
        if rise.span <= 2 and rise.noise > self._profile.noisy_sigma and is_below_opening:
            return True
        # In a moving mean one hard batch lifts a whole window of points at once, so lasting that long is no evidence.
        if rise.span >= self._profile.window_points or rise.size > math.log(self._profile.mild_ratio):
            return False
        points = self._finder.resolutions[0]
        stop = points.count(rise.at)
        leap = np.diff(points.heights[max(0, stop - self._profile.window_points) : stop]).max()
        return leap > rise.size / 2 and _is_moving_mean(points.heights[: stop - rise.span][-MEMORY:])

    def _has_recurred(self, rise: Rise) -> bool:
        """Notes a one-point jump, and says whether the run has had several like it, however long ago."""
        if rise.test != "jump" or rise.size > math.log(self._profile.recurring_ratio):
            return False
        alike = sum(size * self._profile.mild_ratio > rise.size for size in self._sudden_sizes)
        if self._finder.resolutions[0].heights[rise.entry - 1] < rise.base + rise.size / 2:
            self._sudden_sizes.append(rise.size)
        return alike >= self._profile.recurring_times

    def _cause(self, rise: Rise, place: Location) -> Cause | None:
        """What the run changed on purpose since the base of a rise, if that can account for its size."""
        opening, points = self._finder.opening, self._finder.resolutions[0]
        if opening.is_running_sum(opening.value(rise.top), points.dropped + points.count(rise.at)):
            return "running sum"
        steps = self._finder.resolutions[rise.resolution].entries.steps
        base_step = int(steps[max(rise.base_entry - READY, 0)])
        for name in self.schedule.weights:
            _, weights = self.schedule.split(name, base_step, place)
            # A term grows with its weight, and the others as they give way to it: together, by at most its square.
            if len(weights) and weights[-1] > max(weights.min(), 0) * math.exp(min(rise.size / 2, 30)):
                return "weight"
        old_rates, rates = self.schedule.split("lr", base_step, place)
        if len(rates) and rise.top < self._finder.opening.highest():
            highest_before = np.concatenate([old_rates, rates[: rates.argmin() + 1]]).max()
            if min(highest_before, rates[-1]) > self._profile.lr_ratio * rates.min():
                return "lr restart"
        # A mean over the epoch so far is as noisy as one batch when the epoch is new. If more
        # than one began, the log has a point to an epoch or few, and no such mean.
        _, epochs = self.schedule.split("epoch", base_step, place)
        if rise.size < math.log(self._profile.mild_ratio) and rise.span <= READY and len(epochs) == 2:
            return "new epoch"
        return None
