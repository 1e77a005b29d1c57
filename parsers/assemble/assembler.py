"""Rows in, batches out: everything that depends on the lines before and, briefly, after.

The rows pass through these stages, each of which may make them wait for later lines:

    AnnouncedEvaluations   marks the losses below a line such as "Testing..." that are not training's
    Twins                  names the second loss of a step by the words that tell it from the first
    Footers                moves a step that is printed below its values above them
    Evaluations            marks loops that only their length tells from training
    Blocks                 drops settings that look like metrics
    Chooser                picks the key that feeds `loss` and the other canonical series
    Clock                  gives each row its step and its segment
    Gatherer               makes series of them, less the repeats
"""

from __future__ import annotations

from typing import Any

from msgspec import field
from msgspec.structs import replace

from ...series import Batch, Facts
from ...series.facts import UnreadLines
from ..catalogue import MOST_SERIES, Catalogue
from ..rows import Rows
from .announced_evaluations import AnnouncedEvaluations
from .announcements import Announcements, implied_nans, is_turn
from .blocks import Blocks
from .canonical import Choice, Chooser, RunState
from .dedupe import Gatherer
from .evaluations import Evaluations
from .footers import Footers
from .forking import Forkable
from .placed import Placed
from .ranks import Ranks
from .step_time import DerivedStepTime
from .steps.bar_steps import BarSteps, ReportSchedule
from .steps.clock import Clock
from .steps.wipes import Redraws, Wipes
from .time_split import Timing
from .twins import Twins

# Each batch costs about 50 µs a series here and downstream, so while history loads, wait for this many cells.
_FULL_BATCH, _CELLS_A_SERIES = 100_000, 100
_CELLS_A_NOTICE = 100  # each becomes an event, and a restart a batch of its own, which take as much memory
_LONGEST_WAIT = 100_000  # rows; past this, what was waiting for later lines is decided without them


