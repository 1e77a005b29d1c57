"""Give every row its step.

A few rows tell which step the run is at: the step lines. They are the reports (the lines with the loss) or, if those
print no step, the bar or header above them. Their counters are laid end to end across epochs and checked for restarts,
and the rows between them take the step of the latest.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from msgspec import field

from ....series import Event, Floats
from ...catalogue import Flags
from ...plan import (
    BAR_COUNTER,
    BARE_COUNTER,
    BATCH_COUNTER,
    EPOCH_COUNTER,
    NO_COUNTER,
    Counter,
    Reading,
    has_blanks,
    is_numbered_by_label,
)
from ...rows import LAST_STEP, Rows
from ..canonical import Choice
from ..forking import Forkable
from ..placed import Placed
from .bar_steps import ReportSchedule
from .epochs import Epochs
from .implicit_steps import COUNTED, Stepless, count
from .progress import Position
from .repeats import Repeats
from .restarts import Boundary, Restarts
from .step_lines import CounterReader, Printed, StepLines, gives_epoch_length


class _Draft(NamedTuple):
    """The steps that some step lines would have if none of them is a restart."""

    lines: StepLines
    steps: Floats
    epochs: Epochs | None  # the state after them; None where the counter cannot start again with each epoch


def _counts_batches(reading: Reading) -> bool:
    """Its counter is that of one pass over the data."""
    return reading.counter.name in (BAR_COUNTER.name, BATCH_COUNTER.name) or gives_epoch_length(reading)


class Clock(Forkable):
    """Keeps the run's step and segment, as the rows go by."""

    schedule: ReportSchedule | None = None  # gives steps to reports that would be counted
    segment: int = 0
    new_stage: bool = False  # another kind of line, or a loop of another length, opened the segment
    position: Position = field(default_factory=Position)
    _choice: Choice = field(default_factory=Choice)
    _reader: CounterReader = field(default_factory=CounterReader)
    _epochs: Epochs = field(default_factory=Epochs)
    _restarts: Restarts = field(default_factory=Restarts)
    _stepless: Stepless = field(default_factory=Stepless)
    _repeats: Repeats = field(default_factory=Repeats)
    _step: float = math.nan
    _late: bool = False  # the latest step line was behind the run
    _unwrapped: bool = False  # its step differed from its counter, as earlier epochs were added

    @property
    def is_interrupted(self) -> bool:
        return self._restarts.is_interrupted

    def note(self, event: Event) -> None:
        """Take note of a launch, a resume, a failure or a closing message."""
        if event.kind in ("launch", "finished"):
            self._stepless.forget()
        self._restarts.note(event)

    def place(self, ahead: Rows, size: int, choice: Choice, final: bool) -> Placed | None:
        """Place as many of the first `size` rows as belong to one segment. None means that it is too early to tell.

        The rows after those are only looked at. `final` says that no more will come.
        """
        self._follow(choice, ahead)
        printed = self._read(ahead[:size])
        if not (self._has_counter or self._stepless.source) and printed.is_report.any():
            # Where the steps come from is decided at the first report.
            if first_report := int(printed.is_report.argmax()):
                printed = printed.head(first_report)
            elif not self._stepless.choose(self._read(ahead), final):
                return None

        while True:
            draft = self._draft(printed)
            boundary = self._first_boundary(draft, final or size < len(ahead))
            if boundary is None:
                return self._commit(draft)
            if boundary.row > 0:
                return self._commit(self._draft(printed.head(boundary.row)))
            if not boundary.is_certain:
                return None
            # The fall of the counter is explained now, and must not open a new epoch as well.
            self._epochs = self._draft(printed.head(1)).epochs or self._epochs
            self._open_segment(self._restarts.following(draft.lines), self._restarts.is_another_loop(draft.lines))
            if not draft.lines.mask[0]:  # the bar is not this run's
                self._stepless.forget()
                if not self._stepless.choose(self._read(ahead), final):
                    return None

    @property
    def _has_counter(self) -> bool:
        return self._choice.counter not in (NO_COUNTER, EPOCH_COUNTER)

    @property
    def _is_counted(self) -> bool:
        return self._stepless.source is COUNTED

    def _follow(self, choice: Choice, rows: Rows) -> None:
        """Start afresh if other lines now give the steps. A new stage is a new segment, unless its steps run on."""
        before, self._choice = self._choice, choice
        if (choice.counter, choice.stand_in, choice.stage) == (before.counter, before.stand_in, before.stage):
            return
        self._epochs, self._restarts = Epochs(), Restarts()
        self._stepless.forget()
        runs_on = before.counter.name == choice.counter.name and rows[:1].counter(Counter.STEP)[0] > self._step
        if choice.stage != before.stage and not runs_on:
            self._open_segment(Restarts(), new_stage=True)
        elif before.stand_in:
            self._step = math.nan

    def _open_segment(self, restarts: Restarts, new_stage: bool) -> None:
        self.segment, self._restarts, self._step = self.segment + 1, restarts, math.nan
        self._repeats, self.new_stage = Repeats(), new_stage
        self._stepless.restart()
        self.position.restart()

    def _read(self, rows: Rows) -> Printed:
        choice, tables = self._choice, rows.catalogue.tables
        if loss := choice.candidates.get("loss"):
            is_report, losses = rows.column(tables.candidates[loss])
            is_report |= self._blank_reports(rows)
        elif choice.stand_in:
            columns = (tables.cell["series"] == rows.catalogue.series_id(choice.stand_in)).nonzero()[0]
            is_report, losses = rows.column(columns.tolist())
            is_report &= rows.of("validation") == choice.only_validation
            is_report |= self._numbered_alike(rows) & self._has_counter
        else:
            is_report, losses = np.zeros(len(rows), bool), np.full(len(rows), np.nan)
        return self._reader.read(rows, is_report, losses, has_labels=choice.counter != BARE_COUNTER)

    def _blank_reports(self, rows: Rows) -> Flags:
        """The reports whose loss is an empty cell. The run moves on with them."""
        is_blank = rows.that(has_blanks)
        readings, numbers = rows.catalogue.readings, set(rows.readings[is_blank].tolist())
        for number in numbers:
            if not self._choice.is_blank_report(readings[number]):
                is_blank = is_blank & (rows.readings != number)
        return is_blank

    def _numbered_alike(self, rows: Rows) -> Flags:
        """The rows with metrics that have the reports' counter, and are of their phase."""
        same_counter = rows.of("counter") == rows.catalogue.counter_ids[self._choice.counter]
        is_metric_line = rows.of("metrics") | rows.that(has_blanks)
        return same_counter & is_metric_line & (rows.of("validation") == self._choice.only_validation)

    def _draft(self, printed: Printed) -> _Draft:
        """Changes no state, as the rows may yet be cut short at a restart."""
        if self._has_counter:
            lines = StepLines.among(printed, self._numbered_alike(printed.rows) & ~np.isnan(printed.counters))
            may_be_local = not self._choice.is_global
        else:
            lines = self._stepless.step_lines(printed)
            may_be_local = not (self._is_counted or self._stepless.fractional)
        steps, epochs = lines.counters, self._epochs.fork() if may_be_local else None
        if epochs and len(lines):
            steps = epochs.unwrap(lines, self._restarts.trend, self._restarts.interruptions(lines))
        return _Draft(lines, self._restarts.without_stale(lines, steps), epochs)

    def _first_boundary(self, draft: _Draft, final: bool) -> Boundary | None:
        boundary = self._restarts.find(draft.lines, draft.steps, self._is_counted, final)
        printed = draft.lines.printed
        row = None if self._has_counter else self._stepless.new_run(printed, self._repeats.of_other_ranks(printed))
        return boundary if row is None or (boundary and boundary.row <= row) else Boundary(row, is_certain=True)

    def _commit(self, draft: _Draft) -> Placed:
        """Move the run on, and extend the steps of the step lines to the rows between them."""
        lines, printed = draft.lines, draft.lines.printed
        rows, source = printed.rows, None if self._has_counter else self._stepless.source
        highest = self._restarts.advance(lines, draft.steps)
        is_late = draft.steps < highest
        if self._is_counted:  # a stray line above may have named an old epoch
            is_late &= ~np.isnan(printed.own_epochs[lines.at])
        after_late = lines.carried(is_late, self._late) > 0
        unwrapped = lines.carried(draft.steps != lines.counters, self._unwrapped) > 0
        run_steps = lines.carried(highest, self._step)

        repeated = after_late & (printed.is_report | rows.of("loose"))
        if source:
            places = printed.own_epochs if self._is_counted else run_steps
            repeated |= self._repeats.among_stepless(printed, places, self._is_counted)
        if self._is_counted:
            run_steps = self._count(printed, printed.is_report & ~repeated)
        self.position.update(
            lines.select(~is_late) if is_late.any() else lines, run_steps, draft.epochs, self._is_counted
        )
        self._reader.advance(printed)
        self._epochs, self._step = draft.epochs or self._epochs, run_steps.item(-1)
        self._late, self._unwrapped = after_late.item(-1), unwrapped.item(-1)
        run_steps = np.where(np.isnan(run_steps), self._stepless.watch(printed, repeated), run_steps)
        if not (self._choice.counter or self._stepless.source):  # results below an epoch's title, and no loss so far
            run_steps = np.where(np.isnan(run_steps) & rows.of("loose"), printed.epochs.clip(0, LAST_STEP), run_steps)

        own_steps = self._own_steps(draft, run_steps, unwrapped)
        borrowed = np.isnan(own_steps)
        return Placed(
            rows,
            steps=np.where(borrowed, run_steps, own_steps),
            run_steps=run_steps,
            is_step_line=lines.mask,
            is_report=printed.is_report,
            borrowed=borrowed,
            repeated=repeated,
            another=self._repeats.further_reports(printed, own_steps, ~repeated & ~borrowed),
            under_bar=borrowed & rows.of("metrics") & ~rows.of("bar") & bool(source and source.bar),
            counted=np.full(len(rows), self._is_counted and not self.schedule),
        )

    def _count(self, printed: Printed, is_new: Flags) -> Floats:
        if self.schedule:
            return self.schedule.steps(printed, is_new, self._step)
        return count(np.full(len(is_new), np.nan) if self._stepless.fractional else printed.epochs, is_new, self._step)

    def _own_steps(self, draft: _Draft, run_steps: Floats, unwrapped: Flags) -> Floats:
        """The step that each row itself gives, or NaN. A counter is believed if it counts what the run's does."""
        printed, at = draft.lines.printed, draft.lines.at
        rows, counters = printed.rows, printed.counters
        validation, whole_epochs = rows.of("validation"), rows.of("whole_epochs")
        if not (self._choice.counter or self._stepless.source):  # only evaluations so far
            believed = validation & ~rows.that(_counts_batches)
            counters = np.where(whole_epochs & np.isnan(counters), printed.own_epochs.clip(0, LAST_STEP), counters)
        elif self._has_counter and self._choice.counter not in (BAR_COUNTER, BATCH_COUNTER):
            believed = ~unwrapped & ~rows.that(_counts_batches)
            believed &= ~rows.that(is_numbered_by_label) | (self._choice.counter == BARE_COUNTER)
            believed &= ~(validation & whole_epochs & (counters < run_steps))  # it counts its own batches
        else:
            believed = np.zeros(len(rows), bool)
        steps = np.where(believed | rows.of("is_global"), counters, np.nan)
        steps[at] = draft.steps if self._has_counter else np.nan
        if self._is_counted and self.schedule:
            steps = np.where(validation, self.schedule.evaluation_steps(printed, run_steps), steps)
        return steps
