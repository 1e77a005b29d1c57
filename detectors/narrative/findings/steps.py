"""Findings about one rank among the others."""

from __future__ import annotations

from ....series.formatting import duration
from ...alert import Alert, Movement, When
from .phrases import rough


class OddRank(Movement, frozen=True):
    """One rank's value is `after`, where the median of the ranks is `before`."""

    label: int  # on its lines; the alert has no rank if that is only its number within a node
    phase: str | None  # of the step, for a timer

    def sentence(self, alert: Alert, when: When) -> str:
        who = f"rank {self.label}" if alert.rank is not None else f"local rank {self.label} of one node"
        if alert.metric == "loss":
            values = f"about {rough(self.after)}, against {rough(self.before)} on the others"
            return f"the loss of {who} is far off{when.start('from')}: {values}"
        where = f" in the {self.phase} phase" if self.phase else ""
        return f"{who} is slow{where}{when.start('from')}: {duration(self.after)}, against {duration(self.before)}"
