"""What is news. Hooks, notifications and the app's bell all ask here, so that they agree."""

from __future__ import annotations

import copy
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...detectors.alert import Incident
from ...detectors.state.outcome import ENDED, State
from ...sources.slurm.jobs import FINAL_STATES
from ..snapshot import JobSnapshot, Snapshot
from .announced import Announced, RunMarks, ids_of
from .change import Change, News

BLIND_SECONDS = 60.0  # a rotation, or a file server that fails over, is done by then
_MOST_REMEMBERED = 200  # incidents of the jobs that are gone


def has_ended(job: JobSnapshot) -> bool:
    """While Slurm says that a job lives, the end of its log may be a requeue, or the end of one stage."""
    diagnosis = job.diagnosis
    return diagnosis.state in ENDED and diagnosis.settled and job.scheduler in (None, *FINAL_STATES)


@dataclass(slots=True)
class _LastSeen:
    """What has been told of one job."""

    job: JobSnapshot | None = None
    alerts: dict[str, tuple[str, str, bool]] = field(default_factory=dict)  # kind, severity and whether open, by id
    announced: list[Announced] = field(default_factory=list)  # no more than the diagnosis lists, or lately did
    end: State | None = None
    was_alive: bool = False  # when it was last read without a problem
    problem_since: float | None = None
    is_lost: bool = False


