"""The validation loss rises while the training loss falls."""

from __future__ import annotations

import math
from collections import deque
from itertools import pairwise

from ...series import Batch
from ..alert import Alert
from ..base import Detector
from ..narrative.findings.metrics import Overfitted
from ..settings import AlertSettings
from ..window import Location, Window, median, usable

WORSE = 0.03  # above its best, and beyond its own jitter,
EVALUATIONS = 3  # this many times in a row


class Overfit(Detector):
    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._train = Window(16)
        self._recent: deque[float] = deque(maxlen=16)
        self._alert: Alert | None = None
        self._segment = self._worse = self._best_step = 0
        self._best = math.inf
        self._train_at_best = math.nan
        self._start = Location(0, 0)

    def feed(self, batch: Batch) -> None:
        self._train.extend(batch.series.get("loss"), batch.segment)
        if points := batch.series.get("val_loss"):
            if batch.segment != self._segment and points.steps[0] <= self._best_step:  # the best was rolled back
                self._best = math.inf
            self._segment, points = batch.segment, usable(points)
            for line, step, value in zip(
                *(a.tolist() for a in (points.lines, points.steps, points.values)), strict=True
            ):
                self._evaluated(batch, Location(line, step), value)
        self._train.trim()

    def _evaluated(self, batch: Batch, place: Location, value: float) -> None:
        self._recent.append(value)
        if value <= self._best + abs(self._best) * WORSE / self.settings.sensitivity:
            self._worse = 0
            if value < self._best:
                self._best, self._best_step, self._train_at_best = value, place.step, self._training(place)
            if self._alert:
                self.update(self._alert, end_step=place.step)
                self._alert = None
            return
        self._worse += 1
        if self._worse == 1:
            self._start = place
        if self._alert or self._worse < EVALUATIONS:
            return
        # The best of many noisy values is a lucky one, so the rise must beat the luck too.
        moves = [after - before for before, after in pairwise(self._recent)]
        luck = 3 * median([abs(after - before) for before, after in pairwise(moves)]) if len(moves) > 1 else 0
        lasting = min(list(self._recent)[-EVALUATIONS:])
        if lasting - self._best > luck and (train := self._training(place)) < self._train_at_best:
            finding = Overfitted(self._best, value, place.step, self._best_step, "loss", self._train_at_best, train)
            self._alert = self.open(batch, "overfit", "warning", "val_loss", self._start, place.step, finding)

    def _training(self, place: Location) -> float:
        """The training loss of late: the last few points, but only from the last twentieth of the run."""
        points = usable(self._train.until(place))
        values = points.values[points.steps >= place.step - place.step // 20].tolist() or points.values[-1:].tolist()
        return median(values) if values else math.nan
