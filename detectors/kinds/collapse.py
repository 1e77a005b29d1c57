"""The training loss is exactly zero, or frozen on one value."""

from __future__ import annotations

import math
from decimal import Decimal

import numpy as np

from ...series import Batch, Points
from ...series.formatting import number
from ..alert import Alert
from ..base import Detector
from ..settings import AlertSettings
from ..window import Location, Window

ZEROS = 3  # in a row; a batch whose labels are all masked gives one
FROZEN = 10  # equal values in a row; a few come from rounding
FROM_THE_START = 20  # either, from the first step: policy losses open with a handful of zeros
CHANCE = 4  # a streak must also be this many times the longest before it, as rounding and masking make them routine
LONGEST = 50  # but no more than this is learnt
SOLVED = 0.01  # of the first loss: one that came down this far by itself has converged


class Collapse(Detector):
    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._alert: Alert | None = None
        self._first = math.nan  # the first finite loss
        self._before = math.nan  # the loss before the present streak; NaN if the run began with it
        self._last = math.nan
        self._start = Location(0, 0)  # of the present streak
        self._length = 0
        self._longest = {True: 0, False: 0}  # of zeros, and of other values
        self._gradients = Window(4)

    def feed(self, batch: Batch) -> None:
        self._gradients.extend(batch.series.get("grad_norm"), batch.segment)
        if (points := batch.series.get("loss")) and len(points := points[np.isfinite(points.values)]):
            self._read(batch, points)
        self._gradients.trim()

    def _read(self, batch: Batch, points: Points) -> None:
        values = points.values
        if math.isnan(self._first):
            self._first = float(values[0])
        starts = np.flatnonzero(values != np.concatenate([[self._last], values[:-1]]))
        self._extend(batch, points[: starts[0] if len(starts) else len(points)])
        if not len(starts):
            return
        if self._alert:
            self.update(self._alert, end_step=int(points.steps[starts[0]]))
            self._alert = None
        stops = np.append(starts[1:], len(points))
        matters = (stops - starts > 1) | (values[starts] == 0) | (stops == len(points))
        previous = self._last
        for start, stop in zip(starts[matters].tolist(), stops[matters].tolist(), strict=True):
            if not math.isnan(self._before):
                zero = self._last == 0
                self._longest[zero] = min(LONGEST, max(self._longest[zero], self._length))
            self._before, self._last = float(values[start - 1]) if start else previous, float(values[start])
            self._start, self._length = Location.of(points, start), 0
            self._extend(batch, points[start:stop])
            if self._alert and stop < len(points):
                self.update(self._alert, end_step=int(points.steps[stop]))
                self._alert = None

    def _extend(self, batch: Batch, same: Points) -> None:
        """Add points to the present streak."""
        zero, from_the_start = self._last == 0, math.isnan(self._before)
        needed = FROM_THE_START if from_the_start or self._first == 0 else ZEROS if zero else FROZEN
        needed = max(needed, CHANCE * self._longest[zero] + ZEROS if self._longest[zero] > (not zero) else 0)
        index, self._length = needed - self._length - 1, self._length + len(same)
        if not 0 <= index < len(same) or 0 < abs(self._before) < SOLVED * abs(self._first):
            return
        if not (zero or from_the_start) and _rounded(self._before, self._last):
            return
        place = Location.of(same, index)
        gradients = self._gradients.until(place).values
        if self._first == 0 and np.isfinite(gradients).all() and len(set(gradients.tolist())) > 2:
            return  # an on-policy loss is zero by construction, while its gradients live
        what = "exactly 0" if zero else f"frozen at {number(self._last)}"
        when = "from the first report" if from_the_start else f"from step {self._start.step:,}"
        self._alert = self.open(
            batch, "collapse", "critical", "loss", self._start, place.step, f"loss is {what} {when}"
        )


def _rounded(before: float, value: float) -> bool:
    """Whether a value has few digits and was reached by a tick of the last one, so that it may only look frozen."""
    _, digits, exponent = min((Decimal(repr(x)).as_tuple() for x in (before, value)), key=lambda x: int(x.exponent))
    return len(digits) <= 4 and abs(value - before) < 2.5 * 10.0 ** int(exponent)
