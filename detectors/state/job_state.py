"""Whether a job has ended, and how."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ...series import Batch, Event, EventKind, Facts
from ..window import Location, count_until
from .causes import EXCUSE, SCHEDULER_CAUSES, STOPPED, UNTIDY, depth, is_failure, is_final, public_kind, root_cause
from .events import Events
from .outcome import Attempt, Culprit, Liveness, RankStatus, State
from .silence import BUFFERED, Rhythm

CLUES_KEPT = 64
DEATHS_KEPT = 100
LONGEST_TRACEBACK = 60  # lines, of one that was excused
GRACE = 10.0  # seconds, at least, in which a live job can show that it has survived an error
SIGHTINGS = 3  # separate arrivals of new steps that no flush of a buffer explains
STRAGGLERS = 2  # reports that may follow a closing message: the last epoch's summary, and the bar's last redraw
ALIVE = frozenset({"RUNNING", "RESIZING", "SIGNALING"})
HELD = frozenset({"PENDING", "CONFIGURING", "SUSPENDED", "STOPPED", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT"})


@dataclass(frozen=True, slots=True)
class Death:
    """The end of one attempt at the run."""

    root: Event
    first: Event  # the first sign of it, which stays the same as better causes come in
    segment: int
    number: int  # of the attempt
    futile: int  # attempts in a row, up to this one, that died no further on than an earlier one


class Ending(NamedTuple):
    state: State
    death: Death | None = None  # if the job is dead now
    earlier: tuple[Death, ...] = ()  # after each of these it was launched again
    patience: float = 0.0  # seconds of silence that it is allowed
    attempts: tuple[Attempt, ...] = ()  # oldest first
    culprit: Culprit | None = None  # of the latest failure or hang
    ranks: tuple[RankStatus, ...] = ()
    certain: bool = True
    settled: bool = True
    events: tuple[Event, ...] = ()

    @property
    def root(self) -> Event | None:
        return self.death.root if self.death else None

    @property
    def cause(self) -> EventKind | None:
        return public_kind(self.death.root) if self.death and self.state == "failed" else None


@dataclass(frozen=True)
class Clue:
    event: Event
    reports: int  # of the loss, before it

    @cached_property
    def sort(self) -> tuple[str, str, int, bool]:
        """Its kind, the name of its exception, and whether it is fatal."""
        name = self.event.text.partition(":")[0][:80] if self.event.kind == "error" else ""
        return self.event.kind, name, depth(self.event), self.event.fatal

    @property
    def wording(self) -> str:
        return "".join(filter(str.isalpha, self.event.text.lower()))

    def repeats(self, other: Clue) -> bool:
        return (self.sort, self.event.step, self.reports) == (other.sort, other.event.step, other.reports)


@dataclass(slots=True)
class LogEvidence:
    """What one file says of the present attempt."""

    clues: tuple[Clue, ...] = ()
    closing: Clue | None = None
    last_closing: Clue | None = None  # believed or not
    deaths: tuple[Death, ...] = ()
    reports: int = 0
    step: int | None = None
    segment: int = 0
    furthest: int = -1  # the latest step at which an attempt died
    saving: int | None = None  # the step of the last checkpoint
    excuses: tuple[int, ...] = ()  # the lines that announced harmless tracebacks which have not yet ended
    sightings: set[int] = field(default_factory=set)  # the job's steps, as seen live since the last clue

    def feed(self, batch: Batch) -> None:
        if batch.segment != self.segment:
            self._relaunch(self.reports)
        loss, self.segment = batch.series.get("loss"), batch.segment
        for event in batch.events:
            reports = self.reports
            if loss:
                reports += count_until(loss, Location(event.line, event.step)) if event.step is not None else 0
            self._add(Clue(event, reports))
        self.reports += len(loss) if loss else 0
        self.step = batch.facts.step

    def _relaunch(self, reports: int) -> None:
        if death := self.death(*self.sift(reports, None)):
            self.deaths = (*self.deaths[1 - DEATHS_KEPT :], death)
            self.furthest = max(self.furthest, death.root.step or 0)
        self.clues, self.closing, self.last_closing = (), None, None

    def _add(self, clue: Clue) -> None:
        event = clue.event
        if event.kind in ("launch", "resume", "restart"):
            self._relaunch(clue.reports)
        elif event.kind in ("finished", "early_stop"):
            self._close(clue)
        elif event.kind == "checkpoint":
            self.saving = event.step
        elif is_failure(event) and not self._excuse(event) and not any(map(clue.repeats, self.clues)):
            self.clues, self.sightings = (*self.clues[1 - CLUES_KEPT :], clue), set()

    def _close(self, clue: Clue) -> None:
        """A bare "Done!" before any report ends a download, and what follows every report ends only an epoch."""
        last, self.last_closing = self.last_closing, clue
        if last and last.wording == clue.wording and 0 < clue.reports - last.reports <= STRAGGLERS:
            self.closing = None
        elif clue.reports or clue.wording not in ("done", "alldone"):
            self.closing = clue

    def _excuse(self, event: Event) -> bool:
        """Whether this is part of a traceback that harms nothing."""
        self.excuses = tuple(line for line in self.excuses if event.line - line <= LONGEST_TRACEBACK)
        if event.kind == "traceback" and EXCUSE.search(event.text):
            self.excuses += (event.line,)
            return True
        if event.kind == "error" and UNTIDY.search(event.text):
            self.clues = self.clues[:-1] if self.clues and self.clues[-1].event.kind == "traceback" else self.clues
            return True
        if not self.excuses or is_final(event):
            return False
        self.excuses = self.excuses if event.kind == "traceback" else self.excuses[1:]
        return True

    def since(self, clue: Clue, reports: int, step: int | None) -> int:
        """How many reports, or else steps of a progress bar, have followed a clue."""
        if reports or step is None:
            return reports - clue.reports
        return max(0, step - (clue.event.step or 0))

    def sift(self, reports: int, step: int | None) -> tuple[list[Event], list[Event]]:
        """The clues that nothing has followed, and those followed by no more than a buffer could hold."""
        ages = [(clue, self.since(clue, reports, step)) for clue in self.clues]
        fresh = [clue for clue, age in ages if not age]
        outlived = [clue.event for clue, age in ages if 0 < age <= BUFFERED and clue.event.kind != "exit"]
        # Some jobs print the errors that they catch. One more of a sort that was survived is not news.
        survived = {clue.sort for clue, age in ages if age and not is_final(clue.event)}
        if any(clue.event.kind != "traceback" for clue in fresh) and all(clue.sort in survived for clue in fresh):
            return [], outlived
        return [clue.event for clue in fresh], outlived

    def death(self, fresh: list[Event], outlived: list[Event]) -> Death | None:
        if not fresh and not any(map(is_final, outlived)):
            return None
        root = root_cause(fresh, outlived)
        number, futile = 0, 0
        if self.deaths:
            number = self.deaths[-1].number + 1
            futile = self.deaths[-1].futile + 1 if (root.step or 0) <= self.furthest else 0
        return Death(root, (fresh or outlived)[0], self.segment, number, futile)


class Endings:
    """Weighs what a job's logs and its scheduler say."""

    def __init__(self) -> None:
        self._logs: dict[str, LogEvidence] = {}
        self._events = Events()

    def feed(self, batch: Batch) -> None:
        self._events.feed(batch)
        self._logs.setdefault(batch.path, LogEvidence()).feed(batch)

    def judge(self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch], pace: Rhythm) -> Ending:
        return self._judge(liveness, facts, provisional, pace)._replace(events=self._events.folded(provisional))

    def _judge(self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch], pace: Rhythm) -> Ending:
        for log in self._logs.values():
            if log.clues and liveness.seen_growing and facts.step is not None:
                log.sightings.add(facts.step)
                if len(log.sightings) > SIGHTINGS:
                    log.clues = ()
        forks = {path: copy.copy(log) for path, log in self._logs.items()}
        for batch in provisional:
            forks.setdefault(batch.path, LogEvidence()).feed(batch)
        logs = [forks[path] for path in sorted(forks)]
        word = (liveness.scheduler or "").partition(" ")[0]
        alive = word in ALIVE or (liveness.seen_growing and word not in SCHEDULER_CAUSES and word != "COMPLETED")
        closed = any(log.closing and log.since(log.closing, log.reports, log.step) <= STRAGGLERS for log in logs)
        finished = closed or facts.progress == 1
        death = _death(logs, word, facts, finished, lively=alive and liveness.silence < _grace(liveness, pace))
        earlier = tuple(death for log in logs for death in _counted(log, facts))
        if death and not (word in HELD and depth(death.root) >= STOPPED):
            return Ending("cancelled" if death.root.kind == "cancelled" else "failed", death, earlier)
        if word == "COMPLETED" or (finished and word not in HELD):
            return Ending("finished", None, earlier)
        # The scheduler's word is up to a minute old, so a log that grows overrules it.
        if not liveness.exists or (word in HELD and (death or not liveness.seen_growing or liveness.silence > 60)):
            return Ending("waiting", None, (*earlier, death) if death else earlier)
        due = bool(facts.step and facts.save_every and facts.step % facts.save_every == 0)
        pausing = due or any(log.saving is not None and log.saving == log.step for log in logs)
        patience = pace.patience(liveness, facts.step is not None, pausing)
        state = "running" if liveness.silence < patience else "stalled" if alive else "idle"
        return Ending(state, None, earlier, patience)


