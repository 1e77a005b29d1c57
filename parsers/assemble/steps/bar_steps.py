"""The steps of reports that are printed under a progress bar, which may lag behind them or run ahead."""

from __future__ import annotations

import math

import numpy as np
from msgspec import field

from ....series import Floats
from ...catalogue import Flags
from ...plan import Counter
from ...rows import LAST_STEP, carry, shifted
from ..forking import Forkable
from ..placed import Placed
from .implicit_steps import is_training_bar
from .step_lines import Printed
from .wipes import BufferedMessages

_EVERY_STEP_DRAWN = 5  # steps a second; tqdm draws ten frames a second at most
_ROUND_INTERVALS = (500, 100, 50, 10, 5)
_EPOCH_ROUNDING, _LEAST_EPOCHS_TO_MEASURE = 0.01, 0.1  # Trainer may print an epoch to two decimals
_REPORTS_AT_ONCE = 1024  # bounds the work that each jump in the epochs makes us repeat


class BarSteps(Forkable):
    """A bar that was cleared for a message is redrawn at once, so the frame after it has the true step.

    Reports may also come in bursts with no frame between them: from a buffered stdout, or in a capture that keeps few
    frames. Trainers report at a fixed interval, so a burst whose wipes are missing is spread over the steps since the
    last report.
    """

    latest: float = 0  # the step of the latest report
    _interval: float = math.nan
    _is_slow: bool = False  # the latest frame's bar draws every step
    _frames: tuple[float, float] = (math.nan, math.nan)  # the last two that had a message under them
    _buffered: BufferedMessages = field(default_factory=BufferedMessages)

    def steps(self, placed: Placed, end: int) -> Floats:
        """Of the first `end` rows. The rest are only looked at."""
        rows, is_frame = placed.rows, placed.is_step_line & placed.rows.of("bar")
        if not (rows.of("bar").any() or placed.under_bar.any()):
            return placed.steps[:end]
        is_slow = (
            carry(is_training_bar(rows), ~(rows.counter(Counter.RATE) > _EVERY_STEP_DRAWN), self._is_slow)[:end] > 0
        )
        self._is_slow = bool(is_slow[-1])
        under, frames = placed.under_bar[:end].nonzero()[0], is_frame.nonzero()[0]
        exact = self._buffered.steps(placed, end, under, frames)
        if not len(under):
            return placed.steps[:end]
        above = placed.run_steps[under]
        below = np.append(placed.run_steps[frames], np.nan)[frames.searchsorted(under)]
        # The frame above is the true one if the report is glued to it, or if only the redraw is missing.
        is_on_the_beat = (above % 5 == 0) & (above > 0) & ~self._follows_at_once(above)
        trusts_above = rows.of("glued")[under] | (is_slow[under] & (below == above + 1) & is_on_the_beat)
        steps = placed.steps[:end].copy()
        steps[under] = np.where(np.isnan(exact), np.where(trusts_above, above, np.fmax(below, above)), exact)
        is_report = (placed.is_report & ~placed.repeated)[under]
        # A burst is a stretch of rows between the same two frames, with several reports among them.
        starts = ((above != shifted(above, math.nan)) | (np.diff(steps[under], prepend=0) != 0)).nonzero()[0]
        sizes, stops = np.add.reduceat(is_report.astype(int), starts), np.append(starts[1:], len(under))
        done = 0
        for start, stop in zip(starts[sizes > 1].tolist(), stops[sizes > 1].tolist(), strict=True):
            self._follow(steps[under[done:start]][is_report[done:start]])
            burst, done = under[start:stop], start
            frame, reports = steps.item(burst[0]), is_report[start:stop]
            if not self.latest and (earlier := _reports_before(rows.counter(Counter.EPOCH)[burst][reports])):
                self.latest = earlier * _likely_interval(frame, earlier + int(reports.sum()))
            steps[burst] = self._spread(frame, reports, math.isnan(below[start]))
        self._follow(steps[under[done:]][is_report[done:]])
        return steps

    def _follows_at_once(self, above: Floats) -> Flags:
        """Whether the frame before had a message too. With one at every step, a round number shows nothing."""
        before = shifted(above, self._frames[1])
        earlier = carry(above != before, before, self._frames[0])
        self._frames = earlier.item(-1), above.item(-1)
        return earlier == above - 1

    def _spread(self, frame: float, is_report: Flags, is_last_frame: bool) -> Floats:
        """The steps of one burst, which came at this frame. The rows between its reports go with the one before."""
        interval = _likely_interval(frame - self.latest, int(is_report.sum()))
        if is_last_frame and interval < self._interval / 2:  # the bar is no longer being drawn
            interval = self._interval
        if interval < 1:
            return np.full(len(is_report), max(frame, self.latest))
        # The report before may be off the beat: Trainer's first, or one that took the step of a late frame.
        start = self.latest - self.latest % interval if self.latest % 5 else self.latest
        return (start + interval * is_report.cumsum()).clip(self.latest)

    def _follow(self, reports: Floats) -> None:
        for step in reports[-2:].tolist():
            self.latest, self._interval = step, step - self.latest


