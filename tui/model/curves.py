"""What is read off a trace in order to draw it."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from ...series import Floats, Trace

Curve = tuple[Floats, Floats]  # steps and values; a NaN value is a gap


@dataclass(frozen=True, slots=True)
class Sample:
    """One point, exactly as it was logged."""

    step: int
    value: float
    line: int  # where it is, or a little before
    segment: int


def _columns(trace: Trace) -> dict[str, NDArray[np.generic]]:
    return {field.name: getattr(trace, field.name) for field in fields(trace) if field.name != "coarse"}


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
    """A line through the ends and extremes of every bucket, broken at a NaN and where the step goes back."""
    start, stop = trace.first_steps.astype(float), trace.last_steps.astype(float)
    middle = (start + stop) / 2
    falls = trace.first > trace.last
    # A bucket with some finite values is drawn whole; its NaNs get a mark of their own.
    first, last = (np.where(np.isfinite(end), end, trace.low) for end in (trace.first, trace.last))
    steps = np.column_stack([start, middle, middle, stop]).ravel()
    extremes = np.where(falls, [trace.high, trace.low], [trace.low, trace.high])
    values = np.column_stack([first, *extremes, last]).ravel()
    breaks = 4 * (np.flatnonzero(start[1:] < start[:-1]) + 1)
    return np.insert(steps, breaks, np.nan), np.insert(values, breaks, np.nan)


def smoothed(trace: Trace, share: float, limits: tuple[float, float]) -> Curve:
    """A centred moving average over this share of the trace. Values are first held within the limits."""
    values = trace.mean
    known = np.isfinite(values)
    if not known.any():
        return np.empty(0), np.empty(0)
    reach = max(round(share * len(trace) / 2), 1)
    weights = np.hanning(2 * reach + 3)[1:-1]
    total, weight = (
        np.convolve(column, weights / weights.sum())[reach:-reach]
        for column in (np.where(known, np.clip(values, *limits), 0), known.astype(float))
    )
    return trace.first_steps / 2 + trace.last_steps / 2, np.where(known, total / np.maximum(weight, 1e-9), np.nan)


def sample_at(trace: Trace, step: int) -> Sample | None:
    """The latest point at or before a step, of those that the trace holds exactly. The last attempt wins."""
    before = np.flatnonzero(trace.first_steps <= step)
    if not len(before):
        return None
    index = before[-1]
    ended = trace.last_steps[index] <= step
    steps, values = (trace.last_steps, trace.last) if ended else (trace.first_steps, trace.first)
    return Sample(int(steps[index]), float(values[index]), int(trace.lines[index]), int(trace.segments[index]))
