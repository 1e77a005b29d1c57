"""Where each rank of a running job is now. Equal stacks are grouped, so that the odd rank stands out."""

from __future__ import annotations

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from ..series.patterns import lazy_regex
from ..series.secrets import mask_text
from ..sources.slurm.probe import Replies, ask_nodes

_FRAME = lazy_regex(r" +(?P<function>.+) \((?P<file>.+?)(?::(?P<line>[0-9]+))?\)")
_PROCESS = lazy_regex(r"([0-9]+),([0-9]*),([0-9]*),[0-9]*,([0-9]*),(.*)")
_GPU = lazy_regex(r"([0-9]+), ([^,]*), ([^,]*), ([^,]*)")
_MISSING = {
    "py-spy": "py-spy is not on PATH, so there are no stacks; pip install py-spy, where the nodes can see it",
    "nvidia-smi": "nvidia-smi is not on PATH, so GPU use is not known",
    "scontrol": "scontrol is not on PATH, so the job's processes cannot be listed",
}
_NOT_PERMITTED = "py-spy is not permitted to read the job's processes; ask the admins about kernel.yama.ptrace_scope"


class Frame(NamedTuple):
    """One call in a stack."""

    function: str
    file: str
    line: int | None


class Worker(NamedTuple):
    """One Python process of the job."""

    rank: int | None  # global
    host: str
    pid: int


class StackGroup(NamedTuple):
    """The processes that are in the same place."""

    workers: tuple[Worker, ...]
    frames: tuple[Frame, ...]  # of the main thread, innermost first; none if py-spy could not read it
    kernel_wait: str | None  # with no frames: the kernel function that they sleep in


class Gpu(NamedTuple):
    """One GPU's use at this moment. A figure that it does not report is None."""

    host: str
    number: int  # within its node
    percent: int | None
    used_mib: int | None
    total_mib: int | None


class Probe(NamedTuple):
    """What a job's nodes were doing at one moment. All text in it is untrusted."""

    slurm_id: str
    groups: tuple[StackGroup, ...]  # the smallest first
    gpus: tuple[Gpu, ...]
    notes: tuple[str, ...]  # what could not be seen, and why


def probe(job_id: str) -> Probe:
    """It takes up to a minute. InputError if the job is not running, or its nodes cannot be reached."""
    return summarise(ask_nodes(job_id))


def probe_in_background(job_id: str) -> Future[Probe]:
    future: Future[Probe] = Future()

    def run() -> None:
        try:
            future.set_result(probe(job_id))
        except Exception as error:  # it is raised again for whoever asks for the result
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, name="probe", daemon=True).start()
    return future


# Reading the nodes' replies


@dataclass
class _NodeProcess:
    """A process, as its node's script describes it."""

    pid: int
    parent: int | None
    rank: int | None  # the launcher's RANK
    task: int | None  # srun's
    kernel_wait: str
    dump: list[str] = field(default_factory=list)  # py-spy's lines


def summarise(replies: Replies) -> Probe:
    found: list[tuple[str, _NodeProcess]] = []
    gpus: list[Gpu] = []
    hosts_by_note: dict[str, list[str]] = defaultdict(list)
    for lines in replies.nodes:
        host, processes = next(iter(_after("node", lines)), "a node"), _processes(lines)
        found += [(host, process) for process in processes]
        gpus += [_gpu(host, match) for match in map(_GPU.fullmatch, _after("gpu", lines)) if match]
        for note in dict.fromkeys(_notes(lines, processes)):
            hosts_by_note[note].append(host)
    notes = [f"{some(hosts)}: {note}" for note, hosts in hosts_by_note.items()]
    if (silent := (replies.job.node_count or 0) - len(replies.nodes)) > 0:
        notes.append(f"{silent} of {replies.job.node_count} nodes did not answer")
    notes += [f"srun: {replies.trouble}"] if replies.trouble else []
    return Probe(replies.job.id, _grouped(found), tuple(gpus), tuple(map(mask_text, notes)))


