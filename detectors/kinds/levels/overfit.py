"""The validation loss rises from its best, while the training loss falls."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import cast

from msgspec.structs import replace

from ....series import Batch, Points
from ....series.roles import Role
from ...alert import Alert
from ...base import Now
from ...narrative.findings.metrics import Overfitted
from ...trend import noise, onset
from ...window import median
from .base import LevelDetector

WORSE = 0.03  # above its best; less than this is not worth a word
SOLVED = 0.01  # nor is less than this share of its first value, in a loss that has come down to almost nothing
SMOOTH = 3  # evaluations in a row that show it in a smooth curve
JAGGED = 6  # evaluations whose median shows it in a jagged one
SIGMAS = 3  # by which that median must be above the best level
BLOWN_UP = 20  # times its first value, which no luck explains
RECENT = 16  # evaluations from which the noise is taken


class Overfit(LevelDetector):
    """Finds the rise in the validation loss alone. The training loss may be in another file, and is looked up later."""

    roles = (Role.VAL_LOSS,)

    def scaled(self, points: Points) -> Points:
        return points[points.values != 0]  # a placeholder before the first evaluation

    def look(self, batch: Batch) -> None:
        values = self.trend.values
        best = min(values)
        line = best + max(abs(best) * WORSE, abs(values[0]) * SOLVED) / self.settings.sensitivity
        if values[-1] <= line:
            self.recover()
            if values[-1] == best:
                self._withdraw_all(batch.segment)
        elif self.alert or (min(values[-SMOOTH:]) > line and (self._is_plain(best) or self._is_jagged())):
            best_entry = values.index(best)
            step, best_step = self.trend.ends[-1], self.trend.ends[best_entry]
            finding = Overfitted(best, values[-1], step if self.trend.width == 1 else None, best_step, step)
            start = best_entry + onset([-value for value in values[best_entry:]], -line)
            self.report(batch, "overfit", "warning", start, finding)

    def _withdraw_all(self, segment: int) -> None:
        """A new best shows that the earlier rises were no overfitting."""
        for alert in self.kept():
            if alert.segment == segment:
                self.withdraw(alert)

    def _is_plain(self, best: float) -> bool:
        """The best of many noisy values is a lucky one, so the rise must beat the luck too."""
        if min(self.trend.values[-SMOOTH:]) > BLOWN_UP * abs(self.trend.values[0]):
            return True  # its own moves would pass for noise
        moves = [after - before for before, after in pairwise(self.trend.values[-RECENT:])]
        luck = 3 * median([abs(after - before) for before, after in pairwise(moves)])
        return min(self.trend.values[-SMOOTH:]) - best > luck

    def _is_jagged(self) -> bool:
        values = self.trend.values
        if len(values) < 2 * JAGGED:
            return False
        best_level = min(self.trend.levels[2:-JAGGED])
        rise = median(values[-JAGGED:]) - best_level
        return rise > SIGMAS * noise(values[-RECENT:])

    def alerts(self, now: Now) -> Iterator[Alert]:
        """Where the training loss has risen too, that is the trouble, and another detector's."""
        training = next(iter(now.roles.watched_as(Role.LOSS)), "")
        for alert in self.kept():
            finding = cast(Overfitted, alert.finding)
            tally = now.tallies.get(training)
            before = tally.level_at(finding.best_step) if tally else None
            after = tally.level_at(finding.latest_step) if tally else None
            if before is None or after is None:
                yield alert
            elif after < before:
                yield replace(alert, finding=replace(finding, training=(training, before, after)))
            elif after - before <= WORSE * abs(before):
                yield alert
