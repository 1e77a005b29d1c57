"""What the decoders of metric files share."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from ...series import Event, InputError
from ...series.errors import record_internal_error

# Scalars take tens of bytes each. A record of this size holds images or a graph, and is passed over unread.
MAX_RECORD = 16 << 20
OVERSIZED = f"records over {MAX_RECORD >> 20} MB were skipped"
DAMAGED = "damaged records were skipped"
TRAINER_IS_DONE = "train/train_samples_per_second"  # unlike the run time, only in its closing summary

_Self = TypeVar("_Self", bound="Decoder")


class Record(NamedTuple):
    """The scalars of one record, under the names that the file gives them."""

    number: int  # 1-based, counting also the records that hold no scalars
    step: int | None
    time: float | None  # seconds since the epoch
    values: dict[str, float]


class Remark(NamedTuple):
    """A record that tells of the run as a whole."""

    number: int
    time: float | None = None
    event: Event | None = None
    settings: Mapping[str, object] = {}  # as the file has them: nested, and not yet masked
    run_name: str | None = None
    opens_file: bool = False  # it is the header of a file that follows another


class Decoder(ABC):
    """Bytes in, cut anywhere; whole records out. Every attribute is immutable, so that a fork can share them."""

    def __init__(self) -> None:
        self.notes: tuple[str, ...] = ()  # what was skipped, to be shown to the user
        self._count = 0
        self._pending = b""
        self._offset = 0  # of the first byte that is not yet decoded; it may lie beyond those fed
        self._fed = 0

    def feed(self, data: bytes) -> list[Record | Remark]:
        skipped = max(self._offset - self._fed, 0)
        self._fed += len(data)
        buffer = self._pending + data[skipped:]
        records: list[Record | Remark] = []
        used = self._decode(buffer, records)
        self._pending = buffer[used:]
        self._offset += used
        return records

    def next_file(self) -> None:
        """Drop the half-written record that a killed run may have left."""
        self._pending, self._offset = b"", self._fed

    def fork(self: _Self) -> _Self:
        return copy.copy(self)

    @abstractmethod
    def _decode(self, buffer: bytes, records: list[Record | Remark]) -> int:
        """Append the whole records in `buffer`, and return where the next starts, which may be past its end."""

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes += (text,)


class ProtobufDecoder(Decoder):
    """A decoder of records that are each one protobuf message."""

    def __init__(self, message_type: Any) -> None:
        from google.protobuf.message import DecodeError

        super().__init__()
        self._from_string, self._malformed = message_type.FromString, DecodeError

    def _parse(self, message: bytes) -> Any:
        """Counts a record, and returns its message. A malformed one reads as empty."""
        self._count += 1
        try:
            return self._from_string(message)
        except self._malformed:
            self._note(DAMAGED)
            return self._from_string(b"")


@contextmanager
def importing(extra: str, files: str) -> Iterator[None]:
    """Turns a failure to import an optional extra into advice."""
    try:
        yield
    except Exception as error:  # a protobuf of the wrong version raises more than ImportError
        record_internal_error(error)
        cause = "" if isinstance(error, ModuleNotFoundError) else " ({})".format(str(error).partition("\n")[0])
        raise InputError(f"to read {files}, install spiketail[{extra}]{cause}") from error
