"""What is known of a Slurm job, from the queue and from the accounts."""

from __future__ import annotations

from typing import NamedTuple

from ...series.patterns import lazy_regex
from ..gather.runs import LogSpec

JOB_ID = lazy_regex(r"[1-9][0-9]{0,9}(?:_[0-9]{1,10})?")
DEFAULT_LOG = lazy_regex(rf"slurm-({JOB_ID.pattern})\.out")
FINAL_STATES = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
)


class Allocation(NamedTuple):
    """One turn of a job in the queue and on its nodes. A requeue begins another. Times are seconds since 1970."""

    job_id: str
    state: str
    submitted: float
    eligible: float | None  # when nothing but the wait for nodes held it back any more
    start: float | None  # None while it waits
    until: float  # its end or, if it has none yet, when Slurm was last asked
    failed_node: str | None = None
    paths: tuple[str, ...] = ()  # the logs of its job


class JobStep(NamedTuple):
    """One srun inside a job."""

    number: int
    command: str  # with its secrets masked; Slurm keeps no quotes
    start: float
    end: float | None


class SlurmJob(NamedTuple):
    """One job, or one task of an array."""

    id: str  # as people and scancel write it: "123", or "123_4" for an array task
    number: str  # what %j stands for; an array task gets one of its own as it starts
    name: str
    user: str
    folder: str
    state: str | None  # None if Slurm has no word on how it stands
    started: bool = True
    batch: bool = True  # an interactive job has no log
    restarts: int = 0
    host: str | None = None  # that runs the batch script
    node_count: int | None = None
    time_left: float | None = None
    reason: str | None = None  # why it is pending
    expected_start: float | None = None
    dependency: str = ""  # as sbatch takes it, such as "afterany:123"
    command: str = ""  # the sbatch command, with its secrets masked
    allocations: tuple[Allocation, ...] = ()  # oldest first
    steps: tuple[JobStep, ...] = ()
    patterns: tuple[str, ...] | None = None  # of its standard output and error; None if Slurm does not say
    paths: tuple[str, ...] = ()  # those files; none while they are not known
    overwritten: bool = False  # they have been written to since it ended
    step_logs: tuple[LogSpec, ...] = ()  # the files that srun and torchrun write for each task or rank

    @property
    def array(self) -> str | None:
        return self.id.partition("_")[0] if "_" in self.id else None

    @property
    def task(self) -> int | None:
        """Its index in its array."""
        return int(self.id.partition("_")[2]) if "_" in self.id else None

    @property
    def names(self) -> set[str]:
        """The ids that select this job."""
        return {self.id, self.number, self.array or self.id}

    @property
    def alive(self) -> bool:
        return self.state is not None and self.state not in FINAL_STATES

    @property
    def start(self) -> float | None:
        """When it first ran."""
        return next((each.start for each in self.allocations if each.start), None)

    @property
    def end(self) -> float | None:
        return self.allocations[-1].until if self.allocations and self.state in FINAL_STATES else None
