"""A sparse index into a file of any size."""

from __future__ import annotations

from typing import Generic, TypeVar

T = TypeVar("T")


class SparseIndex(Generic[T]):
    """At most `limit` notes on places in a file, about evenly spread. Other threads may read `items`."""

    def __init__(self, first: T, limit: int, spacing: int) -> None:
        self.items = [first]
        self._limit = limit
        self._spacing = spacing
        self._offset = 0

    def due(self, offset: int) -> bool:
        return offset - self._offset >= self._spacing

    def add(self, offset: int, mark: T) -> None:
        self._offset = offset
        if len(self.items) >= self._limit:
            self.items, self._spacing = self.items[::2], self._spacing * 2
        self.items.append(mark)
