"""Charts: axes, curves, and the marks for alerts, NaNs, restarts, checkpoints and clipped values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...monitor.snapshot import JobSnapshot
from ...series import Floats, Ints, Trace
from ..grid.area import Area
from ..model.axes import Ticks, XScale, YScale, compact, ordinary_runs, ordinary_values
from ..model.curves import Curve, outline, smoothed, split_superseded
from ..model.session import Session
from ..model.status import severity_of

GUTTER = 9  # a label such as 1.255e-4, and the axis
_EVENT_MARKS = {"checkpoint": ("◆", "good"), "restart": ("↻", "warning bold"), "overflow": ("×", "warning")}


@dataclass(frozen=True)
class Look:
    """How the user wants a curve drawn."""

    log: bool = False
    smoothing: float = 0.0  # the width of the moving average, as a share of the chart's
    outliers: bool = False  # stretch the y axis to fit them

    def scale(self, name: str, traces: Sequence[Trace]) -> YScale:
        if name == "loss_scale":  # it only ever doubles and halves
            return YScale.fit(np.concatenate([end for t in traces for end in (t.low, t.high)]), None if self.log else 2)
        if self.outliers or self.log:  # a log axis has room for them
            values = np.concatenate([end for trace in traces for end in (trace.low, trace.high)])
        else:
            values = ordinary_runs([ordinary_values(name, trace) for trace in traces])
        return YScale.fit(values, 10 if self.log else None)


def span_of(traces: Sequence[Trace]) -> XScale:
    """The steps that the traces cover."""
    ends = [int(end) for trace in traces if len(trace) for end in (trace.first_steps.min(), trace.last_steps.max())]
    return XScale(min(ends, default=0), max(ends, default=0))


class Chart:
    """A pair of axes in an area. The top row is kept for marks, and the bottom one for the x axis, if there is room."""

    def __init__(self, area: Area, x: XScale, y: YScale, *, x_axis: bool = True, aligned: bool = False) -> None:
        """Charts that are `aligned` have y labels of one width, so that a step is in the same column in each."""
        self.x, self.y = x, y
        top = int(area.height >= 6)
        bottom = 0 if not x_axis or area.height < 5 else 2 if area.height >= 10 else 1
        rows = max(area.height - top - bottom, 1)
        ticks = y.ticks(min(max(rows // 2, 4), 9) if rows > 4 else 2 + (rows > 3))
        gutter = GUTTER if aligned else 1 + max((len(label) for _, label in ticks), default=0)
        self.plot = area.part(gutter, top, height=rows)
        self._marks = area.part(gutter, height=1)
        # Events go on the x axis, or failing that wherever they hide least of the curve.
        self._events = area.part(gutter, top + rows if bottom == 2 else 0 if top else rows - 1, height=1)
        self._ruled = bottom == 2
        self._alert_columns: set[int] = set()
        self._y_axis(area.part(0, top, gutter, rows), ticks)
        if bottom:
            self._x_axis(
                area.part(gutter - 1, top + rows), x.ticks(max(self.plot.width // (8 if x.stop < 10**5 else 11), 2))
            )

    def _y_axis(self, area: Area, ticks: Ticks) -> None:
        area.rule(area.width - 1, "│", "border")
        rows = {round((1 - position) * (4 * area.height - 1)) // 4: label for position, label in ticks}
        for row, label in rows.items():
            area.right(row, (label, "dim"), ("┤", "border"))

    def _x_axis(self, area: Area, ticks: Ticks) -> None:
        if self._ruled:
            area.write(0, 0, ("└" + "─" * self.plot.width, "border"))
        free = 0
        for position, label in ticks:
            column = 1 + round(position * (2 * self.plot.width - 1)) // 2
            start = min(max(column - len(label) // 2, 0), area.width - len(label))
            if start >= free:
                free = area.write(start, int(self._ruled), (label, "dim")) + 1
                if self._ruled:
                    area.write(column, 0, ("┬", "border"))

    def curves(self, session: Session, curves: Sequence[tuple[Curve, str]]) -> None:
        """Draw each curve in its style, later ones on top."""
        if not session.can_plot:
            return
        from .plot import trace_curves  # importing plotext would hold up the first screen

        placed = [(self.x.position(steps), self.y.position(values)) for (steps, values), _ in curves]
        for column, row, text, index in trace_curves(placed, self.plot.width, self.plot.height):
            self.plot.write(column, row, (text, curves[index][1]))

    def smooth(self, trace: Trace, share: float) -> Curve:
        """An outlier counts for no more than the edge of the chart, or it would drag its neighbours out with it."""
        return smoothed(trace, share, self.y.limits)

    def _mark(self, area: Area, steps: Ints | list[int], mark: tuple[str, str]) -> None:
        for column in set(self.x.columns(steps, area.width)):
            area.write(column, 0, mark)

    def mark_unplottable(self, trace: Trace) -> None:
        """Mark the values that are off the chart, and the NaNs."""
        above, below = self.y.position(trace.high) > 1.001, self.y.position(trace.low) < -0.001
        for column in set(self.x.columns(trace.first_steps[above], self.plot.width)) - self._alert_columns:
            self._marks.write(column, 0, ("↑", "warning"))
        self._mark(self.plot.row(self.plot.height - 1), trace.first_steps[below], ("↓", "warning"))
        self._mark(self.plot, trace.first_steps[trace.nonfinite > 0], ("×", "critical bold"))
        if above.any():
            self._label(trace.first_steps[above], trace.high[above])

    def _label(self, steps: Ints, values: Floats) -> None:
        """Write the largest clipped value beside its arrows, in the nearest gap that can hold it."""
        label = compact(values.max(), 2)
        peak = self.x.columns(steps, self._marks.width)[int(values.argmax())]
        row = self._marks.grid.chars[self._marks.y][self._marks.x :][: self._marks.width] if self._marks.height else []
        gaps = [x for x in range(len(row)) if "".join(row[x : x + len(label) + 2]) == " " * (len(label) + 2)]
        if gaps:
            self._marks.write(min(gaps, key=lambda x: abs(x + len(label) // 2 - peak)) + 1, 0, (label, "warning"))

    def mark_history(self, job: JobSnapshot, name: str, lead: bool) -> None:
        """Mark the job's events and alerts, and colour the curve for as long as each of its own alerts lasted."""
        for kind, mark in _EVENT_MARKS.items():
            steps = [event.step or 0 for event in job.diagnosis.events if event.kind == kind and event.step in self.x]
            # Checkpoints are routine: they may neither hide the curve nor make a solid bar.
            roomy = lead and self._ruled and len(steps) < self.plot.width // 2
            if {"overflow": name == "loss_scale", "checkpoint": roomy}.get(kind, True):
                self._mark(self._events, steps, mark)
        for alert in sorted(job.diagnosis.alerts, key=severity_of, reverse=True):
            start, stop = alert.start_step, self.x.stop if alert.end_step is None else alert.end_step
            if start is None or start > self.x.stop or stop < self.x.start:
                continue
            severity = severity_of(alert)
            left, right = self.x.columns([start, stop], self.plot.width)
            if alert.metric == name:
                self.plot.part(left, width=right - left + 1).restyle(
                    lambda s, to=severity.style: s.replace("curve", to)
                )
            if start in self.x and (lead or alert.metric == name):
                self._marks.write(left, 0, severity.span)
                self._alert_columns.add(left)
                if alert.open:
                    self.plot.rule(left, "┊", "faint")

    def mark_falls(self, trace: Trace) -> None:
        """A loss scale falls when a step is skipped, whether or not the log says which step that was."""
        self._mark(self._events, trace.last_steps[1:][trace.last[1:] < trace.last[:-1]], _EVENT_MARKS["overflow"])

    def cursor(self, step: int | None) -> None:
        if step is not None and step in self.x:
            self.plot.rule(self.x.columns([step], self.plot.width)[0], "│", "bold")


def draw_series(
    session: Session,
    area: Area,
    job: JobSnapshot,
    name: str,
    x: XScale | None = None,
    look: Look = Look(),
    cursor: int | None = None,
    *,
    lead: bool = True,
    x_axis: bool = True,
    aligned: bool = False,
) -> Chart:
    """Chart one series, over the steps of `x` or the whole run. The `lead` chart marks the alerts of every metric."""
    trace = session.trace(job, name, 2 * area.width, x)
    alive, superseded = split_superseded(trace)
    chart = Chart(area, x or span_of([trace]), look.scale(name, [trace]), x_axis=x_axis, aligned=aligned)
    curves = [(outline(superseded), "faint"), (outline(alive), "faint" if look.smoothing else "curve")]
    if look.smoothing:
        curves.append((chart.smooth(alive, look.smoothing), "curve"))
    chart.curves(session, curves)
    if not len(trace):
        chart.plot.centre(("no points here" if job.loading is None else "reading history…", "dim"))
    chart.cursor(cursor)
    if name == "loss_scale" and any(event.step is None for event in job.diagnosis.events if event.kind == "overflow"):
        chart.mark_falls(alive)
    chart.mark_history(job, name, lead)
    chart.mark_unplottable(trace)
    return chart
