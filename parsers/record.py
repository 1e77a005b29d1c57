"""What the decoders of binary metric files share."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import NamedTuple, TypeVar

from ..series import InputError

# Scalars take tens of bytes each. A record of this size holds images or a graph, and is passed over unread.
MAX_RECORD = 16 << 20
OVERSIZED = f"records over {MAX_RECORD >> 20} MB were skipped"
DAMAGED = "damaged records were skipped"

_Self = TypeVar("_Self", bound="Decoder")


class Record(NamedTuple):
    """The scalars of one record, under the names that the file gives them."""

    number: int  # 1-based, counting also the records that hold no scalars
    step: int | None
    time: float | None  # seconds since the epoch
    values: dict[str, float]
    exit_code: int | None = None


class Decoder(ABC):
    """Bytes in, cut anywhere; whole records out. Every attribute is immutable, so that a fork can share them."""

    def __init__(self) -> None:
        self.notes: tuple[str, ...] = ()  # what was skipped, to be shown to the user
        self._count = 0
        self._pending = b""
        self._offset = 0  # of the first byte that is not yet decoded; it may lie beyond those fed
        self._fed = 0

    def feed(self, data: bytes) -> list[Record]:
        skipped = max(self._offset - self._fed, 0)
        self._fed += len(data)
        buffer = self._pending + data[skipped:]
        records: list[Record] = []
        used = self._decode(buffer, records)
        self._pending = buffer[used:]
        self._offset += used
        return records

    def fork(self: _Self) -> _Self:
        return copy.copy(self)

    @abstractmethod
    def _decode(self, buffer: bytes, records: list[Record]) -> int:
        """Append the whole records in `buffer`, and return where the next starts, which may be past its end."""

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes += (text,)


def missing_extra(files: str, extra: str, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"reading {files} needs the extra: install spiketail[{extra}] ({cause})")
