"""Settings in the one form that the rest of the program sees: flat, typed, bounded, and with secrets masked."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import islice

from ...series import Setting
from ...series.patterns import lazy_regex
from ...series.secrets import MASK, is_secret, mask_text

MOST_SETTINGS = 3000  # Megatron prints about 700, and verl 1,200
_DEEPEST = 8
_LONGEST_NAME, _LONGEST_VALUE, _LONGEST_LIST = 200, 400, 40
# YAML's aliases can make a small file stand for billions of values, so values are counted as they are visited.
_MOST_VISITED = 10 * MOST_SETTINGS

_WORDS: dict[str, Setting] = {"true": True, "false": False, "none": None, "null": None, "~": None}
_INTEGER = lazy_regex(r"[-+]?(?:0|[1-9]\d{0,17}|[1-9]\d{0,2}(?:(?:,\d{3}){1,5}|(?:_\d{3}){1,5}))")
_DECIMAL = lazy_regex(r"[-+]?(?:(?:\d{1,40}\.\d*|\.\d+)(?:[eE][-+]?\d{1,2})?|\d{1,3}[eE][-+]?\d{1,2})")


def typed(text: str) -> Setting:
    """What a value printed without quotes stands for."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text.replace(",", ""))
    return float(text) if _DECIMAL.fullmatch(text) else text


def flatten(tree: Mapping) -> dict[str, Setting]:
    """Nested names are joined by dots, and a list becomes its text."""
    visited = islice(_visit(tree, "", 0), _MOST_VISITED)
    return dict(islice(filter(None, visited), MOST_SETTINGS))


def _visit(tree: Mapping, prefix: str, depth: int) -> Iterator[tuple[str, Setting] | None]:
    for key, value in tree.items():
        name = mask_text(f"{prefix}{key}"[:_LONGEST_NAME])
        if is_secret(name, value):
            yield name, MASK
        elif isinstance(value, Mapping):
            yield None
            if depth < _DEEPEST:
                yield from _visit(value, f"{name}.", depth + 1)
        else:
            yield name, _setting(value)


def _setting(value: object) -> Setting:
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = value if isinstance(value, str) else "".join(islice(_pieces(value), 4 * _LONGEST_LIST))
    text = mask_text(text[: 10 * _LONGEST_VALUE])  # first, or a cut could leave half a secret unrecognised
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


def _pieces(value: object) -> Iterator[str]:
    """As `repr`, but lazily."""
    if isinstance(value, list | Mapping):
        yield "[" if isinstance(value, list) else "{"
        for index, item in enumerate(value):
            yield (", " if index else "") + ("" if isinstance(value, list) else f"{item!r}: ")
            yield from _pieces(item if isinstance(value, list) else value[item])
        yield "]" if isinstance(value, list) else "}"
    else:
        yield repr(value)[: 10 * _LONGEST_VALUE]
