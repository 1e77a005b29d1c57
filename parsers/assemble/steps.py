"""Give every row its step.

A few rows tell which step the run is at: the step lines. They are the lines with the loss or, if those print no step,
the bar or header above them. Their counters are laid end to end across epochs and checked for restarts, and the rows
between them take the step of the latest.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ...series import Event, Floats
from ..catalogue import Flags
from ..plan import BAR_COUNTER, BATCH_COUNTER, EPOCH_COUNTER, NO_COUNTER, Counter, StepCounter
from ..rows import LAST_STEP, Rows, carry, shifted
from .canonical import Owners
from .epochs import Epochs
from .forking import Forkable
from .implicit_steps import COUNTED, Stepless, count
from .progress import Position
from .restarts import Restarts
from .step_rows import Placed, Printed, StepLines


class _Draft(NamedTuple):
    """The steps that some rows would have if none of them is a restart."""

    printed: Printed
    lines: StepLines
    steps: Floats  # of the step lines
    other_loop: Flags  # rows that look like step lines, but belong to a loop of another length
    epochs: Epochs  # the state after these rows


@dataclass
class Clock(Forkable):
    """Keeps the run's step and segment, as the rows go by."""

    segment: int = 0
    position: Position = field(default_factory=Position)
    _counter: StepCounter = NO_COUNTER  # that of the lines with the loss
    _epochs: Epochs = field(default_factory=Epochs)
    _restarts: Restarts = field(default_factory=Restarts)
    _stepless: Stepless = field(default_factory=Stepless)
    _step: float = math.nan
    _epoch: float = math.nan
    _late: bool = False  # the latest step line was behind the run
    _unwrapped: bool = False  # its step differed from its counter, as earlier epochs were added

    def note(self, event: Event) -> None:
        """Take note of a launch, a failure or a closing message."""
        if event.kind in ("launch", "finished"):
            self._stepless.forget()
        self._restarts.launched |= event.kind == "launch"
        self._restarts.crashed |= event.kind != "launch"

    def place(self, rows: Rows, owners: Owners, final: bool) -> Placed | None:
        """Place as many of `rows` as belong to one segment. None means that it is too early to tell."""
        if owners.counter != self._counter:
            self._counter, self._epochs, self._restarts = owners.counter, Epochs(), Restarts()
            self._stepless.forget()
        printed = Printed.read(rows, self._loss_rows(rows, owners), self._epoch)
        if not (self._has_counter or self._stepless.source) and printed.has_loss.any():
            # Where the steps come from is decided at the first loss, by what is above it.
            if first_loss := int(printed.has_loss.argmax()):
                printed = printed.head(first_loss)
            else:
                self._stepless.choose(rows)

        while True:
            draft = self._draft(printed, owners)
            # Ranks never trail one another by a fraction of an epoch that they all print alike.
            at_once = self._stepless.source is COUNTED and self._stepless.fractional
            fall = self._restarts.find(draft.lines, draft.steps, at_once, final)
            if fall is None:
                return self._commit(draft)
            if fall.row > 0:
                return self._commit(self._draft(printed.head(fall.row), owners))
            if not fall.is_restart:
                return None
            self._open_segment()

    @property
    def _has_counter(self) -> bool:
        return self._counter not in (NO_COUNTER, EPOCH_COUNTER)

    @property
    def _counts_batches(self) -> bool:
        return self._counter in (BAR_COUNTER, BATCH_COUNTER)

    def _training_rows(self, rows: Rows) -> Flags:
        """The rows with training metrics that are numbered as the loss is."""
        same_counter = rows.of("counter") == rows.catalogue.counter_ids[self._counter]
        return same_counter & rows.of("metrics") & ~rows.of("validation")

    def _loss_rows(self, rows: Rows, owners: Owners) -> Flags:
        if loss := owners.claims.get("loss"):
            return rows.holds(rows.catalogue.tables.claims[loss])
        return self._training_rows(rows) & bool(self._counter)

    def _draft(self, printed: Printed, owners: Owners) -> _Draft:
        """Changes no state, as the rows may yet be cut short at a restart."""
        other_loop = np.zeros(len(printed.rows), bool)
        if self._has_counter:
            lines = StepLines.among(printed, self._training_rows(printed.rows) & ~np.isnan(printed.counters))
            if self._counts_batches and len(lines.at):
                differs = self._of_another_length(lines)
                other_loop, lines = lines.select(differs).mask(len(other_loop)), lines.select(~differs)
            may_be_local = not owners.is_global
        else:
            lines = self._stepless.step_lines(printed)
            may_be_local = self._stepless.source is not COUNTED and not self._stepless.fractional
        steps, epochs = lines.counters, self._epochs.fork()
        if may_be_local and len(steps):
            steps = epochs.unwrap(lines, may_wrap=self._counts_batches and not self._restarts.launched)
        return _Draft(printed, lines, steps, other_loop, epochs)

    def _of_another_length(self, lines: StepLines) -> Flags:
        """Bars like the training loop's but of another length within one epoch, such as Keras's evaluate()."""
        before = math.nan if self._restarts.launched else self._epochs.epoch
        opening = (lines.epochs != shifted(lines.epochs, before)) | np.isnan(shifted(lines.totals, self._epochs.total))
        return np.abs(lines.totals - carry(opening, lines.totals, self._epochs.total)) > 0

    def _open_segment(self) -> None:
        self.segment, self._restarts, self._step = self.segment + 1, Restarts(), math.nan
        self._stepless.restart()
        self._epochs = replace(self._epochs, counter=math.nan)  # its fall is explained, and opens no new epoch

    def _commit(self, draft: _Draft) -> Placed:
        """Move the run on, and extend the steps of the step lines to the rows between them."""
        printed, lines = draft.printed, draft.lines
        rows, size = printed.rows, len(printed.rows)
        source = None if self._has_counter else self._stepless.source
        highest = self._restarts.advance(lines, draft.steps)
        is_late = draft.steps < highest
        after_late = lines.carried(is_late, size, self._late) > 0
        unwrapped = lines.carried(draft.steps != lines.counters, size, self._unwrapped) > 0
        run_steps = lines.carried(highest, size, self._step)

        repeated = draft.other_loop | (after_late & (printed.has_loss | rows.of("loose")))
        if source:
            repeated |= self._stepless.repeats(printed, run_steps)
        if source is COUNTED:
            run_steps = count(rows, printed.has_loss & ~repeated, self._step)
        self.position.update(printed, lines.select(~is_late), run_steps, draft.epochs, counted=source is COUNTED)
        self._epochs, self._step, self._epoch = draft.epochs, float(run_steps[-1]), float(printed.epochs[-1])
        self._late, self._unwrapped = bool(after_late[-1]), bool(unwrapped[-1])
        run_steps = np.where(np.isnan(run_steps), self._stepless.watch(printed), run_steps)

        own_steps = self._own_steps(draft, run_steps, unwrapped)
        borrowed = np.isnan(own_steps)
        return Placed(
            rows,
            steps=np.where(borrowed, run_steps, own_steps),
            run_steps=run_steps,
            is_step_line=lines.mask(size),
            borrowed=borrowed,
            repeated=repeated,
            has_loss=printed.has_loss,
            under_bar=borrowed & rows.of("metrics") & ~rows.of("bar") & bool(source and source.bar),
            counted=np.full(size, source is COUNTED),
        )

    def _own_steps(self, draft: _Draft, run_steps: Floats, unwrapped: Flags) -> Floats:
        """The step that each row itself gives, or NaN. A counter is believed if it counts what the run does."""
        rows, counters, at = draft.printed.rows, draft.printed.counters, draft.lines.at
        validation, whole_epochs = rows.of("validation"), rows.of("whole_epochs")
        if not (self._counter or self._stepless.source):  # only evaluations so far
            believed = validation & ~rows.of("counts_batches")
            by_epoch = believed & whole_epochs & np.isnan(counters)
            counters = np.where(by_epoch, rows.counter(Counter.EPOCH).clip(0, LAST_STEP), counters)
        else:
            believed = ~unwrapped & ~rows.of("counts_batches") & (self._has_counter and not self._counts_batches)
            believed &= ~(validation & whole_epochs & (counters < run_steps))  # it counts its own batches
        steps = np.where(believed | rows.of("is_global"), counters, np.nan)
        if self._has_counter:
            steps[at] = draft.steps
        elif self._stepless.source is COUNTED:
            steps[at] = np.nan
        else:
            steps[at] = np.where(np.isnan(steps[at]), np.nan, draft.steps)
        return steps
