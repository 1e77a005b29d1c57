"""Where one job's logs are, and what the scheduler says of it."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from ..sources.gather.runs import LogSpec, paths_of
from ..sources.slurm.jobs import Allocation


class JobSpec(Struct, frozen=True):
    """What the engine is asked to follow. A spec with the same key updates the job."""

    key: str
    name: str
    logs: tuple[LogSpec, ...]  # none if Slurm has not chosen their names yet
    scheduler: str | None = None  # Slurm's state
    time_left: float | None = None  # seconds until the time limit, to the minute
    chain: tuple[tuple[LogSpec, ...], ...] = ()  # the logs of the earlier jobs of a chain, oldest first
    slurm_id: str | None = None  # as scancel takes it: "123", or "123_4" for an array task; a chain's current job
    closed_bytes: int = 0  # the size of the files that others have followed, and that should grow no more
    reason: str | None = None  # why Slurm keeps it pending, in Slurm's words, such as "Priority"
    expected_start: datetime | None = None  # of a pending job, in local time
    allocations: tuple[Allocation, ...] = ()  # of all the jobs of a chain, oldest first
    is_one_of_many: bool = False  # so that what costs as much as looking at all of them is not done for each

    @property
    def paths(self) -> tuple[str, ...]:
        """Of the latest job of a chain. "-" is standard input."""
        return paths_of(self.logs)

    @property
    def all_paths(self) -> tuple[str, ...]:
        return paths_of(log for logs in (*self.chain, self.logs) for log in logs)
