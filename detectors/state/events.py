"""A job's events, folded across ranks and repeats."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from ...series import Batch, Event, EventKind

_KINDS = get_args(EventKind)
# The rest are only evidence. Restarts are listed too, but many lines show each, so they come from the attempts.
LISTED = frozenset(_KINDS[: _KINDS.index("launch")]) - {"restart"}
KEPT = 200  # of each kind in each log; older ones are counted into the first


class Events:
    """The events that reports list: the first of each group, with a count of the rest."""

    def __init__(self) -> None:
        self._folds: dict[tuple[str, str], list[Event]] = {}
        self._reach: dict[tuple[str, str], tuple[int, int]] = {}  # the segment and step at which each last happened
        self._listing: tuple[Event, ...] | None = ()
        self._restarts: Sequence[Event] = ()

    def feed(self, batch: Batch) -> None:
        for event in batch.events:
            if event.kind in LISTED:
                self._add(event, batch.segment)

    def folded(self, provisional: Sequence[Batch], restarts: Sequence[Event]) -> tuple[Event, ...]:
        """In the order of each log."""
        if any(batch.events for batch in provisional):
            fork = copy.copy(self)
            fork._folds, fork._reach = {key: [*folds] for key, folds in self._folds.items()}, dict(self._reach)
            for batch in provisional:
                fork.feed(batch)
            return fork.folded((), restarts)
        if self._listing is None or restarts != self._restarts:
            events = [*restarts, *(event for folds in self._folds.values() for event in folds)]
            self._listing = tuple(sorted(events, key=lambda event: (event.path, event.line, event.step or 0)))
            self._restarts = restarts
        return self._listing

    def _add(self, event: Event, segment: int) -> None:
        key, step = (event.path, event.kind), event.step or 0
        folds, reach = self._folds.setdefault(key, []), self._reach.get(key)
        adjacent = event.count if event.kind == "overflow" else 0  # skipped steps in a row are one event
        if reach and reach[0] == segment and 0 <= step - reach[1] <= adjacent:
            folds[-1] = _fold(folds[-1], event)
        else:
            folds.append(_labelled(event))
            if len(folds) > KEPT:
                folds[0] = replace(folds[0], count=folds[0].count + folds.pop(1).count)
        self._reach[key], self._listing = (segment, step), None


def _labelled(event: Event) -> Event:
    """A list of events shows the number on each line, be it a global rank, a local one or srun's task."""
    return event if event.rank is not None else replace(event, rank=event.label)


def _fold(first: Event, repeat: Event) -> Event:
    count = first.count if first.kind == "checkpoint" else first.count + repeat.count  # one save, many lines
    return replace(first, count=count, checkpoint=first.checkpoint or repeat.checkpoint)
