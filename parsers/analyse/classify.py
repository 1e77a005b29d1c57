"""Decide what one message is: a report of metrics, a header, or only a sentence or a setting."""

from __future__ import annotations

import re

from ..plan import Counter, Metric, Reading, Slot
from .counters import LineCounters, find_counters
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
_TIME_OF_DAY = (Counter.HOUR, Counter.MINUTE, Counter.SECOND, Counter.MILLISECOND)


def interpret(message: Message) -> Reading:
    """What a message's numbers mean. The reading is empty if they are no metrics and no counters."""
    named, prose = name_fields(message)
    place = find_counters(message, named)
    items = [item for item in place.rest if item.meaning.role or not (item.meaning.setting or item.field.fraction)]
    if not message.trusted and _is_no_report(message, place, items, prose):
        return Reading()
    metrics = find_metrics(message, place, items if message.trusted else _reported(place, items, prose))
    if not metrics and (not place.counter or len(named) > _NUMBERS_IN_A_HEADER):
        return Reading()
    losses = [item for item in items if item.is_loss]
    return _reading(message, place, metrics, bool(losses), _is_of_validation(message, losses or named))


def _reading(
    message: Message, place: LineCounters, metrics: tuple[Metric, ...], has_loss: bool, validation: bool
) -> Reading:
    rule, counters = message.rule, _wanted_counters(place, metrics)
    timers = [metric.name for metric in metrics if metric.timer]
    unplaced = not (place.counter or message.trusted)
    step = counters.get(Counter.STEP)
    return Reading(
        metrics,
        tuple(sorted(counters.items())),
        place.counter,
        place.is_global,
        place.whole_epochs,
        validation,
        bar=message.bar,
        loose=rule.block or (unplaced and not has_loss),
        assigned=unplaced and has_loss and len(metrics) == 1 and bool(_ASSIGNED.search(message.text)),
        closed=message.table or "{" in message.text[:40],
        last_only=validation and place.batch_of_pass and Counter.TOTAL in counters and not place.is_global,
        ends_timers=rule.last_timer in timers if rule.last_timer else bool(timers),
        placeholder=rule.placeholder,
        lacks_loss=rule.expects_loss and not has_loss,
        step_rounding=10**step.power if step and step.power else 0,
        format=rule.format,
    )


def _wanted_counters(place: LineCounters, metrics: tuple[Metric, ...]) -> dict[Counter, Slot]:
    """Converting the time of day is dear, and it is only needed to derive the step time of a loss."""
    series = {metric.candidate.series for metric in metrics if metric.candidate}
    if "loss" in series and "step_time" not in series:
        return place.counters
    return {counter: slot for counter, slot in place.counters.items() if counter not in _TIME_OF_DAY}


def _is_of_validation(message: Message, items: list[Named]) -> bool:
    if items:
        return all(item.validation for item in items)
    return is_validation(message.text, message.rule.validation)


def _is_no_report(message: Message, place: LineCounters, items: list[Named], prose: int) -> bool:
    """Whether a line of no known form is source code, a dump of settings or a sentence."""
    has_loss = any(item.is_loss for item in items)
    most_settings = 4 + len(items) // 2 if has_loss and place.counter else 2
    if _CODE.search(message.text[:400]) or sum(item.meaning.setting for item in place.rest) > most_settings:
        return True
    most_prose = _PROSE_WITH_COUNTER if place.counter else _PROSE_WITHOUT
    if any(item.is_measured for item in items):
        return prose > most_prose + (len(items) if has_loss else 0)
    is_from_a_script = bool(items) and all(item.field.key.isupper() for item in items)  # "NGPU=8 STEPS=5000"
    return is_from_a_script or prose > (_PROSE_WITH_NO_MEASURE if place.counter else 0)


def _reported(place: LineCounters, items: list[Named], prose: int) -> list[Named]:
    """Where no name is a known metric, "sent 3 bytes" is prose, but "tick 3  kimg 50.1  sec/tick 329" a report."""
    if any(item.is_measured for item in items):
        return items
    punctuated = [item for item in items if item.field.separator != " "]
    return items if place.counter and not prose and len(items) - len(punctuated) > 1 else punctuated