def _likely_interval(steps: float, reports: int) -> float:
    """The roundest interval that gives so many reports in so many steps, unless one gives them exactly."""
    longest = steps // reports
    rounder = (longest - longest % unit for unit in _ROUND_INTERVALS if steps % reports)
    return next((interval for interval in rounder if interval * (reports + 1) > steps), longest)


def _reports_before(epochs: Floats) -> int:
    """How many reports a resumed run had made before those with these fractional epochs."""
    span = epochs.item(-1) - epochs.item(0)
    if not span >= _LEAST_EPOCHS_TO_MEASURE:
        return 0
    earlier = min(epochs.item(0) * (len(epochs) - 1) / span - 1, LAST_STEP)
    return round(earlier) if earlier > 1 and epochs[0] > _EPOCH_ROUNDING else 0


class ReportSchedule(Forkable):
    """Steps for reports whose bar is in another file, which has shown when they come."""

    first: int
    interval: int
    _step: float = math.nan  # of the latest report
    _epoch: float = math.nan
    _ratios: Floats = field(
        default_factory=lambda: np.zeros(0)
    )  # steps to an epoch, as known at each of the latest rows

    def steps(self, printed: Printed, is_report: Flags, before: float) -> Floats:
        """The run's step at each row. Each report is one interval on, unless its epoch says otherwise."""
        ratio = self._step / self._epoch if self._epoch > 0 else math.nan
        epochs = printed.own_epochs[is_report]
        steps = np.zeros(len(epochs))
        done = 0
        while done < len(epochs):
            found = self._up_to_a_jump(epochs[done : done + _REPORTS_AT_ONCE])
            steps[done : done + len(found)] = found
            done += len(found)
            self._step, self._epoch = found.item(-1), epochs.item(done - 1)
        by_row = np.zeros((2, len(is_report)))
        by_row[:, is_report] = steps, steps / np.where(epochs > 0, epochs, np.nan)
        self._ratios = carry(is_report, by_row[1], ratio)
        return np.fmax.accumulate(np.fmax(carry(is_report, by_row[0], before), before))

    def evaluation_steps(self, printed: Printed, run_steps: Floats) -> Floats:
        """Of the rows just given to `steps`. An evaluation comes between the last report and the next."""
        return np.round(printed.own_epochs * self._ratios).clip(run_steps, run_steps + self.interval - 1)

    def _up_to_a_jump(self, epochs: Floats) -> Floats:
        """The steps of these reports, up to the first that is out of turn: after a resume, or after lost lines."""
        if math.isnan(self._step):
            return np.array([float(self.first)])
        steps = (np.arange(len(epochs), dtype=np.float64) + self._step // self.interval + 1) * self.interval
        epochs_before = shifted(epochs, self._epoch)
        with np.errstate(all="ignore"):
            implied = epochs * shifted(steps, self._step) / epochs_before
            doubt = implied * (_relative_error(epochs) + _relative_error(epochs_before)) + 0.75 * self.interval
        jumps = (np.abs(implied - steps) > doubt).nonzero()[0]
        if len(jumps):
            steps[jumps[0]] = max(round(implied.item(jumps[0]) / self.interval), 1) * self.interval
            return steps[: jumps[0] + 1]
        return steps


def _relative_error(epochs: Floats) -> Floats:
    """Trainer prints an epoch to two decimals or, lately, to four digits."""
    return np.where(np.round(epochs, 2) == epochs, 0.005 / epochs, 0.0005)
