"""The fp16 loss scale collapses, or every step is skipped."""

from __future__ import annotations

from collections import deque

import numpy as np

from ...series import Batch, Event, Points
from ...series.formatting import number
from ..alert import Alert
from ..base import Detector, times
from ..settings import AlertSettings
from ..window import Location

FALL = 32  # the scale halves on an overflow and doubles after a clean stretch, so a healthy one wanders by up to 16x
PLUNGE = 256  # this far, or down to 1, is red
STRETCH = 2000  # steps in which the fall must happen: the longest clean stretch that common scalers wait for
SEARCH = 40  # skipped steps in a row: coming down from 2^32 to 1 takes 33
SETTLED = 20  # steps after which a scale that has held, or has not been mentioned, is past its start-up search


class LossScale(Detector):
    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._alert: Alert | None = None
        self._segment = -1
        self._scale: float | None = None
        self._falls: deque[tuple[Location, float]] = deque(maxlen=64)  # where it fell, and from what
        self._searched: int | None = None  # the step at which the search last moved; None once it is over
        self._high = self._low = 0.0  # of the open incident
        self._troubled = 0  # the step of its last fall or skip
        self._skips, self._skip_start, self._skip_step = 0, Location(0, 0), 0

    def feed(self, batch: Batch) -> None:
        scale, loss = batch.series.get("loss_scale"), batch.series.get("loss")
        news: list[tuple[Location, float | Event]] = [
            (Location(event.line, event.step or 0), event) for event in batch.events if event.kind == "overflow"
        ]
        if batch.segment != self._segment and (firsts := [int(p.steps[0]) for p in (scale, loss) if p]):
            self._begin(batch.segment, min(firsts))
        if scale:
            news += self._changes(scale[np.isfinite(scale.values) & (scale.values >= 0)])
        for place, item in sorted(news, key=lambda item: (item[0], isinstance(item[1], Event))):
            self._calm(place.step)
            if isinstance(item, Event):
                self._skipped(batch, place, item)
            else:
                self._moved(batch, place, item)
        if loss:
            self._calm(int(loss.steps[-1]))

    def _begin(self, segment: int, step: int) -> None:
        """A resumed job may search again. An incident that it has not outlived is over with the old process."""
        self._segment, self._scale, self._searched = segment, None, step
        self._falls.clear()
        self._end(self._troubled)

    def _changes(self, points: Points) -> list[tuple[Location, float]]:
        before = np.concatenate([[np.nan if self._scale is None else self._scale], points.values[:-1]])
        return [
            (Location.of(points, i), float(points.values[i])) for i in np.flatnonzero(points.values != before).tolist()
        ]

    def _moved(self, batch: Batch, place: Location, scale: float) -> None:
        before, self._scale = self._scale, scale
        rose = before is not None and scale > before
        if self._searched is not None:
            self._searched = None if rose or place.step - self._searched > SETTLED else place.step
        if rose and scale >= min(self._high / 2, self._low * 4):
            self._end(place.step)
        if before is None or rose or self._searched is not None:
            return
        self._falls.append((place, before))
        if not self._alert:
            if not any(place.step - at.step <= STRETCH and high >= scale * FALL for at, high in self._falls):
                return
            start, self._high = self._onset()
            self._alert = self.open(batch, "scale_collapse", "warning", "loss_scale", start, place.step, "")
        self._low, self._troubled = scale, place.step
        if self._high > scale > 0:
            steps = place.step - (self._alert.start_step or 0) + 1
            fall = f"{times(self._high / scale)} in {steps:,} steps ({number(self._high)} to {number(scale)})"
            self._alert = self.update(self._alert, message=f"loss scale fell {fall}")
        if scale <= 1 or scale * PLUNGE <= self._high:
            self._alert = self.escalate(self._alert, place.step)

    def _onset(self) -> tuple[Location, float]:
        """The first of the latest falls in a row, leaving out a routine one that came long before the rest."""
        (start, high), end = self._falls[-1], self._falls[-1][0].step
        for place, before in list(self._falls)[-2::-1]:
            if before <= high or (start.step < end and start.step - place.step > 3 * (end - start.step) + SETTLED):
                break
            start, high = place, before
        return start, high

    def _skipped(self, batch: Batch, place: Location, event: Event) -> None:
        if not (self._skips and 0 <= place.step - self._skip_step <= event.count):
            self._skips, self._skip_start = 0, place
        self._skips, self._skip_step = self._skips + event.count, place.step
        if self._skips >= SEARCH or event.fatal:
            if not self._alert:
                self._high = self._low = 0.0
                message = f"every step is skipped from step {self._skip_start.step:,}: the gradients overflow"
                self._alert = self.open(
                    batch, "scale_collapse", "critical", "loss_scale", self._skip_start, place.step, message
                )
            self._alert, self._troubled = self.escalate(self._alert, place.step), place.step

    def _calm(self, step: int) -> None:
        """Some logs mention the scale only when it falls, so a clean stretch must be taken for recovery."""
        if step - self._troubled > STRETCH and not 0 < self._low <= 1:
            self._end(self._troubled + 1)

    def _end(self, step: int) -> None:
        if self._alert:
            self.update(self._alert, end_step=step)
            self._alert = None
            self._falls.clear()
