"""Tell a NaN that means "not measured" from one that was measured.

A script that validates every 100 steps may write nan in the val_loss column of all the other rows. A NaN is
therefore believed only in a column that was filled on the rows before it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from . import keys
from .plan import EPOCH_COUNTER, Metric, Reading
from .rows import Rows, shifted

_FILLED_ROWS = 2  # one is not enough: many scripts validate before the first step


@lru_cache(maxsize=1 << 12)
def _optional(reading: Reading) -> dict[str, bool]:
    """The metrics of a reading that may not have been measured, and whether each is NaN.

    They are those of one phase, on a line that has a loss of the other phase too.
    """
    losses = [metric for metric in reading.metrics if keys.meaning(_key(metric)).loss]
    finite = {_is_of_validation(metric) for metric in losses if not metric.slot.word}
    if reading.counter == EPOCH_COUNTER and not reading.closed:  # a printed summary of an epoch has measured it all
        return {}
    optional = [metric for metric in reading.metrics if _is_of_validation(metric)] if False in finite else []
    if True in finite and reading.closed:
        optional += [metric for metric in reading.metrics if not _is_of_validation(metric)]
    return {metric.name: bool(metric.slot.word) for metric in optional}


def _key(metric: Metric) -> str:
    return metric.candidate.series if metric.candidate else metric.name


def _is_of_validation(metric: Metric) -> bool:
    return bool(keys.meaning(_key(metric)).validation)


def _has_optional(reading: Reading) -> bool:
    return bool(_optional(reading))


@dataclass(frozen=True)
class Placeholders:
    """For each optional metric, on how many rows in a row it was filled. A NaN that is believed counts as filled."""

    filled: tuple[tuple[str, int], ...] = ()

    def without_them(self, rows: Rows) -> tuple[Rows, Placeholders]:
        """The rows less their placeholders, and the state after them."""
        at = rows.that(_has_optional).nonzero()[0]
        if not len(at):
            return rows, self
        filled, readings = dict(self.filled), rows.readings[at]
        starts = (readings != shifted(readings, -1)).nonzero()[0].tolist()
        unmeasured: dict[tuple[int, frozenset[str]], list[np.ndarray]] = {}
        for start, end in zip(starts, [*starts[1:], len(at)], strict=True):
            number, names = int(readings[start]), set()
            for name, is_nan in _optional(rows.catalogue.readings[number]).items():
                if is_nan and filled.get(name, 0) < _FILLED_ROWS:
                    filled[name] = 0
                    names.add(name)
                else:
                    filled[name] = min(filled.get(name, 0) + end - start, _FILLED_ROWS)
            if names:
                unmeasured.setdefault((number, frozenset(names)), []).append(at[start:end])
        for (number, names), parts in unmeasured.items():
            rows = _without(rows, np.concatenate(parts), rows.catalogue.readings[number], names)
        return rows, Placeholders(tuple(filled.items()))


def _without(rows: Rows, which: np.ndarray, reading: Reading, names: frozenset[str]) -> Rows:
    """Take these metrics out of some rows, which all have this reading."""
    kept = tuple(metric for metric in reading.metrics if metric.name not in names)
    validation = all(_is_of_validation(metric) for metric in kept if keys.meaning(_key(metric)).loss)
    number = rows.catalogue.add(reading._replace(metrics=kept, validation=validation))
    if number is None or rows.catalogue.readings[number].metrics != kept:  # the catalogue is full
        return rows
    offsets = [offset for offset, metric in enumerate(reading.metrics) if metric.name in names]
    readings = rows.readings.copy()
    readings[which] = number
    values = np.delete(rows.values, (rows.first_cells[which, None] + offsets).ravel())
    return Rows(rows.catalogue, readings, rows.lines, rows.notices, values)
