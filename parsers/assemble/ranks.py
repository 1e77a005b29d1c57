"""Compare the ranks at each step. Only the first rank's values become points, so this is what is kept of the rest."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...series import Floats, Ints
from ...series.ranks import FEWEST_RANKS, LastReport, RankNews, RankValues, Spread, summarise
from ..catalogue import Flags
from ..plan import BARE_COUNTER, Counter
from .canonical import Choice
from .forking import Forkable
from .placed import Placed

_MOST_RANKS = 1 << 20  # a larger label is no rank
# A step is compared if all its reports come within this many, which allows for ranks that flush in blocks.
_LEAST_REACH, _REACH_A_RANK = 8192, 4


class _RankMemory(NamedTuple):
    """What is remembered of one series."""

    recent: RankValues = RankValues(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    ranks: Ints = np.zeros(0, np.int64)  # all that have reported it
    is_local: bool = False


@dataclass
class Ranks(Forkable):
    """Follows one segment. Its memory grows with the ranks, and not with the steps."""

    _series: dict[str, _RankMemory] = field(default_factory=dict)

    def news(self, placed: Placed, choice: Choice) -> RankNews | None:
        rows, tables = placed.rows, placed.rows.catalogue.tables
        ranks = rows.counter(Counter.RANK)
        is_labelled = (ranks >= 0) & (ranks < _MOST_RANKS) & (placed.steps >= 0) & ~rows.of("bar")
        if choice.counter == BARE_COUNTER or not is_labelled.any():
            return None

        def reports(holds: Flags, values: Floats) -> RankValues:
            at = (holds & is_labelled).nonzero()[0]
            return RankValues(placed.steps[at].astype(np.int64), ranks[at].astype(np.int64), rows.lines[at], values[at])

        chosen = {
            name: tables.candidates[key] for name, key in choice.candidates.items() if name in ("loss", "step_time")
        }
        values, spreads, phases = {}, {}, {}
        for name, columns in (chosen | tables.timers).items():
            metric, new = tables.metrics[columns[0]], reports(*rows.column(columns))
            if len(new.steps):
                values[name] = new
                phases |= {name: metric.timer.phase} if metric and metric.timer else {}
                if spread := self._compare(name, new):
                    spreads[name] = spread
        return RankNews(values, spreads, phases, _last_reports(reports(placed.is_report, ranks)))

    def _compare(self, name: str, new: RankValues) -> Spread | None:
        """At each step that these reports complete: where there are then as many as there are ranks."""
        before = self._series.get(name, _RankMemory())
        labels, firsts = np.unique(new.ranks, return_index=True)
        is_newcomer = np.zeros(len(new.ranks), np.int64)
        is_newcomer[firsts[~np.isin(labels, before.ranks)]] = 1
        old = len(before.recent.steps)
        known = np.concatenate([np.zeros(old, np.int64), len(before.ranks) + is_newcomer.cumsum()])
        reports = RankValues._make(map(np.concatenate, zip(before.recent, new, strict=True)))
        recent = RankValues._make(column[-_reach(known[-1]) :].copy() for column in reports)
        self._series[name] = _RankMemory(recent, np.union1d(before.ranks, labels), before.is_local)
        if known[-1] < FEWEST_RANKS:
            return None

        order = reports.steps.argsort(kind="stable")
        steps, known = reports.steps[order], known[order]
        # The report that would be the first of its step, if each is the one that completes it, and the one before.
        first, earlier = np.arange(len(order)) - known + 1, np.arange(len(order)) - known

        def is_same_step(other: Ints) -> Flags:
            at = other.clip(0, len(order) - 1)
            return (other >= 0) & (steps[at] == steps) & (order - order[at] <= _reach(known))

        is_counted = known >= FEWEST_RANKS
        is_extra = is_counted & is_same_step(earlier)
        ends = (is_counted & is_same_step(first) & ~is_extra).nonzero()[0]
        ends = ends[order[ends].argsort()]
        first_extra = -1 if before.is_local else order[is_extra].min(initial=len(order))
        self._series[name] = self._series[name]._replace(is_local=bool(first_extra < len(order)))
        if not len(ends):
            return None
        columns = np.zeros((4, len(ends)))
        for size in np.unique(known[ends]).tolist():
            alike = known[ends] == size
            members = order[ends[alike, None] - np.arange(size)]
            columns[:, alike] = summarise(reports.values[members], reports.ranks[members])
        medians, furthest, runners_up, ranks = columns
        is_local = order[ends] > first_extra
        return Spread(
            steps[ends], reports.lines[order[ends]], medians, furthest, runners_up, ranks.astype(int), is_local
        )


def _reach(ranks: Ints) -> Ints:
    return np.maximum(_LEAST_REACH, _REACH_A_RANK * ranks)


def _last_reports(reports: RankValues) -> dict[int, LastReport]:
    ranks, from_the_end = np.unique(reports.ranks[::-1], return_index=True)
    places = zip(reports.steps[-1 - from_the_end].tolist(), reports.lines[-1 - from_the_end].tolist(), strict=True)
    return dict(zip(ranks.tolist(), map(LastReport._make, places), strict=True))
