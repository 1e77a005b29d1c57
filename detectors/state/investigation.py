"""From the errors of one attempt to its cause, its culprit and its table of ranks."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from msgspec.structs import replace

from ...series import Event
from ...series.ranks import LastReports
from .causes import Depth, Ranked, rank_failures, root_cause, with_cut_complaints
from .culprit.case import Case
from .culprit.order import find_culprit
from .failures import Evidence, Failure
from .outcome import Culprit, RankStatus
from .processes import Directory, Processes

RANKS_KEPT = 16_384
_FOUND_DEAD, _FORCED = "failed (exitcode: -9)", "Unable to shutdown"  # torchrun's words
_ROLES: dict[Depth, Literal["failed", "victim"]] = {
    **dict.fromkeys((Depth.HARDWARE, Depth.RESOURCE, Depth.OWN_ERROR, Depth.OWN_SIGNAL), "failed"),
    **dict.fromkeys((Depth.TIMEOUT, Depth.LOST_PEER, Depth.CLEAN_UP), "victim"),
}


class Investigation(NamedTuple):
    """Why an attempt failed, and who was first."""

    root: Failure | None = None  # with the rank and the host that other lines give it
    culprit: Culprit | None = None
    ranks: tuple[RankStatus, ...] = ()


class Investigator:
    """Investigates a run's present attempt at each poll. While it trains, the answer stays the same."""

    def __init__(self) -> None:
        self._without_errors: tuple[object, Investigation] = (None, Investigation())

    def __call__(
        self, failures: Sequence[Sequence[Failure]], processes: Sequence[Processes], stepped: bool
    ) -> Investigation:
        if any(failures):
            return investigate(failures, processes, stepped)
        versions = [table.version for table in processes if table]
        if versions != self._without_errors[0]:
            self._without_errors = versions, investigate([], processes, stepped)
        return self._without_errors[1]


def investigate(failures: Sequence[Sequence[Failure]], processes: Sequence[Processes], stepped: bool) -> Investigation:
    """`failures` are those that training has not gone past, file by file. One that was caught only explains others."""
    statements = [event for table in processes for event in table.events]
    if all(failure.evidence == Evidence.CAUGHT for file in failures for failure in file):
        failures = []
    if not (statements or failures):
        return Investigation()
    directory = Directory([*statements, *(failure.event for file in failures for failure in file)], stepped)
    signalled = _signalled(statements, failures)
    failures = with_cut_complaints(failures)
    headings = [directory.identify(event)[0] for event in statements if event.process.heads_error]
    errors = [
        entry
        for file in failures
        for entry in rank_failures(_identified(_under_headings(file, headings), directory), signalled)
    ]
    root = root_cause(errors)
    culprit = find_culprit(Case(errors, statements, directory, stepped), root)
    return Investigation(root and root.failure, culprit, _table(errors, directory, culprit))


def _signalled(statements: Sequence[Event], failures: Sequence[Sequence[Failure]]) -> set[int | None]:
    """The pids that a launcher told to stop. One that torchrun found dead was not, though another node's may be."""
    stopped = {event.process.pid for event in statements if event.victim} - {None}
    events = (failure.event for file in failures for failure in file)
    forced = {event.process.pid for event in statements if _FORCED in event.text}
    return stopped and stopped - ({event.process.pid for event in events if _FOUND_DEAD in event.text} - forced)


def _under_headings(failures: Sequence[Failure], headings: Sequence[Event]) -> Sequence[Failure]:
    """One file's errors, with those that a launcher printed for a worker given to that worker."""
    path = failures[0].event.path if failures else None
    waiting = sorted((event for event in headings if event.path == path), key=lambda event: -event.line)
    if not waiting:
        return failures
    placed = []
    for failure in failures:
        event, heading = failure.event, None
        while waiting and waiting[-1].line < event.line and event.kind != "traceback":
            heading = waiting.pop()
        # A host alone would blame a node for any exception, and a second copy may be any other worker's.
        if heading and heading.rank is not None and failure.copies == 1 and _may_belong_under(heading, event):
            event = replace(event, rank=heading.rank, host=heading.host)
            failure = failure._replace(event=event, evidence=max(failure.evidence, Evidence.UNCAUGHT))
        placed.append(failure)
    return placed


