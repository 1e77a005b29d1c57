"""The histories of all a run's files, and what they add up to."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ...series import Batch, Facts
from .attempts import Conclusion, conclude
from .failures import Failure
from .history import LAUNCHES_KEPT, FileHistory
from .merging import FileTimes, merge
from .outcome import Liveness


class RunFiles:
    """Each file is read on its own, so the order in which their batches come changes nothing."""

    def __init__(self) -> None:
        self.forgotten = 0  # attempts older than those kept
        self._files: dict[str, FileHistory] = {}
        self._revision = 0
        self._errors_seen: dict[str, tuple[Hashable, float]] = {}  # each file's latest, and when it was written
        self._provisional: tuple[int, Sequence[Batch], dict[str, FileHistory]] = (0, (), {})
        self._question: Hashable = None
        self._answer: list[Conclusion] = []
        self._earlier: dict[Hashable, Conclusion] = {}

    def feed(self, batch: Batch) -> None:
        _feed(self._files, batch)
        self._revision += 1

    def conclusions(
        self, liveness: Liveness, provisional: Sequence[Batch], facts: Facts, outside: Failure | None
    ) -> list[Conclusion]:
        """One for each attempt, oldest first. It is asked at every poll, so it is worked out only after a change."""
        files = self._with(provisional)
        times = FileTimes(liveness.ages, self._error_ages(files, liveness), liveness.line_counts)
        youngest = min(liveness.ages.values(), default=0.0)
        lags = tuple(round(age - youngest) for ages in (times.ages, times.error_ages) for age in ages.values())
        question = (lags, tuple(liveness.line_counts.values()), facts, outside)
        if question != self._question:
            self._question, self._answer = question, self._conclude(files, times, facts, outside)
        return self._answer

    def seconds_since_error(self, liveness: Liveness) -> float:
        latest = max((written for _, written in self._errors_seen.values()), default=liveness.now)
        return max(liveness.silence, liveness.now - latest)

    def _with(self, provisional: Sequence[Batch]) -> dict[str, FileHistory]:
        revision, batches, files = self._provisional
        is_same = len(batches) == len(provisional) and all(a is b for a, b in zip(batches, provisional, strict=False))
        if revision != self._revision or not is_same:
            paths = {batch.path for batch in provisional}
            files = {path: file.fork() if path in paths else file for path, file in self._files.items()}
            for batch in provisional:
                _feed(files, batch)
            self._provisional, self._question = (self._revision, list(provisional), files), None
        return files

    def _error_ages(self, files: dict[str, FileHistory], liveness: Liveness) -> dict[str, float]:
        """A file of warnings may keep growing after an error, so the error's time is noted when it is first seen."""
        seen = {}
        for path, file in files.items():
            if file.launch.failures:
                error = (file.forgotten + len(file.launches), file.launch.failures.last_line)
                known = self._errors_seen.get(path)
                written = liveness.now - liveness.ages.get(path, liveness.silence)
                seen[path] = known if known and known[0] == error else (error, written)
        self._errors_seen = seen
        return {path: max(age, liveness.now - seen[path][1]) for path, age in liveness.ages.items() if path in seen}

    def _conclude(
        self, files: dict[str, FileHistory], times: FileTimes, facts: Facts, outside: Failure | None
    ) -> list[Conclusion]:
        *earlier, last = merge(files.values() or [FileHistory("", 0)], times)
        self.forgotten = max((file.forgotten for file in files.values()), default=0) + max(
            0, len(earlier) + 1 - LAUNCHES_KEPT
        )
        known, self._earlier = self._earlier, {}
        for parts in earlier[1 - LAUNCHES_KEPT :]:
            progress = 1.0 if facts.total_steps and parts[0].launch.step == facts.total_steps else None
            key = (progress, *((part.launch, len(part.failures), part.launch.values) for part in parts))
            self._earlier[key] = known.get(key) or conclude(parts, progress)
        return [*self._earlier.values(), conclude(last, facts.progress, outside)]


def _feed(files: dict[str, FileHistory], batch: Batch) -> None:
    if batch.path not in files:
        files[batch.path] = FileHistory(batch.path, batch.segment)
    files[batch.path].feed(batch)
