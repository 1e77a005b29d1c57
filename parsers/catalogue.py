"""Every reading that a log has needed, numbered, and laid out as arrays for numpy to look up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..series import Ints
from ..series.roles import CANONICAL
from .plan import NO_COUNTER, Candidate, Counter, Metric, Reading, Slot, StepCounter

# Composer's optimizer monitor on a 70B model gives about 5,000 series, a line for each.
MOST_SERIES = 20_000
MOST_READINGS = 50_000
_MOST_WITH_FREE_TEXT = 2_000  # it can give rules and labels without end, and must not use up the room

Flags = NDArray[np.bool_]
_Key = TypeVar("_Key")


class RowSlots(NamedTuple):
    """What to take from a line for one of its readings."""

    reading: int
    slots: Sequence[Slot]


def essentials(reading: Reading) -> Reading:
    """What is still read past the limits: the canonical series, which need no new name."""
    return reading._replace(
        metrics=tuple(m._replace(name=f"{m.candidate.series} (other)") for m in reading.metrics if m.candidate)
    )


class Catalogue:
    """Only ever grows, so forks of a parser share it. A reading's cells are its metrics and then its counters."""

    def __init__(self) -> None:
        self.readings: list[Reading] = []
        self.names: list[str] = ["", *CANONICAL]  # by series id; 0 is for cells that are no points
        self.counter_ids: dict[StepCounter, int] = {NO_COUNTER: 0}
        self.full = False
        self._reading_ids: dict[Reading, int] = {}
        self._series_ids = {name: index for index, name in enumerate(self.names)}
        self._answers: dict[Callable[[Reading], bool], Flags] = {}
        self._tables = Tables(self)

    def add(self, reading: Reading) -> int | None:
        """The number of a reading. Past the limits it is that of its essentials, or None."""
        if (known := self._reading_ids.get(reading)) is not None:
            return known
        if reading.unread and len(self.readings) >= _MOST_WITH_FREE_TEXT:
            return self.add(reading._replace(unread="")) if reading.counters else None
        if reading.label and len(self.readings) >= _MOST_WITH_FREE_TEXT:
            return self.add(reading._replace(label=()))
        if len(self.names) + len(self._new_names(reading)) > MOST_SERIES or len(self.readings) >= MOST_READINGS:
            self.full, reading = True, essentials(reading)
            if len(self.readings) >= 2 * MOST_READINGS or not (reading.metrics or reading.signatures):
                return None
        for name in self._new_names(reading):
            self._series_ids[name] = len(self.names)
            self.names.append(name)
        self.counter_ids.setdefault(reading.counter, len(self.counter_ids))
        if reading not in self._reading_ids:
            self._reading_ids[reading] = len(self.readings)
            self.readings.append(reading)
        return self._reading_ids[reading]

    def _new_names(self, reading: Reading) -> list[str]:
        return list(dict.fromkeys(metric.name for metric in reading.metrics if metric.name not in self._series_ids))

    def cells(self, readings: Sequence[Reading]) -> list[RowSlots]:
        """Enter a plan's readings."""
        numbers = [number for number in map(self.add, readings) if number is not None]
        return [RowSlots(number, self.readings[number].slots) for number in numbers]

    def answers(self, question: Callable[[Reading], bool]) -> Flags:
        """The answer for each reading. It is asked once of each, so pass the same function every time."""
        known = self._answers.get(question, np.zeros(0, bool))
        if len(known) < len(self.readings):
            new = np.fromiter(map(question, self.readings[len(known) :]), bool)
            known = self._answers[question] = np.concatenate([known, new])
        return known

    def series_id(self, name: str) -> int:
        return self._series_ids[name]

    @property
    def tables(self) -> Tables:
        if self._tables.count != len(self.readings):
            self._tables = Tables(self, self._tables)
        return self._tables


# The fields of a reading that `Rows.of` gives as flags: whether they are true, or not empty.
_FLAGS = ["metrics", "signatures", *(name for name, default in Reading._field_defaults.items() if default is False)]
_READING = np.dtype([("width", "i8"), ("counter", "i8"), ("counters", "i8", len(Counter)), *((f, "?") for f in _FLAGS)])
_CELL = np.dtype([("token", "i8"), ("power", "i8"), ("series", "u2")])


class Tables:
    """The catalogue at one size: `reading[field]` by reading id, `cell[field]` by column."""

    def __init__(self, catalogue: Catalogue, earlier: Tables | None = None) -> None:
        self.count = len(catalogue.readings)
        self.metrics: list[Metric | None] = list(earlier.metrics) if earlier else []  # by column
        readings, cells = [], []
        for reading in catalogue.readings[earlier.count if earlier else 0 :]:
            offsets = [-1] * len(Counter)
            for metric in reading.metrics:
                cells.append((_token(metric.slot), metric.slot.power, catalogue.series_id(metric.name)))
            for offset, (counter, slot) in enumerate(reading.counters, len(reading.metrics)):
                offsets[counter] = offset
                cells.append((_token(slot), slot.power, 0))
            self.metrics += [*reading.metrics, *[None] * len(reading.counters)]
            width = len(reading.metrics) + len(reading.counters)
            flags = (bool(getattr(reading, flag)) for flag in _FLAGS)
            readings.append((width, catalogue.counter_ids[reading.counter], offsets, *flags))
        self.reading = _extend(earlier.reading if earlier else {}, np.array(readings, _READING))
        self.cell = _extend(earlier.cell if earlier else {}, np.array(cells, _CELL))
        self.first_column: Ints = self.reading["width"].cumsum() - self.reading["width"]

    @cached_property
    def candidates(self) -> dict[Candidate, list[int]]:
        """The columns that hold each candidate."""
        return self._columns_by(lambda metric: metric.candidate)

    @cached_property
    def timers(self) -> dict[str, list[int]]:
        """The columns that hold each timer."""
        return self._columns_by(lambda metric: metric.name if metric.timer else None)

    def _columns_by(self, key: Callable[[Metric], _Key | None]) -> dict[_Key, list[int]]:
        columns: dict[_Key, list[int]] = {}
        for column, metric in enumerate(self.metrics):
            if metric and (found := key(metric)):
                columns.setdefault(found, []).append(column)
        return columns


def _token(slot: Slot) -> int:
    return -1 if slot.word else slot.last


def _extend(columns: dict[str, NDArray], records: NDArray) -> dict[str, NDArray]:
    return {
        name: np.concatenate([columns.get(name, records[name][:0]), records[name]])
        for name in records.dtype.names or ()
    }
