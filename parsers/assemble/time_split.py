"""The step-time split, from phase timers that nest and repeat one another."""

from __future__ import annotations

import math

import numpy as np
from msgspec import field

from ...series import Floats, Points
from ...series.roles import PHASE_SERIES
from ..plan import Reading, Timer
from ..rows import carry, shifted
from .canonical import Choice
from .forking import Forkable
from .placed import Placed

# Timers that add up to more than this many steps' time are sums over the steps since the last report.
_SUMMED = 1.5


class Timing(Forkable):
    """Turns the timers of each report into shares of the step."""

    _latest: dict[str, float] = field(default_factory=dict)  # by timer, as the lines of one report may arrive apart
    _step_time: float = math.nan
    _step: float = math.nan

    def split(self, placed: Placed, choice: Choice) -> dict[str, Points]:
        rows, tables = placed.rows, placed.rows.catalogue.tables
        printed = choice.candidates.get("step_time")
        step_times = (
            carry(*rows.column(tables.candidates[printed]), self._step_time) if printed else np.full(len(rows), np.nan)
        )
        self._step_time = float(step_times[-1])
        if not rows.that(_has_timers).any():
            return {}
        reports = rows.of("ends_timers") & ~placed.repeated
        timers: dict[str, tuple[Timer, Floats]] = {}
        for name, columns in tables.timers.items():
            values = carry(*rows.column(columns), self._latest.get(name, math.nan))
            self._latest[name] = float(values[-1])
            if (metric := tables.metrics[columns[0]]) and metric.timer:
                timers[name] = metric.timer, np.where(np.isfinite(values), values, np.nan)[reports]
        if not reports.any():
            return {}
        steps = np.nan_to_num(placed.run_steps[reports])
        intervals = steps - shifted(steps, self._step)
        self._step = float(steps[-1])
        with np.errstate(all="ignore"):
            shares = _shares(timers, step_times[reports], intervals)
        everything = Points(steps.astype(np.int64), steps, rows.lines[reports])
        series = {
            PHASE_SERIES[phase]: Points(everything.steps, share, everything.lines)[np.isfinite(share)]
            for phase, share in shares.items()
        }
        return {name: points for name, points in series.items() if len(points)}


def _has_timers(reading: Reading) -> bool:
    return any(metric.timer for metric in reading.metrics)


def _add(sums: dict[str, Floats], phase: str, values: Floats) -> None:
    held = sums.get(phase)
    sums[phase] = values if held is None else np.where(np.isnan(held), values, held + np.nan_to_num(values))


def _shares(timers: dict[str, tuple[Timer, Floats]], step_times: Floats, intervals: Floats) -> dict[str, Floats]:
    """Each phase in percent; NaN on the reports that lack it."""
    seconds: dict[str, Floats] = {}
    percents: dict[str, Floats] = {}
    nested: list[tuple[str, Floats]] = []
    for name in sorted(timers):
        timer, values = timers[name]
        if timer.unless in timers:
            values = np.where(np.isnan(timers[timer.unless][1]), values, np.nan)
        _add(percents if timer.percent else seconds, timer.phase, values)
        nested += [(timer.inside, values)] if timer.inside else []
    for parent, values in nested:
        if parent in seconds:
            seconds[parent] = (seconds[parent] - np.nan_to_num(values)).clip(0)

    nothing = np.full(len(step_times), np.nan)
    spent = np.nansum([nothing, *seconds.values()], axis=0)
    phases = np.isfinite([nothing, *seconds.values()]).sum(axis=0)
    whole = np.where(spent > _SUMMED * step_times, step_times * intervals, step_times)
    whole = np.where(phases > 1, np.fmax(whole, spent), np.maximum(step_times, spent))
    # Where the log gives a phase both ways, the two together give the length of the step.
    implied = 100 * seconds.get("forward", nothing) / percents.get("forward", nothing)
    whole = np.where(np.isfinite(implied), implied, whole)

    shares = {phase: 100 * values / whole for phase, values in seconds.items()}
    shares |= {phase: np.where(np.isnan(given), shares.get(phase, nothing), given) for phase, given in percents.items()}
    known = np.isfinite([nothing, *shares.values()])
    rest = np.where(known.any(axis=0), (100 - np.nansum([nothing, *shares.values()], axis=0)).clip(0), np.nan)
    only_data = (known.sum(axis=0) == 1) & np.isfinite(shares.get("data", nothing))
    _add(shares, "compute", np.where(only_data, rest, np.nan))
    _add(shares, "other", np.where(only_data, np.nan, rest))
    return shares
