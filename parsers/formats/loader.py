"""A framework's data file: only what the generic analyser cannot infer. docs/formats.md describes the keys."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, get_args

from msgspec import Struct, field
from msgspec.structs import fields

from ...series import EventKind, InputError
from ...series.patterns import lazy_regex
from ...series.roles import PHASES
from .. import keys
from ..plan import Timer
from ..signatures import Signature, read_toml

FOLDER = Path(__file__).parent

_TIMER = lazy_regex(rf"(?P<percent>% )?({'|'.join(PHASES)})(?: in ({'|'.join(PHASES)}))?(?: unless (.+))?")
_CHOICES = {"weight": ("strong", "normal", "weak"), "event": (None, *get_args(EventKind)), "unit": ("s", "ms", "us")}


class LineRule(Struct, frozen=True, eq=False, dict=True):
    """How to read one kind of line."""

    format: str
    has: str  # text that the line must hold
    match: str = ""  # and a pattern; its named groups are fields
    only: bool = False  # read nothing but those groups
    names: Mapping[str, str] = field(default_factory=dict)  # key -> what it means, or "" to drop it
    weight: str = "normal"
    validation: bool = False
    sticky: bool = False
    running_mean: bool = False  # its bar shows the mean of the epoch so far
    block: bool = False  # the line belongs to the step on the line above
    expects_loss: bool = False
    placeholder: bool = False  # ranks that do not know the loss print -1
    timers: Mapping[str, str] = field(default_factory=dict)
    last_timer: str = ""  # where the timers have a line each, the one that completes them
    unit: str = "s"
    event: EventKind | None = None

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.match)

    @cached_property
    def signature(self) -> Signature:
        return Signature((), event=self.event)

    @property
    def power(self) -> int:
        return keys.unit_power(self.unit) or 0

    def timer(self, key: str) -> Timer | None:
        match = _TIMER.fullmatch(self.timers.get(key, ""))
        return Timer(match[2], match[3], bool(match["percent"]), match[4]) if match else None


class Format(NamedTuple):
    """The rules of one framework, or of one table in a user's settings."""

    name: str
    rules: tuple[LineRule, ...]


@cache
def built_in() -> tuple[Format, ...]:
    formats = []
    for path in sorted(FOLDER.glob("*.toml")):
        rules = path.read_text(encoding="utf-8").partition("[[samples]]")[0]  # the samples are for the tests
        formats.append(_build(path.stem, read_toml(rules)))
    return tuple(formats)


def _build(name: str, table: Mapping[str, Any]) -> Format:
    return Format(name, tuple(LineRule(name, **rule) for rule in table.get("lines", ())))


def load_format(name: str, table: Mapping[str, Any]) -> Format:
    """A format from a user's settings, checked."""
    if unknown := set(table) - {"lines", "samples"}:
        raise InputError(f"formats.{name}: unknown key {min(unknown)!r}; rules go in [[formats.{name}.lines]]")
    rules = table.get("lines", [])
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise InputError(f"formats.{name}: write each rule as a [[formats.{name}.lines]] table")
    for rule in rules:
        if mistake := _mistake(rule):
            raise InputError(f"formats.{name}: {mistake}")
    return _build(name, table)


def _mistake(rule: Mapping[str, Any]) -> str | None:
    example = LineRule("", "", event="error")
    known = [entry.name for entry in fields(LineRule)][1:]
    if "has" not in rule:
        return "each rule needs `has`, some text that its lines hold"
    for key, value in rule.items():
        if key not in known:
            return f"unknown key {key!r}; the keys are {', '.join(known)}"
        kind = type(getattr(example, key))
        if not isinstance(value, kind) or (kind is dict and not all(isinstance(item, str) for item in value.values())):
            return f"`{key}` must be {({bool: 'true or false', str: 'a string', dict: 'a table of strings'})[kind]}"
        if key in _CHOICES and value not in _CHOICES[key]:
            return f"`{key}` must be one of {', '.join(filter(None, _CHOICES[key]))}"
    for name, timer in rule.get("timers", {}).items():
        if not _TIMER.fullmatch(timer):
            return f"timer {name!r} must be PHASE or 'PHASE in PHASE', of {', '.join(PHASES)}"
    try:
        re.compile(rule.get("match", ""))
    except re.error as error:
        return f"`match` is not a regular expression: {error}"
    return None
