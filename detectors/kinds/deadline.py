"""The job will reach its time limit before its last step."""

from __future__ import annotations

from collections.abc import Iterable

from ..alert import Alert
from ..base import Detector, Now
from ..settings import AlertSettings
from ..window import Location

SLACK = 1.05  # the forecast wobbles, so the alert ends only when the steps fit with this to spare


class Deadline(Detector):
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
            fit = max(left, 0) / step_time
            if fit < total - step:
                message = _forecast(now, step, step + int(fit), total)
                self._alert = self._alert or self.open(now, "deadline", "warning", None, Location(0, step), step, "")
                self._alert = self.update(self._alert, message=message)
            elif self._alert and fit > (total - step) * SLACK:
                self.update(self._alert, end_step=step)
                self._alert = None
        return super().alerts(now)


def _forecast(now: Now, step: int, reach: int, total: int) -> str:
    message = f"the time limit will come near step {reach:,} of {total:,}"
    last = now.checkpoints.latest(step, now.facts, now.segment)
    saved = last.step if last else 0
    if interval := now.checkpoints.interval(now.facts):
        saved += (reach - saved) // interval * interval
    if not saved:
        return f"{message}, and the log shows no checkpoint"
    return f"{message}, losing the {reach - saved:,} steps since the checkpoint at {saved:,}"
