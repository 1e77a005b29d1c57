"""The alerts that rest on a line with no end yet. They are shown, but nothing is done about them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...detectors.alert import Diagnosis
from ...detectors.state.outcome import ENDED
from .log_file import LogFile


def half_written(diagnosis: Diagnosis, logs: Sequence[LogFile]) -> frozenset[str]:
    """Their ids. `loss inf` may become `loss info`, however long a buffer holds the rest back.

    Only NaNs need this: other values count once their line is whole, and an error's line is waited for before the
    run is said to have failed. Once the run is over, or nothing says that it lives, the line is all there will be.
    """
    red = [alert for alert in diagnosis.alerts if alert.is_red_now and alert.kind == "nonfinite"]
    if not red or diagnosis.state == "idle" or (diagnosis.state in ENDED and diagnosis.settled):
        return frozenset()
    steps = {step for log in logs if log.parts.text.ends_mid_line for step in _last_lines_nan_steps(log)}
    return frozenset(alert.id for alert in red if alert.raised_step in steps)


def _last_lines_nan_steps(log: LogFile) -> list[int]:
    line, steps = len(log.parts), []
    for batch in log.provisional():
        for points in batch.series.values():
            steps += points.steps[(points.lines == line) & ~np.isfinite(points.values)].tolist()
        steps += [nan.step for nan in batch.nonfinite if nan.line == line]
        steps += [event.step or 0 for event in batch.events if event.kind == "nan" and event.line == line]
    return steps
