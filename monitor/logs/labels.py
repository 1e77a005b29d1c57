"""Adds to a batch what only its file's name or folder says: which phase its series are of, and whose its events are."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from ...series import Batch, Event, Points
from ...series.roles import PHASE_SERIES
from ...sources.gather.runs import LogSpec

# These describe the run, so a subfolder's would only be a second copy under a wrong name.
_OF_THE_RUN = frozenset({"step_time", "epoch", *PHASE_SERIES.values()})


def labelled(batch: Batch, spec: LogSpec, key: str) -> Batch:
    """The batch under its log's key."""
    batch = replace(batch, path=key, events=[_attributed(event, spec, key) for event in batch.events])
    if not spec.label:
        return batch
    return replace(
        batch,
        series=_renamed(batch.series, spec.label),
        blanks=_renamed(batch.blanks, spec.label),
        nonfinite=[value._replace(metric=_name(value.metric, spec.label)) for value in batch.nonfinite],
    )


def _attributed(event: Event, spec: LogSpec, key: str) -> Event:
    if not spec.is_one_rank:
        return replace(event, path=key)
    process = event.process
    if process.local_rank is None:
        process = process._replace(local_rank=spec.local_rank)
    if spec.task is not None and not process.tasks:
        process = process._replace(tasks=(spec.task,))
    return replace(event, path=key, process=process, rank=spec.rank if event.rank is None else event.rank)


def _renamed(series: Mapping[str, Points], label: str) -> dict[str, Points]:
    return {
        _name(name, label): points for name, points in series.items() if label == "train" or name not in _OF_THE_RUN
    }


def _name(name: str, label: str) -> str:
    if label == "train":
        return "loss" if name == "val_loss" else name  # its tag named both phases
    if label not in ("val", "test"):
        return label  # add_scalars gives each subfolder one series
    return name if name.lower().startswith(("val", "eval", "test")) else f"{label}_{name}"
