"""A reward or a result has lost most of what it had gained, and stays down."""

from __future__ import annotations

from typing import NamedTuple

from ....series import Batch, Points
from ....series.roles import Role, sense
from ...alert import Alert, Severity
from ...narrative.findings.metrics import Declined
from ...settings import AlertSettings
from ...trend import LEVEL, noise, onset
from .base import LevelDetector
from .fall import Fall, began, had_learned, has_only_slid, is_beyond_doubt, is_dead, measure, scatter


class Span(NamedTuple):
    """One test of the latest entries. The longer a fall has lasted, the less deep and clear it needs to be."""

    entries: int
    share: float  # of the stake that must be lost for red
    sigmas: float  # by which the fall must stand out from the scatter of single entries
    dips: float  # times the deepest dip of this length that the run has come back from, for red


SPANS = (Span(4, 0.7, 5.0, 2.0), Span(10, 0.6, 4.0, 1.5), Span(16, 0.5, 4.0, 1.0), Span(32, 0.5, 2.5, 1.0))
WARNING_SHARE = 0.5
RECOVERED_SHARE = 0.3
# The stake is what the run had gained, but no less than this share of its best: one that began near its best has
# gained nothing, and still has much to lose. An error has no upper bound, and must about double.
LEAST_STAKE = {1: 0.5, -1: 1.5}
RARE = 0.07  # a score or a rate of success that never passed this rests on a few lucky cases, and is only yellow
FURTHER = 3  # times as deep as when it went red: someone who chose to live with that must be told again
BRIEF_SIGMAS = 6.5  # that the shortest span of a reward needs for red


class Decline(LevelDetector):
    """Works on the series times its good direction, so that a rising error is a decline too."""

    roles = (Role.REWARD, Role.RESULT)
    assumed = 1  # the good direction, where it is not known

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self._sign = good or self.assumed
        self._is_result = sense(metric).role is Role.RESULT
        self._fall: Fall | None = None  # of the open alert, at its deepest
        self._red_level = 0.0  # at which that went red
        self._collapse: Alert | None = None  # a graver one within it

    def scaled(self, points: Points) -> Points:
        return Points(points.steps, points.values * self._sign, points.lines)

    def look(self, batch: Batch) -> None:
        if self._fall:
            self._follow(batch, self._fall)
        if self.severity == "critical" or not self._may_have_fallen():
            return
        for span in SPANS:
            if (fall := measure(self.trend, span.entries)) is None:
                break
            severity = self._grade(fall, span)
            if severity == "critical":
                self._tell(batch, fall, severity)
                self._red_level = fall.level
                break
            if severity and not self.alert:
                self._tell(batch, fall, severity)

    def recover(self) -> None:
        super().recover()
        if self._collapse:
            self.update(self._collapse, end_step=self.trend.ends[-1])
        self._fall, self._collapse = None, None

    def _follow(self, batch: Batch, fall: Fall) -> None:
        """End the open alert, or word it at its deepest."""
        levels = self.trend.levels
        if fall.best - min(levels[-LEVEL:]) < RECOVERED_SHARE * self._stake(fall.best, fall.gain):
            self.recover()
        elif levels[-1] < fall.level:
            self._tell(batch, fall._replace(level=levels[-1]), "warning")
            if self.severity == "critical" and fall.best - levels[-1] > FURTHER * (fall.best - self._red_level):
                self._tell_collapse(batch, levels[-1])

    def _tell_collapse(self, batch: Batch, level: float) -> None:
        finding = Declined(self._red_level * self._sign, level * self._sign, None)
        if self._collapse:
            self._collapse = self.update(self._collapse, finding=finding)
            return
        start = self.trend.start(onset(self.trend.values, self._red_level - (self._red_level - level) / 4))
        step = self.trend.ends[-1]
        self._collapse = self.open(batch, "collapse", "critical", self.metric, start, step, finding, key="further")

    def _stake(self, best: float, gain: float) -> float:
        """What there was to lose, as the user's sensitivity has it."""
        return max(gain, LEAST_STAKE[self._sign] * abs(best)) / self.settings.sensitivity

    def _may_have_fallen(self) -> bool:
        """A cheap test that nearly every entry of a healthy run fails."""
        levels = self.trend.levels
        best = max(levels[LEVEL - 1 :], default=levels[-1])
        depth = best - levels[-1]
        if depth <= RECOVERED_SHARE * self._stake(best, best - levels[0]):
            return False
        return depth > SPANS[-1].sigmas * noise(self.trend.values[-SPANS[-1].entries :])

    def _grade(self, fall: Fall, span: Span) -> Severity | None:
        """Yellow for a fall that is large and clear; red if it is also deep, and beyond the run's own swings."""
        values, stake = self.trend.values, self._stake(fall.best, fall.gain)
        stays_down = fall.best - fall.high > RECOVERED_SHARE * stake
        if fall.depth <= WARNING_SHARE * stake or not stays_down:
            return None
        if not self.good and not had_learned(values, fall):  # it may be going the way that it should
            return None
        is_rare = fall.best < RARE and min(values) >= 0
        is_deep = fall.depth > span.share * stake and not is_rare
        # A few hard episodes or prompts in a row are common, while a result is measured on a whole set.
        is_brief = span is SPANS[0] and not self._is_result
        if is_deep and not is_brief and is_dead(values, fall, span.entries):
            return "critical"
        jitter = noise(values) / self.settings.sensitivity
        swings = max(jitter, scatter(values[: fall.first_entry]) / self.settings.sensitivity)
        # Brief swings, however wide, excuse only a brief fall.
        chance = max(fall.dip, span.sigmas * swings) if span is SPANS[0] else span.sigmas * jitter
        if fall.depth <= chance:
            return None
        if self._may_be_a_loss(fall):
            return "warning"
        is_clear = fall.depth > max(span.dips * fall.dip, BRIEF_SIGMAS * swings if is_brief else 0)
        is_sure = is_beyond_doubt(self.trend, fall, span.entries, swings, is_reward=not self._is_result)
        return "critical" if is_deep and is_clear and is_sure else "warning"

    def _may_be_a_loss(self, fall: Fall) -> bool:
        """A score's name may stand for one minus that score, or for its negative."""
        is_negated = self._sign > 0 and fall.best < 0 and not had_learned(self.trend.values, fall)
        return self._is_result and (is_negated or has_only_slid(self.trend.levels, fall))

    def _tell(self, batch: Batch, fall: Fall, severity: Severity) -> None:
        self._fall = fall
        finding = Declined(fall.best * self._sign, fall.level * self._sign, None)
        self.report(batch, "decline", severity, began(self.trend, fall), finding)


class UndirectedDecline(Decline):
    """A headline of the user's whose good direction is not known is watched both ways, for a gain that is lost."""

    assumed = -1

    def feed(self, batch: Batch) -> None:
        if not self.good:
            super().feed(batch)
