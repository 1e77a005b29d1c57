"""What the detectors of levels share."""

from __future__ import annotations

from ....series import Batch, Points
from ...alert import Alert, AlertKind, Finding, Severity
from ...base import SeriesDetector
from ...settings import AlertSettings
from ...trend import Trend, finite


class LevelDetector(SeriesDetector):
    """Keeps its series as a `Trend` and looks at each new entry. At most one of its alerts is open at a time."""

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self.trend = Trend()
        self.alert: Alert | None = None  # the open one
        self._segment = 0

    @property
    def severity(self) -> Severity | None:
        """Of the open alert."""
        return self.alert.severity if self.alert else None

    def scaled(self, points: Points) -> Points:
        """The finite points as the trend should hold them."""
        return points

    def look(self, batch: Batch) -> None:
        """Judge the trend, which has just gained an entry."""
        raise NotImplementedError

    def feed(self, batch: Batch) -> None:
        if batch.segment != self._segment and batch.series:  # any series tells where; an evaluation may be hours away
            first_step = min(int(points.steps[0]) for points in batch.series.values())
            self._restart(batch.segment, 0 if batch.new_stage else first_step)
        if not (points := batch.series.get(self.metric)):
            return
        for _ in self.trend.extend(self.scaled(finite(points))):
            self.look(batch)

    def report(self, batch: Batch, kind: AlertKind, severity: Severity, first_entry: int, finding: Finding) -> None:
        """Open the alert, or bring the open one up to date. Its severity never falls."""
        step = self.trend.ends[-1]
        if self.alert is None:
            self.alert = self.open(batch, kind, severity, self.metric, self.trend.start(first_entry), step, finding)
        else:
            self.alert = self.update(self.alert, finding=finding)
        if severity == "critical":
            self.alert = self.escalate(self.alert, step)

    def recover(self) -> None:
        """End the open alert at the latest entry."""
        if self.alert:
            self.update(self.alert, end_step=self.trend.ends[-1])
            self.alert = None

    def _restart(self, segment: int, step: int) -> None:
        """A run that goes back, to a checkpoint or for a new fold, is compared only with what it has kept."""
        if self.alert and (step <= (self.alert.start_step or 0) or not self.trend.survives(step)):
            self.recover()
        self.trend.rewind(step)
        self._segment = segment
