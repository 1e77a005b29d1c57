"""Which alerts are news, and what the terminal's title should say."""

from __future__ import annotations

from ...detectors.alert import Alert
from ...monitor.snapshot import JobSnapshot, Snapshot
from .session import Session
from .status import CRITICAL


class Alarm:
    def __init__(self) -> None:
        self._heard: dict[int, set[str]] = {}

    def news(self, snapshot: Snapshot) -> list[tuple[JobSnapshot, Alert]]:
        """Each critical alert once, unless it was in the log at start-up."""
        self._heard = {job.id: self._heard.get(job.id, set()) for job in snapshot.jobs}
        news = [
            (job, alert)
            for job in snapshot.jobs
            if job.loading is None
            for alert in job.diagnosis.alerts
            if alert.severity == "critical" and alert.id not in job.historic and alert.id not in self._heard[job.id]
        ]
        for job, alert in news:
            self._heard[job.id].add(alert.id)
        return news


def window_title(session: Session) -> str:
    """Names the jobs with a critical alert that nobody has acknowledged."""
    jobs = [job for job in session.snapshot.jobs if any(a.severity == "critical" for a in session.demands(job)[:1])]
    if not jobs:
        return "spiketail"
    return f"{CRITICAL.glyph} {jobs[0].name}{f' and {len(jobs) - 1} more' if jobs[1:] else ''} - spiketail"
