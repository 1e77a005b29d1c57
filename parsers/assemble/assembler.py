"""Rows in, batches out: everything that depends on the lines before and, briefly, after."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...series import Batch, Event, Facts, Nonfinite
from ...series.facts import UnreadLines
from ..catalogue import MOST_SERIES, Catalogue
from ..plan import Counter
from ..rows import Rows
from .blocks import Blocks
from .canonical import Claims, Owners
from .dedupe import Gatherer
from .forking import Forkable
from .implicit_steps import steps_under_bar
from .step_rows import Placed
from .step_time import DerivedStepTime
from .steps import Clock
from .time_split import Timing

# Each batch costs about 50 µs a series here and downstream, so while history loads, wait for this many cells.
_FULL_BATCH, _CELLS_A_SERIES = 100_000, 100
_LONGEST_WAIT = 100_000  # rows; past this, what was waiting for later lines is decided without them


class Assembler(Forkable):
    def __init__(self, catalogue: Catalogue) -> None:
        self.notes: tuple[str, ...] = ()
        self.unread: UnreadLines | None = None
        self._catalogue = catalogue
        self._blocks, self._claims, self._clock = Blocks(), Claims(), Clock()
        self._gatherer, self._timing, self._pace = Gatherer(), Timing(), DerivedStepTime()
        self._saved: tuple[Rows, ...] = ()
        self._saved_cells = 0
        self._waiting = Rows.empty(catalogue)  # for a step
        self._held: tuple[Placed, ...] = ()  # for the step to advance
        self._owners = Owners()  # of the held rows, as is the segment
        self._segment = 0
        self._restarted = False
        self._last_report = 0.0
        self._settings: dict[str, Any] = {}
        self._facts = Facts()
        self._overflow_messages = False

    @property
    def owners(self) -> Owners:
        return self._claims.owners

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._saved += (rows,)
            self._saved_cells += len(rows.values) + len(rows)

    @property
    def is_full(self) -> bool:
        return self._saved_cells >= max(_FULL_BATCH, _CELLS_A_SERIES * min(len(self._catalogue.names), 4000))

    def drain(self, final: bool = False) -> list[Batch]:
        """The batches that are certain; at the end of the input, all of them."""
        rows = self._waiting
        if self._saved:
            rows = Rows.join([rows, self._blocks.filter(Rows.join(self._saved))])
            self._saved, self._saved_cells = (), 0
        batches: list[Batch] = []
        start, reach = 0, len(rows)
        while start < len(rows):
            # Placing looks at every row it is offered, so where segments are short, offer few.
            offered = rows[start : start + reach]
            is_all = start + reach >= len(rows)
            placed = self._place(offered, final and is_all)
            if not placed and len(offered) > _LONGEST_WAIT:
                placed = self._place(offered, final=True)
            if not placed and is_all:
                break
            reach = 4 * (len(placed) + 64 if placed else reach)
            if not placed:
                continue
            if (self._claims.owners, self._clock.segment) != (self._owners, self._segment):
                batches += self._release(everything=True)
                if self._clock.segment != self._segment:
                    self._gatherer.restart()
                    self._restarted, self._last_report = True, 0.0
                if self._restarted or self._claims.owners.counter != self._owners.counter:
                    self._pace.forget_steps()
                self._owners, self._segment = self._claims.owners, self._clock.segment
            self._held += (placed,)
            start += len(placed)
        self._waiting = rows[start:]
        batches += self._release(final)
        facts = self._current_facts()
        if facts != self._facts or batches:
            self._facts = facts
            batches = [replace(batch, facts=facts) for batch in batches or [Batch(segment=self._segment)]]
        return batches

    def _current_facts(self) -> Facts:
        notes = self.notes
        if self._catalogue.full:
            notes += (f"metrics past the first {MOST_SERIES:,} names are not read",)
        facts = self._clock.position.facts(self._settings)
        return replace(facts, format=self._owners.format, notes=notes, unread=self.unread)

    def _place(self, rows: Rows, final: bool) -> Placed | None:
        """Place the rows up to the next change of owner, segment or process."""
        end = self._claims.settle(rows, final)
        if not end:
            return None
        noticed = rows[:end].noticed()
        turn = next((row for row, notice in noticed if notice.event and _is_turn(notice.event)), end)
        # The clock hears of a turn after the span, which may run on while no row has numbers: ranks die in thousands.
        numbered = rows.of("width")[turn + 1 : end] > 0
        end = turn + 1 + int(numbered.argmax()) if numbered.any() else end
        placed = self._clock.place(rows[:end], self._claims.owners, final or end < len(rows))
        for row, notice in noticed if placed else ():
            if placed and row < len(placed):
                self._settings = {**self._settings, **notice.settings}
                if notice.event and _is_turn(notice.event):
                    self._clock.note(notice.event)
        return placed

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
        steps, self._last_report = steps_under_bar(placed, end, self._last_report)
        return [self._batch(replace(placed[:end], steps=steps))] if end else []

    def _batch(self, placed: Placed) -> Batch:
        series, nonfinite = self._gatherer.gather(placed, self._owners)
        derived = self._timing.split(placed, self._owners)
        if "step_time" not in self._owners.claims:
            derived["step_time"] = self._pace.derive(placed)
        series |= {name: self._gatherer.follow(name, points) for name, points in derived.items() if len(points)}
        events = self._events(placed)
        return Batch(series, events, sorted(nonfinite + _implied_nans(placed), key=lambda nan: nan.line), self._segment)

    def _events(self, placed: Placed) -> list[Event]:
        rows = placed.rows
        events: list[tuple[int, Event]] = []
        if self._restarted:
            self._restarted = False
            step = _step(placed, 0)
            events.append((0, Event("restart", int(rows.lines[0]), step, f"the step went back to {step}")))
        first_message = 0 if self._overflow_messages else len(rows)
        for row, notice in rows.noticed():
            if event := notice.event:
                # Where reports are counted, a step that the trainer names is on another axis.
                step = _step(placed, row) if event.step is None or placed.counted[row] else event.step
                events.append((row, replace(event, line=int(rows.lines[row]), step=step)))
                if event.kind == "overflow":
                    self._overflow_messages, first_message = True, min(first_message, row)
        # A log with a message for each overflow would have them counted twice.
        skipped = rows.counter(Counter.SKIPPED)[:first_message].clip(max=1e9)
        for row in ((skipped > 0) & ~placed.repeated[:first_message]).nonzero()[0].tolist():
            count = int(skipped[row])
            text = f"{count} step{'s' * (count > 1)} skipped"
            events.append((row, Event("overflow", int(rows.lines[row]), _step(placed, row), text, count=count)))
        return [event for _, event in sorted(events, key=lambda entry: entry[0])]


def _is_turn(event: Event) -> bool:
    """After such an event, a step that goes back is a restart and not a late line."""
    return event.fatal or event.kind in ("launch", "finished", "oom")


def _step(placed: Placed, row: int) -> int | None:
    return None if math.isnan(placed.steps[row]) else int(placed.steps[row])


def _implied_nans(placed: Placed) -> list[Nonfinite]:
    """Megatron counts the skipped steps whose loss was NaN, and prints no loss at all when its mean is."""
    rows = placed.rows
    implied = (rows.counter(Counter.NAN_STEPS) > 0) | (rows.of("lacks_loss") & (rows.counter(Counter.SKIPPED) == 0))
    at = (implied & ~np.isnan(placed.steps)).nonzero()[0]
    return [Nonfinite("loss", math.nan, int(placed.steps[row]), int(rows.lines[row])) for row in at.tolist()]
