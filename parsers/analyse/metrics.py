"""Turn a message's fields into metrics, each with its bid for a canonical name."""

from __future__ import annotations

from ...series.roles import CANONICAL
from .. import keys
from ..plan import EPOCH_COUNTER, NO_COUNTER, Candidate, Counter, Metric, Slot, Timer
from .counters import LineCounters
from .message import Message, Named

_TIERS = {"strong": 2, "normal": 0, "weak": -2}
_NEW_SCALE, _FIRST_SCALE = "new loss scale", "attempted loss scale"  # as rules name those of an overflow message


def find_metrics(message: Message, place: LineCounters, items: list[Named]) -> tuple[Metric, ...]:
    losses = [item for item in items if item.is_loss]
    training = [item for item in losses if not item.validation]
    metrics: dict[str, Metric] = {}
    for item in items:
        peers = len(losses) - len(training) if item.validation else len(training)
        metric = _timer(item, message) or _metric(item, message, place, peers == 1, bool(training))
        if metric:
            metrics.setdefault(metric.name, metric)
    if message.rule.running_mean and message.bar:
        # An epoch's first frames are single batches, and would look like spikes among the means.
        metrics = {name: metric._replace(running=True) for name, metric in metrics.items()}
        metrics = metrics if Counter.TOTAL in place.counters else {}
        so_far = (Metric(f"{item.name} (epoch so far)", item.field.slot) for item in training)
        metrics |= {metric.name: metric for metric in so_far}
    if Counter.EPOCH in place.counters and training:
        metrics.setdefault("epoch", Metric("epoch", place.counters[Counter.EPOCH]))
    return tuple(metrics.values())


def _power(item: Named) -> int | None:
    """Of ten, to seconds. None if no unit of time is given."""
    unit = item.field.unit.partition("/")[0]
    return keys.unit_power(unit) if unit else item.meaning.power


def _scaled(slot: Slot, power: int | None) -> Slot:
    return slot._replace(power=slot.power + (power or 0))


def _timer(item: Named, message: Message) -> Metric | None:
    rule, phase = message.rule, None if item.validation else item.meaning.phase
    if not (timer := rule.timer(item.name) or (phase and Timer(phase))):
        return None
    power = 0 if timer.percent else rule.power if rule.timers else _power(item)
    return Metric(item.name, _scaled(item.field.slot, power), timer=timer)


def _metric(item: Named, message: Message, place: LineCounters, is_sole: bool, on_training_line: bool) -> Metric | None:
    if message.rule.unit != "s" or not (item := _by_unit(item, place, on_training_line)).name:
        return None
    role, slot = item.meaning.role, item.field.slot
    if role == "loss":
        role, slot = _loss(item, place, is_sole)
    elif role == "step_time":
        role, slot = (
            (role, _scaled(slot, _power(item))) if _times_a_step(item, place, on_training_line) else (None, slot)
        )
    elif item.meaning.validation:
        role = None

    name = item.name
    inherits = item.validation and not item.meaning.validation and (item.meaning.measure or not on_training_line)
    if inherits and role in (None, "val_loss") and "val" not in name.lower():
        name = f"val_{name}"
    if name.lower() in CANONICAL:
        name = f"{name} ({place.counter or 'no step'})"
    if item.field.key in (_NEW_SCALE, _FIRST_SCALE):
        return Metric(
            name, slot, Candidate("loss_scale", 0, keys.SHARED, "", NO_COUNTER), opening=item.field.key == _FIRST_SCALE
        )
    claim = _claim(role, item, message, place, on_training_line) if role else None
    return Metric(name, slot, claim, sticky=_is_sticky(item, role, message, place))


def _by_unit(item: Named, place: LineCounters, on_training_line: bool) -> Named:
    """Name a number that has only its unit to say what it is: "900 tok/s", "0.5 s/it", or a report's bare "250 ms"."""
    unit = item.field.unit
    if item.name.lower() not in ("", "speed", "took") or not unit:
        return item
    if "/" in unit and not unit.startswith("/"):
        role = keys.meaning(unit).role
        return item._replace(name=item.name or unit, meaning=item.meaning._replace(role=role, strength=keys.QUALIFIED))
    if unit == "ms" and on_training_line and Counter.STEP in place.counters:
        field = item.field._replace(key="time")
        return item._replace(field=field, name="time", meaning=keys.meaning("time")._replace(strength=keys.AVERAGED))
    return item


def _loss(item: Named, place: LineCounters, is_sole: bool) -> tuple[str | None, Slot]:
    field = item.field
    if item.meaning.strength == keys.COMPONENT and not (is_sole and place.counter):
        return None, field.slot
    if not item.validation:
        return "loss", field.slot
    if place.batch_of_pass and item.meaning.validation is None:  # a bare "loss" on a line of the validation loop
        return ("val_loss", field.mean) if field.mean else (None, field.slot)
    return "val_loss", field.slot


def _times_a_step(item: Named, place: LineCounters, on_training_line: bool) -> bool:
    of_validation = item.validation and not on_training_line
    of_an_epoch = place.counter == EPOCH_COUNTER and item.field.key.lower() == "time"
    return not (of_validation or of_an_epoch or (item.field.unit and _power(item) is None))


def _claim(role: str, item: Named, message: Message, place: LineCounters, on_training_line: bool) -> Candidate:
    key, strength = item.field.key.lower(), item.meaning.strength
    # A bare key on a validation line that counts within an epoch may be that of one batch.
    aside = item.validation and not (on_training_line or item.meaning.validation or place.is_global)
    aside = aside and place.whole_epochs and Counter.STEP in place.counters
    stands_in = strength <= keys.COMPONENT or "test" in key or aside
    doubtful = role == "step_time" and key == "time"
    return Candidate(role, _TIERS[message.rule.weight] - stands_in, strength, key, place.counter, doubtful, message.bar)


def _is_sticky(item: Named, role: str | None, message: Message, place: LineCounters) -> bool:
    """Whether the value is printed again and again until there is a new one."""
    on_a_running_bar = Counter.PACE in place.counters or (message.bar and Counter.RATE in place.counters)
    if item.validation:
        return message.rule.sticky or on_a_running_bar
    return message.rule.sticky and message.bar and role != "lr"
