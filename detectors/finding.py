"""The facts behind an alert. Its sentences are made from them, so no code needs to read a sentence."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .alert import Alert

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


@dataclass(frozen=True, slots=True)
class Finding:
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


@dataclass(frozen=True, slots=True)
class Movement(Finding):
    """A series went from one value to another."""

    before: float  # its level before the alert's first step
    after: float
    after_step: int | None  # where `after` was logged; None if it is a level, such as a median, and not one point


@dataclass(frozen=True, slots=True)
class Worded(Finding):
    """A finished sentence, from a detector that does not yet give its facts."""

    text: str

    def sentence(self, alert: Alert, when: When) -> str:
        if when.start_step is not None or alert.start_step is None:
            return self.text
        return re.sub(rf" (?:at|since|from) \w+ {alert.start_step:,}(?!,?\d)", "", self.text, count=1)
