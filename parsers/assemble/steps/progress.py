"""How far a run has come, from its counters and from what its settings declared."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ....series import Facts, Floats
from ....series.roles import is_loss
from ...plan import Counter, Reading
from ...rows import carry, shifted
from ..forking import Forkable
from .epochs import Epochs
from .implicit_steps import is_training_bar
from .step_lines import Printed, StepLines, last_known

_NAN = math.nan
_NOT_SURELY_DONE = 0.999  # a full bar that does not give the run's steps may have counted an epoch, or something else
_NO_LIMIT = 1e7  # epochs; Trainer says sys.maxsize


class _Extent(NamedTuple):
    """Where the run is, and where it will end."""

    step: float
    total: float
    done: float  # from 0 to 1


def has_any_loss(reading: Reading) -> bool:
    return any(is_loss(metric.name) for metric in reading.metrics)


def _whole(value: float) -> int | None:
    return int(value) if 0 <= value < 2**63 else None


class Position(Forkable):
    """The latest counters and totals. NaN stands for unknown throughout."""

    passes: int = 0  # how often the counter has started
    _bar: tuple[float, float] = (_NAN, _NAN)  # the latest that could be the training loop's, and its total
    _inner_total: float = _NAN  # of a bar that has filled and begun again, and so is not the whole run's
    _step: float = _NAN
    _counter: float = _NAN
    _total: float = _NAN
    _stride: float = _NAN
    _epoch: float = _NAN
    _epochs: float = _NAN
    _epochs_by_bar: float = _NAN
    _lowest_counter: float = math.inf
    _highest_counter: float = 0
    _lowest_epoch: float = math.inf
    _axis: str = "step"
    _in_epochs: bool = False  # the counter comes with an epoch
    _local: bool = False
    _continues: bool = False
    _is_bar: bool = False
    _summed_up: bool = False  # the summary of the last epoch has followed the last step

    def restart(self) -> None:
        """The next launch or stage may have another total, or none."""
        self._total, self._stride, self._counter, self._lowest_counter = _NAN, _NAN, _NAN, math.inf
        self._highest_counter, self._epochs_by_bar = 0, _NAN

    def update(self, lines: StepLines, run_steps: Floats, unwrapping: Epochs | None, counted: bool) -> None:
        """`lines` are those that were not late."""
        printed = lines.printed
        if counted:
            self._follow_bar_of_epochs(lines)
        self._follow_bars(printed)
        self._follow_epochs(lines, counted)
        self._local, self._continues = (unwrapping.local, unwrapping.continues) if unwrapping else (False, True)
        if unwrapping and unwrapping.local and unwrapping.first_epoch < self._lowest_epoch:
            self._lowest_epoch = unwrapping.first_epoch
        if not len(lines):
            return
        last = lines.at[-1]
        self._step = run_steps.item(last)
        if counted:
            self._axis = "epoch" if self._step == printed.epochs[last] else "report"
            return
        gaps = np.diff(lines.counters, prepend=self._counter)
        self.passes += len(gaps) - int(np.count_nonzero(gaps >= 0))
        self._stride = last_known(gaps[gaps > 0], self._stride)
        self._counter, self._total = lines.counters.item(-1), last_known(lines.totals, self._total)
        if unwrapping and unwrapping.declared_length > 0:
            self._total = last_known(lines.totals, unwrapping.declared_length)
        self._lowest_counter = min(self._lowest_counter, float(lines.counters.min()))
        self._highest_counter = max(self._highest_counter, float(lines.counters.max()))
        self._axis, self._is_bar = "step", bool(printed.rows.of("bar")[last])
        self._in_epochs = not (printed.rows.of("is_global")[last] or math.isnan(printed.epochs[last]))

    def _follow_bar_of_epochs(self, lines: StepLines) -> None:
        """An unfinished bar that keeps pace with the reports' epochs gives their number."""
        printed = lines.printed
        is_frame = is_training_bar(printed.rows) & (printed.totals > 0)
        counts = carry(is_frame, printed.counters, self._bar[0])[lines.at]
        totals = carry(is_frame, printed.totals, self._bar[1])[lines.at]
        keeps_pace = (lines.epochs >= counts) & (lines.epochs <= counts + 1) & (counts < totals)
        self._epochs_by_bar = last_known(totals[keeps_pace], self._epochs_by_bar)

    def _follow_bars(self, printed: Printed) -> None:
        rows = printed.rows
        is_plain = rows.of("bar") & ~rows.of("nested") & ~rows.of("validation")
        has_total = is_plain & (printed.totals > 0)
        if has_total.any():
            counts, totals = printed.counters[has_total], printed.totals[has_total]
            was_full = (shifted(counts, self._bar[0]) == totals) & (shifted(totals, self._bar[1]) == totals)
            self._inner_total = last_known(totals[was_full & (counts == 0)], self._inner_total)
            last = has_total.nonzero()[0][-1]
            is_training = is_training_bar(rows[last : last + 1]).item()
            self._bar = (printed.counters.item(last), printed.totals.item(last)) if is_training else (_NAN, _NAN)
        # Events take their step from any bar, so the step of an earlier one would look like progress after them.
        if is_plain.any() and not has_total[is_plain][-1]:
            self._bar = (_NAN, self._bar[1])

    def _follow_epochs(self, lines: StepLines, counted: bool) -> None:
        printed, rows = lines.printed, lines.printed.rows
        is_whole, own, totals = rows.of("whole_epochs"), printed.own_epochs, rows.counter(Counter.EPOCHS)
        self._epochs = last_known(totals, self._epochs)
        # An evaluation before training may be called epoch 0, though training counts from 1.
        of_training = is_whole & (printed.is_report | ~rows.of("validation"))
        named = np.where(of_training | lines.mask, printed.epochs, np.nan)
        self._lowest_epoch = float(np.fmin.reduce(named, initial=self._lowest_epoch))
        fractions = np.where(is_whole | (rows.of("validation") & ~printed.is_report), np.nan, own)
        self._epoch = last_known(
            np.where(lines.mask & ~np.isnan(printed.epochs), printed.epochs, fractions), self._epoch
        )
        is_summary = rows.that(has_any_loss) & np.isnan(printed.counters) & is_whole & ~lines.mask
        if len(latest := (lines.mask | is_summary).nonzero()[0][-1:]):
            self._summed_up = bool((is_summary[latest] & (own[latest] == totals[latest])).item()) and not counted

    def facts(self, settings: Mapping[str, Any]) -> Facts:
        declared = float(settings.get("total_steps", _NAN))
        epochs = self._epochs if self._epochs > 0 else float(settings.get("total_epochs", _NAN))
        if self._axis == "epoch" and not self._epochs > 0 and self._epochs_by_bar > 0:
            epochs = self._epochs_by_bar
        if self._epoch >= epochs + 1 and not self._epochs > 0:  # the setting was of something else
            epochs = _NAN
        if self._lowest_epoch == 0 and self._epoch == epochs:  # "Epoch 0/24" to "Epoch 24/24"
            epochs += 1
        if math.isnan(self._step):
            step, total, done = self._by_bar(declared)
        elif self._axis != "step":
            step, total, done = self._by_epochs(declared, epochs)
        elif (self._local or (self._in_epochs and not self._continues)) and self._total != declared:
            step, total, done = self._by_batches(declared, epochs)
        else:
            step, total, done = self._by_steps(declared)
        return Facts(
            axis="batch" if self._axis == "step" and self._local else self._axis,
            step=_whole(step),
            total_steps=_whole(total),
            epoch=self._epoch if math.isfinite(self._epoch) else None,
            total_epochs=_whole(epochs) if epochs < _NO_LIMIT else None,
            progress=1 if self._summed_up else done if 0 <= done <= 1 else None,
            save_every=settings.get("save_every"),
            warmup_steps=settings.get("warmup_steps"),
            output_dir=settings.get("output_dir"),
        )

    @property
    def _epochs_before(self) -> float:
        """How many came before the present one."""
        return self._epoch - 1 if self._lowest_epoch > 0 else self._epoch

    def _by_bar(self, declared: float) -> _Extent:
        """No loss yet, or none in this file."""
        step, total = self._bar
        if declared == total:
            return _Extent(step, total, min(step / total, 1))
        if total == self._inner_total:
            return _Extent(step, declared, _NAN)
        if math.isnan(declared):
            return _Extent(step, total, min(step / total, _NOT_SURELY_DONE))
        return _Extent(_NAN, declared, _NAN)

    def _by_epochs(self, declared: float, epochs: float) -> _Extent:
        """The reports are counted."""
        if self._axis == "epoch":
            return _Extent(self._step, epochs, (self._epochs_before + 1) / epochs)
        is_fractional = self._lowest_epoch == math.inf
        return _Extent(self._step, declared, (self._epoch if is_fractional else self._epochs_before) / epochs)

    def _by_batches(self, declared: float, epochs: float) -> _Extent:
        """The counter's total is, or may yet prove to be, that of one epoch."""
        stride = 0 if self._is_bar else self._counter if math.isnan(self._stride) else self._stride
        ended = self._counter + stride > self._total or self._counter >= self._total
        if self._local and self._counter == self._highest_counter:  # counted from 0, no epoch reaches the total
            ended |= self._lowest_counter == 0 and self._counter + stride == self._total
        share = 1 if ended else self._counter / self._total
        # A declared limit is not the total if the epochs run out long before it, or if the run has gone past it.
        total = epochs * self._total
        total = total if math.isnan(declared) or total < declared / 2 or self._step > declared else declared
        return _Extent(self._step, total, (self._epochs_before + share) / epochs)

    def _by_steps(self, declared: float) -> _Extent:
        step = self._step
        of_bar = self._bar[1] if math.isnan(self._epoch) and self._bar[1] >= step else _NAN
        total = next((total for total in (self._total, declared, of_bar) if total > 0), _NAN)
        # Reports at 19, 39, 59 are every 20 steps of a count from 0.
        is_from_zero = self._lowest_counter == 0 or (self._stride > 1 and (step + 1) % self._stride == 0)
        is_last_from_zero = is_from_zero and not self._is_bar and step == total - 1
        done = 1 if is_last_from_zero else step / total
        if total not in (self._total, declared):
            return _Extent(step, total, min(done, _NOT_SURELY_DONE))
        is_outrun = total != self._total and step > 1.1 * total  # some trainers do run a few steps past their limit
        return _Extent(step, _NAN if is_outrun else total, done)
