"""What the detectors of levels share."""

from __future__ import annotations

from bisect import bisect_right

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
        self._recovered_at: int | None = None  # the step at which the last alert ended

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
            if self._recovered_at is not None:  # a relapse is a new alert, which cannot begin inside the last
                after = min(bisect_right(self.trend.ends, self._recovered_at), len(self.trend) - 1)
                first_entry = max(first_entry % len(self.trend), after)
            self.alert = self.open(batch, kind, severity, self.metric, self.trend.start(first_entry), step, finding)
        else:
            self.alert = self.update(self.alert, finding=finding)
        if severity == "critical":
            self.alert = self.escalate(self.alert, step)

    def recover(self) -> None:
        """End the open alert at the latest entry."""
        if self.alert:
            self.update(self.alert, end_step=self.trend.ends[-1])
            self.alert, self._recovered_at = None, self.trend.ends[-1]

    def _restart(self, segment: int, step: int) -> None:
        """A run that goes back, to a checkpoint or for a new fold, is compared only with what it has kept."""
        if self.alert and (step <= (self.alert.start_step or 0) or not self.trend.survives(step)):
            self.recover()
        self.trend.rewind(step)
        self._segment, self._recovered_at = segment, None
