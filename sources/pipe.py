"""Standard input and FIFOs: read once, in order."""

from __future__ import annotations

import os
import select
from contextlib import suppress

from .chunk import Chunk

_GRACE_MS = 5  # a pipe holds 64 kB, so a fast writer needs this long to show that it has more


class Pipe:
    """Waits a little for bytes, so that its reader needs no pause between reads."""

    def __init__(self, fd: int, *, reusable: bool, patience: float) -> None:
        """Takes over `fd`. A read waits `patience` seconds for bytes. A reusable pipe outlives its writers."""
        self._fd = fd
        self._reusable = reusable
        self._patience = patience
        self._poll = select.poll()
        self._poll.register(fd, select.POLLIN)
        self.waits = patience > 0  # so the next read may start at once

    def read(self, size: int) -> Chunk:
        parts, taken, timeout = [], 0, self._patience * 1000
        # A writer that trickles must not hold up what it has written so far.
        for _ in range(16):
            if taken >= size or not self._poll.poll(timeout):
                break
            with suppress(BlockingIOError):  # another reader was quicker
                part = os.read(self._fd, size - taken)
                if not part:
                    self.waits = False
                    return Chunk(b"".join(parts), ended=not self._reusable)
                parts.append(part)
                taken += len(part)
            timeout = _GRACE_MS
        self.waits = self._patience > 0
        return Chunk(b"".join(parts), more=taken >= size or bool(taken and self._poll.poll(0)))

    def close(self) -> None:
        os.close(self._fd)
