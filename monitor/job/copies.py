"""Watches the copies of a series that are not shown, for trouble that the fullest log lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...detectors.alert import Alert
from ...detectors.state.outcome import Liveness
from ...series import Batch, Summary
from ..logs.log_file import LogFile

if TYPE_CHECKING:
    from ...detectors import Detectors

Summaries = Callable[[], Mapping[str, Summary]]  # called only if there is an alert, as there may be thousands

_RANKS_WATCHED = 8  # a NaN spreads to every rank, and the first few say all there is to say


class Copies:
    """Each log has detectors of its own, so the order in which the logs are read changes nothing."""

    def __init__(self, new_detectors: Callable[[], Detectors]) -> None:
        self._new_detectors = new_detectors
        self._detectors: dict[LogFile, Detectors] = {}

    def feed(self, log: LogFile, batch: Batch) -> None:
        if detectors := self._detectors_of(log, [batch]):
            detectors.feed(batch)

    def alerts(self, shown: Summaries, axis: str, provisional: Mapping[LogFile, Sequence[Batch]]) -> list[Alert]:
        """The first alert on each series that tells what its shown points do not."""
        first: dict[str | None, Alert] = {}
        for alert in sorted(self._unshown(shown, axis, provisional), key=lambda alert: (alert.start_step, alert.path)):
            first.setdefault(alert.metric, alert)
        return list(first.values())

    def _unshown(self, shown: Summaries, axis: str, provisional: Mapping[LogFile, Sequence[Batch]]) -> Iterator[Alert]:
        for log, batches in provisional.items():
            self._detectors_of(log, batches)
        for log, detectors in self._detectors.items():
            for alert in detectors.diagnose(Liveness(), log.facts, provisional.get(log, ())).alerts:
                if alert.severity != "critical" or alert.start_step is None:
                    continue
                if (summary := shown().get(alert.metric or "")) is None:
                    continue
                is_only_nan = alert.kind == "nonfinite" and not summary.nonfinite
                # The fullest log may be written late, or have stopped.
                is_later = log.facts.axis == axis and alert.start_step > summary.last[0]
                if is_only_nan or is_later:
                    yield alert

    def _detectors_of(self, log: LogFile, batches: Sequence[Batch]) -> Detectors | None:
        if log not in self._detectors and any(batch.series for batch in batches) and self._is_worth_it(log, batches):
            self._detectors[log] = self._new_detectors()
        return self._detectors.get(log)

    def _is_worth_it(self, log: LogFile, batches: Sequence[Batch]) -> bool:
        """There may be thousands of ranks, so a rank's copy is looked at only from its first NaN on."""
        if not log.spec.is_one_rank:
            return True
        finite = all(np.isfinite(points.values).all() for batch in batches for points in batch.series.values())
        return not finite and len(self._detectors) < _RANKS_WATCHED
