"""Tables of integers that grow in bulk and are looked up in bulk."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ...series import Ints


def first_of_each(values: Ints) -> Ints:
    """Where each distinct value first stands, in the order of the values. `np.unique` takes 6 ms to load."""
    order = values.argsort(kind="stable")
    ordered = values.take(order)
    return order[np.append(True, ordered[1:] != ordered[:-1])]


class IntColumn:
    """A growing array of integers."""

    def __init__(self) -> None:
        self._items = np.empty(64, np.int64)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, indices: Ints) -> Ints:
        return self._items.take(indices)

    def __setitem__(self, indices: Ints | int, values: Ints | int) -> None:
        self._items[indices] = values

    def extend(self, values: ArrayLike) -> None:
        end = self._length + np.size(values)
        if end > len(self._items):
            self._items = np.concatenate([self._items[: self._length], np.empty(end, np.int64)])
        self._items[self._length : end] = values
        self._length = end

    def grow(self, length: int, value: int) -> None:
        """Lengthen it to `length` with this value."""
        if length > self._length:
            self.extend(np.full(length - self._length, value))


class Runs:
    """For each entry of one table, the run of entries that it owns in another."""

    def __init__(self) -> None:
        self.first, self.count = IntColumn(), IntColumn()
        self._total = 0

    def extend(self, counts: ArrayLike) -> None:
        counts = np.asarray(counts, np.int64)
        self.first.extend(self._total + counts.cumsum() - counts)
        self.count.extend(counts)
        self._total += int(counts.sum())
