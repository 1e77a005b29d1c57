"""Find evaluation loops that are printed just like training, and mark their rows as validation.

All that tells "step 10/88 - loss: 1.3" from "step 10/614 - loss: 0.9" is the loop's length. But a relaunch with
another batch size changes the length too, and so does a second stage.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import field
from msgspec.structs import replace

from ...series import Event, Floats, Ints
from ..plan import NO_COUNTER, Candidate, Counter, Metric, Reading
from ..rows import Rows, carry, shifted, spread
from .announcements import is_turn
from .forking import Forkable
from .steps.epochs import counts_epochs, differ_in_length, has_ended
from .steps.loss_trend import LossTrend
from .steps.step_lines import opening_lines

_LONGEST_LOOP = 1000  # lines to wait for the training loop to come back
_VAL_LOSS = Candidate("val_loss", tier=-2, strength=0, key="loss", counter=NO_COUNTER)  # any named one is better


class _LoopLine(NamedTuple):
    """One line of a loop."""

    counter: float = math.nan
    total: float = math.nan
    epoch: float = math.nan


class _Loops(NamedTuple):
    """The lines with a loss, a counter and a total, among some rows."""

    at: Ints
    counters: Floats
    totals: Floats
    epochs: Floats
    has_own_epoch: Floats
    losses: Floats
    launches: Floats  # how many have come before each

    def line(self, index: int) -> _LoopLine:
        return _LoopLine(self.counters.item(index), self.totals.item(index), self.epochs.item(index))


def _is_loss(metric: Metric) -> bool:
    return metric.candidate is not None and metric.candidate.series == "loss"


def _ends_the_process(event: Event | None) -> bool:
    """A closing message does not: a test may follow it."""
    return is_turn(event) and event.kind != "finished"


def _shows_running_mean(reading: Reading) -> bool:
    """Keras's evaluate() draws such a bar even after a fit() that printed plain lines."""
    return any(metric.running for metric in reading.metrics)


def _is_loop_line(reading: Reading) -> bool:
    has_total = Counter.TOTAL in dict(reading.counters)
    return has_total and any(map(_is_loss, reading.metrics)) and not (reading.is_global or counts_epochs(reading))


