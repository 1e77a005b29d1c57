"""The training loss is exactly zero, or frozen on one value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...series import Batch, Floats, Points
from ...series.roles import Role
from ..alert import Alert
from ..base import Now, SeriesDetector
from ..narrative.findings.loss import Frozen
from ..settings import AlertSettings
from ..window import Location, Window

ZEROS = 3  # in a row; a batch whose labels are all masked gives one
FROZEN = 10  # equal values in a row; a few come from rounding
FROM_THE_START = 20  # either, from the first step: policy losses open with a handful of zeros
CHANCE = 4  # a streak must also be this many times the longest before it, as rounding and masking make them routine
LONGEST = 50  # but an earlier streak counts as no longer than this
RECENT = 4  # losses before a streak that show whether the run had converged; one may be a hard batch
SOLVED = 0.01  # of the first loss: one that came down this far by itself has converged
FADED = 0.1  # and so has one that came down this far, if it is within
LAST_DIGITS = 30  # this many units of its last printed digit from zero


class Repeat(Struct):
    """The latest value of the loss, and how often it has come in a row."""

    value: float
    start: Location
    before: Floats  # the few losses before it; none if the run began with it
    length: int = 0


class Collapse(SeriesDetector):
    """Watches the training loss for a streak of one value that is too long to be chance or convergence."""

    roles = (Role.LOSS,)

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self._alert: Alert | None = None
        self._first = math.nan  # the first finite loss
        self._recent = np.empty(0)  # the last few losses of the batch before
        self._repeat = Repeat(math.nan, Location(0, 0), self._recent)
        self._most_zeros = 0  # the longest earlier streak of zeros,
        self._most_equal = 0  # and of any other value
        self._gradients = Window(4)

    def feed(self, batch: Batch) -> None:
        self._gradients.extend(batch.series.get("grad_norm"), batch.segment)
        if points := batch.series.get(self.metric):
            self._read(batch, points[np.isfinite(points.values)])
        self._gradients.trim()

    def alerts(self, now: Now) -> Iterator[Alert]:
        terms = [now.tallies[name] for name in now.roles.watched_as(Role.LOSS) if name in now.tallies]
        is_one_of_several = len(terms) > 1 and any(term.lowest < term.highest for term in terms)
        for alert in self.kept():
            if is_one_of_several and alert.finding == Frozen(0, True):
                continue  # the term is unused, as a class loss is with only one class
            # Many scripts give their bar a new loss only every so many steps.
            may_be_stale = now.facts.loss_on_bar and isinstance(alert.finding, Frozen) and alert.finding.value != 0
            if not may_be_stale:
                yield alert
            elif alert.open:
                yield replace(alert, severity="warning")

    def _read(self, batch: Batch, points: Points) -> None:
        if not len(points):
            return
        if math.isnan(self._first):
            self._first = float(points.values[0])
        values = points.values
        starts = np.flatnonzero(values != np.concatenate([[self._repeat.value], values[:-1]]))
        stops = np.append(starts[1:], len(points))
        self._lengthen(batch, points, 0, int(starts[0]) if len(starts) else len(points))
        history, carried = np.concatenate([self._recent, values]), len(self._recent)
        # A value that comes once is no streak, unless it is a zero or the next batch may repeat it.
        matters = (stops - starts > 1) | (values[starts] == 0) | (starts == len(points) - 1)
        for start, stop in zip(starts[matters].tolist(), stops[matters].tolist(), strict=False):
            before = history[max(0, carried + start - RECENT) : carried + start].copy()
            self._repeat = Repeat(float(values[start]), Location.of(points, start), before)
            self._lengthen(batch, points, start, stop)
        self._recent = history[-RECENT:].copy()

    def _lengthen(self, batch: Batch, points: Points, start: int, stop: int) -> None:
        """Add some points to the present streak. It is over unless they reach the end of the batch."""
        repeat = self._repeat
        completing = start + self._needed() - repeat.length - 1
        repeat.length += stop - start
        if start <= completing < stop and not self._is_harmless(place := Location.of(points, completing)):
            finding = Frozen(repeat.value, from_the_start=not len(repeat.before))
            self._alert = self.open(batch, "collapse", "critical", self.metric, repeat.start, place.step, finding)
        if stop == len(points):
            return
        if self._alert:
            self.update(self._alert, end_step=int(points.steps[stop]))
            self._alert = None
        if len(repeat.before) and repeat.value == 0:
            self._most_zeros = max(self._most_zeros, repeat.length)
        elif len(repeat.before):
            self._most_equal = max(self._most_equal, repeat.length)

    def _needed(self) -> int:
        """The length at which the present streak is a collapse."""
        least, longest = (ZEROS, self._most_zeros) if self._repeat.value == 0 else (FROZEN, self._most_equal)
        if not len(self._repeat.before) or self._first == 0:
            least = FROM_THE_START
        return max(least, CHANCE * min(longest, LONGEST) + ZEROS)

    def _is_harmless(self, place: Location) -> bool:
        value, before = self._repeat.value, self._repeat.before.tolist()
        if any(self._has_converged(abs(loss)) for loss in before):
            return True
        if value and before and _is_rounded(before[-1], value):
            return True
        # An on-policy loss is zero by construction, while its gradients live.
        gradients = self._gradients.until(place).values
        return self._first == 0 and bool(np.isfinite(gradients).all()) and len(set(gradients.tolist())) > 2

    def _has_converged(self, loss: float) -> bool:
        if 0 < loss < SOLVED * abs(self._first):
            return True
        return 0 < loss < FADED * abs(self._first) and loss < min(LAST_DIGITS * _last_digit(loss), SOLVED)


def _last_digit(value: float) -> float:
    """The unit of the last digit with which a value was printed: 0.001 for 2.125."""
    return 10.0 ** int(Decimal(repr(value)).as_tuple().exponent)


def _is_rounded(before: float, value: float) -> bool:
    """Whether a value was reached by a tick of its last digit, so that it may only look frozen."""
    tick = min(_last_digit(before), _last_digit(value))
    return abs(value - before) < 2.5 * tick
