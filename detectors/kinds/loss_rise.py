"""The training loss goes up: a spike, a shift or a divergence."""

from __future__ import annotations

import math

from ...series import Batch, Points
from ...series.formatting import number
from ..alert import AlertKind, Severity
from ..base import growth
from ..rises.benign import Habits, Past
from ..rises.finder import Rise
from ..rises.resolution import READY
from ..rises.tracker import RiseDetector, TrackedRise
from ..settings import AlertSettings
from ..window import Location, usable

LEAP = 2.5  # one point at this many times the level is red: a hard batch alone can nearly double the loss
BLIP = 0.8  # at this share of that, it is yellow
# Size trades against duration: two points are red at 58%, four at 26%, sixteen at 6%.
FAR = 3.5  # a rise this many bands out of the noise is red sooner: two points at 38%, four at 12%, sixteen at 2%
SLIGHT = 0.02  # nothing smaller matters
FLOOR = 0.01  # of the opening loss: far below that, the task is solved and ratios mean little
SIGNED_FLOOR = 0.25  # the same for a loss that goes negative or opens at zero, as policy losses do
SETTLED = 10  # points after which a rise that is still there is no longer a spike


class LossRise(RiseDetector):
    metric = "loss"
    drifts = True

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._first: list[float] = []  # the sizes of the run's first few losses
        self._opening = 0.0
        self._signed: bool | None = None
        self._habits = Habits()

    def feed(self, batch: Batch) -> None:
        self._habits.extend(batch)
        if points := batch.series.get("loss"):
            self.follow_restart(batch, points)
            if self._first and not len(self.rises.scales[0].entries):  # it has begun again from nothing
                self._first, self._signed = [], None
            if self._signed is None:
                self._signed = bool(abs(points.values[0]) < 1e-6)
            points = usable(points)
            while len(points):
                count = self._set_floor(points)
                self.judge(batch, points[:count])
                points = points[count:]
        self._habits.trim()

    def _set_floor(self, points: Points) -> int:
        """Set the floor for the first of these points, and say for how many it holds."""
        self._signed = self._signed or bool(points.values[0] < 0)
        if opening := len(self._first) < READY:
            self._first.append(abs(float(points.values[0])))
            self._opening = max(sorted(self._first)[len(self._first) // 2], max(self._first) / 10)
        self.floor = SIGNED_FLOOR * max(self._opening, 1) if self._signed else max(FLOOR * self._opening, 1e-30)
        return 1 if opening else (not self._signed and int((points.values < 0).argmax())) or len(points)

    def needed(self, span: int) -> float:
        return math.log(LEAP * BLIP) if span == 1 else max(math.log(LEAP) / span**1.5, SLIGHT)

    def assess(self, rise: Rise, start: Location, place: Location) -> tuple[Severity, str] | None:
        if self._signed and rise.value - rise.base < 2 * (rise.base - self.rises.recent(rise).values.min()):
            return None  # it swings as far the other way
        if rise.size * rise.span < math.log(LEAP) / self.settings.sensitivity:
            if rise.span == 1:
                return "warning", ""
            if rise.size < FAR * rise.band:
                return None
        excuse = self._habits.excuse(rise, start, place, max(self._first), self.rises.recent(rise).values)
        return ("warning", f", {excuse}") if excuse else ("critical", "")

    def recovered(self, incident: TrackedRise) -> None:
        size = self.size(incident.rise.base, incident.peak)
        self._habits.remember(Past(incident.start.step, size, incident.rise.span))

    def describe(self, incident: TrackedRise) -> tuple[AlertKind, str]:
        rise, peak, latest = incident.rise, incident.peak, incident.latest
        start, now = incident.start.step, self.size(rise.base, latest)
        if not incident.alert.open or incident.until - incident.opened + rise.span < SETTLED:
            return "spike", f"loss rose {growth(rise.base, peak)} at step {start:,}"
        first = self.size(rise.base, rise.value)
        if (rise.drift or now > 2 * first) and now > self.size(rise.base, peak) * 2 / 3:
            return "divergence", f"loss has climbed {growth(rise.base, latest)} since step {start:,}"
        return "shift", f"loss rose {growth(rise.base, peak)} at step {start:,} and stayed up, near {number(latest)}"
