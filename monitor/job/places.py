"""Detectors know a log by its key and number its lines right through. Users need a file, and a line of that file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from ...detectors.alert import Alert, Diagnosis
from ...detectors.state.outcome import Culprit, RankStatus
from ...series import Event
from ..logs.log_file import LogFile

Placed = TypeVar("Placed", Alert, Event, Culprit, RankStatus)


def in_files(diagnosis: Diagnosis, logs: Sequence[LogFile]) -> Diagnosis:
    """The diagnosis with each path and line leading to the file that holds it now."""
    moved = {log.key: log for log in logs if log.path != log.key or log.parts.lines_before}
    if not moved:
        return diagnosis

    def placed(item: Placed) -> Placed:
        if (log := moved.get(item.path)) is None:
            return item
        if not item.line:
            return replace(item, path=log.path)
        part, line = log.parts.locate(item.line)
        return replace(item, path=part.text.path, line=line)

    return replace(
        diagnosis,
        root=diagnosis.root and placed(diagnosis.root),
        culprit=diagnosis.culprit and placed(diagnosis.culprit),
        alerts=tuple(map(placed, diagnosis.alerts)),
        events=tuple(map(placed, diagnosis.events)),
        ranks=tuple(map(placed, diagnosis.ranks)),
        incidents=tuple(
            replace(incident, alerts=tuple(map(placed, incident.alerts)), gravest=placed(incident.gravest))
            for incident in diagnosis.incidents
        ),
        attempts=tuple(
            replace(
                attempt,
                culprit=attempt.culprit and placed(attempt.culprit),
                path=moved[attempt.path].path if attempt.path in moved else attempt.path,
            )
            for attempt in diagnosis.attempts
        ),
    )
