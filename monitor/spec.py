"""Where one job's logs are, and what the scheduler says of it."""

from __future__ import annotations

from dataclasses import dataclass

from ..sources.gather.runs import LogSpec, paths_of


@dataclass(frozen=True, slots=True)
class JobSpec:
    """What the engine is asked to follow. A spec with the same key updates the job."""

    key: str
    name: str
    logs: tuple[LogSpec, ...]  # none if Slurm has not chosen their names yet
    scheduler: str | None = None  # Slurm's state
    time_left: float | None = None  # seconds until the time limit, to the minute
    chain: tuple[tuple[LogSpec, ...], ...] = ()  # the logs of the earlier jobs of a --join, oldest first
    slurm_id: str | None = None  # as scancel takes it: "123", or "123_4" for an array task
    closed_bytes: int = 0  # the size of the files that others have followed, and that should grow no more

    @property
    def paths(self) -> tuple[str, ...]:
        """Of the latest job of a chain. "-" is standard input."""
        return paths_of(self.logs)

    @property
    def all_paths(self) -> tuple[str, ...]:
        return paths_of(log for logs in (*self.chain, self.logs) for log in logs)
