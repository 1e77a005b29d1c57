"""One metric across several jobs, best first."""

from __future__ import annotations

from collections import Counter
from typing import ClassVar

from msgspec.structs import replace

from ...monitor.leaderboard import commonest, filtered
from ...monitor.snapshot import JobSnapshot
from ...series import InputError, Trace
from ...series.roles import ranked
from ..grid.area import Area
from ..grid.keys import TAB, Key, KeyGroup
from ..grid.palette import HUES
from ..grid.prompt import Prompt
from ..model.comparison import Comparison, RunValue
from ..model.curves import Curve, join, outline, smoothed
from ..model.session import Session, lead_name
from ..model.x_axis import Measure, XScale
from ..model.x_units import STEP, UNITS, measure
from ..model.y_axis import Look
from ..parts.chart import Chart
from ..parts.legend import Legend
from .base import View
from .chart_view import CHART_KEYS, ChartView
from .overview import Overview
from .picker import PickerRow, PickerView

MOST_JOBS = 64  # more curves than this cannot be told apart, nor drawn within a key press
_KEYS = KeyGroup(
    "Compare",
    Key("m", "pick_metric", "Choose the metric from a list", "metric"),
    Key("tab", "next_metric", "The next metric", presses=TAB),
    Key("space", "toggle_hidden", "Hide the selected job, or show it", "hide"),
    Key("i", "isolate", "Only the selected job, or all"),
    Key("/", "filter", "Filter, as in the table of jobs"),
    Key("enter", "open", "Open the selected job"),
)


def _jobs_to_compare(session: Session) -> list[JobSnapshot]:
    """The marked jobs, or else those in the table, in its order."""
    listed = session.jobs if session.listed is None else session.listed
    return [session.jobs[job_id] for job_id in sorted(session.marked) or listed if job_id in session.jobs]


