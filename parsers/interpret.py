"""Decide what the fields of one message are: counters, metrics, settings or nothing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..series.names import CANONICAL, is_loss
from . import keys
from .fields import Field
from .format import Rule
from .plan import Claim, Counter, Metric, Reading, Slot, Timer

_PHASE_WORD = re.compile(r"(?<![\w./-])[A-Za-z]+(?![\w./=-])")
_DECLARED_PHASE = re.compile(r"""\b(?:mode|phase|split|stage)["']?\s*[:=]\s*["']?([a-z]+)""", re.IGNORECASE)
_PROSE_WORD = re.compile(r"[^\W\d_]{2,}")
_CODE = re.compile(
    r"^\s*[#+]|\b(?:self|torch|args|np|F|nn)\.(?!float)\w|\b(?:def|print|return|Namespace|dict|Adam\w?|SGD)\b ?\("
)
_ASSIGNED = re.compile(r"^\s\s|^\s*['\"-]| = |,$")
_COMPOSER_PREFIX = re.compile(r"^(?:Train|Eval) (?=\S*/)")
_BEST = frozenset({"best", "final", "lowest", "initial", "previous", "prev"})
_WEIGHTS = {"strong": 2, "normal": 0, "weak": -2}
_COUNTERS = {"skipped steps": Counter.SKIPPED, "nan steps": Counter.NAN_STEPS}

# How many words that belong to no key a line may have and still be a report of metrics, rather than a sentence.
_PROSE_WITH_COUNTER, _PROSE_WITHOUT = 12, 4


class Message(NamedTuple):
    fields: list[Field]
    rule: Rule
    text: str = ""
    rest: str = ""  # after the last field
    counters: Mapping[Counter, Slot] = {}  # from prefixes and bars
    bar: bool = False
    table: bool = False


class _Named(NamedTuple):
    field: Field
    name: str
    meaning: keys.Meaning
    validation: bool


def _phase(text: str, validation: bool) -> bool:
    """Whether the last word in `text` that names a phase names validation."""
    for word in map(str.lower, _PHASE_WORD.findall(text)):
        validation = word in keys.VALIDATION or (validation and word not in keys.TRAIN)
    return validation


def _name_fields(message: Message) -> tuple[list[_Named], int]:
    """The fields with their meanings and phases, and the number of words that are left over."""
    rule = message.rule
    declared = _DECLARED_PHASE.search(message.text)
    validation = _phase(declared[1] if declared else message.text if message.bar else "", rule.validation)
    named: list[_Named] = []
    prose = len(_PROSE_WORD.findall(message.rest))
    for field in message.fields:
        if not declared:
            validation = _phase(f"{field.before} {field.key}", validation)
        prose += len(_PROSE_WORD.findall(field.before))
        name = _COMPOSER_PREFIX.sub("", field.key)
        alias = rule.names.get(name, name)
        meaning = keys.Meaning() if name in rule.timers or rule.unit != "s" else keys.meaning(alias)
        if field.separator == " " and not meaning.counter and name not in rule.names and not rule.timers:
            words = name.split()
            ends_well = meaning.role in ("lr", "step_time") or (words and keys.meaning(words[-1]).measure)
            ends_well = ends_well or (meaning.role == "loss" and words[-1].lower() in keys.TRAIN | keys.VALIDATION)
            if not ends_well and (len(words) > 1 or is_loss(name)):
                prose += len(words)
                continue
        if name and not alias:
            continue
        if meaning.role and not _BEST.isdisjoint(keys.words(field.before[-24:])[-1:]):
            continue
        own = meaning.validation
        named.append(_Named(field._replace(key=alias), name, meaning, validation if own is None else own))
    return named, prose


class _Place(NamedTuple):
    """A message's counters, and the fields that remain."""

    counters: dict[Counter, Slot]
    clock: str
    is_global: bool
    whole_epochs: bool
    batch_of_pass: bool
    rest: list[_Named]


def _are_epoch_and_batch(first: Field, second: Field) -> bool:
    """As in "Train: 3 [ 50/1251]" and "[3, 2000]"."""
    plain = first.integer and second.integer and not (first.unit or second.unit or second.key)
    return plain and (second.fraction or (first.before.strip() == "[" and second.before.strip() == ","))


def _place(message: Message, named: list[_Named]) -> _Place:
    counters = dict(message.counters)
    steps: list[_Named] = []
    fractions: list[Field] = []
    epoch: Field | None = None
    rest: list[_Named] = []
    for index, item in enumerate(named):
        field, kind = item.field, item.meaning.counter
        bare = all(word in keys.TRAIN or word in keys.VALIDATION for word in keys.words(field.key))
        follows = named[index + 1].field if index + 1 < len(named) else None
        if field.key in _COUNTERS:
            counters[_COUNTERS[field.key]] = field.slot
        elif field.slot.word and kind:
            continue
        elif kind == "step" and not field.unit and (field.whole or item.meaning.order == 0 or message.table):
            steps.append(item)
        elif kind == "epoch" and not field.unit:
            epoch = epoch or field
        elif kind in ("total", "rank"):
            counters.setdefault(Counter.TOTAL if kind == "total" else Counter.RANK, field.slot)
        elif bare and field.fraction and field.integer and not field.unit:
            fractions.append(field)
        elif bare and index == 0 and follows and _are_epoch_and_batch(field, follows):
            epoch = field
            fractions += [] if follows.fraction else [follows]
        else:
            if kind == "rate" or (not field.key and field.unit in ("it/s", "steps/s", "step/s")):
                counters.setdefault(Counter.RATE, field.slot)
            rest.append(item)

    if not epoch and fractions and (len(fractions) > 1 or message.bar):
        epoch = fractions.pop(0)
    best = min(steps, key=lambda item: item.meaning.order, default=None)
    if best and best.meaning.order and (message.bar or (fractions and best.field.key.lower().endswith("s"))):
        best = None  # the bar counts; "Steps: 66" beside "[3/66]" is the length of the epoch
    step = best.field if best else fractions[0] if fractions and not message.bar else None
    if step:
        counters[Counter.STEP] = step.slot._replace(signed=False)
        if message.bar:
            counters.pop(Counter.TOTAL, None)
        if step.total:
            counters[Counter.TOTAL] = step.total
    if epoch:
        counters[Counter.EPOCH] = epoch.slot._replace(signed=False)
        if epoch.total:
            counters[Counter.EPOCHS] = epoch.total

    clock = ""
    if Counter.STEP in counters:
        clock = keys.words(best.field.key)[-1] if best else "bar" if message.bar else "batch"
        clock += (" of" if best and best.field.fraction else "") + (" in epoch" if best and fractions else "")
    elif epoch:
        clock = "epoch"
    rest += [item for item in steps if item is not best]
    is_global = bool(best and best.meaning.order == 0)
    batch_of_pass = bool(fractions or message.bar or (best and best.meaning.order == 3 and best.field.fraction))
    return _Place(counters, clock, is_global, bool(epoch and epoch.integer), batch_of_pass, rest)


def _metric(item: _Named, message: Message, place: _Place, sole_loss: bool, on_training_line: bool) -> Metric | None:
    field, meaning, rule = item.field, item.meaning, message.rule
    name, slot, role, strength = item.name, field.slot, meaning.role, meaning.strength
    unit, _, per = field.unit.partition("/")
    power = keys.unit_power(unit) if unit else meaning.power

    if not name:
        if not per:
            return None
        name = field.unit
        role, strength = keys.meaning(name).role, keys.QUALIFIED
    if timer := rule.timer(item.name) or (meaning.phase and not item.validation and Timer(meaning.phase)):
        power = 0 if timer.percent else rule.power if rule.timers else power or 0
        return Metric(name, slot._replace(power=slot.power + power), timer=timer)
    if rule.unit != "s":
        return None

    if role == "loss":
        if strength == keys.COMPONENT and not sole_loss:
            role = None
        elif item.validation:
            role = "val_loss"
            if place.batch_of_pass and meaning.validation is None:  # a bare "loss" on a line of the validation loop
                role, slot = (role, field.mean) if field.mean else (None, slot)
    elif role == "step_time":
        if (
            (item.validation and not on_training_line)
            or (place.clock == "epoch" and field.key.lower() == "time")
            or (unit and power is None)
        ):
            role = None
        else:
            slot = slot._replace(power=slot.power + (power or 0))
    elif item.validation and meaning.validation:
        role = None

    if item.validation and not meaning.validation and role in (None, "val_loss") and "val" not in name.lower():
        name = f"val_{name}"
    if name.lower() in CANONICAL:
        name = f"{name} ({place.clock or 'no step'})"
    claim = None
    if field.key in ("new loss scale", "attempted loss scale"):
        claim = Claim("loss_scale", 0, keys.SHARED, "", "")
    elif role:
        doubtful = role == "step_time" and field.key.lower() == "time"
        clock = place.clock + (" redrawn" if message.bar else "")
        stand_in = strength <= keys.COMPONENT or "test" in name.lower()
        claim = Claim(role, _WEIGHTS[rule.weight] - stand_in, strength, field.key.lower(), clock, doubtful)
    carried = (item.validation and message.bar and Counter.RATE in place.counters) or Counter.PACE in place.counters
    sticky = (item.validation and (rule.sticky or carried)) or (rule.sticky and message.bar and role != "lr")
    return Metric(name, slot, claim, sticky=sticky, opening=field.key == "attempted loss scale")


def interpret(message: Message) -> Reading:
    named, prose = _name_fields(message)
    place = _place(message, named)
    rule, counters = message.rule, place.counters
    items = [item for item in place.rest if (not item.meaning.setting and not item.field.fraction) or item.meaning.role]
    losses = [item for item in items if is_loss(item.field.key) or item.meaning.role == "loss"]
    measured = any(item.meaning.measure or item.meaning.role or item.meaning.phase for item in items)
    settings = sum(item.meaning.setting for item in place.rest)

    trusted = rule.format != "generic" or message.table or message.bar
    if not trusted:
        if _CODE.search(message.text[:400]) or settings > 2 + 2 * bool(losses and place.clock):
            return Reading()
        if prose > (_PROSE_WITH_COUNTER if place.clock else _PROSE_WITHOUT) + (len(items) if losses else 0):
            return Reading()
        if not measured:  # "sent 3 bytes" is prose, "tick 3  kimg 50.1  sec/tick 329" is a report
            spaced = [item for item in items if item.field.separator == " "]
            items = items if place.clock and not prose and len(spaced) > 1 else [i for i in items if i.field.separator != " "]
            if prose > (3 if place.clock else 0):
                return Reading()

    training_losses = sum(not item.validation for item in losses)
    metrics: dict[str, Metric] = {}
    for item in items:
        sole_loss = (len(losses) - training_losses if item.validation else training_losses) == 1
        if metric := _metric(item, message, place, sole_loss and bool(place.clock), training_losses > 0):
            metrics.setdefault(metric.name, metric)
    if rule.running_mean and message.bar:
        # An epoch's first frames are single batches, and would look like spikes among the means.
        so_far = [Metric(f"{i.name} (epoch so far)", i.field.slot) for i in losses if not i.validation]
        metrics = {m.name: m for m in (*(m._replace(running=True) for m in metrics.values()), *so_far)}
    if Counter.EPOCH in counters and training_losses:
        metrics.setdefault("epoch", Metric("epoch", counters[Counter.EPOCH]))
    if not metrics and not place.clock:
        return Reading()

    roles = {metric.claim.role for metric in metrics.values() if metric.claim}
    if "step_time" in roles or "loss" not in roles:  # the time of day is only wanted to derive a step time
        counters = {c: slot for c, slot in counters.items() if not Counter.HOUR <= c <= Counter.MILLISECOND}
    phases = [item.validation for item in losses or named]
    timers = [metric.name for metric in metrics.values() if metric.timer]
    validation = all(phases) if phases else _phase(message.text, rule.validation)
    return Reading(
        tuple(metrics.values()),
        tuple(sorted(counters.items())),
        place.clock,
        place.is_global,
        place.whole_epochs,
        validation,
        bar=message.bar,
        loose=rule.block or not (place.clock or losses or trusted),
        assigned=bool(losses)
        and len(metrics) == 1
        and not (place.clock or trusted)
        and bool(_ASSIGNED.search(message.text)),
        closed=message.table or "{" in message.text[:40],
        last_only=validation and place.batch_of_pass and Counter.TOTAL in counters and not place.is_global,
        ends_timers=rule.last_timer in timers if rule.last_timer else bool(timers),
        placeholder=rule.placeholder,
        lacks_loss=rule.expects_loss and "loss" not in roles,
        format=rule.format,
    )
