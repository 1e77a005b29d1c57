"""How fast a job steps, and how long it may go without progress."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from ...series import Batch, Facts
from ...series.step_time import RECENT_STEP_TIMES, typical_step_time
from ..window import Window
from .attempts import Conclusion
from .file_order import is_whole_half_hours
from .launches import Launch
from .outcome import Liveness

QUIET = 120.0  # seconds without progress that any job is allowed
PAUSE = 600.0  # and one that is saving, that keeps printing as in an evaluation, or whose rhythm is not known
STARTING = 1800.0  # and one that has yet to step, as it loads data and compiles
PATIENCE = 3  # times its longest known pause
BUFFERED = 100  # reports that fit in the 8 KB which Python holds back from a file
_LONGEST_PAST_PAUSE = 1800.0  # in the log's own timestamps; a longer one may have been a hang or a suspension
_STILL_PRINTING = 60.0  # seconds by which output must have outlasted progress, for a job to be heard but not moving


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


class Stillness(NamedTuple):
    """How long a run has gone without progress, and how much that means."""

    seconds: float = 0.0
    allowed: float = 0.0
    is_printing: bool = False  # its output goes on
    has_rhythm: bool = True  # something shows how often it reports
    has_text: bool = True  # a metric file alone has no closing words, so its silence may be a normal end


class ProgressClock:
    """Times the pauses in a job's progress. Output alone is none: a hung job's heartbeat goes on printing."""

    def __init__(self) -> None:
        self._longest_pause = 0.0  # that the present attempt was seen to come back from
        self._attempt = -1
        self._position: Hashable = None
        self._moved_at = 0.0
        self._was_followed = False  # when it last moved

    def stillness(
        self, liveness: Liveness, facts: Facts, last: Conclusion, attempt: int, report_time: float
    ) -> Stillness:
        """`last` is the attempt that has this number. `report_time` is in seconds, and 0 if it is not known."""
        has_text = not liveness.ages or not liveness.metric_files.issuperset(liveness.ages)
        if last.step is None or last.main.next_launch:
            return Stillness(liveness.silence, STARTING, has_text=has_text)  # until a step, any output is progress
        seconds = self._seconds_still(liveness, facts, last, attempt)
        is_printing = seconds - liveness.silence > _STILL_PRINTING
        is_save_due = bool(facts.save_every) and last.step % (facts.save_every or 1) == 0
        has_rhythm = bool(report_time or liveness.longest_gap)
        # A metric file's writer flushes only every few minutes.
        may_pause = is_printing or is_save_due or last.is_saving or not has_text or not has_rhythm
        # Until a burst has been seen, reports may be waiting in a buffer. A logger that stamps them holds none back.
        reports = PATIENCE if liveness.longest_gap or last.main.start else BUFFERED
        longest = max(liveness.longest_gap, self._longest_pause, min(last.main.longest_pause, _LONGEST_PAST_PAUSE))
        allowed = max(PAUSE if may_pause else QUIET, reports * report_time, PATIENCE * longest)
        return Stillness(seconds, allowed, is_printing, has_rhythm, has_text)

    def _seconds_still(self, liveness: Liveness, facts: Facts, last: Conclusion, attempt: int) -> float:
        position = (facts.step, *(launch.values + launch.milestones for launch in last.launches))
        if (position, attempt) != (self._position, self._attempt):
            moving = [launch for launch in last.launches if launch.step is not None or launch.milestones]
            moved_at = liveness.now - min(_since_progress(launch, liveness) for launch in moving)
            # A pause counts only if it began while the job was followed: an old log that grows again was not pausing.
            was_timed = attempt == self._attempt and self._was_followed
            self._longest_pause = max(self._longest_pause, moved_at - self._moved_at) if was_timed else 0.0
            self._attempt, self._position, self._moved_at = attempt, position, moved_at
            self._was_followed = liveness.seen_growing
        return max(liveness.silence, liveness.now - self._moved_at)


def _since_progress(launch: Launch, liveness: Liveness) -> float:
    """The file's age, and the time for which its own timestamps show it to have gone on printing before that."""
    age = liveness.ages.get(launch.path, liveness.silence)
    may_have_moved = launch.closing or launch.starts_again or launch.step != launch.last_step
    if may_have_moved or not (launch.moved and liveness.last_time and (end := liveness.last_time(launch.path))):
        return age
    printing = end.timestamp() - launch.moved.timestamp()
    return age + printing if printing > _STILL_PRINTING and not is_whole_half_hours(printing) else age
