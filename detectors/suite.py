"""All of one job's detectors, and the diagnosis that they add up to."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from ..series import Batch, Facts
from ..series.roles import NO_OVERRIDES, Overrides
from . import kinds
from .alert import Alert, Diagnosis, Explanation
from .base import Detector, Now, SeriesDetector, in_order
from .narrative.story import explain
from .per_series import PerSeries
from .settings import AlertSettings
from .state.checkpoints import Checkpoints
from .state.events import Events
from .state.job_state import Endings
from .state.outcome import Liveness
from .state.silence import Rhythm

if TYPE_CHECKING:
    from ..series import Store

DEFAULTS = AlertSettings()


@cache
def detector_types() -> tuple[type[Detector], ...]:
    """Every detector that is defined in `kinds`."""
    names = [f"{kinds.__name__}.{module.name}" for module in pkgutil.iter_modules(kinds.__path__)]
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
        self._events, self._endings, self._checkpoints, self._pace = Events(), Endings(), Checkpoints(), Rhythm()
        self._path, self._segment = "", 0
        self._diagnosis = Diagnosis()

    def feed(self, batch: Batch) -> None:
        if "loss" in batch.series or not self._path:
            self._path = batch.path
        if batch.path == self._path:
            self._segment = batch.segment
        for reader in (self._events, self._endings, self._checkpoints, self._pace, self._per_series, *self._detectors):
            reader.feed(batch)

    def diagnose(self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch] = ()) -> Diagnosis:
        """The job's health now. The NaNs and events of `provisional` count at once, but are not remembered."""
        ending = self._endings.judge(liveness, facts, provisional, self._pace)
        roles = self._per_series.roles_with(provisional)
        now = Now(liveness, facts, provisional, ending, self._pace, self._checkpoints, self._path, self._segment, roles)
        detectors = [*self._detectors, *self._per_series.watching(roles)]
        raised = sorted((alert for detector in detectors for alert in detector.alerts(now)), key=in_order)
        alerts = tuple(alert for alert in raised if alert.kind not in self._mute)
        if facts.axis != "step":
            alerts = tuple(replace(alert, axis=facts.axis) for alert in alerts)
        worst = next((alert for alert in alerts if alert.open and alert.severity == "critical"), None)
        rollback = self._checkpoints.before(worst, facts) if worst else None
        events = self._events.folded(provisional)
        self._diagnosis = Diagnosis(
            ending.state, ending.cause, ending.root, alerts, events, rollback, ending.attempts, ending.culprit
        )
        return self._diagnosis

    def explain(self, alert: Alert, store: Store, facts: Facts) -> Explanation:
        """An alert of the latest diagnosis in plain words."""
        return explain(alert, self._diagnosis, self._checkpoints, store, facts)
