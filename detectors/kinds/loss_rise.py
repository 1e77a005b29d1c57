"""The training loss goes up: a spike, a shift or a divergence."""

from __future__ import annotations

from msgspec.structs import replace

from ...series import Batch
from ...series.roles import Role
from ..alert import AlertKind, Finding
from ..base import SeriesDetector
from ..narrative.findings.loss import Rose
from ..rises.detector import RiseDetector
from ..rises.finder import Rise
from ..rises.grader import Grade, LossGrader
from ..rises.profile import RiseProfile
from ..rises.stale import StaleFrames
from ..rises.tracker import Excursion
from ..settings import AlertSettings
from ..window import Location

TERM_RED_RATIO = 3  # the least rise that is red in a loss that is not the total


class LossRise(RiseDetector, SeriesDetector):
    """Watches the training loss, or each of its main terms where there is no total."""

    roles = (Role.LOSS,)
    profile = RiseProfile()

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        # One term of several may well rise while the others fall, and each is another chance of a false alarm.
        profile = self.profile if metric == "loss" else replace(self.profile, red_ratio=TERM_RED_RATIO)
        self._grader = LossGrader(self.finder, profile, settings.sensitivity)
        self._stale = StaleFrames()

    def feed(self, batch: Batch) -> None:
        self._grader.schedule.extend(batch)
        if batch.facts.loss_on_bar and (points := batch.series.get(self.metric)):
            batch = replace(batch, series={**batch.series, self.metric: self._stale.fresh(points)})
        super().feed(batch)
        self._grader.schedule.trim()

    def grade(self, rise: Rise, place: Location) -> Grade | None:
        return self._grader.grade(rise, place)

    def describe(self, excursion: Excursion) -> tuple[AlertKind, Finding]:
        cause = excursion.grade.cause
        if excursion.shape == "divergence":
            return "divergence", Rose(excursion.base, excursion.highest, None, cause=cause)
        stays_up = excursion.shape == "shift" and excursion.end_step is None
        level = excursion.latest if stays_up else None
        return excursion.shape, Rose(excursion.base, excursion.peak, excursion.peak_step, level, cause)
