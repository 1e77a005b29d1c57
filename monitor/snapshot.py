"""What the engine publishes: everything a screen or report shows, frozen."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct, field

from ..detectors.alert import Diagnosis, Verdict
from ..series import Facts, Setting, Summary
from ..series.roles import Roles
from .goodput import TimeSpent


class JobSnapshot(Struct, frozen=True):
    """One job at one moment. A job that has not changed keeps the same object. All text in it is untrusted."""

    id: int
    name: str
    paths: tuple[str, ...]
    facts: Facts = field(default_factory=Facts)
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    series: Mapping[str, Summary] = field(default_factory=dict)  # canonical names first
    provisional: Mapping[str, tuple[int, float]] = field(default_factory=dict)  # newer than `series`; may change
    settings: Mapping[str, Setting] = field(default_factory=dict)  # the run's own, with secrets masked
    roles: Roles = field(default_factory=Roles)
    timing: Mapping[str, float] | None = None  # percent of the latest step, by phase
    step_time: float | None = None  # seconds, typical of recent steps
    eta: float | None = None  # seconds
    silent_minutes: int = 0
    loading: float | None = None  # the share of history read, while there is more; the rest is then a preview
    historic: frozenset[str] = frozenset()  # ids of the alerts that were already in the log at start-up
    scheduler: str | None = None  # Slurm's state
    reason: str | None = None  # why Slurm keeps it pending, in Slurm's words
    expected_start: datetime | None = None  # of a pending job, in local time
    time: TimeSpent = field(default_factory=TimeSpent)
    exclude: Mapping[str, int] = field(default_factory=dict)  # the nodes that failed more than once, and how often
    problem: str | None = None  # why the log cannot be read, or is stale
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # those of the notes which say that some of its data is missing
    half_written: frozenset[str] = frozenset()  # ids of the alerts that rest on a line which may yet read otherwise
    line_counts: Mapping[str, int] = field(default_factory=dict)  # by path
    tail: tuple[str, ...] = ()  # the last lines, redraws collapsed, of a job that has no loss to show
    exhausted: bool = False  # its input has ended, so no more can come
    slurm_id: str | None = None
    revision: int = 0  # rises when a trace or an excerpt would now be answered better

    @property
    def verdict(self) -> Verdict:
        return self.diagnosis.verdict.given(self.problem or "; ".join(self.left_out) or None)


class Snapshot(Struct, frozen=True):
    """Every job, in the order in which they were opened."""

    jobs: tuple[JobSnapshot, ...] = ()
    notices: tuple[str, ...] = ()  # troubles of no one job: Slurm not answering, a notification that failed
    baseline: JobSnapshot | None = None  # no job, but the monitor gives traces for its id
