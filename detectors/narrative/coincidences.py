"""What else happened where an incident began: a restart, a save, an epoch, or a change of the learning rate."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ...series import Event, Facts
from ...series.formatting import number
from ...series.patterns import lazy_regex
from ..alert import Alert, When
from ..state.checkpoints import Checkpoints
from ..window import LARGEST, median

if TYPE_CHECKING:
    from ...series import Store

NEAR = 2  # reports within which something counts as coinciding
LAG = 20  # reports by which a reward may lag behind its cause, as it is often a moving mean
BUCKETS = 400  # in which a stretch of a series is read
_SAMPLES = lazy_regex(r"consumed.?(?:train.)?samples|samples.?(?:consumed|seen)|^time/sample$", re.IGNORECASE)


class Surroundings:
    """The stored series around the start of an alert, within its segment."""

    def __init__(self, alert: Alert, store: Store, facts: Facts, stride: int) -> None:
        """`stride` is the number of steps between reports."""
        self._alert, self._store, self._facts, self._stride = alert, store, facts, stride
        self._summaries = store.summaries()
        self._start = alert.start_step or 0
        self._when = When(alert.axis, None)

    def boundaries(self, events: Sequence[Event], checkpoints: Checkpoints) -> Iterator[str]:
        """A restart or a save just before it."""
        alert, near = self._alert, NEAR * self._stride
        restarts = [event for event in events if event.kind == "restart" and event.line <= (alert.line or 0)]
        if restarts and (step := restarts[-1].step) is not None and 0 <= self._start - step <= near:
            yield f"It began right after the restart at {self._when.step(step)}."
            return
        saved, interval = checkpoints.before(alert, self._facts), checkpoints.interval(self._facts)
        saves_are_rare = interval is None or interval > near  # or else everything follows one
        if saved and self._start - saved.step <= self._stride and saves_are_rare:
            yield f"It began right after the save at {self._when.step(saved.step)}."

    def epochs(self) -> Iterator[str]:
        """A jump of the epoch counter, which shows that the data were not resumed rightly, or a new epoch."""
        points = self._points("epoch", self._start - 10 * self._stride, self._start)
        if len(points) < 2 or points[-1][0] < self._start:
            return
        epochs = [epoch for _, epoch in points]
        usual, latest = median([after - before for before, after in pairwise(epochs)]), epochs[-1] - epochs[-2]
        is_rounding = abs(latest) <= 0.011  # Trainer prints two decimals
        if usual > 0 and not usual / 5 < latest < usual * 5 and not is_rounding:
            yield f"The epoch counter jumped there, from {number(epochs[-2])} to {number(epochs[-1])}."
        elif usual < 0.25 and int(epochs[-1]) > int(epochs[-1 - NEAR :][0]):  # where epochs are short, one always has
            yield f"A new epoch had just begun (epoch {number(epochs[-1])})."

    def schedule(self) -> Iterator[str]:
        """A jump of the learning rate shortly before, or else the end of warm-up close by."""
        lookback = (LAG if self._alert.kind == "decline" else NEAR + 1) * self._stride
        past_first_reports = 10 * self._stride  # warm-up doubles the rate from one of those to the next
        rates = self._points("lr", max(self._start - lookback, past_first_reports), self._start)
        jumps = [(step, old, new) for (_, old), (step, new) in pairwise(rates) if new > 2 * old > 0]
        near = max(NEAR * self._stride, self._start // 10)
        if jumps:
            step, old, new = jumps[-1]
            yield f"The learning rate had jumped from {number(old)} to {number(new)} at {self._when.step(step)}."
        elif (peak := self._facts.warmup_steps or self._peak_of_rate(near)) and abs(self._start - peak) <= near:
            yield f"Warm-up ended close by, at {self._when.step(peak)}."

    def samples(self) -> tuple[int, int] | None:
        """The samples consumed from the last good report to the one that raised the alert."""
        name = next(filter(_SAMPLES.search, self._summaries), "")
        before = self._points(name, self._start - LAG * self._stride, self._start - 1)
        during = self._points(name, self._start, self._alert.raised_step or self._start)
        if not (before and during):
            return None
        first, last = int(before[-1][1]), int(during[-1][1])
        return (first, last) if first < last else None

    def _peak_of_rate(self, near: int) -> int | None:
        """The step nearby at which the learning rate came up to its highest of the whole run."""
        points = self._points("lr", self._start - 2 * near, self._start + near)
        if not points:
            return None
        step, top = max(points, key=lambda point: point[1])
        whole = self._summaries["lr"]
        had_risen, has_gone_on = points[0][1] < top * 0.95, step < whole.last[0]
        return step if top == whole.max and had_risen and has_gone_on else None

    def _points(self, name: str, start: int, stop: int) -> list[tuple[int, float]]:
        """The steps and values between two steps, or the last of each bucket where the points are gone."""
        if name not in self._summaries or stop < start:
            return []
        trace = self._store.trace(name, start, stop, BUCKETS)
        keep = (trace.segments == self._alert.segment) & (start <= trace.last_steps) & (trace.last_steps <= stop)
        keep &= np.abs(trace.last) < LARGEST
        return list(zip(trace.last_steps[keep].tolist(), trace.last[keep].tolist(), strict=True))
