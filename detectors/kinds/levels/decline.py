"""A reward or a result has lost most of what it had gained, and stays down."""

from __future__ import annotations

from typing import NamedTuple

from ....series import Batch, Points
from ....series.roles import Role, sense
from ...alert import Severity
from ...narrative.findings.metrics import Declined
from ...settings import AlertSettings
from ...trend import LEVEL, noise
from ...window import median
from .base import LevelDetector
from .fall import Fall, deepest_dip, is_dead, measure, scatter, wanders


class Span(NamedTuple):
    """One test of the latest entries. The longer a fall has lasted, the less deep and clear it needs to be."""

    entries: int
    share: float  # of the stake that must be lost for red
    sigmas: float  # by which the fall must stand out from the scatter of single entries


SPANS = (Span(4, 0.7, 5.0), Span(10, 0.6, 3.0), Span(32, 0.5, 2.5))
WARNING_SHARE = 0.5
RECOVERED_SHARE = 0.3
# The stake is what the run had gained, but no less than this share of its best: one that began near its best has
# gained nothing, and still has much to lose. An error has no upper bound, and must about double.
LEAST_STAKE = {1: 0.5, -1: 1.5}
RARE = 0.07  # a score or a rate of success that never passed this rests on a few lucky cases, and is only yellow
DEEPER = 2  # times the deepest dip that the run has come back from, for red; some runs swing widely all the time
PLAIN_SIGMAS = 20  # a sudden fall this far out of the scatter needs no more evidence
BRIEF_SIGMAS = 6.5  # for a reward's shortest span: a few hard episodes or prompts in a row are common
DISTINCT = 8  # different values from which the scatter can be told
# A moving mean is red only if the run had first gained this share of what it lost, and the fall is this clear.
LEARNED_SHARE, WANDERING_SIGMAS = 0.6, 4.5


class Decline(LevelDetector):
    """Works on the series times its good direction, so that a rising error is a decline too."""

    roles = (Role.REWARD, Role.RESULT)

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self._sign = good or 1
        self._is_result = sense(metric).role is Role.RESULT
        self._fall: Fall | None = None  # of the open alert, at its deepest

    def scaled(self, points: Points) -> Points:
        return Points(points.steps, points.values * self._sign, points.lines)

    def look(self, batch: Batch) -> None:
        if self.alert and self._fall:
            self._follow(batch, self._fall)
        if (self.alert and self.alert.severity == "critical") or not self._may_have_fallen():
            return
        for span in SPANS:
            fall = measure(self.trend, span.entries)
            severity = self._grade(fall, span) if fall else None
            if fall and severity and (severity == "critical" or not self.alert):
                self._tell(batch, fall, severity)

    def _follow(self, batch: Batch, fall: Fall) -> None:
        levels = self.trend.levels
        if fall.best - min(levels[-LEVEL:]) < RECOVERED_SHARE * self._stake(fall.best, fall.gain):
            self.recover()
        elif levels[-1] < fall.level:
            self._tell(batch, fall._replace(level=levels[-1]), "warning")

    def _stake(self, best: float, gain: float) -> float:
        """What there was to lose, as the user's sensitivity has it."""
        return max(gain, LEAST_STAKE[self._sign] * abs(best)) / self.settings.sensitivity

    def _may_have_fallen(self) -> bool:
        """A cheap test that nearly every entry of a healthy run fails."""
        levels = self.trend.levels
        best = max(levels[LEVEL - 1 :], default=levels[-1])
        depth = best - levels[-1]
        is_deep = depth > RECOVERED_SHARE * self._stake(best, best - levels[0])
        return is_deep and depth > SPANS[-1].sigmas * noise(self.trend.values[-SPANS[-1].entries :])

    def _grade(self, fall: Fall, span: Span) -> Severity | None:
        stake = self._stake(fall.best, fall.gain)
        if fall.depth <= WARNING_SHARE * stake or fall.best - fall.high <= RECOVERED_SHARE * stake:
            return None
        is_deep = fall.depth > span.share * stake and not (fall.best < RARE and min(self.trend.values) >= 0)
        may_be_chance = span is SPANS[0] and not self._is_result
        if is_deep and not may_be_chance and is_dead(self.trend.values, fall, span.entries):
            return "critical"
        dip = deepest_dip(self.trend.levels[LEVEL - 1 : fall.first_entry])
        sigma = (
            max(scatter(self.trend.values[: fall.first_entry]), noise(self.trend.values)) / self.settings.sensitivity
        )
        if fall.depth <= max(dip, span.sigmas * sigma):
            return None
        is_red = is_deep and fall.depth > DEEPER * dip and self._is_beyond_doubt(fall, span, sigma)
        return "critical" if is_red else "warning"

    def _is_beyond_doubt(self, fall: Fall, span: Span, sigma: float) -> bool:
        """Whether a clear fall is also more than a moving mean does by itself, in a run that has yet to learn."""
        values = self.trend.values
        before = values[: fall.first_entry]
        is_sudden = len(values) <= 2 * len(before)
        if is_sudden and fall.depth > PLAIN_SIGMAS * sigma and len(before) >= DISTINCT:
            return True
        if len(set(before)) < min(DISTINCT, len(before) * 2 / 3):  # the same few values, printed many times
            return False
        if span is SPANS[0] and not self._is_result and fall.depth < BRIEF_SIGMAS * sigma:
            return False
        if not wanders(values[: -span.entries]):
            return True
        opening = median(before[: max(1, len(before) // 5)])
        return fall.best - opening > LEARNED_SHARE * fall.depth and fall.depth > WANDERING_SIGMAS * sigma

    def _tell(self, batch: Batch, fall: Fall, severity: Severity) -> None:
        self._fall = fall
        finding = Declined(fall.best * self._sign, fall.level * self._sign, None)
        self.report(batch, "decline", severity, fall.first_entry, finding)
