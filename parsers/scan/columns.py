"""Tables of integers that grow in bulk and are looked up in bulk."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ...series import Ints

MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0x9E3779B97F4A7C15], np.uint64)  # those of SplitMix64
_SLOTS_A_KEY = 4  # at least, so that few keys share one
_NO_KEY = np.iinfo(np.int64).min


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


class IntMap:
    """A dict of integers, with a hash table in front that answers nearly all of an array of keys in one go."""

    def __init__(self) -> None:
        self._known: dict[int, int] = {}
        self._clear_table(bits=6)

    def __len__(self) -> int:
        return len(self._known)

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return 100 * len(self) + 2 * self._keys.nbytes

    def get(self, keys: Ints, make: Callable[[Ints], ArrayLike]) -> Ints:
        """The value of each key. `make` gives those of new ones, from the place where each first stands."""
        if len(self._keys) < _SLOTS_A_KEY * len(self):
            self._clear_table(bits=(_SLOTS_A_KEY * len(self)).bit_length())
        slots = (keys.view(np.uint64) * MIXERS[2] >> self._shift).view(np.int64)
        values, missed = self._values.take(slots), (self._keys.take(slots) != keys).nonzero()[0]
        if len(missed):
            values[missed] = self._look_up(keys[missed].tolist(), missed, make)
            self._keys[slots[missed]], self._values[slots[missed]] = keys[missed], values[missed]
        return values

    def _look_up(self, keys: list[int], places: Ints, make: Callable[[Ints], ArrayLike]) -> list[int]:
        first_places = dict(zip(reversed(keys), places[::-1].tolist(), strict=True))
        if new := sorted(place for key, place in first_places.items() if key not in self._known):
            new_keys = map(keys.__getitem__, places.searchsorted(new).tolist())
            self._known.update(zip(new_keys, np.asarray(make(np.array(new))).tolist(), strict=True))
        return list(map(self._known.__getitem__, keys))

    def _clear_table(self, bits: int) -> None:
        self._keys, self._values = np.full(1 << bits, _NO_KEY), np.zeros(1 << bits, np.int64)
        self._shift = np.uint64(64 - bits)
