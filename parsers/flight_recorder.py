"""Reads a dump of PyTorch's flight recorder: how many collectives one rank has entered, and how many have completed."""

from __future__ import annotations

import json
import pickle
from collections.abc import Iterator, Mapping
from typing import Any

from ..series import Batch, Event, Facts, InputError
from ..series.events import Process
from ..series.formatting import printable
from .plain_pickle import DAMAGED, MOST_VALUES, TOO_MANY_VALUES, load_plain
from .times.spellings import from_unix

_LARGEST = 64 << 20  # 2,000 collectives with their stacks, which is the usual buffer, take 0.5 to 5 MB
_MOST_GROUPS = 10_000
_ENDINGS = (b".", b"}")  # of a pickle and of JSON


class DumpParser:
    """A dump means nothing until it is whole. Then only its counts are kept, as a job may have thousands of ranks."""

    def __init__(self, rank: int) -> None:
        self._rank = rank
        self._data = b""
        self._batch: Batch | None = None
        self._refusal: Batch | None = None  # of the data so far, which is not read again at each poll

    def add(self, data: bytes) -> None:
        if self._batch or len(self._data) > _LARGEST:
            return
        self._data, self._refusal = self._data + data, None
        if data.rstrip().endswith(_ENDINGS):
            self.finish()

    def finish(self) -> list[Batch]:
        if self._data and not self._refusal:
            if (batch := self._read()).facts.notes:
                self._refusal = batch
            else:
                self._data, self._batch = b"", batch
        return list(filter(None, [self._batch or self._refusal]))

    def _read(self) -> Batch:
        """Damage is a note and no error, as the rest of a half-written file may yet come."""
        try:
            return Batch(events=list(_events(_load(self._data), self._rank)))
        except InputError as error:
            why = str(error)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            why = "it has no counts of collectives"
        return Batch(facts=Facts(notes=(f"it is not read as a flight recorder's dump, as {why}",)))


def _load(data: bytes) -> Any:
    if len(data) > _LARGEST:
        raise InputError(f"it is over {_LARGEST >> 20} MB")
    if data.startswith(pickle.PROTO):
        return load_plain(data)
    if sum(map(data.count, (b",", b"[", b":"))) > MOST_VALUES:
        raise InputError(TOO_MANY_VALUES)
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise InputError(DAMAGED) from None


def _name(group: object) -> str:
    """Of a process group. A pickle may hold one list many times over, so printing any other value might not end."""
    if not isinstance(group, (str, int)):
        raise TypeError(type(group))
    return printable(str(group)[:80])


def _events(dump: Mapping[str, Any], rank: int) -> Iterator[Event]:
    """One for each process group. A group that cannot be compared still shows whether the rank is waiting."""
    entries = dump["entries"]
    if len(dump["pg_status"]) > _MOST_GROUPS:
        raise InputError(f"it has over {_MOST_GROUPS:,} process groups")
    # Each rank numbers its own groups, so only their names can be compared.
    names = {_name(entry["pg_id"]): _name(entry["process_group"][0]) for entry in entries} | {"0": "0"}
    # Sends and receives move the same counters, and pipeline stages rightly differ in how many they make.
    with_sends = {_name(entry["pg_id"]) for entry in entries if entry.get("is_p2p")}
    clock = from_unix(entries[-1]["time_created_ns"] / 1e9) if entries else None
    for number, status in dump["pg_status"].items():
        enqueued, completed = (max(0, int(status[f"last_{stage}_collective"])) for stage in ("enqueued", "completed"))
        is_comparable = number in names and number not in with_sends
        group = names[number] if is_comparable else f"{_name(number)} of rank {rank}"
        text = f"the flight recorder has collective {enqueued} entered and {completed} completed"
        process = Process(enqueued=enqueued, completed=completed, group=group)
        yield Event("process", 1, None, text, rank=rank, time=clock and clock.time, process=process)
