"""A reward or a result has lost most of what it had gained, and stays down."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ....series import Batch, Points
from ....series.roles import Role, sense
from ...alert import Severity
from ...narrative.findings.metrics import Declined
from ...settings import AlertSettings
from ...trend import LEVEL, noise, onset, running_medians
from ...window import median
from .base import LevelDetector


class Span(NamedTuple):
    """One test of the latest entries. The longer a fall has lasted, the less deep and clear it needs to be."""

    entries: int
    share: float  # of the stake that must be lost for red
    sigmas: float  # by which the fall must stand out from the noise of single entries


SPANS = (Span(4, 0.7, 6.0), Span(12, 0.6, 3.5), Span(32, 0.5, 2.5))
WARNING_SHARE = 0.5
RECOVERED_SHARE = 0.3
# The stake is what the run had gained, but no less than this share of its best: one that began near its best has
# gained nothing, and still has much to lose. An error has no upper bound, and must about double.
LEAST_STAKE = {1: 0.5, -1: 1.5}
SMALLEST_RESULT = 0.03  # an accuracy or mAP that never passed this had nothing to lose
DEEPER = 1.5  # times the deepest dip that the run has come back from; some runs swing widely all the time
NEARBY = 24  # entries from which the noise is taken, round the best and at the end
SMOOTH = 1.7  # noise moves as far in four entries as in one, and a moving mean two to four times as far


class Fall(NamedTuple):
    """How far the latest entries stand below the best earlier ones. Higher is better."""

    best: float
    best_entry: int
    level: float
    stake: float
    had_gained: bool

    @property
    def depth(self) -> float:
        return self.best - self.level


class Decline(LevelDetector):
    """Works on the series times its good direction, so that a rising error is a decline too."""

    roles = (Role.REWARD, Role.RESULT)

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self._sign = good or 1
        self._is_fraction = self._sign > 0 and sense(metric).role is Role.RESULT
        self._fall: Fall | None = None  # of the open alert, at its deepest

    def scaled(self, points: Points) -> Points:
        return Points(points.steps, points.values * self._sign, points.lines)

    def look(self, batch: Batch) -> None:
        values, levels = self.trend.values, self.trend.levels
        if self.alert and self._fall:
            if self._fall.best - min(levels[-LEVEL:]) < RECOVERED_SHARE * self._fall.stake:
                self.recover()
            elif levels[-1] < self._fall.level:
                self._tell(batch, self._fall._replace(level=levels[-1]), "warning")
            if not self.alert or self.alert.severity == "critical":
                return
        if not self._may_have_fallen():
            return
        for span in SPANS:
            if (fall := self._measure(span)) and _is_clear(fall, span, values, levels, self.settings.sensitivity):
                self._raise(batch, fall, span)

    def _may_have_fallen(self) -> bool:
        """A cheap test that nearly every entry of a healthy run fails."""
        levels = self.trend.levels
        if len(levels) < LEVEL + SPANS[0].entries:
            return False
        best = max(levels[LEVEL - 1 :])
        depth = best - levels[-1]
        least_stake = LEAST_STAKE[self._sign] * abs(best)
        if depth * self.settings.sensitivity <= RECOVERED_SHARE * max(least_stake, best - min(levels)):
            return False
        return depth * self.settings.sensitivity > SPANS[-1].sigmas * noise(self.trend.values[-NEARBY:])

    def _measure(self, span: Span) -> Fall | None:
        """The fall of the latest entries, if it is deep enough to matter."""
        values, width = self.trend.values, max(span.entries, LEVEL)
        earlier, latest = values[: -span.entries], sorted(values[-span.entries :])
        if len(earlier) < width:
            return None
        levels = self.trend.levels[: len(earlier)] if width == LEVEL else running_medians(earlier, width)
        best = max(levels[width - 1 :])
        best_entry = levels.index(best, width - 1)
        gain = best - min(self.trend.levels[: best_entry + 1])
        stake = max(gain, LEAST_STAKE[self._sign] * abs(best))
        fall = Fall(best, best_entry, median(latest), stake, gain >= stake / 2)
        needed = WARNING_SHARE * stake / self.settings.sensitivity
        stays_down = best - latest[int(0.8 * len(latest))] > needed * 0.8
        matters = not self._is_fraction or best > SMALLEST_RESULT
        return fall if fall.depth > needed and stays_down and matters else None

    def _raise(self, batch: Batch, fall: Fall, span: Span) -> None:
        values = self.trend.values
        is_deep = fall.depth * self.settings.sensitivity > span.share * fall.stake
        # A moving mean of a policy that has yet to learn wanders far, and looks certain of it.
        is_red = is_deep and (fall.had_gained or not _is_smoothed(values))
        if is_red or not self.alert:
            self._tell(batch, fall, "critical" if is_red else "warning")

    def _tell(self, batch: Batch, fall: Fall, severity: Severity) -> None:
        first = max(fall.best_entry - LEVEL, 0)
        start = 0 if self.alert else first + onset(self.trend.values[first:], fall.best - fall.depth / 4)
        self._fall = fall
        finding = Declined(fall.best * self._sign, fall.level * self._sign, None)
        self.report(batch, "decline", severity, start, finding)


def _is_clear(fall: Fall, span: Span, values: Sequence[float], levels: Sequence[float], sensitivity: float) -> bool:
    """Whether a fall is beyond both the series' noise and its earlier swings."""
    stop = fall.best_entry + 1
    before = values[max(0, stop - NEARBY) : stop]
    sigma = ((noise(before) ** 2 + noise(values[-NEARBY:]) ** 2) / 2) ** 0.5
    # In a mean of rare successes, losing one of them is a whole step down.
    tick = min((abs(b - a) for a, b in pairwise(values[:stop]) if a != b), default=0.0)
    if fall.depth * sensitivity <= span.sigmas * max(sigma, tick / 2):
        return False
    return span is SPANS[-1] or fall.depth > DEEPER * _deepest_dip(levels[LEVEL - 1 :], fall)


def _deepest_dip(levels: Sequence[float], fall: Fall) -> float:
    """The deepest of the dips that ended before this fall."""
    top = fall.best - fall.depth / 4
    last_high = max((index for index, level in enumerate(levels) if level >= top), default=0)
    earlier = levels[: last_high + 1]
    return max(peak - level for peak, level in zip(accumulate(earlier, max), earlier, strict=True))


def _is_smoothed(values: Sequence[float]) -> bool:
    return noise(values[::4]) > SMOOTH * noise(values)
