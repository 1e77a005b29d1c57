"""What the ranks of a job say that the first rank's values do not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

FEWEST_RANKS = 3  # of two, nobody can say which is the odd one


class RankValues(NamedTuple):
    """Values of one series from labelled lines, in file order."""

    steps: NDArray[np.int64]
    ranks: NDArray[np.int64]
    lines: NDArray[np.int64]
    values: NDArray[np.float64]

    def followed_by(self, later: RankValues) -> RankValues:
        return RankValues._make(map(np.concatenate, zip(self, later, strict=True)))

    def newest(self, count: int) -> RankValues:
        """A copy, so that the rest can be freed."""
        return RankValues._make(column[-count:].copy() for column in self)

    def last_of_each_rank(self) -> RankValues:
        """In order of rank."""
        if not len(self.ranks):
            return self
        offsets = self.ranks - self.ranks.min()
        last = np.full(offsets.max() + 1, -1)
        last[offsets] = np.arange(len(offsets))  # of repeated indices the last one stands, and nothing is sorted
        return RankValues._make(column[last[last >= 0]] for column in self)


NO_VALUES = RankValues(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


class Spread(NamedTuple):
    """How the ranks differ in one series, at each step that all of them have reported."""

    steps: NDArray[np.int64]
    lines: NDArray[np.int64]  # of the report that completed the step; they rise
    medians: NDArray[np.float64]
    furthest: NDArray[np.float64]  # the value that is furthest from the median
    runners_up: NDArray[np.float64]  # and the next furthest
    ranks: NDArray[np.int64]  # whose value is furthest
    is_local: NDArray[np.bool_]  # labels have been seen to repeat on each node, so they name no one process


class LastReports(Struct, frozen=True):
    """What each rank reported last, in order of rank. It is kept in columns, as there may be thousands."""

    places: RankValues = NO_VALUES  # the values are times of day in seconds, or NaN
    values: Mapping[str, RankValues] = {}  # of the loss, the step time and the timers

    def __len__(self) -> int:
        return len(self.places.ranks)

    def followed_by(self, later: LastReports) -> LastReports:
        values = {name: self.values.get(name, NO_VALUES).followed_by(new) for name, new in later.values.items()}
        return LastReports(
            self.places.followed_by(later.places).last_of_each_rank(),
            {**self.values, **{name: joined.last_of_each_rank() for name, joined in values.items()}},
        )


class RankNews(Struct, frozen=True):
    """From one stretch of a log whose lines are labelled with their ranks."""

    values: Mapping[str, RankValues] = {}  # of the loss, the step time and the timers
    spreads: Mapping[str, Spread] = {}  # of those
    phases: Mapping[str, str] = {}  # the phase of the step that each timer times
    latest: LastReports = LastReports()  # by label

    @property
    def has_local_labels(self) -> bool:
        return any(spread.is_local.any() for spread in self.spreads.values())


def summarise(values: NDArray[np.float64], ranks: NDArray[np.int64]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Of each row: the median, the two values furthest from it, and the first one's rank. NaNs are raised elsewhere."""
    medians, each = np.sort(values, axis=1)[:, values.shape[1] // 2], np.arange(len(values))
    with np.errstate(all="ignore"):
        distances = np.fmax(np.abs(values - medians[:, None]), 0)
    furthest = distances.argmax(axis=1)
    distances[each, furthest] = -1
    return medians, values[each, furthest], values[each, distances.argmax(axis=1)], ranks[each, furthest]
