"""The logs that container runtimes keep, in which each line of the program's output is wrapped in a record."""

from __future__ import annotations

import json
import re

from msgspec.structs import replace

from ..series.patterns import lazy_regex
from .chunk import Chunk

# Docker's json-file driver. The text holds its own newline, unless the line goes on in the next record.
_DOCKER_START = lazy_regex(rb'\{"log": ?"')
_DOCKER_RECORD = lazy_regex(rb'^\{"log": ?(".*"), ?"stream": ?"std(?:out|err)".*\n', re.MULTILINE)
# Kubernetes's CRI format: a time, a stream, and F for a full line or P for a part of one.
_CRI_PREFIX = rb"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+]\d\d:\d\d) std(?:out|err) "
_CRI_START = lazy_regex(_CRI_PREFIX + rb"[FP]")
_CRI_RECORD = lazy_regex(rb"^" + _CRI_PREFIX + rb"(?:F ?|P ?(.*)\n)", re.MULTILINE)
# A file's first bytes, while they may yet prove to be either.
_UNDECIDED = lazy_regex(rb'[{"log: ]{0,8}|[-+\dT:.Z]{1,36}(?: [stdouer]{0,6} ?)?')
_LONGEST_RECORD = 1 << 20  # runtimes cut lines at 16 kB, which escapes can make six times as long


class Unwrapper:
    """Gives the program's own output from such a log, and any other log as it is."""

    def __init__(self) -> None:
        self._is_wrapped: bool | None = None
        self._unfinished = b""

    def unwrap(self, chunk: Chunk) -> Chunk:
        if self._is_wrapped is False:
            return chunk
        data, self._unfinished = self._unfinished + chunk.data, b""
        if self._is_wrapped is None:
            if _UNDECIDED.fullmatch(data) and not chunk.ended:
                self._unfinished = data
                return replace(chunk, data=b"")
            self._is_wrapped = is_wrapped(data)
            if not self._is_wrapped:
                return replace(chunk, data=data)
        end = data.rfind(b"\n") + 1
        if chunk.ended and end < len(data):
            data += b"\n"
        elif len(data) - end <= _LONGEST_RECORD:
            data, self._unfinished = data[:end], data[end:]
        text = _CRI_RECORD.sub(rb"\1", _DOCKER_RECORD.sub(_docker_text, data))
        return replace(chunk, data=text, offset=None)


def _docker_text(record: re.Match[bytes]) -> bytes:
    try:
        return json.loads(record[1].decode(errors="replace")).encode(errors="replace")
    except ValueError:  # two records run together, after a crash
        return record[0]


def is_wrapped(first_bytes: bytes) -> bool:
    return bool(_DOCKER_START.match(first_bytes) or _CRI_START.match(first_bytes))
