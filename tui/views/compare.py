"""One metric across several jobs."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ...monitor.snapshot import JobSnapshot
from ...series import Trace
from ..grid.area import Area
from ..grid.keys import TAB, Key, KeyGroup
from ..grid.palette import HUES
from ..grid.scrolling import Selector, highlight
from ..model.axes import Measure, XScale
from ..model.curves import Curve, Sample, join, outline, split_superseded
from ..model.ranking import lead_name
from ..model.session import Session
from ..model.status import axis_of, health, value_span
from ..model.x_units import measure
from ..parts.chart import Chart
from ..parts.panels import VALUE_WIDTH
from .base import View
from .overview import Overview
from .timeline import CHART_KEYS, Timeline

MOST_JOBS = 64  # more curves than this cannot be told apart, nor drawn within a key press
_KEYS = KeyGroup(
    "Compare",
    Key("tab", "next_metric", "Another metric", "metric", TAB),
    Key("enter", "open", "Open the selected job"),
)


def _jobs_to_compare(session: Session) -> list[JobSnapshot]:
    wanted = session.marked or (session.jobs if session.listed is None else session.listed)
    return [job for job in session.snapshot.jobs if job.id in wanted]


class CompareView(Timeline):
    """With time or tokens as x, steps are those of the job that has come furthest; the others are matched to it."""

    keys: ClassVar = (_KEYS, CHART_KEYS)
    opener: ClassVar = Key("c", "open_from", "Compare the marked jobs, or all", "compare")

    @classmethod
    def refusal(cls, over: View) -> str | None:
        jobs = _jobs_to_compare(over.session)
        if len(jobs) < 2 or not any(map(lead_name, jobs)):
            return "Comparing needs two jobs with metrics. O opens another; space marks one."
        if len(jobs) > MOST_JOBS:
            return f"At most {MOST_JOBS} jobs can be compared. Mark some with space, or filter with /."
        return None

    @classmethod
    def open_from(cls, over: View) -> View:
        jobs = _jobs_to_compare(over.session)
        leads = [name for job in jobs if (name := lead_name(job))]
        return cls(over.session, [job.id for job in jobs], over.chosen_metric() or max(leads, key=leads.count))

    def __init__(self, session: Session, job_ids: list[int], name: str) -> None:
        super().__init__(session)
        self.name = name
        self._job_ids = job_ids
        self._selected = job_ids[0]
        self._legend = Selector()
        self._order = job_ids
        self._picking = False
        self._samples: dict[int, Sample | None] = {}

    @property
    def jobs(self) -> list[JobSnapshot]:
        return [self.session.jobs[job_id] for job_id in self._job_ids if job_id in self.session.jobs]

    def chosen_job(self) -> JobSnapshot | None:
        return self.session.jobs.get(self._selected) or next(iter(self.jobs), None)

    def chosen_metric(self) -> str:
        return self.name

    def chosen_line(self) -> tuple[str, int] | None:
        job = self.chosen_job()
        return job and self.session.line_of(job, self.name, self._sample(job, self.x))

    def _scale_for(self, job: JobSnapshot, x: XScale) -> XScale:
        own = measure(self.session, job, self.unit) if x.measure else None
        return x.matched(own) if own else x

    def _trace(self, job: JobSnapshot, x: XScale | None) -> Trace:
        own = x and self._scale_for(job, x)
        return self.session.trace(job, self.name, self.buckets, own)

    def traces(self, x: XScale | None) -> list[Trace]:
        leader = self._leader(self.unit)
        return [self._trace(job, x) for job in ([leader[0]] if leader else self.jobs)]

    def _leader(self, unit: str) -> tuple[JobSnapshot, Measure] | None:
        """The job that has come furthest in this unit, if every job can be measured in it."""
        found = [(job, own) for job in self.jobs if (own := measure(self.session, job, unit))]
        return max(found, key=lambda pair: pair[1].amounts[-1]) if found and len(found) == len(self.jobs) else None

    def measure(self, unit: str) -> Measure | None:
        leader = self._leader(unit)
        return leader and leader[1]

    def _sample(self, job: JobSnapshot, x: XScale, cursor: int | None = None) -> Sample | None:
        step = self.cursor if cursor is None else cursor
        own = self._scale_for(job, x).measure
        if x.measure and own:
            step = own.step_at(float(x.measure.at(step)))
        return self.session.sample(job, self.name, self._trace(job, x), step)

    def move(self, direction: int) -> None:
        self._legend.move(direction)
        self._picking = True
        self._selected = self._order[self._legend.index] if self._order else self._selected

    def next_metric(self, direction: int) -> None:
        if (job := self.chosen_job()) and (names := self.session.ranked_names(job)):
            self.name = names[(names.index(self.name) + direction if self.name in names else 0) % len(names)]

    def open(self) -> View | None:
        job = self.chosen_job()
        return job and Overview(self.session, job.id)

    def _layout(self, area: Area) -> tuple[Area, Area]:
        """Below the heading, the chart and the legend."""
        longest = max(len(job.name) for job in self.jobs)
        return area.part(y=1).cut_right(min(longest + VALUE_WIDTH + 9, max(area.width // 3, 34), area.width // 2))

    def update(self, area: Area) -> None:
        jobs, chosen = self.jobs, self.chosen_job()
        if not chosen:
            return
        chart, legend = self._layout(area)
        self.fit(chart.inside)
        if len(jobs) > len(HUES):
            self.buckets //= 2
        x, cursor = self.x, self.cursor
        for job in jobs:
            self.session.refine(job, self.name, self.buckets, self._scale_for(job, x))
        self._samples = {job.id: self._sample(job, x, cursor) for job in jobs}

        def rank(job_id: int) -> float:
            sample = self._samples[job_id]
            return math.inf if not sample or math.isnan(sample.value) else sample.value

        self._order = sorted(self._samples, key=rank)
        self._legend.index = self._order.index(chosen.id)
        self._legend.fit(len(self._order), legend.inside.height)

    def draw(self, area: Area) -> None:
        jobs, chosen = self.jobs, self.chosen_job()
        if not chosen:
            return area.centre(("The jobs being compared have been closed.", "dim"))
        x, heading = self.x, area.row(0)
        area, legend = self._layout(area)
        end = heading.write(1, 0, *self.place_words(axis_of(chosen), x))
        self.draw_settings(heading.part(end + 2), x)

        hues = {job.id: HUES[index % len(HUES)] for index, job in enumerate(jobs)}
        self._draw_chart(area.box((self.name, "accent"), f" across {len(jobs)} jobs", focused=True), x, chosen, hues)
        self._draw_legend(legend.box(("at the cursor", "dim")), chosen, self._samples, hues)

    def _draw_chart(self, area: Area, x: XScale, chosen: JobSnapshot, hues: dict[int, str]) -> None:
        traces = {job.id: self._on_leaders_steps(job, x) for job in self.jobs}
        chart = Chart(area, x, self.look.scale(self.name, list(traces.values())), aligned=True)

        def curve(trace: Trace) -> Curve:
            return chart.smooth(trace, self.look.smoothing) if self.look.smoothing else outline(trace)

        # Once colours repeat, or the user picks among the jobs, the others recede behind the selected one.
        chart.curves(self.session, [(curve(trace), hues[job_id]) for job_id, trace in traces.items()])
        if self._picking or len(traces) > len(HUES):
            chart.plot.restyle(lambda style: style and f"{style}_faint")
        chart.curves(self.session, [(curve(traces[chosen.id]), f"{hues[chosen.id]} bold")])
        chart.cursor(self.cursor)
        chart.mark_unplottable(join(list(traces.values())))
        self.attach(chart)

    def _on_leaders_steps(self, job: JobSnapshot, x: XScale) -> Trace:
        trace, _ = split_superseded(self._trace(job, x))
        own = self._scale_for(job, x).measure
        if not x.measure or not own:
            return trace
        first, last = (
            np.interp(own.at(steps.astype(float)), x.measure.amounts, x.measure.steps)
            for steps in (trace.first_steps, trace.last_steps)
        )
        return replace(trace, first_steps=first, last_steps=last)

    def _draw_legend(
        self, area: Area, chosen: JobSnapshot, samples: dict[int, Sample | None], hues: dict[int, str]
    ) -> None:
        """Lowest value first. A job that has not got as far as the cursor shows its last value, dimmed."""
        for index, row in self._legend.rows(area):
            job, sample = self.session.jobs[self._order[index]], samples[self._order[index]]
            row.write(0, 0, ("━ ", hues[job.id]), self.session.job_name(job, row.width - VALUE_WIDTH - 2))
            behind = sample and self.unit == "step" and sample.step == job.facts.step and sample.step < self.cursor
            value = value_span(self.name, sample.value, "dim" if behind else "bold") if sample else ("–", "dim")
            row.right(0, value, " ", health(job).span)
            row.on_click(lambda _, by=index - self._legend.index: self.move(by))
            if job is chosen:
                highlight(row)
