"""Time, tokens and epochs as functions of the step, for charts that use them as their x axis."""

from __future__ import annotations

import numpy as np

from ...monitor.snapshot import JobSnapshot
from ...series import Trace
from ...series.roles import counts_tokens
from .curves import select, split_superseded
from .session import Session
from .x_axis import Measure

STEP = "step"
# "time" is by the clock. "training time" adds up the step times, so it leaves out every pause.
UNITS = (STEP, "time", "training time", "tokens", "epoch")

_KNOTS = 512
_MOST_EPOCHS = 1e9


def measure(session: Session, job: JobSnapshot, unit: str) -> Measure | None:
    """None for steps, and where the log does not tell."""
    if unit == "time":
        return _by_clock(session, job)
    if unit == "training time":
        return _summed_step_times(_history(session, job, "step_time"))
    if unit == "tokens":
        counts = (_running_count(unit, _history(session, job, name)) for name in job.series if counts_tokens(name))
        return next(filter(None, counts), None)
    if unit == "epoch":
        return _epochs(session, job)
    return None


def _history(session: Session, job: JobSnapshot, name: str) -> Trace:
    alive, _ = split_superseded(session.trace(job, name, _KNOTS))
    return select(alive, alive.nonfinite == 0)


def _by_clock(session: Session, job: JobSnapshot) -> Measure | None:
    clock = session.monitor.clock(job.id)
    if clock is None or len(clock[0]) < 2:
        return None
    steps, seconds = clock
    # A step that was run again after a restart counts at the time of its last run.
    last_run = np.append(steps[:-1] < np.minimum.accumulate(steps[:0:-1])[::-1], True)
    steps, seconds = steps[last_run], seconds[last_run]
    return Measure("time", steps.astype(float), seconds) if seconds[-1] > seconds[0] else None


def _summed_step_times(trace: Trace) -> Measure | None:
    """The steps before the first report count at its pace."""
    if not len(trace):
        return None
    steps = np.maximum.accumulate(np.append(min(trace.first_steps[0], 0), trace.last_steps).astype(float))
    return Measure("training time", steps, np.append(0, np.cumsum(np.diff(steps) * np.clip(trace.mean, 1e-9, 1e9))))


def _epochs(session: Session, job: JobSnapshot) -> Measure | None:
    if job.facts.axis == "epoch":
        ends = np.array([0, _MOST_EPOCHS])
        return Measure("epoch", ends, ends)
    trace = _history(session, job, "epoch")
    # Whole numbers do not say how far into its epoch a step is.
    return _running_count("epoch", trace) if (trace.last % 1).any() else None


def _running_count(unit: str, trace: Trace) -> Measure | None:
    """A series is a running count if it only ever rises."""
    amounts = np.append(trace.first[:1], trace.last).clip(-1e30, 1e30)
    if len(trace) < 2 or (np.diff(amounts) < 0).any() or amounts[-1] == amounts[0]:
        return None
    return Measure(unit, np.append(trace.first_steps[:1], trace.last_steps).astype(float), amounts)
