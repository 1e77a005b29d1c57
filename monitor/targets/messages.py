"""What to tell the user when Slurm gives no job, or no answer."""

from __future__ import annotations

from collections.abc import Sequence, Set

from ...sources.slurm.answer import ME, USER, Answer, Filters, is_owner
from ..spec import JobSpec


def id_problem(job_id: str, answer: Answer) -> str | None:
    """Why an id gives nothing to follow."""
    jobs = [job for job in answer.jobs.values() if job_id in job.names]
    if not jobs and answer.absent:
        return f"{job_id}: no such file, and {answer.error}"
    if not jobs and job_id in answer.gone and answer.accounts_error:
        why = f"sacct does not answer ({answer.accounts_error})"
        return f"{job_id}: no such file or job in Slurm's queue, and {why}; give the log's path"
    if not jobs and job_id in answer.gone:
        return f"{job_id}: no such file or Slurm job; check the id with squeue, or give the log's path"
    if not jobs or any(job.batch and (job.paths or job.alive or not job.started) for job in jobs):
        return None
    if not jobs[0].batch:
        return f"{job_id}: an interactive job has no log; send its output to a file and give that path"
    return f"{job_id}: the job is over ({jobs[0].state or 'gone'}) and its log was not found; give the log's path"


def slurm_messages(
    answer: Answer, wanted: Set[str], filters: Filters, specs: Sequence[JobSpec]
) -> tuple[dict[str, str], dict[str, str]]:
    """Problems and notes, by their subjects."""
    owners = sorted(filter(is_owner, wanted))
    if answer.error and (owners or (wanted and not answer.absent)):
        return {"slurm": answer.error}, {}
    if answer.error:  # only files were named, which can be read without it
        return {}, {"slurm": answer.error} if any(spec.scheduler for spec in specs) else {}
    if owners and filters.since and answer.accounts_error:
        return {"sacct": f"jobs that have ended may be missing: sacct does not answer ({answer.accounts_error})"}, {}
    if owners and answer.asked >= wanted and not any(spec.slurm_id for spec in specs):
        return {}, {owner: _nothing_found(owner, filters) for owner in owners}
    return {}, {}


def _nothing_found(owner: str, filters: Filters) -> str:
    who = "you have" if owner == ME else f"{owner.removeprefix(USER)} has"
    named = f" named {filters.name}" if filters.name else ""
    ended = ", and none has ended in that time" if filters.since else "; add --since 12h for those that have ended"
    return f"{who} no batch jobs{named} in Slurm's queue{ended}"
