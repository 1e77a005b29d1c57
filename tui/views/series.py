"""One metric large, with related ones below it on the same cursor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ...series import Trace
from ...series.formatting import number
from ...series.roles import worth_a_chart
from ..grid.area import Area, Span, dotted
from ..model.curves import Sample
from ..model.session import Session, lead_name
from ..model.status import severity_mark, value_span
from ..model.x_axis import Measure, XScale
from ..model.x_units import measure
from ..parts.series_chart import BASELINE_STYLE, COMPANION_STYLE, companion, draw_series
from .base import View
from .chart_view import ChartView


def exact(name: str, value: float) -> Span:
    """A value with every digit that a 32-bit float carries."""
    if not np.isfinite(value):
        return value_span(name, value)
    text = f"{value:,.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.8g}"
    return f"{text} s" if name == "step_time" else text, "bold"


class SeriesView(ChartView):
    """The chart of one series of one job."""

    related_share: ClassVar[float] = 0.5  # of the height, at most

    def __init__(self, session: Session, job_id: int, name: str, related: Sequence[str] = ()) -> None:
        super().__init__(session, job_id)
        self.name = name
        self._related = related

    def for_job(self, overview: View) -> View | None:
        """The same series if that job has it, drawn in the same way."""
        job = overview.job
        name = self.name if self.name in job.series else lead_name(job)
        if self.opener or not name:
            return super().for_job(overview)
        view = SeriesView(self.session, job.id, name, self._related)
        view.look, view.unit = self.look, self.unit
        if name != self.name:
            view.forget_range()
        return view

    def chosen_metric(self) -> str:
        return self.name

    def chosen_line(self) -> tuple[str, int] | None:
        return self.session.line_of(self.job, self.name, self.sample(self.name, self.x))

    def trace(self, name: str, x: XScale | None) -> Trace:
        return self.session.trace(self.job, name, self.buckets, x)

    def traces(self, x: XScale | None) -> list[Trace]:
        return [self.trace(name, x) for name in (self.name, companion(self.job, self.name)) if name]

    def measure(self, unit: str) -> Measure | None:
        return None if unit == self.job.facts.axis else measure(self.session, self.job, unit)

    def sample(self, name: str, x: XScale) -> Sample | None:
        return self.session.sample(self.job, name, self.trace(name, x), self.cursor)

    def move(self, direction: int) -> None:
        if names := self.session.ranked_names(self.job):
            index = names.index(self.name) + direction if self.name in names else 0
            self.name = names[index % len(names)]
            self.forget_range()

    def related(self) -> list[str]:
        job = self.job
        names = [name for name in self._related if name in job.series]
        names += [
            name for name in self.session.ranked_names(job)[:12] if worth_a_chart(job.roles, name, job.series.get(name))
        ]
        return [name for name in dict.fromkeys(names) if name not in (self.name, companion(job, self.name))]

    def _layout(self, area: Area) -> tuple[Area, dict[str, Area]]:
        """Below the heading, the main chart's area, and that of each related series that fits."""
        area = area.part(y=1)
        height = 7 if area.height >= 36 else 4
        related = self.related()[: min(int(area.height * self.related_share) // height, 3)]
        main, below = area.cut_bottom(height * len(related))
        return main, dict(zip(related, below.rows(len(related)), strict=True))

    def main_names(self) -> list[str]:
        """The series that the main chart is drawn from."""
        return [self.name]

    def update(self, area: Area) -> None:
        self.fit(area.inside)
        x = self.x
        if x.zoomed:
            for name in [*self._layout(area)[1], *self.main_names()]:
                self.session.refine(self.job, name, self.buckets, x)
        else:
            self.session.refine_point(self.job, self.name, self.trace(self.name, x), self.cursor)

    def draw(self, area: Area) -> None:
        x, heading = self.x, area.row(0)
        end = heading.write(1, 0, *self._place_words(x), *self._happenings(x))
        self.draw_settings(heading.part(end + 2), x)

        main, related = self._layout(area)
        self.draw_main(main, x)
        for name, part in related.items():
            inside = part.box(*self._reading(name, x))
            chart = draw_series(
                self.session, inside, self.job, name, x, cursor=self.cursor, lead=False, x_axis=False, aligned=True
            )
            self.attach(chart)

    def _place_words(self, x: XScale) -> list[Span]:
        """Where the cursor is."""
        words: list[Span] = [(f"{self.job.facts.axis} ", "dim"), (f"{self.cursor:,}", "bold")]
        if x.measure:
            words += [(f" · {x.measure.unit} ", "dim"), x.measure.label(float(x.measure.at(self.cursor)), 4)]
        return words

    def draw_main(self, area: Area, x: XScale) -> None:
        title = self._reading(self.name, x)
        if second := companion(self.job, self.name):
            title += ["  ", *self._reading(second, x, COMPANION_STYLE)]
        if not x.measure and (baseline := self.session.baseline_for(self.job, self.name)):
            trace = self.session.trace(baseline, self.name, self.buckets, x)
            sample = self.session.sample(baseline, self.name, trace, self.cursor)
            title += [("  baseline", BASELINE_STYLE), *self._sample_words(self.name, sample)]
        inside = area.box(*title, note=self._spread(x), focused=True)
        self.attach(
            draw_series(
                self.session, inside, self.job, self.name, x, self.look, self.cursor, with_companion=True, aligned=True
            )
        )

    def _reading(self, name: str, x: XScale, style: str = "accent") -> list[Span]:
        return [(name, style), *self._sample_words(name, self.sample(name, x))]

    def _sample_words(self, name: str, sample: Sample | None) -> list[Span]:
        """The value at the cursor, with its own step if it was not logged at the cursor's."""
        if not sample:
            return []
        return [" ", exact(name, sample.value), (f" at {sample.step:,}" if sample.step != self.cursor else "", "dim")]

    def _spread(self, x: XScale) -> str:
        """What else lies under the cursor, when its column holds more than one point."""
        trace = self.trace(self.name, x)
        if trace.coarse:
            return f"summarised, in groups of up to {trace.counts.max():,} points"
        here, *columns = x.columns([self.cursor, *trace.first_steps.tolist()], self._width)
        under = np.array(columns, int) == here
        count, nonfinite = int(trace.counts[under].sum()), int(trace.nonfinite[under].sum())
        if count < 2:
            return ""
        low, high = np.fmin.reduce(trace.low[under]), np.fmax.reduce(trace.high[under])
        words = dotted(count > nonfinite and f"{number(low)} to {number(high)}", nonfinite and f"{nonfinite:,} NaN")
        return f"{count:,} points here: {words}"

    def _happenings(self, x: XScale) -> list[Span]:
        """The names of the marks in the cursor's column."""
        diagnosis = self.job.diagnosis
        marks: list[tuple[int | None, Span]] = [
            (alert.start_step, (f"  {severity_mark(alert).glyph} {alert.title}", severity_mark(alert).style))
            for alert in diagnosis.alerts
        ]
        marks += [(event.step, (f"  {event.kind.replace('_', ' ')}", "dim")) for event in diagnosis.events]
        inside = [(step, span) for step, span in marks if step is not None and step in x]
        here, *columns = x.columns([self.cursor, *(step for step, _ in inside)], self._width)
        return list(dict.fromkeys(span for (_, span), at in zip(inside, columns, strict=True) if at == here))[:2]
