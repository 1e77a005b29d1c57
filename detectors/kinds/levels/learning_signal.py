"""The run has nothing to learn from: its gradients are zero, or every sample gets the same reward, or is cut off."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from ....series import Batch
from ....series.roles import Role
from ...alert import Alert, AlertKind, Movement
from ...base import Now
from ...narrative.findings.metrics import CutOff, NoGradient, NoSignal
from ...window import median
from .base import LevelDetector

LASTING = 10  # entries in a row; with one or two groups a step, a few such steps come by chance
SOLVED = 0.01  # of its highest value: a loss below this may have gradients too small to print


class BeyondLimit(LevelDetector):
    """A series stays at the bad end of its range."""

    kind: ClassVar[AlertKind] = "plateau"
    finding: ClassVar[type[Movement]] = NoSignal

    def is_bad(self, value: float) -> bool:
        raise NotImplementedError

    def look(self, batch: Batch) -> None:
        if not (self.alert or self.is_bad(self.trend.values[-1])):
            return
        latest = self.trend.values[-LASTING:]
        if self.alert:
            if sum(map(self.is_bad, latest)) <= LASTING // 2:
                self.recover()
        elif sum(map(self.is_bad, latest)) == LASTING:
            before = self.trend.levels[max(len(self.trend) - LASTING - 1, 0)]
            self.report(batch, self.kind, "warning", -LASTING, self.finding(before, median(latest), None))


class TiedRewards(BeyondLimit):
    """Nearly every group of samples has equal rewards, so its advantages are zero."""

    roles = (Role.TIED_SHARE,)

    def is_bad(self, value: float) -> bool:
        return value > 0.9


class NoSpread(BeyondLimit):
    """The same, in a log that gives only the rewards' standard deviation."""

    roles = (Role.REWARD_SPREAD,)

    def is_bad(self, value: float) -> bool:
        return value == 0


class ZeroGradients(BeyondLimit):
    """The gradient norm is exactly zero, as when every weight is frozen or fp16 gradients underflow."""

    roles = (Role.GRAD_NORM,)
    finding = NoGradient

    def is_bad(self, value: float) -> bool:
        return value == 0

    def alerts(self, now: Now) -> Iterator[Alert]:
        """Some trainers print 0 for a norm that they do not compute, so the loss must have stopped too."""
        loss = now.tallies.get(next(iter(now.roles.watched_as(Role.LOSS)), ""))
        if self.alert is None or loss is None or not loss.trend.values:
            return
        since = max(self.alert.raised_step or 0, loss.trend.ends[0] + 1)
        if not loss.improved_between(since, loss.last.step) and abs(loss.trend.level) > SOLVED * loss.highest:
            yield self.alert


class CompletionsCutOff(BeyondLimit):
    """Most completions reach the limit on length, so their rewards are of unfinished answers."""

    roles = (Role.CUT_OFF_SHARE,)
    kind = "shift"
    finding = CutOff

    def is_bad(self, value: float) -> bool:
        return value > 0.6
