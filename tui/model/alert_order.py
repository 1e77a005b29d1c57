"""Where the key for the next alert leads."""

from __future__ import annotations

from ...detectors.alert import Incident
from ...monitor.snapshot import JobSnapshot
from .session import Session


def next_incident(
    session: Session, job: JobSnapshot | None, current: Incident | None, direction: int
) -> tuple[JobSnapshot, Incident] | None:
    """One that has just rung comes first. Then come the job's own, and then the open ones of the jobs after it."""
    jobs = session.snapshot.jobs
    if direction > 0:
        for job_id, incident_id in session.unseen:
            other = session.jobs.get(job_id)
            for incident in other.diagnosis.incidents if other else ():
                if other and incident.id == incident_id:
                    return other, incident
    own = list(job.diagnosis.incidents) if job else []
    if job and own and current not in own:
        return job, next(iter(session.unacknowledged(job)), own[0]) if direction > 0 else own[-1]
    if job and current in own and 0 <= (index := own.index(current) + direction) < len(own):
        return job, own[index]

    start = session.tab_of(job) - 1 if job else 0
    for offset in range(1, len(jobs) + 1):
        other = jobs[(start + direction * offset) % len(jobs)]
        incidents = [incident for incident in other.diagnosis.incidents if other is job or incident.open]
        if incidents:
            return other, incidents[0 if direction > 0 else -1]
    return None
