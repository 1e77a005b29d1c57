"""Reading jobs once, to their present end, on the calling thread."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..series import Batch, InputError
from ..sources.file import size_of
from ..sources.gather.runs import LogSpec
from .job.baseline import BASELINE_ID, Baseline
from .job.job import Job
from .logs.merge import MergePlan
from .settings import Settings
from .spec import JobSpec
from .targets import Targets
from .work import run_here


def find_jobs(names: Sequence[str], *, join: bool, separate: bool = False) -> tuple[list[JobSpec], Targets]:
    """The jobs that targets stand for, and what there is to say of those that gave none."""
    targets = Targets(join=join, separate=separate, follow=False)
    for name in names:
        targets.add(name)
    return targets.poll(wait=True), targets


def all_jobs(names: Sequence[str], *, join: bool, separate: bool = False) -> list[JobSpec]:
    """At least one job, and none left out. Otherwise it raises InputError."""
    specs, targets = find_jobs(names, join=join, separate=separate)
    if targets.problems or not specs:
        raise InputError("; ".join((targets.problems or targets.notes).values()) or "no job was found")
    return specs


def only_job(names: Sequence[str], *, join: bool, separate: bool = False) -> JobSpec:
    specs = all_jobs(names, join=join, separate=separate)
    if len(specs) > 1:
        some = ", ".join(spec.name for spec in specs[:3]) + ", ..." * (len(specs) > 3)
        raise InputError(f"that is {len(specs)} jobs ({some}); name one, or join them if they are one run")
    return specs[0]


def read_job(
    spec: JobSpec, settings: Settings, tap: Callable[[Batch], None] | None = None, *, detect: bool = True
) -> Job:
    """`tap` is given every batch that is stored, each once."""
    job = Job(spec, settings, detect=detect, tap=tap, plans=_plans(spec, settings) if tap else ())
    try:
        run_here(job.work())
    except OSError:  # the tap's
        raise
    except Exception as error:
        job.fail(error)
    finally:
        job.close()
    return job


def read_baseline(target: str, settings: Settings) -> Baseline:
    job = read_job(only_job([target], join=False), settings, detect=False)
    snapshot = job.snapshot()
    if snapshot.problem or not snapshot.series:
        raise InputError(f"the baseline cannot be used: {snapshot.problem or f'{target} holds no metrics'}")
    return Baseline(replace(snapshot, id=BASELINE_ID), job.reading.store)


def _plans(spec: JobSpec, settings: Settings) -> list[MergePlan]:
    """Which log gives each series. Finding out takes a reading of its own, unless only one log has any."""
    if not all(map(os.path.isfile, spec.all_paths)):  # a pipe can be read only once
        return []
    # Usually the largest log is the only one with metrics, which reading the small ones is enough to show.
    *chain, logs = (_all_but_largest(logs) for logs in (*spec.chain, spec.logs))
    smaller = replace(spec, logs=logs, chain=tuple(filter(None, chain)), closed_bytes=0)
    if not any(log.counts or log.facts.step for log in read_job(smaller, settings, detect=False).logs):
        return []
    return read_job(spec, settings, detect=False).reading.plans


def _all_but_largest(logs: Sequence[LogSpec]) -> tuple[LogSpec, ...]:
    return tuple(sorted(logs, key=lambda log: sum(map(size_of, log.parts)))[:-1])
