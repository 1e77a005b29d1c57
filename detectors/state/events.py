"""A job's events, folded across ranks and repeats."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from ...series import Batch, Event, EventKind

_KINDS = get_args(EventKind)
LISTED = frozenset(_KINDS[: _KINDS.index("launch")])  # the rest are only evidence
KEPT = 200  # of each kind in each log; older ones are counted into the first


class Events:
    def __init__(self) -> None:
        self._folds: dict[tuple[str, str], list[Event]] = {}
        self._reach: dict[tuple[str, str], tuple[int, int]] = {}  # the segment and step at which each last happened
        self._first_lines: dict[str, int] = {}
        self._listing: tuple[Event, ...] | None = ()

    def feed(self, batch: Batch) -> None:
        for event in batch.events:
            if event.kind in LISTED:
                self._add(event, batch.segment)
            elif event.kind == "resume" and event.line < self._first_point(batch):
                self._add(replace(event, kind="restart"), batch.segment)  # later ones show as the steps go back
        self._first_point(batch)

    def _first_point(self, batch: Batch) -> float:
        """The line of this log's first point."""
        if batch.path not in self._first_lines and batch.series:
            self._first_lines[batch.path] = min(int(points.lines[0]) for points in batch.series.values())
        return self._first_lines.get(batch.path, math.inf)

    def folded(self, provisional: Sequence[Batch] = ()) -> tuple[Event, ...]:
        """The first of each group, counting the rest, in the order of each log."""
        if any(batch.events for batch in provisional):
            fork = copy.copy(self)
            fork._folds, fork._reach = {key: [*folds] for key, folds in self._folds.items()}, dict(self._reach)
            fork._first_lines = dict(self._first_lines)
            for batch in provisional:
                fork.feed(batch)
            return fork.folded()
        if self._listing is None:
            events = (event for folds in self._folds.values() for event in folds)
            self._listing = tuple(sorted(events, key=lambda event: (event.path, event.line, event.step or 0)))
        return self._listing

    def _add(self, event: Event, segment: int) -> None:
        key, step = (event.path, event.kind), event.step or 0
        folds, reach = self._folds.setdefault(key, []), self._reach.get(key)
        adjacent = event.count if event.kind == "overflow" else 0  # skipped steps in a row are one event
        if reach and reach[0] == segment and 0 <= step - reach[1] <= adjacent:
            folds[-1] = _fold(folds[-1], event)
        else:
            folds.append(event)
            if len(folds) > KEPT:
                folds[0] = replace(folds[0], count=folds[0].count + folds.pop(1).count)
        self._reach[key], self._listing = (segment, step), None


def _fold(first: Event, repeat: Event) -> Event:
    count = first.count if first.kind == "checkpoint" else first.count + repeat.count  # one save, many lines
    return replace(first, count=count, checkpoint=first.checkpoint or repeat.checkpoint)
