"""Turns the rises of one series into incidents that open, escalate and recover."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...series import Batch, Points
from ..alert import Alert, AlertKind, Severity
from ..base import Detector
from ..settings import AlertSettings
from ..window import Location, usable
from .finder import RUNAWAY, SCALES, Rise, Rises
from .resolution import BLOCK, READY

NESTED = 16  # incidents that may be open inside one another; past that, the older ones count as part of the first
BRIEF = 32  # points within which a spike inside a greater incident can still end by itself


@dataclass(slots=True)
class TrackedRise:
    alert: Alert
    rise: Rise  # the one that opened it
    start: Location
    back: float  # at or below this, it has recovered
    opened: int  # counted in points of the series, as are the next two
    last_jump: int
    until: int  # how far `peak` and `latest` go: they pause while another incident is open inside this one
    peak: float
    latest: float
    raised: int  # only entries after this step can end it
    note: str


class RiseDetector(Detector):
    """A subclass names its series, and says which rises matter and how to word them."""

    metric: str
    floor = 1e-12  # changes among values smaller than this do not count
    drifts = False
    strictness = 1.0  # scales how far out of the noise a rise must be

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self.rises = Rises(self.needed, settings.sensitivity, self.strictness, self.drifts)
        self._open: list[TrackedRise] = []  # outermost first
        self._ended: TrackedRise | None = None  # the last to recover
        self._segment = self._step = self._seen = self._ended_at = 0
        self._followed = -1  # the point of the batch up to which the open incidents are up to date

    def needed(self, span: int) -> float:
        """The smallest log ratio that matters when it lasts for so many points, or infinity if none does."""
        raise NotImplementedError

    def assess(self, rise: Rise, start: Location, place: Location) -> tuple[Severity, str] | None:
        """How bad a rise is as seen at this place, and a remark to end its message with. None dismisses it."""
        return "warning", ""

    def describe(self, incident: TrackedRise) -> tuple[AlertKind, str]:
        raise NotImplementedError

    def recovered(self, incident: TrackedRise) -> None:
        """Called when an incident comes back by itself."""

    def feed(self, batch: Batch) -> None:
        if points := batch.series.get(self.metric):
            self.follow_restart(batch, points)
            self.judge(batch, usable(points))

    def follow_restart(self, batch: Batch, points: Points) -> None:
        if batch.segment == self._segment:
            return
        self._segment, step = batch.segment, int(points.steps[0])
        self.rises.rewind(step)
        self._ended = None
        for incident in [incident for incident in self._open if step <= incident.start.step]:
            self._open.remove(incident)
            self.update(incident.alert, end_step=self._step)
        for incident in self._open:
            incident.raised = min(incident.raised, step)

    def judge(self, batch: Batch, points: Points) -> None:
        if not len(points):
            return
        self._followed = -1
        for rise in self.rises.feed(points, self.floor):
            self._follow(rise.at)
            self._admit(batch, rise, Location.of(points, rise.at))
        self._follow(len(points) - 1)
        for incident in self._open:
            self._reword(incident)
        self._seen, self._step = self._seen + len(points), int(points.steps[-1])
        self.rises.trim()

    def size(self, base: float, value: float) -> float:
        return math.asinh(value / self.floor) - math.asinh(base / self.floor)

    def _admit(self, batch: Batch, rise: Rise, place: Location) -> None:
        known, now = self._open[-1] if self._open else None, self._seen + rise.at
        if rise.aftershock and not (known and rise.value > known.peak):
            return
        if self._ended and now - rise.span < self._ended_at - BLOCK:  # a coarser view of what is over
            return
        if known and not self._continues(known, rise, now):
            known = None
        start = known.start if known else self.rises.onset(rise)
        if not (verdict := self.assess(rise, start, place)):
            return
        severity, note = verdict
        known = known or self._begin(batch, rise, start, place, note)
        if not rise.drift and now - rise.reach >= known.opened:
            known.last_jump = now
        known.peak = max(known.peak, rise.value)
        if severity == "critical" and known.alert.severity != severity:
            known.alert, known.note = self.escalate(known.alert, place.step), note

    def _begin(self, batch: Batch, rise: Rise, start: Location, place: Location, note: str) -> TrackedRise:
        # It is over when it is back within the noise, or has lost nine tenths of a rise that dwarfs the noise.
        margin = min(rise.size / 2, max(2 * rise.noise, min(rise.size, RUNAWAY) / 10))
        back = self.floor * math.sinh(math.asinh(rise.base / self.floor) + margin)
        now, scale = self._seen + rise.at, self.rises.scales[rise.peak_scale]
        if (incident := self._ended) and start.step < (incident.alert.end_step or 0):  # it was not over after all
            incident.alert = self.update(incident.alert, end_step=None)
            incident.back, incident.raised = back, place.step
            self._ended = None
        else:
            alert = self.open(batch, "spike", "warning", self.metric, start, place.step, "", key=now)
            stop = scale.count(rise.at)
            peak = float(scale.entries.values[stop - rise.span // BLOCK**rise.peak_scale : stop].max())
            incident = TrackedRise(alert, rise, start, back, now, now, now, peak, rise.value, place.step, note)
        if self._open:  # its latest entries may already have held the start of this one
            self._open[-1].latest = rise.base
        self._open.append(incident)
        if len(self._open) > NESTED:
            self.withdraw(self._open.pop(1).alert)
        return incident

    def _continues(self, known: TrackedRise, rise: Rise, now: int) -> bool:
        """Whether a rise is only a known incident going on, or seen again at a coarser scale."""
        based = now - rise.reach  # when its base was taken
        if based < known.opened or (known.alert.severity == "warning" and rise.scale > 0):
            return True
        if self.rises.onset(rise).step <= known.raised:
            return True
        so_far = self.size(known.rise.base, rise.base)
        if rise.size > so_far > known.rise.size / 2:  # it has doubled again
            return False
        if rise.drift:
            return so_far > self.size(known.rise.base, known.peak) * 2 / 3  # unless it had been coming down
        return based < known.last_jump - known.rise.span

    def _follow(self, at: int) -> None:
        """Bring the open incidents up to this point of the batch."""
        since, self._followed = self._followed, at
        inner = since  # up to here, the series belongs to an incident further in
        for incident in self._open[::-1] if at > since else ():
            own = self.rises.scales[incident.rise.peak_scale]
            # Recovery is judged one scale up, so that one low entry does not end it.
            scale = self.rises.scales[min(incident.rise.scale + 1, SCALES - 1)]
            first = max(scale.count(since), int(scale.entries.steps.searchsorted(incident.raised, "right")))
            values, back = scale.entries.values[first : scale.count(at)], incident.back
            if (outer := self._open[0]).rise.size > incident.rise.size:
                # To sink back, at length, into a greater incident is not to recover.
                ages = scale.at[first - scale.old :][: len(values)] + self._seen - incident.opened
                back = np.where(ages > BRIEF, min(back, outer.back), back)
            low = (first + np.flatnonzero(values <= back)[:1]).tolist()
            until = int(scale.at[low[0] - scale.old]) if low else at
            if until > inner:
                # Later highs count only once they are known not to be the start of another incident.
                early = min(until, incident.opened - self._seen + READY)
                highs = own.entries.values[own.count(inner) : own.count(early)].tolist()
                levels = scale.entries.values[max(first, scale.count(inner)) : scale.count(until)]
                incident.peak = float(levels.max(initial=max([incident.peak, *highs])))
                incident.latest = float(levels[-1]) if len(levels) else incident.latest
                incident.until = self._seen + until
                inner = until
            if low:
                self._open.remove(incident)
                if not self._ended or self._ended_at <= self._seen + until:
                    self._ended, self._ended_at = incident, self._seen + until
                incident.alert = self.update(incident.alert, end_step=int(scale.entries.steps[low[0]]))
                self._reword(incident)
                self.recovered(incident)

    def _reword(self, incident: TrackedRise) -> None:
        kind, message = self.describe(incident)
        if (kind, message + incident.note) != (incident.alert.kind, incident.alert.message):
            incident.alert = self.update(incident.alert, kind=kind, message=message + incident.note)
