"""The histories of all a run's files, and what they add up to."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...series import Batch, Facts
from .attempts import Conclusion, conclude
from .failures import Failure
from .file_order import ErrorKey, FileShare, FileTimes
from .history import LAUNCHES_KEPT, FileHistory
from .investigation import Investigator
from .merging import merge
from .outcome import Liveness

Files = dict[str, FileHistory]


class _ErrorSighting(NamedTuple):
    """When a file's latest error was first seen. A file of warnings may go on growing long after it."""

    error: Hashable
    written: float  # on the monotonic clock; for an error that was there at the start, when its file last changed
    launches: int  # the most that any file then showed


class RunHistory:
    """Each file is read on its own, so the order in which their batches come changes nothing."""

    def __init__(self) -> None:
        self.forgotten = 0  # attempts older than those kept
        self._files: Files = {}
        self._sightings: dict[ErrorKey, _ErrorSighting] = {}
        # A verdict is asked for at every poll, so each of these is worked out again only when its inputs change.
        self._with_provisional: tuple[Sequence[Batch], Files] | None = None
        self._answer: tuple[Hashable, list[Conclusion]] | None = None
        self._investigate = Investigator()
        self._earlier: dict[Hashable, Conclusion] = {}

    def feed(self, batch: Batch) -> None:
        _feed(self._files, batch)
        self._with_provisional = None

    def conclusions(
        self, liveness: Liveness, provisional: Sequence[Batch], facts: Facts, outside: Failure | None
    ) -> list[Conclusion]:
        """One for each attempt, oldest first. `outside` is the scheduler's word of the last one's end."""
        files = self._including(provisional)
        times = self._times(files, liveness)
        youngest = min(liveness.ages.values(), default=0.0)
        lags = tuple(round(age - youngest, 1) for ages in (times.ages, times.error_ages) for age in ages.values())
        question = (lags, tuple(liveness.line_counts.values()), facts, outside)
        if not self._answer or self._answer[0] != question:
            *earlier, last = merge(files.values() or [FileHistory("", 0)], times)
            self.forgotten = max((file.forgotten for file in files.values()), default=0)
            self.forgotten += max(0, len(earlier) + 1 - LAUNCHES_KEPT)
            ended = self._conclude_earlier(earlier[1 - LAUNCHES_KEPT :], facts.total_steps)
            self._answer = question, [*ended, conclude(last, self._investigate, facts.progress, outside)]
        return self._answer[1]

    def seconds_since_error(self, liveness: Liveness) -> float:
        latest = max((sighting.written for sighting in self._sightings.values()), default=liveness.now)
        return max(liveness.silence, liveness.now - latest)

    def _including(self, provisional: Sequence[Batch]) -> Files:
        if not self._with_provisional or [*map(id, self._with_provisional[0])] != [*map(id, provisional)]:
            paths = {batch.path for batch in provisional}
            files = {path: file.fork() if path in paths else file for path, file in self._files.items()}
            for batch in provisional:
                _feed(files, batch)
            self._with_provisional, self._answer = (list(provisional), files), None
        return self._with_provisional[1]

    def _times(self, files: Files, liveness: Liveness) -> FileTimes:
        launches = max((file.count for file in files.values()), default=0)
        known, self._sightings = self._sightings, {}
        for path, file in files.items():
            failures = file.launch.failures
            written = liveness.now - liveness.ages.get(path, liveness.silence)
            lines = {ErrorKey(path, False): failures.last_line, ErrorKey(path, True): failures.last_sure_line}
            for key, line in lines.items() if failures else ():
                sighting = _ErrorSighting((file.count, line), written, launches)
                self._sightings[key] = known[key] if key in known and known[key].error == sighting.error else sighting
        error_ages = {
            key: max(liveness.ages[key.path], liveness.now - sighting.written)
            for key, sighting in self._sightings.items()
            if key.path in liveness.ages
        }
        before_a_launch = {key for key, sighting in self._sightings.items() if sighting.launches < launches}
        return FileTimes(liveness.ages, error_ages, liveness.line_counts, before_a_launch)

    def _conclude_earlier(self, attempts: list[list[FileShare]], total_steps: int | None) -> list[Conclusion]:
        known, self._earlier = self._earlier, {}
        conclusions = []
        for shares in attempts:
            main = shares[0].launch
            progress = 1.0 if total_steps and main.step == total_steps else None
            errors = tuple(
                (share.launch.path, *(failure.event.line for failure in share.failures[-1:])) for share in shares
            )
            key = (main, main.values, progress, errors)
            self._earlier[key] = known.get(key) or conclude(shares, Investigator(), progress)
            conclusions.append(self._earlier[key])
        return conclusions


def _feed(files: Files, batch: Batch) -> None:
    if batch.path not in files:
        files[batch.path] = FileHistory(batch.path, batch.segment)
    files[batch.path].feed(batch)
