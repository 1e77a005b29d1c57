"""The messages of a stretch of log as columns, before any context is applied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ..series import Floats, Ints
from .catalogue import Catalogue, Flags
from .plan import Counter, Notice, Reading

LAST_STEP = 2.0**53  # beyond this a float no longer tells one step from the next

_FEW = 1000  # rows; looking up so many takes less time than seeing whether there is anything to look up


class Rows(Struct, frozen=True, dict=True):
    """A row for each message that said anything, in the order of the log."""

    catalogue: Catalogue
    readings: Ints
    lines: Ints
    notices: NDArray[np.object_]  # a Notice or None for each row
    values: Floats  # the cells of all rows, end to end

    def __len__(self) -> int:
        return len(self.readings)

    def of(self, field: str) -> NDArray[Any]:
        """A field of each row's reading."""
        if field not in self._fields:
            table = self.catalogue.tables.reading[field]
            is_blank = len(self.readings) > _FEW and not table.any()
            column = np.zeros(len(self), table.dtype) if is_blank else table.take(self.readings)
            column.flags.writeable = False
            self._fields[field] = column
        return self._fields[field]

    def that(self, question: Callable[[Reading], bool]) -> Flags:
        """Which rows have a reading of which this is true. Pass a module's function, not a new lambda each time."""
        return self.catalogue.answers(question).take(self.readings)

    @cached_property
    def _fields(self) -> dict[str, NDArray[Any]]:
        return {}

    @cached_property
    def first_cells(self) -> Ints:
        """Where each row's cells start, and where the last row's end."""
        return np.concatenate([[0], self.of("width").cumsum()])

    @cached_property
    def columns(self) -> Ints:
        """Of each cell, in the catalogue."""
        return spread(self.catalogue.tables.first_column.take(self.readings), self.of("width"))

    @cached_property
    def cell_rows(self) -> Ints:
        return np.arange(len(self)).repeat(self.of("width"))

    def counter(self, counter: Counter) -> Floats:
        """A counter on each row; NaN where there is none."""
        return self._cells(self.catalogue.tables.reading["counters"][:, counter])

    def _offsets(self, columns: Sequence[int]) -> Ints:
        """Where each reading has one of these columns among its cells; -1 if nowhere."""
        tables = self.catalogue.tables
        owners = tables.first_column.searchsorted(columns, "right") - 1
        by_reading = np.full(tables.count, -1)
        by_reading[owners] = columns - tables.first_column[owners]
        return by_reading

    def _cells(self, by_reading: Ints) -> Floats:
        if by_reading.max(initial=-1) < 0:
            return np.full(len(self), np.nan)
        offsets = by_reading.take(self.readings)
        values = self.values.take(self.first_cells[:-1] + offsets) if len(self.values) else np.zeros(len(self))
        values[offsets < 0] = np.nan
        return values

    def holds(self, columns: Sequence[int]) -> Flags:
        """Which rows have one of these columns."""
        return (self._offsets(columns) >= 0).take(self.readings)

    def column(self, columns: Sequence[int]) -> tuple[Flags, Floats]:
        """Which rows have one of these columns, and its value on each."""
        offsets = self._offsets(columns)
        return (offsets >= 0).take(self.readings), self._cells(offsets)

    def noticed(self) -> Sequence[tuple[int, Notice]]:
        return self._noticed

    @cached_property
    def _noticed(self) -> list[tuple[int, Notice]]:
        rows = self.of("signatures").nonzero()[0]
        pairs = zip(rows.tolist(), self.notices[rows].tolist(), strict=True)
        return [(row, notice) for row, notice in pairs if notice and (notice.event or notice.settings)]

    def __getitem__(self, rows: slice) -> Rows:
        start, stop, _ = rows.indices(len(self))
        if stop - start == len(self):
            return self
        cells = slice(self.first_cells[start], self.first_cells[stop])
        return self._select(rows, cells)

    def where(self, keep: Flags) -> Rows:
        return self if keep.all() else self._select(keep, keep.repeat(self.of("width")))

    def _select(self, rows: slice | Flags, cells: slice | Flags) -> Rows:
        row_columns = (self.readings[rows], self.lines[rows], self.notices[rows])
        return Rows(self.catalogue, *row_columns, self.values[cells])

    @staticmethod
    def join(parts: Sequence[Rows]) -> Rows:
        filled = [part for part in parts if len(part)] or parts[:1]
        if len(filled) == 1:
            return filled[0]
        names = ("readings", "lines", "notices", "values")
        return Rows(parts[0].catalogue, *(np.concatenate([getattr(part, name) for part in filled]) for name in names))

    @staticmethod
    def empty(catalogue: Catalogue) -> Rows:
        none = np.zeros(0, np.int64)
        return Rows(catalogue, none, none, np.zeros(0, object), np.zeros(0))


def spread(starts: Ints, counts: Ints) -> Ints:
    """The ranges from each start, of these lengths, end to end."""
    ends = counts.cumsum()
    return (starts - ends + counts).repeat(counts) + np.arange(ends[-1] if len(ends) else 0)


def carry(present: Flags, values: NDArray[Any], before: float) -> Floats:
    """Each row's value, or that of the latest row that has one."""
    if present.all():
        return values.astype(np.float64, copy=False)
    if not present.any():
        return np.full(len(values), float(before))
    return np.concatenate([[before], values[present]]).take(present.cumsum())


def shifted(values: NDArray[Any], before: float) -> NDArray[Any]:
    """The value before each."""
    return np.concatenate([[before], values[:-1]])[: len(values)]
