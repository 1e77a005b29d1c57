"""Ranks that failed by themselves: by an error of their own, or a signal that no launcher sent."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import groupby, pairwise

from ....series import Event
from ..causes import SIGABRT, Depth, Ranked
from ..outcome import Culprit
from .case import VICTIMS, Case, blame, describe_status, own_words

# DeepSpeed waits for each process that it stops. That takes it no time for the one whose death it has seen.
_AT_ONCE, _A_WAIT = 0.0025, 0.01  # seconds
_PEER_MEMORY = "peer GPU memory"  # CUDA's words for a faulty NVLink, and also for a neighbour that has died


def own_faults(case: Case) -> list[Ranked]:
    """Those that have a rank or a host, less the errors of ranks whose launcher had ended their data loaders."""
    own = [entry for entry in case.errors if entry.depth <= Depth.OWN_SIGNAL and _is_identified(entry.event)]
    stops = {event.path: event.line for event in reversed(case.statements) if event.victim}
    late = [entry for entry in own if entry.event.line > stops.get(entry.event.path, math.inf)]
    effects = {id(entry) for entry in late if "DataLoader worker" in entry.event.text}
    return [entry for entry in own if id(entry) not in effects] or own


def failed_alone(case: Case, own: list[Ranked]) -> Culprit | None:
    """The one rank, or else the one node, that had the deepest errors. Shallower ones may tell its rank."""
    own.sort(key=lambda entry: entry.depth)
    deepest = own[0]
    if deepest.depth == Depth.OWN_ERROR and not (case.stepped or case.victims):
        return None  # every rank meets a mistake in the code or the settings, but the first to exit ends the rest
    if any(entry.event.process.is_repeated for entry in case.errors if entry.depth == deepest.depth):
        return None
    ranks: set[int] = set()
    hosts: set[str | None] = set()
    for _, level in groupby(own, key=lambda entry: entry.depth):
        events = [entry.event for entry in level if not hosts or entry.event.host in hosts]
        ranks, hosts = {e.rank for e in events if e.rank is not None}, hosts or {e.host for e in events}
        if ranks:
            break
    host = next(iter(hosts)) if len(hosts) == 1 else None
    rivals = _killed_beside(case, ranks) if _may_be_an_effect(deepest) else []
    if any(event.host != host for event in rivals):
        return None
    is_sure = not any(event.rank is not None or _PEER_MEMORY in deepest.event.text for event in rivals)
    if len(ranks) == 1 and is_sure and not _others_failed_unseen(case, min(ranks)):
        return blame(min(ranks), host, own_words(deepest.event), deepest.event)
    # On one node that is all ranks alike, unless the hardware says otherwise.
    if host and (not ranks or deepest.depth == Depth.HARDWARE or _victims_elsewhere(case, host)):
        return blame(None, host, own_words(deepest.event), deepest.event)
    return None


def _may_be_an_effect(error: Ranked) -> bool:
    """A peer's death brings errors in more wordings than can be listed, but it uses no memory and flips no bits."""
    return error.event.kind in ("error", "cuda_error") or _PEER_MEMORY in error.event.text


def _killed_beside(case: Case, ranks: set[int]) -> list[Event]:
    """The signals that ended other processes before those had complained of anything."""
    accounted = ranks | {event.rank for event in case.victims} - {None}
    signals = (entry.event for entry in case.errors if entry.depth == Depth.OWN_SIGNAL)
    return [event for event in signals if event.rank not in accounted and _is_identified(event)]


def _others_failed_unseen(case: Case, rank: int) -> bool:
    """Whether other ranks exited with an error of which the log shows nothing, as when it shows only rank 0."""
    exits = (entry.event.rank for entry in case.errors if entry.depth == Depth.EXIT)
    return not case.victims and any(other not in (None, rank) for other in exits)


def _victims_elsewhere(case: Case, host: str) -> bool:
    after = (entry.event for entry in case.errors if entry.depth in VICTIMS or entry.depth == Depth.CLEAN_UP)
    return any(event.host not in (None, host) for event in after)


def first_to_exit(case: Case, root: Ranked) -> Culprit | None:
    """The error has no label, or there is none. It is that of the only rank whose exit nothing else explains."""
    exits = case.unexplained_exits
    if len({event.rank for event in exits}) != 1:
        return None
    # With its output sent elsewhere, a victim's time-out looks like any other exit. Bare srun hides no output.
    if root.depth >= Depth.ABORT and not exits[0].process.tasks:
        return None
    # A time-out in any wording ends in an abort, but an exception does not.
    if exits[0].process.status == SIGABRT and (root.event.kind == "error" or root.depth >= Depth.ABORT):
        return None
    told = exits[0] if root.depth >= Depth.ABORT else root.event
    return blame(exits[0].rank, exits[0].host, own_words(told), told)


def killed(case: Case, host: str | None) -> Culprit | None:
    """A launcher reports a signal, but not to whom. It went to the only rank there that is not accounted for."""
    # One that ends a traceback went to a data loader's worker.
    signals = [entry.event for entry in case.errors if entry.depth == Depth.OWN_SIGNAL and not entry.failure.traced]
    if not signals or any(event.host not in (None, host) for event in signals):
        return None
    report = signals[0]
    ranks = case.directory.possible_ranks(host, report.process.local_rank)
    stopped = {case.directory.identify(event)[0].rank: event for event in case.statements if event.victim}
    quiet = ranks - {entry.event.rank for entry in case.errors}
    if report.process.local_rank is not None:
        quiet -= stopped.keys()  # spawn stops only the living, but DeepSpeed stops all
    elif len(quiet) > 1 and ranks <= stopped.keys() and len(set(map(case.directory.host_of, ranks))) == 1:
        quiet = _dead_before_the_clean_up(quiet, {rank: stopped[rank] for rank in ranks}, report)
    if len(quiet) != 1:
        return None
    (rank,) = quiet
    return blame(rank, case.directory.host_of(rank) or host, describe_status(report.process.status or 0), report)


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
