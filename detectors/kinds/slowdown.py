"""Steps have become slower and stayed so."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from ...series import Batch
from ...series.roles import PHASE_SERIES
from ..alert import AlertKind, Finding
from ..narrative.findings.metrics import Slowed
from ..rises.detector import RiseDetector
from ..rises.finder import Rise
from ..rises.grader import Grade
from ..rises.profile import RiseProfile
from ..rises.resolution import MEMORY, READY
from ..rises.tracker import Excursion
from ..settings import AlertSettings
from ..window import Location, Window, median

STEPS = 24  # a slowdown must last this long, as well as eight reports: evaluations and saves slow a few steps
SECONDS = 600  # or this long, where steps are slow
GREW = 3  # points of percent that a phase must gain to be blamed


class Slowdown(RiseDetector):
    """Watches the step time, and names the phase of the step whose share grew most."""

    metric = "step_time"
    profile = RiseProfile(
        ratios=((8, 1.2),),  # less is within what nodes and data vary by
        point_sigmas=0,  # steps do not come in an order, as data does
        warm_up_ratio=1.2,  # steps do not get slower as a job warms up
        blow_ups=False,
        floor_share=1e-6,  # the first steps, which compile, can take a thousand times as long as the rest
    )

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._phases = {phase: Window(MEMORY) for phase in PHASE_SERIES}

    def feed(self, batch: Batch) -> None:
        for phase, window in self._phases.items():
            window.extend(batch.series.get(PHASE_SERIES[phase]), batch.segment)
        super().feed(batch)
        for window in self._phases.values():
            window.trim()

    def grade(self, rise: Rise, place: Location) -> Grade | None:
        steps = place.step - self.finder.onset(rise).step
        if rise.base <= 0:  # the log's step times are no durations
            return None
        if steps < STEPS and steps * self.finder.opening.value(rise.top) < SECONDS:
            return None
        return Grade("warning")

    def _blame(self, excursion: Excursion) -> Slowed:
        """A finding that names the phase whose share had grown most when a slowdown was found, if any had."""
        gains = [self._shares(phase, excursion.start, excursion.place) for phase in self._phases]
        most = max(gains, key=lambda gain: gain.share_after - gain.share_before)
        return most if most.share_after - most.share_before >= GREW else Slowed(0, 0, None)

    def _shares(self, phase: str, start: Location, place: Location) -> Slowed:
        """A phase's share of the step before a rise, and at its end."""
        shares = self._phases[phase].until(place)
        shares = shares[np.isfinite(shares.values)]
        if len(shares) < 2:
            return Slowed(0, 0, None)
        split = max(1, int(shares.steps.searchsorted(start.step)))
        before, after = median(shares.values[:split][-READY:].tolist()), median(shares.values[-3:].tolist())
        return Slowed(0, 0, None, phase, before, after)

    def describe(self, excursion: Excursion) -> tuple[AlertKind, Finding]:
        known = excursion.alert.finding if excursion.alert else None
        blamed = known if isinstance(known, Slowed) else self._blame(excursion)
        after = max(excursion.first, excursion.latest) if excursion.end_step is None else excursion.first
        return "slowdown", replace(blamed, before=excursion.base, after=after)
