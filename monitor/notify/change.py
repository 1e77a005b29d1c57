"""One change in how a job stands, and the line that tells of it."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from ...detectors.alert import Alert
from ...series.formatting import printable
from ...series.secrets import mask_text
from ..snapshot import JobSnapshot

_MAX_TEXT = 1_000

News = Literal[
    "critical",  # an incident turned red, or its gravest kind rose; only this runs a hook or rings the bell
    "recovered",
    "reopened",  # an incident that was said to be over is not, but is no graver than it was
    "withdrawn",  # an incident that was announced has proved to be none
    "ended",
    "resumed",  # a job that was said to have ended goes on
    "idle",  # its log has gone quiet, with no sign of an end or of a hang
    "lost",  # its log cannot be read
    "regained",
]


class Change(Struct, frozen=True):
    """A change of one alert or, with no alert, of the job as a whole."""

    job: JobSnapshot
    alert: Alert | None
    what: News | None  # None for an alert's other changes
    is_news: bool = True  # False if it calls only for a line of output: a warning, or what happened before start-up

    @property
    def news(self) -> News | None:
        return self.what if self.is_news else None

    @property
    def is_urgent(self) -> bool:
        has_failed = self.what == "ended" and self.job.diagnosis.state == "failed"
        return has_failed or self.what in ("critical", "reopened", "lost")

    def __str__(self) -> str:
        return mask_text(printable(self._of_alert(self.alert) if self.alert else self._of_job()))[:_MAX_TEXT]

    def _of_alert(self, alert: Alert) -> str:
        subject = f"{self.job.name}: {alert.kind}{self._at(alert.start_step)}"
        if self.what == "withdrawn":
            return f"WITHDRAWN {subject}: the log has since shown that this was wrong ({alert.message})"
        label = alert.severity.upper() if alert.open else "RECOVERED"
        return f"{label} {subject}{', open again' if self.what == 'reopened' else ''}: {alert.message}"

    def _of_job(self) -> str:
        job, diagnosis, at = self.job, self.job.diagnosis, self._at(self.job.facts.step)
        if self.what == "lost":
            return f"UNWATCHED {job.name}{at}: {job.problem}"
        if self.what == "regained":
            return f"WATCHED {job.name} again{at}"
        if self.what == "resumed":
            return f"RUNNING {job.name} again{at}: its end is withdrawn"
        if self.what == "idle":
            return f"IDLE {job.name}{at}: nothing has been written for {job.silent_minutes:,} min, and no end is logged"
        cause = diagnosis.cause
        reason = f" ({cause.replace('_', ' ')})" if cause and cause != diagnosis.state else ""
        still_open = sorted({a.kind for a in diagnosis.alerts if a.open and a.severity == "critical"} - {"crash"})
        text = f"{diagnosis.state.upper()} {job.name}{reason}{at}{'' if diagnosis.certain else ', probably'}"
        return text + (f", with {' and '.join(still_open)} still open" if still_open else "")

    def _at(self, step: int | None) -> str:
        return "" if step is None else f" at {self.job.facts.axis} {step:,}"
