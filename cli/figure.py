"""Draws runs with matplotlib. Only this module imports it."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from ..monitor import leaderboard
from ..monitor.snapshot import JobSnapshot
from ..series import InputError, Trace
from ..series.formatting import number, printable

_STYLE = {
    "text.parse_math": False,  # a dollar sign in a name stays text
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "font.size": 12,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
}
_SLIDE_INCHES, _DOTS_AN_INCH = (40 / 3, 7.5), 144
# Told apart with any kind of colour blindness. Red is kept for incidents.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#332288", "#999933", "#000000")
_OTHERS, _BASELINE = "#c8c8c8", "#8a8a8a"
_SEVERITIES = {"critical": "#d7191c", "warning": "#b8860b"}
_WIDE_RANGE = 50  # if the largest value is this many times the smallest, a linear scale would show little else
_FEW_POINTS = 30  # a shorter segment has dots too, or a single point would not show
_LABELLED_INCIDENTS = 4
_LONGEST_LABEL = 48


class PlottedRun(NamedTuple):
    """A run, and the traces of the series that may be drawn."""

    snapshot: JobSnapshot
    traces: Mapping[str, Trace]


def draw(runs: Sequence[PlottedRun], names: Sequence[str], baseline: PlottedRun | None, path: str) -> None:
    """A panel for each series and each unit of steps, with a line in it for each run."""
    runs = _best_first(runs)
    panels = [
        (name, axis)
        for name in names
        for axis in dict.fromkeys(run.snapshot.facts.axis for run in runs if name in run.traces)
    ]
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # pyright: ignore[reportArgumentType]
        warnings.simplefilter("ignore", UserWarning)  # of letters that the font lacks
        figure = Figure(_SLIDE_INCHES, _DOTS_AN_INCH, layout="constrained")
        columns = math.ceil(math.sqrt(len(panels))) if len(panels) > 2 else 1
        for place, (name, axis) in enumerate(panels, 1):
            _panel(figure.add_subplot(math.ceil(len(panels) / columns), columns, place), name, axis, runs, baseline)
        figure.suptitle(_title(runs), x=0.01, ha="left", fontsize=16, fontweight="bold")
        _legend(figure, runs, baseline)
        try:
            figure.savefig(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None


def _best_first(runs: Sequence[PlottedRun]) -> list[PlottedRun]:
    jobs = [run.snapshot for run in runs]
    headline = leaderboard.commonest(job.roles.headline for job in jobs)
    column = leaderboard.best_column(jobs) or (leaderboard.metric_column(jobs, headline) if headline else None)
    by_job = {id(run.snapshot): run for run in runs}
    return [by_job[id(job)] for job in (leaderboard.sorted_by(jobs, column) if column else jobs)]


def _title(runs: Sequence[PlottedRun]) -> str:
    job = runs[0].snapshot
    best = job.diagnosis.best
    result = f"{best.metric} {number(best.value)} at {job.facts.axis} {best.step:,}" if best else ""
    if len(runs) > 1:
        return printable(f"{len(runs):,} runs" + (f". Best: {_label(job.name)}, {result}" if best else ""))
    return printable(f"{_label(job.name)}: {job.diagnosis.state}" + (f"; best {result}" if best else ""))


def _colour(place: int) -> str:
    return _COLOURS[place] if place < len(_COLOURS) else _OTHERS


def _panel(axes: Axes, name: str, axis: str, runs: Sequence[PlottedRun], baseline: PlottedRun | None) -> None:
    shown = [(run, _colour(place)) for place, run in enumerate(runs)] + ([(baseline, _BASELINE)] if baseline else [])
    shown = [(run, colour) for run, colour in shown if run.snapshot.facts.axis == axis and run.traces.get(name)]
    for run, colour in reversed(shown):  # the best is drawn last, on top
        _curve(axes, run.traces[name], colour, dashed=run is baseline)
        if run is not baseline and len(runs) == 1:
            _shade_incidents(axes, run.snapshot, name)
        elif run is not baseline:
            _mark_incidents(axes, run.snapshot, name, run.traces[name])
    lows = np.concatenate([run.traces[name].low for run, _ in shown])
    highs = np.concatenate([run.traces[name].high for run, _ in shown])
    if np.isfinite(lows).any() and 0 < np.nanmin(lows) < np.nanmax(highs) / _WIDE_RANGE and name != "lr":
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(lambda value, _: number(value))
    axes.set_title(_label(name))
    axes.set_xlabel(axis)
    axes.xaxis.set_major_locator(MaxNLocator(nbins=7, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _curve(axes: Axes, trace: Trace, colour: str, *, dashed: bool) -> None:
    """The means, with a band out to the extremes so that no spike is lost. No line crosses a restart."""
    steps = (trace.first_steps + trace.last_steps) / 2
    # One line, broken by a NaN at each restart: matplotlib takes 1 ms for each line, and a crash loop has thousands.
    restarts = np.flatnonzero(np.diff(trace.segments)) + 1
    x, mean, low, high = (np.insert(values, restarts, np.nan) for values in (steps, trace.mean, trace.low, trace.high))
    lengths = np.diff(restarts, prepend=0, append=len(steps))
    is_dotted = np.insert(np.repeat(lengths < _FEW_POINTS, lengths), restarts, False)
    axes.plot(x, mean, "o--" if dashed else "o-", color=colour, lw=1.6, ms=3, markevery=is_dotted.tolist())
    if (trace.counts > 1).any():
        axes.fill_between(x, low, high, color=colour, alpha=0.3, lw=0)
    if (not_finite := steps[trace.nonfinite > 0]).size:
        top = axes.get_xaxis_transform()
        axes.plot(
            not_finite, np.ones(not_finite.size), "x", color=_SEVERITIES["critical"], transform=top, clip_on=False
        )


def _shade_incidents(axes: Axes, job: JobSnapshot, name: str) -> None:
    """The alerts on this series. A crash has none, and is shown on the headline."""
    alerts = [alert for alert in job.diagnosis.alerts if (alert.metric or job.roles.headline) == name]
    alerts.sort(key=lambda alert: alert.severity != "critical")
    for row, alert in enumerate(alerts):
        if alert.start_step is None:
            continue
        colour, end = _SEVERITIES[alert.severity], job.facts.step if alert.end_step is None else alert.end_step
        axes.axvline(alert.start_step, color=colour, lw=1)
        axes.axvspan(alert.start_step, max(end or 0, alert.start_step), color=colour, alpha=0.08, lw=0)
        if row < _LABELLED_INCIDENTS:
            is_late = alert.start_step > sum(axes.get_xlim()) / 2
            axes.annotate(
                _label(f"{alert.title} at {alert.start_step:,}"),
                (alert.start_step, 0.93 - 0.09 * row),
                xycoords=axes.get_xaxis_transform(),
                xytext=(-5 if is_late else 5, 0),
                textcoords="offset points",
                ha="right" if is_late else "left",
                color=colour,
                bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
            )


def _mark_incidents(axes: Axes, job: JobSnapshot, name: str, trace: Trace) -> None:
    """Among many runs, only a mark on the curve shows whose an incident is."""
    for incident in job.diagnosis.incidents:
        alert = incident.gravest
        if incident.severity == "critical" and (alert.metric or job.roles.headline) == name:
            before = (trace.segments <= alert.segment) & (trace.first_steps <= (alert.start_step or 0))
            for at in np.flatnonzero(before & np.isfinite(trace.high))[-1:]:
                axes.plot(trace.last_steps[at], trace.high[at], "v", color=_SEVERITIES["critical"], ms=8, zorder=5)


def _legend(figure: Figure, runs: Sequence[PlottedRun], baseline: PlottedRun | None) -> None:
    if len(runs) == 1 and not baseline:
        return
    jobs = [run.snapshot for run in runs]
    differing = leaderboard.differing_settings(jobs)[:3]
    lines, labels = [], []
    for place, job in enumerate(jobs[: len(_COLOURS)]):
        own = [f"{name}={leaderboard.setting_text(job.settings[name])}" for name in differing if name in job.settings]
        lines.append(Line2D([], [], color=_colour(place), lw=2.5))
        labels.append("\n".join(map(_label, filter(None, [job.name, " ".join(own)]))))
    if len(jobs) > len(_COLOURS):
        lines.append(Line2D([], [], color=_OTHERS, lw=2.5))
        labels.append(f"{len(jobs) - len(_COLOURS):,} more")
    if baseline:
        lines.append(Line2D([], [], color=_BASELINE, lw=2.5, ls="--"))
        labels.append(_label(f"baseline: {baseline.snapshot.name}"))
    if len(jobs) > 1 and any(incident.severity == "critical" for job in jobs for incident in job.diagnosis.incidents):
        lines.append(Line2D([], [], color=_SEVERITIES["critical"], marker="v", ls=""))
        labels.append("incident")
    figure.legend(lines, labels, loc="outside right center", frameon=False, fontsize=11)


def _label(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
