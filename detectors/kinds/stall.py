"""The job should be alive, but has been silent far beyond its own rhythm."""

from __future__ import annotations

from collections.abc import Iterable

from ...series.formatting import duration
from ..alert import Alert
from ..base import Detector, Now
from ..settings import AlertSettings
from ..window import Location

# A first evaluation or save looks like a stall, so red waits until the silence has doubled, and at least this long.
HUNG = 900.0


class Stall(Detector):
    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._alert: Alert | None = None
        self._count = 0

    def alerts(self, now: Now) -> Iterable[Alert]:
        step, silence = now.facts.step or 0, now.liveness.silence
        if now.ending.state == "stalled":
            if not self._alert:
                self._count += 1
                self._alert = self.open(now, "stall", "warning", None, Location(0, step), step, "", key=self._count)
            if silence >= max(HUNG, 2 * now.ending.patience):
                self._alert = self.escalate(self._alert, step)
            where = "before its first step" if now.facts.step is None else f"at step {step:,}"
            slurm = f", though Slurm says {now.liveness.scheduler}" if now.liveness.scheduler else ""
            message = f"the log went silent {where} for {duration(silence // 60 * 60).removesuffix(' 0s')}{slurm}"
            self._alert = self.update(self._alert, message=message)
        elif self._alert:
            self.update(self._alert, end_step=step)
            self._alert = None
        return super().alerts(now)
