"""When a run is read again from its start. That keeps a live view equal to what `report` would say."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..logs.merge import MergePlan
from ..spec import JobSpec
from .reading import JobReading

# A metric file is a moment behind the text log at every step, which is no reason to change over.
_SETTLE_SECONDS = 2.0
# A reading is followed by a second's rest for each of these. Logs parse about fifty times as fast.
_BYTES_A_SECOND = 1 << 19
_LONGEST_REST = 120.0
_AT_ONCE = 3  # readings at start-up: the first shows how to number reports, and the second which log is fullest


class Rereading:
    """Weighs the need against the cost."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._rested_at = -math.inf
        self._behind_since: float | None = None
        self._readings = 0
        self._closed_bytes = 0  # for which it was last read again

    def note(self, reading: JobReading) -> None:
        """A reading has caught up with its files."""
        size = sum(log.reader.closed_bytes + log.reader.source.delivered for log in reading.log_set.logs)
        self._readings += 1
        self._behind_since = None
        self._rested_at = self._clock() + min(size // _BYTES_A_SECOND, _LONGEST_REST)

    def due(self, reading: JobReading, spec: JobSpec, *, at_once: bool) -> Sequence[MergePlan] | None:
        """If the run should be read again now, the plans to read it with."""
        log_set, logs = reading.log_set, reading.log_set.logs
        if any(log.reader.source.is_pipe for log in logs):
            return None
        plans = reading.better_plans()
        # A file that another has followed is not polled, so this is how its growth is noticed.
        missed = spec.closed_bytes > log_set.closed_bytes and spec.closed_bytes != self._closed_bytes
        # Files that Slurm stops naming, as during a requeue, still hold the run's history.
        split = bool(spec.logs) and not spec.scheduler and any(log.counts and not log.wanted for log in logs)
        regrouped = log_set.regrouped or split
        stale = missed or regrouped or any(log.outdated for log in logs)
        if plans is None:
            self._behind_since = None
        elif self._behind_since is None:
            self._behind_since = self._clock()
        is_needed = stale or plans is not None
        is_allowed = self._readings < _AT_ONCE if at_once else self._has_waited(stale)
        if not (is_needed and is_allowed):
            return None
        self._closed_bytes = spec.closed_bytes
        if regrouped:
            return ()
        return plans or reading.plans

    def _has_waited(self, stale: bool) -> bool:
        now = self._clock()
        settled = self._behind_since is not None and now - self._behind_since >= _SETTLE_SECONDS
        return now >= self._rested_at and (stale or settled)
