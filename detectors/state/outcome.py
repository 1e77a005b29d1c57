"""What is known of a run from outside its logs, and what is concluded about how it stands."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

if TYPE_CHECKING:
    from ...series import EventKind

State = Literal["waiting", "running", "stalled", "idle", "finished", "failed", "cancelled"]
ENDED: frozenset[State] = frozenset({"finished", "failed", "cancelled"})


class Rollback(Struct, frozen=True):
    """The checkpoint to return to."""

    step: int
    path: str | None


class Culprit(Struct, frozen=True):
    """The rank or node that failed first, and the line that shows it."""

    rank: int | None  # global
    host: str | None
    evidence: str
    path: str
    line: int


class RankStatus(Struct, frozen=True):
    """One rank's part in a run's latest failure or, with no failure, where it runs."""

    rank: int  # global
    host: str | None
    last_step: int | None
    error: str | None  # the first that it reported; untrusted
    status: int | None  # its exit code, or minus the number of the signal that killed it
    role: Literal["culprit", "failed", "victim"] | None  # "failed" is by an error of its own, as others did
    path: str  # of its error, else of the line that names it
    line: int
    last_seen: float | None = None  # the time of day of its last error or report, in seconds
    values: Mapping[str, float] = {}  # the loss, step time and timers that it last reported


class Attempt(Struct, frozen=True):
    """One launch of a run."""

    first_step: int | None
    last_step: int | None
    steps_redone: int | None  # its last step less the one that the next attempt resumed from
    state: State
    cause: EventKind | None = None
    culprit: Culprit | None = None
    start: datetime | None = None
    end: datetime | None = None
    slurm_id: str | None = None
    path: str = ""  # of the log that counts its steps


class Liveness(Struct, frozen=True):
    """What is known about a job from outside the text of its log."""

    exists: bool = True
    silence: float = 0.0  # seconds since the log last grew, on the monotonic clock; at first, the file's age
    seen_growing: bool = False
    longest_gap: float = 0.0  # the longest silence that was seen to end, in seconds
    scheduler: str | None = None  # Slurm's state, such as "RUNNING" or "NODE_FAIL"
    time_left: float | None = None  # seconds until the scheduler's time limit
    ages: Mapping[str, float] = field(default_factory=dict)  # seconds since each file last changed, by path
    metric_files: frozenset[str] = frozenset()  # the paths of tables and event files, which hold no closing words
    closed: bool = False  # the input was a pipe, and its writer is gone
    now: float = 0.0  # the monotonic clock, in seconds
    following: bool = False  # the files will be read again, so a doubtful verdict can wait for more evidence
    reason: str | None = None  # why Slurm keeps the job pending, such as "DependencyNeverSatisfied"
    failed_node: str | None = None  # the one that Slurm blames for NODE_FAIL
    line_counts: Mapping[str, int] = field(default_factory=dict)  # of each text log as it is now, by path
    last_time: Callable[[str], datetime | None] | None = None  # the timestamp at the end of a log, by its path
