"""The job will reach its time limit before its last step."""

from __future__ import annotations

from collections.abc import Iterable

from ..alert import Alert
from ..base import Detector, Now
from ..narrative.findings.endings import OutOfTime
from ..settings import AlertSettings
from ..window import Location

SLACK = 1.05  # the forecast wobbles, so the alert ends only when the steps fit with this to spare


class Deadline(Detector):
    """Forecasts the step at which the time limit will come, from the recent step time."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._alert: Alert | None = None

    def alerts(self, now: Now) -> Iterable[Alert]:
        step, total, left = now.facts.step or 0, now.facts.total_steps, now.liveness.time_left
        if now.ending.state not in ("running", "stalled") or left is None:
            if self._alert:
                self.withdraw(self._alert)  # the job has stopped, which is no recovery
            self._alert = None
        elif total and (step_time := now.pace.step_time()):
            steps_left = max(left, 0) / step_time
            if steps_left < total - step:
                reach = step + int(steps_left)
                finding = OutOfTime(reach, total, _last_save_by(reach, step, now))
                alert = self._alert or self.open(now, "deadline", "warning", None, Location(0, step), step, finding)
                self._alert = self.update(alert, finding=finding)
            elif self._alert and steps_left > (total - step) * SLACK:
                self.update(self._alert, end_step=step)
                self._alert = None
        return super().alerts(now)


def _last_save_by(reach: int, step: int, now: Now) -> int | None:
    """The step of the last checkpoint that will have been saved, if the saves keep their rhythm."""
    last = now.checkpoints.latest(step, now.facts, now.segment)
    saved = last.step if last else 0
    if interval := now.checkpoints.interval(now.facts):
        saved += (reach - saved) // interval * interval
    return saved or None