def _grace(liveness: Liveness, pace: Rhythm) -> float:
    return max(GRACE, 2 * min(liveness.longest_gap, max(pace.report_time(), 60)), 2 * pace.report_time())


def _counted(log: LogEvidence, facts: Facts) -> Sequence[Death]:
    """A log with no steps of its own cannot tell whether the attempts got anywhere."""
    blind = log.step is None and facts.step is not None
    return [replace(death, futile=0) for death in log.deaths] if blind else log.deaths


def _death(logs: list[LogEvidence], word: str, facts: Facts, finished: bool, lively: bool) -> Death | None:
    fresh: list[Event] = []
    outlived: list[Event] = []
    teller = LogEvidence(segment=max((log.segment for log in logs), default=0))
    for log in logs:
        new, old = log.sift(log.reports, log.step)
        if log.step is None and finished:
            # Nothing orders an error log with the steps. If they ran to the end, the job outlived what it could.
            new = [event for event in new if depth(event) != STOPPED]
            new = new if any(map(is_final, new)) else []
        elif finished or lively:
            old = old if new else []
        if new or old:
            fresh, outlived, teller = fresh + new, outlived + old, log
    if kind := SCHEDULER_CAUSES.get(word):
        fresh.append(Event(kind, 0, facts.step, f"Slurm says {word}", fatal=True))
    caught = all(event.kind in ("traceback", "error") and not event.fatal for event in fresh)
    if (caught and lively) or not (death := teller.death(fresh, outlived)):
        return None
    if death.root.step is None:
        return replace(death, root=replace(death.root, step=facts.step), futile=death.futile * (facts.step is None))
    return death
