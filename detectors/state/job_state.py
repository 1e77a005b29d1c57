"""Whether a run has ended, and how: its text, weighed with the scheduler's word and the time that has passed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...series import Batch, Event, EventKind, Facts
from ...series.events import Process
from .attempts import Conclusion, list_attempts, restart_events
from .causes import SCHEDULER_CAUSES, public_cause
from .events import Events
from .failures import Evidence, Failure
from .file_order import HANDLED_SECONDS
from .investigation import Investigation
from .outcome import Attempt, Culprit, Liveness, RankStatus, State
from .run_history import RunHistory
from .silence import PAUSE, ProgressClock, Rhythm, Stillness
from .waiting import Situation, wait_after_error, wait_after_finish

ALIVE = frozenset({"RUNNING", "RESIZING", "SIGNALING"})
HELD = frozenset(
    {"PENDING", "CONFIGURING", "SUSPENDED", "STOPPED", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "EXPEDITING"}
)
_HANG_SEEN = 30.0  # seconds after which a dump with a rank behind shows a hang, and not a moment of a healthy step
_SCHEDULER_LAG = 60.0  # seconds between questions to the scheduler


class Crash(NamedTuple):
    """The failure of one attempt."""

    number: int  # of the attempt, from 0
    root: Failure
    step: int | None
    segment: int
    culprit: Culprit | None


class Ending(NamedTuple):
    """How a run stands."""

    state: State
    certain: bool = True  # False where the state is inferred
    settled: bool = True  # False while a run that has closed may yet go on
    root: Event | None = None  # the first sign of what ended it
    cause: EventKind | None = None
    crashes: tuple[Crash, ...] = ()  # oldest first; if the state is "failed", the last is the present one
    stillness: Stillness = Stillness()
    attempts: tuple[Attempt, ...] = ()  # oldest first
    culprit: Culprit | None = None  # of the latest failure or hang
    ranks: tuple[RankStatus, ...] = ()
    events: tuple[Event, ...] = ()
    last_error: Event | None = None  # one that the program handled, if the log went quiet after it


class Endings:
    """Follows one run's files, and judges how the run stands."""

    def __init__(self) -> None:
        self._files, self._events, self._progress = RunHistory(), Events(), ProgressClock()
        self._was_running = False
        self._history: tuple[Sequence[Conclusion], State | None, Ending] = ((), None, Ending("waiting"))

    def feed(self, batch: Batch) -> None:
        self._files.feed(batch)
        self._events.feed(batch)

    def judge(self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch], pace: Rhythm) -> Ending:
        """The run's state now. `provisional` batches count at once, but are not remembered."""
        word = (liveness.scheduler or "").partition(" ")[0]
        conclusions = self._files.conclusions(liveness, provisional, facts, _end_from_outside(word, liveness, facts))
        last = conclusions[-1]
        report_time = (pace.step_time() or 0.0) * last.main.stride
        attempt = self._files.forgotten + len(conclusions)
        stillness = self._progress.stillness(liveness, facts, last, attempt, report_time)
        situation = Situation(
            liveness,
            is_alive=word in ALIVE,
            is_gone=liveness.closed or word == "COMPLETED" or word in SCHEDULER_CAUSES,
            report_time=report_time,
        )
        if last.root:
            ending = self._after_error(last, last.root, word, situation, stillness, facts)
        else:
            ending = _after_finish(last, word, situation, stillness, facts)
        ending = ending or Ending(self._state_without_an_end(last, word, liveness, stillness))
        self._was_running |= liveness.following and ending.state == "running"
        history = self._history_of(conclusions, ending.state, provisional)
        return history._replace(
            certain=ending.certain,
            settled=ending.settled,
            root=ending.root,
            cause=ending.cause,
            stillness=stillness,
            last_error=_last_error(last) if ending.state in ("idle", "stalled") else None,
        )

    def _after_error(
        self, last: Conclusion, root: Failure, word: str, situation: Situation, stillness: Stillness, facts: Facts
    ) -> Ending | None:
        """The run's end, if the evidence for one has stood long enough."""
        if word in HELD and root.is_stop:
            return Ending("waiting")  # it has been requeued
        waited = min(stillness.seconds, self._files.seconds_since_error(situation.liveness))
        if waited < wait_after_error(last, situation):
            return None
        # A program that ends its own run goes on to save, which may fail.
        settled = not root.is_own_stop or stillness.seconds >= wait_after_finish(last, situation, facts)
        # The whole lines of a traceback show the end, however its last line goes on.
        event = replace(root.event, unterminated=False) if root.traced else root.event
        was_seen = situation.liveness.seen_growing or word in SCHEDULER_CAUSES
        certain = last.is_surely_over and (was_seen or not _may_be_left_over(last, situation.liveness.ages))
        return Ending(last.state or "failed", certain, settled, event, public_cause(root))

    def _state_without_an_end(self, last: Conclusion, word: str, liveness: Liveness, stillness: Stillness) -> State:
        # The scheduler's word may be old, so a log that grows overrules it.
        is_growing = liveness.seen_growing and liveness.silence <= _SCHEDULER_LAG
        if not liveness.exists or (word in HELD and not is_growing):
            return "waiting"
        if liveness.closed:
            return "idle"
        if last.found.culprit and not last.root and stillness.seconds >= _HANG_SEEN:
            return "stalled"
        if stillness.seconds < stillness.allowed:
            return "running"
        return "stalled" if word in ALIVE or liveness.seen_growing or self._was_running else "idle"

    def _history_of(self, conclusions: Sequence[Conclusion], state: State, provisional: Sequence[Batch]) -> Ending:
        """The attempts, crashes, ranks and events. They change only with the files or the state."""
        if conclusions is not self._history[0] or state != self._history[1]:
            forgotten = self._files.forgotten
            has_failed = state in ("failed", "waiting") and conclusions[-1].root
            ended = conclusions if has_failed else conclusions[:-1]
            crashes = tuple(
                Crash(number, attempt.root, attempt.step, attempt.main.segment, attempt.found.culprit)
                for number, attempt in enumerate(ended, forgotten)
                if attempt.root and attempt.state == "failed"
            )
            found = _latest_trouble(ended, None if has_failed else conclusions[-1])
            history = Ending(
                state,
                crashes=crashes,
                attempts=list_attempts(conclusions, state),
                culprit=found.culprit,
                ranks=found.ranks,
                events=self._events.folded(provisional, restart_events(conclusions, forgotten)),
            )
            self._history = conclusions, state, history
        return self._history[2]


