"""How a job or an incident is summed up. Each colour comes with a glyph, so that colour is never the only signal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ...detectors.alert import Alert, Incident
from ...monitor.leaderboard import Standing, standing
from ...monitor.snapshot import JobSnapshot
from ...series.formatting import duration, number


class Mark(NamedTuple):
    """A glyph and its style, which can be written as a span."""

    glyph: str
    style: str


MARKS = {
    Standing.CRITICAL: Mark("✖", "critical"),
    Standing.WARNING: Mark("▲", "warning"),
    Standing.LOADING: Mark("◌", "dim"),
    Standing.UNCHECKED: Mark("?", "dim"),
    Standing.RUNNING: Mark("●", "good"),
    Standing.QUIET: Mark("○", "dim"),
    Standing.CANCELLED: Mark("■", "dim"),
    Standing.FINISHED: Mark("✔", "good"),
}
CRITICAL, WARNING, FINE = MARKS[Standing.CRITICAL], MARKS[Standing.WARNING], MARKS[Standing.FINISHED]


def job_mark(job: JobSnapshot) -> Mark:
    return MARKS[standing(job)]


def severity_mark(trouble: Alert | Incident) -> Mark:
    return CRITICAL if trouble.severity == "critical" else WARNING


def incident_mark(incident: Incident) -> Mark:
    return severity_mark(incident) if incident.open else FINE


def state_words(job: JobSnapshot) -> str:
    if job.loading is not None:
        return "checking history"
    return job.diagnosis.state if job.diagnosis.certain else f"probably {job.diagnosis.state}"


def moment_words(time: datetime) -> str:
    return f"{time:%a} {time.day} {time:%b %H:%M}"


def pending_words(job: JobSnapshot) -> str:
    """Why Slurm keeps a job waiting, and for how long."""
    start = job.expected_start and f"expected to start {moment_words(job.expected_start)}"
    return ", ".join(filter(None, [job.reason, start]))


def worst_first(incidents: Sequence[Incident]) -> list[Incident]:
    """Open incidents, red and then oldest first, as the first is likeliest the cause; then the rest, newest first."""
    still_open = [incident for incident in incidents if incident.open]
    recovered = [incident for incident in reversed(incidents) if not incident.open]
    return sorted(still_open, key=lambda incident: incident.severity != "critical") + recovered


def first_sign(incident: Incident) -> Alert:
    """The alert with which an incident began, at the severity that it has now."""
    return next(alert for alert in incident.alerts if alert.severity == incident.severity)


def outcome_word(alert: Alert) -> str:
    """For an alert that is no longer open."""
    return "restarted" if alert.kind == "crash" else "recovered"


def onset(alert: Alert) -> str:
    return "" if alert.start_step is None else f" at {alert.axis} {alert.start_step:,}"


def progress_words(job: JobSnapshot) -> str:
    facts = job.facts
    if facts.step is None:
        return ""
    return f"{facts.step:,}/{facts.total_steps:,}" if facts.total_steps else f"{facts.step:,}"


def value_span(name: str, value: float, style: str = "") -> tuple[str, str]:
    text = duration(value) if name == "step_time" else number(value)
    return text, style if math.isfinite(value) else "critical bold"


def latest_span(job: JobSnapshot, name: str, style: str = "") -> tuple[str, str]:
    """A series' newest value. If the log ends in the middle of that number, it is followed by an ellipsis."""
    whole, newest = job.series.get(name), job.provisional.get(name)
    if newest and math.isfinite(newest[1]) and (whole is None or newest != whole.last):
        return value_span(name, newest[1])[0] + "…", "dim"
    point = newest or (whole and whole.last)
    return value_span(name, point[1], style) if point else ("", "")
