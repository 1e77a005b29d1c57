"""A file that may grow, shrink, move or be replaced, on a disk that another machine writes to."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

from .chunk import CHUNK_BYTES, Chunk, is_text

# Inode numbers change under Lustre and stay the same over a requeue, so a file is known by its bytes.
_FINGERPRINT_BYTES = 2048
# NFS can show a file's new size before its data, which reads as NULs. Data beyond the NULs means that a flush is
# under way, so they fill within moments or never; and only near the end of the file.
HOLE_SECONDS, _HOLE_REACH = 5.0, 4 << 20
# A descriptor is held between polls to catch the last lines of a file that is renamed, but not for old logs.
_HOLD_SECONDS = 600.0


def open_log(path: str) -> int:
    # Non-blocking, or a FIFO with no writer would never open.
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)


def read_at(path: str, offset: int, size: int = CHUNK_BYTES) -> bytes:
    fd = open_log(path)
    try:
        return os.pread(fd, size, offset)
    finally:
        os.close(fd)


class GrowingFile:
    """Each read opens the path afresh, as only that makes NFS ask its server. A failed read changes nothing."""

    def __init__(self, clock: Callable[[], float], *, follow: bool) -> None:
        self._clock = clock
        self._follow = follow
        self._held: int | None = None
        self._first_size = -1
        self._rewind()

    def _rewind(self) -> None:
        self._offset = 0
        self._head = self._tail = b""
        self._text = True
        self._hole: tuple[float, int] | None = None  # since when there has been one, and the file's size then

    def read(self, path: str, size: int) -> Chunk:
        try:
            fd = open_log(path)
        except FileNotFoundError:
            if chunk := self._leftover(None, size):
                return chunk
            raise
        try:
            status = os.fstat(fd)
            if chunk := self._leftover(status, size):
                return chunk
            data = os.pread(fd, size, self._offset) if status.st_size > self._offset else b""
            # Checked after the read, so that a rewrite between the two cannot go unseen.
            rewound = not self._continues(fd)
            if rewound:
                data = os.pread(fd, size, 0)
                self._rewind()
            chunk = self._accept(data, size, status, rewound)
            if self._follow and (chunk.data or self._held is not None) and chunk.age < _HOLD_SECONDS:
                fd, self._held = self._held, fd
            else:
                self.close()
            return chunk
        finally:
            _close(fd)

    def close(self) -> None:
        held, self._held = self._held, None
        _close(held)

    def _leftover(self, current: os.stat_result | None, size: int) -> Chunk | None:
        """What was written to the file after the last poll, if it has left the path since."""
        if self._held is None:
            return None
        try:
            status = os.fstat(self._held)
            if current and os.path.samestat(status, current):
                return None
            data = os.pread(self._held, size, self._offset)
            if data and self._continues(self._held):
                chunk = self._accept(data, size, status, rewound=False)
                return Chunk(chunk.data, more=True, offset=chunk.offset, share=chunk.share) if chunk.data else None
            if status.st_nlink:
                return None
        except OSError:  # ESTALE: it is gone from the server
            pass
        self.close()
        return None

    def _continues(self, fd: int) -> bool:
        return (
            os.pread(fd, len(self._head), 0) == self._head
            and os.pread(fd, len(self._tail), self._offset - len(self._tail)) == self._tail
        )

    def _accept(self, data: bytes, size: int, status: os.stat_result, rewound: bool) -> Chunk:
        if self._first_size < 0 or rewound:
            self._first_size = 0 if rewound else status.st_size
        age = max(0.0, time.time() - status.st_mtime)
        if self._offset < _FINGERPRINT_BYTES:
            self._text = is_text(self._head + data[:256])
        full = len(data) == size
        if self._text and (hole := data.find(b"\0")) >= 0:
            # Nothing is gained by skipping a hole that nothing follows.
            data = data if full else data.rstrip(b"\0")
            if hole < len(data) and self._may_fill(self._offset + hole, status.st_size, age):
                data, full = data[:hole], False
        if self._offset < _FINGERPRINT_BYTES:
            self._head = (self._head + data[:_FINGERPRINT_BYTES])[:_FINGERPRINT_BYTES]
        self._tail = (self._tail + data[-_FINGERPRINT_BYTES:])[-_FINGERPRINT_BYTES:]
        if self._text:
            self._tail = self._tail.rpartition(b"\0")[2]  # a hole that fills late is no rewrite
        self._offset += len(data)
        share = min(1.0, self._offset / max(status.st_size, 1))
        return Chunk(data, more=full, rewound=rewound, offset=self._offset, share=share, age=age)

    def _may_fill(self, hole: int, size: int, age: float) -> bool:
        if not self._follow or size - hole > _HOLE_REACH:
            return False
        if self._hole is None or hole >= self._hole[1]:
            # Only at first sight is the age trusted: the server's clock may be far from ours.
            self._hole = (self._clock() - (age if hole < self._first_size else 0.0), size)
        return self._clock() - self._hole[0] < HOLE_SECONDS


def _close(fd: int | None) -> None:
    if fd is not None:
        with suppress(OSError):
            os.close(fd)
