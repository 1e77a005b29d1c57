"""The text of the lines around those in view. Nothing else of a log is ever held."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future

from ...monitor.snapshot import JobSnapshot
from ...series.errors import describe_error
from .session import Session


class LogLines:
    """Lines of one file by their numbers. One read is under way at a time."""

    def __init__(self, session: Session, path: str) -> None:
        self._session, self.path = session, path
        self.texts: dict[int, str] = {}
        self.failure = ""
        self._asked: tuple[JobSnapshot, Sequence[int]] | None = None  # at which snapshot, and for which lines
        self._reading: Future[tuple[str, ...]] | None = None

    def collect(self) -> None:
        """Take in a finished read."""
        if self._asked and self._reading and self._reading.done():
            reading, self._reading = self._reading, None
            error = reading.exception()
            self.failure = describe_error(error, "reading the log") if error else ""
            self.texts = {} if self.failure else dict(zip(self._asked[1], reading.result(), strict=False))

    def want(self, job: JobSnapshot, needed: Sequence[int], ahead: Sequence[int]) -> None:
        """If any of the needed lines is missing or may have changed, read those of `ahead`, which include them."""
        if self._reading or not needed or (self._asked and self._is_fresh(job, needed, *self._asked)):
            return
        self._asked = job, ahead
        self._reading = self._session.monitor.lines_at(job.id, self.path, ahead)
        self._reading.add_done_callback(lambda _: self._session.host.redraw())

    def _is_fresh(self, job: JobSnapshot, needed: Sequence[int], then: JobSnapshot, asked: Sequence[int]) -> bool:
        if not set(needed) <= set(asked):
            return False
        count_then, count_now = (snapshot.line_counts.get(self.path, 0) for snapshot in (then, job))
        # Only the last line changes as a log grows, but a log that has shrunk has been rewritten.
        return job is then or (bool(self.texts) and asked[-1] < count_then <= count_now)
