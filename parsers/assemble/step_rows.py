"""Rows that have been given their steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ...series import Floats
from ..catalogue import Flags
from ..rows import Rows


@dataclass(frozen=True)
class Placed:
    rows: Rows
    steps: Floats  # NaN before the clock starts
    now: Floats  # the run's step when the row was printed
    ticks: Flags  # the row set the clock
    borrowed: Flags  # its step is `now`, not its own
    repeated: Flags  # another rank has already reported it
    lead: Flags  # it holds the loss
    under_bar: Flags  # its metrics take their step from a bar, which may lag behind them or run ahead
    counted: Flags  # the log prints no step, so its reports or epochs are counted

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Placed:
        return Placed(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def redrawn(self) -> Flags:
        """Rows whose values a later row at the same step replaces."""
        return (self.rows.of("bar") | self.rows.of("last_only")) & self.rows.of("metrics")

    @staticmethod
    def join(parts: Sequence[Placed]) -> Placed:
        if len(parts) == 1:
            return parts[0]
        columns = (np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(Placed)[1:])
        return Placed(Rows.join([part.rows for part in parts]), *columns)
