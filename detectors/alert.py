"""What the detectors and the diagnosis hand to the rest of the program."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from .state.outcome import Attempt, Culprit, RankStatus, Rollback, State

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
Level = Literal["critical", "warning", "unchecked", "ok"]

# The kinds that can be parts of one incident, from the least grave. A hook runs again when an incident's rank rises.
RED_RANKS: dict[AlertKind, int] = {
    "spike": 0,
    "shift": 1,
    "decline": 2,
    "scale_collapse": 3,
    "collapse": 4,
    "divergence": 5,
    "nonfinite": 6,
    "missing": 6,
    "crash": 7,
}

# The kinds whose title is not simply the metric followed by the kind, as in "loss spike".
_TITLES = {
    "nonfinite": "non-finite {metric}",
    "missing": "missing {metric}",
    "grad_spike": "gradient spike",
    "scale_collapse": "loss scale collapse",
    "optimizer": "optimizer",
    "overfit": "overfitting",
    "slowdown": "slowdown",
    "straggler": "straggler",
    "behind": "behind the baseline",
    "rule": "rule on {metric}",
}


class When(NamedTuple):
    """Names the steps in a sentence, in the run's own unit."""

    axis: str  # "step", "epoch" and so on
    start_step: int | None  # None where the reader is shown it elsewhere, or it is not known

    def step(self, step: int) -> str:
        """Any step: "step 1,200"."""
        return f"{self.axis} {step:,}"

    def start(self, preposition: str = "at") -> str:
        """The alert's first step, with a leading space: " at step 410". It is empty in a gist."""
        return "" if self.start_step is None else f" {preposition} {self.step(self.start_step)}"


class Finding(Struct, frozen=True):
    """What a detector found. Each subclass, in `narrative/findings/`, holds some facts and puts them in words.

    Findings are compared to see whether anything has changed, so a field must never hold NaN.
    """

    def sentence(self, alert: Alert, when: When) -> str:
        """One clause, with no capital and no full stop: "loss rose 3.0x (2.31 to 6.87) at step 410"."""
        return self.title(alert) + when.start()

    def title(self, alert: Alert) -> str:
        """Two or three words for a table or a banner: "loss spike"."""
        title = _TITLES.get(alert.kind, "{metric} {kind}")
        return title.format(metric=alert.metric or "", kind=alert.kind.replace("_", " ")).strip()


class Movement(Finding, frozen=True):
    """A series went from one value to another."""

    before: float  # its level before the alert's first step
    after: float
    after_step: int | None  # where `after` was logged; None if it is a level, such as a median, and not one point


class Alert(Struct, frozen=True):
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
    finding: Finding  # the facts, from which its words are made
    rank: int | None = None
    host: str | None = None
    time: datetime | None = None  # when it began, if the log tells
    axis: str = "step"  # what its steps count, as in `Facts`; the diagnosis fills it in
    incident: str = ""  # the id of the incident that it is part of; likewise

    @property
    def open(self) -> bool:
        return self.end_step is None

    @property
    def is_red_now(self) -> bool:
        """Whether it is critical and has not recovered."""
        return self.open and self.severity == "critical"

    @property
    def message(self) -> str:
        """What happened, and when: "loss rose 3.0x (2.31 to 6.87) at step 410"."""
        return self.finding.sentence(self, When(self.axis, self.start_step))

    @property
    def gist(self) -> str:
        """The message without its first step, for where that is already shown."""
        return self.finding.sentence(self, When(self.axis, None))

    @property
    def title(self) -> str:
        """Two or three words: "loss spike"."""
        return self.finding.title(self)

    @property
    def before(self) -> float | None:
        """The series' level before the trouble, for the kinds that are a move from one value to another."""
        return self.finding.before if isinstance(self.finding, Movement) else None

    @property
    def after(self) -> float | None:
        return self.finding.after if isinstance(self.finding, Movement) else None


class Incident(Struct, frozen=True):
    """One or more alerts that tell of the same trouble."""

    id: str  # once the incident is red, it keeps this as more alerts join
    alerts: tuple[Alert, ...]  # oldest first
    gravest: Alert  # red before yellow, then open before recovered, then by `RED_RANKS`

    @property
    def severity(self) -> Severity:
        return self.gravest.severity

    @property
    def open(self) -> bool:
        return self.gravest.open

    @property
    def rank(self) -> int:
        """How grave its kind is now. A kind that is an incident of its own, such as a stall, has rank 0."""
        return RED_RANKS.get(self.gravest.kind, 0)

    @property
    def start_step(self) -> int | None:
        """Where its first alert of its own severity began. A warning may have come before."""
        return next(alert.start_step for alert in self.alerts if alert.severity == self.severity)

    def leader(self, headline: str | None) -> Alert:
        """The alert to tell it by: the gravest, unless that is only a symptom of a reward's or a result's decline."""
        declines = (alert for alert in self.alerts if alert.kind == "decline" and alert.metric == headline)
        decline = next(
            (alert for alert in declines if (alert.severity, alert.open) == (self.severity, self.open)), None
        )
        return decline if decline and self.rank < RED_RANKS["nonfinite"] else self.gravest


class Best(Struct, frozen=True):
    """The best point of the validation result, else of the validation loss, else of the reward."""

    metric: str
    value: float
    step: int
    checkpoint: str | None = None  # the path saved at that step, where the run shows one


class Verdict(Struct, frozen=True):
    """How a run stands, in a level and a sentence or two. Only "ok" may be shown in green."""

    level: Level = "unchecked"
    sentence: str = "Nothing has been checked yet."

    def given(self, problem: str | None) -> Verdict:
        """The verdict on a run that has a file which is not being read. What is known to be wrong still is."""
        if problem is None or self.level == "critical":
            return self
        return Verdict("warning", f"It is not being watched in full: {problem.removesuffix('.')}.")


class Explanation(Struct, frozen=True):
    """An alert and its incident in plain sentences, each drawn from evidence in the log."""

    what: str  # size, duration, and whether it recovered
    before: tuple[str, ...] = ()  # what moved first, and by how many steps
    coincided: tuple[str, ...] = ()
    related: tuple[str, ...] = ()  # names of the series worth charting beside it
    rollback: Rollback | None = None
    skip_samples: tuple[int, int] | None = None
    advice: tuple[str, ...] = ()
    followed: tuple[str, ...] = ()  # the later alerts of its incident


class Diagnosis(Struct, frozen=True):
    """A job's health at one moment."""

    state: State = "waiting"
    cause: EventKind | None = None
    root: Event | None = None  # the first failure, with its rank, host and words
    alerts: tuple[Alert, ...] = ()  # oldest first
    events: tuple[Event, ...] = ()  # folded across ranks and repeats
    rollback: Rollback | None = None
    attempts: tuple[Attempt, ...] = ()  # oldest first
    culprit: Culprit | None = None  # of the latest failure or hang
    incidents: tuple[Incident, ...] = ()  # oldest first; each alert is in exactly one
    headline: str | None = None  # the series to lead with
    watched: tuple[str, ...] = ()
    best: Best | None = None
    verdict: Verdict = Verdict()
    ranks: tuple[RankStatus, ...] = ()  # the culprit first, then by rank
    certain: bool = True  # False where the state is inferred: say "probably"
    settled: bool = True  # False while a finished run may yet go on, to its final save or its next stage
