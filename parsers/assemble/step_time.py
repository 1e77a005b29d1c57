"""Step time for a log that does not print one, from its progress bar or its timestamps."""

from __future__ import annotations

import math

import numpy as np

from ...series import Floats, Ints, Points
from ..plan import Counter
from ..rows import carry, shifted
from .forking import Forkable
from .placed import DAY, Placed, time_of_day

# The shortest interval to time, in seconds. With timestamps in whole seconds, ten leave an error of a tenth at most.
_COARSE_PERIOD, _FINE_PERIOD = 10, 1


class DerivedStepTime(Forkable):
    """Gives a step time to each report, where a bar or the timestamps allow."""

    _pace: float = math.nan
    _step: float = math.nan
    _time: float = math.nan  # of the latest report
    _sample: tuple[float, float] = (math.nan, math.nan)  # the step and time of day that the next interval starts from
    _is_fine: bool = False  # the timestamps have fractions of a second

    def forget_steps(self) -> None:
        self._step, self._time, self._sample = math.nan, math.nan, (math.nan, math.nan)

    def derive(self, placed: Placed) -> Points:
        paces = self._paces(placed)
        reports = (placed.is_report & ~placed.repeated & ~np.isnan(placed.steps)).nonzero()[0]
        steps = placed.steps[reports]
        advances = ~(steps <= np.fmax.accumulate(shifted(steps, self._step)))
        reports, steps = reports[advances], steps[advances]
        if not len(reports):
            return Points(reports, steps, reports)
        self._step = float(steps[-1])
        values, times = paces[reports], time_of_day(placed.rows)[reports]
        if len(stamped := (np.isnan(values) & np.isfinite(times)).nonzero()[0]):
            samples, seconds = self._from_timestamps(steps[stamped], times[stamped])
            values[stamped[samples]] = seconds
        return Points(steps.astype(np.int64), values, placed.rows.lines[reports])[np.isfinite(values)]

    def _paces(self, placed: Placed) -> Floats:
        """Seconds a step at each row, by the latest speed that the training loop printed."""
        rows = placed.rows
        with np.errstate(divide="ignore", over="ignore"):
            paces = np.fmin(rows.counter(Counter.PACE), 1 / rows.counter(Counter.RATE))
        of_training = (rows.of("bar") | rows.of("loose") | placed.is_report) & ~(
            rows.of("validation") | rows.of("nested")
        )
        # A full bar that does not give the steps has timed something that is over, such as loading the data.
        is_over = (rows.counter(Counter.STEP) >= rows.counter(Counter.TOTAL)) & rows.of("bar") & ~placed.is_step_line
        paces = carry(np.isfinite(paces) & of_training, np.where(is_over, np.nan, paces), self._pace)
        self._pace = float(paces[-1])
        return paces

    def _from_timestamps(self, steps: Floats, times: Floats) -> tuple[Ints, Floats]:
        """Which of these reports end an interval, and the seconds a step within each."""
        is_fine = np.maximum.accumulate(times % 1 != 0) | self._is_fine
        period = np.where(is_fine, _FINE_PERIOD, _COARSE_PERIOD)
        samples = (times // period != shifted(times, self._time) // period).nonzero()[0]
        self._time, self._is_fine = times.item(-1), is_fine.item(-1)
        if not len(samples):
            return samples, np.zeros(0)
        steps, times = steps[samples], times[samples]
        elapsed = (times - shifted(times, self._sample[1])) % DAY
        elapsed[elapsed > DAY / 2] = np.nan  # a clock that was set back, or ranks in different time zones
        seconds = elapsed / (steps - shifted(steps, self._sample[0]))
        self._sample = steps.item(-1), times.item(-1)
        return samples, seconds
