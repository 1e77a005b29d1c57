"""Rows that have been given their steps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from ...series import Floats
from ..catalogue import Flags
from ..plan import Counter
from ..rows import Rows

DAY = 86_400


def time_of_day(rows: Rows) -> Floats:
    """Of each row, in seconds; NaN where it has no timestamp."""
    if np.isnan(rows.counter(Counter.SECOND)).all():
        return np.full(len(rows), np.nan)
    hours, minutes, seconds = (rows.counter(c).clip(0, DAY) for c in (Counter.HOUR, Counter.MINUTE, Counter.SECOND))
    return 3600 * hours + 60 * minutes + seconds + np.nan_to_num(rows.counter(Counter.MILLISECOND)) / 1000


class Placed(Struct, frozen=True):
    """Rows that have been given their steps."""

    rows: Rows
    steps: Floats  # NaN before the run's first step
    run_steps: Floats  # the step that the run had reached when the row was printed
    is_step_line: Flags
    is_report: Flags
    borrowed: Flags  # its step is the run's, as it has none of its own
    repeated: Flags  # there is evidence that it has been reported already, by another rank or as a copy
    another: Flags  # a further report of the step before, with no such evidence
    under_bar: Flags  # its metrics take their step from a bar, which may lag behind them or run ahead
    counted: Flags  # the log prints no step, so its reports or epochs are counted

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Placed:
        return Placed(*(column[rows] for column in astuple(self)))

    @property
    def redrawn(self) -> Flags:
        """Rows whose values a later row at the same step replaces."""
        return (self.rows.of("bar") | self.rows.of("last_only")) & self.rows.of("metrics")

    @staticmethod
    def join(parts: Sequence[Placed]) -> Placed:
        if len(parts) == 1:
            return parts[0]
        columns = map(np.concatenate, zip(*(astuple(part)[1:] for part in parts), strict=True))
        return Placed(Rows.join([part.rows for part in parts]), *columns)
