"""Compare the ranks at each step. Only the first rank's values become points, so this is what is kept of the rest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from msgspec import field

from ...series import Floats, Ints
from ...series.ranks import FEWEST_RANKS, NO_VALUES, LastReports, RankNews, RankValues, Spread, summarise
from ..catalogue import Flags
from ..plan import BARE_COUNTER, Counter
from .canonical import Choice
from .forking import Forkable
from .placed import Placed, time_of_day

_MOST_RANKS = 1 << 20  # a larger label is no rank
# A step is compared if all its reports come within this many, which allows for ranks that flush in blocks.
_LEAST_REACH, _REACH_A_RANK = 8192, 4


class _RankMemory(NamedTuple):
    """What is remembered of one series."""

    recent: RankValues = NO_VALUES
    ranks: Ints = np.zeros(0, np.int64)  # all that have reported it
    is_local: bool = False


class Ranks(Forkable):
    """Follows one segment. Its memory grows with the ranks, and not with the steps."""

    _series: dict[str, _RankMemory] = field(default_factory=dict)

    def news(self, placed: Placed, choice: Choice) -> RankNews | None:
        rows, tables = placed.rows, placed.rows.catalogue.tables
        ranks = rows.counter(Counter.RANK)
        is_labelled = (ranks >= 0) & (ranks < _MOST_RANKS) & (placed.steps >= 0) & ~rows.of("bar")
        if choice.counter == BARE_COUNTER or not is_labelled.any():
            return None
        labelled = _rows_where(is_labelled)
        places = placed.steps[labelled].astype(np.int64), ranks[labelled].astype(np.int64), rows.lines[labelled]

        def reports(holds: Flags, values: Floats) -> RankValues:
            at = _rows_where(holds[labelled])
            return RankValues._make(column[at] for column in (*places, values[labelled]))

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
        last_places = reports(placed.is_report, time_of_day(rows)).last_of_each_rank()
        last_values = {name: new.last_of_each_rank() for name, new in values.items()}
        return RankNews(values, spreads, phases, LastReports(last_places, last_values))

    def _compare(self, name: str, new: RankValues) -> Spread | None:
        """At each step that these reports complete: where there are then as many as there are ranks."""
        before = self._series.get(name, _RankMemory())
        ranks, known = _count_ranks(before.ranks, new.ranks)
        reports = before.recent.followed_by(new)
        spread, is_local = None, before.is_local
        if len(ranks) >= FEWEST_RANKS:
            known = np.concatenate([np.zeros_like(before.recent.steps), known])
            spread, is_local = _spread(reports, known, is_local)
        self._series[name] = _RankMemory(reports.newest(max(_LEAST_REACH, _REACH_A_RANK * len(ranks))), ranks, is_local)
        return spread


def _rows_where(flags: Flags) -> slice | Ints:
    """Most often that is every row, and a slice copies nothing."""
    return slice(None) if flags.all() else flags.nonzero()[0]


def _count_ranks(before: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """All the ranks, and how many are known at each report; 0 at a rank's first, as more ranks may follow it."""
    is_known = np.zeros(max(labels.max(), before.max(initial=0)) + 1, bool)
    is_known[before] = True
    of_new_ranks = (~is_known.take(labels)).nonzero()[0]
    if not len(of_new_ranks):
        return before, np.full(len(labels), len(before))
    is_first = np.zeros(len(labels), bool)
    is_first[of_new_ranks[np.unique(labels[of_new_ranks], return_index=True)[1]]] = True
    is_known[labels] = True
    return is_known.nonzero()[0], np.where(is_first, 0, len(before) + is_first.cumsum())


def _spread(reports: RankValues, known: Ints, was_local: bool) -> tuple[Spread | None, bool]:
    """A report completes its step if it is the `known`th there. Also says whether labels repeat: some step has more."""
    order = reports.steps.argsort(kind="stable")
    steps, known = reports.steps.take(order), known.take(order)

    def with_reports_before(at: Ints, count: Ints) -> Flags:
        earlier = (at - count).clip(0)
        is_near = order[at] - order[earlier] <= np.maximum(_LEAST_REACH, _REACH_A_RANK * known[at])
        return (at >= count) & (steps[earlier] == steps[at]) & is_near

    # Few reports come late enough in their step to complete it, so one quick look rules out the rest.
    least = int(known.min(where=known >= FEWEST_RANKS, initial=len(order) + 1))
    late = (steps[least - 1 :] == steps[: len(order) + 1 - least]).nonzero()[0] + least - 1
    late = late[known[late] >= FEWEST_RANKS]
    is_extra = with_reports_before(late, known[late])
    ends = late[with_reports_before(late, known[late] - 1) & ~is_extra]
    ends = ends[order[ends].argsort()]
    first_extra = -1 if was_local else int(order[late[is_extra]].min(initial=len(order)))
    columns = np.zeros((4, len(ends)))
    for size in set(known[ends].tolist()):
        alike = known[ends] == size
        members = order.take(ends[alike, None] - np.arange(size))
        columns[:, alike] = summarise(reports.values.take(members), reports.ranks.take(members))
    medians, furthest, runners_up, ranks = columns
    lines, is_local = reports.lines[order[ends]], order[ends] > first_extra
    spread = Spread(steps[ends], lines, medians, furthest, runners_up, ranks.astype(np.int64), is_local)
    return spread if len(ends) else None, first_extra < len(order)
