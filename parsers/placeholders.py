"""Tell a NaN that means "not measured" from one that was measured.

A script that validates every 100 steps may write nan in the val_loss column of all the other rows. So a NaN beside
a finite loss of the other phase is believed only in a column that was filled on the rows before it.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from msgspec import Struct, field

from ..series import Ints
from . import keys
from .plan import EPOCH_COUNTER, Counter, Metric, Reading
from .rows import Rows, shifted

_FILLED_ROWS = 2  # one is not enough: many scripts validate before the first step


def _meaning(metric: Metric) -> keys.Meaning:
    return keys.meaning(metric.likely_series)


@lru_cache(maxsize=1 << 12)
def _optional(reading: Reading) -> list[Metric]:
    """The metrics of a line that may not have been measured: those beside a finite loss of the other phase."""
    # A printed summary of an epoch has measured it all, and known trainers print only what they have measured.
    is_believed = reading.counter == EPOCH_COUNTER or (reading.format not in (None, "generic") and not reading.bar)
    if is_believed and not reading.closed:
        return []
    finite = [_meaning(metric) for metric in reading.metrics if _meaning(metric).loss and not metric.slot.word]
    has_training = any(not loss.validation for loss in finite)
    has_validation = reading.closed and any(loss.validation for loss in finite)
    return [metric for metric in reading.metrics if (has_training if _meaning(metric).validation else has_validation)]


def _has_optional(reading: Reading) -> bool:
    return len(reading.metrics) > 1 and bool(_optional(reading))


class Placeholders(Struct):
    """Takes the placeholders out of rows."""

    # For each optional metric, on how many rows in a row it was filled. A NaN that is believed counts as filled.
    _filled: Mapping[str, int] = field(default_factory=dict)
    _is_sparse: bool = False  # a validation value has been left out

    def remove_from(self, rows: Rows) -> Rows:
        at = rows.that(_has_optional).nonzero()[0]
        if not len(at):
            return rows
        readings, untrained = rows.readings[at], _before_training(rows)[at]
        starts = ((readings != shifted(readings, -1)) | (untrained != shifted(untrained, False))).nonzero()[0].tolist()
        unmeasured: dict[tuple[int, frozenset[str]], list[Ints]] = {}
        for start, end in zip(starts, [*starts[1:], len(at)], strict=True):
            number = int(readings[start])
            if names := self._unmeasured(rows.catalogue.readings[number], end - start, bool(untrained[start])):
                unmeasured.setdefault((number, names), []).append(at[start:end])
        for (number, names), parts in unmeasured.items():
            rows = _without(rows, np.concatenate(parts), rows.catalogue.readings[number], names)
        return rows

    def _unmeasured(self, reading: Reading, rows: int, before_training: bool) -> frozenset[str]:
        """The placeholders of the next `rows` rows, which are alike."""
        filled, names = dict(self._filled), set()  # copied, as forks share it
        for metric in _optional(reading):
            is_of_validation = bool(_meaning(metric).validation)
            # Training is always measured, except in a table that gives each phase rows of its own, and at step 0.
            may_be_absent = is_of_validation or self._is_sparse or before_training
            if metric.slot.word and may_be_absent and filled.get(metric.name, 0) < _FILLED_ROWS:
                names.add(metric.name)
                filled[metric.name] = 0
                self._is_sparse |= is_of_validation
            else:
                filled[metric.name] = filled.get(metric.name, 0) + rows
        self._filled = filled
        return frozenset(names)


def _before_training(rows: Rows) -> np.ndarray:
    steps = rows.counter(Counter.STEP)
    return np.where(np.isnan(steps), rows.counter(Counter.EPOCH), steps) == 0


def _without(rows: Rows, which: Ints, reading: Reading, names: frozenset[str]) -> Rows:
    """Take these metrics out of some rows, which all have this reading."""
    kept = tuple(metric for metric in reading.metrics if metric.name not in names)
    validation = all(_meaning(metric).validation for metric in kept if _meaning(metric).loss)
    number = rows.catalogue.add(reading._replace(metrics=kept, validation=validation))
    if number is None or rows.catalogue.readings[number].metrics != kept:  # the catalogue is full
        return rows
    offsets = [offset for offset, metric in enumerate(reading.metrics) if metric.name in names]
    readings = rows.readings.copy()
    readings[which] = number
    values = np.delete(rows.values, (rows.first_cells[which, None] + offsets).ravel())
    return Rows(rows.catalogue, readings, rows.lines, rows.notices, values)
