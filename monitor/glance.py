"""A glance at the beginning of a file, for gathering, which has no parser of its own."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

from ..series.errors import InputError
from ..sources.file import read_at
from ..sources.gather.evidence import FirstLosses
from ..sources.gather.runs import File

_BYTES = 1 << 16
_POINTS = 200


def first_losses(path: str) -> FirstLosses:
    file = File.at(path)
    return _first_losses(path, min(file.size, _BYTES), file.inode)


@lru_cache(4096)
def _first_losses(path: str, size: int, _inode: object) -> FirstLosses:
    from ..parsers import Parser  # which the first screen does not wait for

    parser, losses = Parser(path=path), []
    with suppress(OSError, InputError):  # reading the run will say why
        for batch in (*parser.feed(read_at(path, 0, size)), *parser.finish()):
            if (points := batch.series.get("loss")) and not batch.cut_off:
                losses += zip(points.steps.tolist(), points.values.tolist(), strict=True)
    return tuple(losses[:_POINTS])
