"""What the detectors and the diagnosis hand to the rest of the program."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from .finding import Finding, Movement, When, Worded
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
    "decline",
    "plateau",
    "missing",
    "straggler",
    "behind",
    "stuck",
]
Severity = Literal["warning", "critical"]


@dataclass(frozen=True, slots=True)
class Alert:
    """One sign of trouble, as it stands. It opens, may escalate or change kind, and recovers, all under one id."""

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
    finding: Finding | str  # the facts, from which its words are made
    rank: int | None = None
    host: str | None = None
    time: datetime | None = None  # when it began, if the log tells
    axis: str = "step"  # what its steps count, as in `Facts`; the diagnosis fills it in

    @property
    def open(self) -> bool:
        return self.end_step is None

    @property
    def message(self) -> str:
        """What happened, and when: "loss rose 3.0x (2.31 to 6.87) at step 410"."""
        return self._facts.sentence(self, When(self.axis, self.start_step))

    @property
    def gist(self) -> str:
        """The message without its first step, for where that is already shown."""
        return self._facts.sentence(self, When(self.axis, None))

    @property
    def title(self) -> str:
        """Two or three words: "loss spike"."""
        return self._facts.title(self)

    @property
    def before(self) -> float | None:
        """The series' level before the trouble, for the kinds that are a move from one value to another."""
        return self.finding.before if isinstance(self.finding, Movement) else None

    @property
    def after(self) -> float | None:
        return self.finding.after if isinstance(self.finding, Movement) else None

    @property
    def _facts(self) -> Finding:
        return Worded(self.finding) if isinstance(self.finding, str) else self.finding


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
    forerunners: tuple[str, ...] = ()  # the ids of the alerts that `before` tells of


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
