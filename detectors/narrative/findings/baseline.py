"""The finding that a run is worse than the baseline."""

from __future__ import annotations

from ...alert import Alert, Movement, When
from .phrases import rough


class Behind(Movement, frozen=True):
    """`before` is the baseline's level at the latest steps that both share, and `after` is this run's."""

    def sentence(self, alert: Alert, when: When) -> str:
        levels = f"about {rough(self.after)} against {rough(self.before)}"
        return f"{alert.metric} has been worse than the baseline's{when.start('since')}: {levels}"
