"""The few figures of a snapshot that are worked out rather than read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...series import Facts, Floats, Ints, Store, Summary
from ...series.roles import PHASE_SERIES
from ...series.step_time import RECENT_STEP_TIMES, typical_step_time
from ...series.timestamps import Timeline


class LogPosition(NamedTuple):
    """Where one log says that its run is."""

    facts: Facts
    segment: int
    may_lead: bool  # if it is further on than the main log, the run is


def combined(positions: Sequence[LogPosition]) -> Facts:
    """The facts of a run's logs as one. The first that has read a metric has the say, and the others fill its gaps."""
    if not positions:
        return Facts()
    first, *others = sorted(positions, key=lambda position: position.facts.format is None)
    main, segment = first.facts, first.segment
    for other, other_segment, may_lead in others:
        names = ["format", "epoch", "total_epochs", "output_dir"]
        # A bar's steps say nothing of a log whose reports are only counted.
        if main.format is None or other.axis == main.axis:
            names += ["step", "total_steps", "save_every", "warmup_steps"]
        shares = [share for share in (main.progress, other.progress) if share is not None]
        main = replace(
            main,
            **{name: getattr(other, name) for name in names if getattr(main, name) is None},
            progress=max(shares, default=None) if other_segment >= segment else main.progress,
            notes=tuple(dict.fromkeys(main.notes + other.notes)),
        )
        same_count = other.axis == main.axis and other.total_steps in (None, main.total_steps)
        if may_lead and same_count and (other_segment, other.step or 0) > (segment, main.step or 0) and other.step:
            main, segment = replace(main, step=other.step, progress=other.progress), other_segment
    if main.format is None:
        return replace(main, unread=next((each.facts.unread for each in positions if each.facts.unread), None))
    return main


def one_clock(timelines: Sequence[Timeline]) -> tuple[Ints, Floats]:
    """The steps of a chain's jobs, and the seconds since the first. With no dates, the waits between are left out."""
    all_steps, all_seconds, origin = [], [], None
    for timeline in timelines:
        lines, steps, seconds = timeline.elapsed()
        start = timeline.time_at(int(lines[0]))
        offset = float(all_seconds[-1][-1]) if all_seconds else 0.0
        if start and origin is None:
            origin = start.timestamp() - offset
        elif start and origin is not None:
            offset = max(offset, start.timestamp() - origin)
        all_steps.append(steps)
        all_seconds.append(seconds + offset)
    return np.concatenate(all_steps), np.concatenate(all_seconds)


def timing(series: Mapping[str, Summary]) -> dict[str, float] | None:
    latest = {phase: series[name].last[1] for phase, name in PHASE_SERIES.items() if name in series}
    return {phase: share for phase, share in latest.items() if math.isfinite(share)} or None


def step_time(store: Store) -> float | None:
    return typical_step_time(store.recent("step_time", RECENT_STEP_TIMES).values)


def eta(facts: Facts, seconds_per_step: float | None) -> float | None:
    if seconds_per_step is None or facts.step is None or facts.axis not in ("step", "batch"):
        return None
    total = facts.total_steps or (facts.step / facts.progress if facts.progress else None)
    return (total - facts.step) * seconds_per_step if total and total > facts.step else None
