"""Who is who: global ranks and hosts, from the pids, local ranks and tasks by which lines name processes."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ...series import Event
from ...series.events import UNKNOWN_PROCESS
from ...series.patterns import lazy_regex
from .failures import KEPT

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_OF_LAUNCHERS = ("process", "startup", "exit", "signal")  # the kinds of line whose pid is surely a rank's
_NETWORK = lazy_regex(r"-(?:ib|eth|hsn|opa|roce|bond)\d*$")
_SPELT_ADDRESS = lazy_regex(r"ip-(\d+-\d+-\d+-\d+)\b")
_SPAWN_REPORTS = lazy_regex(r"[Pp]rocess \d+ terminated with")
_SUMMARY_LINE = lazy_regex(r"(host )|(rank |= +RANK )|(exitcode |= +KILLED)")  # torchrun's, and MPICH's
_STATUS = 3  # the last of those parts
_ENTRY_LINES = 8
_DEEPSPEED_NODE = lazy_regex(r"'([^']+)': \[([\d, ]+)\]")
_DEEPSPEED_PLACE = lazy_regex(r"num_local_procs=(?P<count>\d{1,3}), node_rank=(?P<node>\d{1,5})\b")


class Processes:
    """The lines of one launch in one file that tell who its processes are, or what others say of them."""

    def __init__(self) -> None:
        self._events: dict[Hashable, Event] = {}
        self.version = object()  # replaced at each change; a fork shares it until then
        self._summaries: dict[tuple[int, ...], _SummaryEntry] = {}  # by srun's label
        self._deepspeed = _DeepSpeedStart()

    def __len__(self) -> int:
        return len(self._events)

    @property
    def events(self) -> Iterable[Event]:
        return self._events.values()

    def fork(self) -> Processes:
        twin = copy.copy(self)
        twin._events, twin._summaries = dict(self._events), dict(self._summaries)
        return twin

    def add(self, event: Event) -> Event | None:
        """Take a line. If it completes an entry of torchrun's summary, return that as the exit that it reports."""
        event = self._joined(event)
        process = event.process
        if process.status is not None:
            how = f"signal {-process.status}" if process.status < 0 else f"exit code {process.status}"
            kind = "signal" if process.status < 0 else "exit"
            return replace(event, kind=kind, fatal=True, text=f"the launcher reports {how}")
        self._deepspeed, statements = self._deepspeed.read(event)
        for statement in statements:
            self._keep(statement)
        return None

    def _keep(self, event: Event) -> None:
        process = event.process
        says_something = event.victim or event.rank is not None or process != UNKNOWN_PROCESS
        if says_something and len(self._events) < KEPT:
            self._events[event.rank, event.host, event.victim, process, process.heads_error and event.line] = event
            self.version = object()

    def _joined(self, event: Event) -> Event:
        """A launcher's summary gives a process's host, its rank and its status on lines that follow one another."""
        if event.kind != "process" or not (line := _SUMMARY_LINE.match(event.text)):
            return event
        part, tasks = line.lastindex or 0, event.process.tasks
        before = self._summaries.get(tasks)
        mixed_until = before.mixed_until if before else 0
        if before and event.line - before.event.line <= (_ENTRY_LINES if tasks else 1):
            if part == before.part + 1 and event.line > mixed_until:
                local_rank = before.event.process.local_rank if part == _STATUS else event.process.local_rank
                rank = before.event.rank if event.rank is None else event.rank
                process = event.process._replace(local_rank=local_rank)
                event = replace(event, rank=rank, host=before.event.host, process=process)
            elif before.part != _STATUS:
                mixed_until = event.line + _ENTRY_LINES
        self._summaries[tasks] = _SummaryEntry(event, part, mixed_until)
        return event


class _SummaryEntry(NamedTuple):
    """The lines so far of one process's entry in a launcher's summary."""

    event: Event
    part: int  # of `_SUMMARY_LINE`, in its latest line
    mixed_until: int  # up to this line, two launchers' entries run into each other, and none is joined


