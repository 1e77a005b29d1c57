"""How soon new data may be drawn. Key presses never wait."""

from __future__ import annotations

_CPU_SHARE = 0.04  # of one core, for drawing a stream of updates
_BYTES_PER_SECOND = 7000  # gentle on a slow ssh link
_CREDIT = 2.0  # seconds of either that can be saved up, so that an occasional update is shown at once

# The job on screen is worth more: a line appended to it should show within a tenth of a second.
_OWN_JOB_CPU_SHARE = 0.15


class Pace:
    def __init__(self) -> None:
        self._own_due = self._any_due = 0.0

    def spent(self, now: float, cpu: float, sent: int) -> None:
        """Record the cost of a frame that was drawn for new data."""
        self._own_due = max(self._own_due, now - _CREDIT) + cpu / _OWN_JOB_CPU_SHARE
        self._any_due = max(self._any_due, now - _CREDIT) + max(cpu / _CPU_SHARE, sent / _BYTES_PER_SECOND)
        self._any_due = min(self._any_due, now + 5)

    def wait(self, now: float, own_job: bool) -> float:
        return max((self._own_due if own_job else self._any_due) - now, 0)
