"""The cursor, zoom and axis settings that every full-size chart shares."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from ...series import Trace
from ..grid.area import Area, dotted
from ..grid.keys import HORIZONTAL, VERTICAL, Key, KeyGroup, pair
from ..grid.prompt import Prompt
from ..model.session import Session
from ..model.typed import parse_duration, parse_number, parse_range
from ..model.x_axis import Measure, XScale
from ..model.x_units import STEP, UNITS
from ..model.y_axis import Look
from ..parts.chart import GUTTER, Chart
from ..parts.series_chart import span_of
from .base import View

_SMOOTHING = {0.0: "", 0.04: "light smoothing", 0.15: "heavy smoothing"}
_FEWEST_STEPS = 8

CHART_KEYS = KeyGroup(
    "Charts",
    Key("← → h l", "move_cursor", "Move the cursor", "cursor", HORIZONTAL),
    Key("+ -", "zoom", "Zoom in and out around the cursor", "zoom", pair("- _", "+ =")),
    Key("s", "next_smoothing", "Smoothing: light, heavy, none", "smooth"),
    Key("y", "toggle_log", "Log axis", "log y"),
    Key("Y", "set_range", "Set the y range by hand", "y range"),
    Key("z", "toggle_opening", "Fit y to all but the first fifth", "skip start"),
    Key("r", "reset", "Show the whole run, and follow it", "reset"),
    Key("o", "toggle_outliers", "Fit the outliers in, or clip them", "outliers"),
    Key("x", "next_measure", "x as step, time, tokens or epoch", "x axis"),
    Key("↑ ↓ k j", "move", "Another metric; in Compare, a job", presses=VERTICAL),
    Key("< >", "pan", "Pan; also pgup and pgdn", presses=pair("< pageup shift+left", "> pagedown shift+right")),
    Key("home end", "jump", "First and last step", presses=pair("home", "end")),
    Key("g", "go_to", "Go to a step"),
)


class ChartView(View):
    """A view with a cursor on the x axis. A subclass says what is plotted, and calls `fit` from its `update`."""

    keys: ClassVar = (CHART_KEYS,)

    def __init__(self, session: Session, job_id: int | None = None) -> None:
        super().__init__(session, job_id)
        self.look = Look()
        self.unit = STEP
        self._cursor: int | None = None  # None until the user moves it
        self._span: int | None = None  # None shows the whole run
        self._start = 0
        self._width = 1  # of the plot, in cells
        self.buckets = 1  # how many a trace needs to fill the plot

    @abstractmethod
    def traces(self, x: XScale | None) -> list[Trace]:
        """What the cursor moves along, over the steps of `x` or the whole run."""

    @abstractmethod
    def measure(self, unit: str) -> Measure | None: ...

    def fit(self, inside: Area) -> None:
        """Take the size of the area in which the chart will be drawn."""
        self._width = max(inside.width - GUTTER, 1)
        self.buckets = 2 * inside.width

    @property
    def cursor(self) -> int:
        return self.resting_cursor() if self._cursor is None else self._cursor

    def resting_cursor(self) -> int:
        """Where the cursor is until the user moves it: on the newest step."""
        return max((int(trace.last_steps[-1]) for trace in self.traces(None) if len(trace)), default=0)

    @property
    def x(self) -> XScale:
        """The steps in view, which always include the cursor."""
        run = span_of(self.traces(None))
        start, stop = run.start, run.stop
        if self._span is not None and self._span < stop - start:
            cursor = self.cursor
            start = max(min(max(self._start, cursor - self._span), cursor, stop - self._span), start)
            stop = start + self._span
        return XScale(start, stop, self.measure(self.unit), zoomed=stop - start < run.stop - run.start)

    def show(self, step: int, span: int | None = None) -> None:
        """Put the cursor on a step, in the middle of so many."""
        run = span_of(self.traces(None))
        self._cursor, self._span = min(max(step, run.start), run.stop), span
        self._start = self._cursor - (span or 0) // 2

    def _stops(self, x: XScale) -> list[int]:
        """The steps in view whose values are known exactly."""
        ends = [end for trace in self.traces(x) for end in (trace.first_steps, trace.last_steps[-1:])]
        return [step for step in np.unique(np.concatenate(ends)).tolist() if step in x] if ends else []

    def move_cursor(self, direction: int) -> None:
        """To the nearest point in another column. At the edge, the chart pans."""
        x, cursor = self.x, self.cursor
        for shift in (0, direction * max((x.stop - x.start) // 4, 1)):
            self._start = x.start + shift
            moved = self.x
            stops = self._stops(moved)
            here, *columns = moved.columns([cursor, *stops], self._width)
            ahead = [step for step, column in zip(stops, columns, strict=True) if (column - here) * direction > 0]
            if ahead:
                self._cursor = ahead[0 if direction > 0 else -1]
                return
        self._cursor = self.x.stop if direction > 0 else self.x.start

    def _snap(self, step: int) -> None:
        self._cursor = min(self._stops(self.x), key=lambda stop: abs(stop - step), default=step)

    def zoom(self, direction: int) -> None:
        x = self.x
        span = max(x.stop - x.start, 1)
        self._span = max(span // 2, _FEWEST_STEPS) if direction > 0 else span * 2
        self._start = self.cursor - self._span // 2
        if direction < 0 and not self.x.zoomed:
            self._span = None

    def wheel(self, direction: int) -> None:
        self.zoom(-direction)

    def pan(self, direction: int) -> None:
        x = self.x
        self.show(self.cursor + direction * max((x.stop - x.start) // (2 if x.zoomed else 8), 1), self._span)
        self._snap(self.cursor)

    def jump(self, direction: int) -> None:
        """At the end, the cursor follows the run if that is where it rests."""
        run = span_of(self.traces(None))
        self._cursor = run.start if direction < 0 else None if self.resting_cursor() == run.stop else run.stop

    def place_of(self, amount: float) -> tuple[str, int]:
        """What a number typed at the prompt counts, and where on the axis that is."""
        return "step", round(amount)

    def go_to(self) -> None:
        def answered(text: str) -> None:
            amount = parse_duration(text) if unit.endswith("time") else parse_number(text)
            if amount is not None:
                self.show(self.place_of(amount)[1], self._span)
            elif text.strip():
                self.session.host.tell(f"{text!r} is not a place on the x axis. Type {example}.")

        unit = self.place_of(0)[0]
        example = "90s, 45m or 1.5h" if unit.endswith("time") else "a number such as 41200 or 41.2k"
        self.session.prompt = Prompt(f"go to {unit}", answered, example=example)

    def set_range(self) -> None:
        def answered(text: str) -> None:
            if limits := parse_range(text):
                self.look = replace(self.look, lowest=limits[0], highest=limits[1])
            else:
                self.session.host.tell(f"{text!r} is not a range. Type 2..3.5, or ..3.5, or nothing to fit the curve.")

        self.session.prompt = Prompt("y range", answered, self._range_words(), example="2..3.5, or ..3.5")

    def _range_words(self) -> str:
        limits = self.look.lowest, self.look.highest
        return "" if limits == (None, None) else "..".join("" if limit is None else f"{limit:g}" for limit in limits)

    def forget_range(self) -> None:
        """For when another metric is shown, whose values are of another size."""
        self.look = replace(self.look, lowest=None, highest=None)

    def show_all(self) -> None:
        self._cursor = self._span = None

    def reset(self) -> None:
        self.show_all()
        self.forget_range()

    def toggle_opening(self) -> None:
        self.look = replace(self.look, skip_opening=not self.look.skip_opening)

    def toggle_log(self) -> None:
        self.look = replace(self.look, log=not self.look.log)

    def toggle_outliers(self) -> None:
        self.look = replace(self.look, outliers=not self.look.outliers)

    def next_smoothing(self) -> None:
        self.look = replace(self.look, smoothing=next((s for s in _SMOOTHING if s > self.look.smoothing), 0.0))

    def units(self) -> list[str]:
        """What the x axis can count."""
        units = [STEP, *(unit for unit in UNITS[1:] if self.measure(unit))]
        return [unit for unit in units if unit != "training time" or "time" not in units]

    def next_measure(self) -> None:
        units = self.units()
        if len(units) == 1:
            self.session.host.tell("Another x axis needs timestamps, step times, a token count or epochs in the log.")
        self.unit = units[(units.index(self.unit) + 1) % len(units)] if self.unit in units else STEP

    def attach(self, chart: Chart) -> None:
        """Let a click on the chart place the cursor."""
        width = max(chart.plot.width, 1)
        chart.plot.on_click(lambda column: self._snap(chart.x.step_at((column + 0.5) / width)))

    def span_words(self, x: XScale) -> str:
        return f"{x.start:,}–{x.stop:,}"

    def draw_settings(self, row: Area, x: XScale) -> int:
        """On the right, whatever differs from the plain view of the whole run. Returns the column where it starts."""
        words = dotted(
            x.zoomed and self.span_words(x),
            x.measure and f"x: {self.unit}",
            self.look.log and "log y",
            _SMOOTHING[self.look.smoothing],
            self.look.outliers and "outliers",
            self.look.skip_opening and "start skipped",
            self._range_words() and f"y {self._range_words()}",
        )
        return row.right(0, (words, "accent"), " ")
