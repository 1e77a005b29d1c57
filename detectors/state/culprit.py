"""Which rank or node failed first. A wrong name gets a healthy node drained, so any doubt names nobody."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby, pairwise

from msgspec import Struct
from msgspec.structs import replace

from ...series import Event
from .causes import Depth, Ranked
from .outcome import Culprit
from .processes import Directory

_VICTIMS = (Depth.TIMEOUT, Depth.LOST_PEER)
_AFTER_A_TRACEBACK = 1  # Python's exit code; if the log lacks the traceback, it may have been a victim's
_TIMED_OUT = re.compile(r"(?i)time[sd]?[ -]?out")
# DeepSpeed waits for each process that it stops. That takes it no time for the one whose death it has seen.
_AT_ONCE, _A_WAIT = 0.0025, 0.01  # seconds
_QUOTED = 120  # characters of an error
_SIGNAL_NAMES = {
    1: "SIGHUP",
    4: "SIGILL",
    6: "SIGABRT",
    7: "SIGBUS",
    8: "SIGFPE",
    9: "SIGKILL",
    11: "SIGSEGV",
    15: "SIGTERM",
}


def _describe_status(status: int) -> str:
    if status >= 0:
        return f"exited with code {status}"
    return f"killed by {_SIGNAL_NAMES.get(-status, f'signal {-status}')}"


class Suspects(Struct, frozen=True, dict=True):
    """All that one attempt's files say of its ranks."""

    errors: Sequence[Ranked]  # with their ranks and hosts filled in
    statements: Sequence[Event]  # the lines about processes that are no errors
    directory: Directory
    stepped: bool  # the attempt got as far as its first step

    def culprit(self, root: Ranked | None) -> Culprit | None:
        """By the order of evidence: a dead node, a rank's own fault, the word of its peers, and then its silence."""
        if root is None:
            return self._behind()
        if root.depth == Depth.STOP:
            return self._named_host([root.event], "Slurm reports that the node failed")
        if root.event.kind == "disk_full":
            return None  # the file system is shared, so whichever rank writes next meets it
        own = [entry for entry in self.errors if entry.depth <= Depth.OWN_SIGNAL and _is_identified(entry.event)]
        if own := self._without_after_effects(own):
            found = self._failed_alone(own)
            return (self._killed(found.host) or found) if found and found.rank is None else found
        if root.depth in _VICTIMS:
            left = self._left_quietly() if root.depth == Depth.LOST_PEER else None
            return self._named_by_peers(root) or self._behind() or left or self._silent() or self._lost_by_peers()
        if root.depth == Depth.OWN_SIGNAL and (killed := self._killed(None)):
            return killed
        if root.failure.copies > 1 or root.event.kind == "nan" or not self.stepped:
            return None  # several ranks met this error, or all of them would have
        return self._first_to_exit(root) or (self._silent() or self._lost_by_peers() if self._victims else None)

    @cached_property
    def _victims(self) -> list[Event]:
        return [entry.event for entry in self.errors if entry.depth in _VICTIMS]

    def _without_after_effects(self, own: list[Ranked]) -> list[Ranked]:
        """A launcher that stops a rank ends its data loader too, and the rank then reports that as an error."""
        stops = {event.path: event.line for event in reversed(self.statements) if event.victim}
        late = [entry for entry in own if entry.event.line > stops.get(entry.event.path, math.inf)]
        effects = {id(entry) for entry in late if "DataLoader worker" in entry.event.text}
        return [entry for entry in own if id(entry) not in effects] or own

    def _failed_alone(self, own: list[Ranked]) -> Culprit | None:
        """The one rank, or else the one node, that had the deepest errors. Shallower ones may tell its rank."""
        own.sort(key=lambda entry: entry.depth)
        deepest = own[0]
        if deepest.depth == Depth.OWN_ERROR and not (self.stepped or self._victims):
            return None  # every rank meets a mistake in the code or the settings, but the first to exit ends the rest
        if any(entry.event.process.is_repeated for entry in self.errors if entry.depth == deepest.depth):
            return None
        ranks: set[int] = set()
        hosts: set[str | None] = set()
        for _, level in groupby(own, key=lambda entry: entry.depth):
            events = [entry.event for entry in level if not hosts or entry.event.host in hosts]
            ranks, hosts = {e.rank for e in events if e.rank is not None}, hosts or {e.host for e in events}
            if ranks:
                break
        host = next(iter(hosts)) if len(hosts) == 1 else None
        if len(ranks) == 1 and not self._others_failed_unseen(min(ranks)):
            return _culprit(min(ranks), host, _own_words(deepest.event), deepest.event)
        # On one node that is all ranks alike, unless the hardware says otherwise.
        if host and (not ranks or deepest.depth == Depth.HARDWARE or self._victims_elsewhere(host)):
            return _culprit(None, host, _own_words(deepest.event), deepest.event)
        return None

    def _killed(self, host: str | None) -> Culprit | None:
        """A launcher reports a signal, but not to whom. It went to the only rank there that is not accounted for."""
        signals = [entry.event for entry in self.errors if entry.depth == Depth.OWN_SIGNAL]
        if not signals or any(event.host not in (None, host) for event in signals):
            return None
        report = signals[0]
        ranks = self.directory.possible_ranks(host, report.process.local_rank)
        stopped = {self.directory.identify(event)[0].rank: event for event in self.statements if event.victim}
        quiet = ranks - {entry.event.rank for entry in self.errors}
        if report.process.local_rank is not None:
            quiet -= stopped.keys()  # spawn stops only the living, but DeepSpeed stops all
        elif len(quiet) > 1 and ranks <= stopped.keys() and len(set(map(self.directory.host_of, ranks))) == 1:
            quiet = _dead_before_the_clean_up(quiet, {rank: stopped[rank] for rank in ranks}, report)
        if len(quiet) != 1:
            return None
        (rank,) = quiet
        return _culprit(
            rank, self.directory.host_of(rank) or host, _describe_status(report.process.status or 0), report
        )

    def _others_failed_unseen(self, rank: int) -> bool:
        """Whether other ranks exited with an error of which the log shows nothing, as when it shows only rank 0."""
        exits = (entry.event.rank for entry in self.errors if entry.depth == Depth.EXIT)
        return not self._victims and any(other not in (None, rank) for other in exits)

    def _victims_elsewhere(self, host: str) -> bool:
        after = (entry.event for entry in self.errors if entry.depth in _VICTIMS or entry.depth == Depth.CLEAN_UP)
        return any(event.host not in (None, host) for event in after)

    def _first_to_exit(self, root: Ranked) -> Culprit | None:
        """The error has no label, or there is none. It is that of the only rank whose exit nothing else explains."""
        exits = self._unexplained_exits()
        if len({event.rank for event in exits}) != 1:
            return None
        # With its output sent elsewhere, a victim's time-out looks like any other exit. Bare srun hides no output.
        if root.depth >= Depth.ABORT and not exits[0].process.tasks:
            return None
        told = exits[0] if root.depth >= Depth.ABORT else root.event
        return _culprit(exits[0].rank, exits[0].host, _own_words(told), told)

    def _unexplained_exits(self) -> list[Event]:
        """Those of ranks that are no victims. A victim's error with no label could be that of any."""
        victims = {event.rank for event in self._victims}
        exits = (entry.event for entry in self.errors if entry.depth in (Depth.ABORT, Depth.EXIT))
        return [] if None in victims else [e for e in exits if e.rank is not None and e.rank not in victims]

    def _named_by_peers(self, root: Ranked) -> Culprit | None:
        """The only rank or node that the others say is missing. A worker that died at an earlier step was replaced."""
        events = [*self._victims, *(event for event in self.statements if (event.step or 0) >= (root.event.step or 0))]
        naming = [event for event in events if event.process.missing_ranks]
        ranks = {rank for event in naming for rank in event.process.missing_ranks}
        if len(ranks) == 1:
            (rank,) = ranks
            return _culprit(rank, self.directory.host_of(rank), "its peers waited for it in vain", naming[0])
        if ranks:
            return None
        if devices := [event for event in events if event.process.missing_device is not None]:
            numbers = sorted({event.process.missing_device or 0 for event in devices})
            return self._named_host(devices, f"HCCL reports a fault of device {', '.join(map(str, numbers))} there")
        # Ray reports whichever worker died first, and after a time-out that is a victim.
        if any(entry.depth == Depth.TIMEOUT for entry in self.errors):
            return None
        found = self._named_host(events, "its worker died")
        pids = {event.process.missing_pid for event in events} - {None}
        return (
            replace(found, rank=self.directory.rank_by_pid(pids.pop(), found.host))
            if found and len(pids) == 1
            else found
        )

    def _named_host(self, events: Iterable[Event], evidence: str) -> Culprit | None:
        naming = [event for event in events if event.process.missing_host]
        hosts = {self.directory.usual_name(event.process.missing_host) for event in naming}
        return _culprit(None, hosts.pop(), evidence, naming[0]) if len(hosts) == 1 else None

    def _behind(self) -> Culprit | None:
        """The only rank that is waiting in no collective, and has entered fewer than the others of its group."""
        events = (*(entry.event for entry in self.errors), *self.statements)
        counted = [event for event in events if event.process.enqueued is not None and event.rank is not None]
        furthest: dict[str, int] = defaultdict(int)
        for process in (event.process for event in counted):
            furthest[process.group] = max(furthest[process.group], process.enqueued or 0)
        waiting = {event.rank for event in counted if event.process.enqueued != event.process.completed}
        behind = {
            event.rank: event
            for event in counted
            if event.rank not in waiting and event.process.enqueued != furthest[event.process.group]
        }
        if len(behind) != 1:
            return None
        ((rank, event),) = behind.items()
        reached = furthest[event.process.group]
        evidence = f"it stopped after collective {event.process.enqueued:,}, and its peers reached {reached:,}"
        return _culprit(rank, self.directory.host_of(rank), evidence, event)

    def _left_quietly(self) -> Culprit | None:
        """The only rank that aborted, or exited with a code of its own, while the others lost a peer."""
        exits = self._unexplained_exits()
        if len({event.rank for event in exits}) != 1 or exits[0].process.status == _AFTER_A_TRACEBACK:
            return None
        return _culprit(exits[0].rank, exits[0].host, _own_words(exits[0]), exits[0])

    def _silent(self) -> Culprit | None:
        """The only rank that neither complained nor exited by itself."""
        spoke = {entry.event.rank for entry in self.errors if entry.depth < Depth.CLEAN_UP} - {None}
        # A log may be one node's of many. Its launcher's count is trusted only after a time-out, which all the
        # ranks that wait meet at once, so that none is silent by chance.
        timed_out = any(event.kind == "nccl" or "timed out" in event.text.lower() for event in self._victims)
        size = self.directory.world_size or (self.directory.launched if timed_out else 0)
        silent = set(range(size)) - spoke if size == len(spoke) + 1 else ()
        if len(silent) != 1 or self._has_a_stray_complaint(len(spoke)):
            return None
        (rank,) = silent
        return _culprit(rank, self.directory.host_of(rank), "the only rank that reported no error", self._victims[0])

    def _lost_by_peers(self) -> Culprit | None:
        """The node that the first complaints are about, if it has a process that is gone without a word.

        Victims exit too, and are then lost by others. So are the ranks that a launcher stops.
        """
        directory, first_words = self.directory, {}
        for entry in self.errors:
            if entry.event.process.peer or entry.depth in (Depth.EXIT, Depth.CLEAN_UP):
                first_words.setdefault(entry.event.path, entry.event)
        complaints = [event for event in self._victims if event.process.peer]
        lost = {directory.usual_name(event.process.peer): event for event in reversed(complaints)}
        lost_first = {directory.usual_name(event.process.peer) for event in first_words.values()}
        # A complaint from an unknown host may be from the one that is lost, and an unknown host may have complained.
        if not (complaints and all(event.host for event in self._victims if event.rank is not None)):
            return None
        if not (any(event.host for event in self._victims) and all(map(directory.knows, lost))):
            return None
        heard = [entry.event for entry in self.errors]
        quiet = {host: directory.possible_ranks(host) - {event.rank for event in heard} for host in lost}
        suspects = lost.keys() - {event.host for event in heard}
        # After a time-out the first to be lost is a victim, so only a node that is wholly silent means anything.
        if not (suspects or self._timed_out or any(e.rank is None for e in complaints if e.host)):
            suspects = {host for host in lost if quiet[host]}
        if len(suspects) != 1 or not suspects <= lost_first:
            return None
        (host,) = suspects
        rank = min(quiet[host]) if len(quiet[host]) == 1 else None
        return _culprit(rank, host, "the others lost their connections to it", lost[host])

    @property
    def _timed_out(self) -> bool:
        return any(_TIMED_OUT.search(event.text) for event in self._victims)

    def _has_a_stray_complaint(self, speakers: int) -> bool:
        """Whether ranks print without labels, and have complained more often than they were seen to exit."""
        complaints = [entry.failure for entry in self.errors if entry.depth in _VICTIMS]
        is_unlabelled = all(failure.event.rank is None for failure in complaints)
        return is_unlabelled and sum(failure.copies for failure in complaints) > speakers


