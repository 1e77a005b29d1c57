"""Give every row its step.

The lines that print the loss set the clock. If they have a counter, that is the step. If not, they borrow that of
the bar or header above them. Failing that, they are counted.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np

from ..series import Event, Floats
from .catalogue import Flags
from .claims import Owners
from .epochs import Epochs
from .plan import Counter
from .progress import Position
from .restarts import Restarts
from .rows import Rows, carry, shifted

LAST_STEP = 2.0**53  # beyond this a float no longer tells one step from the next
_HEADER_REACH = 64  # lines from a header to the loss in its block


@dataclass(frozen=True)
class Placed:
    """Rows with their steps."""

    rows: Rows
    steps: Floats  # NaN before the clock starts
    now: Floats  # the run's step when the row was printed
    borrowed: Flags  # the step is `now`, not the row's own
    repeated: Flags  # another rank has already reported it
    lead: Flags  # holds the loss
    buffered: Flags  # holds the loss, under a bar that may have run ahead of it

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Placed:
        return Placed(*(getattr(self, column.name)[rows] for column in fields(self)))

    @staticmethod
    def join(parts: Sequence[Placed]) -> Placed:
        if len(parts) == 1:
            return parts[0]
        columns = (np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(Placed)[1:])
        return Placed(Rows.join([part.rows for part in parts]), *columns)


class _Source(NamedTuple):
    """A bar or header that rows with no step could borrow one from."""

    clock: int
    step: float
    total: float
    line: int
    bar: bool


_COUNTED = _Source(-1, 0, math.nan, 0, False)


@dataclass
class Clock:
    segment: int = 0
    position: Position = field(default_factory=Position)
    _name: str = ""
    _epochs: Epochs = field(default_factory=Epochs)
    _restarts: Restarts = field(default_factory=Restarts)
    _source: _Source | None = None
    _latest: _Source | None = None
    _now: float = math.nan
    _epoch: float = math.nan
    _lead_rank: float = math.nan
    _last_lead: tuple[float, float] = (math.nan, math.nan)  # its counter, and the sum of its values
    _behind: bool = False

    def fork(self) -> Clock:
        twin = copy.copy(self)
        twin.position, twin._epochs, twin._restarts = map(copy.copy, (self.position, self._epochs, self._restarts))
        return twin

    def hear(self, event: Event) -> None:
        if event.kind in ("launch", "finished"):
            self._source, self._lead_rank = None, math.nan
            self._restarts.launched |= event.kind == "launch"
        self._restarts.crashed |= event.kind != "launch"

    def place(self, rows: Rows, owners: Owners, final: bool, checked: bool = False) -> Placed | None:
        """Place as many of `rows` as belong to one segment. None means that it is too early to tell."""
        if owners.clock != self._name:
            self._name, self._epochs, self._restarts, self._source = owners.clock, Epochs(), Restarts(), None
        training = ~rows.of("validation")
        ours = (rows.of("clock") == rows.catalogue.clocks[self._name]) & training & rows.of("metrics")
        loss = owners.claims.get("loss")
        lead = rows.column(rows.catalogue.tables.claims[loss])[0] if loss else ours & bool(self._name)
        counters, totals, ranks = (rows.counter(c) for c in (Counter.STEP, Counter.TOTAL, Counter.RANK))
        counters[~(counters < LAST_STEP)] = np.nan
        offered = ~np.isnan(counters) & training & ~rows.of("nested") & ~lead
        offered &= rows.of("bar") | ~rows.of("metrics")

        own = self._name not in ("", "epoch")
        if own:
            primary = ours & ~np.isnan(counters)
        elif self._source is None and not lead[0]:
            if lead.any():
                return self.place(rows[: lead.argmax()], owners, final)
            primary = lead
        else:
            primary = self._follow_source(rows, lead, offered, counters, totals)
        source = None if own else self._source
        epochs = rows.counter(Counter.EPOCH)
        epochs = carry(rows.of("whole_epochs") & training & ~np.isnan(epochs), epochs, self._epoch)

        foreign = self._foreign(rows, primary, totals, epochs) if own else np.zeros(len(rows), bool)
        primary &= ~foreign
        ticks = primary.nonzero()[0]
        steps = highs = counters[ticks]
        if len(ticks):
            bar = bool(source.bar if source else rows.of("bar")[ticks[0]])
            unwrapped = copy.copy(self._epochs)
            if source is not _COUNTED and not rows.of("is_global")[ticks[0]]:
                unannounced = own and rows.of("counts_batches")[ticks[0]] and not self._restarts.launched
                steps = unwrapped.unwrap(steps, totals[ticks], epochs[ticks], bar, bool(unannounced))
            if not checked and (found := self._restarts.find(steps, ranks[ticks], bar, final)):
                if ticks[found[0]]:
                    return self.place(rows[: ticks[found[0]]], owners, final, checked=True)
                if not found[1]:
                    return None
                self.segment, self._restarts, self._now = self.segment + 1, Restarts(), math.nan
                self._last_lead = (math.nan, math.nan)
                return self.place(rows, owners, final)
            self._epochs = unwrapped
            highs = self._restarts.advance(steps, ranks[ticks])

        at_ticks = np.zeros(len(rows))
        at_ticks[ticks] = highs
        late = np.zeros(len(rows), bool)
        late[ticks] = steps < highs
        behind = carry(primary, late, self._behind) > 0
        now = carry(primary, at_ticks, self._now)
        repeated = foreign | (behind & (lead | rows.of("loose")))
        if not own:
            repeated |= self._repeats(rows, lead, ranks, now if source is not _COUNTED else rows.counter(Counter.EPOCH))
        if source is _COUNTED:
            now = self._count(lead & ~repeated, np.where(rows.of("whole_epochs"), rows.counter(Counter.EPOCH), np.nan))
        self._remember(rows, offered, counters, totals, now)
        self._now = float(now[-1]) if len(ticks) else self._now
        self._epoch, self._behind = float(epochs[-1]), bool(behind[-1])

        # Other lines' counters are believed only while they count what the clock does.
        believed = rows.of("is_global") | (
            own and not self._epochs.local and not self._name.startswith("ba")
        ) & ~rows.of("counts_batches")
        believed &= ~np.isnan(counters)
        placed = np.where(believed, counters, now)
        if own:
            placed[ticks] = steps
        self.position.update(rows, ticks[~late[ticks]], now, epochs, counters, totals, self._epochs, source is _COUNTED)
        borrowed = ~believed & ~primary if own else ~believed
        return Placed(rows, placed, now, borrowed, repeated, lead, lead & bool(source and source.bar))

    def _follow_source(self, rows: Rows, lead: Flags, offered: Flags, counters: Floats, totals: Floats) -> Flags:
        """The rows that set the clock for a loss with no counter. Fills in their `counters`."""
        first = self._source is None or (self._source is self._latest and bool(lead[0]))
        source = self._source = self._source or self._choose_source(rows)
        if source is _COUNTED:
            counters[lead] = np.nan_to_num(rows.counter(Counter.EPOCH)[lead]).clip(0, LAST_STEP)
            return lead.copy()
        primary = offered & (rows.of("clock") == source.clock)
        if source.bar and not math.isnan(source.total):
            primary &= totals == source.total  # evaluation draws a bar of another length
        if first:
            primary[0], counters[0], totals[0] = True, source.step, source.total
        return primary

    def _choose_source(self, rows: Rows) -> _Source:
        if not (latest := self._latest):
            return _COUNTED
        has_epoch, whole = not np.isnan(rows[:1].counter(Counter.EPOCH)[0]), rows.of("whole_epochs")[0]
        if latest.bar:  # a full bar is usually that of an epoch, or of something else that has ended
            return latest if latest.step < latest.total or (has_epoch and not whole) else _COUNTED
        return latest if not whole and rows.lines[0] - latest.line <= _HEADER_REACH else _COUNTED

    def _foreign(self, rows: Rows, primary: Flags, totals: Floats, epochs: Floats) -> Flags:
        """Bars like the training loop's but of another length within one epoch, such as Keras's evaluate()."""
        foreign = np.zeros(len(rows), bool)
        if self._name in ("bar", "batch") and primary.any():
            lengths, during = totals[primary], epochs[primary]
            before = math.nan if self._restarts.launched else self._epochs.epoch
            opening = (during != shifted(during, before)) | np.isnan(shifted(lengths, self._epochs.total))
            foreign[primary] = np.abs(lengths - carry(opening, lengths, self._epochs.total)) > 0
        return foreign

    def _repeats(self, rows: Rows, lead: Flags, ranks: Floats, places: Floats) -> Flags:
        """With no step to compare, a repeat is another rank's line, or the same values again at the same place."""
        repeated = np.zeros(len(rows), bool)
        if not lead.any():
            return repeated
        if math.isnan(self._lead_rank):
            self._lead_rank = float(ranks[lead.argmax()])
        ours = lead & ~(np.abs(ranks - self._lead_rank) > 0)
        if ours.any():
            is_metric = rows.catalogue.tables.cell["series"].take(rows.columns) > 0
            terms = np.where(is_metric & np.isfinite(rows.values), rows.values, 0)
            sums = np.bincount(rows.cell_rows, terms, len(rows))[ours]
            same = (places[ours] == shifted(places[ours], self._last_lead[0])) & (
                sums == shifted(sums, self._last_lead[1])
            )
            repeated[ours] = same
            self._last_lead = float(places[ours][-1]), float(sums[-1])
        return repeated | (lead & ~ours)

    def _count(self, counted: Flags, epochs: Floats) -> Floats:
        """Number the reports, by their epoch for as long as there is only one to an epoch."""
        order = np.arange(counted.sum())
        floors = np.nan_to_num(epochs[counted], nan=1).clip(0, LAST_STEP) - order
        steps = np.zeros(len(counted))
        steps[counted] = np.maximum.accumulate(np.fmax(floors, self._now + 1)) + order
        return carry(counted, steps, self._now)

    def _remember(self, rows: Rows, offered: Flags, counters: Floats, totals: Floats, now: Floats) -> None:
        """Note the latest bar or header. Before the clock starts, it is all that tells the step."""
        if not offered.any():
            if math.isnan(now[0]) and self._latest and not self._latest.step >= self._latest.total:
                now[np.isnan(now)] = self._latest.step
            return
        if math.isnan(now[0]):
            before = self._latest.step if self._latest and not self._latest.step >= self._latest.total else math.nan
            guesses = carry(offered, np.where(counters >= totals, np.nan, counters), before)
            np.copyto(now, guesses, where=np.isnan(now))
        row = offered.nonzero()[0][-1]
        bar = bool(rows.of("bar")[row])
        self._latest = _Source(rows.of("clock")[row], float(counters[row]), float(totals[row]), rows.lines[row], bar)
        if bar and totals[row] > 0:
            self.position.bar = self._latest.step, self._latest.total
