"""How one attempt ended, by the text of its files, and the run's list of attempts."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from ...series import Event
from .causes import public_cause
from .failures import GRAVE, Evidence, Failure
from .file_order import FileShare
from .investigation import Investigation, Investigator, with_progress
from .launches import Launch
from .outcome import Attempt, State

NEARLY_DONE = 0.98  # of the total: the last report may come some steps, or an epoch, before the end


class Conclusion(Struct, frozen=True, dict=True):
    """What the text of one attempt's files adds up to."""

    main: Launch  # in the file that counts the steps
    launches: Sequence[Launch]
    closing: Event | None
    is_complete: bool  # it closed, or reached its total, and nothing has started since
    failures: Sequence[Failure]
    found: Investigation

    @property
    def root(self) -> Failure | None:
        return self.found.root

    @cached_property
    def decisive(self) -> Sequence[Failure]:
        """Its errors, or only one of them if that leaves no doubt: there may be thousands."""
        fatal = (failure for failure in self.failures if failure.evidence == Evidence.FATAL)
        firm = next((f for f in fatal if not (f.event.unterminated or f.is_anonymous_signal)), None)
        return [firm] if firm else [failure for failure in self.failures if failure.evidence > Evidence.CAUGHT]

    @property
    def is_surely_over(self) -> bool:
        """Whether its errors leave no real doubt that the process is dead."""
        return any(
            failure.evidence == Evidence.FATAL
            or (failure.evidence == Evidence.UNCAUGHT and not failure.survivals and not self.trained_after(failure))
            for failure in self.decisive
        )

    @property
    def is_saving(self) -> bool:
        """Whether the last thing that it did was to begin a save."""
        return any(launch.save and not launch.steps_since(launch.save) for launch in self.launches)

    def trained_after(self, failure: Failure) -> bool:
        """Whether steps follow an error in its own file."""
        return any(launch.path == failure.event.path and launch.steps_since(failure.event) for launch in self.launches)

    @property
    def state(self) -> State | None:
        """None if the text shows no end."""
        if self.root is None:
            return "finished" if self.is_complete else None
        return "cancelled" if self.root.event.kind == "cancelled" or self.root.event.polite else "failed"

    @property
    def step(self) -> int | None:
        return next((launch.step for launch in self.launches if launch.step is not None), None)


def conclude(
    shares: Sequence[FileShare], investigate: Investigator, progress: float | None, outside: Failure | None = None
) -> Conclusion:
    """`progress` is the share of its total that the run has done, and `outside` the scheduler's word of its end."""
    launches = [share.launch for share in shares]
    stepped = any(launch.step is not None for launch in launches)
    progress = progress if stepped else None  # or it is that of the attempt before
    closing = _closing(shares, progress)
    is_complete = (closing is not None or progress == 1) and not any(launch.next_launch for launch in launches)
    by_file = [[f for f in share.failures if _counts(f, share.launch, is_complete, progress)] for share in shares]
    if outside and (outside.evidence == Evidence.FATAL or not is_complete):
        by_file.append([outside])
    failures = [failure for file in by_file for failure in file]
    summary = next((launch.summary for launch in launches if launch.summary), None)
    found = summary or investigate(by_file, [launch.processes for launch in launches], stepped)
    return Conclusion(launches[0], launches, closing, is_complete, failures, with_progress(found, launches))


def _closing(shares: Sequence[FileShare], progress: float | None) -> Event | None:
    """The surest closing message. A bare "Done" short of the total is that of something else."""
    closings = [closing for share in shares if not share.is_stale and (closing := share.launch.last_words)]
    believed = [
        closing for closing in closings if closing.kind != "done" or progress is None or progress >= NEARLY_DONE
    ]
    return max(believed, key=lambda closing: (closing.fatal, closing.kind != "done"), default=None)


def _counts(failure: Failure, launch: Launch, is_complete: bool, progress: float | None) -> bool:
    """Whether an error still matters, given how the run went on."""
    event = failure.event
    if event.polite:
        return progress != 1
    if not is_complete or failure.evidence == Evidence.FATAL:
        return True
    if failure.evidence == Evidence.UNCAUGHT:
        return not launch.steps_since(event)
    closed_after = launch.closing is not None and launch.closing.line > event.line
    return event.kind in GRAVE and not closed_after


def list_attempts(conclusions: Sequence[Conclusion], state: State) -> tuple[Attempt, ...]:
    """The attempts as reports show them. The last has the run's state."""
    attempts = [
        _attempt(ended, ended.state or "idle", _steps_redone(ended, conclusions[number + 1 :]))
        for number, ended in enumerate(conclusions[:-1])
    ]
    return (*attempts, *(_attempt(last, state, None) for last in conclusions[-1:]))


def _attempt(conclusion: Conclusion, state: State, steps_redone: int | None) -> Attempt:
    root, launches = conclusion.root, conclusion.launches
    is_believed = root is None or state in ("failed", "cancelled", "waiting")  # or the verdict is still waiting
    starts = [launch.start for launch in launches if launch.start]
    ends = [] if state in ("running", "stalled") else [launch.end for launch in launches if launch.end]
    return Attempt(
        conclusion.main.first_step,
        conclusion.step,
        steps_redone,
        state,
        cause=public_cause(root) if root and is_believed else None,
        culprit=conclusion.found.culprit if is_believed else None,
        start=min(starts, key=datetime.timestamp, default=None),
        end=max(ends, key=datetime.timestamp, default=None),
        path=conclusion.main.path,
    )


def _steps_redone(ended: Conclusion, later: Sequence[Conclusion]) -> int | None:
    """Its last step less the one that training next went on from. A stage that finished has nothing to redo."""
    following = next((conclusion for conclusion in later if conclusion.main.first_step is not None), None)
    if following is None or ended.step is None or ended.state == "finished":
        return None
    first, stride = following.main.first_step or 0, max(ended.main.stride, following.main.stride)
    resumed_from = _resumed_from(following)
    if resumed_from is None or not first - stride <= resumed_from <= first:
        resumed_from = max(0, first - stride)
    return max(0, ended.step - resumed_from)


def _resumed_from(conclusion: Conclusion) -> int | None:
    """The step of the checkpoint that an attempt loaded, if it says."""
    resume = _resume(conclusion)
    return resume.step if resume and resume.names_its_step else None


def _resume(conclusion: Conclusion) -> Event | None:
    return next((launch.resume for launch in conclusion.launches if launch.resume), None)


def restart_events(conclusions: Sequence[Conclusion], forgotten: int) -> list[Event]:
    """One for each attempt that loaded a checkpoint, or that trained after an earlier one had.

    The first also counts those of the `forgotten` attempts.
    """
    events: list[Event] = []
    trained = forgotten > 0
    for conclusion in conclusions:
        main, resume = conclusion.main, _resume(conclusion)
        if resume:
            step = resume.step if resume.names_its_step or main.first_step is None else main.first_step
            events.append(replace(resume, kind="restart", step=step))
        elif trained and main.step is not None:
            events.append(
                main.opening or Event("restart", main.last_line, main.first_step, "launched again", path=main.path)
            )
        trained |= main.step is not None
    return [replace(event, count=max(1, forgotten)) for event in events[:1]] + events[1:]
