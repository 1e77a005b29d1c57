"""What the ranks of a job say that the first rank's values do not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

FEWEST_RANKS = 3  # of two, nobody can say which is the odd one


class RankValues(NamedTuple):
    """Values of one series from labelled lines, in file order."""

    steps: NDArray[np.int64]
    ranks: NDArray[np.int64]
    lines: NDArray[np.int64]
    values: NDArray[np.float64]


class Spread(NamedTuple):
    """How the ranks differ in one series, at each step that all of them have reported."""

    steps: NDArray[np.int64]
    lines: NDArray[np.int64]  # of the report that completed the step; they rise
    medians: NDArray[np.float64]
    furthest: NDArray[np.float64]  # the value that is furthest from the median
    runners_up: NDArray[np.float64]  # and the next furthest
    ranks: NDArray[np.int64]  # whose value is furthest
    is_local: NDArray[np.bool_]  # labels have been seen to repeat on each node, so they name no one process


class LastReport(NamedTuple):
    """Where a rank last reported."""

    step: int
    line: int


class RankNews(Struct, frozen=True):
    """From one stretch of a log whose lines are labelled with their ranks."""

    values: Mapping[str, RankValues] = field(default_factory=dict)  # of the loss, the step time and the timers
    spreads: Mapping[str, Spread] = field(default_factory=dict)  # of those
    phases: Mapping[str, str] = field(default_factory=dict)  # the phase of the step that each timer times
    last_reports: Mapping[int, LastReport] = field(default_factory=dict)  # by label


def summarise(values: NDArray[np.float64], ranks: NDArray[np.int64]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Of each row: the median, the two values furthest from it, and the first one's rank. NaNs are raised elsewhere."""
    medians = np.sort(values, axis=1)[:, values.shape[1] // 2]
    with np.errstate(all="ignore"):
        by_distance = np.nan_to_num(np.abs(values - medians[:, None]), nan=0).argsort(axis=1, kind="stable")
    each = np.arange(len(values))
    return medians, values[each, by_distance[:, -1]], values[each, by_distance[:, -2]], ranks[each, by_distance[:, -1]]
