"""What is read off a trace in order to draw it."""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from ...series import Floats, Ints, Trace

Curve = tuple[Floats, Floats]  # steps and values; a NaN value is a gap

_SMOOTHING_CELLS = 24  # across the width of a moving average
_MOST_CELLS = 4096


class Sample(Struct, frozen=True):
    """One point, exactly as it was logged."""

    step: int
    value: float
    line: int  # where it is, or a little before
    segment: int


def _columns(trace: Trace) -> dict[str, NDArray[np.generic]]:
    return {name: column for name, column in asdict(trace).items() if name != "coarse"}


def select(trace: Trace, which: NDArray[np.bool_]) -> Trace:
    return replace(trace, **{name: column[which] for name, column in _columns(trace).items()})


def join(traces: list[Trace]) -> Trace:
    names = _columns(traces[0])
    return replace(traces[0], **{name: np.concatenate([getattr(trace, name) for trace in traces]) for name in names})


def split_superseded(trace: Trace) -> tuple[Trace, Trace]:
    """The history that survives, and the steps that were run again after a restart."""
    if len(trace) == 0 or trace.segments[0] == trace.segments[-1]:
        return trace, select(trace, np.zeros(len(trace), bool))
    earliest_from = np.minimum.accumulate(trace.first_steps[::-1])[::-1]
    next_segment = np.searchsorted(trace.segments, trace.segments, side="right")
    rerun = (next_segment < len(trace)) & (trace.first_steps >= earliest_from[next_segment % len(trace)])
    return select(trace, ~rerun), select(trace, rerun)


def outline(trace: Trace) -> Curve:
    """A line through the ends and extremes of every bucket, broken at a NaN and at a restart."""
    start, stop = trace.first_steps.astype(float), trace.last_steps.astype(float)
    middle = np.floor((start + stop) / 2)  # a whole step, which has a time of its own even beside a pause
    falls = trace.first > trace.last
    # A bucket with some finite values is drawn whole; its NaNs get a mark of their own.
    first, last = (np.where(np.isfinite(end), end, trace.low) for end in (trace.first, trace.last))
    steps = np.column_stack([start, middle, middle, stop]).ravel()
    extremes = np.where(falls, [trace.high, trace.low], [trace.low, trace.high])
    values = np.column_stack([first, *extremes, last]).ravel()
    breaks = 4 * _restarts(trace)
    return np.insert(steps, breaks, np.nan), np.insert(values, breaks, np.nan)


def scatter(trace: Trace) -> Curve:
    """The last point of each bucket, with no line between them."""
    gaps = np.full(len(trace), np.nan)
    return np.column_stack([trace.last_steps, gaps]).ravel(), np.column_stack([trace.last, gaps]).ravel()


def _restarts(trace: Trace) -> Ints:
    """The indices of the buckets that no line may lead to, as nothing was logged between them and the one before."""
    return np.flatnonzero((np.diff(trace.segments) != 0) | (trace.first_steps[1:] < trace.first_steps[:-1])) + 1


def middles(trace: Trace) -> Floats:
    return trace.first_steps / 2 + trace.last_steps / 2


def smoothed(trace: Trace, width: float, limits: tuple[float, float] = (-1e300, 1e300)) -> Curve:
    """A centred moving average, so many steps wide, at each bucket. Values are first held within the limits."""
    steps, known = middles(trace), np.isfinite(trace.mean)
    if not known.any():
        return np.empty(0), np.empty(0)
    # The points are gathered into cells of equal width, so that unevenly logged runs are smoothed alike.
    cell = max(width / _SMOOTHING_CELLS, np.ptp(steps) / _MOST_CELLS) or 1
    cells = np.rint((steps - steps.min()) / cell).astype(int)
    weights = (trace.counts - trace.nonfinite) / trace.counts.sum()
    window, reach = np.hanning(_SMOOTHING_CELLS + 3)[1:-1], _SMOOTHING_CELLS // 2
    total, weight = (
        np.convolve(np.bincount(cells, column), window)[reach:-reach][cells]
        for column in (np.where(known, np.clip(trace.mean, *limits), 0) * weights, weights)
    )
    values = np.divide(total, weight, out=np.full(len(trace), np.nan), where=known)
    return np.insert(steps, _restarts(trace), np.nan), np.insert(values, _restarts(trace), np.nan)


def cut_at_edges(x: Floats, y: Floats) -> Curve:
    """A curve whose y is shown from 0 to 1, ended wherever it leaves that range. It would else run along the edge."""
    if not ((y < 0) | (y > 1)).any():
        return x, y
    y = y.clip(-1e9, 1e9)  # the logarithm of 0 is infinite
    for edge in (0.0, 1.0):
        before = np.flatnonzero((y[:-1] - edge) * (y[1:] - edge) < 0)
        share = (edge - y[before]) / (y[before + 1] - y[before])
        x = np.insert(x, before + 1, x[before] + share * (x[before + 1] - x[before]))
        y = np.insert(y, before + 1, edge)
    return x, np.where((y < -1e-9) | (y > 1 + 1e-9), np.nan, y)


def sample_at(trace: Trace, step: int) -> Sample | None:
    """The latest point at or before a step, of those that the trace holds exactly. The last attempt wins."""
    before = np.flatnonzero(trace.first_steps <= step)
    if not len(before):
        return None
    index = before[-1]
    ended = trace.last_steps[index] <= step
    steps, values = (trace.last_steps, trace.last) if ended else (trace.first_steps, trace.first)
    return Sample(int(steps[index]), float(values[index]), int(trace.lines[index]), int(trace.segments[index]))