class _DeepSpeedStart(Struct, frozen=True):
    """What DeepSpeed's launchers have said so far. Only the order of their lines ties a pid to a rank."""

    nodes: tuple[tuple[str, int], ...] = ()  # names and numbers of ranks, as far as an event's text goes
    # The ranks that are yet to be started, by the label on their launcher's lines; None where launchers' lines mix.
    unstarted: Mapping[Hashable, tuple[Event | None, ...]] = {}

    def read(self, event: Event) -> tuple[_DeepSpeedStart, list[Event]]:
        """The new state, and what the line says in full."""
        label = event.host, event.process.tasks
        waiting = self.unstarted.get(label, ())
        if "WORLD INFO DICT" in event.text:
            nodes = tuple((name, slots.count(",") + 1) for name, slots in _DEEPSPEED_NODE.findall(event.text))
            return replace(self, nodes=nodes), []
        if place := _DEEPSPEED_PLACE.search(event.text):
            ranks = self._ranks_of_node(event, int(place["node"]), int(place["count"]))
            waiting = (None,) * min(len(waiting) + len(ranks), KEPT) if waiting else tuple(ranks)
            return replace(self, unstarted={**self.unstarted, label: waiting}), ranks
        if waiting and "spawned with command" in event.text:
            others = {key: ranks for key, ranks in self.unstarted.items() if key != label}
            if started := waiting[0]:
                event = replace(started, line=event.line, process=started.process._replace(pid=event.process.pid))
            return replace(self, unstarted=others | ({label: waiting[1:]} if waiting[1:] else {})), [event]
        return self, [event]

    def _ranks_of_node(self, event: Event, node: int, count: int) -> list[Event]:
        before = [ranks for _, ranks in self.nodes[:node]]
        first = sum(before) + count * (node - len(before))
        host = self.nodes[node][0] if node < len(self.nodes) else event.host
        event = replace(event, host=None if host == "localhost" else host)
        return [replace(event, rank=first + n, process=event.process._replace(local_rank=n)) for n in range(count)]


