"""Give every row its step. The lines that print the loss set the clock, and the others go by it."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, field, replace

import numpy as np

from ...series import Event, Floats
from ..catalogue import Flags
from ..plan import Counter
from ..rows import LAST_STEP, Rows, carry, shifted
from .canonical import Owners
from .epochs import Epochs
from .implicit_steps import COUNTED, Stepless, count
from .progress import Position
from .restarts import Restarts
from .step_rows import Placed


@dataclass
class Clock:
    segment: int = 0
    position: Position = field(default_factory=Position)
    _name: str = ""
    _epochs: Epochs = field(default_factory=Epochs)
    _restarts: Restarts = field(default_factory=Restarts)
    _stepless: Stepless = field(default_factory=Stepless)
    _now: float = math.nan
    _epoch: float = math.nan
    _behind: bool = False
    _wrapped: bool = False

    def fork(self) -> Clock:
        twin = copy.copy(self)
        twin.position, twin._epochs = copy.copy(self.position), copy.copy(self._epochs)
        twin._restarts, twin._stepless = copy.copy(self._restarts), copy.copy(self._stepless)
        return twin

    def hear(self, event: Event) -> None:
        """Take note of a launch, a failure or a closing message."""
        if event.kind in ("launch", "finished"):
            self._stepless.forget()
        self._restarts.launched |= event.kind == "launch"
        self._restarts.crashed |= event.kind != "launch"

    @property
    def _has_counter(self) -> bool:
        return self._name not in ("", "epoch")

    def place(self, rows: Rows, owners: Owners, final: bool, checked: bool = False) -> Placed | None:
        """Place as many of `rows` as belong to one segment. None means that it is too early to tell."""
        if owners.clock != self._name:
            self._name, self._epochs, self._restarts = owners.clock, Epochs(), Restarts()
            self._stepless.forget()
        training = ~rows.of("validation")
        ours = (rows.of("clock") == rows.catalogue.clocks[self._name]) & training & rows.of("metrics")
        loss = owners.claims.get("loss")
        lead = rows.holds(rows.catalogue.tables.claims[loss]) if loss else ours & bool(self._name)
        if not (self._has_counter or self._stepless.source) and lead.any():
            if not lead[0]:
                return self.place(rows[: lead.argmax()], owners, final)
            self._stepless.choose(rows)

        counters, totals, epochs = (rows.counter(counter) for counter in (Counter.STEP, Counter.TOTAL, Counter.EPOCH))
        counters[~(counters < LAST_STEP)] = np.nan
        epochs = carry(rows.of("whole_epochs") & training & ~np.isnan(epochs), epochs, self._epoch)
        if self._has_counter:
            ticks = ours & ~np.isnan(counters)
            foreign = self._foreign(ticks, totals, epochs)
            ticks &= ~foreign
        else:
            foreign, ticks = np.zeros(len(rows), bool), self._stepless.ticks(rows, lead, counters, totals)

        steps, highs = counters.copy(), counters.copy()
        if ticks.any():
            at = ticks.nonzero()[0]
            bars = rows.of("bar")[at] | bool(self._stepless.source and self._stepless.source.bar)
            ranks, unwrapping = rows.counter(Counter.RANK)[at], copy.copy(self._epochs)
            if self._may_be_local(owners):
                unannounced = self._has_counter and self._name in ("bar", "batch") and not self._restarts.launched
                steps[at] = unwrapping.unwrap(counters[at], totals[at], epochs[at], bars, unannounced)
            # Ranks never trail one another by a fraction of an epoch that they all print alike.
            at_once = self._stepless.source is COUNTED and self._stepless.fractional
            if not checked and (found := self._restarts.find(steps[at], ranks, bool(bars[0]), at_once, final)):
                tick, certain = found
                if at[tick]:
                    return self.place(rows[: at[tick]], owners, final, checked=True)
                return self._restart(rows, owners, final) if certain else None
            self._epochs, highs[at] = unwrapping, self._restarts.advance(steps[at], ranks)
        return self._fill(rows, lead, ticks, foreign, (counters, totals, epochs), steps, highs)

    def _may_be_local(self, owners: Owners) -> bool:
        if self._has_counter:
            return not owners.is_global
        return self._stepless.source is not COUNTED and not self._stepless.fractional

    def _restart(self, rows: Rows, owners: Owners, final: bool) -> Placed | None:
        self.segment, self._restarts, self._now = self.segment + 1, Restarts(), math.nan
        self._stepless.restart()
        self._epochs = replace(self._epochs, counter=math.nan)  # its fall is explained, and opens no new epoch
        return self.place(rows, owners, final)

    def _foreign(self, ours: Flags, totals: Floats, epochs: Floats) -> Flags:
        """Bars like the training loop's but of another length within one epoch, such as Keras's evaluate()."""
        foreign = np.zeros(len(ours), bool)
        if self._name in ("bar", "batch") and ours.any():
            lengths, during = totals[ours], epochs[ours]
            before = math.nan if self._restarts.launched else self._epochs.epoch
            opening = (during != shifted(during, before)) | np.isnan(shifted(lengths, self._epochs.total))
            foreign[ours] = np.abs(lengths - carry(opening, lengths, self._epochs.total)) > 0
        return foreign

    def _fill(
        self,
        rows: Rows,
        lead: Flags,
        ticks: Flags,
        foreign: Flags,
        printed: tuple[Floats, Floats, Floats],
        steps: Floats,
        highs: Floats,
    ) -> Placed:
        """Extend the steps of the ticks to the rows between them."""
        counters, totals, epochs = printed
        source = None if self._has_counter else self._stepless.source
        late = ticks & (steps < highs)
        behind = carry(ticks, late, self._behind) > 0
        wrapped = carry(ticks, steps != counters, self._wrapped) > 0
        now = carry(ticks, highs, self._now)
        repeated = foreign | (behind & (lead | rows.of("loose")))
        if source:
            repeated |= self._stepless.repeats(rows, lead, now)
        if source is COUNTED:
            now = count(rows, lead & ~repeated, self._now)
        self.position.update(rows, ticks & ~late, now, printed, self._epochs, counted=source is COUNTED)
        self._now, self._epoch = float(now[-1]), float(epochs[-1])
        self._behind, self._wrapped = bool(behind[-1]), bool(wrapped[-1])
        now = np.where(np.isnan(now), self._stepless.watch(rows, lead, counters, totals), now)

        # Another line's counter is believed only while it counts what the clock does.
        comparable = ~wrapped & ~rows.of("counts_batches") & (self._has_counter and self._name not in ("bar", "batch"))
        comparable &= ~(rows.of("validation") & rows.of("whole_epochs") & (counters < now))  # counts its own batches
        if not (self._name or source):  # only evaluations so far
            comparable = rows.of("validation") & ~rows.of("counts_batches")
            by_epoch = comparable & rows.of("whole_epochs") & np.isnan(counters)
            steps = counters = np.where(by_epoch, rows.counter(Counter.EPOCH).clip(0, LAST_STEP), counters)
        own = (rows.of("is_global") | comparable | (ticks & self._has_counter)) & ~np.isnan(counters)
        own &= ~(ticks & (source is COUNTED))
        under_bar = ~own & rows.of("metrics") & ~rows.of("bar") & bool(source and source.bar)
        counted = np.full(len(rows), source is COUNTED)
        return Placed(rows, np.where(own, steps, now), now, ticks, ~own, repeated, lead, under_bar, counted)
