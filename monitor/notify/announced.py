"""The incidents that have been announced, and how to know one again when its ids have changed.

Ids are made from a log's path, segment and lines. They change when the log is trimmed, saved anew or renamed, while
the trouble stays the same.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...detectors.alert import Alert, Incident
from ...detectors.state.outcome import ENDED
from ..snapshot import JobSnapshot

# A file that is saved anew is empty or short for a moment. A new launch takes longer to meet the same trouble.
REWRITE_SECONDS = 5.0


class RunMarks(NamedTuple):
    """What a run is known by. Its whole snapshot, kept for each incident, would hold all the incidents before it."""

    slurm_id: str | None
    paths: Sequence[str]
    line_counts: Mapping[str, int]
    first_points: int  # a hash
    has_ended: bool

    @classmethod
    def of(cls, job: JobSnapshot) -> RunMarks:
        return cls(job.slurm_id, job.paths, job.line_counts, _first_points(job), job.diagnosis.state in ENDED)


@dataclass(eq=False)
class Announced:
    """A red incident that has had its turn as news, as it was when last seen open."""

    incident: Incident
    run: RunMarks
    rank: int  # the highest that was announced
    closed_at: float | None = None  # when it was first seen to be over
    step: int = 0  # the furthest that the job had got
    rewound_at: float | None = None  # when the job was first seen to be back before that step

    def note_open(self, incident: Incident, job: JobSnapshot, now: float) -> None:
        self.incident, self.run = incident, RunMarks.of(job)
        self.rank, self.closed_at = max(self.rank, incident.rank), None
        if (job.facts.step or 0) >= self.step:
            self.step, self.rewound_at = job.facts.step or 0, None
        elif self.rewound_at is None:
            self.rewound_at = now

    def is_recent(self, now: float) -> bool:
        """Whether it is open, or ended so lately that its file may only be in the middle of being saved."""
        return all(time is None or now - time <= REWRITE_SECONDS for time in (self.closed_at, self.rewound_at))

    def is_among(self, incident_ids: set[tuple[str, str]]) -> bool:
        """Whether it is one of the incidents whose `ids_of` these are."""
        return not incident_ids.isdisjoint(ids_of(self.incident))

    def is_rewritten_as(self, incident: Incident, job: JobSnapshot, now: float) -> bool:
        """Whether an incident takes over from this one, which has just left its job, with no training in between."""
        before, after = self.incident.gravest, incident.gravest
        remaining = next((alert for alert in job.diagnosis.alerts if alert.id == before.id), None)
        if not self.is_recent(now) or (job.facts.step or 0) < self.step:
            return False
        if remaining is None and before.kind == after.kind == "crash":
            return before.segment == after.segment or _is_alike(before, after)  # a better cause was found for it
        # Within one reading of a file, an alert that is over and another like it are two troubles.
        is_appended = (after.line or 0) > self.run.line_counts.get(after.path, math.inf)
        is_same_reading = remaining is not None and (before.segment == after.segment or is_appended)
        is_relaunched = self.run.has_ended and job.diagnosis.state not in ENDED
        return not (is_same_reading or is_relaunched) and _is_alike(before, after)

    def is_met_again_as(self, incident: Incident, job: JobSnapshot, *, is_gone: bool) -> bool:
        """Whether another job is this one's run under a new name. `is_gone` says that its old name leads nowhere."""
        before, after = self.incident.gravest, incident.gravest
        if job.slurm_id and self.run.slurm_id not in (None, job.slurm_id):
            return False  # the jobs of a sweep may fail alike, and each may have to be cancelled
        if self.closed_at is not None or not _is_alike(before, after) or before.start_step != after.start_step:
            return False
        if is_gone and not set(job.paths).isdisjoint(self.run.paths):
            return True  # its files have joined another run
        # With no points to compare, two jobs that die of one missing import look the same.
        return _first_points(job) == self.run.first_points and (is_gone or bool(job.series))


def ids_of(*incidents: Incident) -> set[tuple[str, str]]:
    """Within one job. A file that joins the run late may add an earlier alert, and so change an incident's own id."""
    alerts = (alert for incident in incidents for alert in incident.alerts if alert.severity == "critical")
    return {("incident", incident.id) for incident in incidents} | {("alert", alert.id) for alert in alerts}


def _is_alike(before: Alert, after: Alert) -> bool:
    """A crash has no series, so it is known by its words."""
    same_subject = (before.kind, before.metric) == (after.kind, after.metric)
    return same_subject and (before.metric is not None or before.message == after.message)


def _first_points(job: JobSnapshot) -> int:
    # As text, since NaN is not NaN.
    return hash(frozenset((name, repr(summary.first)) for name, summary in job.series.items()))
