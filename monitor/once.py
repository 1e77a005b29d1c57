"""Reading jobs once, to their present end, on the calling thread."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..series import Batch, InputError
from .job.job import Job
from .settings import Settings
from .targets import JobSpec, Targets
from .work import run_here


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


def read_job(
    spec: JobSpec, settings: Settings, tap: Callable[[Batch], None] | None = None, *, detect: bool = True
) -> Job:
    job = Job(spec, settings, detect=detect, tap=tap)
    try:
        while not all(log.finished or log.problem or log.failure for log in job.feed.logs) or job.loading:
            run_here(job.work())
        job.feed.finish()
    except OSError:  # the tap's
        raise
    except Exception as error:
        job.fail(error)
    finally:
        job.close()
    job.changed = True
    return job
