"""Who is who: global ranks and hosts, from the pids, local ranks and tasks by which lines name processes."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from ...series import Event
from ...series.events import UNKNOWN_PROCESS
from .failures import KEPT

_Value = TypeVar("_Value")


class Processes:
    """The lines of one launch in one file that tell who its processes are, or what others say of them."""

    def __init__(self) -> None:
        self._events: dict[Hashable, Event] = {}
        self.version = object()  # replaced at each change; a fork shares it until then
        self._summary: Event | None = None  # the lines so far of one entry in torchrun's summary

    def __len__(self) -> int:
        return len(self._events)

    @property
    def events(self) -> Iterable[Event]:
        return self._events.values()

    def fork(self) -> Processes:
        twin = copy.copy(self)
        twin._events = dict(self._events)
        return twin

    def add(self, event: Event) -> Event | None:
        """Take a line. If it completes an entry of torchrun's summary, return that as the exit that it reports."""
        event = self._joined(event)
        process = event.process
        if process.status is not None:
            how = f"signal {-process.status}" if process.status < 0 else f"exit code {process.status}"
            kind = "signal" if process.status < 0 else "exit"
            return replace(event, kind=kind, fatal=True, text=f"the launcher reports {how}")
        says_something = event.victim or event.rank is not None or process != UNKNOWN_PROCESS
        if says_something and len(self._events) < KEPT:
            self._events[event.rank, event.host, event.victim, process] = event
            self.version = object()
        return None

    def _joined(self, event: Event) -> Event:
        """A launcher's summary gives a process's host, its rank and its status on lines that follow one another."""
        before, self._summary = self._summary, event
        continues = event.text.startswith(("rank ", "exitcode ", "=   KILLED")) and event.kind == "process"
        if before and continues and event.line == before.line + 1:
            process = event.process
            if process.status is not None:
                process = process._replace(local_rank=before.process.local_rank)
            rank = before.rank if event.rank is None else event.rank
            self._summary = replace(event, rank=rank, host=before.host, process=process)
        return self._summary


class Directory:
    """Gives an event the global rank and the host that other lines show it to have. It never guesses."""

    def __init__(self, events: Sequence[Event]) -> None:
        # NCCL prints a rank for each communicator, and only the largest holds every process.
        self.world_size = max((event.process.world_size or 0 for event in events), default=0) or None
        named = [e for e in events if e.rank is not None and e.process.world_size in (None, self.world_size)]
        self._known_hosts = {event.host for event in events}
        self._hosts = _index((event.rank, self._usual_name(event.host)) for event in named)
        self._ranks_by_pid = _index((event.process.pid, event.rank) for event in named)
        self._ranks_by_local_rank = _index((event.process.local_rank, event.rank) for event in named)
        self._hosts_by_task = _index((task, event.host) for event in events for task in _tasks_on_its_host(event))
        self.tasks_are_ranks = not any(map(_shows_a_launcher, events)) and self._tasks_fit_ranks(named)
        self.lines = {event.rank: event for event in reversed(named)}  # the first that names each rank
        # How many ranks the launchers tell of, which is all of them unless the log is one node's of many.
        pids = {event.process.pid for event in events} - {None}
        last_task = max((task for event in events for task in event.process.tasks), default=-1)
        self.launched = last_task + 1 if self.tasks_are_ranks else len(pids)
        self.hosts = {host for hosts in (*self._hosts.values(), *self._hosts_by_task.values()) for host in hosts}

    def _usual_name(self, host: str | None) -> str | None:
        """Slurm's names are short, and a program's may have the domain."""
        short = host and host.partition(".")[0]
        return short if short in self._known_hosts else host

    def host_of(self, rank: int | None) -> str | None:
        return _only(self._hosts.get(rank)) or (_only(self._hosts_by_task.get(rank)) if self.tasks_are_ranks else None)

    def identify(self, event: Event) -> list[Event]:
        """The event with its rank and host, once for each rank that it tells of."""
        if event.rank is None and event.process.tasks and self.tasks_are_ranks:
            return [replace(event, rank=task, host=event.host or self.host_of(task)) for task in event.process.tasks]
        rank = self._rank_of(event)
        host = (
            self._usual_name(event.host)
            or self.host_of(rank)
            or _only(self._hosts_by_task.get(_only(event.process.tasks)))
        )
        return [event if (rank, host) == (event.rank, event.host) else replace(event, rank=rank, host=host)]

    def _rank_of(self, event: Event) -> int | None:
        process = event.process
        if event.rank is not None:
            return event.rank
        if process.pid in self._ranks_by_pid:
            return _only(self._ranks_by_pid[process.pid])  # two nodes may well use one pid
        is_one_node = len(self.hosts) == 1 and not process.tasks
        return _only(self._ranks_by_local_rank.get(process.local_rank)) if is_one_node else None

    def _tasks_fit_ranks(self, named: Sequence[Event]) -> bool:
        """Whether no line shows srun's task N to be anything but rank N."""
        labels_agree = all(event.process.tasks in ((), (event.rank,)) for event in named)
        return labels_agree and all(
            self._hosts.get(task, hosts) == hosts for task, hosts in self._hosts_by_task.items()
        )


def _index(pairs: Iterable[tuple[int | None, _Value | None]]) -> dict[int | None, set[_Value]]:
    index: dict[int | None, set[_Value]] = defaultdict(set)
    for key, value in pairs:
        if key is not None and value is not None:
            index[key].add(value)
    return dict(index)


def _only(values: Iterable[_Value] | None) -> _Value | None:
    distinct = list(values or ())
    return distinct[0] if len(distinct) == 1 else None


def _tasks_on_its_host(event: Event) -> tuple[int, ...]:
    """The host in a scheduler's word of a stop is only the one that reports it."""
    return () if event.kind in ("cancelled", "time_limit", "preempted", "node_failure") else event.process.tasks


def _shows_a_launcher(event: Event) -> bool:
    """Whether a launcher such as torchrun runs the ranks, so that srun's tasks are its agents, one for each node."""
    return event.process.local_rank is not None or (event.kind == "process" and event.victim)
