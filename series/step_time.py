"""The one figure for how long a step takes, behind the ETA, the deadline and the patience for silence."""

from __future__ import annotations

import numpy as np

from .batch import Floats

RECENT_STEP_TIMES = 51  # the median of this many is not moved by a pause for an evaluation or a checkpoint


def typical_step_time(step_times: Floats) -> float | None:
    """The median of the latest step times, in seconds. None if none of them is a real duration."""
    recent = step_times[-RECENT_STEP_TIMES:]
    durations = np.sort(recent[(recent > 0) & np.isfinite(recent)])
    return float(durations[len(durations) // 2]) if len(durations) else None
