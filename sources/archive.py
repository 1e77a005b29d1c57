"""Compressed logs (gzip, bzip2, xz and zstd), unpacked a bounded chunk at a time as they arrive."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from ..series.errors import InputError
from ..series.patterns import lazy_regex
from .chunk import Chunk

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
# Real logs shrink 5 to 50 times, and gzip cannot exceed about 1,030. Small archives are harmless at any ratio.
MAX_RATIO = 300
FREE_BYTES = 64 << 20

BAD_CHECKSUM = "the archive's checksum is wrong, so some of its text may be too; copy it again"
BAD_END = "the archive's last bytes are damaged; copy it again"
FOREIGN_BYTES = "the archive is followed by bytes that are neither text nor another archive; they are not read"

# A decompressor that finds damage drops all the output of that call. So it is given little at a time, and the last
# bytes, which may be its trailer, one by one.
_SLICE_BYTES = 1 << 13
_NOT_TEXT = lazy_regex(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f\xf8-\xff]")  # in no UTF-8 text, colours and all
_SEPARATOR = b"\r"  # keeps the texts on its two sides apart without changing any line's number


class _Decompressor(Protocol):
    """What the standard library's decompressors have in common. Each reads one member of an archive."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class _GzipMember:
    """zlib with that interface. Like zcat, it gives all the text before any damage, and reads past a bad trailer."""

    def __init__(self) -> None:
        self.eof = self.bad_checksum = False
        self.needs_input = True
        self.unused_data = b""
        self._zlib = zlib.decompressobj(wbits=31)
        self._input = b""
        self._bytewise = False  # once damage is known to lie ahead
        self._to_skip: int | None = None  # what is left of a trailer that was found wrong

    def decompress(self, data: bytes, max_length: int) -> bytes:
        self._input += data
        if self._to_skip is not None:
            self.eof, self.unused_data = len(self._input) >= self._to_skip, self._input[self._to_skip :]
            self.needs_input = True
            return b""
        size = 1 if self._bytewise else len(self._input)
        before = self._zlib.copy()
        try:
            text = self._zlib.decompress(self._input[:size], max_length)
        except zlib.error as error:
            self._recover(error, before)
            return b""
        self._input = self._zlib.unconsumed_tail + self._input[size:]
        if self._zlib.eof:
            self.eof, self.unused_data = True, self._zlib.unused_data
        self.needs_input = not self._input and len(text) < max_length
        return text

    def _recover(self, error: zlib.error, before: zlib._Decompress) -> None:
        self.needs_input = False
        if not self._bytewise:
            self._zlib, self._bytewise = before, True
        elif str(error).endswith(("data check", "length check")):
            # zlib objects at the last byte of a field. The checksum is followed by the length, of four bytes.
            self.bad_checksum, self._to_skip = True, 5 if str(error).endswith("data check") else 1
        else:
            raise error


def _gzip() -> tuple[_Decompressor, type[Exception]]:
    return _GzipMember(), zlib.error


def _bzip2() -> tuple[_Decompressor, type[Exception]]:
    import bz2

    return bz2.BZ2Decompressor(), OSError


def _xz() -> tuple[_Decompressor, type[Exception]]:
    import lzma

    # `xz -9` needs 65 MB. A file can ask for 4 GB.
    return lzma.LZMADecompressor(memlimit=256 << 20), lzma.LZMAError


def _zstd() -> tuple[_Decompressor, type[Exception]]:
    try:
        from compression import zstd  # pyright: ignore[reportMissingImports]
    except ImportError:  # before Python 3.14
        from backports import zstd
    return zstd.ZstdDecompressor(), zstd.ZstdError


class _Compression(NamedTuple):
    """One kind of archive."""

    name: str
    magic: bytes
    trailer_bytes: int  # at the end of a member, which hold no text
    start: Callable[[], tuple[_Decompressor, type[Exception]]]  # a decompressor, and what it raises at damage


_COMPRESSIONS = (
    _Compression("gzip", b"\x1f\x8b", 0, _gzip),  # _GzipMember sees to its own trailer
    *(_Compression("bzip2", b"BZh%d" % level, 10, _bzip2) for level in range(1, 10)),
    _Compression("xz", b"\xfd7zXZ\0", 28, _xz),
    _Compression("zstd", b"\x28\xb5\x2f\xfd", 4, _zstd),
    _Compression("zstd", b"\x50\x2a\x4d\x18", 4, _zstd),  # a frame of metadata, with which pzstd begins
)


