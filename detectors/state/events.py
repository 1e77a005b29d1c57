"""A job's events, folded across ranks and repeats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, get_args

from msgspec.structs import replace

from ...series import Batch, Event, EventKind

_KINDS = get_args(EventKind)
# The rest are only evidence. Restarts are listed too, but many lines show each, so they come from the attempts.
LISTED = frozenset(_KINDS[: _KINDS.index("launch")]) - {"restart"}
KEPT = 200  # of each kind in each log; older ones are counted into the first


class _EventGroup(NamedTuple):
    """Events of one kind at one step: the first, and what the rest add."""

    first: Event
    total: int
    checkpoint: str | None
    segment: int
    last_step: int


class Events:
    """The events that reports list: the first of each group, with a count of the rest."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], list[_EventGroup]] = {}

    def feed(self, batch: Batch) -> None:
        for event in batch.events:
            if event.kind in LISTED:
                self._add(event, batch.segment)

    def folded(self, provisional: Sequence[Batch], restarts: Sequence[Event]) -> tuple[Event, ...]:
        """In the order of each log."""
        twin = Events()
        twin._groups = {key: [*groups] for key, groups in self._groups.items()}
        for batch in provisional:
            twin.feed(batch)
        events = [*restarts, *(_as_event(group) for groups in twin._groups.values() for group in groups)]
        return tuple(sorted(events, key=lambda event: (event.path, event.line, event.step or 0)))

    def _add(self, event: Event, segment: int) -> None:
        groups, step = self._groups.setdefault((event.path, event.kind), []), event.step or 0
        adjacent = event.count if event.kind == "overflow" else 0  # skipped steps in a row are one event
        if groups and groups[-1].segment == segment and 0 <= step - groups[-1].last_step <= adjacent:
            first, total, checkpoint, *_ = groups[-1]
            total += 0 if event.kind == "checkpoint" else event.count  # one save, many lines
            groups[-1] = _EventGroup(first, total, checkpoint or event.checkpoint, segment, step)
        else:
            groups.append(_EventGroup(event, event.count, event.checkpoint, segment, step))
            if len(groups) > KEPT:
                groups[0] = groups[0]._replace(total=groups[0].total + groups.pop(1).total)


def _as_event(group: _EventGroup) -> Event:
    """A list of events shows the number on each line, be it a global rank, a local one or srun's task."""
    first = group.first
    if (first.count, first.checkpoint, first.rank) == (group.total, group.checkpoint, first.label):
        return first
    return replace(first, count=group.total, checkpoint=group.checkpoint, rank=first.label)
