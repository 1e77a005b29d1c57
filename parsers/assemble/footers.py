"""Some loops print their step or epoch below the values that it belongs to. Move such a line above them."""

from __future__ import annotations

import numpy as np

from ...series import Ints
from ..plan import Counter, Reading
from ..rows import Rows, shifted, spread
from .forking import Forkable

_LONGEST_BLOCK = 64  # rows


def _is_counter_line(reading: Reading) -> bool:
    return bool(reading.counter) and not (reading.metrics or reading.bar or reading.validation)


def _is_training_value(reading: Reading) -> bool:
    return bool(reading.metrics) and not (reading.counter or reading.validation)


def _has_loss(reading: Reading) -> bool:
    return any(metric.candidate and metric.candidate.series == "loss" for metric in reading.metrics)


class Footers(Forkable):
    """Decides at the log's first loss whether its counters come below their values."""

    _is_decided: bool = False
    _counter: int | None = None  # of the footers, by its number in the catalogue; None if the log has none

    def reorder(self, rows: Rows, final: bool) -> tuple[Rows, Rows]:
        """The rows that are settled, and those that must wait for later lines."""
        start = 0
        if not self._is_decided:
            telling = (rows.that(_is_counter_line) | rows.that(_has_loss)).nonzero()[0]
            start = int(telling[0]) if len(telling) else len(rows)
            if start == len(rows) or not self._decide(rows[start:], final):
                return rows[:start], rows[start:]
        if self._counter is None:
            return rows, rows[:0]
        is_footer = rows.that(_is_counter_line) & (rows.of("counter") == self._counter)
        values = start + rows.that(_is_training_value)[start:].nonzero()[0]
        footers = np.append(is_footer.nonzero()[0], len(rows))
        below = footers[footers.searchsorted(values)]
        values, below = (column[below - values <= _LONGEST_BLOCK] for column in (values, below))
        is_top = below != shifted(below, -1)
        tops, below = values[is_top], below[is_top]
        end = len(rows)
        if len(below) and below[-1] == len(rows):  # the last block has no footer yet
            end, tops, below = end if final else int(tops[-1]), tops[:-1], below[:-1]
        return _moved(rows[:end], below, tops), rows[end:]

    def _decide(self, rows: Rows, final: bool) -> bool:
        """The log must go: loss, counter, loss, counter, and the counters must be a run's first. False means wait."""
        head = rows[: 2 * _LONGEST_BLOCK]
        is_counter_line = head.that(_is_counter_line)
        turns = (is_counter_line | (head.readings == head.readings[0])).nonzero()[0][:4]
        fits = head.that(_is_training_value)[0] and (is_counter_line[turns] == (np.arange(len(turns)) % 2 == 1)).all()
        if fits and len(turns) < 4 and len(head) == len(rows) and not final:
            return False
        if fits and len(turns) == 4:
            steps, epochs = head.counter(Counter.STEP)[turns[1::2]], head.counter(Counter.EPOCH)[turns[1::2]]
            first, second = np.where(np.isnan(steps), epochs, steps)
            if first < second and (first <= 1 or second == 2 * first):
                self._counter = int(head.of("counter")[turns[1]])
        self._is_decided = True
        return True


def _moved(rows: Rows, sources: Ints, targets: Ints) -> Rows:
    """These rows, with each of `sources` put just above its target, and on that one's line."""
    places, lines = 2 * np.arange(len(rows)), rows.lines.copy()
    places[sources], lines[sources] = 2 * targets - 1, lines[targets]
    order = places.argsort()
    cells = spread(rows.first_cells[order], rows.of("width")[order])
    return Rows(rows.catalogue, rows.readings[order], lines[order], rows.notices[order], rows.values[cells])
