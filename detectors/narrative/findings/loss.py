"""What is found in the training loss, the gradient norm, the loss scale and the optimizer's statistics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from ....series.formatting import number
from ...alert import Finding, Movement, When
from .phrases import counted, dates, growth, rough, times

if TYPE_CHECKING:
    from ...alert import Alert

Cause = Literal["weight", "lr restart", "new epoch", "running sum"]
_CAUSES: dict[Cause, str] = {
    "weight": "as the weight of one of its terms was raised",
    "lr restart": "as the learning rate restarted",
    "new epoch": "as a new epoch began",
    "running sum": "but seems to be a running sum, which cannot be judged",
}


class Rose(Movement, frozen=True):
    """A series rose from its level to a peak, or in a divergence to its highest level."""

    level: float | None = None  # where a shift now stands
    cause: Cause | None = None

    def sentence(self, alert: Alert, when: When) -> str:
        if alert.kind == "divergence":
            verb, since = ("has climbed", "since") if alert.open else ("climbed", "from")
            words = f"{alert.metric} {verb} {growth(self.before, self.after)}{when.start(since)}"
        else:
            words = f"{alert.metric} rose {growth(self.before, self.after)}{dates(self, alert.start_step, when)}"
        if self.level is not None:
            words += f" and stayed up, near {rough(self.level)}"
        return f"{words}, {_CAUSES[self.cause]}" if self.cause else words

    def title(self, alert: Alert) -> str:
        return f"{alert.metric} is a running sum" if self.cause == "running sum" else Movement.title(self, alert)


class Frozen(Finding, frozen=True):
    """A loss repeats one value."""

    value: float
    from_the_start: bool

    def sentence(self, alert: Alert, when: When) -> str:
        what = "exactly 0" if self.value == 0 else f"frozen at {number(self.value)}"
        return f"{alert.metric} is {what}{' from the first report' if self.from_the_start else when.start('from')}"


class ScaleFell(Movement, frozen=True):
    """The fp16 loss scale fell, and was last seen to at `after_step`."""

    def sentence(self, alert: Alert, when: When) -> str:
        steps = counted((self.after_step or 0) - (alert.start_step or 0) + 1, when.axis)
        ratio = f" {times(self.before / self.after)}" if self.after else ""
        return f"loss scale fell{ratio} in {steps} ({number(self.before)} to {number(self.after)})"


class StepsSkipped(Finding, frozen=True):
    """The loss scaler skips every step."""

    def sentence(self, alert: Alert, when: When) -> str:
        return f"every step is skipped{when.start('from')}: the gradients overflow"


class LayerChange(Struct, frozen=True):
    """One per-layer series left its usual range."""

    name: str
    before: float
    after: float
    is_cosine: bool

    def __str__(self) -> str:
        if self.is_cosine:
            return f"{self.name}, from {number(self.before)} to {number(self.after)}"
        return f"{self.name}, up {growth(self.before, self.after)}"


class LayersMoved(Finding, frozen=True):
    """Some of the optimizer's per-layer series left their usual ranges."""

    count: int
    first: LayerChange
    most: LayerChange

    def sentence(self, alert: Alert, when: When) -> str:
        which = f"first {self.first}; most {self.most}" if self.most != self.first else f"{self.first}"
        if self.count > 1:
            return f"{self.count:,} optimizer series moved{when.start('from')}: {which}"
        return f"an optimizer series moved{when.start('at')}: {which}"
