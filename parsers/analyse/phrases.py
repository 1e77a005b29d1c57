"""Sentences in which a value is not next to its name: "loss at step 10: 0.5", "loss train 0.5 valid 0.7"."""

from __future__ import annotations

import re

from .. import keys
from .fields import Field

_UNIT_AFTER = re.compile(r"\s*(?:training |train )?(step|iteration|iter|update|epoch|batch)(?:e?s)?\b[\s,:]*")
_AT = re.compile(r"(.*\S) (?:at|after|on|for|in|@) (?:the )?(\w+)", re.IGNORECASE)
_BOTH_PHASES = re.compile(r"\b(train\w*) ?/ ?(val\w*|test|dev|eval)\b", re.IGNORECASE)
_HEADING = re.compile(r"\b(loss(?:es)?|acc(?:uracy)?)['\"]?:[\s{('\"]*$", re.IGNORECASE)  # "loss: train=0.5 val=0.7"
_PARTS = keys.PHASES | {"total"}
_NAMED_BEFORE = re.compile(r"""["'](?:name|tag|key|metric)["']: ["']([^"']+)["']""")


def _split(field: Field) -> list[Field]:
    """ "train/val loss: 0.5/0.7" is two fields, and {"name": "loss", "value": 0.5} is a loss."""
    if field.total and _BOTH_PHASES.search(field.key):
        single = field._replace(total=None, fraction=False)
        first, second = (_BOTH_PHASES.sub(phase, field.key) for phase in (r"\1", r"\2"))
        return [single._replace(key=first), single._replace(key=second, slot=field.total, before="")]
    if field.key == "value" and (name := _NAMED_BEFORE.search(field.before)):
        return [field._replace(key=name[1], before="")]
    if field.key.lower() in _PARTS and (heading := _HEADING.search(field.before[-40:])):
        return [field._replace(key=f"{heading[1]} {field.key}", before="")]
    return [field]


def rephrase(fields: list[Field], rest: str) -> list[Field]:
    """The same fields, each under the name that the sentence means."""
    fields = [part for field in fields for part in _split(field)]
    for index, field in enumerate(fields):
        following = fields[index + 1] if index + 1 < len(fields) else None
        counts = field.integer and field.key.lower().endswith("after")  # "after 10 steps"
        if counts and (unit := _UNIT_AFTER.match(following.before + following.key if following else rest)):
            field = fields[index] = field._replace(key=f"{field.key} {unit[1]}")
            if following and not following.before.strip() and _UNIT_AFTER.fullmatch(following.key):
                following = fields[index + 1] = following._replace(key="")
        if not following:
            break
        if not following.key and following.separator != " " and keys.meaning(field.key).counter:
            if (subject := _AT.fullmatch(field.key)) and keys.meaning(subject[1].partition(" (")[0]).measure:
                fields[index + 1] = following._replace(key=subject[1].partition(" (")[0])
        elif following.key.lower() in keys.VALIDATION and not following.integer:
            words = field.key.split()
            if len(words) > 1 and words[-1].lower() in keys.TRAIN:
                fields[index + 1] = following._replace(key=" ".join([*words[:-1], following.key]))
    return fields
