"""The errors of one launch in one file, and how surely each ended its process."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterator
from enum import IntEnum
from typing import NamedTuple

from msgspec.structs import replace

from ...series import Event, EventKind
from ...series.patterns import lazy_regex

# The run was ended from outside, or ended itself early.
STOPS: frozenset[EventKind] = frozenset({"time_limit", "preempted", "node_failure", "cancelled", "out_of_data"})
# Training seldom goes on after these, and they explain the errors that follow them.
GRAVE: frozenset[EventKind] = frozenset({"hardware", "oom", "disk_full", "cuda_error", "overflow", "nan", "diverged"})
_KINDS = STOPS | GRAVE | {"traceback", "error", "nccl", "signal", "exit"}

KEPT = 40_000  # an error, an exit and a summary for each of 8,192 ranks, with room to spare
_ENDS_KEPT = 100
_ONE_STOP_SECONDS = 120  # from Slurm's SIGTERM to its last word
_LONGEST_TRACEBACK = 200  # lines, for each process that is printing one
_EXCEPTION = lazy_regex(r"Error|Exception|Interrupt|StopIteration|\.[A-Z][a-z]+(?:[A-Z][a-z]+)*$")


class Evidence(IntEnum):
    """How surely an error ended its process."""

    CAUGHT = 0  # a library or a thread printed it, and the program goes on
    DOUBTFUL = 1  # a handler printed it, and may have gone on or exited
    UNCAUGHT = 2  # its traceback starts at the program's entry, where few programs have a handler
    FATAL = 3  # a launcher, the scheduler or the wording itself says that the process is dead


class Failure(NamedTuple):
    """An error, with what the lines around it add."""

    event: Event
    evidence: Evidence
    traced: bool = False  # it ends a Python traceback
    copies: int = 1  # at this step, as from processes that have no label
    survivals: int = 0  # of the same type of error, at earlier steps
    familiar: bool = False  # the latest of those had the same words
    retried: bool = False  # the next line says that the program tries again

    @property
    def name(self) -> str:
        """The exception's type, if it is only known by that."""
        return self.event.text.partition(":")[0][:80] if self.event.kind == "error" else ""

    @property
    def is_anonymous_signal(self) -> bool:
        """Whether it tells of a signal without saying to whom, as a shell does. That may be some helper's."""
        event = self.event
        is_named = event.label is not None or event.process.pid is not None
        return event.kind == "signal" and not (self.traced or event.polite or is_named)

    @property
    def is_stop(self) -> bool:
        return self.event.kind in STOPS or self.event.polite

    @property
    def is_own_stop(self) -> bool:
        """Whether the program ended its run by its own choice, and not on a signal."""
        return self.event.polite and self.event.kind != "signal"


class _OpenTraceback(NamedTuple):
    """The tracebacks of one label that have begun and not yet reached their exception."""

    header: Event  # the latest
    evidence: Evidence
    processes: int
    announced: int = 0  # tracebacks still to come, which lines such as "Exception ignored in" have called harmless


def is_failure(event: Event) -> bool:
    """Overflows and NaNs are failures only where the program stops for them."""
    return event.kind in _KINDS and (event.fatal or event.kind not in ("overflow", "nan"))


def wording(event: Event) -> str:
    """An event's letters, which stay the same when its numbers change."""
    return "".join(filter(str.isalpha, event.text.lower()))


