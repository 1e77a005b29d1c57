"""Where a run's time went: into steps that were kept, steps that were run again, the queue, and all the rest."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ..detectors.state.outcome import Attempt
from ..series import Floats, Ints
from ..sources.slurm.jobs import Allocation

# An attempt's pace is measured over this many stretches. One that is slower than _PAUSE times the median held a
# hang or a suspension, whose time is no training. Regular saves and evaluations are in every stretch, and count.
_STRETCHES = 20
_PAUSE = 3.0


class TimeSpent(Struct, frozen=True):
    """Seconds, or None for what is not known."""

    kept: float | None = None
    redone: float | None = None
    queued: float | None = None
    other: float | None = None  # start-up, shutdown, hangs, and time with no job submitted
    goodput: float | None = None  # the share of the whole that `kept` is, from 0 to 1


class _Pace(NamedTuple):
    """How one attempt moved, by its log's timestamps."""

    seconds_a_step: float
    stride: int  # steps between reports


def time_spent(
    attempts: Sequence[Attempt],
    allocations: Sequence[Allocation],
    clock: tuple[Ints, Floats] | None,
    step_time: float | None,
) -> TimeSpent:
    """`clock` is the run's steps with the seconds to each. Without one, every step is taken to last `step_time`."""
    trained = [attempt for attempt in attempts if attempt.first_step is not None and attempt.last_step is not None]
    paces = list(_paces(trained, *clock)) if clock else [None] * len(trained)
    usual = next(filter(None, reversed(paces)), _Pace(step_time, 1) if step_time else None)
    queued = _queued(allocations)
    if not trained or not usual or _has_lost_its_beginning(attempts, trained[0], usual):
        return TimeSpent(queued=queued)
    kept, redone = _kept_and_redone(trained, [pace or usual for pace in paces])
    # A chain of which Slurm knows only the last jobs has no beginning there.
    is_scheduled = queued is not None and all(attempt.slurm_id for attempt in trained)
    whole = _slurm_span(allocations) if is_scheduled else _logged_span(attempts, clock)
    if whole is None:
        return TimeSpent(kept, redone)
    queued = queued if is_scheduled else None
    other = max(0.0, whole - kept - redone - (queued or 0))  # Slurm's word may be a minute older than the log
    return TimeSpent(kept, redone, queued, other, kept / (kept + redone + (queued or 0) + other) if kept else 0.0)


def _paces(attempts: Sequence[Attempt], steps: Ints, seconds: Floats) -> Iterator[_Pace | None]:
    """An attempt's timestamps end where the step falls, or passes the attempt's last one."""
    begin = 0
    for attempt in attempts:
        rest = steps[begin:]
        is_outside = rest > (attempt.last_step or 0)
        is_outside[1:] |= np.diff(rest) < 0
        end = begin + (int(is_outside.argmax()) if is_outside.any() else len(rest))
        yield _pace(steps[begin:end], seconds[begin:end])
        begin = end


def _pace(steps: Ints, seconds: Floats) -> _Pace | None:
    is_new = np.diff(steps, prepend=-1) > 0
    steps, seconds = steps[is_new], seconds[is_new]
    if len(steps) < 2 or seconds[-1] == seconds[0]:
        return None
    marks = np.linspace(0, len(steps) - 1, min(_STRETCHES + 1, len(steps))).round().astype(int)
    lengths = np.diff(steps[marks])
    paces = np.diff(seconds[marks]) / lengths
    # The median is 0 where timestamps are too coarse for a stretch.
    longest = _PAUSE * sorted(paces.tolist())[len(paces) // 2] or math.inf
    return _Pace(float(np.average(np.minimum(paces, longest), weights=lengths)), int(np.diff(steps).min()))


def _kept_and_redone(attempts: Sequence[Attempt], paces: Sequence[_Pace]) -> tuple[float, float]:
    kept = redone = 0.0
    resumed_from = math.inf  # the earliest step that a later attempt went back to
    for attempt, pace in zip(reversed(attempts), reversed(paces), strict=True):
        first, last = max(0, (attempt.first_step or 0) - pace.stride), attempt.last_step or 0
        # With no steps to redo it finished a stage, and the next one counts its own steps.
        resumed_from = math.inf if attempt.steps_redone is None else min(resumed_from, last - attempt.steps_redone)
        last_kept = max(first, min(last, resumed_from))
        kept += (last_kept - first) * pace.seconds_a_step
        redone += max(0, last - last_kept) * pace.seconds_a_step
    return kept, redone


def _has_lost_its_beginning(attempts: Sequence[Attempt], first_trained: Attempt, pace: _Pace) -> bool:
    """Whether the run's first steps were trained in an allocation whose log is gone, as a requeue overwrites it."""
    return not attempts[0].path and (first_trained.first_step or 0) > pace.stride


def _queued(allocations: Sequence[Allocation]) -> float | None:
    """The first job waits from when it may start. The others wait from when the one before them ended."""
    if not allocations:
        return None
    waited, free_since = 0.0, _beginning(allocations)
    for allocation in allocations:
        waited += max(0.0, (allocation.start or allocation.until) - max(allocation.submitted, free_since))
        free_since = allocation.until
    return waited


def _beginning(allocations: Sequence[Allocation]) -> float:
    first = allocations[0]
    return min(first.eligible or math.inf, first.start or first.until)


def _slurm_span(allocations: Sequence[Allocation]) -> float:
    return max(allocation.until for allocation in allocations) - _beginning(allocations)


def _logged_span(attempts: Sequence[Attempt], clock: tuple[Ints, Floats] | None) -> float | None:
    """From the first timestamp to the last. With no dates, the waits between a chain's files cannot be known."""
    if clock is None:
        return None
    start, last = attempts[0].start, attempts[-1]
    if start is None:
        return float(clock[1][-1]) if len({attempt.path for attempt in attempts}) == 1 else None
    end = last.end or last.start or start
    return max(end.timestamp() - start.timestamp(), float(clock[1][-1]))
