"""Joins the three steps, and keeps an alert for each excursion."""

from __future__ import annotations

from typing import ClassVar

from msgspec.structs import replace

from ...series import Batch, Points
from ..alert import AlertKind, Finding
from ..base import Detector
from ..settings import AlertSettings
from ..window import Location, usable
from .finder import Finder, Rise
from .grader import Grade, unusual
from .profile import RiseProfile
from .tracker import Excursion, Tracker

NESTED = 16  # excursions that may be open inside one another; past that, the older ones count as part of the first


class RiseDetector(Detector):
    """Watches one series for rises. A subclass gives the profile, and says how to grade and describe them."""

    profile: ClassVar[RiseProfile]
    metric: str

    def __init__(self, settings: AlertSettings, *series: object) -> None:
        super().__init__(settings, *series)
        self.finder = Finder(self.profile, settings.sensitivity)
        self._tracker = Tracker(self.finder)
        self._segment = 0
        self._last_step = 0

    def grade(self, rise: Rise, place: Location) -> Grade | None:
        """How bad a rise is that was complete at this place. None dismisses it."""
        return Grade("warning")

    def describe(self, excursion: Excursion) -> tuple[AlertKind, Finding]:
        """The kind and the facts of an excursion's alert, as it now stands."""
        raise NotImplementedError

    def feed(self, batch: Batch) -> None:
        if not (points := batch.series.get(self.metric)):
            return
        if batch.segment != self._segment:
            self._segment = batch.segment
            self._resume(0 if batch.new_stage else int(points.steps[0]))
        points = usable(points)
        while len(points):
            count = self.finder.opening.prepare(points.values)
            self._read(batch, points[:count])
            self.finder.opening.add(float(points.values[0]))
            points = points[count:]

    def _resume(self, step: int) -> None:
        self.finder.rewind(step)
        for excursion in self._tracker.roll_back(step):
            excursion.end_step = self._last_step
            self._publish(excursion)

    def _read(self, batch: Batch, points: Points) -> None:
        for rise in unusual(self.finder.find(points), self.finder, self.profile):
            self._follow(rise.at - 1)
            self._admit(batch, rise, Location.of(points, rise.at))
        self._follow(len(points) - 1)
        for excursion in self._tracker.open:
            self._publish(excursion)
        self._last_step = int(points.steps[-1])
        self._tracker.next_batch(len(points))
        self.finder.trim()

    def _follow(self, at: int) -> None:
        for ended in self._tracker.follow(at):
            self._publish(ended)

    def _admit(self, batch: Batch, rise: Rise, place: Location) -> None:
        """Open an alert for a rise, or let it make an open one red."""
        if self._tracker.is_over(rise) or not (grade := self.grade(rise, place)):
            return
        start = self.finder.onset(rise)
        excursion = self._tracker.continued_by(rise, start)
        if excursion is None:
            self._begin(batch, self._tracker.begin(rise, start, place, grade))
        elif self._is_worse(excursion, rise, grade):
            excursion.grade = grade
            excursion.alert = self.escalate(excursion.alert, place.step) if excursion.alert else None

    def _begin(self, batch: Batch, excursion: Excursion) -> None:
        kind, finding = self.describe(excursion)
        severity, start, step = excursion.grade.severity, excursion.start, excursion.place.step
        excursion.alert = self.open(batch, kind, severity, self.metric, start, step, finding, key=excursion.found)
        if len(self._tracker.open) > NESTED and (oldest := self._tracker.open.pop(1).alert):
            self.withdraw(oldest)

    def _is_worse(self, excursion: Excursion, rise: Rise, grade: Grade) -> bool:
        """A rise that had a cause stays yellow when the cause has passed, unless it then goes clearly higher."""
        if grade.severity != "critical":
            return False
        explained = self.finder.opening.size(excursion.base, excursion.highest) if excursion.grade.cause else 0
        return rise.top - self.finder.opening.height(excursion.base) > explained

    def _publish(self, excursion: Excursion) -> None:
        if excursion.alert:
            kind, finding = self.describe(excursion)
            alert = replace(excursion.alert, kind=kind, finding=finding, end_step=excursion.end_step)
            excursion.alert = self.update(alert)
