"""The earlier run that every job is compared with. It is read once, and is no job of its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...detectors.alert import Alert
from ...series import Store
from ...series.roles import Roles
from ..snapshot import JobSnapshot

BASELINE_ID = -1
_BUCKETS = 400


class Baseline(NamedTuple):
    """What was read of it."""

    snapshot: JobSnapshot
    store: Store

    def alerts(self, store: Store, roles: Roles, axis: str, path: str) -> Iterator[Alert]:
        """Warnings on a run's headline and on its validation result. Steps are never compared with epochs."""
        from ...detectors.baseline import behind  # like the other detectors, not before the first screen

        for name in dict.fromkeys((roles.headline, roles.best_metric)):
            if name and name in self.snapshot.series and axis == self.snapshot.facts.axis:
                ours = store.trace(name, None, None, _BUCKETS)
                theirs = self.store.trace(name, None, int(ours.last_steps.max(initial=0)), _BUCKETS)
                if alert := behind(name, roles.good(name), ours, theirs, path):
                    yield alert
