"""Which of the many errors of a dying job came first."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...series import Event, EventKind

# Lower explains higher: a failed GPU gives a CUDA error, then a Python one, then its peers time out and are killed.
_DEPTH: dict[EventKind, int] = {
    "hardware": 0,
    **dict.fromkeys(("oom", "disk_full", "cuda_error", "overflow", "nan"), 1),
    "error": 2,
    "nccl": 3,
    **dict.fromkeys(("time_limit", "preempted", "node_failure", "cancelled"), 4),
    "signal": 5,
    "exit": 7,
    "traceback": 6,
}
ECHO = _DEPTH["nccl"]
STOPPED = _DEPTH["time_limit"]  # from outside

# What a process says when another one has died.
_PEER_DIED = re.compile(
    r"connection (?:reset|closed|refused)|broken ?pipe|socket timeout|rendezvous|dist(?:backend|network|store)error"
    r"|killed by signal|exited unexpectedly|childfailederror|calledprocesserror|actordiederror",
    re.IGNORECASE,
)

# Python prints the traceback that follows such a line, and carries on.
EXCUSE = re.compile(r"exception ignored in|--- logging error|error in atexit", re.IGNORECASE)
# A loader's worker that cannot remove its temporary folder on NFS. It is printed with a traceback, and is harmless.
UNTIDY = re.compile(r"resource busy: .*\.nfs|directory not empty: .*pymp-", re.IGNORECASE)

SCHEDULER_CAUSES: dict[str, EventKind] = {
    "FAILED": "exit",
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "OUT_OF_MEMORY": "oom",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "PREEMPTED": "preempted",
    "CANCELLED": "cancelled",
    "REVOKED": "cancelled",
}

HEADLINES: dict[EventKind, str] = {
    "hardware": "hit a hardware fault",
    "oom": "ran out of memory",
    "disk_full": "ran out of disk space",
    "cuda_error": "hit a CUDA error",
    "overflow": "ran out of loss scale",
    "nan": "stopped on a NaN",
    "error": "crashed",
    "traceback": "crashed",
    "nccl": "lost contact between its ranks",
    "time_limit": "reached its time limit",
    "preempted": "was preempted or requeued",
    "node_failure": "lost a node",
    "cancelled": "was cancelled",
    "signal": "was killed",
    "exit": "exited with an error",
}


def is_failure(event: Event) -> bool:
    return event.kind in _DEPTH and (event.fatal or event.kind not in ("overflow", "nan"))


def is_final(event: Event) -> bool:
    """Whether it says that a process is dead, and not only that something went wrong."""
    return event.fatal or event.kind in ("exit", "signal") or _DEPTH[event.kind] == STOPPED


def depth(event: Event) -> int:
    return ECHO if event.kind == "error" and _PEER_DIED.search(event.text[:500]) else _DEPTH[event.kind]


def root_cause(fresh: Sequence[Event], outlived: Sequence[Event]) -> Event:
    """The event that explains the others. Steps were printed after the outlived ones, perhaps only from a buffer."""
    # What follows a stop from outside is its effect. So are timeouts when the scheduler names a dead node.
    telling = [event for event in fresh if depth(event) <= STOPPED]
    if telling and depth(telling[0]) == STOPPED:
        stops = [event for event in telling if depth(event) == STOPPED]
        return next((event for event in stops if event.kind != "cancelled"), stops[0])
    root = min(fresh, key=depth, default=None)
    if root and depth(root) < ECHO:
        return root
    if lost := next((event for event in fresh if event.kind == "node_failure"), None):
        return lost
    return min([*outlived, *fresh], key=depth)


def public_kind(root: Event) -> EventKind:
    return "traceback" if root.kind in ("error", "nan") else root.kind
