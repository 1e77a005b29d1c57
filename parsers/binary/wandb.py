"""The `run-*.wandb` files of Weights & Biases: `Record` messages in LevelDB's log format, with zlib's CRC-32."""

from __future__ import annotations

import copy
import json
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...series import Event, EventKind
from .decoder import DAMAGED, MAX_RECORD, OVERSIZED, ProtobufDecoder, Record, Remark, importing
from .wandb_steps import StepAxis

MAGIC = b":W&B\xe1\xbe"  # a version byte follows

# A message is cut into fragments so that none crosses the end of a block, where reading resumes after damage.
_BLOCK = 32768
_HEADER = struct.Struct("<IHB")  # the checksum of the kind and the data, the data's length, the kind
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_BOOKKEEPING = ("_step", "_timestamp", "_runtime", "_wandb")
_CTRL_C = 255
_ENDINGS: dict[int, EventKind] = {0: "finished", _CTRL_C: "cancelled"}  # by exit code
_QUOTED = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


class WandbDecoder(ProtobufDecoder):
    """Gives history rows, with nested keys joined by dots as W&B shows them, and the run's name, config and exit."""

    def __init__(self) -> None:
        with importing("wandb", "W&B run files"):
            from wandb.proto import wandb_internal_pb2
        super().__init__(wandb_internal_pb2.Record)  # pyright: ignore[reportAttributeAccessIssue]
        self._file_start = 0  # blocks are counted from there
        self._message: bytes | None = None  # the fragments so far, unless one was lost
        self._axis = StepAxis()

    def fork(self) -> WandbDecoder:
        twin = super().fork()
        twin._axis = copy.copy(self._axis)
        return twin

    def _decode(self, buffer: bytes, records: list[Record | Remark]) -> int:
        position, size = 0, len(buffer)
        while (start := position + _HEADER.size) <= size:
            if buffer.startswith(MAGIC, position):  # a file's header is as long as a fragment's
                self._open_file(self._offset + position, records)
                position = start
                continue
            room = _BLOCK - (self._offset + position - self._file_start) % _BLOCK
            if room < _HEADER.size:  # padding
                position += room
                continue
            checksum, length, kind = _HEADER.unpack_from(buffer, position)
            end = start + length
            if size < end <= position + room:
                break
            # A hole of NULs has kind 0, whose checksum is not 0.
            if checksum == zlib.crc32(buffer[start - 1 : end]):
                self._assemble(kind, buffer[start:end], records)
                position = end
            else:
                self._note(DAMAGED)
                self._message = None
                position += room
        return position

    def _open_file(self, offset: int, records: list[Record | Remark]) -> None:
        self._file_start, self._message = offset, None
        self._axis.next_file()
        if self._count:
            records.append(Remark(self._count, opens_file=True))

    def _assemble(self, kind: int, fragment: bytes, records: list[Record | Remark]) -> None:
        if kind in (_WHOLE, _FIRST):
            self._message = fragment
        elif self._message is None:
            return
        elif len(self._message) + len(fragment) > MAX_RECORD:
            self._note(OVERSIZED)
            self._message = None
            return
        else:
            self._message += fragment
        if kind in (_WHOLE, _LAST):
            self._read(self._message, records)
            self._message = None

    def _read(self, message: bytes, records: list[Record | Remark]) -> None:
        record, number = self._parse(message), self._count
        kind = record.WhichOneof("record_type")
        if kind == "history":
            self._read_row(record.history, records)
        elif kind == "metric":
            self._axis.declare(record.metric.name or record.metric.glob_name, record.metric.step_metric)
        elif kind == "run":
            name = record.run.display_name or None
            records.append(Remark(number, settings=_config(record.run.config), run_name=name))
        elif kind == "config":
            records.append(Remark(number, settings=_config(record.config)))
        elif kind == "preempting":
            records.append(Remark(number, event=Event("preempted", number, None, "the run was marked as preempted")))
        elif kind == "exit":
            code = record.exit.exit_code
            text = "the run was interrupted" if code == _CTRL_C else f"the run ended with exit code {code}"
            records.append(Remark(number, event=Event(_ENDINGS.get(code, "exit"), number, None, text, fatal=True)))

    def _read_row(self, history: Any, records: list[Record | Remark]) -> None:
        values = _scalars(history.item[:])  # a slice is much quicker than protobuf's iterator
        step, time = values.get("_step", math.nan), values.get("_timestamp", math.nan)
        if history.HasField("step"):
            step = history.step.num
        values = {name: value for name, value in values.items() if not name.startswith(_BOOKKEEPING)}
        step = self._axis.step_of(values, int(step) if abs(step) < 1 << 63 else None)
        values.pop(self._axis.key or "", None)
        if values:
            records.append(Record(self._count, step, time if math.isfinite(time) else None, values))


def _config(config: Any) -> dict[str, object]:
    settings = {}
    for item in config.update:
        name = item.key or ".".join(item.nested_key)
        if not name.startswith("_wandb"):
            with suppress(ValueError, RecursionError):
                settings[name] = json.loads(item.value_json)
    return settings


def _scalars(items: list[Any]) -> dict[str, float]:
    """Newer writers give each leaf of a nested value an item of its own. Older ones give the whole value as JSON."""
    values: dict[str, float] = {}
    media: set[str] = set()
    for item in items:
        name, text = item.key or ".".join(item.nested_key[:]), item.value_json
        try:
            values[name] = float(text)
        except ValueError:
            if name.endswith("._type"):  # an image, a table or the like, whose width and size are no metrics
                media.add(name.removesuffix("_type"))
            elif not text.startswith("["):
                with suppress(ValueError, RecursionError):
                    values.update(_leaves(name, json.loads(text, parse_int=float)))
    parts = tuple(media)
    return {name: value for name, value in values.items() if not name.startswith(parts)} if parts else values


def _leaves(name: str, value: object) -> Iterator[tuple[str, float]]:
    """A null is no point. Older writers make one of a numpy NaN, but it cannot be told from a logged None."""
    if isinstance(value, float):
        yield name, value
    elif isinstance(value, str) and value in _QUOTED:
        yield name, _QUOTED[value]
    elif isinstance(value, dict) and "_type" not in value:
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner)
