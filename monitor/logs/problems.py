"""What the user must be told of a run's files: those that are not being read, and those that are damaged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...sources.source import MissingLog
from ..logs.log_file import LogFile

_GONE = "the file is gone; it will be read again if it comes back"


class Trouble(NamedTuple):
    """What is wrong with one file."""

    path: str  # empty where the run has only one
    text: str
    blinding: bool  # the run is not being watched in full; otherwise, the other files make up for it

    def __str__(self) -> str:
        return f"{self.path}: {self.text}" if self.path else self.text


def troubles(logs: Sequence[LogFile], *, scheduled: bool, ended: bool) -> Iterator[Trouble]:
    """`scheduled` says that Slurm knows the job, and so can tell why it has no log."""
    has_points = any(log.counts for log in logs if not log.failure)
    any_exists = any(log.exists for log in logs)
    for log in logs:
        for path, text in (log.reader.damaged | log.damaged).items():
            yield Trouble(path, text, blinding=not has_points)
        pending = {note: log.path for batch in log.provisional() for note in batch.facts.notes}
        for note, path in (pending | log.notes).items():
            yield Trouble(path if len(logs) > 1 or log.reader.earlier else "", note, blinding=False)
        if log.failure:
            # A text log that fails after its first points has the run's errors in what is left of it.
            yield Trouble(log.path, log.failure, blinding=not has_points or bool(log.counts))
        elif log.finished and log.reader.source.damage and not log.problem:
            yield Trouble(log.path, log.reader.source.damage, blinding=False)
        elif not log.wanted or not log.problem:
            continue
        elif not isinstance(log.problem, MissingLog):
            is_main = log.spec.holds == "text" or not has_points
            yield Trouble(log.path, str(log.problem), blinding=is_main and log.spec.holds != "settings")
        elif log.exists:
            # A log may be archived as soon as its job is over.
            yield Trouble(log.path, _GONE, blinding=not ended and log.spec.holds != "settings")
        elif log is logs[0] and not any_exists and not scheduled:  # an .err need never be created
            yield Trouble(log.path, str(log.problem), blinding=True)
