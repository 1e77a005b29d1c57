"""The newest points of a series, kept exactly."""

from __future__ import annotations

import numpy as np

from .batch import Ints, Points

POINT_BYTES = 32


class Ring:
    """A ring buffer of points and their segments. It takes memory only as it fills."""

    __slots__ = ("_size", "_start", "_table")

    def __init__(self) -> None:
        # Rows are steps, the bits of the values, lines and segments: one table moves in one call.
        self._table = np.empty((4, 0), np.int64)
        self._start = 0
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def push(self, points: Points, segment: int) -> None:
        """Append points, growing to the next power of two if they do not fit."""
        count = len(points.steps)
        if self._size + count > self._table.shape[1]:
            self.resize(1 << (self._size + count - 1).bit_length())
        table = self._table
        at = (self._start + self._size) % table.shape[1]
        room = table.shape[1] - at
        if count > room:
            self.push(points[:room], segment)
            self.push(points[room:], segment)
            return
        where = slice(at, at + count)
        table[0, where] = points.steps
        table[1, where] = points.values.view(np.int64)
        table[2, where] = points.lines
        table[3, where] = segment
        self._size += count

    def pop(self, count: int) -> tuple[Points, Ints]:
        """Remove the oldest points. What is returned is valid until the next push."""
        oldest = _unpack(self._span(0, count))
        self._size -= count
        self._start = (self._start + count) % self._table.shape[1] if self._size else 0
        return oldest

    def newest(self, count: int) -> tuple[Points, Ints]:
        """Up to `count` points and their segments, valid until the next push."""
        count = min(count, self._size)
        return _unpack(self._span(self._size - count, count))

    def resize(self, capacity: int) -> None:
        table = np.empty((4, capacity), np.int64)
        table[:, : self._size] = self._span(0, self._size)
        self._table, self._start = table, 0

    def _span(self, skip: int, count: int) -> Ints:
        capacity = self._table.shape[1]
        first = (self._start + skip) % capacity if capacity else 0
        if first + count <= capacity:
            return self._table[:, first : first + count]
        return np.concatenate((self._table[:, first:], self._table[:, : first + count - capacity]), axis=1)


def _unpack(table: Ints) -> tuple[Points, Ints]:
    return Points(table[0], table[1].view(np.float64), table[2]), table[3]
