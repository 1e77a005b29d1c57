"""Drop the rows that only look like metrics. "lr: 0.001" is one under a step's header, and a setting elsewhere."""

from __future__ import annotations

import math

import numpy as np

from ...series.roles import is_loss, is_measure
from .. import keys
from ..catalogue import Flags
from ..plan import Counter, Reading
from ..rows import Rows, carry, shifted
from .forking import Forkable

# Lines within a block that are no metrics: a warning, or a value that is an object.
_LONGEST_GAP = 8
_RESULTS, _ANY_VALUE = 1, 2
_COUNTERS = Counter.STEP, Counter.TOTAL, Counter.EPOCH, Counter.EPOCHS


def _shows_training(reading: Reading) -> bool:
    return any(is_loss(metric.name) or keys.is_reward(metric.name) for metric in reading.metrics)


def _has_only_terms(reading: Reading) -> bool:
    return all(keys.meaning(metric.name).strength <= keys.COMPONENT for metric in reading.metrics)


def _has_result(reading: Reading) -> bool:
    return any(is_measure(metric.name) for metric in reading.metrics)


def _announces_total(reading: Reading) -> bool:
    return reading.counter.has_total and not reading.counter.beside_fraction


class Blocks(Forkable):
    """Follows whether the rows are within a block of metrics, under a report or a header."""

    _training: bool = False
    _open: float = 0  # which values the present block may hold
    _line: int = 0
    _counters: tuple[float, ...] = (math.nan,) * len(_COUNTERS)  # of the latest line of training that has any

    def filter(self, rows: Rows) -> Rows:
        if not len(rows):
            return rows
        keep = np.ones(len(rows), bool)
        counted, loose = rows.of("counter") > 0, rows.of("loose")
        training = np.full(len(rows), self._training)
        if not self._training:
            # A lone "loss: 1.0" or "loss = 0" before any training is a weight in the settings, or source code.
            # The weight of a term, such as "dice_loss: 0.25", may have a second decimal.
            losses = rows.that(_shows_training)
            lone = rows.of("assigned").nonzero()[0]
            values = rows.values[rows.first_cells[lone]]
            scale = np.where(rows.that(_has_only_terms)[lone], 100, 10)
            keep[lone] = ~np.isfinite(values) | (np.round(np.clip(values, -1e9, 1e9) * scale) / scale != values)
            training = np.maximum.accumulate(losses & keep)
            keep |= training

        opens = ~loose & ~rows.of("closed") & ~rows.of("bar") & (counted | rows.of("metrics"))
        decides = ~loose | (rows.lines - shifted(rows.lines, self._line) > _LONGEST_GAP)
        # Before any loss, what is below "Epoch 3" or "step 3" may be settings, and only a result is believed.
        is_sure = training | rows.that(_announces_total)
        block = carry(decides, opens * np.where(is_sure, _ANY_VALUE, _RESULTS), self._open)
        keep &= ~loose | (block == _ANY_VALUE) | ((block == _RESULTS) & rows.that(_has_result))

        if (doubtful := rows.of("placeholder")).any():
            columns = rows.catalogue.tables.candidates
            losses = [column for key in columns if key.series in ("loss", "val_loss") for column in columns[key]]
            keep &= ~doubtful | (rows.column(losses)[1] != -1) if losses else True
        keep &= ~self._early_batches(rows)
        self._training, self._open, self._line = bool(training[-1]), block.item(-1), int(rows.lines[-1])
        return rows.where(keep)

    def _early_batches(self, rows: Rows) -> Flags:
        """The batches of a validation pass, but its last. A "[3/20]" that repeats training's counts no batches."""
        batches, is_training = rows.of("last_only"), (rows.of("counter") > 0) & ~rows.of("validation")
        if not batches.any():
            if is_training[last := len(rows) - 1 - int(is_training[::-1].argmax())]:
                self._counters = tuple(rows[last : last + 1].counter(counter).item() for counter in _COUNTERS)
            return batches
        own = [rows.counter(counter) for counter in _COUNTERS]
        step, total, epoch, epochs = (carry(is_training, *pair) for pair in zip(own, self._counters, strict=True))
        self._counters = step.item(-1), total.item(-1), epoch.item(-1), epochs.item(-1)
        is_alike = ((own[0] == step) & (own[1] == total)) | ((own[0] == epoch) & (own[1] == epochs))
        return batches & ~(rows.of("signatures") | is_alike | (own[0] + 1 >= own[1]))