class ChangeTracker:
    """A red incident is news while it is open: once, and again whenever its gravest kind rises.

    With `old_news`, so is what was already wrong at start-up. The app shows that anyway, but `watch` must act on it.
    """

    def __init__(self, *, old_news: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._old_news = old_news
        self._seen: dict[int, _LastSeen] = {}
        self._of_removed_jobs: deque[Announced] = deque(maxlen=_MOST_REMEMBERED)

    def update(self, snapshot: Snapshot) -> list[Change]:
        for job_id in self._seen.keys() - {job.id for job in snapshot.jobs}:
            self._of_removed_jobs += self._seen.pop(job_id).announced
        changes: list[Change] = []
        # While history loads, an alert that is open may be one that recovered long ago.
        for job in (job for job in snapshot.jobs if job.loading is None):
            seen = self._seen.get(job.id) or self._seen.setdefault(job.id, _LastSeen())
            changes += self._of_sight(job, seen)
            if job is not seen.job:
                changes += [*self._of_alerts(job, seen), *self._of_state(job, seen)]
                seen.job = job
        return changes

    def _of_alerts(self, job: JobSnapshot, seen: _LastSeen) -> Iterator[Change]:
        """A change for each alert that differs. An incident's news goes with its gravest."""
        news = {change.alert.id: change for change in self._of_incidents(job, seen) if change.alert}
        before = seen.alerts
        alerts = [alert for alert in job.diagnosis.alerts if alert.id not in job.half_written]
        seen.alerts = {alert.id: (alert.kind, alert.severity, alert.open) for alert in alerts}
        yield from (change for alert_id, change in news.items() if alert_id not in seen.alerts)
        for alert in alerts:
            if alert.id in news:
                yield news[alert.id]
            elif seen.alerts[alert.id] != before.get(alert.id):
                yield Change(job, alert, None)

    def _of_incidents(self, job: JobSnapshot, seen: _LastSeen) -> Iterator[Change]:
        now, red = self._clock(), _red_incidents(job)
        # What has left the diagnosis is forgotten, as a new launch that overwrites a file may use its id again.
        listed_before = ids_of(*_red_incidents(seen.job)) if seen.job else set()
        seen.announced = [old for old in seen.announced if old.is_recent(now) or old.is_among(listed_before)]

        open_now = [(incident, _known_by_id(incident, seen)) for incident in red if incident.open]
        continued = [old for _, old in open_now if old]
        for incident, known in open_now:
            if incident.gravest.id in job.half_written:
                continue
            old = known or self._rewritten(incident, job, seen, continued) or self._met_again(incident, job, seen)
            if what := self._judge(incident, job, seen, old):
                yield Change(job, incident.gravest, what)
            old = old or Announced(incident, RunMarks.of(job), incident.rank)
            old.note_open(incident, job, now)
            continued.append(old)
            if old not in seen.announced:
                seen.announced.append(old)

        for old in seen.announced:
            if old.closed_at is None and old not in continued:
                old.closed_at = now
                yield _closing(old, red, job)

    def _judge(self, incident: Incident, job: JobSnapshot, seen: _LastSeen, old: Announced | None) -> News | None:
        if old is None:
            return "critical" if self._old_news or not _was_there_at_start(incident, job, seen) else None
        if incident.rank > old.rank:
            return "critical"
        return None if old.closed_at is None else "reopened"

    def _rewritten(
        self, incident: Incident, job: JobSnapshot, seen: _LastSeen, continued: list[Announced]
    ) -> Announced | None:
        """The incident of this job that this one is, under new ids."""
        candidates = (old for old in seen.announced if old not in continued)
        return next((old for old in candidates if old.is_rewritten_as(incident, job, self._clock())), None)

    def _met_again(self, incident: Incident, job: JobSnapshot, seen: _LastSeen) -> Announced | None:
        """The incident that this one was, when its run had another name."""
        for old in self._of_removed_jobs:
            if old.is_met_again_as(incident, job, is_gone=True):
                self._of_removed_jobs.remove(old)
                return old
        # A new run is met when its log is all but empty. One that comes with another's trouble already in it is a copy.
        if seen.job is not None or _was_there_at_start(incident, job, seen):
            return None
        for other in self._seen.values():
            is_gone = other.problem_since is not None
            for old in other.announced if other is not seen else ():
                if old.is_met_again_as(incident, job, is_gone=is_gone):
                    return copy.copy(old)
        return None

    def _of_state(self, job: JobSnapshot, seen: _LastSeen) -> Iterator[Change]:
        state, state_before = job.diagnosis.state, seen.job and seen.job.diagnosis.state
        end_before = seen.end
        if has_ended(job):
            seen.end = state
        elif state not in ENDED:
            seen.end = None
        if seen.end != end_before:
            yield Change(job, None, "ended" if seen.end else "resumed", is_news=seen.job is not None)
        if state == "idle" and state_before != "idle" and not (job.exhausted or job.problem):
            yield Change(job, None, "idle", is_news=state_before in ("running", "stalled"))

    def _of_sight(self, job: JobSnapshot, seen: _LastSeen) -> Iterator[Change]:
        """Silence must not pass for health. A silent job has a new snapshot every minute, so this needs no timer."""
        if job.problem is None:
            if seen.is_lost:
                yield Change(job, None, "regained")
            seen.was_alive = job.diagnosis.state in ("running", "stalled")
            seen.problem_since, seen.is_lost = None, False
        elif seen.problem_since is None:
            seen.problem_since = self._clock()
            seen.was_alive |= seen.job is None and self._old_news
        elif seen.was_alive and not seen.is_lost and self._clock() - seen.problem_since >= BLIND_SECONDS:
            seen.is_lost = not has_ended(job)
            if seen.is_lost:
                yield Change(job, None, "lost")


def _red_incidents(job: JobSnapshot) -> list[Incident]:
    return [incident for incident in job.diagnosis.incidents if incident.severity == "critical"]


def _known_by_id(incident: Incident, seen: _LastSeen) -> Announced | None:
    ids = ids_of(incident)
    return next((old for old in seen.announced if old.is_among(ids)), None)


def _was_there_at_start(incident: Incident, job: JobSnapshot, seen: _LastSeen) -> bool:
    """An alert that was yellow at start-up and has turned red since is new, although its id is not."""
    return seen.job is None and incident.gravest.id in job.historic


def _closing(old: Announced, red: list[Incident], job: JobSnapshot) -> Change:
    """The news of an announced incident that is open no longer: it is over, or it never was one."""
    if incident := next((incident for incident in red if old.is_among(ids_of(incident))), None):
        return Change(job, incident.gravest, "recovered")
    alert = old.incident.gravest
    was_overwritten = (job.facts.step or 0) < old.step  # by a new launch, which does not make it untrue
    return Change(job, replace(alert, end_step=alert.start_step or 0), "recovered" if was_overwritten else "withdrawn")
