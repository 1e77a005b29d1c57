"""A file that may grow, move or be replaced, on a disk that another machine writes to."""

from __future__ import annotations

import os
import resource
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ..series.errors import InputError
from .archive import is_archive
from .chunk import CHUNK_BYTES, Chunk, is_text

# Inode numbers change under Lustre and stay the same over a requeue, so a file is known by its bytes.
FINGERPRINT_BYTES = 2048
# NFS can show a file's new size before its data, which reads as NULs. Data beyond the NULs means that a flush is
# under way, so they fill within moments or never; and only near the end of the file.
HOLE_SECONDS, _HOLE_REACH = 5.0, 4 << 20
# A descriptor is held between polls to catch the last lines of a file that is moved or deleted, but not for old logs.
_HOLD_SECONDS = 600.0


class Rewritten(InputError):
    """The path no longer holds the bytes that were read from it."""

    def __init__(self) -> None:
        super().__init__("was rewritten while it was being read; try again")


def open_log(path: str) -> int:
    # Non-blocking, or a FIFO with no writer would never open.
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)


def read_at(path: str, offset: int, size: int = CHUNK_BYTES) -> bytes:
    fd = open_log(path)
    try:
        return os.pread(fd, size, offset)
    finally:
        os.close(fd)


def size_of(path: str) -> int:
    """In bytes; 0 for a file that is not there."""
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


class _HeldDescriptors:
    """Counts the descriptors that are kept between polls, so that they never use up the process's limit."""

    def __init__(self) -> None:
        self._count = 0
        self._lock = threading.Lock()

    def acquire(self) -> bool:
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        with self._lock:
            # The other three quarters are for reads, hooks and notifications.
            granted = limit == resource.RLIM_INFINITY or self._count < limit // 4
            self._count += granted
            return granted

    def release(self) -> None:
        with self._lock:
            self._count -= 1


_held_descriptors = _HeldDescriptors()


class GrowingFile:
    """Each read opens the path afresh, as only that makes NFS ask its server. A failed read changes nothing."""

    def __init__(self, clock: Callable[[], float], *, follow: bool) -> None:
        self.offset = 0
        self.head = self.tail = b""  # the first and the last bytes that were read
        self.modified = 0.0  # as of the latest read, by the file server's clock
        self.has_moved = False  # the latest read was through the held descriptor, as the file has left its path
        self._clock = clock
        self._follow = follow
        self._held: int | None = None
        self._first_size = -1
        self._text = True
        self._hole: tuple[float, int] | None = None  # since when there has been one, and the file's size then

    def read(self, path: str, size: int) -> Chunk:
        """The next bytes. Raises Rewritten if the file at the path does not go on from those before."""
        try:
            fd = open_log(path)
        except FileNotFoundError:
            chunk = self._read_moved(None, size)
            if chunk and chunk.data:
                return chunk
            raise
        try:
            status = os.fstat(fd)
            chunk = self._read_moved(status, size)
            # While the new file is empty, the writer may still be using the one that was moved away.
            if chunk and (chunk.data or not status.st_size):
                return chunk
            data = os.pread(fd, size, self.offset) if status.st_size > self.offset else b""
            # Checked after the read, so that a rewrite between the two cannot go unseen.
            if not self._continues(fd):
                raise Rewritten
            chunk = self._accept(data, size, status)
            if self._should_hold(chunk):
                fd, self._held = self._held, fd
            else:
                self.close()
            return chunk
        finally:
            _close(fd)

    def continues_in(self, path: str) -> bool:
        """Whether another path holds what has been read so far, as after a rename or a copy."""
        fd = None
        try:
            fd = open_log(path)
            return self._continues(fd)
        except OSError:
            return False
        finally:
            _close(fd)

    def close(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            _close(held)
            _held_descriptors.release()

    def _should_hold(self, chunk: Chunk) -> bool:
        if not self._follow or chunk.age >= _HOLD_SECONDS:
            return False
        return self._held is not None or (bool(chunk.data) and _held_descriptors.acquire())

    def _read_moved(self, at_path: os.stat_result | None, size: int) -> Chunk | None:
        """What was written since the last poll to a file that has left the path. None if there is no such file."""
        self.has_moved = False
        if self._held is None:
            return None
        try:
            status = os.fstat(self._held)
            if at_path and os.path.samestat(status, at_path):
                return None
            data = os.pread(self._held, size, self.offset)
            if (data or status.st_nlink) and self._continues(self._held):
                chunk, self.has_moved = self._accept(data, size, status), True
                return Chunk(chunk.data, more=bool(chunk.data), offset=chunk.offset, share=chunk.share, age=chunk.age)
        except OSError:  # ESTALE: it is gone from the server
            pass
        self.close()
        return None

    def _continues(self, fd: int) -> bool:
        return (
            os.pread(fd, len(self.head), 0) == self.head
            and os.pread(fd, len(self.tail), self.offset - len(self.tail)) == self.tail
        )

    def _accept(self, data: bytes, size: int, status: os.stat_result) -> Chunk:
        if self._first_size < 0:
            self._first_size = status.st_size
        self.modified = status.st_mtime
        age = max(0.0, time.time() - status.st_mtime)
        if self.offset < FINGERPRINT_BYTES:
            beginning = self.head + data[:256]
            self._text = is_text(beginning) and not is_archive(beginning)
        full = len(data) == size
        if self._text and (hole := data.find(b"\0")) >= 0:
            # Nothing is gained by skipping a hole that nothing follows.
            data = data if full else data.rstrip(b"\0")
            if hole < len(data) and self._may_fill(self.offset + hole, status.st_size, age):
                data, full = data[:hole], False
        if self.offset < FINGERPRINT_BYTES:
            self.head = (self.head + data[:FINGERPRINT_BYTES])[:FINGERPRINT_BYTES]
        self.tail = (self.tail + data[-FINGERPRINT_BYTES:])[-FINGERPRINT_BYTES:]
        if self._text:
            self.tail = self.tail.rpartition(b"\0")[2]  # a hole that fills late is no rewrite
        self.offset += len(data)
        share = min(1.0, self.offset / max(status.st_size, 1))
        return Chunk(data, more=full, offset=self.offset, share=share, age=age)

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
