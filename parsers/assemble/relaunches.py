"""Find the first loss of each launch. The script may have been edited, so that another kind of line now has it."""

from __future__ import annotations

import numpy as np

from ...series import Ints
from ..plan import Reading
from ..rows import Rows, shifted
from .forking import Forkable
from .steps.step_lines import opening_lines
from .survey import candidates_of


def _has_loss(reading: Reading) -> bool:
    return any(candidate.series == "loss" for _, candidate in candidates_of(reading))


def launch_lines(rows: Rows) -> Ints:
    """The rows at which a script seems to start."""
    return opening_lines(rows, "startup", "launch").nonzero()[0]


class Relaunches(Forkable):
    """Follows the rows that have been placed."""

    _awaits_loss: bool = False  # there has been none since the latest launch

    def first_losses(self, rows: Rows) -> Ints:
        """Those among the next rows. Changes no state."""
        launches = launch_lines(rows)
        if not (len(launches) or self._awaits_loss):
            return launches
        losses = rows.that(_has_loss).nonzero()[0]
        launched = launches.searchsorted(losses) + self._awaits_loss
        return losses[launched > shifted(launched, 0)]

    def advance(self, rows: Rows) -> None:
        last_launch = np.max(launch_lines(rows), initial=-1)
        if last_launch >= 0 or self._awaits_loss:
            self._awaits_loss = not rows.that(_has_loss)[last_launch + 1 :].any()
