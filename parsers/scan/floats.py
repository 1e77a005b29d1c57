"""Turn many numbers that are written alike into floats at once, with the same results as float()."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...series import Floats, Ints
from ..plan import Slot

_EXACT_POWER = 22  # 10**22 is the last power of ten that a float holds exactly
_POWERS = np.array([10**power for power in range(_EXACT_POWER + 1)], np.float64)
_EXACT_DIGITS = 15  # so many digit characters, weighted and summed, stay below 2**53
_LARGEST_HEAD = 9000  # of the digits before those, for the whole to fit an int64

_FORM = re.compile(rb"(-?)(0*(?:,+0+)*)(\.0*)?(?:[eE]([-+]?)(0+))?")
_GROUPED = re.compile(rb"0{1,3}(?:[^0eE]{1,3}000)+")  # a narrow space is three bytes
_GROUP_SEPARATOR = re.compile(rb"[^0]")
_NOT_THOUSANDS = re.compile(rb",(?!000(?!0))")


class Form(NamedTuple):
    """One way of writing a number, such as -0.000e+00: a dot product with its characters gives its digits."""

    weights: Floats  # for the last fifteen digits, the exponent, and any digits before those; a column a character
    zeros: Floats  # what the products are for a number of all zeros
    decimals: int = 0  # less the power of its unit
    negative: bool = False
    constant: float | None = None

    def convert(self, data: bytes, starts: Ints) -> Floats:
        """The numbers of this form that start at these offsets."""
        if self.constant is not None:
            return np.full(len(starts), self.constant)
        length = self.weights.shape[1]
        windows = np.ndarray(len(data) - length + 1, f"V{length}", data, strides=(1,))
        characters = windows[starts].view(np.uint8).reshape(-1, length)
        numbers = characters.astype(np.float64)
        values, *others = (numbers.dot(weights) - zero for weights, zero in zip(self.weights, self.zeros, strict=True))
        if others:
            values = self._scaled(characters, values, *others)
        elif self.decimals:
            values /= _POWERS[self.decimals]
        return -values if self.negative else values

    def _scaled(
        self, characters: NDArray[np.uint8], tails: Floats, exponents: Floats, heads: Floats | None = None
    ) -> Floats:
        """An exact integer and an exact power of ten meet in one rounding, which is what float() gives."""
        scales = self.decimals - exponents.astype(np.int64)
        values = tails / _POWERS.take(scales, mode="clip") * _POWERS.take(-scales, mode="clip")
        hard = np.abs(scales) > _EXACT_POWER
        if heads is not None:
            hard |= (heads > _LARGEST_HEAD) | (scales < 0)
            digits = np.minimum(heads, _LARGEST_HEAD).astype(np.int64) * 10**_EXACT_DIGITS + tails.astype(np.int64)
            values = _long_quotients(digits, _POWERS.take(scales, mode="clip"))
        for row in hard.nonzero()[0].tolist():
            digits = characters[row, self.weights[::2].any(axis=0)].tobytes()
            values[row] = float(b"%se%d" % (digits, -scales[row]))
        return values


def form_of(written: bytes, slot: Slot) -> Form | None:
    """None for what is no number, as when two writers' digits run together."""
    if slot.word:
        return Form(np.zeros(0), np.zeros(0), constant=float(slot.word))
    if not slot.signed and written.startswith(b"."):  # "No.3"
        written = b"-" + written[1:]
    if slot.grouped and _GROUPED.fullmatch(written):
        written = _GROUP_SEPARATOR.sub(b",", written)
    elif b"," in written and (slot.decimal_comma or _NOT_THOUSANDS.search(written)):
        written = written.translate(bytes.maketrans(b",.", b".,"))
    if not (match := _FORM.fullmatch(written)):
        return None
    digits = [at for at in range(max(match.end(2), match.end(3))) if written[at] == ord("0")][::-1]
    tail, head = digits[:_EXACT_DIGITS], digits[_EXACT_DIGITS:]
    exponent = range(*match.span(5))[::-1]
    weights = np.zeros((3, len(written)))
    weights[0, tail] = _POWERS[: len(tail)]
    # Far from the end, a weight need only be large enough to send the number to float().
    weights[1, exponent] = _POWERS.take(np.arange(len(exponent)).clip(max=4)) * (-1 if match[4] == b"-" else 1)
    weights[2, head] = _POWERS.take(np.arange(len(head)).clip(max=4))
    decimals = len(match[3] or b".") - 1 - slot.power
    weights = weights[: 3 if head else 2 if exponent or not 0 <= decimals <= _EXACT_POWER else 1]
    return Form(weights, ord("0") * weights.sum(axis=1), decimals, bool(match[1]) and slot.signed)


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def _long_quotients(digits: Ints, divisors: Floats) -> Floats:
    """Divide integers too long for a float, as Python prints them, using Dekker's exact product for the remainder."""
    rounded = digits.astype(np.float64)
    lost = digits - rounded.astype(np.int64)
    quotients = rounded / divisors
    product = quotients * divisors
    (a, b), (c, d) = _halves(quotients), _halves(divisors)
    error = ((a * c - product) + a * d + b * c) + b * d
    return quotients + (((rounded - product) - error) + lost) / divisors
