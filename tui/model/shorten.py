"""How long names are cut down."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from ...series.patterns import lazy_regex
from ...series.roles import LAYER

_WORD_END = lazy_regex(r"(?<=[-_./ ])(?<!\de-)(?!(?<=\d\.)\d)")  # not within 3e-4 or 0.1
_FILLER = lazy_regex(r"\bmodel\.|\btransformer\.|\.weight$")
_EXTENSION = lazy_regex(r"\.(?:log|out|txt)$")
_PER_SECOND = lazy_regex(r"[ _]per[ _]sec(?:ond)?(?![a-z])")
_LONG_WORD = lazy_regex(r"([A-Za-z][a-z]{3})[a-z]{2,}")
# A remark in brackets, or a leading folder other than the one that tells evaluation from training.
_SPARE_PART = lazy_regex(r" \(.*\)$|^(?!val|eval|test)[^/ ]+/(?!s(?:ec)?\b)")


def _shared(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))))


def distinct_parts(names: Sequence[str]) -> list[str]:
    """Each name without the whole words that all of them begin and end with, as the runs of a sweep do."""
    words = [_WORD_END.split(_EXTENSION.sub("", name)) for name in names]
    head, tail = _shared(words), _shared([split[::-1] for split in words])
    parts = ("".join(split[head : len(split) - tail]).rstrip("-_. ") for split in words)
    return [part or name for part, name in zip(parts, names, strict=True)]


def shorten(name: str, width: int) -> str:
    """Drop what says least, and then cut from the middle, as long names differ at both ends. A layer's number stays."""
    if len(name) > width:
        name = _FILLER.sub("", name)
    if len(name) <= width or width < 5:
        return name
    if layer := LAYER.search(name):
        head = name[: layer.start()] + re.sub(r"\D+", "#", layer[0])
        if len(head) >= width:
            return "…" + head[1 - width :]
        name = head + name[layer.end() :]
        return name if len(name) <= width else name[: width - 1] + "…"
    head = (width - 1) // 2
    return f"{name[:head]}…{name[head + 1 - width :]}"


def file_names(paths: Sequence[str]) -> dict[str, str]:
    """Each path without the folders that all of them share."""
    shared = _shared([path.split("/")[:-1] for path in paths])
    return {path: "stdin" if path == "-" else path.split("/", shared)[-1] for path in paths}


def tail_of(path: str, width: int) -> str:
    """The end of a path, which says most."""
    return path if len(path) <= width else "…" + path[len(path) + 1 - max(width, 1) :]


def labels(names: Sequence[str], width: int) -> list[str]:
    """Names for a narrow list of series. Parts not needed to tell them apart go first, then the ends of words."""
    whole = [name if len(name) <= width else _PER_SECOND.sub("/s", name) for name in names]
    return [shorten(name if LAYER.search(name) else _label(name, whole, width), width) for name in whole]


def _label(name: str, names: Sequence[str], width: int) -> str:
    others = [other for other in names if other != name]
    while len(name) > width and (less := _SPARE_PART.sub("", name, count=1)) != name:
        if any(less in other for other in others):
            break
        name = less
    while len(name) > width and (less := _LONG_WORD.sub(r"\1", name, count=1)) != name:
        name = less
    return name