class CompareView(ChartView):
    """A chart with a curve for each job, and a legend that ranks them at the cursor."""

    keys: ClassVar = (_KEYS, CHART_KEYS)
    opener: ClassVar = Key("c", "open_from", "Compare the marked jobs, or all", "compare")

    @classmethod
    def refusal(cls, over: View) -> str | None:
        jobs = _jobs_to_compare(over.session)
        if len(jobs) < 2 or not any(job.series for job in jobs):
            return "Comparing needs two jobs with metrics. O opens another; space marks one."
        return None

    @classmethod
    def open_from(cls, over: View) -> View:
        jobs = _jobs_to_compare(over.session)
        name = over.chosen_metric() or commonest(map(lead_name, jobs)) or "loss"
        return cls(over.session, [job.id for job in jobs], name)

    def __init__(self, session: Session, job_ids: list[int], name: str) -> None:
        super().__init__(session)
        self.name = name
        self._job_ids = job_ids
        self._hidden: set[int] = set()
        self._query = self._complaint = ""
        self._jobs: list[JobSnapshot] = []  # those that pass the filter, hidden or not
        self._comparison = Comparison(session, [], name, STEP, 1)
        self._legend = Legend(session)
        self._opening_judged = False

    def chosen_job(self) -> JobSnapshot | None:
        return self.session.jobs.get(self._legend.selected_id or 0)

    def chosen_metric(self) -> str:
        return self.name

    def chosen_line(self) -> tuple[str, int] | None:
        for contender in self._comparison.contenders:
            if (job := contender.job).id == self._legend.selected_id:
                trace = self.session.trace(job, self.name, self.buckets)
                sample = self.session.sample(job, self.name, trace, contender.step_at(self.cursor))
                return self.session.line_of(job, self.name, sample)
        return None

    # The x axis

    def traces(self, x: XScale | None) -> list[Trace]:
        return [contender.trace(x) for contender in self._comparison.contenders]

    def measure(self, unit: str) -> Measure | None:
        return self._comparison.measure

    def resting_cursor(self) -> int:
        return self._comparison.shared_place()

    def units(self) -> list[str]:
        """Those that at least two of the jobs have. The others are then left out, and the legend says so."""
        counts = {unit: sum(bool(measure(self.session, job, unit)) for job in self._jobs) for unit in UNITS[1:]}
        if counts["time"] >= counts["training time"]:
            del counts["training time"]
        if all(job.facts.axis == "epoch" for job in self._jobs):
            del counts["epoch"]
        return [STEP, *(unit for unit, count in counts.items() if count >= min(len(self._jobs), 2) > 0)]

    def next_measure(self) -> None:
        super().next_measure()
        self.show_all()  # a place means something else on the new axis

    def place_of(self, amount: float) -> tuple[str, int]:
        return self._comparison.axis, round(amount * self._comparison.per_unit)

    def span_words(self, x: XScale) -> str:
        return f"{self._comparison.label(x.start)}–{self._comparison.label(x.stop)}"

    # Keys

    def move(self, direction: int) -> None:
        self._legend.move(direction)

    def _metrics(self) -> list[str]:
        """Those of any job. The selected job's come first, most telling first."""
        chosen = self.chosen_job()
        first = ranked(chosen.roles, chosen.series) if chosen else []
        return list(dict.fromkeys([*first, *(name for job in self._jobs for name in job.series)]))

    def _set_metric(self, name: str) -> None:
        self.name, self._opening_judged = name, False
        self.forget_range()

    def next_metric(self, direction: int) -> None:
        if names := self._metrics():
            self._set_metric(names[(names.index(self.name) + direction if self.name in names else 0) % len(names)])

    def pick_metric(self) -> View:
        counts = Counter(name for job in self._jobs for name in job.series)
        choices = [PickerRow(name, name, f"{counts[name]} of {len(self._jobs)} jobs") for name in self._metrics()]
        return PickerView(self, "Compare which metric?", choices, self._set_metric)

    def toggle_hidden(self) -> None:
        if self._legend.selected_id is not None:
            self._hidden ^= {self._legend.selected_id}
            self._legend.move(0)  # so that the selection stays on it

    def isolate(self) -> None:
        others = set(self._job_ids) - {self._legend.selected_id}
        self._hidden = set() if self._hidden == others else others
        self._legend.move(0)

    def filter(self) -> None:
        self.session.prompt = Prompt("filter", self._set_query, self._query, live=True, example="a name, or lr<0.01")

    def _set_query(self, query: str) -> None:
        self._query = query

    def clear(self) -> bool:
        had_query, self._query = bool(self._query), ""
        return had_query

    def open(self) -> View | None:
        job = self.chosen_job()
        return job and Overview(self.session, job.id)

    # Frames

    def update(self, area: Area) -> None:
        jobs = [self.session.jobs[job_id] for job_id in self._job_ids if job_id in self.session.jobs]
        try:
            self._jobs, self._complaint = filtered(jobs, self._query)[:MOST_JOBS], ""
        except InputError as error:
            self._jobs, self._complaint = [], str(error)
        if self._jobs and (baseline := self.session.snapshot.baseline):
            self._jobs.append(baseline)
        shown = [job for job in self._jobs if job.id not in self._hidden]
        chart, legend = self._legend.layout(area.part(y=1), self._jobs)
        self.fit(chart.inside)
        if len(shown) > len(HUES):
            self.buckets //= 2
        self._comparison = Comparison(self.session, shown, self.name, self.unit, self.buckets)
        x = self.x
        for contender in self._comparison.contenders if x.zoomed else ():
            self.session.refine(contender.job, self.name, self.buckets, contender.steps_in(x))
        if not self._opening_judged and self._comparison.contenders:
            self._opening_judged = True
            self.look = replace(self.look, skip_opening=self._opening_dominates())
        readings = self._comparison.readings(self.cursor, x, self.look.smoothing)
        hidden = [RunValue(job, remark="hidden") for job in self._jobs if job.id in self._hidden]
        self._legend.update(legend, self._comparison, [*readings, *hidden], self.session.differing_settings(self._jobs))

    def _opening_dominates(self) -> bool:
        """Whether the first steep fall takes up most of the height, and so hides how the runs differ."""
        whole, rest = (Look(skip_opening=skip).scale(self.name, self.traces(None)) for skip in (False, True))
        return rest.high - rest.low < (whole.high - whole.low) / 2

    def draw(self, area: Area) -> None:
        if not self._jobs:
            reason = f"Nothing matches {self._query!r}." if self._query else "The jobs being compared have been closed."
            return area.centre((self._complaint or reason, "dim"))
        x, heading, comparison = self.x, area.row(0), self._comparison
        end = heading.write(1, 0, (f"{comparison.axis} ", "dim"), (comparison.label(self.cursor), "bold"))
        start = self.draw_settings(heading.part(end + 2), x)
        heading.part(end + 2, width=start - 1).write(0, 0, (self._legend.differences_note(), "dim"))

        chart, legend = self._legend.layout(area.part(y=1), self._jobs)
        drawn, total = len(comparison.contenders), len(self._job_ids) + bool(self.session.snapshot.baseline)
        across = f" across {drawn} jobs" if drawn == total else f" across {drawn} of {total} jobs"
        note = self._query and f"/{self._query}"
        inside = chart.box((self.name, "accent"), across, note=note, focused=True)
        if drawn:
            self._draw_chart(inside, x)
        else:
            inside.centre(("Nothing to draw.", "dim"))
        self._legend.draw(legend)

    def _draw_chart(self, area: Area, x: XScale) -> None:
        traces = {contender.job.id: contender.trace(x) for contender in self._comparison.contenders}
        chart = Chart(area, x, self.look.scale(self.name, list(traces.values())), aligned=True)

        def curve(trace: Trace) -> Curve:
            return smoothed(trace, self.look.smoothing * (x.stop - x.start)) if self.look.smoothing else outline(trace)

        styles = self._legend.curve_styles()
        chart.curves(self.session, [(curve(traces[job_id]), style) for job_id, style in styles if job_id in traces])
        chart.cursor(self.cursor)
        chart.mark_unplottable(join(list(traces.values())))
        self.attach(chart)
