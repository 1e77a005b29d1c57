"""What rests on a line that has no end yet. That is shown, but nothing is done about it.

`loss inf` may become `loss info`, and `Killed` may become `Killed 2 idle workers`, however long a buffer holds the
rest back. Only NaNs and errors need this care, as other values count once their line is whole.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ...detectors.alert import Diagnosis
from ...detectors.state.outcome import ENDED, Liveness
from ...sources.slurm.jobs import FINAL_STATES
from .log_file import LogFile

# With no scheduler to say that its writer lives, a file that is silent for as long as a hang takes is complete.
_AT_REST_SECONDS = 900.0


def held_back(diagnosis: Diagnosis, liveness: Liveness, logs: Sequence[LogFile]) -> tuple[Diagnosis, frozenset[str]]:
    """The diagnosis, unsettled if its end rests on such a line, and the ids of the alerts that do."""
    if not _may_be_written(liveness):
        return diagnosis, frozenset()
    if _ends_on_half_a_line(diagnosis):
        diagnosis = replace(diagnosis, settled=False)
    return diagnosis, _half_written_alerts(diagnosis, logs)


def _may_be_written(liveness: Liveness) -> bool:
    """Whether a process may still add to the last line of a run's logs."""
    if liveness.closed or not liveness.following:
        return False
    return liveness.scheduler not in FINAL_STATES if liveness.scheduler else liveness.silence < _AT_REST_SECONDS


def _ends_on_half_a_line(diagnosis: Diagnosis) -> bool:
    return diagnosis.root is not None and diagnosis.root.unterminated


def _half_written_alerts(diagnosis: Diagnosis, logs: Sequence[LogFile]) -> frozenset[str]:
    red = [alert for alert in diagnosis.alerts if alert.is_red_now]
    if not red or (diagnosis.state in ENDED and diagnosis.settled):
        return frozenset()
    steps = {step for log in logs if log.parts.text.ends_mid_line for step in _nan_steps_of_last_line(log)}
    nans = [alert for alert in red if alert.kind == "nonfinite" and alert.raised_step in steps]
    ends = [alert for alert in red if alert.kind in ("crash", "stuck") and _ends_on_half_a_line(diagnosis)]
    return frozenset(alert.id for alert in nans + ends)


def _nan_steps_of_last_line(log: LogFile) -> list[int]:
    line, steps = len(log.parts), []
    for batch in log.provisional():
        for points in batch.series.values():
            steps += points.steps[(points.lines == line) & ~np.isfinite(points.values)].tolist()
        steps += [nan.step for nan in batch.nonfinite if nan.line == line]
        steps += [event.step or 0 for event in batch.events if event.kind == "nan" and event.line == line]
    return steps