def _may_be_left_over(last: Conclusion, ages: Mapping[str, float]) -> bool:
    """Whether the errors may be an earlier launch's: it closed, and they lie undated in a file that is no newer."""
    closing = last.closing
    return closing is not None and all(
        failure.evidence < Evidence.FATAL
        and not failure.event.time
        and failure.event.path != closing.path
        and ages.get(closing.path, 0.0) - ages.get(failure.event.path, 0.0) <= HANDLED_SECONDS
        for failure in last.decisive
    )


def _after_finish(
    last: Conclusion, word: str, situation: Situation, stillness: Stillness, facts: Facts
) -> Ending | None:
    if word == "COMPLETED":
        return Ending("finished")
    if not last.is_complete or word in HELD:
        return None
    # A script may load its model again only to test it. If no step follows, it had finished.
    may_be_starting = any(launch.starts_again or launch.next_resume for launch in last.launches)
    if may_be_starting and situation.liveness.seen_growing and not situation.is_gone and stillness.seconds < PAUSE:
        return Ending("running")
    certain = situation.is_gone or (last.closing is not None and last.closing.kind != "done")
    return Ending("finished", certain, settled=stillness.seconds >= wait_after_finish(last, situation, facts))


def _last_error(last: Conclusion) -> Event | None:
    """The latest error that no step has followed, though nothing shows that it ended the run."""
    errors = (failure.event for failure in last.failures if failure.event.kind == "error")
    return max(errors, key=lambda event: event.line, default=None)


def _latest_trouble(ended: Sequence[Conclusion], present: Conclusion | None) -> Investigation:
    """What is known of the ranks in the latest hang or failure or, with neither, in the present attempt."""
    failures = [attempt for attempt in ended if attempt.state == "failed"]
    if present and not present.root and (present.found.culprit or not failures):
        return present.found
    # A launcher's restarts often fail to connect, which tells nothing new of who failed.
    for attempt in reversed(failures):
        if attempt.step is not None or attempt.found.culprit or not (attempt.root and attempt.root.event.victim):
            return attempt.found
    return failures[-1].found if failures else Investigation()


def _end_from_outside(word: str, liveness: Liveness, facts: Facts) -> Failure | None:
    """The scheduler's word that the job has failed, or a pipe that closed short of the total."""
    if kind := SCHEDULER_CAUSES.get(word):
        process = Process(missing_host=liveness.failed_node if kind == "node_failure" else None)
        return Failure(Event(kind, 0, None, f"Slurm says {word}", fatal=True, process=process), Evidence.FATAL)
    # What is piped to `report` is more often a copy of a log than a job's own output.
    if liveness.closed and liveness.following and facts.progress is not None:
        return Failure(Event("exit", 0, None, "its output was cut short"), Evidence.DOUBTFUL)
    return None
