"""A gradient norm jumps, which often comes before the loss does."""

from __future__ import annotations

from ...series.roles import Role
from ..alert import AlertKind, Finding
from ..base import SeriesDetector
from ..narrative.findings.loss import Rose
from ..rises.detector import RiseDetector
from ..rises.profile import RiseProfile
from ..rises.tracker import Excursion


class GradSpike(RiseDetector, SeriesDetector):
    """Watches the gradient norm of each model in the run. Its alerts are only ever yellow."""

    roles = (Role.GRAD_NORM,)
    profile = RiseProfile(
        ratios=((1, 8), (4, 3)),  # healthy runs have many lone spikes, which clipping absorbs
        sigmas=0.5,  # a yellow alert is worth most when it is early
        point_sigmas=0,
        routine_share=0.6,  # and its tails are heavy in any run
        climbs=False,  # a healthy norm may grow several times over a run
        blow_ups=False,
        floor_share=1e-6,  # the first norms are often hundreds of times the later ones
    )

    def describe(self, excursion: Excursion) -> tuple[AlertKind, Finding]:
        if excursion.highest > excursion.peak:
            return "grad_spike", Rose(excursion.base, excursion.highest, None)
        return "grad_spike", Rose(excursion.base, excursion.peak, excursion.peak_step)
