"""Keeps up with Slurm, gently: its controller is shared by the whole cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from shutil import which
from typing import TYPE_CHECKING

from ...series.errors import describe_error
from .answer import Answer, Filters
from .commands import Runner, run_command

if TYPE_CHECKING:
    from .survey import Survey

INTERVAL = 60.0
MAX_INTERVAL = 480.0
NO_SQUEUE = "squeue is not on PATH; run this on a login node, load the Slurm module, or give the log's path"


class Slurm:
    """Asks about all jobs at once, on a thread that lasts as long as the query."""

    def __init__(self, clock: Callable[[], float], run: Runner | None = None, filters: Filters | None = None) -> None:
        self.answer = Answer()
        self._clock = clock
        self._run, self._filters = run, filters or Filters()
        self._survey: Survey | None = None
        self._due = self._interval = 0.0
        self._thread: threading.Thread | None = None

    def ask(self, wanted: Collection[str], guessed: Collection[str] = ()) -> None:
        """Start a query, if one is due. Both hold ids and owners; `guessed` only may have written a named file."""
        busy = self._thread is not None and self._thread.is_alive()
        if (wanted or guessed) and not busy and (not self._due or self._clock() >= self._due):
            self._due = self._clock() + INTERVAL
            thread = threading.Thread(target=self._update, args=(set(wanted), set(guessed)), name="slurm", daemon=True)
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:
                self.answer = self.answer._replace(error="cannot run squeue: too many processes (see ulimit -u)")

    def hurry(self) -> None:
        """Make the next query due now, for a job that the user has just named."""
        self._due = 0.0

    def wait(self, timeout: float | None) -> None:
        if self._thread:
            self._thread.join(timeout)

    def _query(self, wanted: set[str], guessed: set[str]) -> Answer:
        if self._run is None and not which("squeue"):
            raise FileNotFoundError
        from .survey import Survey  # only now, as most machines have no Slurm

        self._survey = self._survey or Survey(self._run or run_command, self._filters, self._clock)
        return self._survey.update(self.answer, wanted, guessed)

    def _update(self, wanted: set[str], guessed: set[str]) -> None:
        try:
            answer = self._query(wanted, guessed)
            self._interval = INTERVAL
        except FileNotFoundError:
            answer = self.answer._replace(error=NO_SQUEUE, absent=True)
            self._interval = MAX_INTERVAL
        except Exception as error:
            is_slurms = isinstance(error, OSError | ValueError)
            why = f"Slurm is not answering ({error}); check that squeue works"
            answer = self.answer._replace(error=why if is_slurms else describe_error(error, "asking Slurm"))
            self._interval = min(2 * max(self._interval, INTERVAL), MAX_INTERVAL)
        if self._due:  # unless hurried meanwhile
            self._due = self._clock() + self._interval
        self.answer = answer