def _after(keyword: str, lines: Iterable[str]) -> list[str]:
    return [line.removeprefix(f"{keyword} ") for line in lines if line.startswith(f"{keyword} ")]


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _gpu(host: str, row: re.Match[str]) -> Gpu:
    return Gpu(host, int(row[1]), _number(row[2]), _number(row[3]), _number(row[4]))


def _processes(lines: Iterable[str]) -> list[_NodeProcess]:
    """Without a launcher such as torchrun, which has no rank and gives one to its children."""
    processes: list[_NodeProcess] = []
    for keyword, _, rest in (line.partition(" ") for line in lines):
        if keyword == "process" and (match := _PROCESS.fullmatch(rest)):
            processes.append(
                _NodeProcess(int(match[1]), _number(match[2]), _number(match[3]), _number(match[4]), match[5])
            )
        elif keyword == "stack" and processes:
            processes[-1].dump.append(rest)
    launchers = {process.parent for process in processes if process.rank is not None}
    return [process for process in processes if process.rank is not None or process.pid not in launchers]


def _frames(dump: Sequence[str]) -> tuple[Frame, ...]:
    starts = [number for number, line in enumerate(dump) if line.startswith("Thread ")]
    main = next((start for start in starts if dump[start].endswith('"MainThread"')), starts[0] if starts else len(dump))
    matches = takewhile(bool, map(_FRAME.fullmatch, dump[main + 1 :]))
    return tuple(Frame(match["function"], match["file"], _number(match["line"] or "")) for match in matches if match)


def _notes(lines: Sequence[str], processes: Sequence[_NodeProcess]) -> Iterator[str]:
    missing = _after("missing", lines)
    yield from (_MISSING[name] for name in missing if name in _MISSING)
    for process in () if "py-spy" in missing else processes:
        if not _frames(process.dump):
            # py-spy's other lines hold the process's command, which may hold a secret.
            error = next((line for line in process.dump if line.startswith(("Error", "Permission"))), "no answer")
            yield _NOT_PERMITTED if re.search("permission|permitted", error, re.IGNORECASE) else f"py-spy: {error}"
    if errors := [line for line in _after("gpu", lines) if line.strip() and not _GPU.fullmatch(line)]:
        yield f"nvidia-smi: {errors[0]}"
    if "done" not in lines:
        yield "the probe did not finish here, as when a GPU or a file system hangs"
    elif not processes and "scontrol" not in missing:
        yield "the job has no Python process here"
    elif "nvidia-smi" not in missing and not _after("gpu", lines):
        yield "nvidia-smi gave no answer, as when a GPU hangs"


def _grouped(found: Sequence[tuple[str, _NodeProcess]]) -> tuple[StackGroup, ...]:
    # srun's task is the rank only where no launcher gives ranks, and no task has started processes of its own.
    tasks = Counter(process.task for _, process in found)
    tasks_are_ranks = all(process.rank is None and tasks[process.task] == 1 for _, process in found)
    groups: dict[tuple[tuple[Frame, ...], str | None], list[Worker]] = defaultdict(list)
    for host, process in found:
        frames = _frames(process.dump)
        kernel_wait = None if frames or process.kernel_wait in ("", "0") else process.kernel_wait
        groups[frames, kernel_wait].append(Worker(process.task if tasks_are_ranks else process.rank, host, process.pid))
    result = [StackGroup(tuple(sorted(workers, key=_by_rank)), *place) for place, workers in groups.items()]
    return tuple(sorted(result, key=lambda group: (len(group.workers), _by_rank(group.workers[0]))))


def _by_rank(worker: Worker) -> tuple[bool, int, str]:
    return worker.rank is None, worker.rank or 0, worker.host


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + f" and {len(names) - 4:,} more" * (len(names) > 4)
