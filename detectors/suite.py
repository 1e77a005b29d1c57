"""All of one job's detectors, and the diagnosis that they add up to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..series import Batch, Facts
from ..series.roles import NO_OVERRIDES, Overrides
from ..series.timestamps import Timeline
from .alert import Alert, Best, Diagnosis, Explanation, Incident
from .all_kinds import AllKinds
from .base import Now, in_order
from .incidents import group
from .narrative.findings.metrics import Stopped
from .narrative.verdict import is_starting_again, judge
from .settings import AlertSettings
from .state.checkpoints import Checkpoints
from .state.job_state import Endings
from .state.outcome import Attempt, Liveness
from .state.silence import Rhythm

if TYPE_CHECKING:
    from ..series import Store

DEFAULTS = AlertSettings()


class Detectors:
    """One job's. The batches of all its logs come here, told apart by their paths."""

    def __init__(self, settings: AlertSettings = DEFAULTS, overrides: Overrides = NO_OVERRIDES) -> None:
        self._mute = settings.mute
        self._kinds = AllKinds(settings, overrides)
        self._latest = self._kinds.per_series  # as of the latest diagnosis, which may have read provisional points
        self._endings, self._checkpoints, self._pace = Endings(), Checkpoints(), Rhythm()
        self._timelines: defaultdict[str, Timeline] = defaultdict(Timeline)  # by path
        self._best_checkpoint = ""  # as a file names it
        self._grouped: tuple[list[Alert], int, str | None] | None = None
        self._grouping: tuple[Incident, ...] = ()
        self._diagnosis = Diagnosis()

    def feed(self, batch: Batch) -> None:
        self._timelines[batch.path].add(batch.times)
        self._best_checkpoint = batch.best_checkpoint or self._best_checkpoint
        for reader in (self._endings, self._checkpoints, self._pace, self._kinds):
            reader.feed(batch)

    def diagnose(
        self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch] = (), others: Sequence[Alert] = ()
    ) -> Diagnosis:
        """The job's health now.

        The NaNs and events of `provisional` count at once, and its points if there are more than a few. None of it is
        remembered. `others` are alerts that were found elsewhere, as in a second copy of a series.
        """
        ending = self._endings.judge(liveness, facts, provisional, self._pace)
        ahead = self._kinds.having_read(provisional)
        kinds, unread = (ahead, ()) if ahead else (self._kinds, provisional)
        self._latest = kinds.per_series
        roles, where = self._latest.roles_with(unread), (kinds.path, kinds.segment)
        now = Now(liveness, facts, unread, ending, self._pace, self._checkpoints, *where, roles, self._latest.tallies)
        incidents = self._incidents(self._alerts(now, [*others, *kinds.alerts(now)]), roles.headline)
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

    def _alerts(self, now: Now, raised: Sequence[Alert]) -> list[Alert]:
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
        tally = self._latest.tallies.get(headline or "")
        return tally.stride if tally else 1

    def _best(self, metric: str, facts: Facts) -> Best | None:
        tally = self._latest.tallies.get(metric)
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

        roles = self._latest.roles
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
