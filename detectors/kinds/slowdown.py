"""Steps have become slower and stayed so."""

from __future__ import annotations

import math

import numpy as np

from ...series import Batch
from ...series.formatting import duration
from ...series.roles import PHASE_SERIES
from ..alert import AlertKind, Severity
from ..base import times
from ..rises.finder import Rise
from ..rises.resolution import MEMORY, READY
from ..rises.tracker import RiseDetector, TrackedRise
from ..settings import AlertSettings
from ..window import Location, Window

SLOWER = 1.2  # less than this is within what nodes and data vary by
STEPS = 24  # and it must last this long, as well as eight reports: evaluations and saves slow a few steps
SECONDS = 600  # or this long, where steps are slow
GREW = 3  # points of percent that a phase must gain to be blamed


class Slowdown(RiseDetector):
    metric = "step_time"
    drifts = True

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._phases = {phase: Window(MEMORY) for phase in PHASE_SERIES}

    def feed(self, batch: Batch) -> None:
        for phase, window in self._phases.items():
            window.extend(batch.series.get(PHASE_SERIES[phase]), batch.segment)
        super().feed(batch)
        for window in self._phases.values():
            window.trim()

    def needed(self, span: int) -> float:
        return math.log(SLOWER) if span >= READY else math.inf

    def assess(self, rise: Rise, start: Location, place: Location) -> tuple[Severity, str] | None:
        steps = place.step - start.step
        if rise.span < READY or (steps < STEPS and steps * rise.value < SECONDS):
            return None
        gain, before, after, phase = max(self._gain(phase, start, place) for phase in self._phases)
        return "warning", f"; {phase} {before:.0f}% to {after:.0f}%" if gain >= GREW else ""

    def _gain(self, phase: str, start: Location, place: Location) -> tuple[float, float, float, str]:
        shares = self._phases[phase].until(place)
        shares = shares[np.isfinite(shares.values)]
        if len(shares) < 2:
            return 0, 0, 0, phase
        split = max(1, int(shares.steps.searchsorted(start.step)))
        before, after = float(np.median(shares.values[:split][-READY:])), float(np.median(shares.values[-3:]))
        return after - before, before, after, phase

    def describe(self, incident: TrackedRise) -> tuple[AlertKind, str]:
        before, after = incident.rise.base, incident.rise.value
        if incident.alert.open:
            after = max(after, incident.latest)
        change = f"{times(after / before)} slower from step {incident.start.step:,}"
        return "slowdown", f"steps are {change} ({duration(before)} to {duration(after)})"
