"""Whether a run has ended, and how: its text, weighed with the scheduler's word and the time that has passed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...series import Batch, Event, EventKind, Facts
from .attempts import Conclusion, list_attempts, restart_events
from .causes import SCHEDULER_CAUSES, public_cause
from .events import Events
from .failures import Evidence, Failure
from .launches import is_bare
from .outcome import Attempt, Culprit, Liveness, RankStatus, State
from .run_files import RunFiles
from .silence import STARTING, ProgressClock, Rhythm, patience
from .waiting import Situation, wait_after_error, wait_after_finish

ALIVE = frozenset({"RUNNING", "RESIZING", "SIGNALING"})
HELD = frozenset(
    {"PENDING", "CONFIGURING", "SUSPENDED", "STOPPED", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "EXPEDITING"}
)
_SCHEDULER_LAG = 60.0  # seconds between questions to the scheduler
_STILL_PRINTING = 60.0  # seconds by which output must have outlasted progress, for a job to be heard but not moving


class Crash(NamedTuple):
    """The failure of one attempt."""

    number: int  # of the attempt, from 0
    root: Failure
    step: int | None
    segment: int
    culprit: Culprit | None


class Stillness(NamedTuple):
    """How long a run that has not ended has gone without progress."""

    seconds: float = 0.0
    allowed: float = 0.0
    is_printing: bool = False  # its output goes on
    has_text: bool = True  # a metric file alone has no closing words, so its silence may be a normal end


class Ending(NamedTuple):
    """How a run stands."""

    state: State
    certain: bool = True  # False where the state is inferred
    settled: bool = True  # False while a finished run may yet go on
    root: Event | None = None  # the first sign of what ended it
    cause: EventKind | None = None
    crashes: tuple[Crash, ...] = ()  # oldest first; if the state is "failed", the last is the present one
    stillness: Stillness = Stillness()
    attempts: tuple[Attempt, ...] = ()  # oldest first
    culprit: Culprit | None = None  # of the latest failure or hang
    ranks: tuple[RankStatus, ...] = ()
    events: tuple[Event, ...] = ()


class Endings:
    """Follows one run's files, and judges how the run stands."""

    def __init__(self) -> None:
        self._files, self._events, self._progress = RunFiles(), Events(), ProgressClock()
        self._was_running = False

    def feed(self, batch: Batch) -> None:
        self._files.feed(batch)
        self._events.feed(batch)

    def judge(self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch], pace: Rhythm) -> Ending:
        """The run's state now. `provisional` batches count at once, but are not remembered."""
        word = (liveness.scheduler or "").partition(" ")[0]
        conclusions = self._files.conclusions(
            liveness, provisional, facts.progress, _end_from_outside(word, liveness, facts)
        )
        last = conclusions[-1]
        stillness = self._stillness(liveness, facts, last, len(conclusions) + self._files.forgotten, pace)
        situation = Situation(
            liveness,
            is_alive=word in ALIVE,
            is_gone=liveness.closed or word == "COMPLETED" or word in SCHEDULER_CAUSES,
            report_time=(pace.step_time() or 0.0) * last.main.stride,
        )
        ending = self._ended(last, word, situation, stillness, facts) or self._going_on(word, liveness, stillness)
        self._was_running |= liveness.following and ending.state == "running"
        return self._with_history(ending._replace(stillness=stillness), conclusions, provisional)

    def _ended(
        self, last: Conclusion, word: str, situation: Situation, stillness: Stillness, facts: Facts
    ) -> Ending | None:
        """The run's end, if the evidence for one has stood long enough."""
        if last.root and word in HELD and last.root.is_stop:
            return Ending("waiting")  # requeued
        if last.root and last.state:
            waited = min(stillness.seconds, self._files.seconds_since_error(situation.liveness))
            if waited >= wait_after_error(last, situation):
                return Ending(last.state, last.is_surely_over, root=last.root.event, cause=public_cause(last.root))
            return None
        if word == "COMPLETED":
            return Ending("finished")
        if last.is_complete and word not in HELD:
            certain = situation.is_gone or (last.closing is not None and not is_bare(last.closing))
            return Ending("finished", certain, settled=stillness.seconds >= wait_after_finish(last, situation, facts))
        return None

    def _going_on(self, word: str, liveness: Liveness, stillness: Stillness) -> Ending:
        # The scheduler's word may be old, so a log that grows overrules it.
        is_growing = liveness.seen_growing and liveness.silence <= _SCHEDULER_LAG
        if not liveness.exists or (word in HELD and not is_growing):
            return Ending("waiting")
        if liveness.closed:
            return Ending("idle")
        if stillness.seconds < stillness.allowed:
            return Ending("running")
        return Ending("stalled" if word in ALIVE or liveness.seen_growing or self._was_running else "idle")

    def _stillness(self, liveness: Liveness, facts: Facts, last: Conclusion, number: int, pace: Rhythm) -> Stillness:
        has_text = not liveness.ages or not liveness.metric_files.issuperset(liveness.ages)
        stepping = [launch for launch in last.launches if launch.step is not None]
        if not stepping:
            return Stillness(liveness.silence, STARTING, has_text=has_text)  # until then, any output is progress
        position = (
            facts.step,
            sum(launch.values for launch in stepping),
            sum(launch.milestones for launch in last.launches),
        )
        age = min(liveness.ages.get(launch.path, liveness.silence) for launch in stepping)
        seconds = self._progress.seconds_stuck(liveness, number, position, age)
        is_printing = seconds - liveness.silence > _STILL_PRINTING
        is_due = bool(facts.step and facts.save_every and facts.step % facts.save_every == 0)
        # A metric file's writer flushes only every few minutes.
        is_busy = is_printing or is_due or last.is_saving or not has_text
        report_time = (pace.step_time() or 0.0) * last.main.stride
        allowed = patience(liveness, report_time, self._progress.longest_pause, is_busy)
        if last.main.next_launch:
            return Stillness(liveness.silence, max(allowed, STARTING), has_text=has_text)
        return Stillness(seconds, allowed, is_printing, has_text)

    def _with_history(self, ending: Ending, conclusions: Sequence[Conclusion], provisional: Sequence[Batch]) -> Ending:
        *earlier, last = conclusions
        has_failed = ending.state == "failed" or (ending.state == "waiting" and last.root)
        crashes = tuple(
            Crash(number, ended.root, ended.step, ended.main.segment, ended.found.culprit)
            for number, ended in enumerate(conclusions if has_failed else earlier, self._files.forgotten)
            if ended.root and ended.state == "failed"
        )
        # A hang leaves no error, so the present attempt may have a culprit with no failure.
        is_current = has_failed or not crashes or (last.found.culprit and not last.root)
        latest = last if is_current else conclusions[crashes[-1].number - self._files.forgotten]
        is_pending = latest.root and not has_failed and latest is last
        return ending._replace(
            crashes=crashes,
            attempts=list_attempts(conclusions, ending.state),
            culprit=None if is_pending else latest.found.culprit,
            ranks=() if is_pending else latest.found.ranks,
            events=self._events.folded(provisional, restart_events(conclusions, self._files.forgotten)),
        )


def _end_from_outside(word: str, liveness: Liveness, facts: Facts) -> Failure | None:
    """The scheduler's word that the job has failed, or a pipe that closed short of the total."""
    if kind := SCHEDULER_CAUSES.get(word):
        return Failure(Event(kind, 0, None, f"Slurm says {word}", fatal=True), Evidence.FATAL)
    # A finished file that is piped to `report` has no writer to speak of.
    if liveness.closed and liveness.following and facts.progress is not None and facts.progress < 1:
        return Failure(Event("exit", 0, None, "its output was cut short"), Evidence.DOUBTFUL)
    return None
