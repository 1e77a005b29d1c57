"""Ranks and nodes that left no error of their own, but were missed by the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from ....series import Event
from ..causes import Depth, Ranked
from ..outcome import Culprit
from .case import VICTIMS, Case, blame, own_words

_JAX_SHUTDOWN = ("Shutdown barrier", "Shutdown::")
_TOLD_TO_DUMP = "dump signal"
_AFTER_A_TRACEBACK = 1  # Python's exit code; if the log lacks the traceback, it may have been a victim's


def named_by_peers(case: Case, root: Ranked) -> Culprit | None:
    """The only rank or node that the others say is missing. A worker that died at an earlier step was replaced."""
    events = [*case.victims, *(event for event in case.statements if (event.step or 0) >= (root.event.step or 0))]
    if any(word in event.text for event in case.victims for word in _JAX_SHUTDOWN):
        return None  # a task that fails waits at that barrier, which then lists the healthy ones as missing
    naming = [event for event in events if event.process.missing_ranks]
    ranks = {rank for event in naming for rank in event.process.missing_ranks}
    if len(ranks) == 1:
        (rank,) = ranks
        return blame(rank, case.directory.host_of(rank), "its peers waited for it in vain", naming[0])
    if ranks:
        return None
    if devices := [event for event in events if event.process.missing_device is not None]:
        numbers = sorted({event.process.missing_device or 0 for event in devices})
        return named_host(case, devices, f"HCCL reports a fault of device {', '.join(map(str, numbers))} there")
    # Ray reports whichever worker died first, and after a time-out that is a victim.
    if any(entry.depth == Depth.TIMEOUT for entry in case.errors):
        return None
    found = named_host(case, events, "its worker died")
    pids = {event.process.missing_pid for event in events} - {None}
    return (
        replace(found, rank=case.directory.rank_by_pid(pids.pop(), found.host)) if found and len(pids) == 1 else found
    )


def named_host(case: Case, events: Iterable[Event], evidence: str) -> Culprit | None:
    naming = [event for event in events if event.process.missing_host]
    hosts = {case.directory.usual_name(event.process.missing_host) for event in naming}
    return blame(None, hosts.pop(), evidence, naming[0]) if len(hosts) == 1 else None


def behind(case: Case) -> Culprit | None:
    """The only rank that is waiting in no collective, and has entered fewer than the others of its group."""
    events = (*(entry.event for entry in case.errors), *case.statements)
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
    return blame(rank, case.directory.host_of(rank), evidence, event)


def left_quietly(case: Case) -> Culprit | None:
    """The only rank that aborted, or exited with a code of its own, while the others lost a peer."""
    exits = case.unexplained_exits
    if len({event.rank for event in exits}) != 1 or exits[0].process.status == _AFTER_A_TRACEBACK:
        return None
    return blame(exits[0].rank, exits[0].host, own_words(exits[0]), exits[0])


def silent(case: Case) -> Culprit | None:
    """The only rank that neither complained nor exited by itself."""
    bystanders = _bystanders(case)
    spoke = {entry.event.rank for entry in case.errors if entry.depth < Depth.CLEAN_UP} - {None} - bystanders
    # A log may be one node's of many. Its launcher's count is trusted only after a time-out, which all the
    # ranks that wait meet at once, so that none is silent by chance. A lone complaint does not show that.
    timed_out = any(event.kind == "nccl" or "timed out" in event.text.lower() for event in case.victims)
    size = case.directory.world_size or (case.directory.launched if timed_out and len(spoke) > 1 else 0)
    quiet = set(range(size)) - spoke if spoke and size == len(spoke) + 1 else ()
    if len(quiet) != 1 or _has_a_stray_complaint(case, len(spoke)):
        return None
    (rank,) = quiet
    if not case.timed_out and any(entry.event.rank == rank for entry in case.errors):
        return None  # it lived until the clean-up, so it is not the peer that the others lost
    evidence = "the only rank that waited for no other" if bystanders else "the only rank that reported no error"
    return blame(rank, case.directory.host_of(rank), evidence, case.victims[0])


def _bystanders(case: Case) -> set[int | None]:
    """Ranks that were only told to dump their flight recorders, as all are when one times out."""
    told = {event.rank for event in case.victims if _TOLD_TO_DUMP in event.text}
    waiting = (e for e in case.victims if _TOLD_TO_DUMP not in e.text or e.process.enqueued != e.process.completed)
    return told - {None} - {event.rank for event in waiting}


def silent_node(case: Case) -> Culprit | None:
    """The only node of which nothing was heard, not even from a launcher, while every rank elsewhere complained."""
    directory = case.directory
    quiet = set(range(directory.world_size or 0)) - {event.rank for event in case.victims}
    hosts = set(map(directory.host_of, quiet))
    # Of two nodes, one may simply be the later to write.
    if len(hosts) != 1 or None in hosts or len(directory.hosts) < 3:
        return None
    (host,) = hosts
    stopped = (directory.identify(event)[0] for event in case.statements if event.victim)
    if any(event.host == host for event in (*(entry.event for entry in case.errors), *stopped)):
        return None
    return blame(None, host, "the only node from which nothing more was heard", case.victims[0])


def _has_a_stray_complaint(case: Case, speakers: int) -> bool:
    """Whether ranks print without labels, and have complained more often than they were seen to exit."""
    complaints = [entry.failure for entry in case.errors if entry.depth in VICTIMS]
    is_unlabelled = all(failure.event.rank is None for failure in complaints)
    return is_unlabelled and sum(failure.copies for failure in complaints) > speakers


def lost_by_peers(case: Case) -> Culprit | None:
    """The node that the first complaints are about, if it has a process that is gone without a word.

    Victims exit too, and are then lost by others. So are the ranks that a launcher stops.
    """
    directory, first_words = case.directory, {}
    for entry in case.errors:
        if entry.event.process.peer or entry.depth in (Depth.EXIT, Depth.CLEAN_UP):
            first_words.setdefault(entry.event.path, entry.event)
    complaints = [event for event in case.victims if event.process.peer]
    lost = {directory.usual_name(event.process.peer): event for event in reversed(complaints)}
    lost_first = {directory.usual_name(event.process.peer) for event in first_words.values()}
    # A complaint from an unknown host may be from the one that is lost, and an unknown host may have complained.
    if not (complaints and all(event.host for event in case.victims if event.rank is not None)):
        return None
    if not (any(event.host for event in case.victims) and all(map(directory.knows, lost))):
        return None
    heard = [entry.event for entry in case.errors]
    quiet = {host: directory.possible_ranks(host) - {event.rank for event in heard} for host in lost}
    suspects = lost.keys() - {event.host for event in heard}
    # After a time-out the first to be lost is a victim, so only a node that is wholly silent means anything.
    if not (suspects or case.timed_out or any(e.rank is None for e in complaints if e.host)):
        suspects = {host for host in lost if quiet[host]}
    if len(suspects) != 1 or not suspects <= lost_first:
        return None
    (host,) = suspects
    others = directory.possible_ranks(host) - {event.rank for event in case.victims}
    rank = min(others) if len(others) == 1 and others == quiet[host] else None
    return blame(rank, host, "the others lost their connections to it", lost[host])
