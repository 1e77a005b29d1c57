"""Which values a chart shows, and how its y axis is labelled."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ...series import Floats, Trace
from ...series.formatting import compact
from ...series.roles import is_loss
from .curves import select

_LARGEST = 1e300  # leaves room to subtract one limit from another
_UNTRAINED_LOSS = 20  # above the cross-entropy of guessing among any real vocabulary
_LOG_RATIO = 50  # of the peak to the lowest value, beyond which the rest would have less than a row
_OPENING = 0.2  # the share of the steps in view that `skip_opening` leaves out
# The gaps that labels may be apart, each with how much more of the height it must put to use than a rounder one.
_ROUND_GAPS = {1: 1.0, 1.5: 1.3, 2: 1.0, 2.5: 1.1, 3: 1.25, 4: 1.2, 5: 1.0, 6: 1.3, 8: 1.3}
_FEW_LABELS_COST = 1.2  # four labels are worth a fifth of the height, as against two
_DOTS = 4  # in a row, one above the other
_LABELLED_DOT = 1  # counted from the row's bottom: this dot is at exactly the value of the row's label


class _Labelling(NamedTuple):
    """One way to put round labels on rows. They sort best first."""

    cost: float
    per_row: float  # how much the value rises from one row to the next
    bottom: int  # the bottom row's value, in rows
    spacing: int  # rows from one label to the next


class YScale(Struct, frozen=True):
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

    def value_at(self, position: float) -> float:
        """The value at a position from 0, the bottom, to 1."""
        amount = self.low + position * (self.high - self.low)
        return self.base ** min(amount, math.log(_LARGEST, self.base)) if self.base else amount

    def position(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return (self._exponents(values) - self.low) / (self.high - self.low)

    def labelled(self, rows: int) -> tuple[YScale, dict[int, str]]:
        """This scale, widened so that round values fall exactly on rows, and the labels by row from the top.

        A row is four dots tall. If labels went on whichever row their value fell in, a curve could run along a row
        whose label is almost a whole row away from its value.
        """
        has_round_values = not self.base or self.base == 2 or self.high - self.low >= 2
        best = min(self._labellings(rows), default=None) if has_round_values else None
        if best is None:
            return self, {rows - 1 - row: self._nearest_label(row, rows) for row in range(0, rows, 1 + rows // 5)}
        low = (best.bottom - _LABELLED_DOT / _DOTS) * best.per_row
        labels = {
            rows - 1 - row: self._label((best.bottom + row) * best.per_row)
            for row in range(-best.bottom % best.spacing, rows, best.spacing)
        }
        return YScale(low, low + (rows - 1 / _DOTS) * best.per_row, self.base), labels

    def _labellings(self, rows: int) -> Iterator[_Labelling]:
        """For each spacing of the labels, the narrowest round scales that hold the values."""
        closest = 1 if rows <= 4 else 2 if rows <= 18 else 3
        for spacing in range(closest, rows if self.base else min(rows, 4 + rows // 5)):
            least_gap = (self.high - self.low) / rows * spacing
            for gap, cost in self._gaps_from(least_gap, rows):
                per_row = gap / spacing
                bottom = math.floor(self.low / per_row + _LABELLED_DOT / _DOTS)
                top = bottom + rows - (_LABELLED_DOT + 1) / _DOTS
                labels = len(range(-bottom % spacing, rows, spacing))
                if top * per_row >= self.high and labels >= 2:
                    yield _Labelling(per_row * cost * (1 + _FEW_LABELS_COST / labels), per_row, bottom, spacing)

    def _gaps_from(self, least: float, rows: int) -> list[tuple[float, float]]:
        if self.base:  # whole powers
            return [(math.ceil(least * factor), 1.0) for factor in (1, 1.25, 1.5, 2)]
        power = 10.0 ** math.floor(math.log10(least))
        gaps = ((gap * scale, cost) for scale in (power, 10 * power) for gap, cost in _ROUND_GAPS.items())
        # A tall chart has enough spacings to choose from without the less round gaps.
        return [(gap, cost) for gap, cost in gaps if least <= gap <= 4 * least and (rows < 10 or cost < 1.2)]

    def _label(self, amount: float) -> str:
        if self.base == 2:
            return f"2^{round(amount)}"
        if self.base:
            return compact(10.0 ** round(amount)) if abs(amount) < 15 else f"1e{round(amount)}"
        return compact(amount)

    def _nearest_label(self, row: int, rows: int) -> str:
        """The shortest number that is within a dot of the middle of a row."""
        below, middle, above = (self.value_at((_DOTS * row + dot) / (_DOTS * rows - 1)) for dot in (0.5, 1.5, 2.5))
        digits = next((digits for digits in range(1, 9) if below <= float(f"{middle:.{digits}g}") <= above), 9)
        return compact(middle, digits)


class Look(Struct, frozen=True):
    """How the user wants a curve drawn."""

    log: bool = False
    smoothing: float = 0.0  # the width of the moving average, as a share of the chart's
    outliers: bool = False  # stretch the y axis to fit them
    skip_opening: bool = False  # fit the y axis to what comes after the first steep fall
    lowest: float | None = None  # limits that were set by hand
    highest: float | None = None

    def scale(self, name: str, traces: Sequence[Trace]) -> YScale:
        base = 10 if self.log else None
        if name == "loss_scale":  # it only ever doubles and halves
            base = None if self.log else 2
        if self.skip_opening:
            traces = _after_opening(traces)
        if self.outliers or self.log or base or self.highest is not None:
            values = np.concatenate([end for trace in traces for end in (trace.low, trace.high)])
        else:
            values = ordinary_runs([ordinary_values(name, trace) for trace in traces])
        if self.lowest is not None:
            values = np.append(values[values >= self.lowest], self.lowest)
        if self.highest is not None:
            values = np.append(values[values <= self.highest], self.highest)
        return YScale.fit(values, base)


def look_for_incident(name: str, trace: Trace) -> Look:
    """All of the values, on a log axis if the peak would otherwise flatten what led up to it."""
    known = np.isfinite(trace.low)
    if name == "loss_scale" or not known.any():
        return Look()
    low, high = trace.low[known], trace.high[known]
    return Look(log=bool(low.min() > 0 and high.max() / _LOG_RATIO > low.min()), outliers=True)


def _after_opening(traces: Sequence[Trace]) -> list[Trace]:
    steps = np.concatenate([trace.last_steps for trace in traces]).astype(float)
    start = steps.min() + _OPENING * np.ptp(steps) if len(steps) else 0
    return [select(trace, trace.first_steps >= start) for trace in traces]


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
    peaks = [float(np.abs(run).max(initial=0)) for run in runs]
    nonzero = sorted(peak for peak in peaks if peak)
    typical = nonzero[len(nonzero) // 2] if nonzero else 0
    kept = [run if peak / 2 <= typical else run[np.abs(run) <= typical] for run, peak in zip(runs, peaks, strict=True)]
    return np.concatenate(kept)
