"""Gzip, unpacked a bounded chunk at a time as it arrives."""

from __future__ import annotations

import zlib
from dataclasses import replace

from ..series.errors import InputError
from .chunk import Chunk

MAGIC = b"\x1f\x8b"
# Real logs shrink 5 to 50 times, and gzip cannot exceed about 1,030. Small archives are harmless at any ratio.
MAX_RATIO = 300
FREE_BYTES = 64 << 20


class Archive:
    def __init__(self) -> None:
        self._inflater = zlib.decompressobj(wbits=31)
        self._packed = Chunk()
        self._pending = b""
        self._full = False
        self._bytes_in = self._bytes_out = 0
        self._failure: str | None = None

    @property
    def wants_input(self) -> bool:
        return not (self._pending or self._full) or self._failure is not None

    @property
    def complete(self) -> bool:
        return self._inflater.eof

    def feed(self, packed: Chunk) -> None:
        self._packed, self._pending = packed, packed.data

    def read(self, size: int) -> Chunk:
        if self._failure:
            raise InputError(self._failure)
        parts, room = [], size
        while room and not self.wants_input:
            parts.append(self._inflate(room))
            room -= len(parts[-1])
        if self._bytes_out > max(FREE_BYTES, MAX_RATIO * self._bytes_in):
            self._failure = (
                f"stopped at {self._bytes_out >> 20} MB, as it unpacks to over {MAX_RATIO} times its size;"
                " if it is a real log, pipe it through zcat"
            )
        packed, more = self._packed, bool(self._failure) or not self.wants_input
        self._packed = replace(packed, rewound=False)
        return replace(
            packed, data=b"".join(parts), more=more or packed.more, ended=packed.ended and not more, offset=None
        )

    def _inflate(self, room: int) -> bytes:
        if self._inflater.eof:  # another member may follow, or padding
            self._pending, self._full = self._pending.lstrip(b"\0"), False
            if not self._pending:
                return b""
            self._inflater = zlib.decompressobj(wbits=31)
        try:
            data = self._inflater.decompress(self._pending, room)
        except zlib.error as error:
            self._failure = f"the archive is damaged ({str(error).rpartition(': ')[2]}); copy it again"
            return b""
        rest = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
        self._bytes_in += len(self._pending) - len(rest)
        self._bytes_out += len(data)
        self._pending, self._full = rest, len(data) == room
        return data
