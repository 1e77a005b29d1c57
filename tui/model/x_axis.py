"""Where a step falls on a chart, and how the x axis is labelled."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ...series import Floats, Ints
from ...series.formatting import compact, rough_duration

Ticks = list[tuple[float, str]]  # a position from 0 to 1, and its label

_PAUSE = 5  # times the usual time from one point to the next
_VISIBLE_SHARE = 0.02  # of the axis
_ROUND_TIMES = [1, 5, 15, 30, 60, 300, 900, 1800]  # seconds between labels
_ROUND_TIMES += [3600 * hours for hours in (1, 3, 6, 12, 24, 48, 7 * 24, 30 * 24)]


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [index * step for index in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def _round_values(low: float, high: float, most: int, steps: Sequence[float] = (), least: float = 0) -> list[float]:
    """The most closely spaced round numbers in a range, but no more than `most`. By default, 1, 2 or 5 apart."""
    power = 10.0 ** math.floor(math.log10(max((high - low) / (most + 1), least)))
    spacings = [*steps, *(power * factor for factor in (1, 2, 5, 10, 20))]
    return next(
        values
        for step in spacings
        if (high - low) / step <= most + 1 and len(values := _multiples(low, high, step)) <= most
    )


class Measure(Struct, frozen=True):
    """Something that grows with the step, and can stand in for it along the x axis."""

    unit: str  # one of x_units.UNITS
    steps: Floats
    amounts: Floats

    def at(self, steps: Floats | float) -> Floats:
        return np.asarray(np.interp(steps, self.steps, self.amounts))

    def step_at(self, amount: float) -> int:
        return round(float(np.interp(amount, self.amounts, self.steps)))

    @property
    def is_time(self) -> bool:
        return self.unit.endswith("time")

    def label(self, amount: float, digits: int = 10) -> str:
        return rough_duration(amount) if self.is_time and amount else compact(amount, digits)


class XScale(Struct, frozen=True):
    """The steps in view, both ends included."""

    start: int
    stop: int
    measure: Measure | None = None
    zoomed: bool = False  # they are only a part of the run

    def _amounts(self, steps: Floats) -> Floats:
        return self.measure.at(steps) if self.measure else steps

    def _limits(self) -> tuple[float, float]:
        low, high = self._amounts(np.array([self.start, self.stop], float)).tolist()
        margin = max(1, abs(low) * 1e-9)  # for a single step, which goes in the middle
        return (low, high) if high > low else (low - margin, high + margin)

    def position(self, steps: Ints | Floats | list[int]) -> Floats:
        low, high = self._limits()
        return (self._amounts(np.asarray(steps, float)) - low) / (high - low)

    def columns(self, steps: Ints | list[int], width: int) -> list[int]:
        """The cell that holds each step's dot. Cells are two dots wide."""
        return (np.rint(np.clip(self.position(steps), 0, 1) * (2 * width - 1)).astype(int) // 2).tolist()

    def step_at(self, position: float) -> int:
        low, high = self._limits()
        amount = low + position * (high - low)
        return min(max(self.measure.step_at(amount) if self.measure else round(amount), self.start), self.stop)

    def pauses(self, steps: Floats) -> Ints:
        """On an axis of clock time, the indices of the steps that come after a pause wide enough to see."""
        if not self.measure or self.measure.unit != "time":
            return np.empty(0, np.int64)
        gaps = np.diff(self.position(steps))
        usual = np.sort(gaps[gaps > 0])
        if not len(usual):
            return np.empty(0, np.int64)
        return np.flatnonzero(gaps > max(_PAUSE * usual[len(usual) // 2], _VISIBLE_SHARE)) + 1

    def __contains__(self, step: int | None) -> bool:
        return step is not None and self.start <= step <= self.stop

    def ticks(self, count: int) -> Ticks:
        if self.start == self.stop and not self.measure:
            return [(0.5, f"{self.start:,}")]
        low, high = self._limits()
        timed = self.measure and self.measure.is_time
        fractions = self.measure and self.measure.unit == "epoch"
        values = _round_values(low, high, count, _ROUND_TIMES if timed else (), least=1e-3 if fractions else 1)
        thousands = all(value % 1000 == 0 for value in values)
        label = self.measure.label if self.measure else compact if thousands else "{:,.0f}".format
        return [((value - low) / (high - low), label(value)) for value in values]
