"""Turn many numbers that are written alike into floats at once, with the same results as float()."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from ..series import Floats, Ints
from .plan import Slot

_EXACT_POWER = 22  # 10**22 is the last power of ten that a float holds exactly
_POWERS = 10.0 ** np.arange(_EXACT_POWER + 1)
_EXACT_DIGITS = 15  # so many digit characters, weighted and summed, stay below 2**53
_LARGEST_HEAD = 9000  # of the digits before those, for the whole to fit an int64

_FORM = re.compile(rb"(-?)(0*(?:,0+)*)(\.0*)?(?:[eE]([-+]?)(0+))?")
_NOT_THOUSANDS = re.compile(rb",(?!000(?!0))")


@dataclass(frozen=True)
class Form:
    """One way of writing a number, such as -0.000e+00: a dot product with its characters gives its digits."""

    weights: Floats  # by character, for the last fifteen digits, those before them, and the exponent
    decimals: int  # less the power of its unit
    negative: bool = False
    plain: bool = True  # few digits and no exponent
    constant: float | None = None

    def convert(self, data: bytes, starts: Ints) -> Floats:
        """The numbers of this form that start at these offsets."""
        if self.constant is not None:
            return np.full(len(starts), self.constant)
        length = len(self.weights)
        windows = np.ndarray(len(data) - length + 1, f"V{length}", data, strides=(1,))
        characters = windows[starts].view(np.uint8).reshape(-1, length)
        if self.plain:
            values = characters @ self.weights[:, 0] - ord("0") * self.weights[:, 0].sum()
            values = _scale(values, np.array([self.decimals]))
        else:
            values = self._in_general(characters)
        return -values if self.negative else values

    def _in_general(self, characters: np.ndarray) -> Floats:
        tails, heads, exponents = (self.weights.T @ characters.T) - ord("0") * self.weights.sum(axis=0)[:, None]
        scales = self.decimals - exponents.clip(-9999, 9999).astype(np.int64)
        hard = (np.abs(scales) > _EXACT_POWER) | (heads > _LARGEST_HEAD)
        values = _scale(tails, scales)
        if len(long := ((heads > 0) & ~hard).nonzero()[0]):
            digits = heads[long].astype(np.int64) * 10**_EXACT_DIGITS + tails[long].astype(np.int64)
            values[long] = _long_quotients(digits, _POWERS.take(scales[long], mode="clip"))
            hard[long] = scales[long] < 0
        is_digit = self.weights[:, :2].any(axis=1)
        for row in hard.nonzero()[0].tolist():
            values[row] = float(b"%se%d" % (characters[row, is_digit].tobytes(), -scales[row]))
        return values


def form_of(written: bytes, slot: Slot) -> Form | None:
    """None for what is no number, as when two writers' digits run together."""
    if slot.word:
        return Form(np.zeros((0, 3)), 0, constant=float(slot.word))
    if b"," in written and (slot.decimal_comma or _NOT_THOUSANDS.search(written)):
        written = written.translate(bytes.maketrans(b",.", b".,"))
    if not (match := _FORM.fullmatch(written)):
        return None
    weights = np.zeros((len(written), 3))
    digits = [at for at in range(max(match.end(2), match.end(3))) if written[at] == ord("0")][::-1]
    # Far from the end, a weight need only be large enough to send the number to float().
    weights[digits[:_EXACT_DIGITS], 0] = _POWERS[: min(len(digits), _EXACT_DIGITS)]
    weights[digits[_EXACT_DIGITS:], 1] = _POWERS[np.arange(len(digits) - _EXACT_DIGITS).clip(max=4)]
    if match[5]:
        places = _POWERS[np.arange(len(match[5])).clip(max=4)][::-1]
        weights[match.start(5) :, 2] = -places if match[4] == b"-" else places
    decimals = len(match[3] or b".") - 1 - slot.power
    plain = len(digits) <= _EXACT_DIGITS and not match[5] and abs(decimals) <= _EXACT_POWER
    return Form(weights, decimals, bool(match[1]) and slot.signed, plain)


def _scale(digits: Floats, decimals: Ints) -> Floats:
    """One exact operand and one rounding, which is what makes the result that of float()."""
    if decimals.min() >= 0:
        return digits / _POWERS.take(decimals, mode="clip")
    return digits / _POWERS.take(decimals, mode="clip") * _POWERS.take(-decimals, mode="clip")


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
