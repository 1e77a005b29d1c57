"""Turn many numbers that are written alike into floats at once, with the same results as float()."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...series import Floats, Ints
from ...series.patterns import lazy_regex
from ..catalogue import Flags
from ..plan import Slot

_EXACT_POWER = 22  # 10**22 is the last power of ten that a float holds exactly
_POWERS = np.array([10**power for power in range(_EXACT_POWER + 1)], np.float64)
_EXACT_DIGITS = 15  # so many digit characters, weighted and summed, stay below 2**53
_LARGEST_HEAD = 9000  # of the digits before those, for the whole to fit an int64

_FORM = lazy_regex(rb"(-?)(0*(?:,+0+)*)(\.0*)?(?:[eE]([-+]?)(0+))?")
_GROUPED = lazy_regex(rb"0{1,3}(?:[^0eE]{1,3}000)+")  # a narrow space is three bytes
_GROUP_SEPARATOR = lazy_regex(rb"[^0]")
_NOT_THOUSANDS = lazy_regex(rb",(?!000(?!0))")


class Form(NamedTuple):
    """One way of writing a number, such as -0.000e+00: a dot product with its characters gives its digits."""

    weights: Floats  # for the last fifteen digits, the exponent, and any digits before those; a column a character
    zeros: Floats  # what the products are for a number of all zeros
    decimals: int = 0  # less the power of its unit
    negative: bool = False
    constant: float | None = None

    def parts(self, data: bytes, starts: Ints) -> Floats:
        """Of the numbers of this form that start at these offsets: a row for each row of `weights`."""
        length = self.weights.shape[1]
        windows = np.ndarray(len(data) - length + 1, f"V{length}", data, strides=(1,))
        characters = windows[starts].view(np.uint8).reshape(-1, length)
        return self.weights @ characters.astype(np.float64).T - self.zeros

    def slowly(self, data: bytes, start: int, scale: int) -> float:
        """The size of one number, however long it is and whatever its exponent."""
        characters = np.frombuffer(data, np.uint8, self.weights.shape[1], start)
        return float(b"%se%d" % (characters[self.weights[::2].any(axis=0)].tobytes(), -scale))


def convert(data: bytes, starts: Ints, form_numbers: Ints, forms: Sequence[Form]) -> Floats:
    """The numbers that start at these offsets, each of which is written in one of `forms`."""
    short_numbers = form_numbers.astype(np.min_scalar_type(len(forms)))  # a radix sort takes a pass for each byte
    order = short_numbers.argsort(kind="stable")
    bounds = short_numbers.take(order).searchsorted(np.arange(len(forms) + 1, dtype=short_numbers.dtype))
    values = np.empty(len(starts))
    # Long numbers come in dozens of forms and take thirty numpy calls to scale, so that is done once for them all.
    by_rows: dict[int, list[_Group]] = {2: [], 3: []}
    for number in np.diff(bounds).nonzero()[0].tolist():
        form, cells = forms[number], order[bounds[number] : bounds[number + 1]]
        if form.constant is not None:
            values[cells] = form.constant
        elif len(parts := form.parts(data, starts.take(cells))) == 1:
            values[cells] = parts[0] / (-_POWERS[form.decimals] if form.negative else _POWERS[form.decimals])
        else:
            by_rows[len(parts)].append(_Group(form, cells, parts))
    for groups in filter(None, by_rows.values()):
        cells, counts = np.concatenate([group.cells for group in groups]), [len(group.cells) for group in groups]
        tails, exponents, *heads = np.concatenate([group.parts for group in groups], axis=1)
        scales = np.array([group.form.decimals for group in groups]).repeat(counts) - exponents.astype(np.int64)
        sizes, is_hard = _scale_long(tails, heads[0], scales) if heads else _scale_short(tails, scales)
        for at in is_hard.nonzero()[0].tolist():
            sizes[at] = forms[int(form_numbers[cells[at]])].slowly(data, int(starts[cells[at]]), int(scales[at]))
        values[cells] = sizes * np.array([-1.0 if group.form.negative else 1.0 for group in groups]).repeat(counts)
    return values


class _Group(NamedTuple):
    """The numbers of one form."""

    form: Form
    cells: Ints
    parts: Floats


def _scale_short(digits: Floats, scales: Ints) -> tuple[Floats, Flags]:
    """An exact integer and an exact power of ten meet in one rounding, which is what float() gives.

    Also returns the numbers for which the power is not exact.
    """
    values = digits / _POWERS.take(scales, mode="clip") * _POWERS.take(-scales, mode="clip")
    return values, np.abs(scales) > _EXACT_POWER


def _scale_long(tails: Floats, heads: Floats, scales: Ints) -> tuple[Floats, Flags]:
    """The same for numbers with more digits than a float holds."""
    digits = np.minimum(heads, _LARGEST_HEAD).astype(np.int64) * 10**_EXACT_DIGITS + tails.astype(np.int64)
    is_hard = (scales > _EXACT_POWER) | (scales < 0) | (heads > _LARGEST_HEAD)
    return _long_quotients(digits, _POWERS.take(scales, mode="clip")), is_hard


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
    return Form(weights, ord("0") * weights.sum(axis=1, keepdims=True), decimals, bool(match[1]) and slot.signed)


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
