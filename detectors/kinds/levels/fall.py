"""Measures how far a series has fallen from its best, and whether chance could have taken it there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...trend import LEVEL, Trend, noise, onset, running_medians
from ...window import median

FEWEST_BEFORE = 4  # entries before a fall, from which to tell the series' scatter
FEW = 8  # a scatter that was measured on this many entries counts double, as it may be small by luck
PLAIN_SIGMAS = 20  # a sudden fall this far out of the scatter needs no more evidence
DISTINCT = 8  # different values from which the scatter can be told
FIRST_REWARDS = 12  # entries that are often means of a few episodes only, and so no level to fall from
LEARNED = 0.6  # share of a fall that a run must have gained before, to have learned
WALK_SIGMAS = 4  # times as far as a random walk with the same moves would go in the same time
LOCAL_SIGMAS = 4  # a reward gets noisier as it grows, so its noise over the whole run is too little
LAG = 4
WANDERS = 1.6  # noise moves as far in `LAG` entries as in one, and a moving mean at least twice as far


class Fall(NamedTuple):
    """The latest entries against the best earlier ones. Higher is better."""

    best: float
    level: float
    high: float  # four in five of the latest entries are at or under this
    gain: float  # from its lowest level before the best
    first_entry: int
    dip: float  # the deepest that it had come back from, in stretches of the same length

    @property
    def depth(self) -> float:
        return self.best - self.level


def measure(trend: Trend, count: int) -> Fall | None:
    """Compare the last `count` entries with the best earlier stretch of that length, if there is one."""
    values, width = trend.values, max(count, LEVEL)
    earlier, latest = values[:-count], sorted(values[-count:])
    if len(earlier) < width:
        return None
    levels = trend.levels[: len(earlier)] if width == LEVEL else running_medians(earlier, width)
    best, level = max(levels[width - 1 :]), median(latest)
    best_entry = levels.index(best, width - 1)
    since = best_entry + 1 - width
    first_entry = since + onset(values[since:], best - (best - level) / 4)
    gain, dips = best - min(trend.levels[: best_entry + 1]), _depths(levels[width - 1 : first_entry])
    return Fall(best, level, latest[int(0.8 * count)], gain, first_entry, max(dips, default=0.0))


def scatter(before: Sequence[float]) -> float:
    """How far the entries before a fall strayed by themselves, as a standard deviation, erring on the high side.

    It is taken from how far they sank below their best so far. Learning adds nothing to that, at whatever pace, while
    the wandering of a moving mean does, though its steps are small.
    """
    if len(before) < FEWEST_BEFORE:
        return math.inf
    recent = before[-max(len(before) // 2, FEWEST_BEFORE) :]
    sinking = _quantile(sorted(_depths(recent)), 0.9)
    # In a mean of rare successes, to lose one of them is a whole step down.
    tick = min((abs(after - before) for before, after in pairwise(before) if after != before), default=0.0)
    return max(sinking / 2.5, tick / 2) * (1 + FEW / len(before))  # 2.5 sigma, in a dozen Gaussian values


def _depths(values: Sequence[float]) -> list[float]:
    """How far each value is below the best so far."""
    return [best - value for best, value in zip(accumulate(values, max), values, strict=True)]


def _quantile(ordered: Sequence[float], share: float) -> float:
    """For a few values, and a share under 1. numpy's would add 6 ms to every start."""
    index, rest = divmod(share * (len(ordered) - 1), 1)
    return ordered[int(index)] * (1 - rest) + ordered[int(index) + 1] * rest


def _wanders(values: Sequence[float]) -> bool:
    """Whether neighbours share their noise, as in a moving mean, or a value that is printed several times."""
    return noise(values, LAG) >= WANDERS * noise(values)


def is_dead(values: Sequence[float], fall: Fall, count: int) -> bool:
    """Whether a series that used to vary is stuck on its worst value, as that of a model which always answers alike."""
    before = values[: fall.first_entry][-2 * FEW :]
    repeats = sum(after == earlier for earlier, after in pairwise(before))
    return len(set(values[-count:])) == 1 and repeats < len(before) / 4 and values[-1] <= min(before)


def began(trend: Trend, fall: Fall) -> int:
    """The entry from which the series has stayed down. It may have been down before, and back near its best since."""
    line = fall.best - fall.depth / 4
    last_high = max((entry for entry, level in enumerate(trend.levels) if level >= line), default=0)
    since = max(fall.first_entry, last_high + 1 - LEVEL)
    return since + onset(trend.values[since:], line)


def had_learned(values: Sequence[float], fall: Fall) -> bool:
    """Whether most of what the series has lost is what it had gained since its opening."""
    opening = median(values[: max(1, min(fall.first_entry // 5, FEW))])
    return fall.best - opening > LEARNED * fall.depth


def has_only_slid(levels: Sequence[float], fall: Fall) -> bool:
    """Whether a series was best at its very start and has fallen bit by bit, as a loss under a score's name does."""
    steepest = max(before - after for before, after in zip(levels, levels[LEVEL - 1 :], strict=False))
    opening = max(levels[:LEVEL])  # the best long stretch of a slide is already well down it
    return fall.best - opening < fall.depth / 10 and steepest < (opening - fall.level) * 2 / 3


def _outruns_chance(trend: Trend, fall: Fall) -> bool:
    """Whether a moving mean went down faster than its own moves would carry it, which grows as the root of the time."""
    top = max((entry for entry, level in enumerate(trend.levels) if level >= fall.best - fall.depth / 10), default=0)
    since = trend.levels[top:]
    taken = next((entry for entry, level in enumerate(since) if level <= fall.level + fall.depth / 10), len(since))
    move = math.sqrt(2) * noise(trend.values[: fall.first_entry])
    return fall.depth > WALK_SIGMAS * move * math.sqrt(taken)


def _stands_out_locally(trend: Trend, fall: Fall) -> bool:
    """Whether the best was a level and no lucky peak, and the fall is clear of the noise that the series has by now."""
    held = sum(level >= fall.best - fall.depth / 4 for level in trend.levels[: fall.first_entry])
    return held > LEVEL and fall.depth > LOCAL_SIGMAS * noise(trend.values[max(0, fall.first_entry - 2 * FEW) :])


def is_beyond_doubt(trend: Trend, fall: Fall, count: int, sigma: float, is_reward: bool) -> bool:
    """Whether a clear fall rests on enough values. A reward's must also be more than a moving mean does by itself."""
    values, before = trend.values, trend.values[: fall.first_entry]
    is_sudden = len(before) >= max(DISTINCT, len(values) / 2)  # it had held for longer than it has been falling
    if is_sudden and fall.depth > PLAIN_SIGMAS * sigma:
        return True
    if len(set(before)) < min(DISTINCT, len(before) * 2 / 3):  # the same few values, each printed many times
        return False
    if not _stands_out_locally(trend, fall):
        return False
    if not is_reward:
        return True
    if len(before) < FIRST_REWARDS:
        return False
    return not _wanders(values[:-count]) or _outruns_chance(trend, fall)
