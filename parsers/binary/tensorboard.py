"""TensorBoard event files. A record is a length, its checksum, an `Event` message and that message's checksum."""

from __future__ import annotations

import re
import struct
from typing import Any

from .decoder import DAMAGED, MAX_RECORD, OVERSIZED, Decoder, Record, importing

# The first record is short, and begins with the tag of the wall time.
MAGIC = re.compile(rb"(?!\0\0)..\0{6}....\x09", re.DOTALL)

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_PLAUSIBLE_LENGTH = re.compile(rb"(?!\0{4})....\0{4}", re.DOTALL)
# By TensorFlow's DataType: the packed form, and the field that holds the number otherwise.
_TENSOR_TYPES = {
    1: (struct.Struct("<f"), "float_val"),
    2: (struct.Struct("<d"), "double_val"),
    3: (struct.Struct("<i"), "int_val"),
    9: (struct.Struct("<q"), "int64_val"),
}


def recognises(head: bytes) -> bool:
    return bool(MAGIC.match(head))


class TensorBoardDecoder(Decoder):
    """Most writers put each scalar in a record of its own, so several records in a row share a step."""

    def __init__(self) -> None:
        with importing("tensorboard", "TensorBoard event files"):
            from google_crc32c import value as crc32c
            from tensorboard.compat.proto.event_pb2 import Event  # pyright: ignore[reportAttributeAccessIssue]
        super().__init__(Event)
        self._crc32c = crc32c

    def _decode(self, buffer: bytes, records: list[Record]) -> int:
        position, size = 0, len(buffer)
        headers: set[bytes] = set()  # those found sound; a file has few
        while (start := position + _HEADER.size) <= size:
            header = buffer[position:start]
            length, checksum = _HEADER.unpack(header)
            if header not in headers:
                if not 0 < length < 1 << 32 or checksum != self._checksum(header[:8]):
                    self._note(DAMAGED)
                    candidate = _PLAUSIBLE_LENGTH.search(buffer, position + 1)
                    position = candidate.start() if candidate else size - 7
                    continue
                headers.add(header)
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

    def _read(self, message: bytes, records: list[Record]) -> None:
        event = self._parse(message)
        values = {}
        for value in event.summary.value[:]:  # a slice is much quicker than protobuf's iterator
            number = value.simple_value
            if not number and not value.HasField("simple_value"):
                number = _tensor_scalar(value)
            if number is not None:
                values[value.tag] = number
        if values:
            records.append(Record(self._count, event.step, event.wall_time or None, values))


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
    return float(numbers[0]) if numbers else None
