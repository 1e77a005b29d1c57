"""How fast a job steps and how often it speaks."""

from __future__ import annotations

from ...series import Batch
from ...series.step_time import RECENT_STEP_TIMES, typical_step_time
from ..window import Window
from .outcome import Liveness

QUIET = 120.0  # seconds of silence that any job may keep
STARTING = 1800.0  # and one that has yet to step, as it loads data and compiles, or to show any rhythm
PATIENCE = 3  # times its longest known pause
BUFFERED = 100  # reports that fit in the 8 KB which Python holds back from a file
PAUSE = 600.0  # seconds that a save or an evaluation may take before one has been timed


class Rhythm:
    def __init__(self) -> None:
        self._times = Window(RECENT_STEP_TIMES)
        self._steps = Window(8)

    def feed(self, batch: Batch) -> None:
        for window, name in ((self._times, "step_time"), (self._steps, "loss")):
            window.extend(batch.series.get(name), batch.segment)
            window.trim()

    def step_time(self) -> float | None:
        """The typical seconds per step, lately."""
        return typical_step_time(self._times.points.values)

    def report_time(self) -> float:
        """The typical seconds between reports of the loss, or 0 if that is not known."""
        steps = self._steps.points.steps[-2:].tolist()
        return (self.step_time() or 0.0) * (max(1, steps[1] - steps[0]) if len(steps) == 2 else 1)

    def patience(self, liveness: Liveness, stepping: bool, pausing: bool) -> float:
        """The seconds of silence that are still the job's own rhythm."""
        if liveness.silence < QUIET:
            return QUIET  # enough to know, and the usual case
        # Until a burst has been seen, the reports may be waiting in a buffer.
        reports = self.report_time() * (PATIENCE if liveness.longest_gap else BUFFERED)
        known = stepping and (reports or liveness.longest_gap)
        return max(QUIET if known else STARTING, PAUSE * pausing, reports, PATIENCE * liveness.longest_gap)
