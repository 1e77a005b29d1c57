"""Takes a log out of whatever holds it: an archive, a container runtime's records, both or neither."""

from __future__ import annotations

from collections.abc import Callable

from .archive import Archive, is_archive
from .chunk import Chunk
from .container_logs import Unwrapper, is_wrapped


class Unpacker:
    """Tells by a file's first bytes how it is packed."""

    def __init__(self) -> None:
        self._archive: Archive | None = None
        self._unwrapper = Unwrapper()
        self._begun = False

    @property
    def damage(self) -> str | None:
        """Damage that cost no text. Worse damage is an InputError from `read`."""
        return self._archive.damage if self._archive else None

    @property
    def cut_short(self) -> bool:
        """Whether the bytes so far end in the middle of an archive."""
        return self._archive is not None and not self._archive.complete

    def read(self, read_packed: Callable[[int], Chunk], size: int) -> Chunk:
        """About `size` bytes of the log. Calls `read_packed` once at most."""
        return self._unwrapper.unwrap(self._decompress(read_packed, size))

    def _decompress(self, read_packed: Callable[[int], Chunk], size: int) -> Chunk:
        if self._archive is None or self._archive.wants_input:
            chunk = read_packed(size)
            if not self._begun:
                self._begun = bool(chunk.data)
                self._archive = Archive() if is_archive(chunk.data) else None
            if self._archive is None:
                return chunk
            self._archive.feed(chunk)
        return self._archive.read(size)


def is_packed(first_bytes: bytes) -> bool:
    """Whether a file can be read only from its beginning, through an `Unpacker`."""
    return is_archive(first_bytes) or is_wrapped(first_bytes)
