"""One message's fields, each with its meaning and its phase: training or validation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ...series.roles import is_loss
from .. import keys
from ..formats.loader import LineRule
from ..plan import Counter, Slot
from .fields import Field

_PHASE_WORD = re.compile(r"(?<![\w./-])[A-Za-z]+(?![\w./=-])")
_DECLARED_PHASE = re.compile(
    rf"""(?:mode|phase|split|stage|event|type|kind)["']?\s*[:=]\s*["']?({"|".join(sorted(keys.PHASES))})(?![a-z])""",
    re.IGNORECASE,
)
_PROSE_WORD = re.compile(r"[^\W\d_]{2,}")
_COMPOSER_PREFIX = re.compile(r"^(?:Train|Eval) (?=\S*/)")
_BEST = frozenset({"best", "final", "lowest", "initial", "previous", "prev"})


class Message(NamedTuple):
    fields: list[Field]
    rule: LineRule
    text: str = ""
    rest: str = ""  # after the last field
    counters: Mapping[Counter, Slot] = {}  # from prefixes and bars
    bar: bool = False
    table: bool = False

    @property
    def trusted(self) -> bool:
        """Whether its form alone shows that it is a report, and no sentence or setting."""
        return self.rule.format != "generic" or self.table or self.bar


class Named(NamedTuple):
    field: Field  # under the key that its rule gives it
    name: str  # as printed
    meaning: keys.Meaning
    validation: bool

    @property
    def is_loss(self) -> bool:
        return self.meaning.role == "loss" or is_loss(self.field.key)

    @property
    def is_measured(self) -> bool:
        """Whether its name is surely that of a metric."""
        return bool(self.meaning.measure or self.meaning.role or self.meaning.phase)


def is_validation(text: str, otherwise: bool) -> bool:
    """Whether the last word in `text` that names a phase names validation."""
    validation = otherwise
    for word in map(str.lower, _PHASE_WORD.findall(text)):
        validation = word in keys.VALIDATION or (validation and word not in keys.TRAIN)
    return validation


def name_fields(message: Message) -> tuple[list[Named], int]:
    """The fields that are worth keeping, and the number of words that belong to none."""
    rule = message.rule
    declared = _DECLARED_PHASE.search(message.text)
    validation = is_validation(declared[1] if declared else message.text if message.bar else "", rule.validation)
    named: list[Named] = []
    prose = len(_PROSE_WORD.findall(message.rest))
    for field in message.fields:
        if not declared:
            validation = is_validation(f"{field.before} {field.key}", validation)
        prose += len(_PROSE_WORD.findall(field.before))
        name = _COMPOSER_PREFIX.sub("", field.key)
        alias = rule.names.get(name, name)
        meaning = keys.Meaning() if name in rule.timers or rule.unit != "s" else keys.meaning(alias)
        is_known = meaning.counter or name in rule.names or rule.timers
        if field.separator == " " and not is_known and _is_a_phrase(name, meaning):
            prose += len(name.split())
        elif not ((name and not alias) or (meaning.role and _is_a_record(field))):
            phase = validation if meaning.validation is None else meaning.validation
            named.append(Named(field._replace(key=alias), name, meaning, phase))
    return named, prose


def _is_a_phrase(name: str, meaning: keys.Meaning) -> bool:
    """ "train loss 0.5" names its number; "the loss fell by 0.5" does not."""
    words = name.split()
    if not words or meaning.role in ("lr", "step_time", "grad_norm") or keys.meaning(words[-1]).measure:
        return False
    if meaning.role == "loss" and words[-1].lower() in keys.PHASES:
        return False
    return len(words) > 1 or is_loss(name)


def _is_a_record(field: Field) -> bool:
    """As in "best: loss 0.5"."""
    return not _BEST.isdisjoint(keys.words(field.before[-24:])[-1:])
