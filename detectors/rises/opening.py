"""The first values of a series, which set the scale on which its rises are measured."""

from __future__ import annotations

import math
from itertools import pairwise

from ...series import Floats

POINTS = 8  # that make the opening
EARLIEST = 3  # of those, the ones that are taken to come before any trouble
SUMMED = 6  # of those, the ones that show a running sum; an epoch may have no more
ZERO = 1e-6  # a series that opens below this is noise around zero, and may as well be negative
SIGNED_SHARE = 0.25  # the floor of such a series, as a share of its opening size or of 1: its zero is arbitrary


class Opening:
    """Gives each value a height, asinh(value / floor).

    Above the floor, a difference of heights is the logarithm of a ratio. Below it and through zero, it is linear.
    """

    def __init__(self, floor_share: float) -> None:
        self._floor_share = floor_share
        self._values: list[float] = []
        self.signed = False  # whether the series can be negative
        self.floor = 1.0

    def prepare(self, values: Floats) -> int:
        """Set the floor for the first of these values, and say for how many of them it holds."""
        first = float(values[0])
        if first < 0 or (not self._values and first < ZERO):
            self.signed = True
        sizes = sorted(map(abs, self._values or [first]))
        # The median, unless the loss collapsed within a few points.
        typical = max(sizes[(len(sizes) - 1) // 2], abs(self._values[0]) / 10 if self._values else 0)
        self.floor = SIGNED_SHARE * max(typical, 1) if self.signed else max(self._floor_share * typical, 1e-30)
        if len(self._values) < POINTS:
            return 1
        first_negative = 0 if self.signed else int((values < 0).argmax())
        return first_negative or len(values)

    def add(self, value: float) -> None:
        """Take in a value once it has been judged, so that no point is compared with itself."""
        if len(self._values) < POINTS:
            self._values.append(value)

    def height(self, value: float) -> float:
        return math.asinh(value / self.floor)

    def value(self, height: float) -> float:
        return self.floor * math.sinh(height)

    def size(self, before: float, after: float) -> float:
        """The size of a rise from one value to another."""
        return self.height(after) - self.height(before)

    def highest(self, count: int = POINTS) -> float:
        """The height of the highest of the first values."""
        return self.height(max(self._values[:count], default=math.inf))

    def is_running_sum(self, value: float, count: int) -> bool:
        """Whether a value may be a sum of up to `count` losses: each of the first values added about one more."""
        steps = [after - before for before, after in pairwise(self._values[:SUMMED])]
        if len(steps) < EARLIEST:
            return False
        least, most = self._values[0] / 2, self._values[0] * 1.25
        return all(least < step < most for step in steps) and value < most * count

    def is_below(self, value: float, share: float) -> bool:
        """Whether a value is less than this share of the typical opening one."""
        return not self.signed and value * self._floor_share < share * self.floor
