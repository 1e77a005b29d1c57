"""A glance at the beginning of a file, for gathering, which has no parser of its own."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

from ..series.errors import InputError
from ..sources.gather.evidence import FirstLosses, beginning, version
from ..sources.gather.runs import File

_BYTES = 1 << 16
_POINTS = 200


def first_losses(path: str) -> FirstLosses:
    return _first_losses(path, version(File.at(path), _BYTES))


@lru_cache(4096)
def _first_losses(path: str, _version: object) -> FirstLosses:
    from ..parsers import Parser  # which the first screen does not wait for

    parser, losses = Parser(path=path), []
    with suppress(InputError):  # reading the run will say why
        for batch in (*parser.feed(beginning(path, _BYTES)), *parser.finish()):
            if (points := batch.series.get("loss")) and not batch.cut_off:
                losses += zip(points.steps.tolist(), points.values.tolist(), strict=True)
    return tuple(losses[:_POINTS])
