"""How fast a job steps, and how long it has gone without progress."""

from __future__ import annotations

from collections.abc import Hashable

from ...series import Batch
from ...series.step_time import RECENT_STEP_TIMES, typical_step_time
from ..window import Window
from .outcome import Liveness

QUIET = 120.0  # seconds without progress that any job is allowed
STARTING = 1800.0  # and one that has yet to step, as it loads data and compiles, or to show any rhythm
PAUSE = 600.0  # and one that is saving, or that keeps printing, as in an evaluation
PATIENCE = 3  # times its longest known pause
BUFFERED = 100  # reports that fit in the 8 KB which Python holds back from a file


class Rhythm:
    """A job's recent step times."""

    def __init__(self) -> None:
        self._times = Window(RECENT_STEP_TIMES)

    def feed(self, batch: Batch) -> None:
        self._times.extend(batch.series.get("step_time"), batch.segment)
        self._times.trim()

    def step_time(self) -> float | None:
        """The typical seconds per step, lately."""
        return typical_step_time(self._times.points.values)


class ProgressClock:
    """Times the pauses in a job's progress. Output alone is none: a hung job's heartbeat goes on printing."""

    def __init__(self) -> None:
        self.longest_pause = 0.0  # that the present launch was seen to come back from
        self._position: Hashable = None
        self._launch: Hashable = None
        self._moved_at = 0.0

    def seconds_stuck(self, liveness: Liveness, launch: Hashable, position: Hashable, age: float) -> float:
        """Seconds since `position` last changed. `age` is that of the files that give it."""
        changed_at = liveness.now - age
        if position != self._position or launch != self._launch:
            # Only what was seen to start and end is a pause: not the start-up, nor the time before watching began.
            was_timed = launch == self._launch and self._position is not None
            self.longest_pause = max(self.longest_pause, changed_at - self._moved_at) if was_timed else 0.0
            self._position, self._launch, self._moved_at = position, launch, changed_at
        return max(liveness.silence, liveness.now - self._moved_at)


def patience(liveness: Liveness, report_time: float, longest_pause: float, is_busy: bool) -> float:
    """The seconds without progress that are still the rhythm of a job that has begun to step.

    `report_time` is 0 if it is not known. `is_busy` says that the job has a visible reason to pause.
    """
    # Until a burst of output has been seen, the reports may be waiting in a buffer.
    reports = report_time * (PATIENCE if liveness.longest_gap else BUFFERED)
    least = STARTING if not (reports or liveness.longest_gap) else PAUSE if is_busy else QUIET
    return max(least, reports, PATIENCE * liveness.longest_gap, PATIENCE * longest_pause * is_busy)
