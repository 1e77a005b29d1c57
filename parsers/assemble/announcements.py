"""The events of a stretch of rows: those that its lines announce, and those that their counters imply."""

from __future__ import annotations

import math
from typing import TypeGuard

import numpy as np
from msgspec.structs import replace

from ...series import Event, Nonfinite
from ..plan import Counter
from ..rows import Rows
from .forking import Forkable
from .placed import Placed


def is_turn(event: Event | None) -> TypeGuard[Event]:
    """Whether a process starts or ends here, so that the lines before say little about those after."""
    return event is not None and (event.fatal or event.kind in ("launch", "resume", "finished", "oom"))


def first_turn(rows: Rows) -> int | None:
    return next((row for row, notice in rows.noticed() if is_turn(notice.event)), None)


class Announcements(Forkable):
    """Gives each event its line and its step."""

    restarted: bool = False  # the next rows open a segment
    _step: int | None = None  # of the latest row
    _has_overflow_messages: bool = False

    def events(self, placed: Placed) -> list[Event]:
        rows = placed.rows
        events = [(0, self._restart(placed))] if self.restarted else []
        first_message = 0 if self._has_overflow_messages else len(rows)
        for row, notice in rows.noticed():
            if event := notice.event:
                # Where reports are counted, a step that the trainer names is on another axis.
                step = _step(placed, row) if event.step is None or placed.counted[row] else event.step
                events.append((row, replace(event, line=int(rows.lines[row]), step=step)))
                if event.kind == "overflow":
                    self._has_overflow_messages, first_message = True, min(first_message, row)
        # A log with a message for each overflow would have them counted twice.
        skipped = rows.counter(Counter.SKIPPED)[:first_message].clip(max=1e9)
        for row in ((skipped > 0) & ~placed.repeated[:first_message]).nonzero()[0].tolist():
            count = int(skipped[row])
            text = f"{count} step{'s' * (count > 1)} skipped"
            events.append((row, Event("overflow", int(rows.lines[row]), _step(placed, row), text, count=count)))
        self.restarted, self._step = False, _step(placed, -1)
        return [event for _, event in sorted(events, key=lambda entry: entry[0])]

    def _restart(self, placed: Placed) -> Event:
        step = _step(placed, 0)
        if step is None or self._step is None:
            text = "the run started again"
        else:
            text = f"the run resumed at step {step}" if step > self._step else f"the step went back to {step}"
        return Event("restart", int(placed.rows.lines[0]), step, text)


def _step(placed: Placed, row: int) -> int | None:
    return None if math.isnan(placed.steps[row]) else int(placed.steps[row])


def implied_nans(placed: Placed) -> list[Nonfinite]:
    """Megatron counts the skipped steps whose loss was NaN, and prints no loss at all when its mean is."""
    rows = placed.rows
    implied = (rows.counter(Counter.NAN_STEPS) > 0) | (rows.of("lacks_loss") & (rows.counter(Counter.SKIPPED) == 0))
    at = (implied & ~np.isnan(placed.steps)).nonzero()[0]
    return [Nonfinite("loss", math.nan, int(placed.steps[row]), int(rows.lines[row])) for row in at.tolist()]
