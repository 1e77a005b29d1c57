"""Reads a dump of PyTorch's flight recorder: how many collectives one rank has entered, and how many have completed."""

from __future__ import annotations

import io
import json
import pickle
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from ..series import Batch, Event, Facts, InputError
from ..series.events import Process
from .times.spellings import from_unix

_LARGEST = 64 << 20  # 2,000 collectives with their stacks, which is the usual buffer, take about 5 MB
_ENDINGS = (b".", b"}")  # of a pickle and of JSON


class DumpParser:
    """A dump means nothing until it is whole. Then only its counts are kept, as a job may have thousands of ranks."""

    def __init__(self, rank: int) -> None:
        self._rank = rank
        self._data = b""
        self._batch: Batch | None = None

    def add(self, data: bytes) -> None:
        if self._batch is None:
            self._data += data[: _LARGEST + 1 - len(self._data)]
            if data.rstrip().endswith(_ENDINGS) and not (batch := self._read()).facts.notes:
                self._data, self._batch = b"", batch

    def finish(self) -> list[Batch]:
        return [self._batch or self._read()] if self._batch or self._data else []

    def _read(self) -> Batch:
        """Damage is a note and no error, as the rest of a half-written file may yet come."""
        try:
            return Batch(events=list(_events(_load(self._data), self._rank)))
        except InputError as error:
            why = str(error)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            why = "it has no counts of collectives"
        return Batch(facts=Facts(notes=(f"it is not read as a flight recorder's dump, as {why}",)))


class _PlainData(pickle.Unpickler):
    """A pickle can run code only through the classes and functions that it names."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise InputError("it names a Python class or function, which could run code")


def _load(data: bytes) -> Any:
    if len(data) > _LARGEST:
        raise InputError(f"it is over {_LARGEST >> 20} MB")
    try:
        return _PlainData(io.BytesIO(data)).load() if data.startswith(pickle.PROTO) else json.loads(data)
    except (pickle.UnpicklingError, EOFError, ValueError, OverflowError, MemoryError, RecursionError):
        raise InputError("it is damaged or cut short") from None


def _events(dump: Mapping[str, Any], rank: int) -> Iterator[Event]:
    """One for each process group. A group that cannot be compared still shows whether the rank is waiting."""
    entries = dump["entries"]
    # Each rank numbers its own groups, so only their names can be compared.
    names = {str(entry["pg_id"]): str(entry["process_group"][0]) for entry in entries} | {"0": "0"}
    # Sends and receives move the same counters, and pipeline stages rightly differ in how many they make.
    with_sends = {str(entry["pg_id"]) for entry in entries if entry.get("is_p2p")}
    clock = from_unix(entries[-1]["time_created_ns"] / 1e9) if entries else None
    for number, status in dump["pg_status"].items():
        enqueued, completed = (max(0, int(status[f"last_{stage}_collective"])) for stage in ("enqueued", "completed"))
        is_comparable = number in names and number not in with_sends
        group = names[number] if is_comparable else f"{number} of rank {rank}"
        text = f"the flight recorder has collective {enqueued} entered and {completed} completed"
        process = Process(enqueued=enqueued, completed=completed, group=group)
        yield Event("process", 1, None, text, rank=rank, time=clock and clock.time, process=process)
