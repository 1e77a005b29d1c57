"""Findings about the values of any series."""

from __future__ import annotations

from ....series.formatting import duration, number
from ...alert import Alert, Finding, Movement, When
from .phrases import dates, growth, rough, times


class NotFinite(Finding, frozen=True):
    """A series is NaN or infinite."""

    value: str  # "NaN", "inf" or "-inf"
    lasting_from: int | None = None  # for a gradient norm, the step since which it has not been finite once

    def sentence(self, alert: Alert, when: When) -> str:
        first = "" if alert.rank is None else f", first on rank {alert.rank}"
        if self.lasting_from is None:
            return f"{alert.metric} became {self.value}{when.start()}{first}"
        since = when.start("from") if self.lasting_from == alert.start_step else f" from {when.step(self.lasting_from)}"
        return f"{alert.metric} is {self.value}{since}{first}"


class NoValue(Finding, frozen=True):
    """A series' cell is empty, or it is left out of its line."""

    def sentence(self, alert: Alert, when: When) -> str:
        return f"{alert.metric} has had no value{when.start('since')}, which is how some loggers write NaN"


class Stopped(Finding, frozen=True):
    """A series is no longer reported."""

    last_step: int

    def sentence(self, alert: Alert, when: When) -> str:
        return f"{alert.metric} was last reported at {when.step(self.last_step)}, though the run has gone on"


class Declined(Movement, frozen=True):
    """A reward or a result went the wrong way, from its best level to a lasting one."""

    def sentence(self, alert: Alert, when: When) -> str:
        verb = "fell" if self.after < self.before else "rose"
        return (
            f"{alert.metric} {verb} from about {rough(self.before)} to {rough(self.after)}{when.start('starting at')}"
        )


class RanAway(Movement, frozen=True):
    """A series' level moved by a large factor, either way."""

    def sentence(self, alert: Alert, when: When) -> str:
        low, high = sorted((self.before, self.after))
        change = ("rose" if self.after > self.before else "fell") + (f" {times(high / low)}" if low else "")
        return f"{alert.metric} {change}{when.start('from')} (about {rough(self.before)} to {rough(self.after)})"

    def title(self, alert: Alert) -> str:
        return f"{alert.metric} {'explosion' if self.after > self.before else 'collapse'}"


class NoSignal(Movement, frozen=True):
    """The samples of each group get the same reward."""

    def sentence(self, alert: Alert, when: When) -> str:
        evidence = f"{alert.metric} is about {rough(self.after)}"
        return f"there is no learning signal{when.start('from')}: samples of a prompt get equal rewards ({evidence})"

    def title(self, alert: Alert) -> str:
        return "no learning signal"


class NoGradient(Movement, frozen=True):
    """The gradient norm stays at zero."""

    def sentence(self, alert: Alert, when: When) -> str:
        return f"{alert.metric} has been exactly 0{when.start('since')}, and the loss is not falling"

    def title(self, alert: Alert) -> str:
        return "zero gradients"


class Plunged(Movement, frozen=True):
    """A loss fell far below zero."""

    def sentence(self, alert: Alert, when: When) -> str:
        levels = f"about {rough(self.before)} to {rough(self.after)}"
        return (
            f"{alert.metric} ran away below zero{when.start('from')} ({levels}), as one with a wrong sign or label does"
        )


class CutOff(Movement, frozen=True):
    """Most completions reach the limit on length."""

    def sentence(self, alert: Alert, when: When) -> str:
        return f"most completions are cut off{when.start('from')} ({alert.metric} is about {rough(self.after)})"

    def title(self, alert: Alert) -> str:
        return "completions cut off"


class NeverMoved(Finding, frozen=True):
    """A series is still where it began."""

    level: float
    lr_is_zero: bool = False

    def sentence(self, alert: Alert, when: When) -> str:
        lr = ", and lr has always been logged as 0" if self.lr_is_zero else ""
        return f"{alert.metric} has not improved{when.start('since')}: it is still about {rough(self.level)}{lr}"

    def title(self, alert: Alert) -> str:
        return "not learning"


class FarAboveTraining(Finding, frozen=True):
    """A validation loss has always been far above the training loss, and is not coming down."""

    lowest: float
    training: str
    highest: float  # of the training loss

    def sentence(self, alert: Alert, when: When) -> str:
        above = f"while {self.training} has never been over {number(self.highest)}"
        return f"{alert.metric} has never been under {number(self.lowest)} and is not falling, {above}"

    def title(self, alert: Alert) -> str:
        return "validation far worse than training"


class Overfitted(Movement, frozen=True):
    """The validation loss rose from its best, `before`. In a long series both values are means of a few points."""

    best_step: int
    latest_step: int
    training: tuple[str, float, float] | None = None  # the training loss's name, and its levels then and now

    def sentence(self, alert: Alert, when: When) -> str:
        at = "near" if self.after_step is None else "at"
        rise = f"{alert.metric} rose {growth(self.before, self.after)} from its best {at} {when.step(self.best_step)}"
        if self.training is None:
            return rise
        name, before, after = self.training
        return f"{rise}, while {name} fell from about {rough(before)} to {rough(after)}"


class Slowed(Movement, frozen=True):
    """Steps take longer. `before` and `after` are in seconds."""

    phase: str | None = None  # the part of the step that grew most, if any did
    share_before: float = 0.0  # that phase's percentage of the step
    share_after: float = 0.0

    def sentence(self, alert: Alert, when: When) -> str:
        change = f"steps are {times(self.after / self.before)} slower{dates(self, alert.start_step, when)}"
        phase = f"; {self.phase} {self.share_before:.0f}% to {self.share_after:.0f}%" if self.phase else ""
        return f"{change} ({duration(self.before)} to {duration(self.after)}){phase}"


class RuleBroken(Finding, frozen=True):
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
