"""Frozen views of a stored series."""

from __future__ import annotations

from dataclasses import dataclass

from .batch import Floats, Ints


@dataclass(frozen=True, slots=True)
class Summary:
    """A series over the whole log."""

    count: int
    first: tuple[int, float]  # step and value, in file order
    last: tuple[int, float]
    min: float | None  # over finite values
    max: float | None
    nonfinite: int


@dataclass(frozen=True, slots=True)
class Trace:
    """A series reduced to buckets in file order, so that no spike or NaN is lost. A bucket may be one point."""

    first_steps: Ints
    last_steps: Ints
    first: Floats
    last: Floats
    low: Floats  # over finite values; NaN where there is none
    high: Floats
    mean: Floats
    counts: Ints
    nonfinite: Ints
    lines: Ints  # of each bucket's first point
    segments: Ints  # no bucket spans a restart
    coarse: bool = False  # the buckets are wider than was asked for, as the points are no longer in memory

    def __len__(self) -> int:
        return len(self.counts)
