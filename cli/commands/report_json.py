"""Jobs and alerts as strict JSON. Scripts depend on these keys: add to them, but rename none."""

from __future__ import annotations

import math
from datetime import datetime
from typing import Any

from msgspec.structs import asdict

from ...detectors.alert import Alert
from ...detectors.state.outcome import Attempt, Culprit
from ...monitor.snapshot import JobSnapshot
from ...series import Summary

VERSION = 1

_ALERT_KEYS = ("kind", "severity", "metric", "path", "line", "segment", "start_step", "raised_step", "end_step")
_EVENT_KEYS = ("kind", "path", "line", "step", "count", "rank", "host", "text")


def number_json(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def alert_json(alert: Alert) -> dict[str, Any]:
    return _fields(alert, ("id", *_ALERT_KEYS, "message", "incident", "rank", "host")) | {
        "time": _time_json(alert.time),
        "before": None if alert.before is None else number_json(alert.before),
        "after": None if alert.after is None else number_json(alert.after),
    }


def job_json(job: JobSnapshot) -> dict[str, Any]:
    diagnosis = job.diagnosis
    return {
        "name": job.name,
        "paths": job.paths,
        "format": job.facts.format,
        "state": diagnosis.state,
        "cause": diagnosis.cause,
        "certain": diagnosis.certain,
        "verdict": _fields(job.verdict, ("level", "sentence")),
        "headline": diagnosis.headline,
        "watched": diagnosis.watched,
        "best": diagnosis.best and _fields(diagnosis.best, ("metric", "value", "step", "checkpoint")),
        "step": job.facts.step,
        "total_steps": job.facts.total_steps,
        "axis": job.facts.axis,
        "series": {name: _summary_json(summary) for name, summary in job.series.items()},
        "timing": job.timing,
        "events": [_fields(event, _EVENT_KEYS) for event in diagnosis.events],
        "alerts": [alert_json(alert) for alert in diagnosis.alerts],
        "rollback": diagnosis.rollback and _fields(diagnosis.rollback, ("step", "path")),
        "settings": job.settings,
        "culprit": _culprit_json(diagnosis.culprit),
        "attempts": [_attempt_json(attempt) for attempt in diagnosis.attempts],
        "time": {name: value and round(value, 3) for name, value in asdict(job.time).items()},
        "exclude": list(job.exclude),
        "slurm_id": job.slurm_id,
        "slurm_state": job.scheduler,
        "slurm_reason": job.reason,
        "expected_start": _time_json(job.expected_start),
        "problem": job.problem,
        "notes": job.notes,
    }


def _attempt_json(attempt: Attempt) -> dict[str, Any]:
    return _fields(attempt, ("first_step", "last_step", "steps_redone", "state", "cause", "slurm_id")) | {
        "start": _time_json(attempt.start),
        "end": _time_json(attempt.end),
        "culprit": _culprit_json(attempt.culprit),
    }


def _culprit_json(culprit: Culprit | None) -> dict[str, Any] | None:
    return culprit and _fields(culprit, ("rank", "host", "evidence", "path", "line"))


def _time_json(time: datetime | None) -> str | None:
    return time and time.isoformat(timespec="seconds")


def _summary_json(summary: Summary) -> dict[str, Any]:
    first, last = ([step, number_json(value)] for step, value in (summary.first, summary.last))
    return {"count": summary.count, "first": first, "last": last} | _fields(summary, ("min", "max", "nonfinite"))


def _fields(item: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names}
