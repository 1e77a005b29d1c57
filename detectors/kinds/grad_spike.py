"""The gradient norm jumps, which often comes before the loss does."""

from __future__ import annotations

import math

from ..alert import AlertKind
from ..base import growth
from ..rises.tracker import RiseDetector, TrackedRise

# Healthy runs have many lone spikes, which clipping absorbs, and a norm that doubles over the run.
LEAP = 10  # times its level, for one point
LASTING = 3  # times its level, for four or more


class GradSpike(RiseDetector):
    metric = "grad_norm"
    strictness = 0.6  # it is only yellow, and is worth most when it is early

    def needed(self, span: int) -> float:
        return math.log(LEAP if span < 4 else LASTING)

    def describe(self, incident: TrackedRise) -> tuple[AlertKind, str]:
        rise = growth(incident.rise.base, incident.peak)
        return "grad_spike", f"grad_norm rose {rise} at step {incident.start.step:,}"
