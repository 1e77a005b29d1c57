"""Reads what Python prints for a dict, a Namespace or a dataclass, and JSON.

`ast` would refuse most of it: real dumps hold `<Mode.FAST: 1>`, unquoted paths and empty values.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...series.patterns import lazy_regex
from .values import typed

_QUOTED = r"'(?:[^'\\\n]|\\.)*'" + r'|"(?:[^"\\\n]|\\.)*"'
# A quote opens a string only where a value can begin, and not in "it's".
_STRUCTURE = lazy_regex(rf"(?<!\w)(?:{_QUOTED})|<[A-Za-z][^<>\n]{{0,200}}>|[,()\[\]{{}}]")
_STRING = lazy_regex(_QUOTED)
_ITEM = lazy_regex(
    rf"\s*(?:(?P<name>[A-Za-z_][\w.-]*) ?=|(?P<quoted>{_QUOTED}|\d+)\s*:)\s*(?P<value>.*)",
    re.DOTALL,
)
_CONTAINER = lazy_regex(r"(?:[A-Za-z_][\w.]* ?)?\((?P<arguments>.*)\)|\{(?P<items>.*)\}", re.DOTALL)
_ENUM = lazy_regex(r"<\w+\.\w+: (.*)>")
_DEEPEST = 8


def depth_change(text: str) -> int:
    """How many more brackets the text opens than it closes."""
    marks = _STRUCTURE.findall(text)
    return sum(map(marks.count, "([{")) - sum(map(marks.count, ")]}"))


def read_items(text: str, depth: int = 0) -> dict[str, object]:
    """The named values of `a=1, b=2` or `'a': 1, 'b': 2`, up to a closing bracket that was never opened."""
    items = filter(None, map(_ITEM.fullmatch, _split(text)))
    return {item["name"] or item["quoted"].strip("'\""): read_value(item["value"], depth + 1) for item in items}


def read_value(text: str, depth: int = 0) -> object:
    text = text.strip()
    if _STRING.fullmatch(text):
        return re.sub(r"""\\(['"\\])""", r"\1", text[1:-1])
    if enum := _ENUM.fullmatch(text):
        return read_value(enum[1], depth + 1) if depth < _DEEPEST else text
    if (container := _CONTAINER.fullmatch(text)) and depth < _DEEPEST:
        inside = container["arguments"] or container["items"] or ""
        if items := read_items(inside, depth):
            return items
        if text[0] not in "({" and (_STRING.fullmatch(inside) or inside.startswith("{")):
            return read_value(inside, depth + 1)  # PosixPath('out'), ConfigDict({...})
    return typed(" ".join(text.split()))


def _split(text: str) -> Iterator[str]:
    start = depth = 0
    for mark in _STRUCTURE.finditer(text):
        if mark[0] in "([{":
            depth += 1
        elif mark[0] in ")]}":
            depth -= 1
        if depth < 0 or (depth == 0 and mark[0] == ","):
            yield text[start : mark.start()]
            start = mark.end()
        if depth < 0:
            return
    yield text[start:]
