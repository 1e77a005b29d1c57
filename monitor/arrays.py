"""`spiketail.monitor.read` and `read_all`: runs at full resolution, for notebooks."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from ..detectors.alert import Alert, Diagnosis, Explanation
from ..series import Batch, Facts, Floats, InputError, Ints, Points, Setting
from .once import all_jobs, only_job, read_job
from .settings import Settings
from .spec import JobSpec


class Series(Struct, frozen=True):
    """Every point of one metric, in file order. Steps go back where `segments` rises."""

    steps: Ints
    values: Floats
    segments: Ints
    lines: Ints

    def __len__(self) -> int:
        return len(self.steps)


class Run(Struct, frozen=True):
    """All that was read of one job."""

    name: str
    paths: tuple[str, ...]
    series: Mapping[str, Series]
    diagnosis: Diagnosis
    explanations: Mapping[str, Explanation]  # by alert id
    facts: Facts
    settings: Mapping[str, Setting]  # the run's own, with secrets masked
    timing: Mapping[str, float] | None
    notes: tuple[str, ...]  # limits that the log went past

    @property
    def alerts(self) -> tuple[Alert, ...]:
        return self.diagnosis.alerts


def read(
    target: str | os.PathLike[str], *, join: bool = False, separate: bool = False, settings: Settings | None = None
) -> Run:
    """Read one job at full resolution. Raises InputError if the target is unreadable, or is not one job.

    If only a part of it can be read, that is returned, with a warning.
    """
    return _read(only_job([os.fspath(target)], join=join, separate=separate), settings)


def read_all(target: str | os.PathLike[str], *, separate: bool = False, settings: Settings | None = None) -> list[Run]:
    """Read every run of a folder, glob or Slurm array. Raises InputError if there is none, or one is unreadable."""
    return [_read(spec, settings) for spec in all_jobs([os.fspath(target)], join=False, separate=separate)]


def _read(spec: JobSpec, settings: Settings | None) -> Run:
    parts: dict[str, list[tuple[Points, int]]] = {}

    def keep(batch: Batch) -> None:
        for name, points in batch.series.items():
            parts.setdefault(name, []).append((points, batch.segment))

    job = read_job(spec, settings or Settings(), keep)
    snapshot = job.snapshot()
    if snapshot.problem:
        raise InputError(snapshot.problem)
    for note in snapshot.left_out:
        warnings.warn(f"{snapshot.name} was not read in full: {note}", stacklevel=3)
    return Run(
        name=snapshot.name,
        paths=snapshot.paths,
        series={name: _joined(parts.pop(name)) for name in {**snapshot.series, **parts}},
        diagnosis=snapshot.diagnosis,
        explanations={alert.id: job.explain(alert.id) for alert in snapshot.diagnosis.alerts},
        facts=snapshot.facts,
        settings=snapshot.settings,
        timing=snapshot.timing,
        notes=snapshot.notes,
    )


def _joined(parts: list[tuple[Points, int]]) -> Series:
    points = Points.join([points for points, _ in parts])
    segments = np.repeat([segment for _, segment in parts], [len(points) for points, _ in parts])
    return Series(points.steps, points.values, segments, points.lines)
