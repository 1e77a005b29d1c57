"""Whether a run has fallen behind an earlier one that the user named."""

from __future__ import annotations

import numpy as np

from ..series import Floats, Trace
from .alert import Alert
from .narrative.findings.baseline import Behind

_WINDOWS = 20  # the steps that both runs share are compared in this many stretches, to average out the noise
_FEWEST_WINDOWS = 4  # the run must be worse in this many, and in the last quarter of all
# Seeds alone move a curve by a percent or two of the distance that it covers.
_LEAST_GAP = 0.03
_NOISE_FACTOR = 2.0


def behind(metric: str, good: int, ours: Trace, theirs: Trace, path: str) -> Alert | None:
    """A warning if the run has stayed worse than the baseline at the same steps. `good` is 1 if higher is better."""
    steps, values = _curve(ours)
    their_steps, their_values = _curve(theirs)
    if not good or len(their_steps) < 2:
        return None
    shared = (their_steps[0] <= steps) & (steps <= their_steps[-1])
    steps, values = steps[shared], values[shared]
    if len(steps) <= _FEWEST_WINDOWS:
        return None
    windows = np.array_split(np.arange(len(steps)), min(_WINDOWS, len(steps)))
    expected = np.interp(steps, their_steps, their_values)
    gaps = np.array([np.median(good * (expected[window] - values[window])) for window in windows])
    noise = np.median(np.abs(np.diff(gaps)))
    distance = np.ptp(np.percentile(their_values, [5, 95]))
    is_worse = gaps > max(_LEAST_GAP * distance, _NOISE_FACTOR * noise)
    streak = int(np.argmin([*is_worse[::-1], False]))
    if streak < max(_FEWEST_WINDOWS, len(windows) // 4):
        return None
    start, last = int(steps[windows[-streak][0]]), windows[-1]
    finding = Behind(float(np.median(expected[last])), float(np.median(values[last])), None)
    return Alert(
        f"behind:{metric}", "behind", "warning", metric, path, None, int(ours.segments[-1]), start, start, None, finding
    )


def _curve(trace: Trace) -> tuple[Floats, Floats]:
    """A finite value for each step. Where a restart went over some steps again, the later values stand."""
    later_starts = np.minimum.accumulate(trace.first_steps[::-1])[::-1]
    stands = trace.last_steps < np.append(later_starts[1:], np.iinfo(np.int64).max)
    kept = stands & np.isfinite(trace.mean)
    return (trace.first_steps[kept] + trace.last_steps[kept]) / 2, trace.mean[kept]
