"""What the detectors and the diagnosis hand to the rest of the program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .state.outcome import Attempt, Culprit, Rollback, State

if TYPE_CHECKING:
    from ..series import Event, EventKind

AlertKind = Literal[
    "spike",
    "shift",
    "divergence",
    "nonfinite",
    "collapse",
    "grad_spike",
    "scale_collapse",
    "optimizer",
    "overfit",
    "slowdown",
    "stall",
    "deadline",
    "crash",
    "rule",
]
Severity = Literal["warning", "critical"]


@dataclass(frozen=True, slots=True)
class Alert:
    """An incident as it stands. It opens, may escalate or change kind, and recovers, all under one id."""

    id: str
    kind: AlertKind
    severity: Severity  # the highest reached
    metric: str | None
    path: str
    line: int | None
    segment: int
    start_step: int | None
    raised_step: int | None  # where it reached that severity
    end_step: int | None  # None while it is open
    message: str
    rank: int | None = None
    host: str | None = None

    @property
    def open(self) -> bool:
        return self.end_step is None


@dataclass(frozen=True, slots=True)
class Explanation:
    """One incident in plain sentences, each drawn from evidence in the log."""

    what: str  # size, duration, and whether it recovered
    before: tuple[str, ...] = ()  # what moved first, and by how many steps
    coincided: tuple[str, ...] = ()
    related: tuple[str, ...] = ()  # names of the series worth charting beside it
    rollback: Rollback | None = None
    skip_samples: tuple[int, int] | None = None
    advice: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """A job's health at one moment."""

    state: State = "waiting"
    cause: EventKind | None = None
    root: Event | None = None  # the first failure, with its rank, host and words
    alerts: tuple[Alert, ...] = ()  # oldest first
    events: tuple[Event, ...] = ()  # folded across ranks and repeats
    rollback: Rollback | None = None
    attempts: tuple[Attempt, ...] = ()  # oldest first
    culprit: Culprit | None = None  # of the latest failure or hang
