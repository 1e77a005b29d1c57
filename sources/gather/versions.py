"""Lightning opens a new version_N folder at each launch, also when it resumes the last one."""

from __future__ import annotations

import os
from contextlib import suppress

from ...series.patterns import lazy_regex
from ..file import read_at
from .evidence import Glance
from .names import is_event_file, natural
from .runs import LogSpec, RunFiles

_VERSION = lazy_regex(r"version_[0-9]+")
_SAVED_STEP = lazy_regex(r"step=([0-9]+)")


def join_resumed_versions(runs: list[RunFiles], glance: Glance) -> list[RunFiles]:
    """The runs, with each version that goes on from its predecessor's checkpoint added to that one."""
    joined: list[RunFiles] = []
    latest: RunFiles | None = None
    for run in sorted(runs, key=lambda run: natural(run.place)):
        if latest and _resumes(run, latest, glance):
            joined[-1] = _continued(joined[-1], run)
        else:
            joined.append(run)
        latest = run if _VERSION.fullmatch(os.path.basename(run.place)) else None
    return joined


def _resumes(run: RunFiles, earlier: RunFiles, glance: Glance) -> bool:
    parent, name = os.path.split(run.place)
    if not _VERSION.fullmatch(name) or parent != os.path.dirname(earlier.place):
        return False
    checkpoints = _checkpoints(earlier.place)
    if not checkpoints or _hparams(run.place) != _hparams(earlier.place):
        return False
    ours, theirs = glance(run.logs[0].parts[0]), glance(earlier.logs[0].parts[0])
    if len(ours) < 2 or not theirs:
        return False
    begins, stride = ours[0][0], ours[1][0] - ours[0][0]
    if begins <= max(stride, theirs[0][0]):  # where a fresh launch would log its first point
        return False
    saved = [int(match[1]) for name in checkpoints if (match := _SAVED_STEP.search(name))]
    return not saved or begins >= min(saved) - 1  # checkpoints count steps from 1, loggers from 0


def _checkpoints(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(os.path.join(folder, "checkpoints"))
    return []


def _hparams(folder: str) -> bytes:
    with suppress(OSError):
        return read_at(os.path.join(folder, "hparams.yaml"), 0)
    return b""


def _continued(run: RunFiles, resumed: RunFiles) -> RunFiles:
    """Each log of the later version becomes the next part of its counterpart."""
    later = {_kind(log): log for log in resumed.logs}
    logs = []
    for log in run.logs:
        counterpart = later.pop(_kind(log), None)
        logs.append(log._replace(parts=log.parts + counterpart.parts) if counterpart else log)
    return run._replace(logs=(*logs, *later.values()))


def _kind(log: LogSpec) -> tuple[str, str]:
    return "events" if is_event_file(log.path) else os.path.basename(log.path), log.label
