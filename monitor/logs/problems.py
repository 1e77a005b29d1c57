"""What the user must be told of a run's files: those that are not being read, and those that are damaged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ...detectors.state.outcome import ENDED, State
from ...sources.source import CUT_SHORT, MissingLog
from ..logs.log_file import LogFile
from ..spec import JobSpec

_GONE = "the file is gone; it will be read again if it comes back"


class Cost(Enum):
    """What a trouble takes away."""

    SIGHT = auto()  # the run cannot be followed, so its state is not known
    DATA = auto()  # some of what it wrote is missing, but the rest is read
    NOTHING = auto()  # no point and no event is missing


class Trouble(NamedTuple):
    """What is wrong with one file."""

    path: str  # empty where the run has only one
    text: str
    cost: Cost

    def __str__(self) -> str:
        return f"{self.path}: {self.text}" if self.path else self.text


def troubles(spec: JobSpec, logs: Sequence[LogFile], state: State) -> Iterator[Trouble]:
    """All that is wrong with the files of a run that is in this state."""
    has_points = any(log.counts for log in logs if not log.failure)
    if not any(log.exists for log in logs):
        yield from _of_a_run_with_no_log(spec, logs, state)
    for log in logs:
        pending = {note: log.path for batch in log.provisional() for note in batch.facts.notes}
        is_alone = len(logs) == 1 and not log.reader.earlier
        found = [Trouble("" if is_alone else path, note, Cost.DATA) for note, path in (pending | log.notes).items()]
        found += _of_files(log, state, has_points=has_points)
        # A run is judged without its settings, so a file of them that cannot be read is only mentioned.
        is_optional = log.spec.holds == "settings" and len(logs) > 1
        yield from (trouble._replace(cost=Cost.NOTHING) if is_optional else trouble for trouble in found)


def _of_a_run_with_no_log(spec: JobSpec, logs: Sequence[LogFile], state: State) -> Iterator[Trouble]:
    if not spec.scheduler:
        # Only the first is named, as an .err need never be created.
        if logs and logs[0].wanted and isinstance(logs[0].problem, MissingLog):
            yield Trouble(logs[0].path, str(logs[0].problem), Cost.SIGHT)
        return
    has_run = any(allocation.start for allocation in spec.allocations) and spec.scheduler != "PENDING"
    if has_run and (state in ENDED or not spec.logs):  # a log that Slurm names may take a moment to appear
        text = f"only Slurm's word is known of {spec.name}: the log was not found, or is now a later job's"
        yield Trouble("", text, Cost.DATA)


def _of_files(log: LogFile, state: State, *, has_points: bool) -> Iterator[Trouble]:
    """`has_points` says that some log of the run gives series, which makes up for another that gives none."""
    cost = Cost.DATA if has_points else Cost.SIGHT
    for path, text in (log.reader.damaged | log.damaged).items():
        yield Trouble(path, text, cost)
    if log.failure:
        # A text log that fails after its first points has the run's errors in what is left of it.
        yield Trouble(log.path, log.failure, Cost.SIGHT if log.counts else cost)
    elif not log.problem:
        # An archive that is still being written is cut short all the while.
        may_grow = not log.finished and state in ("running", "waiting")
        if (damage := log.reader.source.damage) and not (damage == CUT_SHORT and may_grow):
            yield Trouble(log.path, damage, Cost.DATA)
    elif not log.wanted:
        return
    elif not isinstance(log.problem, MissingLog):
        yield Trouble(log.path, str(log.problem), Cost.SIGHT if log.spec.holds == "text" else cost)
    elif log.exists:
        # A log may be archived as soon as its job is over.
        yield Trouble(log.path, _GONE, Cost.NOTHING if state in ENDED else Cost.SIGHT)
