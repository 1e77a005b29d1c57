"""Which process a line comes from or tells of, and how that process ended."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ...series.events import UNKNOWN_PROCESS, Process

_MOST_TASKS = 16_384  # of one list such as "0-7,12"; twice the largest job that the table of ranks must hold
# As Linux numbers them, by their names and by what a shell or srun calls them.
_SIGNALS = {
    1: ("SIGHUP", "hangup"),
    2: ("SIGINT", "interrupt"),
    4: ("SIGILL", "illegal instruction"),
    6: ("SIGABRT", "aborted", "abort"),
    7: ("SIGBUS", "bus error"),
    8: ("SIGFPE", "floating point exception"),
    9: ("SIGKILL", "killed"),
    10: ("SIGUSR1", "user defined signal 1"),
    11: ("SIGSEGV", "segmentation fault"),
    12: ("SIGUSR2", "user defined signal 2"),
    13: ("SIGPIPE", "broken pipe"),
    15: ("SIGTERM", "terminated"),
}
_SIGNAL_NUMBERS = {name.lower(): number for number, names in _SIGNALS.items() for name in names}

# PyTorch puts "[rank3]: " before an uncaught traceback, and "[rank3]:[E" before its own errors. Other such labels
# are those of torchrun's --tee, which start again on each node.
_GLOBAL_RANK = re.compile(r"\[rank(\d{1,6})\]:(?= |\[[EWF]\d)|\[\d+,(\d{1,6})\]<std(?:out|err)>:")
_LOCAL_RANK = re.compile(r"\[(?:rank|default|trainer|[A-Za-z][\w.-]{0,80}:)(\d{1,6})\]:")
_TASK = re.compile(r"^ *(\d{1,6}):(?=[ \t]|$)")  # srun --label
_RAY_HOST = re.compile(r" pid=\d+, ip=([\d.]{7,15})\)")
# A bare "rank 2" may be a tensor's, so only the forms that name a process count.
_RANK_IN_MESSAGE = re.compile(r"[\[ ]rank[ :=]{0,2}(\d{1,6})(?:\]|, node )", re.IGNORECASE)
_HOST_IN_MESSAGE = re.compile(r" (?:(?<=\d )ON|(?<=\d, )node|node \(IP:) ([\w.-]{1,80})[ ,]")
_NCCL_HOST = re.compile(r"^([\w.-]{1,80}):\d+:\d+ \[")
_COLLECTIVES = re.compile(
    r"last enqueued (?:\wCCL )?work: (\d{1,15}),.{0,80}last completed (?:\wCCL )?work: (-?\d{1,15})", re.IGNORECASE
)
_GROUP = re.compile(r"\[PG (?:ID \d+ PG GUID )?(\w{1,80})")


class Origin(NamedTuple):
    """The process behind a line, as far as the line tells."""

    rank: int | None
    host: str | None
    process: Process


def read_origin(prefix: str, message: str, captured: Mapping[str, str | None]) -> Origin:
    """From the launchers' labels before a message, its own words, and the groups of its signature's pattern."""
    labelled = _from_labels(prefix + message[:3])  # what follows a label tells whose it is
    found = {name: value for name, value in captured.items() if value}
    details = _details(found) if found else {}
    details |= _collectives(message)
    # A collective's message gives the rank within its group, so a label is trusted first.
    rank = _number(found.get("rank"), labelled.rank)
    if rank is None:
        rank = _number(captured_group(_RANK_IN_MESSAGE, message), None)
    host = (
        found.get("host")
        or labelled.host
        or captured_group(_HOST_IN_MESSAGE, message)
        or captured_group(_NCCL_HOST, message)
    )
    return Origin(rank, host, labelled.process._replace(**details) if details else labelled.process)


@lru_cache(maxsize=256)
def _from_labels(labels: str) -> Origin:
    local_rank, task = captured_group(_LOCAL_RANK, _GLOBAL_RANK.sub("", labels)), captured_group(_TASK, labels)
    process = Process(_number(local_rank, None), _numbers(task or "")) if local_rank or task else UNKNOWN_PROCESS
    return Origin(_number(captured_group(_GLOBAL_RANK, labels), None), captured_group(_RAY_HOST, labels), process)


def _details(found: Mapping[str, str]) -> dict[str, Any]:
    """The fields of `Process` that a pattern captured."""
    details: dict[str, Any] = {name: int(found[name]) for name in ("local_rank", "pid", "world_size") if name in found}
    details |= {name: _numbers(found[name]) for name in ("tasks", "missing_ranks") if name in found}
    if "size" in found:  # a pattern can use each group's name only once
        details["world_size"] = int(found["size"])
    return details | {"status": _status(found), "missing_host": found.get("missing_host")}


def _number(digits: str | None, default: int | None) -> int | None:
    return int(digits) if digits else default


def captured_group(pattern: re.Pattern[str], text: str) -> str | None:
    """Whichever of a pattern's groups matched."""
    match = pattern.search(text)
    return match[match.lastindex or 0] if match else None


def _status(found: Mapping[str, str]) -> int | None:
    """An exit code, or minus the number of a signal."""
    if signal := found.get("signal", "").strip().lower():
        number = int(signal) if signal.isdecimal() else _SIGNAL_NUMBERS.get(signal)
        return -number if number else None
    if "status" not in found:
        return None
    code = int(found["status"])
    return 128 - code if code - 128 in _SIGNALS else code  # a shell reports a signal as 128 plus its number


def _numbers(listing: str) -> tuple[int, ...]:
    """The members of a list such as "0-3, 7"."""
    numbers: list[int] = []
    for first, last in re.findall(r"(\d{1,6})(?:-(\d{1,6}))?", listing):
        numbers += range(int(first), int(last or first) + 1)[: _MOST_TASKS - len(numbers)]
    return tuple(numbers)


def _collectives(message: str) -> dict[str, Any]:
    if "enqueued" not in message or not (counts := _COLLECTIVES.search(message)):
        return {}
    return {"enqueued": int(counts[1]), "completed": int(counts[2]), "group": captured_group(_GROUP, message) or ""}
