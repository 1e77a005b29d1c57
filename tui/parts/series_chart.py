"""The chart of one series of one job, with whatever belongs on it."""

from __future__ import annotations

from collections.abc import Sequence

from ...monitor.snapshot import JobSnapshot
from ...series import Trace
from ...series.roles import Role
from ..grid.area import Area
from ..model.curves import Curve, outline, scatter, smoothed, split_superseded
from ..model.session import Session
from ..model.x_axis import XScale
from ..model.y_axis import Look
from .chart import Chart

COMPANION_STYLE, BASELINE_STYLE = "hue1", "hue2"
# A validation loss that is summed, where the training loss is averaged, would flatten both.
_MOST_APART = 5
_PLAIN = Look()


def span_of(traces: Sequence[Trace]) -> XScale:
    """The steps that the traces cover."""
    ends = [int(end) for trace in traces if len(trace) for end in (trace.first_steps.min(), trace.last_steps.max())]
    return XScale(min(ends, default=0), max(ends, default=0))


def companion(job: JobSnapshot, name: str) -> str | None:
    """The validation loss, if this is the run's only training loss and the two are of a size."""
    roles = job.roles
    if roles.watched_as(Role.LOSS) != [name]:
        return None
    other = next(iter(roles.watched_as(Role.VAL_LOSS)), "")
    training, validation = job.series.get(name), job.series.get(other)
    if not training or not validation or training.max is None or training.min is None or validation.min is None:
        return None
    return other if training.min / _MOST_APART <= validation.min <= training.max * _MOST_APART else None


def draw_series(
    session: Session,
    area: Area,
    job: JobSnapshot,
    name: str,
    x: XScale | None = None,
    look: Look = _PLAIN,
    cursor: int | None = None,
    *,
    lead: bool = True,
    with_companion: bool = False,
    x_axis: bool = True,
    aligned: bool = False,
) -> Chart:
    """Chart one series, over the steps of `x` or the whole run.

    The `lead` chart of a screen also marks the incidents of every other series. A caller that asks for the companion
    must name it in the chart's title.
    """
    buckets = 2 * area.width
    trace = session.trace(job, name, buckets, x)
    alive, superseded = split_superseded(trace)
    second_name = companion(job, name) if with_companion else None
    second = split_superseded(session.trace(job, second_name, buckets, x))[0] if second_name else None
    traces = [trace] if second is None else [trace, second]
    x = x or span_of(traces)
    # The baseline's steps took other times and tokens, so it is drawn by step only.
    baseline = None if x.measure else session.baseline_for(job, name)
    behind = split_superseded(session.trace(baseline, name, buckets, x))[0] if baseline else None
    traces += [] if behind is None else [behind]
    chart = Chart(area, x, look.scale(name, traces), x_axis=x_axis, aligned=aligned)

    def line(trace: Trace) -> Curve:
        if not look.smoothing:
            return outline(trace)
        # An outlier counts for no more than a chart's height beyond the ordinary values, or it would drag its
        # neighbours out with it. A lasting rise still leaves the chart.
        ordinary = Look(log=look.log, outliers=look.outliers).scale(name, [trace])
        limits = min(ordinary.value_at(-1), chart.y.value_at(-1)), max(ordinary.value_at(2), chart.y.value_at(2))
        return smoothed(trace, look.smoothing * (chart.x.stop - chart.x.start), limits)

    # A measure places each step where it was last run, so it has no place for the earlier runs of that step.
    curves: list[tuple[Curve, str]] = [] if x.measure else [(outline(superseded), "faint")]
    if behind is not None:
        curves.append((line(behind), f"{BASELINE_STYLE}_faint"))
    if second is not None:
        curves.append((outline(second), COMPANION_STYLE))
    if look.smoothing:
        curves.append((outline(alive), "faint"))
    curves.append((line(alive), "curve"))
    if second is not None and len(second) < area.width // 2:  # or a noisy loss would hide it altogether
        curves.append((scatter(second), COMPANION_STYLE))
    chart.curves(session, curves)
    if not len(trace):
        chart.plot.centre(("no points here" if job.loading is None else "reading history…", "dim"))

    chart.cursor(cursor)
    _mark_history(chart, job, name, alive, lead)
    if second is not None:
        chart.mark_unplottable(second, COMPANION_STYLE)
    chart.mark_unplottable(trace)
    return chart


def _mark_history(chart: Chart, job: JobSnapshot, name: str, alive: Trace, lead: bool) -> None:
    if name == "loss_scale" and any(event.step is None for event in job.diagnosis.events if event.kind == "overflow"):
        chart.mark_falls(alive)
    chart.mark_events(job, name, lead)
    chart.colour_alerts(job, name, alive)
    chart.mark_alerts(job, name, lead)
