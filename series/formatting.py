"""Numbers and untrusted text, made fit to show."""

import math
import re
from collections.abc import Iterable
from itertools import groupby

from .patterns import lazy_regex

_ESCAPES = lazy_regex(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Control codes, the marks that reorder or break a line, and the surrogates of a non-UTF-8 file name.
_UNPRINTABLE = lazy_regex("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def without_escapes(text: str) -> str:
    """Text without its colours and other escape sequences. It keeps its lines."""
    return _ESCAPES.sub("", text)


def printable(text: str) -> str:
    """One line of text that cannot act on a terminal."""
    return _UNPRINTABLE.sub("", without_escapes(text)).replace("\t", " ")


def number(value: float) -> str:
    """A value for reading: 2.315, 41,210, 2.1e-4, 1.7e15, NaN."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if value == 0 or 1e-3 <= abs(value) < 1e3:
        return f"{value:.4g}"
    if 1e3 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    mantissa, exponent = f"{value:.2e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}"


def compact(value: float, digits: int = 10) -> str:
    """A short label: 0.25, 1,200, 40k, 1.5M, 3e-4, 2e15."""
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-3:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{float(mantissa):.{digits}g}e{int(exponent)}"
    for unit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size >= max(unit, 1e4):
            return f"{float(f'{value / unit:.{digits}g}'):.10g}{suffix}"
    return f"{float(f'{value:.{digits}g}'):,.10g}"


def number_ranges(numbers: Iterable[int]) -> list[str]:
    """Whole numbers, such as ranks, with those that follow one another joined: 0-26, 28."""
    stretches = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in stretch] for _, stretch in stretches)
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


def duration(seconds: float) -> str:
    """A time span in its two largest units: 850 ms, 2.1 s, 4m 10s, 1d 10h."""
    if not 0 <= seconds < 1e12:
        return f"{number(seconds)} s"
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 60:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"{days}d {hours}h" if days else f"{hours}h {minutes}m" if hours else f"{minutes}m {rest}s"


def rough_duration(seconds: float) -> str:
    """As `duration`, without a second unit that is zero: 5m, 2h."""
    return re.sub(r" 0[smh]$", "", duration(seconds))
