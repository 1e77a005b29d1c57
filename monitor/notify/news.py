"""What has changed from one snapshot to the next, for those who are told and do not look."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from ...detectors.alert import Alert
from ...detectors.state.outcome import ENDED
from ...series.formatting import printable
from ...sources.slurm.output import FINAL_STATES
from ..snapshot import JobSnapshot, Snapshot

_MAX_TEXT = 1_000
BLIND_SECONDS = 60.0  # a rotation, or a file server that fails over, is done by then


@dataclass(frozen=True, slots=True)
class Change:
    """An alert that opened, changed its kind or severity, or recovered; or a job that ended or was lost from view."""

    job: JobSnapshot
    alert: Alert | None  # None for a change of the job as a whole
    # Set if it calls for more than a line of output.
    news: Literal["critical", "recovered", "ended", "lost", "regained"] | None

    def __str__(self) -> str:
        job, alert = self.job, self.alert
        if self.news == "lost":
            text = f"UNWATCHED {job.name}{_at(job.facts.step)}: {job.problem}"
        elif self.news == "regained":
            text = f"WATCHED {job.name} again{_at(job.facts.step)}"
        elif alert is None:
            cause = job.diagnosis.cause
            reason = f" ({cause.replace('_', ' ')})" if cause and cause != job.diagnosis.state else ""
            still = sorted(
                {alert.kind for alert in job.diagnosis.alerts if alert.open and _is_critical(alert)} - {"crash"}
            )
            text = f"{job.diagnosis.state.upper()} {job.name}{reason}{_at(job.facts.step)}"
            text += f", with {' and '.join(still)} still open" if still else ""
        else:
            label = alert.severity if alert.open else "recovered"
            text = f"{label.upper()} {job.name}: {alert.kind}{_at(alert.start_step)}: {alert.message}"
        return printable(text)[:_MAX_TEXT]


@dataclass(slots=True)
class _LastSeen:
    snapshot: JobSnapshot | None = None
    ended: bool | None = None
    alerts: dict[str, tuple[str, str, bool]] = field(default_factory=dict)
    critical: set[str] = field(default_factory=set)  # alerts that have had their one chance to be news
    alive: bool = False  # when it was last read without a problem
    problem_since: float | None = None
    lost: bool = False


class ChangeTracker:
    """Incidents that had recovered before start-up are never news. Those still open are, if `old_news` is set."""

    def __init__(self, *, old_news: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._old_news = old_news
        self._known: dict[int, _LastSeen] = {}

    def update(self, snapshot: Snapshot) -> list[Change]:
        self._known = {job.id: self._known.get(job.id) or _LastSeen() for job in snapshot.jobs}
        # While history loads, an alert that is open may be one that recovered long ago.
        return [change for job in snapshot.jobs if job.loading is None for change in self._of(job, self._known[job.id])]

    def _of(self, job: JobSnapshot, known: _LastSeen) -> Iterator[Change]:
        if job is known.snapshot:
            return
        known.snapshot = job
        yield from self._sight(job, known)
        before, known.alerts = known.alerts, {}
        for alert in job.diagnosis.alerts:
            known.alerts[alert.id] = now = (alert.kind, alert.severity, alert.open)
            was = before.get(alert.id)
            if now == was:
                continue
            news = None
            if _is_critical(alert) and alert.id not in known.critical:
                known.critical.add(alert.id)
                if was is not None or alert.id not in job.historic or (alert.open and self._old_news):
                    news = "critical"
            elif _is_critical(alert) and was is not None and was[2] and not alert.open:
                news = "recovered"
            yield Change(job, alert, news)

        had_ended, known.ended = known.ended, has_ended(job)
        if known.ended and not had_ended:
            yield Change(job, None, None if had_ended is None else "ended")

    def _sight(self, job: JobSnapshot, known: _LastSeen) -> Iterator[Change]:
        """Silence must not pass for health. A silent job has a new snapshot every minute, so this needs no timer."""
        if job.problem is None:
            if known.lost:
                yield Change(job, None, "regained")
            known.alive, known.problem_since, known.lost = job.diagnosis.state in ("running", "stalled"), None, False
        elif known.problem_since is None:
            known.problem_since = self._clock()
        elif known.alive and not known.lost and self._clock() - known.problem_since >= BLIND_SECONDS:
            known.lost = not has_ended(job)
            if known.lost:
                yield Change(job, None, "lost")


def has_ended(job: JobSnapshot) -> bool:
    """While Slurm says that a job lives, the end of its log may be a requeue, or the end of one stage."""
    return job.diagnosis.state in ENDED and job.scheduler in (None, *FINAL_STATES)


def _is_critical(alert: Alert) -> bool:
    return alert.severity == "critical"


def _at(step: int | None) -> str:
    return "" if step is None else f" at step {step:,}"
