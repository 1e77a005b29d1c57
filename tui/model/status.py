"""How a job or an alert is summed up. Each colour comes with a glyph, so that colour is never the only signal."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...detectors.alert import Alert
from ...monitor.snapshot import JobSnapshot
from ...series.formatting import duration, number


class Health(NamedTuple):
    """Sorts worst first."""

    rank: int
    glyph: str
    style: str

    @property
    def span(self) -> tuple[str, str]:
        return self.glyph, self.style


CRITICAL = Health(0, "✖", "critical")
WARNING = Health(1, "▲", "warning")
CHECKING = Health(2, "◌", "dim")
RUNNING = Health(3, "●", "good")
QUIET = Health(4, "○", "dim")
CANCELLED = Health(5, "■", "dim")
FINE = Health(6, "✔", "good")


def severity_of(alert: Alert) -> Health:
    return CRITICAL if alert.severity == "critical" else WARNING


def alert_health(alert: Alert) -> Health:
    return severity_of(alert) if alert.open else FINE


def health(job: JobSnapshot) -> Health:
    state = job.diagnosis.state
    troubles = [severity_of(alert) for alert in job.diagnosis.alerts if alert.open]
    if state == "failed" or CRITICAL in troubles:
        return CRITICAL
    if troubles or job.problem or state == "stalled":
        return WARNING
    if job.loading is not None:
        return CHECKING
    return {"running": RUNNING, "finished": FINE, "cancelled": CANCELLED}.get(state, QUIET)


def state_words(job: JobSnapshot) -> str:
    if job.loading is not None:
        return "checking history"
    diagnosis = job.diagnosis
    if diagnosis.state == "failed" and diagnosis.cause:
        return f"failed: {diagnosis.cause.replace('_', ' ')}"
    return diagnosis.state


def pressing_first(alerts: tuple[Alert, ...]) -> list[Alert]:
    """Open alerts, worst and then oldest first, as the first is likeliest the cause; then the rest, newest first."""
    recovered = [alert for alert in reversed(alerts) if not alert.open]
    return sorted((alert for alert in alerts if alert.open), key=severity_of) + recovered


_TITLES = {
    "nonfinite": "non-finite {}",
    "grad_spike": "gradient spike",
    "scale_collapse": "loss scale collapse",
    "overfit": "overfitting",
    "rule": "rule on {}",
} | {kind: f"{{}} {kind}" for kind in ("spike", "shift", "divergence", "collapse")}


def alert_title(alert: Alert) -> str:
    return _TITLES.get(alert.kind, alert.kind).format(alert.metric or "value")


def axis_of(job: JobSnapshot) -> str:
    """What the x axis counts. A log that never gives a step is plotted one report after another."""
    return "report" if job.facts.step is None else job.facts.axis


def onset(job: JobSnapshot, alert: Alert) -> str:
    return "" if alert.start_step is None else f" at {job.facts.axis} {alert.start_step:,}"


def gist(alert: Alert) -> str:
    """The message without its step, for where that is already shown."""
    step = rf" (?:at|since|from) \w+ {alert.start_step:,}(?!,?\d)" if alert.start_step is not None else "$"
    return re.sub(step, "", alert.message, count=1)


def headline(job: JobSnapshot, alert: Alert) -> str:
    return alert_title(alert) + onset(job, alert)


def latest(job: JobSnapshot, name: str) -> tuple[int, float] | None:
    """The newest step and value of a series, provisional or not."""
    return job.provisional.get(name) or (job.series[name].last if name in job.series else None)


def value_span(name: str, value: float, style: str = "") -> tuple[str, str]:
    text = duration(value) if name == "step_time" else number(value)
    return text, style if abs(value) < float("inf") else "critical bold"
