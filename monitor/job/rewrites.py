"""Makes one history of a log that may be rewritten, and then parsed again from its start."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ...series import Batch, Event, Facts, Nonfinite, Store
from ...series.store import MAX_SERIES

_REMEMBERED = 4096  # events of each log; in a repeat of a log that had more, none counts as new
Happening = TypeVar("Happening", Event, Nonfinite)


class Rewrites:
    """Passes on what is new. Where a rewritten log stops repeating its history, a new segment opens."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.facts = Facts()
        self.base = 0  # added to the parser's segment numbers
        self._first_segment = self.last_segment = 0
        self.repeating = False
        # Points by series and events by hash: in this version of the file, and in those that it repeats so far.
        self._points: Counter[str] = Counter()
        self._events: Counter[int] = Counter()
        self._old_points: Counter[str] = Counter()
        self._old_events: Counter[int] = Counter()
        self._first_steps: dict[str, int] = {}
        self._held: list[Event] = []  # repeated since the last point: news after all, if the next point differs
        self._unsettled: Sequence[Batch] = ()  # provisional at the rewrite: final, if the history ends there

    @property
    def segments(self) -> range:
        """Those that are in the file as it is now."""
        return range(self._first_segment, self.last_segment + 1)

    def rewind(self, provisional: Sequence[Batch]) -> None:
        if not self.repeating:
            self._unsettled = [batch for batch in provisional if not batch.cut_off]
        self._old_points |= self._points
        self._old_events = Counter(dict((self._events | self._old_events).most_common(2 * _REMEMBERED)))
        self._points, self._events, self._held = Counter(), Counter(), []
        self.repeating = bool(self._old_points)

    def open_segment(self, segment: int, parsed_as: int = 0) -> None:
        self._first_segment = self.last_segment = segment
        self.base = segment - parsed_as

    def admit(self, batch: Batch) -> Iterator[Batch]:
        """What is new in a batch from the parser, under the job's segment numbers."""
        difference = self._first_difference(batch) if self.repeating else None
        repeats = {name: self._repeats(name) for name in batch.series} if self.repeating else {}
        self._count(batch)
        if difference:
            yield from self._diverge(batch, *difference)
            return
        events, nonfinite = self._news(batch.events), self._news(batch.nonfinite)
        if self.repeating:
            self._hold(batch)
            series = {name: rest for name, points in batch.series.items() if len(rest := points[repeats[name] :])}
            extended = any(name in self._old_points for name in series)
            self.repeating = not extended and any(map(self._repeats, self._old_points))
            batch = replace(batch, series=series)
        if not self.repeating:
            self.facts = batch.facts
        self.last_segment = self._segment(batch)
        yield replace(batch, events=events, nonfinite=nonfinite, segment=self.last_segment, facts=self.facts)

    def tentative(self, provisional: Sequence[Batch]) -> list[Batch]:
        """Provisional batches as they would be admitted, with no change of state."""
        if self.repeating:
            return list(self._unsettled)
        return [
            replace(batch, segment=self._segment(batch), events=[e for e in batch.events if self._is_new(_key(e))])
            for batch in provisional
        ]

    def _segment(self, batch: Batch) -> int:
        return max(self.last_segment, self.base + batch.segment)

    def _repeats(self, name: str) -> int:
        """How many more points of a series this version should have in common with the earlier ones."""
        return max(0, self._old_points[name] - self._points[name])

    def _first_difference(self, batch: Batch) -> tuple[int, int] | None:
        """The step and line of the first point that should be a repeat and is not."""
        differences = []
        for name, points in batch.series.items():
            if count := self._repeats(name):
                same = self._store.holds(name, points[:count])
                same[0] &= name in self._points or points.steps[0] == self._first_steps[name]
                if not same.all():
                    at = same.argmin()
                    differences.append((int(points.steps[at]), int(points.lines[at])))
        return min(differences, key=lambda place: place[::-1], default=None)

    def _diverge(self, batch: Batch, step: int, line: int) -> Iterator[Batch]:
        yield from self._unsettled
        self.open_segment(max([self.last_segment, *(old.segment for old in self._unsettled)]) + 1, batch.segment)
        fresh = {name: (points.steps >= step) | (points.lines > line) for name, points in batch.series.items()}
        repeated = last_line(replace(batch, series={name: batch.series[name][~new] for name, new in fresh.items()}))
        events = [event for event in (*self._held, *batch.events) if event.line > repeated]
        self._news(batch.events)
        self._news(batch.nonfinite)
        self._old_points, self._old_events, self._held, self._unsettled = Counter(), Counter(), [], ()
        self.repeating, self.facts = False, batch.facts
        if not any(event.kind == "restart" for event in events):
            first = min([line, *(event.line for event in events)])
            events.insert(0, Event("restart", first, step, "the log was rewritten", path=batch.path))
        yield replace(
            batch,
            series={name: batch.series[name][new] for name, new in fresh.items() if new.any()},
            events=events,
            nonfinite=[value for value in batch.nonfinite if value.line > repeated or value.step >= step],
            segment=self.last_segment,
        )

    def _count(self, batch: Batch) -> None:
        counts = self._points
        for name, points in batch.series.items():
            if name in counts:
                counts[name] += len(points.steps)
            elif len(counts) < 2 * MAX_SERIES:
                counts[name], self._first_steps[name] = len(points), int(points.steps[0])

    def _hold(self, batch: Batch) -> None:
        repeated = last_line(batch)
        old = [event for event in batch.events if self._events[key := _key(event)] <= self._old_events[key]]
        self._held = [event for event in (*self._held, *old) if event.line > repeated][-_REMEMBERED:]

    def _is_new(self, key: int) -> bool:
        if key in self._old_events:
            return self._events[key] >= self._old_events[key]
        return not (self.repeating and len(self._old_events) >= _REMEMBERED)

    def _news(self, happenings: Sequence[Happening]) -> Sequence[Happening]:
        if len(self._events) >= _REMEMBERED and not self._old_events:
            return happenings
        news = []
        for happening in happenings:
            key = _key(happening)
            if self._is_new(key):
                news.append(happening)
            if key in self._events or key in self._old_events or len(self._events) < _REMEMBERED:
                self._events[key] += 1
        return news


def _key(happening: Event | Nonfinite) -> int:
    # Not the line: it moves when a document is rewritten with a longer header.
    what = (happening.kind, happening.text) if isinstance(happening, Event) else happening.metric
    return hash((what, happening.step))


def last_line(batch: Batch) -> int:
    """Of its points, or 0."""
    return max((int(points.lines[-1]) for points in batch.series.values() if len(points)), default=0)
