"""When a job's logs grow."""

from __future__ import annotations

import math
from collections.abc import Callable

from ...series import Batch
from ...sources.log_reader import FileChange, Piece

_BUSY_SECONDS = 12.0  # longer than the engine ever leaves a job unread


class Activity:
    """A file's modification time is trusted only at first sight, as clocks jump and servers' clocks differ."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.seen_growing = False
        self.longest_gap = 0.0
        self._clock = clock
        self._watched_since = clock()
        self._gap_in_training = 0.0
        self._last: float | None = None
        self._written: dict[str, float] = {}  # when each log last changed
        self._polled: dict[str, float] = {}  # when each was last read to its end

    @property
    def silence(self) -> float:
        return 0.0 if self._last is None else max(0.0, self._clock() - self._last)

    @property
    def ages(self) -> dict[str, float]:
        """Seconds since each log last changed, by its key."""
        now = self._clock()
        return {path: max(0.0, now - written) for path, written in self._written.items()}

    @property
    def busy(self) -> bool:
        return self.seen_growing and self.silence < _BUSY_SECONDS

    def hear(self, key: str, piece: Piece, *, fresh: bool) -> None:
        """`fresh` says that any bytes in the piece were written since the log was last read."""
        chunk = piece.chunk
        if not fresh and (chunk.data or chunk.offset is not None or chunk.ended):
            written = self._written[key] = max(self._clock() - chunk.age, self._written.get(key, -math.inf))
            self._last = written if self._last is None else max(self._last, written)
        elif fresh and (chunk.data or piece.change):
            # An old log that grows again was not pausing all that time, unless it is a document saved now and then.
            saved_again = piece.change is FileChange.NEW_VERSION
            gap = self.silence if saved_again else min(self.silence, self._clock() - self._watched_since)
            self.longest_gap = max(self.longest_gap, gap)
            self._last, self.seen_growing = self._clock(), True
            # The order of two files' last lines can decide a verdict, and must not depend on when they were polled.
            self._written[key] = max(self._last - chunk.age, self._polled.get(key, -math.inf))
        self._polled[key] = self._polled.get(key, -math.inf) if chunk.more else self._clock()

    def follow(self, batch: Batch) -> None:
        """The time from a job's last step to its restart is spent in a queue, and is no part of its rhythm."""
        if any(event.kind == "restart" or (event.kind == "launch" and event.fatal) for event in batch.events):
            self.longest_gap = self._gap_in_training
        elif batch.series:
            self._gap_in_training = self.longest_gap
