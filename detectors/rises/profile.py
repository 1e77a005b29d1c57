"""The thresholds that decide what counts as a rise.

The size of a rise is the logarithm of a ratio, so 0.7 is a doubling. Thresholds are given as plain ratios, or as
multiples of the noise. `docs/detection.md` tells how well the defaults do, and how to measure a change.
"""

from __future__ import annotations

import math

from msgspec import Struct


class RiseProfile(Struct, frozen=True):
    """What counts as a rise in one sort of series. The defaults are for a training loss."""

    # Finding a jump. Its size must pass the sum of three margins.
    # The ratio that matters once it has lasted so many points. One hard batch can nearly double a loss, while in a
    # large, smooth run a lasting 2% has been fatal.
    ratios: tuple[tuple[int, float], ...] = ((1, 2), (2, 1.35), (4, 1.19), (8, 1.1), (16, 1.06), (32, 1.02))
    sigmas: float = 3.5  # of the noise at the rise's own resolution, for one entry; n in a row need 1/sqrt(n) of this
    # Of the noise of single points, as the order of the data moves averages harmlessly. It is less for a longer rise.
    point_sigmas: float = 1.75
    leap_ratio: float = 2.5  # after its level has leapt by this much, a series' earlier noise says nothing of it

    # Finding a climb: a rise above the lowest level in memory, however slow.
    climbs: bool = True
    climb_ratio: float = 1.05  # healthy runs swell by a few percent around their peak learning rate
    warm_up_ratio: float = 1.5  # for a series that had not fallen first: many rise by a third as they warm up
    climb_sigmas: float = 5  # more than for a jump, as the trough was picked for being low

    # Finding a blow-up: a loss far worse than it was untrained. This needs no calm stretch to compare with.
    blow_ups: bool = True
    record_ratio: float = 2.7  # over the highest recent point; wild but healthy losses beat their records by less
    opening_ratio: float = 2  # over the first points, for four in a row; start-up bumps are lower or shorter
    blow_up_moves: float = 1.5  # either must be passed by this many of the usual moves from point to point

    # Grading.
    routine_share: float = 0.25  # a jump is routine if several earlier ones reached this share of its size,
    routine_times: int = 4  # this many; fewer would let a few real spikes hide the next
    common_share: float = 0.75  # a brief jump is also routine if single points often reach this share of it,
    common_times: int = 6  # this often
    routine_ceiling: float = 1.65  # but none is routine at this many times the opening value
    saw_tooth_ratio: float = 2.5  # the largest rise that can be a mere swing, or the work of a restarted lr
    undoing_ratio: float = 2  # the largest that can be the undoing of a drop; a run that doubles has lost a real gain
    red_point_ratio: float = 2.5  # a lone point below this is yellow
    recurring_times: int = 3  # so is one after this many like it: the data has a rare kind of hard batch,
    recurring_ratio: float = 6  # unless it is this large
    noisy_sigma: float = 0.2  # in a loss this noisy, one or two points that stay below the opening loss are yellow
    red_ratio: float = 1  # any rise below this is yellow
    solved_share: float = 0.035  # of the opening loss: a rise that stays below this undoes next to no learning
    solved_ratio: float = 2  # the largest rise that is judged so against the highest first value, which may be wild
    mild_ratio: float = 1.5  # the most that a new epoch, or one hard batch in a moving mean, can explain
    window_points: int = 64  # more than a trainer's moving mean covers; theirs run from 10 to 50
    swing_times: float = 2  # a moving mean is red only for a rise this many times its largest recent swing
    lr_ratio: float = 1.25  # a learning rate that fell, and then grew, by less than this has not restarted

    # Far below its opening value a loss is solved, and ratios mean little. Under this share, differences are used.
    floor_share: float = 0.01

    def least_size(self, span: int) -> float:
        """The smallest size that matters when it lasts for so many points, or infinity if none does."""
        return min((math.log(ratio) for points, ratio in self.ratios if points <= span), default=math.inf)
