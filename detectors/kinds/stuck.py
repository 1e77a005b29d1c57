"""The scheduler keeps a job that will never train: it has crashed and holds its nodes, or it can never start."""

from __future__ import annotations

from collections.abc import Iterator

from ..alert import Alert, Finding
from ..base import Detector, Now
from ..narrative.findings.endings import HoldsNodes, NeverStarts
from ..state.job_state import ALIVE

# After a crash, launchers and trackers clear up for a minute or two, and Slurm's word is up to a minute old.
HOLDING = 300.0
NEVER = ("DependencyNeverSatisfied",)


class Stuck(Detector):
    """The alert lasts only as long as the scheduler keeps the job."""

    def alerts(self, now: Now) -> Iterator[Alert]:
        liveness, ending = now.liveness, now.ending
        if ending.state == "waiting" and liveness.reason in NEVER:
            yield _alert("stuck:pending", now, None, NeverStarts(liveness.reason))
        # A script that goes on to something else after a failure is heard from, so this waits for silence.
        elif ending.state == "failed" and liveness.scheduler in ALIVE and liveness.silence >= HOLDING:
            crash = ending.crashes[-1]
            yield _alert(f"stuck:{crash.number}", now, crash.step, HoldsNodes(int(liveness.silence // 60)))


def _alert(name: str, now: Now, step: int | None, finding: Finding) -> Alert:
    return Alert(name, "stuck", "critical", None, now.path, None, now.segment, step, step, None, finding)
