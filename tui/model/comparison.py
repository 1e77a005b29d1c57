"""One metric of several runs on a common x axis, and how the runs rank at a place on it.

A place is a whole number, as a step is, so that the cursor and the zoom work as in any chart. On an axis of time or
epochs it counts thousandths.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...monitor.leaderboard import commonest, good_direction
from ...monitor.snapshot import JobSnapshot
from ...series import Ints, Trace
from .curves import middles, smoothed, split_superseded
from .session import Session
from .x_axis import Measure, XScale
from .x_units import STEP, measure

_LAST_PLACE = 4e18  # within a 64-bit integer
# A run that has come less than this share of the typical run's way does not hold the others back.
_LEAST_SHARE = 0.25


class RunValue(Struct, frozen=True):
    """What one run shows at the cursor."""

    job: JobSnapshot
    value: float | None = None
    exact: bool = True  # or it is read off the curve, between two points or smoothed
    at: int | None = None  # if the run does not reach the cursor, the place that the value is from
    remark: str = ""  # why it has no value
    rank: int | None = None


class Contender:
    """One run's series, with its steps turned into places."""

    def __init__(self, comparison: Comparison, job: JobSnapshot, own: Measure | None) -> None:
        self.job = job
        self._comparison, self._measure = comparison, own
        self.whole = self._placed(None)

    def _placed(self, steps: XScale | None) -> Trace:
        common = self._comparison
        trace, _ = split_superseded(common.session.trace(self.job, common.metric, common.buckets, steps))
        return replace(trace, first_steps=self._places(trace.first_steps), last_steps=self._places(trace.last_steps))

    def _places(self, steps: Ints) -> Ints:
        if not self._measure:
            return steps
        places = self._measure.at(steps.astype(float)) * self._comparison.per_unit
        return np.rint(places.clip(0, _LAST_PLACE)).astype(np.int64)

    def step_at(self, place: int) -> int:
        return self._measure.step_at(place / self._comparison.per_unit) if self._measure else place

    def steps_in(self, x: XScale) -> XScale:
        return XScale(self.step_at(x.start), self.step_at(x.stop), zoomed=x.zoomed)

    def trace(self, x: XScale | None) -> Trace:
        return self._placed(self.steps_in(x)) if x and x.zoomed else self.whole

    @property
    def reach(self) -> int:
        return int(self.whole.last_steps[-1])

    def reading(self, place: int, x: XScale, smoothing: float) -> RunValue:
        """The value that the chart draws at a place. Beyond the run's ends, it is the nearer end's, and says so."""
        whole = self.whole
        if place > self.reach:
            return RunValue(self.job, float(whole.last[-1]), at=self.reach)
        if place < whole.first_steps[0]:
            return RunValue(self.job, float(whole.first[0]), at=int(whole.first_steps[0]))
        common, trace = self._comparison, self.trace(x)
        own_trace = common.session.trace(self.job, common.metric, common.buckets)
        sample = common.session.sample(self.job, common.metric, own_trace, self.step_at(place))
        if sample and not math.isfinite(sample.value):
            return RunValue(self.job, sample.value)
        if sample and not smoothing and self._places(np.array([sample.step]))[0] == place:
            return RunValue(self.job, sample.value)
        if not len(trace) or not trace.first_steps[0] <= place <= trace.last_steps[-1]:
            trace = whole  # the points on either side are out of view
        steps, values = smoothed(trace, smoothing * (x.stop - x.start)) if smoothing else (middles(trace), trace.mean)
        known = np.isfinite(values)
        value = float(np.interp(place, steps[known], values[known])) if known.any() else math.nan
        return RunValue(self.job, value, exact=False)


class Comparison:
    """The runs that can be drawn on one axis, and the reason why each of the others cannot."""

    def __init__(self, session: Session, jobs: Sequence[JobSnapshot], metric: str, unit: str, buckets: int) -> None:
        self.session, self.metric, self.buckets = session, metric, buckets
        self.good = good_direction(jobs, metric)
        self.per_unit = 1 if unit in (STEP, "tokens") else 1000
        # Steps, batches and epochs are never mixed: the axis counts what most of the runs count.
        self.axis = unit if unit != STEP else commonest(job.facts.axis for job in jobs if metric in job.series) or STEP
        ends = np.array([0, _LAST_PLACE])
        self.measure = None if unit == STEP else Measure(unit, ends, ends / self.per_unit)
        self.contenders: list[Contender] = []
        self._left_out: list[RunValue] = []
        for job in jobs:
            own = measure(session, job, unit)
            if unit == STEP and job.facts.axis != self.axis and metric in job.series:
                self._left_out.append(RunValue(job, remark=f"by {job.facts.axis}"))
            elif unit != STEP and not own:
                self._left_out.append(RunValue(job, remark=f"no {unit}"))
            elif len((contender := Contender(self, job, own)).whole):
                self.contenders.append(contender)
            else:
                self._left_out.append(RunValue(job, remark="not logged"))

    def label(self, place: int) -> str:
        return self.measure.label(place / self.per_unit, 4) if self.measure else f"{place:,}"

    def shared_place(self) -> int:
        """The furthest place that all runs have reached, apart from those that failed or have hardly begun."""
        reaches = sorted(contender.reach for contender in self.contenders) or [0]
        fair = [
            contender.reach
            for contender in self.contenders
            if contender.job.diagnosis.state != "failed"
            and contender.reach >= _LEAST_SHARE * reaches[len(reaches) // 2]
        ]
        return min(fair) if len(fair) > 1 else reaches[-2:][0]

    def readings(self, place: int, x: XScale, smoothing: float) -> list[RunValue]:
        """Best first, or lowest first if neither way is better. Only runs that reach the place have a rank."""
        found = [contender.reading(place, x, smoothing) for contender in self.contenders]
        ranked = [reading for reading in found if reading.at is None and math.isfinite(reading.value or 0)]
        ranked.sort(key=lambda reading: reading.value or 0, reverse=self.good > 0)
        others = [reading for reading in found if reading.at is not None or not math.isfinite(reading.value or 0)]
        others.sort(key=lambda reading: abs(place - (place if reading.at is None else reading.at)))
        values = [reading.value for reading in ranked]
        if self.good:  # equal values share a rank
            ranked = [replace(reading, rank=values.index(reading.value) + 1) for reading in ranked]
        return [*ranked, *others, *self._left_out]
