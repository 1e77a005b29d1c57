"""The step of a W&B row. W&B's own `_step` only counts calls of `log`, unless the script passes a step."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from msgspec import Struct

from ...series.roles import is_loss

# What trainers log their step as when they declare nothing, the surest first.
_USUAL_KEYS = tuple(
    re.compile(pattern) for pattern in (r"(?:\w+[/.])?global_step", r"(?:train(?:er)?[/._])?(?:step|iter|iteration)")
)
_LARGEST_STEP = 2.0**53


class StepAxis(Struct):
    """Follows the key that `define_metric` names as the axis, else a usual one."""

    key: str | None = None
    _declared: bool = False
    _value: float = math.nan  # the key's latest
    _step: int = 0
    _logged: frozenset[str] = frozenset()  # the names that already have a value at this step

    def declare(self, metrics: str, step_metric: str) -> None:
        """A run has one axis here, so only that of its training metrics counts. An epoch has too few values for one."""
        of_training = metrics in ("*", "train/*", "train*") or (is_loss(metrics) and "val" not in metrics.lower())
        if step_metric and of_training and not self._declared and "epoch" not in step_metric.lower():
            self.key, self._declared, self._value = step_metric, True, math.nan

    def next_file(self) -> None:
        """A resumed run's step may go back."""
        self._value = math.nan

    def step_of(self, values: Mapping[str, float], own_step: int | None) -> int | None:
        if self.key is None:
            self.key = next((name for usual in _USUAL_KEYS for name in values if usual.fullmatch(name)), None)
        value = values.get(self.key or "", self._value)
        if not (abs(value) < _LARGEST_STEP and value.is_integer()):
            return own_step if math.isnan(self._value) else self._step
        before = self._step
        if self._declared or math.isnan(self._value):
            self._step = int(value)
        elif value > self._value:
            self._step += int(value - self._value)
        elif any(name in self._logged for name in values if name != self.key):
            self._step += 1  # the key stands still or starts again with each epoch, and no point may be lost to that
        self._value = value
        self._logged = self._logged.union(values) if self._step == before else frozenset(values)
        return self._step
