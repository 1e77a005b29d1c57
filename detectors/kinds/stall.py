"""The job should be alive, but has gone without progress far beyond its own rhythm."""

from __future__ import annotations

from collections.abc import Iterable

from ..alert import Alert
from ..base import Detector, Now
from ..narrative.findings.endings import Stalled
from ..settings import AlertSettings
from ..state.silence import Stillness
from ..window import Location

# A first evaluation or save looks like a stall, so red waits until the pause has doubled, and at least this long.
HUNG = 900.0
# An evaluation that generates text prints for a long time and takes no step, and some logs have a line an epoch.
HUNG_IF_UNSURE = 3600.0


class Stall(Detector):
    """One alert for each pause. It ends when the job moves again, or is known to have ended."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._alert: Alert | None = None
        self._count = 0

    def alerts(self, now: Now) -> Iterable[Alert]:
        ending = now.ending
        step = ending.attempts[-1].last_step or 0
        if ending.state == "stalled":
            stillness, culprit = ending.stillness, ending.attempts[-1].culprit
            finding = Stalled(int(stillness.seconds // 60), stillness.is_printing, now.liveness.scheduler)
            if not self._alert:
                self._count += 1
                self._alert = self.open(
                    now, "stall", "warning", None, Location(0, step), step, finding, key=self._count
                )
            if _is_hung(stillness):
                self._alert = self.escalate(self._alert, step)
            named = {"rank": culprit.rank, "host": culprit.host} if culprit else {}
            self._alert = self.update(self._alert, finding=finding, **named)
        elif self._alert:
            self.update(self._alert, end_step=step)
            self._alert = None
        return super().alerts(now)


def _is_hung(stillness: Stillness) -> bool:
    least = HUNG_IF_UNSURE if stillness.is_printing or not stillness.has_rhythm else HUNG
    return stillness.has_text and stillness.seconds >= max(least, 2 * stillness.allowed)