class Evaluations(Forkable):
    """Follows the first kind of line that has a loss and a total."""

    _counter: int | None = None  # of that kind, by its number in the catalogue
    _training: _LoopLine = field(default_factory=_LoopLine)  # the latest of the training loop
    _latest: _LoopLine = field(default_factory=_LoopLine)  # of any loop
    _lengths: frozenset[float] = frozenset()  # of the evaluation loops
    _trend: LossTrend = field(default_factory=LossTrend)
    _epoch: float = math.nan
    _launches: float = 0
    _launches_at_training: float = 0

    def relabel(self, rows: Rows, final: bool) -> tuple[Rows, Rows]:
        """The rows that are settled, and those that must wait for later lines."""
        own_epochs = np.where(rows.of("whole_epochs") & ~rows.of("validation"), rows.counter(Counter.EPOCH), np.nan)
        epochs = carry(~np.isnan(own_epochs), own_epochs, self._epoch)
        is_launch = opening_lines(rows, "startup")
        is_launch[[row for row, notice in rows.noticed() if _ends_the_process(notice.event)]] = True
        launches = self._launches + is_launch.cumsum()
        end, evaluating = len(rows), np.zeros(len(rows), bool)
        if len(at := self._loop_lines(rows)):
            candidates = rows.catalogue.tables.candidates
            losses = rows.column([column for c in candidates if c.series == "loss" for column in candidates[c]])[1]
            numbers = rows.counter(Counter.STEP), rows.counter(Counter.TOTAL), epochs, ~np.isnan(own_epochs), losses
            loops = _Loops._make((at, *(column[at] for column in numbers), launches[at]))
            for start, stop in self._passes(loops):
                is_evaluation = self._judge(loops, start, stop, final)
                if is_evaluation is None:
                    end = int(at[start])
                    break
                self._advance(loops, start, stop, is_evaluation)
                evaluating[at[start:stop]] = is_evaluation
        if end:
            self._epoch, self._launches = epochs.item(end - 1), launches.item(end - 1)
        return as_validation(rows[:end], evaluating[:end].nonzero()[0]), rows[end:]

    def _loop_lines(self, rows: Rows) -> Ints:
        is_loop_line = rows.that(_is_loop_line)
        if not is_loop_line.any():
            return is_loop_line.nonzero()[0]
        if self._counter is None:
            self._counter = int(rows.of("counter")[is_loop_line.argmax()])
        return (is_loop_line & ((rows.of("counter") == self._counter) | rows.that(_shows_running_mean))).nonzero()[0]

    def _passes(self, loops: _Loops) -> list[tuple[int, int]]:
        """The stretches of lines with one total, in one epoch."""
        changes = (loops.totals != shifted(loops.totals, math.nan)) | (np.abs(np.diff(loops.epochs, prepend=0)) > 0)
        if (loops.totals == self._training.total).all():
            changes[1:] = False
        return list(pairwise([*changes.nonzero()[0].tolist(), len(changes)]))

    def _advance(self, loops: _Loops, start: int, stop: int, is_evaluation: bool) -> None:
        self._latest = loops.line(stop - 1)
        if is_evaluation:
            self._lengths |= {self._latest.total}
            return
        if differ_in_length(self._latest.total, self._training.total):
            self._lengths, self._trend = frozenset(), LossTrend()
        self._training, self._trend = self._latest, self._trend.after(loops.losses[start:stop])
        self._launches_at_training = loops.launches.item(stop - 1)

    def _judge(self, loops: _Loops, start: int, stop: int, final: bool) -> bool | None:
        """Whether these lines are an evaluation. None if it is too early to tell."""
        line, training = loops.line(start), self._training
        if line.total == training.total or math.isnan(training.total):
            return False
        if line.total == self._latest.total:  # the evaluation goes on, unless it turns out to have epochs of its own
            return not abs(line.epoch - self._latest.epoch) > 0
        is_new_epoch = line.epoch < training.epoch or (line.epoch > training.epoch and loops.has_own_epoch[start])
        if is_new_epoch or loops.launches[start] > self._launches_at_training:
            return False
        if training.counter < line.counter < line.total:  # the same loop, with a new limit
            return False
        if line.total in self._lengths:
            return True
        if line.epoch == training.epoch and has_ended(training.counter, training.total, line.counter):
            return True
        is_shorter = line.total < training.total and differ_in_length(line.total, training.total)
        return is_shorter and self._training_goes_on(loops, start, stop, final)

    def _training_goes_on(self, loops: _Loops, start: int, stop: int, final: bool) -> bool | None:
        """Whether these lines are one whole pass, after which the training loop takes up its loss where it left it."""
        counters = loops.counters[start:stop]
        if len(counters) > _LONGEST_LOOP or (np.diff(counters) < 0).any():
            return False
        if stop == len(loops.at):
            return False if final else None
        is_whole = has_ended(counters.item(-1), loops.totals.item(start), counters.item(0))
        is_same_run = loops.totals[stop] == self._training.total and not self._trend.is_back_at_start(
            loops.losses[stop]
        )
        return bool(is_whole and is_same_run)


def as_validation(rows: Rows, at: Ints) -> Rows:
    """These rows, with those `at` read as frames of a validation bar that shows only the loss."""
    if not len(at):
        return rows
    readings, keep = rows.readings.copy(), np.ones(len(rows.values), bool)
    for number in sorted(set(readings[at].tolist())):
        reading = rows.catalogue.readings[number]
        offset = next(offset for offset, metric in enumerate(reading.metrics) if _is_loss(metric))
        loss = Metric("eval loss", reading.metrics[offset].slot, _VAL_LOSS)
        renumbered = rows.catalogue.add(Reading((loss,), validation=True, bar=True, format=reading.format))
        alike = at[rows.readings[at] == number]
        if renumbered is not None:
            readings[alike] = renumbered
            keep[spread(rows.first_cells[alike], rows.of("width")[alike])] = False
            keep[rows.first_cells[alike] + offset] = True
    return replace(rows, readings=readings, values=rows.values[keep])
