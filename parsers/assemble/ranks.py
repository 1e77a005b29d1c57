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
                if (spread := self._compare(name, new)) is not None:
                    spreads[name] = spread
        return RankNews(values, spreads, phases, _last_reports(reports(placed.is_report, ranks)))

    def _compare(self, name: str, new: RankValues) -> Spread | None:
        """At each step that these reports complete: where there are then as many as there are ranks."""
        before = self._series.get(name, _RankMemory())
        ranks, known = _count_ranks(before.ranks, new.ranks)
        reports = RankValues._make(map(np.concatenate, zip(before.recent, new, strict=True)))
        kept = max(_LEAST_REACH, _REACH_A_RANK * len(ranks))
        recent = RankValues._make(column[-kept:].copy() for column in reports)
        spread, is_local = None, before.is_local
        if len(ranks) >= FEWEST_RANKS:
            spread, is_local = _spread(reports, np.pad(known, (len(before.recent.steps), 0)), is_local)
        self._series[name] = _RankMemory(recent, ranks, is_local)
        return spread


def _count_ranks(before: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """All the ranks, and how many are known at each report; 0 at a rank's first, as more ranks may follow it."""
    distinct, firsts = np.unique(labels, return_index=True)
    is_first = np.zeros(len(labels), bool)
    is_first[firsts[~np.isin(distinct, before)]] = True
    return np.union1d(before, distinct), np.where(is_first, 0, len(before) + is_first.cumsum())


def _spread(reports: RankValues, known: Ints, was_local: bool) -> tuple[Spread | None, bool]:
    """A report completes its step if it is the `known`th there. Also says whether labels repeat: some step has more."""
    order = reports.steps.argsort(kind="stable")
    steps, known = reports.steps[order], known[order]

    def has_reports_before(count: Ints) -> Flags:
        earlier = np.arange(len(order)) - count
        at = earlier.clip(0, len(order) - 1)
        is_near = order - order[at] <= np.maximum(_LEAST_REACH, _REACH_A_RANK * known)
        return (known >= FEWEST_RANKS) & (earlier >= 0) & (steps[at] == steps) & is_near

    is_extra = has_reports_before(known)
    ends = (has_reports_before(known - 1) & ~is_extra).nonzero()[0]
    ends = ends[order[ends].argsort()]
    first_extra = -1 if was_local else int(order[is_extra].min(initial=len(order)))
    columns = np.zeros((4, len(ends)))
    for size in np.unique(known[ends]).tolist():
        alike = known[ends] == size
        members = order[ends[alike, None] - np.arange(size)]
        columns[:, alike] = summarise(reports.values[members], reports.ranks[members])
    medians, furthest, runners_up, ranks = columns
    lines, is_local = reports.lines[order[ends]], order[ends] > first_extra
    spread = Spread(steps[ends], lines, medians, furthest, runners_up, ranks.astype(np.int64), is_local)
    return spread if len(ends) else None, first_extra < len(order)


def _last_reports(reports: RankValues) -> dict[int, LastReport]:
    ranks, from_the_end = np.unique(reports.ranks[::-1], return_index=True)
    places = zip(reports.steps[-1 - from_the_end].tolist(), reports.lines[-1 - from_the_end].tolist(), strict=True)
    return dict(zip(ranks.tolist(), map(LastReport._make, places), strict=True))
