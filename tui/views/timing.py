"""How each step's time was divided, over the run."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from ...series.roles import PHASE_SERIES
from ..grid.area import Area
from ..grid.keys import Key
from ..model.curves import split_superseded
from ..model.session import Session
from ..model.x_axis import XScale
from ..model.y_axis import YScale
from ..parts.chart import Chart
from ..parts.panels import PHASE_LOOKS, draw_legend, share_out
from .base import View
from .series import SeriesView


class TimingView(SeriesView):
    """The phases stacked to 100%. Up and down lead on to the ordinary charts."""

    related_share: ClassVar = 0.4
    opener: ClassVar = Key("t", "open_from", "The step-time split over time")

    @classmethod
    def refusal(cls, over: View) -> str | None:
        job = over.chosen_job()
        if job and not job.timing and "step_time" not in job.series:
            return f"{job.name} gives no step times."
        return super().refusal(over)

    def __init__(self, session: Session, job_id: int) -> None:
        self._phases = {phase: name for phase, name in PHASE_SERIES.items() if name in session.jobs[job_id].series}
        names = list(self._phases.values())
        overheads = [self._phases[phase] for phase in ("comms", "data") if phase in self._phases]
        self._stacked = names[0] if names else None
        super().__init__(session, job_id, self._stacked or "step_time", ["step_time", *overheads])

    def main_names(self) -> list[str]:
        return list(self._phases.values()) if self.name == self._stacked else [self.name]

    def draw_main(self, area: Area, x: XScale) -> None:
        if self.name != self._stacked:
            return super().draw_main(area, x)
        inside = area.box(("step time by phase, %", "accent"), focused=True)
        legend, inside = inside.cut_top(1 if inside.width > 100 else 2)
        samples = {phase: self.sample(name, x) for phase, name in self._phases.items()}
        draw_legend(legend, {phase: sample.value for phase, sample in samples.items() if sample})

        chart = Chart(inside, x, YScale(0, 100), aligned=True)
        self.attach(chart)
        # The axis has been widened to fit its labels, and the stack ends at the row of 100%.
        rows = math.ceil(chart.y.position(np.array([100.0]))[0] * chart.plot.height)
        plot = chart.plot.part(y=chart.plot.height - rows)
        shares = np.array([self._shares(name, x, plot.width) for name in self._phases.values()])
        looks = [PHASE_LOOKS[phase] for phase in self._phases]
        for column in np.flatnonzero(shares.sum(axis=0) > 0).tolist():
            plot.write_down(column, [looks[index] for index in share_out(shares[:, column], plot.height)[::-1]])
        plot.part(x.columns([self.cursor], plot.width)[0], width=1).fill("│", "bold")
        chart.mark_events(self.job, self.name, lead=True)
        chart.mark_alerts(self.job, self.name, lead=True)

    def _shares(self, name: str, x: XScale, width: int) -> list[float]:
        """A phase's share in each column: the mean of the points there, or else the point before."""
        trace, _ = split_superseded(self.trace(name, x))
        if not len(trace) or not width:
            return [0.0] * width
        columns = x.columns(trace.first_steps, width)
        counts = np.bincount(columns, minlength=width)
        means = np.bincount(columns, np.nan_to_num(trace.mean).clip(0, 100), width) / np.maximum(counts, 1)
        return means[np.maximum.accumulate(np.where(counts > 0, np.arange(width), 0))].tolist()
