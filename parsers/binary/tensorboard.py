"""TensorBoard event files. A record is a length, its checksum, an `Event` message and that message's checksum."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from typing import Any

from ...series import Event
from ...series.patterns import lazy_regex
from ..settings.documents import read_summary_text
from .decoder import DAMAGED, MAX_RECORD, OVERSIZED, TRAINER_IS_DONE, ProtobufDecoder, Record, Remark, importing

# The first record is short, and begins with the tag of the wall time.
MAGIC = lazy_regex(rb"(?!\0\0)..\0{6}....\x09", re.DOTALL)

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_PLAUSIBLE_LENGTH = lazy_regex(rb"(?!\0{4})....\0{4}", re.DOTALL)
_FLOAT16, _BFLOAT16 = 19, 14
# By TensorFlow's DataType: the packed form, and the field that holds the number otherwise.
_TENSOR_TYPES = {
    1: (struct.Struct("<f"), "float_val"),
    2: (struct.Struct("<d"), "double_val"),
    3: (struct.Struct("<i"), "int_val"),
    9: (struct.Struct("<q"), "int64_val"),
    _FLOAT16: (struct.Struct("<H"), "half_val"),
    _BFLOAT16: (struct.Struct("<H"), "half_val"),
}
_PLACEHOLDER = "hp_metric"  # Lightning opens every file with a -1 under this tag
_TEXT_OF_SETTINGS = lazy_regex(
    r"(?:args|arguments|config|cfg|h?params|hyper_?parameters)(?:/text_summary)?", re.IGNORECASE
)
_LONGEST_TEXT = 1 << 18


def recognises(head: bytes) -> bool:
    return bool(MAGIC.match(head))


class TensorBoardDecoder(ProtobufDecoder):
    """Most writers put each scalar in a record of its own, so several records in a row share a step."""

    def __init__(self) -> None:
        with importing("tensorboard", "TensorBoard event files"):
            from google_crc32c import value as crc32c
            from tensorboard.compat.proto import event_pb2
        super().__init__(event_pb2.Event)  # pyright: ignore[reportAttributeAccessIssue]
        self._crc32c = crc32c

    def _decode(self, buffer: bytes, records: list[Record | Remark]) -> int:
        position, size = 0, len(buffer)
        lengths: dict[bytes, int] = {}  # by the headers that were found sound; a file has few
        while (start := position + _HEADER.size) <= size:
            header = buffer[position:start]
            if (length := lengths.get(header)) is None:
                length, checksum = _HEADER.unpack(header)
                if not 0 < length < 1 << 32 or checksum != self._checksum(header[:8]):
                    self._note(DAMAGED)
                    candidate = _PLAUSIBLE_LENGTH.search(buffer, position + 1)
                    position = candidate.start() if candidate else size - 7
                    continue
                lengths[header] = length
            end = start + length
            if length > MAX_RECORD:
                self._note(OVERSIZED)
            elif end + _CHECKSUM.size > size:
                break
            elif _CHECKSUM.unpack_from(buffer, end)[0] == self._checksum(message := buffer[start:end]):
                self._read(message, records)
            else:
                self._note(DAMAGED)
            position = end + _CHECKSUM.size
        return position

    def _checksum(self, data: bytes) -> int:
        crc = self._crc32c(data)
        return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF  # the format's "mask"

    def _read(self, message: bytes, records: list[Record | Remark]) -> None:
        event = self._parse(message)
        values, time = {}, event.wall_time or None
        for value in event.summary.value[:]:  # a slice is much quicker than protobuf's iterator
            number = value.simple_value
            if not number and not value.HasField("simple_value"):
                number = _tensor_scalar(value)
            if number is None:
                if settings := self._settings(value):
                    records.append(Remark(self._count, time, settings=settings))
            elif number != -1 or value.tag != _PLACEHOLDER:
                values[value.tag] = number
        if values:
            records.append(Record(self._count, event.step, time, values))
            if TRAINER_IS_DONE in values:
                closing = Event("finished", self._count, None, "Trainer logged its closing summary")
                records.append(Remark(self._count, time, closing))
        elif event.file_version and self._count > 1:
            records.append(Remark(self._count, time, opens_file=True))

    def _settings(self, value: Any) -> Mapping[str, object]:
        plugin = value.metadata.plugin_data
        if value.tag == "_hparams_/session_start_info":
            from tensorboard.plugins.hparams import plugin_data_pb2

            try:
                data = plugin_data_pb2.HParamsPluginData.FromString(plugin.content)  # pyright: ignore[reportAttributeAccessIssue]
            except self._malformed:
                self._note(DAMAGED)
                return {}
            return {name: _hparam(entry) for name, entry in sorted(data.session_start_info.hparams.items())}
        if _TEXT_OF_SETTINGS.fullmatch(value.tag):
            return read_summary_text(b"".join(value.tensor.string_val[:1])[:_LONGEST_TEXT].decode(errors="replace"))
        return {}


def _hparam(entry: Any) -> object:
    """Every number is stored as a float, and whatever is no number, string or bool as its printed text."""
    if entry.HasField("number_value"):
        return int(entry.number_value) if entry.number_value.is_integer() else entry.number_value
    if entry.HasField("bool_value"):
        return entry.bool_value
    return None if entry.string_value == "None" else entry.string_value


def _tensor_scalar(value: Any) -> float | None:
    """TensorFlow 2 stores everything as tensors, and some writers name the plugin only on a tag's first."""
    tensor = value.tensor
    if value.metadata.plugin_data.plugin_name not in ("", "scalars") or tensor.dtype not in _TENSOR_TYPES:
        return None
    if any(dimension.size != 1 for dimension in tensor.tensor_shape.dim[:]):
        return None
    packed, field = _TENSOR_TYPES[tensor.dtype]
    content = tensor.tensor_content
    numbers = packed.unpack(content) if len(content) == packed.size else getattr(tensor, field)
    if not numbers:
        return None
    if field != "half_val":
        return float(numbers[0])
    bits = struct.pack("<H", numbers[0] & 0xFFFF)  # a 16-bit float is stored as its bits
    # A bfloat16 is the upper half of a float32.
    return struct.unpack("<e", bits)[0] if tensor.dtype == _FLOAT16 else struct.unpack("<f", bytes(2) + bits)[0]
