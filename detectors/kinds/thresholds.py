"""The user's own thresholds."""

from __future__ import annotations

import math

from msgspec import Struct, field

from ...series import Batch, Points
from ...series.roles import matches
from ..alert import Alert
from ..base import Detector
from ..narrative.findings.metrics import RuleBroken
from ..settings import AlertSettings, ThresholdRule
from ..window import Streak, switches


class RuleStreaks(Struct):
    """How long one series has broken one rule, or kept it."""

    broken: Streak = field(default_factory=Streak)
    kept: Streak = field(default_factory=Streak)
    alert: Alert | None = None


class Rules(Detector):
    """Raises an alert when a rule has been broken for enough points, and ends it when it has been kept as long."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._tracks: dict[tuple[int, str], RuleStreaks] = {}  # only where a rule is being broken

    def feed(self, batch: Batch) -> None:
        for position, rule in enumerate(self.settings.rules):
            for name, points in batch.series.items():
                if matches(name, rule.metric) and len(points := points[points.steps >= rule.after_step]):
                    self._check(batch, position, rule, name, points)

    def _check(self, batch: Batch, position: int, rule: ThresholdRule, name: str, points: Points) -> None:
        within = (rule.below <= points.values) & (points.values <= rule.above)  # NaN breaks every rule
        if within.all() and (position, name) not in self._tracks:
            return
        track = self._tracks.setdefault((position, name), RuleStreaks())
        broken, kept = track.broken.count(points, ~within), track.kept.count(points, within)
        for index in switches(broken >= rule.points, kept >= rule.points, track.alert is not None):
            if track.alert:
                self.update(track.alert, end_step=track.kept.start(points, kept, index).step)
                track.alert = None
                continue
            step, value = int(points.steps[index]), float(points.values[index])
            low = value < rule.below or rule.above == float("inf")
            finding = RuleBroken(None if math.isnan(value) else value, rule.below if low else rule.above, low)
            start = track.broken.start(points, broken, index)
            track.alert = self.open(batch, "rule", rule.severity, name, start, step, finding, key=position)
        if not (track.alert or track.broken.length):
            del self._tracks[position, name]
