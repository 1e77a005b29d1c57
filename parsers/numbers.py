"""Turn many tokens into floats at once, with the same results as float()."""

from __future__ import annotations

import math
import re

import numpy as np
from numpy.typing import NDArray

from ..series import Floats, Ints
from .chunk import Chunk

Words = NDArray[np.uint64]

_EXACT_POWER = 22  # 10**22 is the last power of ten that a float holds exactly
_POWERS = 10.0 ** np.arange(_EXACT_POWER + 1)
_LONGEST = 24  # characters in three words
_LAST_BYTES = np.array([(1 << 64) - (1 << (64 - 8 * count)) for count in range(9)], np.uint64)
_DECIMAL_COMMA = re.compile(rb",(?![0-9]{3}(?![0-9]))|^0,")


def _words(chunk: Chunk, ends: Ints, lengths: Ints) -> Words:
    """The last eight characters of each run as digit values, the first in the lowest byte."""
    windows = np.ndarray(len(chunk.data) - 7, "<u8", chunk.data, strides=(1,))
    words = windows[ends - 8]
    words ^= np.uint64(0x3030303030303030)
    words &= _LAST_BYTES.take(lengths, mode="clip")
    return words


def _digits(chunk: Chunk, ends: Ints, lengths: Ints) -> tuple[Words, NDArray[np.int16], NDArray[np.uint8]]:
    """Each run as an integer, how many of its digits follow a dot, and its dots: over one means unusable."""
    words = _words(chunk, ends, lengths)
    dot = (words >> 4) & np.uint64(0x0101010101010101)  # of digits and ".", only "." has this bit left
    dots = np.bitwise_count(dot)
    before = dot - dots
    decimals = (7 - (np.bitwise_count(before) >> 3).astype(np.int16)) * dots
    before &= words
    words += before * 255 - dot * 0x1E  # the digits before the dot move up over it
    words = ((words * 2561) >> 8) & np.uint64(0x00FF00FF00FF00FF)  # pairs of digits, then fours, then all eight
    words = ((words * 6553601) >> 16) & np.uint64(0x0000FFFF0000FFFF)
    words = (words * 42949672960001) >> 32

    long = (lengths > 8).nonzero()[0]
    if len(long):
        head, head_decimals, head_dots = _digits(chunk, ends[long] - 8, np.minimum(lengths[long], _LONGEST) - 8)
        words[long] += head * np.where(dots[long], 10**7, 10**8).astype(np.uint64)
        decimals[long] += (head_decimals + 8) * head_dots
        dots[long] += head_dots + np.uint8(2) * ((head >= 10**10) | (lengths[long] > _LONGEST))
    return words, decimals, dots


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def _long_quotients(digits: Words, divisors: Floats) -> Floats:
    """Divide integers too long for a float, as Python prints them, using Dekker's exact product for the remainder."""
    rounded = digits.astype(np.float64)
    lost = (digits - rounded.astype(np.uint64)).view(np.int64)
    quotients = rounded / divisors
    product = quotients * divisors
    (a, b), (c, d) = _halves(quotients), _halves(divisors)
    error = ((a * c - product) + a * d + b * c) + b * d
    return quotients + (((rounded - product) - error) + lost) / divisors


def convert(chunk: Chunk, tokens: Ints, powers: NDArray[np.int16], signed: NDArray[np.bool_]) -> Floats:
    """Each token times ten to a power. NaN stands for a token that is no number, such as 1.2.3."""
    runs = chunk.token_runs.take(tokens)
    starts, ends = chunk.starts.take(runs), chunk.ends.take(runs)
    digits, decimals, dots = _digits(chunk, ends, ends - starts)
    scales = decimals - powers

    raised = chunk.is_exponent[1:].take(runs).nonzero()[0]
    if len(raised):
        first, last = chunk.starts.take(runs[raised] + 1), chunk.ends.take(runs[raised] + 1)
        exponents, _, exponent_dots = _digits(chunk, last, last - first)
        exponents = np.minimum(exponents, 999).astype(np.int16)
        scales[raised] += np.where(chunk.bytes.take(first - 1) == ord("-"), exponents, -exponents)
        dots[raised] += 2 * exponent_dots

    factors = _POWERS.take(np.abs(scales), mode="clip")
    values = digits.view(np.int64).astype(np.float64)
    large = (scales < 0).nonzero()[0]
    products = values[large] * factors[large]
    values /= factors
    values[large] = products

    previous = chunk.bytes.take(starts - 1)
    hard = (dots > 1) | (np.abs(scales) > _EXACT_POWER) | (previous == ord("."))
    long = ((digits > 2**53) & ~hard).nonzero()[0]
    if len(long):
        values[long] = _long_quotients(digits[long], factors[long])
        hard[long] = scales[long] < 0
    np.negative(values, out=values, where=(previous == ord("-")) & signed)
    for index in hard.nonzero()[0].tolist():
        values[index] = convert_span(chunk, tokens[index], tokens[index], int(powers[index]), bool(signed[index]))
    return values


def convert_span(chunk: Chunk, first: int, last: int, power: int, signed: bool, decimal_comma: bool = False) -> float:
    """One number the slow way. It may span tokens, as 1,234.5 does."""
    run = chunk.token_runs[last]
    start, end = chunk.starts[chunk.token_runs[first]], chunk.ends[run + chunk.is_exponent[run + 1]]
    start -= chunk.data[start - 1] == ord(".")
    start -= signed and chunk.data[start - 1] == ord("-")
    text = chunk.data[start:end]
    if b"," in text and (decimal_comma or _DECIMAL_COMMA.search(text)):
        text = text.replace(b".", b"").replace(b",", b".")
    try:
        value = float(text.replace(b",", b""))
    except ValueError:
        return math.nan
    return value * 10**power if power >= 0 else value / 10**-power


def fingerprints(chunk: Chunk, tokens: Ints, salts: Ints) -> Words:
    """A hash of each token's last eight characters, its length and a salt, mixed as in SplitMix64."""
    runs = chunk.token_runs.take(tokens)
    ends = chunk.ends.take(runs)
    lengths = ends - chunk.starts.take(runs)
    hashes = _words(chunk, ends, lengths) + ((salts << 16) + lengths).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes = (hashes ^ (hashes >> shift)) * np.uint64(factor)
    return hashes ^ (hashes >> 31)
