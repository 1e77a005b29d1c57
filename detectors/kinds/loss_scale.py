"""The fp16 loss scale collapses, or every step is skipped."""

from __future__ import annotations

from collections import deque

import numpy as np

from ...series import Batch, Event, Points
from ..alert import Alert
from ..base import Detector
from ..narrative.findings.loss import ScaleFell, StepsSkipped
from ..settings import AlertSettings
from ..window import Location

FALL = 32  # the scale halves on an overflow and doubles after a clean stretch, so a healthy one wanders by up to 16x
PLUNGE = 256  # this far, or down to 1, is red
STRETCH = 2000  # steps in which the fall must happen: the longest clean stretch that common scalers wait for
SEARCH = 40  # skipped steps in a row: coming down from 2^32 to 1 takes 33
SETTLED = 20  # steps after which a scale that has held, or has not been mentioned, is past its start-up search


class LossScale(Detector):
    """Follows the changes of the loss scale and the steps that were skipped for an overflow, in the order logged."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._alert: Alert | None = None
        self._segment = -1
        self._scale: float | None = None
        self._falls: deque[tuple[Location, float]] = deque(maxlen=64)  # where it fell, and from what
        self._searched: int | None = None  # the step at which the search last moved; None once it is over
        self._high = self._low = 0.0  # the scale before the open alert, and after its latest fall
        self._troubled = 0  # the step of that alert's last fall or skip
        self._skips = 0  # skipped steps in a row,
        self._skip_start = Location(0, 0)  # where they began,
        self._skip_step = 0  # and the latest of them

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
            self._end_if_calm(place.step)
            if isinstance(item, Event):
                self._skipped(batch, place, item)
            else:
                self._moved(batch, place, item)
        if loss:
            self._end_if_calm(int(loss.steps[-1]))

    def _begin(self, segment: int, step: int) -> None:
        """A resumed job may search again. An alert that it has not outlived is over with the old process."""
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
        if self._searched is not None:
            self._searched = place.step if place.step - self._searched <= SETTLED else None
        if before is None:
            return
        if scale > before:
            self._searched = None
            if scale >= min(self._high / 2, self._low * 4):  # nearly back, or two clean stretches in a row
                self._end(place.step)
        elif self._searched is None:
            self._fell(batch, place, before, scale)

    def _fell(self, batch: Batch, place: Location, before: float, scale: float) -> None:
        self._falls.append((place, before))
        if not self._alert:
            if not any(place.step - at.step <= STRETCH and high >= scale * FALL for at, high in self._falls):
                return
            start, self._high = self._onset()
            fall = ScaleFell(self._high, scale, place.step)
            self._alert = self.open(batch, "scale_collapse", "warning", "loss_scale", start, place.step, fall)
        self._low, self._troubled = scale, place.step
        if self._high > scale:
            self._alert = self.update(self._alert, finding=ScaleFell(self._high, scale, place.step))
        if scale <= 1 or scale * PLUNGE <= self._high:
            self._alert = self.escalate(self._alert, place.step)

    def _onset(self) -> tuple[Location, float]:
        """The first of the latest falls in a row, leaving out a routine one that came long before the rest."""
        *earlier, (start, high) = self._falls
        end = start.step
        for place, before in reversed(earlier):
            is_long_before = start.step < end and start.step - place.step > 3 * (end - start.step) + SETTLED
            if before <= high or is_long_before:
                break
            start, high = place, before
        return start, high

    def _skipped(self, batch: Batch, place: Location, event: Event) -> None:
        is_in_a_row = self._skips and 0 <= place.step - self._skip_step <= event.count
        if not is_in_a_row:
            self._skips, self._skip_start = 0, place
        self._skips, self._skip_step = self._skips + event.count, place.step
        if self._skips >= SEARCH or event.fatal:
            if not self._alert:
                self._high = self._low = 0.0
                self._alert = self.open(
                    batch, "scale_collapse", "critical", "loss_scale", self._skip_start, place.step, StepsSkipped()
                )
            self._alert, self._troubled = self.escalate(self._alert, place.step), place.step

    def _end_if_calm(self, step: int) -> None:
        """Some logs mention the scale only when it falls, so a clean stretch must be taken for recovery."""
        if step - self._troubled > STRETCH and not 0 < self._low <= 1:
            self._end(self._troubled + 1)

    def _end(self, step: int) -> None:
        if self._alert:
            self.update(self._alert, end_step=step)
            self._alert = None
            self._falls.clear()
