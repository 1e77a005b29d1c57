"""Pairs a job's standard output with its standard error, by their names."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from ...series.patterns import lazy_regex

_PAIRS = (("out", "err"), ("stdout", "stderr"), ("output", "error"), ("outputs", "errors"))
_STREAM = lazy_regex(r"(?<![a-z])(?:(?:std)?(?:out|err)|outputs?|errors?)(?![a-z])")
_PBS = lazy_regex(r"\.[oe]([0-9]*(?:\.(?:gz|bz2|xz|zst))?)\Z")


def streams(path: str, exists: Callable[[str], bool]) -> tuple[str, ...]:
    """A file with the other stream of its job, output first. Alone if no such file exists."""
    for pair in _possible_pairs(path, exists):
        if path in pair and all(name == path or exists(name) for name in pair):
            return pair
    return (path,)


def _possible_pairs(path: str, exists: Callable[[str], bool]) -> Iterator[tuple[str, ...]]:
    if match := _PBS.search(path):
        yield tuple(f"{path[: match.start()]}.{letter}{match[1]}" for letter in "oe")
    name_start = path.rfind(os.sep) + 1
    if words := list(_STREAM.finditer(path, name_start)):
        yield _respelled(path, words[-1].start())
    # out/441.out goes with err/441.err.
    yield _respelled(path, path.rfind(os.sep, 0, max(name_start - 1, 0)) + 1)
    stem = os.path.splitext(path)[0]
    if not exists(f"{stem}.out"):
        yield f"{stem}.log", f"{stem}.err"


def _respelled(path: str, start: int) -> tuple[str, ...]:
    """The path with every stream's name from `start` on as output, and as error. Empty if it has none."""

    def spelled(side: int) -> str:
        rest = _STREAM.sub(lambda word: next(pair[side] for pair in _PAIRS if word[0] in pair), path[start:])
        return path[:start] + rest

    return () if spelled(0) == spelled(1) else (spelled(0), spelled(1))
