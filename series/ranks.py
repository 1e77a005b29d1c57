"""What the ranks of a job say that the first rank's values do not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Spread(NamedTuple):
    """How the ranks differ in one series, at each step that all of them have reported."""

    steps: NDArray[np.int64]
    lines: NDArray[np.int64]  # of the report that completed the step; they rise
    medians: NDArray[np.float64]
    furthest: NDArray[np.float64]  # the value that is furthest from the median
    runners_up: NDArray[np.float64]  # and the next furthest
    ranks: NDArray[np.int64]  # whose value is furthest
    is_local: NDArray[np.bool_]  # labels have been seen to repeat on each node, so they name no one process
    phase: str | None = None  # of the step, if the series is a timer


class LastReport(NamedTuple):
    """Where a rank last reported."""

    step: int
    line: int


@dataclass(frozen=True, slots=True)
class RankNews:
    """From one stretch of a log whose lines are labelled with their ranks."""

    spreads: Mapping[str, Spread] = field(default_factory=dict)  # of the loss, the step time and the timers
    last_reports: Mapping[int, LastReport] = field(default_factory=dict)  # by label
