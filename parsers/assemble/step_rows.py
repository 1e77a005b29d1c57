"""The records that pass between the stages of giving rows their steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ...series import Floats, Ints
from ..catalogue import Flags
from ..plan import Counter
from ..rows import LAST_STEP, Rows, carry


class Printed(NamedTuple):
    """Some rows, and what each says of its place in the run. NaN stands for what it does not say."""

    rows: Rows
    has_loss: Flags  # it holds the loss; in a log with none, the metrics that stand in for it
    counters: Floats
    totals: Floats
    epochs: Floats  # the latest whole epoch that a training line has named

    @staticmethod
    def read(rows: Rows, has_loss: Flags, epoch_before: float) -> Printed:
        counters, epochs = rows.counter(Counter.STEP), rows.counter(Counter.EPOCH)
        names_epoch = rows.of("whole_epochs") & ~rows.of("validation") & ~np.isnan(epochs)
        counters = np.where(counters < LAST_STEP, counters, np.nan)
        return Printed(rows, has_loss, counters, rows.counter(Counter.TOTAL), carry(names_epoch, epochs, epoch_before))

    def head(self, count: int) -> Printed:
        return Printed(self.rows[:count], *(column[:count] for column in self[1:]))


class StepLines(NamedTuple):
    """The rows that tell which step the run is at. Each array has one entry for each of those rows."""

    at: Ints  # where they are among all the rows
    counters: Floats
    totals: Floats
    epochs: Floats
    ranks: Floats
    on_bar: Flags

    @staticmethod
    def among(printed: Printed, chosen: Flags) -> StepLines:
        at, rows = chosen.nonzero()[0], printed.rows
        columns = printed.counters, printed.totals, printed.epochs, rows.counter(Counter.RANK), rows.of("bar")
        return StepLines(at, *(column[at] for column in columns))

    def select(self, which: slice | Flags) -> StepLines:
        return StepLines(*(column[which] for column in self))

    def mask(self, size: int) -> Flags:
        """Which of `size` rows they are."""
        flags = np.zeros(size, bool)
        flags[self.at] = True
        return flags

    def carried(self, values: Floats | Flags, size: int, before: float) -> Floats:
        """For each of `size` rows, the value of the latest step line."""
        if len(self.at) == size:
            return values.astype(np.float64, copy=False)
        return np.concatenate([[before], values]).repeat(np.diff(self.at, prepend=0, append=size))


@dataclass(frozen=True)
class Placed:
    """Rows that have been given their steps."""

    rows: Rows
    steps: Floats  # NaN before the run's first step
    run_steps: Floats  # the step that the run had reached when the row was printed
    is_step_line: Flags
    borrowed: Flags  # its step is the run's, as it has none of its own
    repeated: Flags  # another rank has already reported it
    has_loss: Flags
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
