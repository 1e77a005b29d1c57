"""Which of the many errors of a dying job came first."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec.structs import replace

from ...series import Event, EventKind
from .failures import GRAVE, Evidence, Failure

SIGABRT, SIGKILL, SIGTERM = -6, -9, -15  # as exit statuses

SCHEDULER_CAUSES: dict[str, EventKind] = {
    "FAILED": "exit",
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "OUT_OF_MEMORY": "oom",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "PREEMPTED": "preempted",
    "CANCELLED": "cancelled",
}
# A stop does not bring these about, so they count even after one.
_NEVER_AN_EFFECT = ("hardware", "oom", "disk_full")
_OPENING = 40  # characters: an exception's type, and enough of its message to tell it from others


class Depth(IntEnum):
    """Lower explains higher: a failed GPU gives a CUDA error, then its peers time out, and then are killed."""

    HARDWARE = 0
    RESOURCE = 1  # memory, disk, the GPU, or the range of a float
    OWN_ERROR = 2
    OWN_SIGNAL = 3  # such as a segmentation fault, or a SIGKILL that no launcher sent
    TIMEOUT = 4  # of a collective
    HANDLED_ERROR = 5
    LOST_PEER = 6
    ABORT = 7  # how a process ends itself after an error, so it tells little
    TRACEBACK = 8  # with no exception that is known
    EXIT = 9
    CLEAN_UP = 10  # after some other process had died, or the job had been stopped
    STOP = 11


class Ranked(NamedTuple):
    """An error, and how far it goes to explain the others."""

    failure: Failure
    depth: Depth

    @property
    def event(self) -> Event:
        return self.failure.event


def with_cut_complaints(files: Sequence[Sequence[Failure]]) -> Sequence[Sequence[Failure]]:
    """An error that begins as a victim's does is another victim's, cut short or broken into by other output."""
    events = [failure.event for file in files for failure in file]
    own = {event.text[:_OPENING] for event in events if event.kind == "error" and not event.victim}
    complaints = {event.text[:_OPENING] for event in events if _is_from_a_collective(event)} if own else set()
    cut = own and own & {text[:length].rstrip() for text in complaints for length in range(_OPENING + 1)}
    if not cut:
        return files

    def mended(failure: Failure) -> Failure:
        is_cut = failure.event.kind == "error" and failure.event.text[:_OPENING] in cut
        return failure._replace(event=replace(failure.event, victim=True)) if is_cut else failure

    return [list(map(mended, file)) for file in files]


def rank_failures(failures: Sequence[Failure], signalled: Collection[int | None]) -> Iterator[Ranked]:
    """The errors of one file, in its order. `signalled` are the pids that a launcher told to stop."""
    stopped = clearing = False
    victims: set[int | None] = set()
    aborted: set[int | None] = set()
    cut_off: dict[int | None, int | None] = {}  # the step at which each rank's collective failed
    for failure in failures:
        event = failure.event
        if failure.is_stop:
            yield Ranked(failure, Depth.STOP)
        elif stopped and event.kind not in _NEVER_AN_EFFECT:
            yield Ranked(failure, Depth.CLEAN_UP)
        elif event.kind in ("cuda_error", "error") and event.rank in aborted:
            yield Ranked(failure, Depth.CLEAN_UP)  # the watchdog tears down the GPU's work under it
        elif event.kind == "error" and not event.victim and cut_off.get(event.rank, -1) == event.step:
            yield Ranked(failure, Depth.CLEAN_UP)  # as from a handler that then tries to save
        elif event.kind == "signal":
            was_told = event.process.status == SIGKILL and (clearing or event.process.pid in signalled)
            yield Ranked(failure, _signal_depth(event, was_told, event.rank in victims))
        else:
            yield Ranked(failure, _depth(failure))
        # A program that ends its run by itself goes on to save, and that may fail.
        stopped |= failure.is_stop and not failure.is_own_stop
        clearing |= event.kind == "exit" and event.victim
        if event.rank is not None and _is_from_a_collective(event):
            cut_off[event.rank] = event.step
        if event.kind == "nccl":
            victims |= {event.rank, None}
            aborted |= {event.rank} - {None} if event.fatal else set()


def _is_from_a_collective(event: Event) -> bool:
    """Other broken connections, as to a data loader's worker or a storage server, are a rank's own trouble."""
    return event.victim and (event.kind == "nccl" or bool(event.process.peer) or "gloo" in event.text)


def _signal_depth(event: Event, was_told: bool, had_timed_out: bool) -> Depth:
    """A launcher follows SIGTERM with SIGKILL, and a rank whose collective timed out may crash on its way down."""
    if was_told or event.process.status == SIGTERM:
        return Depth.CLEAN_UP
    if event.process.status == SIGKILL and event.rank is None and event.host:
        return Depth.OWN_SIGNAL  # whoever got it, no process crashes by SIGKILL
    return Depth.ABORT if had_timed_out or event.process.status in (None, SIGABRT) else Depth.OWN_SIGNAL


def _depth(failure: Failure) -> Depth:
    event = failure.event
    if event.kind in GRAVE:
        return Depth.HARDWARE if event.kind == "hardware" else Depth.RESOURCE
    if event.kind == "exit":
        return Depth.CLEAN_UP if event.victim else Depth.EXIT
    if event.victim:
        return Depth.TIMEOUT if event.kind == "nccl" else Depth.LOST_PEER
    if event.kind == "traceback":
        return Depth.TRACEBACK
    return Depth.OWN_ERROR if failure.evidence >= Evidence.UNCAUGHT else Depth.HANDLED_ERROR


def root_cause(ranked: Sequence[Ranked]) -> Ranked | None:
    """The error that explains the others: the deepest and, among equals, the surest and then the first."""
    stops = [entry for entry in ranked if entry.depth == Depth.STOP]
    errors = [entry for entry in ranked if entry.depth != Depth.STOP]
    if not stops:
        return min(errors, key=_precedence, default=None)
    stop = min(stops, key=_stop_precedence)
    return min((entry for entry in errors if _came_before(entry, stop.event)), key=_precedence, default=stop)


def _precedence(entry: Ranked) -> tuple[int, bool]:
    return entry.depth, entry.failure.evidence < Evidence.UNCAUGHT


def _stop_precedence(entry: Ranked) -> tuple[bool, bool, bool]:
    """A reason says more than a cancellation or a signal, and the scheduler's says more than the program's own."""
    event = entry.event
    return event.kind in ("cancelled", "signal"), event.polite, not event.process.missing_host


def _came_before(error: Ranked, stop: Event) -> bool:
    """Whether the job had already failed when it was stopped."""
    if error.failure.evidence < Evidence.UNCAUGHT:
        return False
    went_on = error.event.path == stop.path and error.event.step != stop.step
    if went_on and error.failure.evidence == Evidence.UNCAUGHT and stop.kind != "cancelled":
        return False  # a process that flushed those steps as it died would have ended the job
    if stop.kind == "node_failure":
        return error.depth <= Depth.OWN_ERROR  # a dead node's peers time out long before Slurm gives it up
    if stop.kind == "cancelled":
        return error.depth < Depth.CLEAN_UP  # srun says CANCELLED when it clears up after a failed task
    if error.depth == Depth.OWN_SIGNAL and not stop.polite:
        # LSF and PBS kill a job first and give their reason after, so only a launcher's report of a signal counts.
        return bool(error.event.process.tasks or error.event.process.pid)
    return error.depth <= Depth.TIMEOUT or (stop.polite and error.depth < Depth.CLEAN_UP)


def public_cause(root: Failure) -> EventKind | None:
    """The cause as reports name it. An exception that has no kind of its own is a traceback."""
    kind = root.event.kind
    if kind == "error" or (kind == "nan" and root.traced):
        return "traceback"
    return None if kind == "cancelled" else kind