def _may_belong_under(heading: Event, event: Event) -> bool:
    """A rank's label or a launcher's report shows a line that came in between."""
    return event.rank is None and event.process.tasks == heading.process.tasks and event.kind not in ("exit", "signal")


def _identified(failures: Sequence[Failure], directory: Directory) -> list[Failure]:
    return [
        failure if event is failure.event else failure._replace(event=event)
        for failure in failures
        if failure.evidence > Evidence.CAUGHT or failure.event.kind not in ("traceback", "error")
        for event in directory.identify(failure.event)
    ]


def _table(errors: Sequence[Ranked], directory: Directory, culprit: Culprit | None) -> tuple[RankStatus, ...]:
    by_rank: dict[int, list[Ranked]] = {rank: [] for rank in directory.lines}
    for entry in errors:
        if (rank := entry.failure.event.rank) is not None:
            by_rank.setdefault(rank, []).append(entry)
    if culprit and culprit.rank is not None:
        by_rank.setdefault(culprit.rank, [])
    return tuple(_row(rank, entries, directory, culprit) for rank, entries in by_rank.items())


def _row(rank: int, entries: list[Ranked], directory: Directory, culprit: Culprit | None) -> RankStatus:
    """There may be thousands, so each rank's errors are gone through once."""
    error = status = step = seen = None
    deepest, host = Depth.STOP, directory.host_of(rank)
    for failure, depth in entries:
        event = failure.event
        if event.process.status is None:
            error = error if error and (error.kind != "traceback" or event.kind == "traceback") else event
            seen = event.time or seen
        else:
            status = event.process.status  # its launcher's word
        step = step if event.step is None else max(event.step, step or 0)
        deepest, host = min(deepest, depth), host or event.host
    role = "culprit" if culprit and culprit.rank == rank else _ROLES.get(deepest)
    line = error or (entries[0].event if entries else directory.lines.get(rank) or culprit)
    assert line
    last_seen = seen and 3600 * seen.hour + 60 * seen.minute + seen.second
    return RankStatus(rank, host, step, error and error.text, status, role, line.path, line.line, last_seen)


class FileProgress(Protocol):
    """How far one file got in an attempt."""

    path: str
    rank_reports: LastReports

    @property
    def step(self) -> int | None: ...


def with_progress(found: Investigation, files: Sequence[FileProgress]) -> Investigation:
    """Add how far each rank got: by its own labelled reports, or else by the file of its own."""
    rows = {row.rank: row for row in found.ranks}
    by_path = {file.path: file for file in files if file.step is not None} if len(files) > 1 else {}
    for row in found.ranks if by_path else ():
        if row.last_step is None and (file := by_path.get(row.path)):
            rows[row.rank] = replace(row, last_step=file.step)
    for file in _reporting(files):
        values: dict[int, dict[str, float]] = defaultdict(dict)
        for name, latest in file.rank_reports.values.items():
            for rank, value in zip(latest.ranks.tolist(), latest.values.tolist(), strict=True):
                values[rank][name] = value
        for step, rank, line, clock in zip(*(column.tolist() for column in file.rank_reports.places), strict=True):
            row = rows.get(rank) or RankStatus(rank, None, step, None, None, None, file.path, line)
            if row.role is None and row.error is None and row.status is None:
                row = replace(row, path=file.path, line=line)  # its last report says more than its greeting
            seen = row.last_seen if row.last_seen is not None or math.isnan(clock) else clock
            rows[rank] = replace(row, last_step=step, last_seen=seen, values=values[rank])
    order = sorted(rows.values(), key=lambda row: (row.role != "culprit", row.rank))
    return found._replace(ranks=tuple(order[:RANKS_KEPT]))


def _reporting(files: Sequence[FileProgress]) -> Sequence[FileProgress]:
    """Those that tell the ranks apart. If they share labels, some are copies or count within a node, so one must do."""
    labelled = [file for file in files if file.rank_reports]
    labels = [rank for file in labelled for rank in file.rank_reports.places.ranks.tolist()]
    if len(set(labels)) < len(labels):
        labelled = [max(labelled, key=lambda file: len(file.rank_reports))]
    return labelled if sum(len(file.rank_reports) for file in labelled) > 1 else ()
