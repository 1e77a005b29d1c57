"""All of one job's detectors, and the diagnosis that they add up to."""

from __future__ import annotations

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..series import Batch, Facts
from ..series.roles import NO_OVERRIDES, Overrides
from ..series.timestamps import Timeline
from . import kinds
from .alert import Alert, Best, Diagnosis, Explanation, Incident
from .base import Detector, Now, SeriesDetector, in_order
from .incidents import group
from .narrative.findings.metrics import Stopped
from .narrative.verdict import is_starting_again, judge
from .per_series import PerSeries
from .settings import AlertSettings
from .state.checkpoints import Checkpoints
from .state.job_state import Endings
from .state.outcome import Attempt, Liveness
from .state.silence import Rhythm

if TYPE_CHECKING:
    from ..series import Store

DEFAULTS = AlertSettings()


@cache
def detector_types() -> tuple[type[Detector], ...]:
    """Every detector that is defined in `kinds`."""
    names = [module.name for module in pkgutil.walk_packages(kinds.__path__, f"{kinds.__name__}.")]
    return tuple(
        member
        for name in names
        for member in vars(importlib.import_module(name)).values()
        if isinstance(member, type) and issubclass(member, Detector) and member.__module__ == name
    )


class Detectors:
    """One job's. The batches of all its logs come here, told apart by their paths."""

    def __init__(self, settings: AlertSettings = DEFAULTS, overrides: Overrides = NO_OVERRIDES) -> None:
        self._mute = settings.mute
        self._detectors = [make(settings) for make in detector_types() if not issubclass(make, SeriesDetector)]
        for_each_series = [make for make in detector_types() if issubclass(make, SeriesDetector)]
        self._per_series = PerSeries(for_each_series, settings, overrides)
        self._endings, self._checkpoints, self._pace = Endings(), Checkpoints(), Rhythm()
        self._path, self._segment = "", 0  # of the file that gives the headline
        self._timelines: defaultdict[str, Timeline] = defaultdict(Timeline)  # by path
        self._best_checkpoint = ""  # as a file names it
        self._grouped: tuple[list[Alert], int, str | None] | None = None
        self._grouping: tuple[Incident, ...] = ()
        self._diagnosis = Diagnosis()

    def feed(self, batch: Batch) -> None:
        self._per_series.feed(batch)
        if self._per_series.roles.headline in batch.series or not self._path:
            self._path = batch.path
        if batch.path == self._path:
            self._segment = batch.segment
        self._timelines[batch.path].add(batch.times)
        self._best_checkpoint = batch.best_checkpoint or self._best_checkpoint
        for reader in (self._endings, self._checkpoints, self._pace, *self._detectors):
            reader.feed(batch)

    def diagnose(
        self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch] = (), others: Sequence[Alert] = ()
    ) -> Diagnosis:
        """The job's health now.

        The NaNs and events of `provisional` count at once, but are not remembered. `others` are alerts that were
        found elsewhere, as in a second copy of a series.
        """
        ending = self._endings.judge(liveness, facts, provisional, self._pace)
        roles = self._per_series.roles_with(provisional)
        tallies, where = self._per_series.tallies, (self._path, self._segment)
        now = Now(liveness, facts, provisional, ending, self._pace, self._checkpoints, *where, roles, tallies)
        incidents = self._incidents(self._alerts(now, others), roles.headline)
        alerts = tuple(sorted((alert for incident in incidents for alert in incident.alerts), key=in_order))
        worst = next((alert for alert in alerts if alert.is_red_now), None)
        self._diagnosis = Diagnosis(
            state=ending.state,
            cause=ending.cause,
            root=ending.root,
            alerts=alerts,
            events=ending.events,
            rollback=self._checkpoints.before(worst, facts) if worst else None,
            attempts=ending.attempts,
            culprit=ending.culprit,
            incidents=incidents,
            headline=roles.headline,
            watched=roles.watched,
            best=self._best(roles.best_metric or "", facts),
            verdict=judge(now, incidents),
            ranks=ending.ranks,
            certain=ending.certain,
            settled=ending.settled,
        )
        return self._diagnosis

    def _alerts(self, now: Now, others: Sequence[Alert]) -> list[Alert]:
        detectors = [*self._detectors, *self._per_series.watching(now.roles)]
        raised = [*others, *(alert for detector in detectors for alert in detector.alerts(now))]
        alerts = sorted((alert for alert in raised if alert.kind not in self._mute), key=in_order)
        alerts = _without_repeats(_ended_by_launch(alerts, now.ending.attempts))
        return [self._placed(alert, now.facts.axis) for alert in alerts]

    def _placed(self, alert: Alert, axis: str) -> Alert:
        """The alert with what its steps count, and with its clock time."""
        time = alert.time or (self._timelines[alert.path].time_at(alert.line) if alert.line else None)
        return alert if (axis, time) == (alert.axis, alert.time) else replace(alert, axis=axis, time=time)

    def _incidents(self, alerts: list[Alert], headline: str | None) -> tuple[Incident, ...]:
        """A diagnosis is made at every poll, and the alerts seldom change, so the last grouping is kept."""
        arguments = (alerts, self._stride(headline), headline)
        if arguments != self._grouped:
            self._grouped, self._grouping = arguments, group(*arguments)
        return self._grouping

    def _stride(self, headline: str | None) -> int:
        """The steps between reports."""
        tally = self._per_series.tallies.get(headline or "")
        return tally.stride if tally else 1

    def _best(self, metric: str, facts: Facts) -> Best | None:
        tally = self._per_series.tallies.get(metric)
        if tally is None or tally.best is None:
            return None
        value, step, segment = tally.best
        saved = self._checkpoints.latest(step, facts, segment)
        path = saved.path if saved and saved.step == step else None
        if self._best_checkpoint.endswith(f"-{step}"):
            path = self._best_checkpoint  # the trainer may choose by another metric, so the steps must agree
        return Best(metric, value, step, path)

    def explain(self, alert: Alert, store: Store, facts: Facts) -> Explanation:
        """An alert of the latest diagnosis in plain words."""
        from .narrative.story import explain  # most commands never need it

        roles = self._per_series.roles
        return explain(alert, self._diagnosis, roles, self._checkpoints, store, facts, self._stride(roles.headline))


def _ended_by_launch(alerts: list[Alert], attempts: Sequence[Attempt]) -> list[Alert]:
    """A new launch ends the old one's trouble at once, although no detector has yet had a point from it."""
    if not is_starting_again(attempts):
        return alerts
    last_step = next((attempt.last_step for attempt in reversed(attempts) if attempt.last_step is not None), 0)
    return [replace(alert, end_step=last_step) if alert.open and alert.metric else alert for alert in alerts]


def _without_repeats(alerts: list[Alert]) -> list[Alert]:
    """That a series has stopped is no news beside an open alert that it is NaN, or that its cell is empty."""
    others = [alert for alert in alerts if not isinstance(alert.finding, Stopped)]
    return others if any(alert.open and alert.kind in ("nonfinite", "missing") for alert in others) else alerts