class Failures:
    """Keeps the latest error of each type from each process, so its size does not grow with the steps."""

    def __init__(self) -> None:
        self.last_line = 0  # of any error
        self.last_sure_line = 0  # of one that is uncaught or fatal
        self.last_sure: Failure | None = None
        self.last_exit: Failure | None = None  # the latest word of its end from outside the program
        self._latest: dict[Hashable, Failure] = {}
        self._open: dict[int | None, _OpenTraceback] = {}
        self._last_key: Hashable = None
        # The errors that would each end a launch of a single process, repeats included. A file with no steps may
        # hold those of many launches, with nothing between them.
        self.ends: tuple[Failure, ...] = ()

    def __iter__(self) -> Iterator[Failure]:
        """In the order of the file. A traceback that reached no known exception counts as one."""
        headers = (Failure(begun.header, begun.evidence, traced=True) for begun in self._open.values())
        return iter(sorted([*self._latest.values(), *headers], key=lambda failure: failure.event.line))

    def __len__(self) -> int:
        return len(self._latest) + len(self._open)

    @property
    def are_of_one_process_at_a_time(self) -> bool:
        """Whether the ends must be those of several launches. Ranks would have a launcher, and a stop has effects."""
        has_launcher = any(each.event.kind == "exit" or each.event.label is not None for each in self)
        return not has_launcher and (len(self.ends) < 2 or self.ends[-1].is_stop or not self.ends[-2].is_stop)

    def fork(self) -> Failures:
        twin = copy.copy(self)
        twin._latest, twin._open = dict(self._latest), dict(self._open)
        return twin

    def add(self, event: Event) -> None:
        """Take an error, or a line that qualifies one: a traceback's first frame, or a retry."""
        if event.kind == "frame":
            self._read_frame(event)
        elif event.kind == "retry":
            self._read_retry(event)
        elif event.kind == "traceback":
            self._begin_traceback(event)
        else:
            self._note(self._as_failure(event))

    def _note(self, failure: Failure) -> None:
        event = failure.event
        if self._is_another_end(failure):
            self.ends = (*self.ends[1 - _ENDS_KEPT :], failure)
        kept = self._keep(failure)
        if failure.evidence >= Evidence.UNCAUGHT and not event.unterminated:
            self.last_sure = kept
            self.last_sure_line = event.line
        if failure.evidence == Evidence.FATAL and (event.kind in ("exit", "signal") or failure.is_stop):
            self.last_exit = kept

    def _is_another_end(self, failure: Failure) -> bool:
        event = failure.event
        if failure.is_stop:  # Slurm and srun tell of one stop in several lines
            return not (self.ends and self.ends[-1].is_stop) or _is_a_later_stop(self.ends[-1].event, event)
        is_own = event.kind in (*GRAVE, "error") and not event.victim
        return is_own and failure.evidence >= Evidence.UNCAUGHT and not self._ends_with_another_rank(event)

    def _ends_with_another_rank(self, event: Event) -> bool:
        """Whether the last end was that of another rank, and so of the same launch."""
        return bool(self.ends) and self.ends[-1].event.label not in (None, event.label)

    def _begin_traceback(self, header: Event) -> None:
        before = self._open_traceback(header) or _OpenTraceback(header, Evidence.CAUGHT, 0)
        if header.caught and "most recent call" not in header.text:
            begun = before._replace(header=header, announced=before.announced + 1)
        elif before.announced and not header.fatal:
            begun = _OpenTraceback(header, Evidence.CAUGHT, before.processes + 1, before.announced - 1)
        else:
            begun = _OpenTraceback(header, _own_evidence(header), before.processes + 1)
        if len(self._open) < KEPT:
            self._open[header.label] = begun
        self.last_line = header.line

    def _read_frame(self, frame: Event) -> None:
        begun = self._open_traceback(frame)
        # An import deep in the stack has a <module> frame too, so only the first frame counts. Where processes
        # print at once, their lines mix and the first cannot be told.
        if begun and begun.evidence == Evidence.DOUBTFUL:
            mixed = begun.processes > 1 or len(self._open) > 1
            if mixed or frame.line == begun.header.line + 1:
                evidence = Evidence.CAUGHT if frame.caught else Evidence.FATAL if frame.fatal else Evidence.UNCAUGHT
                self._open[frame.label] = begun._replace(evidence=evidence)

    def _read_retry(self, retry: Event) -> None:
        failure = self._latest.get(self._last_key)
        if failure and retry.line == self.last_line + 1:
            self._latest[self._last_key] = failure._replace(retried=True)

    def _open_traceback(self, event: Event) -> _OpenTraceback | None:
        begun = self._open.get(event.label)
        if begun and event.line - begun.header.line <= _LONGEST_TRACEBACK * max(begun.processes, len(self._open)):
            return begun
        return None

    def _as_failure(self, event: Event) -> Failure:
        """An exception ends the open traceback of its process, and takes over what that showed."""
        begun = self._open_traceback(event) if _is_exception(event) else None
        if not begun:
            return Failure(event, _own_evidence(event))
        if begun.processes > 1:
            self._open[event.label] = begun._replace(processes=begun.processes - 1)
        elif begun.announced:
            self._open[event.label] = begun._replace(processes=0, evidence=Evidence.CAUGHT)
        else:
            del self._open[event.label]
        # Any exception can be caught, however grave its words. Only a launcher's, or Ctrl-C, says more than the frames.
        says_more = event.caught or (event.fatal and event.kind not in GRAVE and begun.evidence > Evidence.CAUGHT)
        evidence = _own_evidence(event) if says_more else begun.evidence
        event = replace(event, time=begun.header.time) if begun.header.time and not event.time else event
        return Failure(event, evidence, traced=True)

    def _keep(self, failure: Failure) -> Failure:
        event, process = failure.event, failure.event.process
        key = (event.kind, failure.name, event.victim, event.polite, event.rank, event.host, process)
        if before := self._latest.pop(key, None):
            # A file with no steps may hold many launches, and the same exit after a later end is a later launch's.
            is_later_exit = event.kind == "exit" and self.ends and before.event.line < self.ends[-1].event.line
            failure = failure if is_later_exit else _after(before, failure)
        elif len(self._latest) >= KEPT:
            del self._latest[next(iter(self._latest))]
        self._latest[key], self._last_key, self.last_line = failure, key, event.line
        return failure


def _after(before: Failure, again: Failure) -> Failure:
    """One entry for an error and its repeat."""
    if again.event.step != before.event.step:
        if again.evidence > before.evidence:
            return again  # the handler that caught the earlier one did not catch this
        return again._replace(survivals=before.survivals + 1, familiar=wording(before.event) == wording(again.event))
    surer = again if again.evidence > before.evidence else before
    # A chain of exceptions repeats a type with weaker evidence, and that is no second process.
    copies = before.copies + (again.evidence == before.evidence)
    return surer._replace(copies=copies, survivals=before.survivals, retried=False)


def _is_a_later_stop(before: Event, stop: Event) -> bool:
    if before.time and stop.time and abs(stop.time.timestamp() - before.time.timestamp()) > _ONE_STOP_SECONDS:
        return True
    return before.text == stop.text and stop.host is not None  # each rank may print its own, but Slurm's comes once


def _own_evidence(event: Event) -> Evidence:
    return Evidence.FATAL if event.fatal else Evidence.CAUGHT if event.caught else Evidence.DOUBTFUL


def _is_exception(event: Event) -> bool:
    """Whether the line has the form of a traceback's last, and is not a launcher's or a library's own message."""
    name = event.text.removeprefix("^C").partition(":")[0].strip()
    return " " not in name and bool(_EXCEPTION.search(name))
