"""How far a run has come, from its counters and from what its settings declared."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...series import Facts, Floats
from ..plan import Counter
from .epochs import Epochs
from .forking import Forkable
from .step_rows import Printed, StepLines

_NAN = math.nan
_NOT_SURELY_DONE = 0.999  # a full bar that is not the run's clock may have counted an epoch, or something else


def _last(values: Floats, before: float) -> float:
    known = values[np.isfinite(values)]
    return float(known[-1]) if len(known) else before


def _whole(value: float) -> int | None:
    return int(value) if 0 <= value < 2**63 else None


@dataclass
class Position(Forkable):
    """NaN stands for unknown throughout."""

    _bar: tuple[float, float] = (_NAN, _NAN)  # the latest that could be the training loop's, and its total
    _step: float = _NAN
    _counter: float = _NAN
    _total: float = _NAN
    _stride: float = _NAN
    _epoch: float = _NAN
    _epochs: float = _NAN
    _lowest_counter: float = math.inf
    _lowest_epoch: float = math.inf
    _axis: str = "step"
    _in_epochs: bool = False  # the counter comes with an epoch
    _local: bool = False
    _continues: bool = False
    _is_bar: bool = False
    _summed_up: bool = False  # the summary of the last epoch has followed the last step

    def update(self, said: Printed, lines: StepLines, now: Floats, seen: Epochs, counted: bool) -> None:
        rows, _, counters, totals, epochs = said
        ticks = lines.mask(len(rows))
        self._local, self._continues = seen.local, seen.continues
        bars = (rows.of("bar") & ~rows.of("nested") & ~rows.of("validation") & (totals > 0)).nonzero()[0]
        self._bar = (float(counters[bars[-1]]), float(totals[bars[-1]])) if len(bars) else self._bar
        printed = np.where(rows.of("validation"), np.nan, rows.counter(Counter.EPOCH))
        self._epochs = _last(rows.counter(Counter.EPOCHS), self._epochs)
        self._lowest_epoch = float(np.fmin.reduce(epochs, initial=self._lowest_epoch))
        fractions = np.where(rows.of("whole_epochs"), np.nan, printed)
        self._epoch = _last(np.where(ticks & ~np.isnan(epochs), epochs, fractions), self._epoch)
        summaries = rows.of("any_loss") & np.isnan(counters) & rows.of("whole_epochs") & ~ticks
        if len(latest := (ticks | summaries).nonzero()[0][-1:]):
            is_last = rows.counter(Counter.EPOCH)[latest] == rows.counter(Counter.EPOCHS)[latest]
            self._summed_up = bool((summaries[latest] & is_last)[0]) and not counted
        if not ticks.any():
            self._axis = "epoch" if math.isnan(self._step) and summaries.any() else self._axis
            return
        last = ticks.nonzero()[0][-1]
        self._step = float(now[last])
        if counted:
            self._axis = "epoch" if self._step == printed[last] and rows.of("whole_epochs")[last] else "report"
            return
        reports = lines.counters
        gaps = np.diff(reports, prepend=self._counter)
        self._stride = _last(np.where(gaps > 0, gaps, np.nan), self._stride)
        self._counter, self._total = float(reports[-1]), _last(lines.totals, self._total)
        self._lowest_counter = min(self._lowest_counter, float(reports.min()))
        self._is_bar = bool(rows.of("bar")[last])
        self._axis = "step"
        self._in_epochs = not (rows.of("is_global")[last] or math.isnan(epochs[last]))

    @property
    def _per_epoch(self) -> bool:
        """Whether the total is, or may yet prove to be, that of one epoch."""
        return self._local or (self._in_epochs and not self._continues)

    def facts(self, settings: Mapping[str, Any]) -> Facts:
        declared = float(settings.get("total_steps", _NAN))
        epochs = self._epochs if self._epochs > 0 else float(settings.get("total_epochs", _NAN))
        epochs += self._lowest_epoch == 0 and self._epoch == epochs  # "Epoch 0/24" to "Epoch 24/24"
        epochs_before = self._epoch - (self._lowest_epoch > 0)
        step, total = self._step, declared
        if math.isnan(step):
            step, total = self._bar[0], self._bar[1] if math.isnan(declared) else declared
            done = (
                min(step / total, 1 if total == declared else _NOT_SURELY_DONE)
                if total > 0 and total == self._bar[1]
                else _NAN
            )
            step = step if done >= 0 else _NAN
        elif self._axis in ("epoch", "report"):
            done = (
                (epochs_before + (self._axis == "epoch")) / epochs
                if self._lowest_epoch < math.inf
                else self._epoch / epochs
            )
            total = declared if self._axis == "report" else epochs
        elif self._per_epoch and self._total != declared:
            stride = 0 if self._is_bar else self._counter if math.isnan(self._stride) else self._stride
            ended = self._counter + stride > self._total or self._counter >= self._total
            done = (epochs_before + (1 if ended else self._counter / self._total if self._total else _NAN)) / epochs
            total = epochs * self._total if math.isnan(declared) else declared
        else:
            known = (self._total, declared, self._bar[1] if math.isnan(self._epoch) and self._bar[1] >= step else _NAN)
            total = next((total for total in known if total > 0), _NAN)
            from_zero = self._lowest_counter == 0 and not self._is_bar and step == total - 1
            done = (step + from_zero) / total if step <= total else _NAN
            done = done if total in (self._total, declared) else min(done, _NOT_SURELY_DONE)
        return Facts(
            axis="batch" if self._axis == "step" and self._local else self._axis,
            step=_whole(step),
            total_steps=_whole(total),
            epoch=self._epoch if math.isfinite(self._epoch) else None,
            total_epochs=_whole(epochs) if epochs < 1e7 else None,  # Trainer says sys.maxsize for "no limit"
            progress=1 if self._summed_up else done if 0 <= done <= 1 else None,
            save_every=settings.get("save_every"),
            warmup_steps=settings.get("warmup_steps"),
            output_dir=settings.get("output_dir"),
        )