class Directory:
    """Gives an event the global rank and the host that other lines show it to have. It never guesses."""

    def __init__(self, events: Sequence[Event], stepped: bool) -> None:
        """`stepped` says that the log shows steps, as that of rank 0 does."""
        telling = [event for event in events if event.host or event.process is not UNKNOWN_PROCESS]
        # NCCL prints a rank for each communicator, and only the largest holds every process.
        self.world_size = max((event.process.world_size or 0 for event in telling), default=0) or None
        sizes = (None, self.world_size)
        self.lines = {e.rank: e for e in reversed(events) if e.rank is not None and e.process.world_size in sizes}
        named = [event for event in telling if event.rank is not None and event.process.world_size in sizes]
        self._known_hosts = {event.host for event in telling if event.host}
        self._hosts_by_address = _hosts_by_address(telling, named)
        self._hosts = _index((event.rank, self.usual_name(event.host)) for event in named if event.host)
        self._ranks_by_pid = _index((event.process.pid, event.rank) for event in named)
        with_tasks = [event for event in telling if event.process.tasks]
        self._hosts_by_task = _index((task, event.host) for event in with_tasks for task in _tasks_on_its_host(event))
        self.tasks_are_ranks = not any(map(_shows_a_launcher, telling)) and self._tasks_fit_ranks(named)
        last_task = max((task for event in with_tasks for task in event.process.tasks), default=-1)
        self.hosts = {host for hosts in (*self._hosts.values(), *self._hosts_by_task.values()) for host in hosts}
        self._local_ranks = self._find_local_ranks(named)
        places = (((self.host_of(rank), local), rank) for rank, local in self._local_ranks.items())
        self._ranks_by_place: dict[Hashable, set[int]] = _index(places)
        self._spawn_hosts = self._find_spawn_hosts(telling)
        self._spawned_all = last_task < 1 and (stepped or 0 in self.lines) and self._is_one_spawn(telling)
        # How many ranks the launchers tell of, which is all of them unless the log is one node's of many.
        ended = any(event.process.status is not None for event in with_tasks)  # until then, more may yet be heard of
        self.launched = (last_task + 1) * ended if self.tasks_are_ranks else self._count_workers(telling)

    def usual_name(self, host: str | None) -> str | None:
        """Slurm's names are short. A program's may have the domain, be that of a network card, or be an address."""
        if not host:
            return None
        host = _only(self._hosts_by_address.get(host)) or host
        short = host.partition(".")[0]
        return next((name for name in (short, host, _NETWORK.sub("", short)) if name in self._known_hosts), host)

    def knows(self, host: str | None) -> bool:
        """Whether the log holds lines from this host, or about it."""
        return host in self._known_hosts

    def host_of(self, rank: int | None) -> str | None:
        return _only(self._hosts.get(rank)) or (_only(self._hosts_by_task.get(rank)) if self.tasks_are_ranks else None)

    def rank_by_pid(self, pid: int | None, host: str | None) -> int | None:
        """Two nodes may well use one pid."""
        return _only([rank for rank in self._ranks_by_pid.get(pid, ()) if self._may_be_on(rank, host)])

    def possible_ranks(self, host: str | None, local_rank: int | None = None) -> set[int]:
        """Those that no line shows to be elsewhere. None are known unless the log says how many there are."""
        ranks = (rank for rank in range(self.world_size or 0) if self._may_be_on(rank, host))
        return {rank for rank in ranks if local_rank is None or self._local_ranks.get(rank, local_rank) == local_rank}

    def _may_be_on(self, rank: int | None, host: str | None) -> bool:
        return host is None or self.host_of(rank) in (None, host)

    def identify(self, event: Event) -> list[Event]:
        """The event with its rank and host, once for each rank that it tells of."""
        tasks = event.process.tasks
        if event.rank is None and tasks and self.tasks_are_ranks:
            return [replace(event, rank=task, host=event.host or self.host_of(task)) for task in tasks]
        host_of_task = _only(self._hosts_by_task.get(_only(tasks))) if tasks else None
        host = self.usual_name(event.host) or self._spawn_hosts.get((event.path, event.line))
        rank = self._rank_of(event, host or host_of_task) if event.rank is None else event.rank
        host = host or self.host_of(rank) or host_of_task
        return [event if rank == event.rank and host == event.host else replace(event, rank=rank, host=host)]

    def _rank_of(self, event: Event, host: str | None) -> int | None:
        process = event.process
        if process.pid in self._ranks_by_pid:
            return self.rank_by_pid(process.pid, host)
        if self._spawned_all and _is_spawn_report(event):
            return process.local_rank
        if not (host or process.tasks):
            host = _only(self.hosts)
        return _only(self._ranks_by_place.get((host, process.local_rank))) if host else None

    def _count_workers(self, events: Sequence[Event]) -> int:
        """By their pids. It is 0 if the log shows a rank or a node beyond those."""
        pids = {event.process.pid for event in events if event.kind in _OF_LAUNCHERS} - {None}
        workers = len(pids) + sum(map(_is_spawn_report, events))
        with_ranks = {host for hosts in self._hosts.values() for host in hosts}
        is_short = max(self.lines, default=0) >= workers or (with_ranks and self.hosts - with_ranks)
        return 0 if is_short else workers

    def _find_local_ranks(self, named: Sequence[Event]) -> dict[int, int]:
        """As lines give them. Once every rank's host is known, they are also the ranks' order on each host."""
        local_ranks: dict[int, int] = {}
        ranks = range(self.world_size or 0)
        if all(map(self.host_of, ranks)):
            counts: dict[str | None, Iterator[int]] = defaultdict(count)
            local_ranks = {rank: next(counts[self.host_of(rank)]) for rank in ranks}
        given = ((event.rank, event.process.local_rank) for event in named)
        return local_ranks | {rank: local for rank, local in given if rank is not None and local is not None}

    def _is_one_spawn(self, events: Sequence[Event]) -> bool:
        """Whether one call of torch.multiprocessing.spawn seems to have started every rank, so its numbers hold."""
        stopped = sum(event.kind == "process" and event.victim for event in events)
        reports = sum(map(_is_spawn_report, events))
        return reports == 1 and len(self.hosts) <= 1 and self.world_size in (None, stopped + 1)

    def _find_spawn_hosts(self, events: Sequence[Event]) -> dict[tuple[str, int], str | None]:
        """Each node's spawn stops its other ranks and then reports. Unless such lines mix, their pids give the node."""
        reports = list(filter(_is_spawn_report, events))
        stops = [event for event in events if event.kind == "process" and event.victim] if reports else []
        hosts: dict[tuple[str, int], str | None] = {}
        stopped: set[int | None] = set()
        for event in sorted([*reports, *stops], key=lambda event: (event.path, event.line)):
            if event.process.local_rank is None:
                stopped.add(self.rank_by_pid(event.process.pid, None))
                continue
            host = _only(set(map(self.host_of, stopped)))
            if not host or self._ranks_by_place.get((host, event.process.local_rank), set()) & stopped:
                return {}
            hosts[event.path, event.line], stopped = host, set()
        return hosts

    def _tasks_fit_ranks(self, named: Sequence[Event]) -> bool:
        """Whether no line shows srun's task N to be anything but rank N."""
        labels_agree = all(event.process.tasks in ((), (event.rank,)) for event in named)
        return labels_agree and all(
            self._hosts.get(task, hosts) == hosts for task, hosts in self._hosts_by_task.items()
        )


