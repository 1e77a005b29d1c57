"""Reading jobs once, to their present end, on the calling thread."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..detectors.alert import Alert, Diagnosis, Explanation
from ..series import Batch, Facts, Floats, InputError, Ints, Points
from .job import Job
from .settings import Settings
from .targets import JobSpec, Targets
from .work import run_here


@dataclass(frozen=True, slots=True)
class Series:
    """Every point of one metric, in file order. Steps go back where `segments` rises."""

    steps: Ints
    values: Floats
    segments: Ints
    lines: Ints

    def __len__(self) -> int:
        return len(self.steps)


@dataclass(frozen=True, slots=True)
class Run:
    """All that was read of one job."""

    name: str
    paths: tuple[str, ...]
    series: Mapping[str, Series]
    diagnosis: Diagnosis
    explanations: Mapping[str, Explanation]  # by alert id
    facts: Facts
    timing: Mapping[str, float] | None
    notes: tuple[str, ...]  # limits that the log went past

    @property
    def alerts(self) -> tuple[Alert, ...]:
        return self.diagnosis.alerts


def read(target: str | os.PathLike[str], *, join: bool = False, settings: Settings | None = None) -> Run:
    """Read one job at full resolution. Raises InputError if the target is unreadable, or is not one job."""
    parts: dict[str, list[tuple[Points, int]]] = {}

    def keep(batch: Batch) -> None:
        for name, points in batch.series.items():
            parts.setdefault(name, []).append((points, batch.segment))

    job = read_job(only_job([os.fspath(target)], join=join), settings or Settings(), keep)
    snapshot = job.snapshot()
    if snapshot.problem:
        raise InputError(snapshot.problem)
    return Run(
        name=snapshot.name,
        paths=snapshot.paths,
        series={name: _joined(parts.pop(name)) for name in snapshot.series},
        diagnosis=snapshot.diagnosis,
        explanations={alert.id: job.explain(alert.id) for alert in snapshot.diagnosis.alerts},
        facts=snapshot.facts,
        timing=snapshot.timing,
        notes=snapshot.notes,
    )


def _joined(parts: list[tuple[Points, int]]) -> Series:
    points = Points.join([points for points, _ in parts])
    segments = np.repeat([segment for _, segment in parts], [len(points) for points, _ in parts])
    return Series(points.steps, points.values, segments, points.lines)


def find_jobs(names: Sequence[str], *, join: bool) -> tuple[list[JobSpec], Targets]:
    """The jobs that targets stand for, and what there is to say of those that gave none."""
    targets = Targets(join=join)
    for name in names:
        targets.add(name)
    return targets.poll(wait=True), targets


def only_job(names: Sequence[str], *, join: bool) -> JobSpec:
    specs, targets = find_jobs(names, join=join)
    if targets.problems or not specs:
        raise InputError("; ".join((targets.problems or targets.notes).values()) or "no job was found")
    if len(specs) > 1:
        some = ", ".join(spec.name for spec in specs[:3]) + ", ..." * (len(specs) > 3)
        raise InputError(f"that is {len(specs)} jobs ({some}); name one, or join them if they are one run")
    return specs[0]


def read_job(spec: JobSpec, settings: Settings, tap: Callable[[Batch], None] | None = None) -> Job:
    job = Job(spec, settings, tap=tap)
    try:
        while not all(log.finished or log.problem or log.failure for log in job.feed.logs) or job.loading:
            run_here(job.work())
        job.feed.finish()
    finally:
        job.close()
    job.changed = True
    return job
