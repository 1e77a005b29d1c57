"""One log, followed from each of its files to the next, and through rotation, trimming and rewriting."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from contextlib import closing, suppress
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from ..series.errors import InputError
from . import rewrite
from .chunk import CHUNK_BYTES, Chunk, is_text
from .file import FINGERPRINT_BYTES, Rewritten, read_at, size_of
from .gather.runs import File, LogSpec
from .rotation import live_name, older_parts
from .source import MissingLog, Source
from .unpacker import is_packed

# A copy or a save is over within moments. A file that stays shorter than it was has been started afresh.
REWRITE_SECONDS = 2.0


class FileChange(Enum):
    """What happened to a log before a chunk."""

    NEXT_PART = auto()  # it goes on in another file, or in the same one from its start
    EMPTIED = auto()  # it was truncated, and has stayed empty
    NEW_LAUNCH = auto()  # another process has begun it afresh
    NEW_VERSION = auto()  # a table or document was saved again, so it may repeat its history


class Piece(NamedTuple):
    """What one read of a log gives."""

    chunk: Chunk
    change: FileChange | None = None
    seen: bool = False  # this text was read before, elsewhere in the file


class LogReader:
    """Reading may block; all else returns at once."""

    def __init__(self, spec: LogSpec, new_source: Callable[[str], Source], clock: Callable[[], float]) -> None:
        self.spec = spec
        self.source = new_source(spec.parts[0])
        self.earlier: list[str] = []  # where the parts before the present one are now, as far as they still exist
        self.damaged: dict[str, str] = {}  # what is wrong with each of those, by path
        self._later = list(spec.parts[1:])
        self._new_source = new_source
        self._clock = clock
        self._earlier_bytes = 0
        self._change: FileChange | None = None  # to be told with the next chunk
        self._seen_until = 0  # an offset in a trimmed file
        self._dropped_until = 0  # likewise, in the unpacked text of a part that was packed before its end was read
        self._short_since: float | None = None
        self._emptied = False
        self._searched: File | None = None  # the rewritten file, as it was when its folder was last listed
        self._sought = False  # in vain, among the older parts: a folder is not listed at every poll for a lost file

    @property
    def closed_bytes(self) -> int:
        """How much has been read of the files that should grow no more."""
        return self._earlier_bytes + (self.source.file.offset if self._later else 0)

    @property
    def is_at_last_part(self) -> bool:
        return not (self._later or self._change)

    @property
    def is_between_files(self) -> bool:
        """Whether `source` is already the next one, though its first piece is yet to come."""
        return self._change is not None

    def aim(self, spec: LogSpec) -> None:
        """Take note of a part that has been added, or of a document that has moved. Rotation needs no notice."""
        live, self.spec = self.spec.path, spec
        self._sought &= live == spec.path  # its older parts may be in the new folder
        if live in spec.parts:
            self._later += spec.parts[spec.parts.index(live) + 1 :]
        elif self._later:  # an older part is being read, and has moved with the folder
            self.source.path = _moved_with(self.source.path, live, spec.path)
            self._later = [*(_moved_with(part, live, spec.path) for part in self._later[:-1]), spec.path]
        else:
            self.source.path = spec.path

    def read(self, size: int = CHUNK_BYTES, *, relaunched: bool = False) -> Piece:
        """The next bytes, perhaps none. After an InputError it may be tried again.

        `relaunched` says that another of the run's logs has just been begun afresh, so a shorter file is no copy.
        """
        if relaunched:
            self._short_since = -math.inf
        try:
            if self._emptied:  # whatever it holds now is new, even if it is the same again
                raise Rewritten
            piece = self._read_part(size)
        except (Rewritten, MissingLog) as error:
            return self._recover(error)
        except InputError as error:
            failed = self.source.path
            if not self._next_part():
                raise
            self.damaged[failed] = str(error)
            return Piece(Chunk(more=True))
        self._short_since = None
        self._sought = self.source.file.has_moved and (self._sought or not self._follow_rotation())
        if piece.chunk.more or not any(map(size_of, self._later)):
            return piece
        if not (piece.chunk.data or piece.change):  # so that `source` is still this piece's own
            self._next_part()
        return piece._replace(chunk=replace(piece.chunk, more=True, ended=False))

    def close(self) -> None:
        self.source.close()

    def _read_part(self, size: int) -> Piece:
        unseen_in = self._seen_until - self.source.file.offset
        chunk = self.source.read(min(size, unseen_in) if unseen_in > 0 else size)
        if (repeated := self._dropped_until - (self.source.delivered - len(chunk.data))) > 0:
            chunk = replace(chunk, data=chunk.data[repeated:])
        change, self._change = self._change, None
        return Piece(chunk, change, seen=unseen_in > 0)

    def _open(self, path: str, change: FileChange | None) -> None:
        self._earlier_bytes += self.source.file.offset
        self.source.close()
        self.source, self._change = self._new_source(path), change
        self._seen_until = self._dropped_until = 0
        self._short_since, self._emptied = None, False

    def _next_part(self) -> bool:
        """Go on to the next file that holds anything. Until there is one, the writer may still use this one."""
        if not any(map(size_of, self._later)):
            return False
        if live_name(self.source.path) == self.spec.path:
            self._place_among(older_parts(self.spec.path))  # there may have been another rotation since
        while len(self._later) > 1 and not size_of(self._later[0]):
            del self._later[0]
        if self.source.damage:
            self.damaged[self.source.path] = self.source.damage
        self.earlier.append(self.source.path)
        self._open(self._later.pop(0), FileChange.NEXT_PART)
        return True

    def _place_among(self, parts: list[str]) -> None:
        if self.source.path in parts:
            at = parts.index(self.source.path)
            self.earlier, self._later = parts[:at], [*parts[at + 1 :], self.spec.path]

    def _recover(self, error: InputError) -> Piece:
        """The file is gone or different. Find where its text went, or else work out what took its place."""
        missing = isinstance(error, MissingLog)
        if not (self._emptied or (missing and self._sought)) and self._follow_rotation():
            return Piece(Chunk(more=True))
        self._sought = True
        if self._later:
            if not self._next_part() and missing:
                raise error
            return Piece(Chunk(more=self._change is not None))
        if missing:
            raise error
        try:
            return self._after_rewrite()
        except FileNotFoundError:
            raise MissingLog("no such file; check the path") from None
        except OSError as failure:
            raise InputError(f"cannot be read: {failure.strerror or failure}") from None

    def _follow_rotation(self) -> bool:
        """Look among the log's older parts for the one that was being read."""
        if not self.source.delivered:
            return False
        parts = older_parts(self.spec.path)
        for path in reversed(parts):
            # An earlier launch with the same seed may have printed the same. gzip keeps times only to the second.
            if File.at(path).modified < math.floor(self.source.file.modified):
                return False
            if self.source.file.continues_in(path):
                self.source.path = path
            elif self._is_packed_copy(path):
                delivered = max(self.source.delivered, self._dropped_until)
                self._open(path, None)
                self._dropped_until = delivered
            else:
                continue
            self._place_among(parts)
            return True
        return False

    def _is_packed_copy(self, path: str) -> bool:
        with suppress(OSError):
            if path != self.source.path and is_packed(read_at(path, 0, FINGERPRINT_BYTES)):
                return self._unpacked_beginning(path).startswith(self.source.beginning)
        return False

    def _unpacked_beginning(self, path: str) -> bytes:
        with closing(self._new_source(path)) as other, suppress(InputError):
            while other.read(CHUNK_BYTES).more and len(other.beginning) < FINGERPRINT_BYTES:
                pass
        return other.beginning

    def _unread_parts(self) -> list[str]:
        """The parts that were written since the last read: a rewritten file may be rotated before its next poll."""
        live = File.at(self.source.path)
        if live == self._searched:  # an error log may stay empty for days, and its folder is not listed at every poll
            return []
        self._searched = live
        newest_first = reversed(older_parts(self.spec.path))
        unread = list(takewhile(lambda path: File.at(path).modified > self.source.file.modified, newest_first))
        return [path for path in reversed(unread) if self._unpacked_beginning(path)]

    def _after_rewrite(self) -> Piece:
        if rotated := self._unread_parts():
            path, head, self._later = rotated[0], self._unpacked_beginning(rotated[0]), [*rotated[1:], self.spec.path]
            self._short_since = -math.inf  # a part that has been rotated away is complete
        else:
            path, head = self.source.path, read_at(self.source.path, 0, FINGERPRINT_BYTES)
        old, size = self.source.file, size_of(path)
        is_rows = is_text(head) and not is_packed(head) and not path.endswith(".json")
        has_a_line = len(head) == FINGERPRINT_BYTES or any(end in head.lstrip() for end in (b"\n", b"\r"))
        if self._short_since is None:
            self._short_since = self._clock()
        waited = self._clock() - self._short_since >= REWRITE_SECONDS
        shrunk, is_table = size < old.offset, self.spec.holds != "text"
        # It may be in the middle of a copy or a save.
        unfinished = (shrunk and (is_table or rewrite.begins_alike(old, head))) or (is_rows and not has_a_line)
        if unfinished and not waited:
            return Piece(Chunk())
        if not size:
            change = None if self._emptied or is_table else FileChange.EMPTIED
            self._emptied = True
            return Piece(Chunk(), change)
        is_saved_anew = is_table and not shrunk and rewrite.begins_alike(old, head)  # an earlier row may differ
        if is_rows and not (self._emptied or is_saved_anew) and (end := rewrite.end_of_old_text(old, path)):
            self._open(path, FileChange.NEXT_PART)
            self._seen_until = end
        elif is_rows and self.source.text and rewrite.begins_mid_run(old, head, is_table=is_table):
            self._open(path, FileChange.NEXT_PART)
        elif is_rows and (shrunk or not is_table):
            self._open(path, FileChange.NEW_LAUNCH)
        else:
            self._open(path, FileChange.NEW_VERSION)
        self.earlier = []
        return Piece(Chunk(more=True))


def _moved_with(part: str, old: str, new: str) -> str:
    """Where a part is, now that the log has gone from `old` to `new`."""
    folder, name = os.path.split(part)
    return os.path.join(os.path.dirname(new), name) if folder == os.path.dirname(old) else part
