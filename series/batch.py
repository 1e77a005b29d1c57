"""What parsers produce and detectors consume."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from .events import Event
from .facts import Facts
from .ranks import RankNews
from .timestamps import Timestamp

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Setting = str | float | bool | None


class Points(Struct, frozen=True):
    """A stretch of one series. Within a segment its steps never fall."""

    steps: Ints
    values: Floats
    lines: Ints  # 1-based, counting "\n" only; the record's number in a binary file

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Points:
        if not isinstance(which, slice) and which.dtype == bool:
            which = which.nonzero()[0]  # numpy would do this for each column, and more slowly
        return Points(self.steps[which], self.values[which], self.lines[which])

    @staticmethod
    def join(parts: Sequence[Points]) -> Points:
        return Points(
            np.concatenate([part.steps for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.lines for part in parts]),
        )


class Nonfinite(NamedTuple):
    """A NaN or infinity that is no point: on a rank whose step was already read, or implied by a counter."""

    metric: str
    value: float
    step: int
    line: int


class Batch(Struct, frozen=True):
    """Everything read from one stretch of one log, within one segment.

    Batches follow the file: no line in one comes before a line in the one before it. Where they are cut depends
    on how the bytes arrived, so nothing may depend on that, nor on the moment at which `facts` changed.
    """

    series: Mapping[str, Points] = field(default_factory=dict)  # none is empty
    events: Sequence[Event] = ()
    nonfinite: Sequence[Nonfinite] = ()
    segment: int = 0  # rises at each restart; the new segment opens with a "restart" event
    facts: Facts = field(default_factory=Facts)
    cut_off: bool = False  # it comes from a last line that ends in the middle of a number, so it raises no alert
    path: str = ""
    settings: Mapping[str, Setting] = field(default_factory=dict)  # those read here, with secrets masked
    run_name: str | None = None  # where the file names its run, as W&B and MLflow do
    best_checkpoint: str | None = None  # where the file names one, as trainer_state.json does
    # Of some points: each of a file's first 300, then ever fewer, and the first of each segment.
    times: Sequence[Timestamp] = ()
    last_time: Timestamp | None = None  # of this batch's last point or, if that has none, the latest of `times`
    blanks: Mapping[str, Points] = field(default_factory=dict)  # where a cell was empty or null; the values are NaN
    ranks: RankNews | None = None  # where the lines are labelled with their ranks
    new_stage: bool = False  # another loop opened this segment, so its steps are no places in the one before
