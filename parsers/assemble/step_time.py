"""Step time for a log that does not print one, from its progress bar or its timestamps."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...series import Points
from ..plan import Counter
from ..rows import carry, shifted
from .forking import Forkable
from .placed import DAY, Placed, time_of_day

# Timestamps are often in whole seconds. Over this long an interval, that is an error of a tenth at most.
_SHORTEST_INTERVAL = 10


@dataclass
class DerivedStepTime(Forkable):
    """Gives a step time to each report, where a bar or the timestamps allow."""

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
        # A full bar that does not give the steps has timed something that is over, such as loading the data.
        is_over = (rows.counter(Counter.STEP) >= rows.counter(Counter.TOTAL)) & rows.of("bar") & ~placed.is_step_line
        paces = carry(timed, np.where(is_over, np.nan, paces), self._bar_pace)
        self._bar_pace = float(paces[-1])

        reports = (placed.is_report & ~placed.repeated & ~np.isnan(placed.steps)).nonzero()[0]
        steps = placed.steps[reports]
        advances = ~(steps <= np.fmax.accumulate(shifted(steps, self._step)))
        reports, steps = reports[advances], steps[advances]
        if not len(reports):
            return Points(reports, steps, reports)
        self._step = float(steps[-1])
        values = paces[reports]

        times = time_of_day(rows)[reports]
        stamped = (np.isnan(values) & np.isfinite(times)).nonzero()[0]
        periods = times[stamped] // _SHORTEST_INTERVAL
        if len(samples := stamped[periods != shifted(periods, self._sample[1] // _SHORTEST_INTERVAL)]):
            elapsed = (times[samples] - shifted(times[samples], self._sample[1])) % DAY
            # More than half a day is a clock that was set back, or ranks in different time zones.
            values[samples] = np.where(elapsed < DAY / 2, elapsed, np.nan) / (
                steps[samples] - shifted(steps[samples], self._sample[0])
            )
            self._sample = float(steps[samples[-1]]), float(times[samples[-1]])
        return Points(steps.astype(np.int64), values, rows.lines[reports])[np.isfinite(values)]
