"""Lines of a log that tell of something happening: a save, a restart, a failure."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

EventKind = Literal[
    "overflow",
    "checkpoint",
    "restart",
    "early_stop",
    "traceback",
    "oom",
    "nccl",
    "cuda_error",
    "hardware",
    "signal",
    "disk_full",
    "time_limit",
    "preempted",
    "node_failure",
    "cancelled",
    # The rest are evidence for the diagnosis, and are not listed in reports.
    "launch",  # a training process starts
    "resume",  # it loads a checkpoint
    "finished",  # a closing message
    "error",  # the last line of a traceback, unless a kind above fits it
    "exit",  # a launcher or scheduler says that a process died, but not why
    "nan",  # a printed NaN tensor, or a message that the loss is not finite
]


@dataclass(frozen=True, slots=True)
class Event:
    """One line that tells of something happening. Repeats and ranks are not yet folded."""

    kind: EventKind
    line: int
    step: int | None  # the step that the line names, else the latest one
    text: str  # the message, without its prefixes; untrusted
    rank: int | None = None
    host: str | None = None
    count: int = 1  # for an overflow, how many steps were skipped
    fatal: bool = False  # by its wording alone, the process does not survive this
    checkpoint: str | None = None  # the path saved or resumed from
    path: str = ""  # the log that holds the line
    time: datetime | None = None  # the line's own timestamp; it has a zone only if the log gave one
