"""Where a step or a value falls on a chart, and how the axes are labelled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...series import Floats, Ints, Trace
from ...series.formatting import duration
from ...series.roles import is_loss

Ticks = list[tuple[float, str]]  # a position from 0 to 1, and its label

_LARGEST = 1e300  # leaves room to subtract one limit from another
_UNTRAINED_LOSS = 20  # above the cross-entropy of guessing among any real vocabulary
_ROUND_TIMES = (
    1,
    5,
    15,
    30,
    60,
    300,
    900,
    1800,
    3600,
    3 * 3600,
    6 * 3600,
    12 * 3600,
    *(days * 86400 for days in (1, 2, 7, 30)),
)


def compact(value: float, digits: int = 10) -> str:
    """A short label: 0.25, 1,200, 40k, 1.5M, 3e-4, 2e15."""
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-3:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{float(mantissa):.{digits}g}e{int(exponent)}"
    for unit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size >= max(unit, 1e4):
            return f"{float(f'{value / unit:.{digits}g}'):.10g}{suffix}"
    return f"{float(f'{value:.{digits}g}'):,.10g}"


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


@dataclass(frozen=True)
class Measure:
    """Something that grows with the step, and can stand in for it along the x axis."""

    unit: str  # "time" or "tokens"
    steps: Floats
    amounts: Floats

    def at(self, steps: Floats | float) -> Floats:
        return np.asarray(np.interp(steps, self.steps, self.amounts))

    def step_at(self, amount: float) -> int:
        return round(float(np.interp(amount, self.amounts, self.steps)))

    def label(self, amount: float, digits: int = 10) -> str:
        if self.unit != "time":
            return compact(amount, digits)
        return duration(amount).removesuffix(" 0s").removesuffix(" 0m").removesuffix(" 0h") if amount else "0"


@dataclass(frozen=True)
class XScale:
    """The steps in view, both ends included."""

    start: int
    stop: int
    measure: Measure | None = None
    zoomed: bool = False  # they are only a part of the run

    def _amounts(self, steps: Floats) -> Floats:
        return self.measure.at(steps) if self.measure else steps

    def _limits(self) -> tuple[float, float]:
        low, high = self._amounts(np.array([self.start, self.stop], float)).tolist()
        return (low, high) if high > low else (low - max(1, abs(low) * 1e-9), high + max(1, abs(low) * 1e-9))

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

    def matched(self, other: Measure) -> XScale:
        """Another job's steps over the same stretch of time or tokens."""
        low, high = self._limits()
        return XScale(other.step_at(low), other.step_at(high), other, self.zoomed)

    def __contains__(self, step: int | None) -> bool:
        return step is not None and self.start <= step <= self.stop

    def ticks(self, count: int) -> Ticks:
        if self.start == self.stop and not self.measure:
            return [(0.5, f"{self.start:,}")]
        low, high = self._limits()
        timed = self.measure and self.measure.unit == "time"
        values = _round_values(low, high, count, _ROUND_TIMES if timed else (), least=1)
        thousands = all(value % 1000 == 0 for value in values)
        label = self.measure.label if self.measure else compact if thousands else "{:,.0f}".format
        return [((value - low) / (high - low), label(value)) for value in values]


@dataclass(frozen=True)
class YScale:
    """The values in view. On a log axis, `low` and `high` are exponents of `base`."""

    low: float
    high: float
    base: int | None = None

    @staticmethod
    def fit(values: Floats, base: int | None = None) -> YScale:
        values = YScale(0, 1, base)._exponents(values)
        values = values[np.isfinite(values)]
        if not len(values):
            return YScale(0, 1, base)
        bound = math.log(_LARGEST, base) if base else _LARGEST
        low, high = np.clip([values.min(), values.max()], -bound, bound).tolist()
        # Changes beyond the fourth digit would need long labels, and would make a flat curve look wild.
        if high - low <= max(1e-3 if base else abs(low) * 1e-3, 1 / _LARGEST):
            margin = 1 if base or abs(low) < 1e9 / _LARGEST else abs(low) / (10 if high == low else 500)
            return YScale(low - margin, high + margin, base)
        return YScale(low, high, base)

    def _exponents(self, values: Floats) -> Floats:
        if not self.base:
            return values
        with np.errstate(all="ignore"):
            return np.log2(np.maximum(values, 0)) / math.log2(self.base)

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest value in view."""
        return (self.base**self.low, self.base**self.high) if self.base else (self.low, self.high)

    def position(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return (self._exponents(values) - self.low) / (self.high - self.low)

    def ticks(self, count: int) -> Ticks:
        """Up to `count` round values, or else the two limits."""
        span = self.high - self.low
        if self.base == 2 or (self.base and span >= 2):
            powers = _multiples(self.low, self.high, math.ceil(span / count))
            labels = [f"2^{n:.0f}" if self.base == 2 else compact(float(f"1e{n:.0f}")) for n in powers]
            return [((power - self.low) / span, label) for power, label in zip(powers, labels, strict=True)]
        low, high = self.limits
        values = _round_values(low, high, count) if high > low else []
        labels = [compact(value) for value in values]
        if len(values) < 2:
            values, labels = [low, high], [compact(low, 3), compact(high, 3)]
        return list(zip(self.position(np.array(values)).tolist(), labels, strict=True))


def ordinary_values(name: str, trace: Trace) -> Floats:
    """The extremes of a trace's buckets, without those so large that they would flatten the rest."""
    values = np.column_stack([trace.low, trace.high]).ravel()
    values = values[np.isfinite(values)]
    if not len(values):
        return values
    sizes = np.abs(values)
    sane = sizes
    if is_loss(name) or name == "grad_norm":
        # These never grow a thousandfold in health, so a blow-up is left out even when it fills most of the chart.
        sane = sizes[sizes / 1e3 <= max(sizes[0], 1)]
    typical = np.sort(sane)[int(0.9 * (len(sane) - 1) + 0.5)]
    # Up to eight times the typical size, the rest of the curve still has a row or two to move in.
    ordinary = sizes / 8 <= typical
    if is_loss(name) and sizes[:2].max() <= _UNTRAINED_LOSS:
        ordinary |= sizes <= sizes[:2].max()  # where a loss started from is no outlier, however far it has fallen
    return values[ordinary] if typical else values


def ordinary_runs(runs: list[Floats]) -> Floats:
    """The values of several runs together. One that has diverged may not flatten the median run."""
    peaks = [np.abs(run).max(initial=0) for run in runs]
    typical = np.sort([peak for peak in peaks if peak] or [0])[sum(map(bool, peaks)) // 2]
    kept = [run if peak / 2 <= typical else run[np.abs(run) <= typical] for run, peak in zip(runs, peaks, strict=True)]
    return np.concatenate(kept)
