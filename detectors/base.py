"""What every detector is built on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from ..series import Batch, Facts
from ..series.roles import Role, Roles
from .alert import Alert, AlertKind, Finding, Severity
from .settings import AlertSettings
from .state.checkpoints import Checkpoints
from .state.job_state import Ending
from .state.outcome import Liveness
from .state.silence import Rhythm
from .tally import Tally
from .window import Location

ALERTS_KEPT = 100  # that are over, by each detector


class Now(NamedTuple):
    """A job at the moment of a diagnosis."""

    liveness: Liveness
    facts: Facts
    provisional: Sequence[Batch]
    ending: Ending
    pace: Rhythm
    checkpoints: Checkpoints
    path: str  # of the log that counts the steps
    segment: int
    roles: Roles
    tallies: Mapping[str, Tally]  # of the watched series


class Detector:
    """Reads one job's batches and keeps its alerts. What it finds must not depend on where the batches are cut."""

    def __init__(self, settings: AlertSettings) -> None:
        self.settings = settings
        self._alerts: dict[str, Alert] = {}

    def feed(self, batch: Batch) -> None:
        """Read the next batch. A detector that judges only the present has no need to."""

    def alerts(self, now: Now) -> Iterable[Alert]:
        """The alerts as they stand."""
        return self.kept()

    def kept(self) -> list[Alert]:
        """The open alerts and the latest of the others, red before yellow."""
        alerts = list(self._alerts.values())
        if len(alerts) <= ALERTS_KEPT:
            return alerts
        ended = sorted((a for a in alerts if not a.open), key=lambda old: (old.severity == "critical", *in_order(old)))
        return [alert for alert in alerts if alert.open] + ended[-ALERTS_KEPT:]

    def open(
        self,
        source: Batch | Now,
        kind: AlertKind,
        severity: Severity,
        metric: str | None,
        start: Location,
        raised_step: int,
        finding: Finding,
        *,
        key: object = "",
    ) -> Alert:
        """Raise an alert. `key` tells apart those that begin at one place in one metric."""
        name = f"{type(self).__name__.lower()}{key}:{metric or ''}:{source.segment}:{start.step}"
        where = (source.path, start.line or None, source.segment)
        return self.update(Alert(name, kind, severity, metric, *where, start.step, raised_step, None, finding))

    def update(self, alert: Alert, **changes: object) -> Alert:
        """Change an alert's fields. Setting `end_step` ends it."""
        alert = self._alerts[alert.id] = replace(alert, **changes) if changes else alert
        if len(self._alerts) > 2 * ALERTS_KEPT:
            self._alerts = {kept.id: kept for kept in self.kept()}
        return alert

    def withdraw(self, alert: Alert) -> None:
        self._alerts.pop(alert.id, None)

    def escalate(self, alert: Alert, step: int) -> Alert:
        """Make an alert critical as of this step, unless it already is."""
        return alert if alert.severity == "critical" else self.update(alert, severity="critical", raised_step=step)


class SeriesDetector(Detector):
    """Judges one series. The suite makes one for each series that is watched in one of its `roles`.

    It is fed the batches of that series' own file, from the line of its first point on, and so may read the other
    series there too. A role can change when more names come (`loss` turns out to be a policy loss): its alerts are
    shown only while the series has one of these roles.
    """

    roles: ClassVar[tuple[Role, ...]] = ()

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings)
        self.metric = metric
        self.good = good  # 1 if higher is better, -1 if lower is, else 0


def in_order(alert: Alert) -> tuple[int, int, bool, str]:
    """A sort key: oldest first, and the loss before what came with it."""
    return alert.segment, alert.start_step or 0, alert.metric != "loss", alert.id
