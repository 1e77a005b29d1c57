"""Step time for a log that does not print one, from its progress bar or its timestamps."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...series import Points
from ..plan import Counter
from ..rows import carry, shifted
from .forking import Forkable
from .step_rows import Placed

_DAY = 86_400
# Timestamps are often in whole seconds. Over this long an interval, that is an error of a tenth at most.
_SHORTEST_INTERVAL = 10


@dataclass
class DerivedStepTime(Forkable):
    _bar_pace: float = math.nan
    _step: float = math.nan
    _sample: tuple[float, float] = (math.nan, math.nan)  # the step and time of day that the next interval starts from

    def forget_steps(self) -> None:
        self._step, self._sample = math.nan, (math.nan, math.nan)

    def derive(self, placed: Placed) -> Points:
        rows = placed.rows
        with np.errstate(divide="ignore", over="ignore"):
            paces = np.fmin(rows.counter(Counter.PACE), 1 / rows.counter(Counter.RATE))
        timed = np.isfinite(paces) & ~rows.of("validation") & ~rows.of("nested")
        paces = carry(timed, paces, self._bar_pace)
        self._bar_pace = float(paces[-1])

        reports = (placed.has_loss & ~placed.repeated & ~np.isnan(placed.steps)).nonzero()[0]
        steps = placed.steps[reports]
        advances = ~(steps <= np.fmax.accumulate(shifted(steps, self._step)))
        reports, steps = reports[advances], steps[advances]
        if not len(reports):
            return Points(reports, steps, reports)
        self._step = float(steps[-1])
        values = paces[reports]

        parts = (Counter.HOUR, 3600), (Counter.MINUTE, 60), (Counter.SECOND, 1)
        times = sum(rows.counter(part)[reports].clip(0, _DAY) * seconds for part, seconds in parts)
        times = times + np.nan_to_num(rows.counter(Counter.MILLISECOND)[reports]) / 1000
        stamped = (np.isnan(values) & np.isfinite(times)).nonzero()[0]
        periods = times[stamped] // _SHORTEST_INTERVAL
        if len(samples := stamped[periods != shifted(periods, self._sample[1] // _SHORTEST_INTERVAL)]):
            elapsed = (times[samples] - shifted(times[samples], self._sample[1])) % _DAY
            # More than half a day is a clock that was set back, or ranks in different time zones.
            values[samples] = np.where(elapsed < _DAY / 2, elapsed, np.nan) / (
                steps[samples] - shifted(steps[samples], self._sample[0])
            )
            self._sample = float(steps[samples[-1]]), float(times[samples[-1]])
        return Points(steps.astype(np.int64), values, rows.lines[reports])[np.isfinite(values)]
