"""KL, entropy, a length or a lesser loss explodes or collapses, far beyond the run's own trend."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np
from msgspec.structs import replace

from ....series import Batch, Points
from ....series.roles import Role, is_adversarial, is_critic
from ...alert import Alert
from ...base import Now
from ...narrative.findings.metrics import RanAway
from ...settings import AlertSettings
from ...trend import LEVEL, noise, onset
from .base import LevelDetector

REACHES = (8, 16, 32, 64, 128)  # entries within which the move may have happened
TREND = 3  # times as far as the series went in the same stretch before
SIGMAS = 5
TINY = 1e-8  # stands for zero, which has no logarithm


class Limits(NamedTuple):
    """The moves that matter in one direction, as factors."""

    direction: int  # 1 for an explosion, -1 for a collapse
    yellow: float
    red: float
    red_above: float = 0.0  # an explosion that ends under this value is only yellow, and under a tenth of it nothing
    reach: int = REACHES[-1]  # a move that takes more entries than this is the run's own course
    from_start: bool = False  # twice the red move, in logarithms, counts even with no earlier trend to compare with


class Runaway(LevelDetector):
    """One mechanism for both directions, on the logarithm of the series. A subclass gives a role its limits."""

    limits: ClassVar[tuple[Limits, ...]] = ()

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self._limits = self.limits
        self._opened: tuple[Limits, float] | None = None  # the open alert's limits, and the level before it
        self._furthest = 0.0  # that it has gone since

    def scaled(self, points: Points) -> Points:
        return Points(points.steps, np.log(np.abs(points.values) + TINY), points.lines)

    def look(self, batch: Batch) -> None:
        if self._opened:
            limits, base = self._opened
            if self._size(limits, base) < self._needed(limits.yellow) / 2:
                self.recover()
            elif self._size(limits, base) > self._furthest:
                self._raise(batch, limits, base)
            return
        for limits in self._limits:
            if (base := self._base(limits)) is not None:
                self._raise(batch, limits, base)
                return

    def alerts(self, now: Now) -> Iterator[Alert]:
        """A move that came with a clear gain in reward is the policy learning, such as to stop sooner: only yellow."""
        rewards = [now.tallies[name] for name in now.roles.watched_as(Role.REWARD)[:1] if name in now.tallies]
        for alert in self.kept():
            is_learning = any(
                reward.improved_between(alert.start_step or 0, alert.raised_step or 0) for reward in rewards
            )
            yield replace(alert, severity="warning") if is_learning else alert

    def recover(self) -> None:
        super().recover()
        self._opened = None

    def _needed(self, factor: float) -> float:
        return math.log(factor) / self.settings.sensitivity

    def _size(self, limits: Limits, base: float) -> float:
        return (self.trend.level - base) * limits.direction

    def _is_red(self, limits: Limits, base: float) -> bool:
        return self._size(limits, base) > self._needed(limits.red) and math.exp(self.trend.level) > limits.red_above

    def _base(self, limits: Limits) -> float | None:
        """The level from which the series has run away, if it has."""
        levels, level = self.trend.levels, self.trend.level
        if len(levels) < 2 * LEVEL or math.exp(level) < limits.red_above / 10:
            return None
        needed = self._needed(limits.yellow)
        for reach in REACHES:
            at = len(levels) - 1 - reach
            if reach > limits.reach or at < 2 * LEVEL:
                break
            if (level - levels[at]) * limits.direction > needed and self._stands_out(limits, at, reach):
                return levels[at]
        is_early = limits.from_start and len(levels) <= 4 * LEVEL
        return levels[2] if is_early and self._size(limits, levels[2]) > 2 * self._needed(limits.red) else None

    def _stands_out(self, limits: Limits, at: int, reach: int) -> bool:
        """Whether the move since an entry is beyond the series' noise, its earlier range and its earlier trend."""
        levels, direction = self.trend.levels, limits.direction
        size = self._size(limits, levels[at])
        if size < SIGMAS * noise(self.trend.values[max(0, at - 8 * LEVEL) : at + 1]):
            return False
        extreme = max(level * direction for level in levels[LEVEL - 1 : at + 1])
        if self.trend.level * direction - extreme < size / 2:
            return False  # it has been nearly as far before
        since = max(at - reach, LEVEL - 1)
        moved = (levels[at] - levels[since]) * direction
        # A fall by equal amounts ends in ever larger ratios, so it is carried on in plain units, and a rise in ratios.
        so_far, further = (moved, size) if direction > 0 else (math.expm1(moved), -math.expm1(-size))
        return further > TREND * so_far * reach / (at - since)

    def _raise(self, batch: Batch, limits: Limits, base: float) -> None:
        heights = [-value * limits.direction for value in self.trend.values]
        start = onset(heights, -base * limits.direction - self._size(limits, base) / 4)
        self._opened, self._furthest = (limits, base), self._size(limits, base)
        finding = RanAway(_plain(base), _plain(self.trend.level), None)
        kind = "divergence" if limits.direction > 0 else "collapse"
        self.report(batch, kind, "critical" if self._is_red(limits, base) else "warning", start, finding)


def _plain(height: float) -> float:
    value = math.exp(height) - TINY
    return value if value > TINY / 1000 else 0.0


class KlRunaway(Runaway):
    """KL starts at zero and grows a hundredfold in a healthy run. About one nat a token is a different policy."""

    roles = (Role.KL,)
    limits = (Limits(1, yellow=10, red=20, red_above=1.0),)


class EntropyRunaway(Runaway):
    """A healthy policy's entropy falls tenfold as it learns, so only a sudden and deep fall counts."""

    roles = (Role.ENTROPY,)
    limits = (Limits(1, yellow=3, red=5, red_above=2.0, from_start=True), Limits(-1, 10, 30, reach=16, from_start=True))

    _is_signed = False

    def scaled(self, points: Points) -> Points:
        """Once below zero it is minus the entropy, or that of continuous actions, and its ratios mean nothing."""
        signed = np.logical_or.accumulate(points.values < 0) | self._is_signed
        self._is_signed |= bool(signed.any())
        return super().scaled(points[~signed])


class LengthRunaway(Runaway):
    """Completions grow several times longer as a model learns to reason, but over hundreds of steps."""

    roles = (Role.LENGTH,)
    limits = (Limits(1, yellow=3, red=4, reach=32), Limits(-1, yellow=2.5, red=8, reach=32, from_start=True))


class TermRunaway(Runaway):
    """A loss that is not the objective may rise in a healthy run, but not by orders of magnitude."""

    roles = (Role.TERM,)
    limits = (Limits(1, yellow=20, red=50),)

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        if is_critic(metric):  # it grows with the square of the returns
            self._limits = (Limits(1, yellow=1000, red=10_000),)
        elif is_adversarial(metric):  # a sudden doubling is one side winning
            self._limits = (Limits(1, yellow=1.8, red=50, reach=16), *self.limits)

    def scaled(self, points: Points) -> Points:
        return super().scaled(points[points.values > 0])  # zero is a term that is not switched on yet


class ValidationRunaway(TermRunaway):
    """Only yellow: the weights may be sound while the evaluation is not, as with stale batch-norm statistics."""

    roles = (Role.VAL_LOSS,)
    limits = (Limits(1, yellow=20, red=math.inf),)

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self._limits = self.limits