def _dead_before_the_clean_up(quiet: set[int], stopped: Mapping[int, Event], report: Event) -> set[int]:
    """Those of the quiet ranks that DeepSpeed's launcher did not have to wait for, if its times tell clearly."""
    order = sorted(stopped, key=lambda rank: stopped[rank].line)
    times = [event.time.timestamp() for event in (*map(stopped.__getitem__, order), report) if event.time]
    if len(times) <= len(order):
        return quiet
    waits = {rank: after - before for rank, (before, after) in zip(order, pairwise(times), strict=True)}
    quick = {rank for rank in quiet if waits[rank] < _A_WAIT}
    return quick if all(0 <= waits[rank] <= _AT_ONCE for rank in quick) else quiet


def _is_identified(event: Event) -> bool:
    return event.rank is not None or event.host is not None


def _own_words(event: Event) -> str:
    # A status with no pid and no task is that of the rank's own child, such as a data loader's worker.
    if event.process.status is not None and (event.process.pid or event.process.tasks):
        return _describe_status(event.process.status)
    return event.text if len(event.text) <= _QUOTED else event.text[:_QUOTED] + "..."


def _culprit(rank: int | None, host: str | None, evidence: str, line: Event) -> Culprit:
    return Culprit(rank, host, evidence, line.path, line.line)
