"""Pairs the runs that were found as files with the jobs that Slurm lists, so that each is one job."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from datetime import datetime

from ...sources.gather.names import single_log
from ...sources.gather.runs import LogSpec, RunFiles, paths_of
from ...sources.slurm.jobs import SlurmJob
from ..spec import JobSpec
from .chains import Link
from .names import short_names


def key_of(job: SlurmJob) -> str:
    return f"slurm:{job.id}"


class Pairing:
    """Knows which job wrote each file, and what else lies round the files that Slurm names."""

    def __init__(
        self, known: Iterable[SlurmJob], nearby: Iterable[RunFiles], real_folder: Callable[[str], str], separate: bool
    ) -> None:
        self._real_folder, self._separate = real_folder, separate
        # Jobs that share a file overwrite it, so it belongs to the latest.
        by_age = sorted(known, key=lambda job: (job.alive and job.started, job.start or 0, int(job.number)))
        self._writers = {self._real(path): job for job in by_age if not job.overwritten for path in job.paths}
        self._nearby = {log.path: run.logs for run in nearby for log in run.logs}

    def pair(
        self, runs: Mapping[str, RunFiles], jobs: Sequence[SlurmJob], shown: Set[str]
    ) -> tuple[list[JobSpec], list[Link]]:
        """The runs that were named as files, and the other jobs. One named both ways keeps its `shown` key."""
        specs = []
        taken = {job.id for job in jobs if key_of(job) in shown}
        names = short_names([os.path.abspath(run.place) for run in runs.values()])
        for (key, run), name in zip(runs.items(), names, strict=True):
            job = self._writers.get(os.path.realpath(run.logs[0].path)) if self._writers else None
            if job is None:
                specs.append(JobSpec(key, name, run.logs))
            elif job.id not in taken or key in shown:
                logs = run.logs if job.id in taken or self._separate else self._all_logs(job, job.paths, run.logs)
                specs.append(_spec(key, name, logs, job))
                taken.add(job.id)
        return specs, [self._link(job) for job in jobs if job.id not in taken or key_of(job) in shown]

    def _link(self, job: SlurmJob) -> Link:
        paths = tuple(path for path in job.paths if self._writers.get(self._real(path)) is job)
        logs = self._all_logs(job, paths, self._nearby.get(paths[0], ()) if paths else ())
        return Link(job, _spec(key_of(job), f"{job.name} {job.id}", logs, job))

    def _all_logs(self, job: SlurmJob, streams: Sequence[str], found: Sequence[LogSpec]) -> tuple[LogSpec, ...]:
        """A job's output and error files, as Slurm names them, and then the other logs of its run."""
        own = {os.path.realpath(log.path): log for log in found[:2]} | {self._real(log.path): log for log in found}
        first = [own.get(self._real(path)) or single_log(path)._replace(holds="text") for path in streams]
        of_steps = [] if self._separate else [log for log in job.step_logs if self._real(log.path) not in own]
        logs = dict.fromkeys([*first, *found, *of_steps])
        return tuple(sorted(logs, key=lambda log: log.holds != "text"))

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)  # an array's thousands of logs share a folder, which is resolved once
        return os.path.join(self._real_folder(folder), name)


def _spec(key: str, name: str, logs: tuple[LogSpec, ...], job: SlurmJob) -> JobSpec:
    # A file that jobs share is among the logs of only the latest, but it may hold the attempts of them all.
    paths = tuple(sorted({*job.paths, *paths_of(logs), *(log.key for log in logs)}))
    return JobSpec(
        key,
        name,
        logs,
        job.state,
        job.time_left,
        slurm_id=job.id,
        reason=job.reason,
        expected_start=datetime.fromtimestamp(job.expected_start) if job.expected_start else None,
        allocations=tuple(allocation._replace(paths=paths) for allocation in job.allocations),
    )
