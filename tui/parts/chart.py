"""Charts: axes, curves, and the marks for alerts, NaNs, restarts, checkpoints and clipped values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...detectors.alert import Alert
from ...monitor.snapshot import JobSnapshot
from ...series import Floats, Ints, Trace
from ...series.formatting import compact
from ..grid.area import Area
from ..model.curves import Curve, cut_at_edges
from ..model.session import Session
from ..model.status import severity_mark
from ..model.x_axis import Ticks, XScale
from ..model.y_axis import YScale

GUTTER = 9  # a label such as 1.255e-4, and the axis
_EVENT_MARKS = {"checkpoint": ("◆", "good"), "restart": ("↻", "warning bold"), "overflow": ("×", "warning")}


class Chart:
    """A pair of axes in an area. The top row is kept for marks, and the bottom one for the x axis, if there is room."""

    def __init__(self, area: Area, x: XScale, y: YScale, *, x_axis: bool = True, aligned: bool = False) -> None:
        """Charts that are `aligned` have y labels of one width, so that a step is in the same column in each."""
        top = int(area.height >= 6)
        bottom = 0 if not x_axis or area.height < 5 else 2 if area.height >= 10 else 1
        rows = max(area.height - top - bottom, 1)
        self.x = x
        self.y, labels = y.labelled(rows)
        gutter = GUTTER if aligned else 1 + max(map(len, labels.values()))
        self.plot = area.part(gutter, top, height=rows)
        self._marks = area.part(gutter, height=1)
        self._ruled = bottom == 2
        # Events go on the x axis, or failing that wherever they hide least of the curve.
        self._events = area.part(gutter, top + rows if self._ruled else 0 if top else rows - 1, height=1)
        self._alert_columns: set[int] = set()
        self._y_axis(area.part(0, top, gutter, rows), labels)
        if bottom:
            most = max(self.plot.width // (8 if x.stop < 10**5 else 11), 2)
            self._x_axis(area.part(gutter - 1, top + rows), x.ticks(most))

    def _y_axis(self, area: Area, labels: dict[int, str]) -> None:
        area.rule(area.width - 1, "│", "border")
        for row, label in labels.items():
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

        placed = [self._placed(*curve) for curve, _ in curves]
        for column, row, text, index in trace_curves(placed, self.plot.width, self.plot.height):
            self.plot.write(column, row, (text, curves[index][1]))

    def _placed(self, steps: Floats, values: Floats) -> Curve:
        """A curve with x and y from 0 to 1. It has gaps where it is off the chart, and where the run was paused."""
        pauses = self.x.pauses(steps)
        if len(pauses):
            steps, values = np.insert(steps, pauses, np.nan), np.insert(values, pauses, np.nan)
        return cut_at_edges(self.x.position(steps), self.y.position(values))

    def cursor(self, step: int | None) -> None:
        if step is not None and step in self.x:
            self.plot.rule(self.x.columns([step], self.plot.width)[0], "│", "bold")

    def _mark(self, area: Area, steps: Ints | list[int], mark: tuple[str, str]) -> None:
        for column in set(self.x.columns(steps, area.width)):
            area.write(column, 0, mark)

    def mark_unplottable(self, trace: Trace, style: str | None = None) -> None:
        """Mark the values that are off the chart, and the NaNs. A second series has its marks in its own style."""
        above, below = self.y.position(trace.high) > 1.001, self.y.position(trace.low) < -0.001
        for column in set(self.x.columns(trace.first_steps[above], self.plot.width)) - self._alert_columns:
            self._marks.write(column, 0, ("↑", style or "warning"))
        self._mark(self.plot.row(self.plot.height - 1), trace.first_steps[below], ("↓", style or "warning"))
        self._mark(self.plot, trace.first_steps[trace.nonfinite > 0], ("×", style or "critical bold"))
        if above.any() and not style:
            self._label_peak(trace.first_steps[above], trace.high[above])

    def _label_peak(self, steps: Ints, values: Floats) -> None:
        """Write the largest clipped value beside its arrows, in the nearest gap that can hold it."""
        label = compact(values.max(), 3)
        peak = self.x.columns(steps, self._marks.width)[int(values.argmax())]
        row = self._marks.grid.chars[self._marks.y][self._marks.x :][: self._marks.width] if self._marks.height else []
        gaps = [x for x in range(len(row)) if "".join(row[x : x + len(label) + 2]) == " " * (len(label) + 2)]
        if gaps:
            self._marks.write(min(gaps, key=lambda x: abs(x + len(label) // 2 - peak)) + 1, 0, (label, "warning"))

    def mark_events(self, job: JobSnapshot, name: str, lead: bool) -> None:
        """Restarts on every chart, skipped steps on the loss scale's, and checkpoints on the lead chart."""
        for kind, mark in _EVENT_MARKS.items():
            steps = [event.step or 0 for event in job.diagnosis.events if event.kind == kind and event.step in self.x]
            # Checkpoints are routine: they may neither hide the curve nor make a solid bar.
            roomy = lead and self._ruled and len(steps) < self.plot.width // 2
            if {"overflow": name == "loss_scale", "checkpoint": roomy}.get(kind, True):
                self._mark(self._events, steps, mark)

    def mark_falls(self, trace: Trace) -> None:
        """A loss scale falls when a step is skipped, whether or not the log says which step that was."""
        self._mark(self._events, trace.last_steps[1:][trace.last[1:] < trace.last[:-1]], _EVENT_MARKS["overflow"])

    def mark_alerts(self, job: JobSnapshot, name: str, lead: bool) -> None:
        """Mark where the series' own alerts began and, on the lead chart, where each other incident did."""
        alerts: list[Alert] = []
        for incident in job.diagnosis.incidents:
            own = [alert for alert in incident.alerts if alert.metric == name]
            alerts += own or ([incident.gravest] if lead else [])
        for alert in sorted(alerts, key=lambda alert: alert.severity == "critical"):  # red on top
            if alert.start_step is not None and alert.start_step in self.x:
                column = self.x.columns([alert.start_step], self.plot.width)[0]
                self._marks.write(column, 0, severity_mark(alert))
                self._alert_columns.add(column)
                if alert.open:
                    self.plot.rule(column, "┊", "faint")

    def colour_alerts(self, job: JobSnapshot, name: str, alive: Trace) -> None:
        """Colour the curve for as long as each of the series' alerts lasted, unless those steps were run again."""
        for alert in sorted(job.diagnosis.alerts, key=lambda alert: alert.severity != "critical"):
            start, stop = alert.start_step, self.x.stop if alert.end_step is None else alert.end_step
            if alert.metric != name or start is None or start > self.x.stop or stop < self.x.start:
                continue
            if alert.open or (alive.last_steps[alive.segments <= alert.segment] >= start).any():
                left, right = self.x.columns([start, stop], self.plot.width)
                style = severity_mark(alert).style
                self.plot.part(left, width=right - left + 1).restyle(lambda old, new=style: old.replace("curve", new))