def is_archive(first_bytes: bytes) -> bool:
    """Whether a file is an archive or, where too few bytes have come, may be. `Archive` passes plain text through."""
    return bool(first_bytes) and any(kind.magic.startswith(first_bytes[: len(kind.magic)]) for kind in _COMPRESSIONS)


class Archive:
    """A series of compressed members, perhaps with plain text after them, as when Slurm appends its last words."""

    def __init__(self) -> None:
        self.damage: str | None = None  # that cost no text; worse damage is an InputError
        self._member: _Decompressor | None = None
        self._member_error: type[Exception] = zlib.error
        self._trailer_bytes = 0
        self._packed = Chunk()
        self._input, self._position = b"", 0
        self._undecided = b""  # too few bytes to tell a member's start from text
        self._line_is_open = self._given_up = False
        self._bytes_in = self._bytes_out = 0
        self._failure: str | None = None

    @property
    def wants_input(self) -> bool:
        has_output = self._member is not None and not self._member.needs_input
        return not (self._unread or has_output) or self._failure is not None

    @property
    def complete(self) -> bool:
        return self._member is None

    def feed(self, packed: Chunk) -> None:
        if not self._given_up:
            self._input, self._position, self._undecided = self._undecided + packed.data, 0, b""
        elif packed.data and self.damage == BAD_END:  # they were not the last bytes after all
            self._failure = "the archive is damaged; copy it again"
        self._packed = packed

    def read(self, size: int) -> Chunk:
        if self._failure:
            raise InputError(self._failure)
        parts, room = [], size
        while room and not self.wants_input:
            parts.append(self._unpack(self._member, room) if self._member else self._read_between_members(room))
            room -= len(parts[-1])
        self._bytes_out += size - room
        if self._bytes_out > max(FREE_BYTES, MAX_RATIO * self._bytes_in):
            self._failure = (
                f"stopped at {self._bytes_out >> 20} MB, as it unpacks to over {MAX_RATIO} times its size;"
                " if it is a real log, pipe it through zcat or the like"
            )
        packed, more = self._packed, bool(self._failure) or not self.wants_input
        return replace(
            packed, data=b"".join(parts), more=more or packed.more, ended=packed.ended and not more, offset=None
        )

    @property
    def _unread(self) -> int:
        return len(self._input) - self._position

    def _take(self, size: int) -> bytes:
        data = self._input[self._position : self._position + size]
        self._position += len(data)
        self._bytes_in += len(data)
        return data

    def _unpack(self, member: _Decompressor, room: int) -> bytes:
        size = max(1, min(_SLICE_BYTES, self._unread - self._trailer_bytes))
        in_trailer = 0 < self._unread <= self._trailer_bytes and not self._packed.more
        try:
            text = member.decompress(self._take(size) if member.needs_input else b"", room)
        except self._member_error as error:
            if in_trailer:
                self._give_up(BAD_END)
            else:
                self._failure = f"the archive is damaged ({str(error).rpartition(': ')[2].lower()}); copy it again"
            return b""
        if member.eof:
            self._member = None
            self._position -= len(member.unused_data)
            self._bytes_in -= len(member.unused_data)
            if isinstance(member, _GzipMember) and member.bad_checksum:
                self.damage = BAD_CHECKSUM
        self._line_is_open = not text.endswith(b"\n") if text else self._line_is_open
        return text

    def _read_between_members(self, room: int) -> bytes:
        """Start the next member, or else give a line of plain text."""
        start = self._input[self._position : self._position + _SLICE_BYTES]
        if kind := next((kind for kind in _COMPRESSIONS if start.startswith(kind.magic)), None):
            self._start_member(kind)
        elif start.startswith(b"\0"):  # padding
            self._take(len(start) - len(start.lstrip(b"\0")))
        elif is_archive(start) and not self._packed.ended:
            self._undecided = self._take(len(start))
        elif _NOT_TEXT.search(line := start[: start.find(b"\n") + 1 or None]):
            self._give_up(FOREIGN_BYTES)
        elif self._line_is_open:
            self._line_is_open = False
            return _SEPARATOR
        else:
            return self._take(min(room, len(line)))
        return b""

    def _start_member(self, kind: _Compression) -> None:
        try:
            self._member, self._member_error = kind.start()
            self._trailer_bytes = kind.trailer_bytes
        except ImportError:
            self._failure = f"this Python cannot read {kind.name}; pipe the file through `{kind.name} -dc`"

    def _give_up(self, damage: str) -> None:
        self.damage, self._given_up = damage, True
        self._member, self._position = None, len(self._input)
