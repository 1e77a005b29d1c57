"""Findings about the values of any series."""

from __future__ import annotations

from dataclasses import dataclass

from ....series.formatting import duration, number
from ...alert import Alert
from ...finding import Finding, Movement, When
from .phrases import dates, growth, times


@dataclass(frozen=True, slots=True)
class NotFinite(Finding):
    """A series is NaN or infinite."""

    value: str  # "NaN", "inf" or "-inf"
    lasting_from: int | None = None  # for a gradient norm, the step since which it has not been finite once

    def sentence(self, alert: Alert, when: When) -> str:
        if self.lasting_from is None:
            return f"{alert.metric} became {self.value}{when.start()}"
        since = when.start("from") if self.lasting_from == alert.start_step else f" from {when.step(self.lasting_from)}"
        return f"{alert.metric} is {self.value}{since}"


@dataclass(frozen=True, slots=True)
class Overfitted(Movement):
    """The validation loss rose from its best, `before`, while the training loss fell."""

    best_step: int
    training: str  # the training loss's name
    training_before: float
    training_after: float

    def sentence(self, alert: Alert, when: When) -> str:
        rise = f"{alert.metric} rose {growth(self.before, self.after)} from its best at {when.step(self.best_step)}"
        return (
            f"{rise}, while {self.training} fell from {number(self.training_before)} to {number(self.training_after)}"
        )


@dataclass(frozen=True, slots=True)
class Slowed(Movement):
    """Steps take longer. `before` and `after` are in seconds."""

    phase: str | None = None  # the part of the step that grew most, if any did
    share_before: float = 0.0  # that phase's percentage of the step
    share_after: float = 0.0

    def sentence(self, alert: Alert, when: When) -> str:
        change = f"steps are {times(self.after / self.before)} slower{dates(self, alert.start_step, when)}"
        phase = f"; {self.phase} {self.share_before:.0f}% to {self.share_after:.0f}%" if self.phase else ""
        return f"{change} ({duration(self.before)} to {duration(self.after)}){phase}"


@dataclass(frozen=True, slots=True)
class RuleBroken(Finding):
    """A series crossed one of the user's thresholds."""

    value: float | None  # at the step that raised the alert; None for NaN
    limit: float
    is_minimum: bool

    def sentence(self, alert: Alert, when: When) -> str:
        value = "NaN" if self.value is None else number(self.value)
        step = alert.raised_step or 0
        at = when.start() if step == alert.start_step else f" at {when.step(step)}"
        limit = f"at {'least' if self.is_minimum else 'most'} {number(self.limit)}"
        return f"{alert.metric} was {value}{at}; your rule says {limit}"
