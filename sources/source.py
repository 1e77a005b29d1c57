"""One file or pipe, packed or not, as a series of chunks."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable

from msgspec.structs import replace

from ..series.errors import InputError
from .chunk import CHUNK_BYTES, Chunk, is_text, without_holes
from .file import FINGERPRINT_BYTES, GrowingFile, open_log
from .pipe import Pipe
from .unpacker import Unpacker

STDIN = "-"
CUT_SHORT = "the archive is cut short"


class MissingLog(InputError):
    """There is no such file, or not yet."""


class Source:
    """Tells files, pipes and archives apart when first read. Reading may block; all else returns at once."""

    def __init__(self, path: str, clock: Callable[[], float], *, follow: bool, patience: float) -> None:
        self.path = path  # may be changed between reads, if the file has moved
        self.text = True
        self.beginning = b""  # once unpacked
        self.delivered = 0  # bytes, once unpacked
        self.file = GrowingFile(clock, follow=follow)
        self._follow = follow
        self._patience = patience
        self._is_file = self._was_pipe = False
        self._pipe: Pipe | None = None
        self._unpacker = Unpacker()

    @property
    def is_pipe(self) -> bool:
        return self._was_pipe

    @property
    def waits(self) -> bool:
        """Whether a read waits for new bytes, so that there is no need to pause between reads."""
        return self._pipe is not None and self._pipe.waits

    @property
    def damage(self) -> str | None:
        """What is wrong with an archive that has been read to its end, though its text could be had."""
        return CUT_SHORT if self._unpacker.cut_short else self._unpacker.damage

    def read(self, size: int = CHUNK_BYTES) -> Chunk:
        """The next bytes, perhaps none. After an InputError it may be tried again."""
        try:
            chunk = self._unpacker.read(self._raw, size)
        except FileNotFoundError:
            raise MissingLog("no such file; check the path") from None
        except PermissionError:
            raise InputError("permission denied; ask its owner for read access") from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from None
        if len(self.beginning) < FINGERPRINT_BYTES:
            self.beginning = (self.beginning + chunk.data[:FINGERPRINT_BYTES])[:FINGERPRINT_BYTES]
            self.text = is_text(self.beginning)
        if self.text:
            chunk = replace(chunk, data=without_holes(chunk.data))
        self.delivered += len(chunk.data)
        return chunk

    def close(self) -> None:
        self.file.close()
        pipe, self._pipe = self._pipe, None
        if pipe:
            pipe.close()

    def _raw(self, size: int) -> Chunk:
        if not (self._pipe or self._is_file):
            self._open()
            self._was_pipe = self._pipe is not None
        if self._pipe is None:
            chunk = self.file.read(self.path, size)
            return chunk if self._follow or chunk.more else replace(chunk, ended=True)
        return self._pipe.read(size)

    def _open(self) -> None:
        if self.path == STDIN:
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("nothing is piped in; try: tail -n +1 -f job.out | spiketail -")
            self._pipe = Pipe(os.dup(sys.stdin.fileno()), reusable=False, patience=self._patience)
            return
        mode = os.stat(self.path).st_mode
        if stat.S_ISFIFO(mode):
            # A shell's <(command) has one writer only.
            reusable = self._follow and not self.path.startswith(("/dev/", "/proc/"))
            self._pipe = Pipe(open_log(self.path), reusable=reusable, patience=self._patience)
        elif stat.S_ISREG(mode):
            self._is_file = True
        else:
            raise InputError("is not a file or a pipe; name a log")
