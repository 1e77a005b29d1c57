"""Decide what one message is: a report of metrics, a header, or only a sentence or a setting."""

from __future__ import annotations

import re

from .. import keys
from ..plan import Counter, Reading
from .counters import LineCounters, find_place
from .message import Message, Named, is_validation, name_fields
from .metrics import find_metrics

__all__ = ["Message", "interpret"]

_CODE = re.compile(
    r"^\s*[#+](?![#+]+ ?(?i:epoch|step|iter))|\b(?:self|torch|args|np|F|nn)\.(?!float)\w"
    r"|\b(?:def|print|return|Namespace|dict|Adam\w?|SGD)\b ?\("
)
_ASSIGNED = re.compile(r"^\s\s|^\s*['\"-]| = |,$")

# How many words that belong to no key a line may have and still be a report of metrics, rather than a sentence.
_PROSE_WITH_COUNTER, _PROSE_WITHOUT, _PROSE_WITH_NO_MEASURE = 12, 4, 3
_NUMBERS_IN_A_HEADER = 8  # with more and no metric, its "1/2" is no step, but a part of something like NCCL's rings


def interpret(message: Message) -> Reading:
    named, prose = name_fields(message)
    place = find_place(message, named)
    items = [item for item in place.rest if item.meaning.role or not (item.meaning.setting or item.field.fraction)]
    reported = items if message.trusted else _reported(message, place, items, prose)
    if reported is None:
        return Reading()
    metrics = find_metrics(message, place, reported)
    if not metrics and (not place.counter or len(named) > _NUMBERS_IN_A_HEADER):
        return Reading()

    rule, counters = message.rule, place.counters
    roles = {metric.candidate.series for metric in metrics if metric.candidate}
    if "step_time" in roles or "loss" not in roles:  # the time of day is only wanted to derive a step time
        counters = {c: slot for c, slot in counters.items() if not Counter.HOUR <= c <= Counter.MILLISECOND}
    losses = [item for item in items if item.is_loss]
    phases = [item.validation for item in losses or named]
    validation = all(phases) if phases else is_validation(message.text, rule.validation)
    timers = [metric.name for metric in metrics if metric.timer]
    unplaced = not (place.counter or message.trusted)
    return Reading(
        metrics,
        tuple(sorted(counters.items())),
        place.counter,
        place.is_global,
        place.whole_epochs,
        validation,
        bar=message.bar,
        loose=rule.block or (unplaced and not losses),
        assigned=unplaced and bool(losses) and len(metrics) == 1 and bool(_ASSIGNED.search(message.text)),
        closed=message.table or "{" in message.text[:40],
        last_only=validation and place.batch_of_pass and Counter.TOTAL in counters and not place.is_global,
        ends_timers=rule.last_timer in timers if rule.last_timer else bool(timers),
        placeholder=rule.placeholder,
        lacks_loss=rule.expects_loss and not losses,
        step_rounding=10 ** counters[Counter.STEP].power
        if Counter.STEP in counters and counters[Counter.STEP].power
        else 0,
        format=rule.format,
    )


def _reported(message: Message, place: LineCounters, items: list[Named], prose: int) -> list[Named] | None:
    """The items that a line of no known form reports. None for source code, settings and sentences."""
    has_loss = any(item.is_loss for item in items)
    settings = sum(item.meaning.setting for item in place.rest)
    if _CODE.search(message.text[:400]) or settings > (4 + len(items) // 2 if has_loss and place.counter else 2):
        return None
    if prose > (_PROSE_WITH_COUNTER if place.counter else _PROSE_WITHOUT) + has_loss * len(items):
        return None
    if any(_is_measured(item.meaning) for item in items):
        return items
    if items and all(item.field.key.isupper() for item in items):  # "NGPU=8 STEPS=5000", from a job script
        return None
    if prose > (_PROSE_WITH_NO_MEASURE if place.counter else 0):
        return None
    # "sent 3 bytes" is prose, "tick 3  kimg 50.1  sec/tick 329" is a report
    named = [item for item in items if item.field.separator != " "]
    return items if place.counter and not prose and len(items) - len(named) > 1 else named


def _is_measured(meaning: keys.Meaning) -> bool:
    return bool(meaning.measure or meaning.role or meaning.phase)
