"""How soon new data may be drawn. Key presses never wait."""

from __future__ import annotations

# Routine frames must suit a shared machine and a slow ssh link.
_CPU_SHARE = 0.015
_BYTES_PER_SECOND = 7000
_LONGEST_WAIT = 5.0
# Urgent frames show trouble, or a new line of the job on screen, and only must not swamp the engine.
_URGENT_CPU_SHARE = 0.15
_CREDIT = 1.0  # seconds that can be saved up, so that an occasional frame is drawn at once


class FrameRate:
    """Spaces frames out by what the earlier ones cost, in CPU time and in bytes sent."""

    def __init__(self) -> None:
        self._due = {False: 0.0, True: 0.0}  # for routine and for urgent frames

    def spent(self, now: float, urgent: bool, cpu: float, sent: int) -> None:
        """Record the cost of a frame that was drawn for new data."""
        cost = cpu / _URGENT_CPU_SHARE if urgent else max(cpu / _CPU_SHARE, sent / _BYTES_PER_SECOND)
        self._due[urgent] = min(max(self._due[urgent], now - _CREDIT) + cost, now + _LONGEST_WAIT)

    def wait(self, now: float, urgent: bool) -> float:
        return max(self._due[urgent] - now, 0)
