"""One script often logs to several tools at once, each with a folder of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from .evidence import Glance
from .names import is_event_file
from .runs import File, RunFiles

_COMPARED = 3  # losses: runs with one seed share their first, but not what follows a different update
_APART_SECONDS = 600.0  # between the tools' last writes; each flushes every few minutes


def with_same_losses(runs: Sequence[RunFiles], files: Mapping[str, File], glance: Glance) -> list[list[RunFiles]]:
    """Groups of runs, each from another tool, that begin with the very same losses and end at the same time."""
    if len(set(map(_tool, runs))) < 2:  # which spares a sweep a glance at every run
        return []
    by_losses: dict[tuple[str, ...], list[RunFiles]] = defaultdict(list)
    for run in runs:
        curves = (glance(log.parts[0]) for log in run.logs if log.holds == "metrics" and not log.label)
        losses = max(curves, key=len, default=())[:_COMPARED]
        if len(losses) == _COMPARED:
            by_losses[tuple(f"{value:.5g}" for _, value in losses)].append(run)  # event files hold 32-bit floats
    return [group for group in by_losses.values() if len(group) > 1 and _is_one_launch(group, files)]


def _is_one_launch(runs: Sequence[RunFiles], files: Mapping[str, File]) -> bool:
    ends = [max(files[path].modified for path in run.paths) for run in runs]
    return len(set(map(_tool, runs))) == len(runs) and max(ends) - min(ends) <= _APART_SECONDS


def _tool(run: RunFiles) -> str:
    log = run.logs[0]
    if log.metric:
        return "mlflow"
    if is_event_file(log.path):
        return "tensorboard"
    return "wandb" if log.path.endswith(".wandb") else "table"