class Assembler(Forkable):
    """Gives the same points and events however the rows are divided among the calls."""

    _catalogue: Catalogue
    _clock: Clock
    _unordered: Rows  # waiting for a counter that is printed below them
    _unsorted: Rows  # waiting to be known as training or evaluation
    _unplaced: Rows  # waiting for a step
    notes: tuple[str, ...] = ()
    unread: UnreadLines | None = None
    _announced: AnnouncedEvaluations = field(default_factory=AnnouncedEvaluations)
    _twins: Twins = field(default_factory=Twins)
    _footers: Footers = field(default_factory=Footers)
    _evaluations: Evaluations = field(default_factory=Evaluations)
    _blocks: Blocks = field(default_factory=Blocks)
    _chooser: Chooser = field(default_factory=Chooser)
    _bar_steps: BarSteps = field(default_factory=BarSteps)
    _redraws: Redraws = field(default_factory=Redraws)
    _wipes: Wipes = field(default_factory=Wipes)
    _gatherer: Gatherer = field(default_factory=Gatherer)
    _ranks: Ranks = field(default_factory=Ranks)
    _announcements: Announcements = field(default_factory=Announcements)
    _timing: Timing = field(default_factory=Timing)
    _step_time: DerivedStepTime = field(default_factory=DerivedStepTime)
    _added: tuple[Rows, ...] = ()
    _added_cells: int = 0
    _held: tuple[Placed, ...] = ()  # waiting for the step to advance, as a bar may draw over them
    _held_choice: Choice = field(default_factory=Choice)
    _held_segment: int = 0
    _held_new_stage: bool = False
    _settings: dict[str, Any] = field(default_factory=dict)
    _facts: Facts = field(default_factory=Facts)

    @classmethod
    def of(cls, catalogue: Catalogue, report_steps: tuple[int, int] | None = None) -> Assembler:
        """`report_steps` are those in the facts of the file with the bar, for reports that have no steps here."""
        clock, no_rows = Clock(report_steps and ReportSchedule(*report_steps)), Rows.empty(catalogue)
        return cls(catalogue, clock, no_rows, no_rows, no_rows)

    @property
    def choice(self) -> Choice:
        return self._chooser.choice

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._added += (rows,)
            self._added_cells += len(rows.values) + len(rows) + _CELLS_A_NOTICE * int(rows.of("signatures").sum())

    @property
    def is_full(self) -> bool:
        return self._added_cells >= max(_FULL_BATCH, _CELLS_A_SERIES * min(len(self._catalogue.names), 4000))

    def drain(self, final: bool = False) -> list[Batch]:
        """The batches that are certain; at the end of the input, all of them."""
        batches = self._place_all(Rows.join([self._unplaced, self._take_added(final)]), final)
        batches += self._release(final)
        facts = self._current_facts()
        if facts != self._facts or batches:
            self._facts = facts
            # An earlier stage may have had its loss on another kind of line.
            batches = [replace(b, facts=replace(facts, loss_on_bar=b.facts.loss_on_bar)) for b in batches]
            batches = batches or [Batch(segment=self._held_segment, facts=facts)]
        return batches

    def _take_added(self, final: bool) -> Rows:
        """The new rows, through the stages that need no steps."""
        added = [self._twins.relabel(self._announced.relabel(Rows.join(self._added)))] if self._added else []
        rows = Rows.join([self._unordered, *added])
        self._added, self._added_cells = (), 0
        if len(rows):
            rows, self._unordered = self._footers.reorder(rows, final)
        if len(rows := Rows.join([self._unsorted, rows])):
            rows, self._unsorted = self._evaluations.relabel(rows, final or len(self._unsorted) > _LONGEST_WAIT)
        if not len(rows):
            return rows
        if not self.choice.candidates:
            self._wipes.follow(rows)
        return self._blocks.filter(self._redraws.mark(rows))

    def _place_all(self, rows: Rows, final: bool) -> list[Batch]:
        """Returns the batches that a new segment or a new choice has closed."""
        batches: list[Batch] = []
        start, reach = 0, len(rows)
        while start < len(rows):
            # Placing looks at every row it is offered, so where segments are short, offer few.
            offered = rows[start : start + reach]
            is_all = start + reach >= len(rows)
            placed = self._place(offered, final and is_all)
            if not placed and len(offered) > _LONGEST_WAIT:
                placed = self._place(offered, final=True)
            if placed:
                batches += self._hold(placed)
                start += len(placed)
            elif is_all:
                break
            reach = 4 * (len(placed) + 64 if placed else reach)
        self._unplaced = rows[start:]
        return batches

    def _place(self, rows: Rows, final: bool) -> Placed | None:
        """Place the rows up to the next change of choice, segment or process."""
        position = self._clock.position
        run = RunState(position.facts(self._settings).progress, self._clock.is_interrupted, position.passes)
        end = self._chooser.settle(rows, final, run)
        if not end:
            return None
        noticed = rows[:end].noticed()
        # Stop after a launch or a failure, which the clock must know of before the next step. Thousands of ranks may
        # fail at once, so go on for as long as the rows have no numbers.
        turn = next((row for row, notice in noticed if is_turn(notice.event)), end)
        has_numbers = rows.of("width")[turn + 1 : end] > 0
        end = turn + 1 + int(has_numbers.argmax()) if has_numbers.any() else end
        placed = self._clock.place(rows, end, self.choice, final)
        if placed:
            self._chooser.advance(placed.rows)
        for row, notice in noticed:
            if not placed or row >= len(placed):
                break
            if notice.settings:
                self._settings = {**self._settings, **notice.settings}
            if is_turn(notice.event):
                self._clock.note(notice.event)
        return placed

    def _hold(self, placed: Placed) -> list[Batch]:
        """One batch has one segment and one choice, so a change of either releases the rows before it."""
        batches = []
        if self._clock.segment != self._held_segment or not self.choice.extends(self._held_choice):
            batches = self._release(everything=True)
            restarted = self._clock.segment != self._held_segment
            if restarted:
                self._gatherer.restart()
                self._ranks, self._held_new_stage = Ranks(), self._clock.new_stage
                self._bar_steps, self._announcements.restarted = BarSteps(), True
            if restarted or self.choice.counter != self._held_choice.counter:
                self._step_time.forget_steps()
        self._held_choice, self._held_segment = self.choice, self._clock.segment
        self._held += (placed,)
        return batches

    def _release(self, everything: bool) -> list[Batch]:
        if not self._held:
            return []
        placed = Placed.join(self._held)
        end = len(placed)
        if not everything:
            provisional = (placed.redrawn | placed.under_bar) & (placed.run_steps == placed.run_steps[-1])
            if provisional.any() and end - provisional.argmax() < _LONGEST_WAIT:
                end = int(provisional.argmax())
        self._held = (placed[end:],) if end < len(placed) else ()
        return [self._batch(replace(placed[:end], steps=self._bar_steps.steps(placed, end)))] if end else []

    def _batch(self, placed: Placed) -> Batch:
        choice = self._held_choice
        series, nonfinite = self._gatherer.gather(placed, choice)
        derived = self._timing.split(placed, choice)
        if "step_time" not in choice.candidates:
            derived["step_time"] = self._step_time.derive(placed)
        series |= {name: self._gatherer.follow(name, points) for name, points in derived.items() if len(points)}
        nonfinite = sorted(nonfinite + implied_nans(placed), key=lambda nan: nan.line)
        events = self._announcements.events(placed)
        blanks, ranks = self._gatherer.blanks(placed, choice), self._ranks.news(placed, choice)
        segment, facts = self._held_segment, Facts(loss_on_bar=choice.has_loss_on_bar)
        return Batch(
            series, events, nonfinite, segment, facts, blanks=blanks, ranks=ranks, new_stage=self._held_new_stage
        )

    def _current_facts(self) -> Facts:
        notes = self.notes
        if self._catalogue.full:
            notes += (f"metrics past the first {MOST_SERIES:,} names are not read",)
        facts = self._clock.position.facts(self._settings)
        if self._bar_steps.latest > (facts.step or 0):  # the bar has not been drawn lately
            facts = replace(facts, step=int(self._bar_steps.latest))
        if self._clock.schedule and facts.axis == "report":
            facts = replace(facts, axis="step")
        if not self.choice.candidates:
            facts = replace(facts, report_steps=self._wipes.report_steps)
        facts = replace(facts, loss_on_bar=self._held_choice.has_loss_on_bar)
        return replace(facts, format=self._held_choice.format, notes=notes, unread=self.unread)
