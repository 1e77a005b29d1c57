"""Time and tokens as functions of the step, for charts that use them as their x axis."""

from __future__ import annotations

import re

import numpy as np

from ...monitor.snapshot import JobSnapshot
from ...series import Trace
from .axes import Measure
from .curves import select, split_superseded
from .session import Session

UNITS = ("step", "time", "tokens")

_KNOTS = 512
_TOKENS = re.compile(r"token", re.IGNORECASE)
_RATE = re.compile(r"per|/s\b|sec|rate|throughput|acc|loss|mean|avg|batch|len", re.IGNORECASE)


def measure(session: Session, job: JobSnapshot, unit: str) -> Measure | None:
    """None for steps, and where the log does not tell."""
    if unit == "time" and "step_time" in job.series:
        return _elapsed(_history(session, job, "step_time"))
    if unit == "tokens":
        for name in job.series:
            if _TOKENS.search(name) and not _RATE.search(name) and (found := _count(_history(session, job, name))):
                return found
    return None


def _history(session: Session, job: JobSnapshot, name: str) -> Trace:
    alive, _ = split_superseded(session.trace(job, name, _KNOTS))
    return select(alive, alive.nonfinite == 0)


def _elapsed(trace: Trace) -> Measure | None:
    """Training time: the sum of the step times. The steps before the first report count at its pace."""
    if not len(trace):
        return None
    steps = np.maximum.accumulate(np.append(min(trace.first_steps[0], 0), trace.last_steps).astype(float))
    return Measure("time", steps, np.append(0, np.cumsum(np.diff(steps) * np.clip(trace.mean, 1e-9, 1e9))))


def _count(trace: Trace) -> Measure | None:
    """A series is a running count if it only ever rises."""
    amounts = np.append(trace.first[:1], trace.last).clip(-1e30, 1e30)
    if len(trace) < 2 or (np.diff(amounts) < 0).any() or amounts[-1] == amounts[0]:
        return None
    return Measure("tokens", np.append(trace.first_steps[:1], trace.last_steps).astype(float), amounts)
