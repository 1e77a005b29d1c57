"""Turn a counter that starts again with each epoch into one that runs on."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from msgspec import field

from ....series import Floats
from ...catalogue import Flags
from ...plan import BAR_COUNTER, BATCH_COUNTER, Counter, Reading
from ...rows import LAST_STEP, carry, shifted
from ..forking import Forkable
from .loss_trend import LossTrend
from .step_lines import StepLines


class _Place(NamedTuple):
    """What one step line printed."""

    counter: float = math.nan
    total: float = math.nan
    epoch: float = math.nan
    stride: float = math.nan  # from the line before


class Interruptions(NamedTuple):
    """What has come between some step lines."""

    launched: bool  # before the first
    reopened: Flags  # before each: lines like those that a launch or a fold opens with
    crashed: bool  # before the first: a failure or a closing message


class _Turn(NamedTuple):
    """A step line at which the counter falls or the epoch changes."""

    before: _Place
    now: _Place
    on_bar: bool
    has_risen: bool  # the counter has risen at least once so far
    counts_batches: bool  # by its name
    launched: bool
    is_interrupted: bool  # in any other way
    loss_starts_over: bool
    loss_goes_on: bool
    declared_length: float  # of an epoch, by some other line


def has_ended(counter: float, total: float, stride: float) -> bool:
    """Whether a loop had about reached its end. Its last report may come a stride early, and a bar skips frames."""
    return counter + max(stride, total / 10) >= total


def differ_in_length(total: Any, other: Any) -> Any:
    """Of numbers or of arrays. The epochs of one run vary a little, where batches are packed by length."""
    return abs(total - other) > other / 10


def counts_epochs(reading: Reading) -> bool:
    """A bar described as "Epochs" does, and so does an unnamed "[3/30]" with a validation loss on each line."""
    counters = dict(reading.counters)
    if Counter.EPOCH in counters or reading.counter == BATCH_COUNTER._replace(has_total=True):
        return False
    if reading.bar:
        return Counter.EPOCHS in counters
    return any(metric.candidate and metric.candidate.series == "val_loss" for metric in reading.metrics)


def _counts_batches(reading: Reading) -> bool:
    return reading.counter.name in (BAR_COUNTER.name, BATCH_COUNTER.name) and not counts_epochs(reading)


class Epochs(Forkable):
    """Adds the length of the earlier epochs to the counter, once that has been seen to start again."""

    local: bool = False  # the counter starts again with each epoch
    continues: bool = False  # it has been seen to run on across an epoch
    first_epoch: float = math.nan  # the number of the run's first, which a resumed log may not show
    declared_length: float = math.nan  # that another line gave, and that the latest epoch bore out
    _place: _Place = field(default_factory=_Place)
    _first_counter: float = math.nan
    _offset: float = 0
    _length: float = 0
    _has_risen: bool = False
    _has_fallen: bool = False
    _has_stood_still: bool = False  # across an epoch, short of its total, as a bar of epochs does when it is redrawn
    _ahead: bool = False  # the counter started again before the epoch was announced
    _epochs_trail: bool = False  # an epoch is named only after its steps, in its summary
    _epoch_is_stale: bool = False  # so that the latest belongs to the run before

    def unwrap(self, lines: StepLines, trend: LossTrend, between: Interruptions) -> Floats:
        """The step of each line. `trend` is that of the loss before them."""
        counters, totals, epochs = lines.counters, lines.totals, lines.epochs
        if math.isnan(self._place.counter):
            self._begin(lines)
        last, epoch_before = shifted(counters, self._place.counter), shifted(epochs, self._place.epoch)
        strides = counters - last
        rises = strides > 0
        first_rise = -1 if self._has_risen else int(rises.argmax()) if rises.any() else len(lines)
        turns = (counters < last) | (epochs > epoch_before) | (epochs < epoch_before)
        offsets, offset_before, read = np.zeros(len(lines)), self._offset, 0
        counts_batches = lines.printed.rows.catalogue.answers(_counts_batches)

        def place(line: int) -> _Place:
            return _Place(counters.item(line), totals.item(line), epochs.item(line), strides.item(line))

        for line in turns.nonzero()[0].tolist():
            before, now = place(line - 1) if line else self._place, place(line)
            loss = math.nan
            if self._epochs_trail or not now.epoch > before.epoch:  # the numbers alone may not settle it
                trend, read, loss = trend.after(lines.losses[read:line]), line, lines.losses.item(line)
            turn = _Turn(
                before,
                now,
                on_bar=lines.on_bar.item(line),
                has_risen=line >= first_rise,
                counts_batches=counts_batches.item(lines.readings.item(line)),
                launched=between.launched and line == 0,
                is_interrupted=between.reopened.item(line) or (between.crashed and line == 0),
                loss_starts_over=trend.is_back_at_start(loss),
                loss_goes_on=trend.goes_on(loss),
                declared_length=lines.printed.lengths.item(lines.at[line]),
            )
            self._turn(turn)
            offsets[line] = self._offset
        self._place = place(-1)
        self._has_risen = first_rise < len(lines)
        return counters + carry(turns, offsets, offset_before)

    def _begin(self, lines: StepLines) -> None:
        """A log may open at a later epoch. If its counter is surely that of one epoch, the earlier ones are added."""
        counter, total, epoch = lines.counters.item(0), lines.totals.item(0), lines.epochs.item(0)
        self.first_epoch, self._first_counter, self._epochs_trail = epoch, counter, math.isnan(epoch)
        from_zero = lines.printed.rows.of("from_zero").item(lines.at[0])
        if not (epoch > (0 if from_zero else 1) and total > 0):
            return
        rows = lines.printed.rows[lines.at[0] : lines.at[0] + 1]
        epochs_done = counter / total * rows.counter(Counter.EPOCHS).item()  # if the counter ran through the whole run
        counts_batches = rows.catalogue.readings[rows.readings[0]].counter.name == BATCH_COUNTER.name
        if from_zero or counts_batches or counter < epoch - 1 or abs(epochs_done - epoch) > 1.5:
            # Who counts batches from 0 usually counts epochs from 0 too.
            self.first_epoch = 0 if from_zero else min(counter, 1)
            self.local, self._length = True, total
            self._offset = min((epoch - self.first_epoch) * total, LAST_STEP)

    def _turn(self, turn: _Turn) -> None:
        before, now = turn.before, turn.now
        passed = now.epoch - before.epoch
        self._has_fallen |= now.counter < before.counter
        if self._epoch_is_stale and abs(passed) > 0:
            passed, self._epoch_is_stale = 1, False
        announced = passed > 0 or (math.isnan(before.epoch) and not math.isnan(now.epoch))
        if passed < 0:
            self._go_back(turn)
        elif self.continues:
            pass
        elif now.counter < before.counter:
            self._fall(turn, announced, passed)
        elif self._ahead:
            self._ahead = False
        elif self.local:
            self._wrap(turn, passed)
        elif now.counter != before.counter:
            self.continues = now.counter > before.counter
        elif (before.counter == before.total and not self._has_stood_still) or not turn.has_risen:
            self._wrap(turn, passed)
        else:
            self._has_stood_still = True

    def _fall(self, turn: _Turn, announced: bool, passed: float) -> None:
        """The counter fell: a new epoch, or else a restart, which shows as a step that goes back."""
        before, now = turn.before, turn.now
        resized = differ_in_length(now.total, before.total)
        if self._epochs_trail and (turn.loss_starts_over or (not announced and (turn.launched or resized))):
            self._offset, self._epoch_is_stale = 0, True
        elif announced:
            self._wrap(turn, passed)
            self._ahead = False
        elif not (turn.launched or resized or turn.loss_starts_over) and self._is_unannounced_epoch(turn):
            self._wrap(turn, passed)
            self._ahead = True

    def _is_unannounced_epoch(self, turn: _Turn) -> bool:
        """Batches are expected to start again. A counter of steps is believed to only if the loss goes on as it was."""
        before, now = turn.before, turn.now
        if self._has_stood_still:  # it counts the epochs themselves
            return False
        keeps_interval = now.counter == before.counter + before.stride - before.total
        if keeps_interval and before.counter < before.total and now.counter != self._first_counter:
            return True  # as in 900/1044, 1000/1044, 56/1044; from the total itself, a rerun would look the same
        has_run_out = has_ended(before.counter, before.total, now.counter)
        if turn.counts_batches and math.isnan(before.total) and math.isnan(now.epoch):
            return now.counter == self._first_counter and not turn.is_interrupted
        if turn.counts_batches:
            return has_run_out and now.counter <= before.counter / 2
        is_from_the_top = now.counter == self._first_counter and (has_run_out or math.isnan(before.total))
        return (
            is_from_the_top and math.isnan(now.epoch) and (turn.loss_goes_on or self.local) and not turn.is_interrupted
        )

    def _go_back(self, turn: _Turn) -> None:
        before, now = turn.before, turn.now
        resized = differ_in_length(now.total, before.total)
        if now.counter > before.counter and not (self._has_fallen or resized):  # passes within each step, as in PPO
            self.local, self.continues, self._offset = False, True, 0
            return
        if self.local and resized:  # a relaunch with another batch size
            self._length = now.total
            self._offset = (now.epoch - self.first_epoch) * now.total
        else:
            self._offset += (now.epoch - before.epoch) * self._length
        self._offset = min(self._offset, LAST_STEP) if self._offset > 0 and not now.epoch <= self.first_epoch else 0
        self.first_epoch, self._ahead = min(self.first_epoch, now.epoch), False

    def _wrap(self, turn: _Turn, passed: float) -> None:
        last, total, _, stride = turn.before
        if math.isnan(total):
            fits = last <= turn.declared_length <= last + stride
            total = self.declared_length = turn.declared_length if fits else math.nan
        # A bar at 0 is the end of the epoch before. A line at 0 is a step of its own, and must not repeat one.
        gap = 0 if turn.on_bar else 1
        if math.isnan(total) and self._first_counter == stride > turn.now.counter > 1:
            gap = stride  # the reports keep their interval across epochs, as in 100, 200, 300, 90, 190
        self._length = max(total if total >= last else last, last + gap - turn.now.counter)
        self._offset = min(self._offset + self._length * (passed if passed > 1 else 1), LAST_STEP)
        self.local = True
