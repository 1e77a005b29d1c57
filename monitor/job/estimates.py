"""The few figures of a snapshot that are worked out rather than read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...series import Facts, Store, Summary
from ...series.roles import PHASE_SERIES
from ...series.step_time import RECENT_STEP_TIMES, typical_step_time


def combined(facts: Sequence[Facts]) -> Facts:
    """The facts of a job's logs as one. The first has the say, and the others fill its gaps."""
    main, *others = facts or [Facts()]
    for other in others:
        names = ["format", "epoch", "total_epochs", "output_dir"]
        # A bar's steps say nothing of a log whose reports are only counted.
        if main.format is None or other.axis == main.axis:
            names += ["step", "total_steps", "save_every", "warmup_steps"]
        main = replace(
            main,
            **{name: getattr(other, name) for name in names if getattr(main, name) is None},
            progress=max((share for share in (main.progress, other.progress) if share is not None), default=None),
            notes=tuple(dict.fromkeys(main.notes + other.notes)),
        )
    return main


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
