"""Which process a line comes from or tells of, and how that process ended."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from ...series.events import UNKNOWN_PROCESS, Process
from ...series.patterns import by_layout, lazy_regex, search_by_layout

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
# DeepSpeed's launcher exits with its child's status, so that -9 becomes 247. The codes nearer 255 are common anyway.
_PASSED_ON = (6, 7, 9, 11)
_SIGNAL_NUMBERS = {name.lower(): number for number, names in _SIGNALS.items() for name in names}

_IP = r"\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}"
_Patterns = tuple[tuple[str, re.Pattern[str]], ...]  # each gives the named detail in whichever of its groups matched

# PyTorch puts "[rank3]: " before an uncaught traceback, and "[rank3]:[E" before its own errors. Other such labels
# are those of torchrun's --tee, which start again on each node.
_GLOBAL = r"(?= |\[[EWF]\d)"
_IN_LABELS: _Patterns = (
    ("rank", lazy_regex(rf"\[rank(\d{{1,6}})\]:{_GLOBAL}|\[(?:\d+,)?(\d{{1,6}})\]<std(?:out|err)>:")),
    (
        "local_rank",
        lazy_regex(rf"\[rank(\d{{1,6}})\]:(?!{_GLOBAL})|\[(?:default|trainer|[A-Za-z][\w.-]{{0,80}}:)(\d{{1,6}})\]:"),
    ),
    ("tasks", lazy_regex(r"^ *(\d{1,6}):(?=[ \t]|$)")),  # srun --label
    ("pid", lazy_regex(r"\(\w+ pid=(\d{1,10})[,)]")),  # Ray
    ("host", lazy_regex(rf" pid=\d+, ip=({_IP})\)")),
)
_IN_MESSAGE: _Patterns = (
    # A bare "rank 2" may be a tensor's, so only the forms that name a process count.
    ("rank", lazy_regex(r"[\[ ]rank[ :=]{0,2}(\d{1,6})(?:\]|, node )", re.IGNORECASE)),
    ("host", lazy_regex(r" (?:(?<=\d )ON|(?<=\d, )node|node \(IP:) ([\w.-]{1,80})[ ,]")),
    ("host", lazy_regex(r"^([\w.-]{1,80}):\d+:\d+ \[")),  # NCCL's lines begin with host, pid and thread
    ("pid", lazy_regex(r"^[\w.-]{1,80}:(\d{1,10}):\d+ \[")),
    # gloo's wordings, and then NCCL's
    (
        "peer",
        lazy_regex(
            r"(?:closed by peer|Read error|Write error|writev|Socket (?:unexpectedly )?closed) \[([\w.:]{2,45})\]:\d"
        ),
    ),
    ("peer", lazy_regex(r"(?:remote peer|from peer|Call to (?:recv|send) (?:from|to)) ([\w.-]{1,80})<\d")),
    ("is_repeated", lazy_regex(r"\[(repeated) \d+x across cluster\]")),  # Ray
)
_COLLECTIVES = lazy_regex(
    r"last enqueued (?:\wCCL )?work: (\d{1,15}),.{0,80}last completed (?:\wCCL )?work: (-?\d{1,15})", re.IGNORECASE
)
_GROUP = lazy_regex(r"\[PG (?:ID \d+ PG GUID )?(\w{1,80})")
_WHOLE_WORLD = "0"  # the default process group


class Origin(NamedTuple):
    """The process behind a line, as far as the line tells."""

    rank: int | None
    host: str | None
    process: Process


def read_origin(message: str, captured: Mapping[str, str]) -> Origin:
    """From a message's own words, and the groups of its signature's pattern."""
    found = {name: message[place] for name, place in _places_in_message(message)}
    # A collective's message gives the rank within its group. That is not trusted where the group is not the default
    # one, nor where it is unknown and the rank would be blamed for a GPU's error that the watchdog met.
    if ("[PG " in message or "watchdog thread terminated" in message) and captured_group(
        _GROUP, message
    ) != _WHOLE_WORLD:
        found.pop("rank", None)
    found |= captured
    rank, host = found.pop("rank", None), found.pop("host", None)
    details = (_details(found) if found else {}) | _collectives(message)
    return Origin(int(rank) if rank else None, host, Process(**details) if details else UNKNOWN_PROCESS)


def read_labels(labels: str, process: Process, captured: Collection[str]) -> dict[str, Any]:
    """The fields of an event that launchers' labels change. They are trusted before all but what was `captured`."""
    fields: dict[str, Any] = {}
    for name, place in _places_in_labels(labels):
        if name in captured:
            continue
        if name in _READERS:
            process = fields["process"] = process._replace(**{name: _READERS[name](labels[place])})
        else:
            fields[name] = int(labels[place]) if name == "rank" else labels[place]
    return fields


def _places(layout: str, patterns: _Patterns) -> tuple[tuple[str, slice], ...]:
    """Where two patterns give one detail, the earlier stands."""
    matches = ((name, pattern.search(layout)) for name, pattern in reversed(patterns))
    return tuple((name, slice(*match.span(match.lastindex or 0))) for name, match in matches if match)


_places_in_labels = by_layout(partial(_places, patterns=_IN_LABELS))
_places_in_message = by_layout(partial(_places, patterns=_IN_MESSAGE))


def _details(found: Mapping[str, str]) -> dict[str, Any]:
    """The fields of `Process`, from the text that gives each."""
    details = {name: _READERS[name](text) for name, text in found.items() if name in _READERS}
    if "size" in found:  # a pattern can use each group's name only once
        details["world_size"] = int(found["size"])
    if "status" in found or "signal" in found:
        details["status"] = _status(found)
    return details


def captured_group(pattern: re.Pattern[str], text: str) -> str | None:
    """Whichever of a pattern's groups matched."""
    match = search_by_layout(pattern, text)
    return match[match.lastindex or 0] if match else None


def _status(found: Mapping[str, str]) -> int | None:
    """An exit code, or minus the number of a signal."""
    if signal := found.get("signal", "").strip().lower():
        number = int(signal) if signal.isdecimal() else _SIGNAL_NUMBERS.get(signal)
        return -number if number else None
    if "status" not in found:
        return None
    code = int(found["status"])
    if 256 - code in _PASSED_ON:
        return code - 256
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


_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("local_rank", "pid", "world_size", "missing_pid", "missing_device"), int),
    **dict.fromkeys(("tasks", "missing_ranks"), _numbers),
    **dict.fromkeys(("missing_host", "address", "peer"), str),
    **dict.fromkeys(("heads_error", "is_repeated"), bool),
}