def _index(pairs: Iterable[tuple[_Key | None, _Value | None]]) -> dict[_Key | None, set[_Value]]:
    index: dict[_Key | None, set[_Value]] = defaultdict(set)
    for key, value in pairs:
        if key is not None and value is not None:
            index[key].add(value)
    return dict(index)


def _only(values: Collection[_Value] | None) -> _Value | None:
    return next(iter(values)) if values and len(values) == 1 else None


def _tasks_on_its_host(event: Event) -> tuple[int, ...]:
    """The host in a scheduler's word of a stop is only the one that reports it."""
    return () if event.kind in ("cancelled", "time_limit", "preempted", "node_failure") else event.process.tasks


def _shows_a_launcher(event: Event) -> bool:
    """Whether a launcher such as torchrun runs the ranks, so that srun's tasks are its agents, one for each node."""
    return event.process.local_rank is not None or (event.kind == "process" and event.victim)


def _hosts_by_address(events: Sequence[Event], named: Sequence[Event]) -> dict[str | None, set[str]]:
    """From lines that give both, ranks that go by both, and names that spell an address, as on AWS. Never from DNS."""
    names = _index((event.rank, event.host) for event in named if not _is_address(event.host))
    hosts = [event for event in events if event.host]
    pairs = [(event.process.address, event.host) for event in hosts if not _is_address(event.host)]
    pairs += ((event.host, _only(names.get(event.rank))) for event in named if _is_address(event.host))
    for host in {event.host or "" for event in hosts}:
        pairs += [(spelt[1].replace("-", "."), host)] if (spelt := _SPELT_ADDRESS.match(host)) else []
    return _index((address, host) for address, host in pairs if not (address or "").startswith("127."))


def _is_spawn_report(event: Event) -> bool:
    """Each call of spawn tells of the first of its processes to fail, and gives no pid."""
    return event.process.local_rank is not None and bool(_SPAWN_REPORTS.search(event.text))


def _is_address(host: str | None) -> bool:
    return host is not None and host.replace(".", "").isdecimal()
