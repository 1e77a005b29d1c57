"""Turn a message's fields into metrics: name each, and say which canonical series it could feed."""

from __future__ import annotations

import re

from ...series.patterns import lazy_regex
from ...series.roles import CANONICAL
from .. import keys
from ..plan import BATCH_COUNTER, CLOCK, EPOCH_COUNTER, NO_COUNTER, TEST, Candidate, Counter, Metric, Slot, Timer
from .counters import LineCounters
from .message import Message, Named

_TIERS = {"strong": 2, "normal": 0, "weak": -2}
_VAL = lazy_regex(r"(?<![a-z])val(?!ue)", re.IGNORECASE)  # as in "valacc"
_SURELY_AN_OBJECTIVE = (["bce"], ["ce"])
_NAMES_OF_AN_OBJECTIVE = ([], ["mse"], ["ls"], *_SURELY_AN_OBJECTIVE)  # less the word for the phase
_SUMS_UP = keys.TRAIN | {"epoch"}  # "Train - Loss: 0.5" may sum up the lines that say only "Loss: 0.5"
_NEW_SCALE, _FIRST_SCALE = "new loss scale", "attempted loss scale"  # as rules name those of an overflow message


def find_metrics(message: Message, place: LineCounters, items: list[Named]) -> tuple[Metric, ...]:
    losses = [item for item in items if item.is_loss]
    training = [item for item in losses if not item.validation]
    metrics: dict[str, Metric] = {}
    for item in items:
        peers = len(losses) - len(training) if item.validation else len(training)
        # An event file has a record for each tag, so there a term is alone however many the run has.
        is_sole = peers == 1 and not (message.table and item.meaning.strength == keys.TERM)
        metric = _timer(item, message) or _metric(item, message, place, is_sole, bool(training))
        if metric:
            metrics.setdefault(metric.name, metric)
    if place.counter and len(losses) == len(training):
        metrics |= _possible_losses(items, place, bool(training))
    if message.rule.running_mean and message.bar:
        # An epoch's first frames are single batches, and would look like spikes among the means.
        metrics = {name: metric._replace(running=True) for name, metric in metrics.items()}
        metrics = metrics if Counter.TOTAL in place.counters else {}
        so_far = (Metric(f"{item.name} (epoch so far)", item.field.slot) for item in training)
        metrics |= {metric.name: metric for metric in so_far}
    if Counter.EPOCH in place.counters and training:
        metrics.setdefault("epoch", Metric("epoch", place.counters[Counter.EPOCH]))
    return tuple(metrics.values())


def _possible_losses(items: list[Named], place: LineCounters, has_loss: bool) -> dict[str, Metric]:
    """In "train 2.5, val 2.6", "train MSE 2.5" or "loss 2.5, val 2.6", each may be a loss. Its values will tell."""
    found: dict[str, Metric] = {}
    for item in items:
        subject = [word for word in keys.words(item.name) if word not in keys.PHASES]
        is_plain = not (item.field.integer or item.field.unit)
        may_be_loss = item.validation and not subject if has_loss else subject in _NAMES_OF_AN_OBJECTIVE
        is_only_term = subject in _SURELY_AN_OBJECTIVE and all(other.is_measured or other is item for other in items)
        is_named_enough = item.meaning.validation is not None or is_only_term
        if is_named_enough and may_be_loss and is_plain:
            series = "val_loss" if item.validation else "loss"
            candidate = Candidate(series, _TIERS["normal"] - 1, 0, item.name.lower(), place.counter, doubtful=True)
            found.setdefault(series, Metric(item.name, item.field.slot, candidate))
    return {metric.name: metric for metric in found.values()}


def _power(item: Named) -> int | None:
    """Of ten, to seconds. None if no unit of time is given."""
    unit = item.field.unit.partition("/")[0]
    return keys.unit_power(unit) if unit else item.meaning.power


def _scaled(slot: Slot, power: int | None) -> Slot:
    return slot._replace(power=slot.power + (power or 0))


def _timer(item: Named, message: Message) -> Metric | None:
    """The metric of a field that is a part of the step-time split."""
    rule, phase = message.rule, None if item.validation else item.meaning.phase
    if not (timer := rule.timer(item.name) or (Timer(phase) if phase else None)):
        return None
    power = 0 if timer.percent else rule.power if rule.timers else _power(item)
    return Metric(item.name, _scaled(item.field.slot, power), timer=timer)


def _metric(item: Named, message: Message, place: LineCounters, is_sole: bool, on_training_line: bool) -> Metric | None:
    """`is_sole`: the line has just one loss of the item's phase. `on_training_line`: it has a training loss."""
    item = _named_by_unit(item, place, on_training_line)
    if message.rule.unit != "s" or not item.name:
        return None
    series, slot = _canonical_series(item, place, is_sole, on_training_line)
    name = _own_name(item, series, message, place, on_training_line)
    if item.field.key in (_NEW_SCALE, _FIRST_SCALE):
        shared = Candidate("loss_scale", 0, keys.SHARED, "", NO_COUNTER)
        return Metric(name, slot, shared, opening=item.field.key == _FIRST_SCALE)
    candidate = _candidate(series, item, message, place, on_training_line) if series else None
    if not candidate and keys.may_be_a_clock(item.name):
        candidate = Candidate(CLOCK, 0, 0, name.lower(), place.counter, doubtful=True)
    return Metric(name, slot, candidate, sticky=_is_sticky(item, series, message, place))


def _named_by_unit(item: Named, place: LineCounters, on_training_line: bool) -> Named:
    """Name a number that has only its unit to say what it is: "900 tok/s", "0.5 s/it", or a report's bare "250 ms"."""
    unit = item.field.unit
    if item.name.lower() not in ("", "speed", "took") or not unit:
        return item
    if "/" in unit and not unit.startswith("/"):
        meaning = item.meaning._replace(series=keys.meaning(unit).series, strength=keys.QUALIFIED)
        return item._replace(name=item.name or unit, meaning=meaning)
    if unit == "ms" and on_training_line and Counter.STEP in place.counters:
        field = item.field._replace(key="time")
        return item._replace(field=field, name="time", meaning=keys.meaning("time")._replace(strength=keys.AVERAGED))
    return item


def _canonical_series(
    item: Named, place: LineCounters, is_sole: bool, on_training_line: bool
) -> tuple[str | None, Slot]:
    """The canonical series that an item could feed, and the number that it would give."""
    series, field = item.meaning.series, item.field
    if series == "step_time":
        is_of_a_step = _times_a_step(item, place, on_training_line)
        return (series, _scaled(field.slot, _power(item))) if is_of_a_step else (None, field.slot)
    if series != "loss":
        return None if item.meaning.validation else series, field.slot
    may_stand_alone = place.counter or (item.meaning.strength == keys.COMPONENT and not item.field.integer)
    if item.meaning.strength <= keys.COMPONENT and not (is_sole and may_stand_alone):
        return None, field.slot
    if not item.validation:
        return "loss", field.slot
    if place.batch_of_pass and not on_training_line:  # a line of the validation loop, unless it counts epochs
        may_count_epochs = not (place.counters.keys() & {Counter.EPOCH, Counter.RATE, Counter.PACE})
        is_wanted = field.mean or item.meaning.validation or (may_count_epochs and place.counter == BATCH_COUNTER)
        return "val_loss" if is_wanted else None, field.mean or field.slot
    return "val_loss", field.slot


def _times_a_step(item: Named, place: LineCounters, on_training_line: bool) -> bool:
    of_validation = item.validation and not on_training_line
    of_an_epoch = place.counter == EPOCH_COUNTER and keys.words(item.field.key) in (["time"], ["time", "s"])
    return not (of_validation or of_an_epoch or (item.field.unit and _power(item) is None))


def _own_name(item: Named, series: str | None, message: Message, place: LineCounters, on_training_line: bool) -> str:
    """What a metric is called where it feeds no canonical series. Each phase and validation set has its own names."""
    name = item.name
    # On a line with both phases, what follows the validation loss may be of neither, as the learning rate is.
    is_result = item.meaning.measure and item.meaning.series != "step_time"
    is_of_the_phase = item.validation and (is_result or not on_training_line)
    if is_of_the_phase and series in (None, "val_loss"):
        if not item.meaning.validation and not _VAL.search(name):
            name = f"{'test' if item.phase == TEST else 'val'}_{name}"
        if message.data_set:
            name = f"{name} [{message.data_set}]"
    return f"{name} ({place.counter or 'no step'})" if name.lower() in CANONICAL else name


def _candidate(series: str, item: Named, message: Message, place: LineCounters, on_training_line: bool) -> Candidate:
    key, strength = item.field.key.lower(), item.meaning.strength
    if series == "val_loss":
        key = " ".join(filter(None, (TEST if item.phase == TEST else "", key, message.data_set)))
    elif not place.counter and (labels := _SUMS_UP.intersection(keys.words(item.field.before))):
        key = f"{'epoch' if 'epoch' in labels else 'train'} {key}"
    # A bare key on a validation line that counts within an epoch may be that of one batch.
    is_bare = item.validation and not (on_training_line or item.meaning.validation)
    may_be_one_batch = is_bare and place.whole_epochs and Counter.STEP in place.counters and not place.is_global
    is_in_loop = (
        series == "val_loss" and place.batch_of_pass and not (on_training_line or message.bar or place.is_global)
    )
    is_second_choice = strength <= keys.COMPONENT or "test" in key or may_be_one_batch or is_in_loop
    is_unplaced_term = strength <= keys.COMPONENT and not place.counter
    is_doubtful = key == "time" or is_unplaced_term or (is_in_loop and is_bare and not item.field.mean)
    tier = _TIERS[message.rule.weight] - is_second_choice
    return Candidate(series, tier, strength, key, place.counter, is_doubtful, message.bar)


def _is_sticky(item: Named, series: str | None, message: Message, place: LineCounters) -> bool:
    """Whether the value is printed again and again until there is a new one."""
    on_a_running_bar = message.bar and not place.counters.keys().isdisjoint((Counter.PACE, Counter.RATE))
    if item.validation:
        return message.rule.sticky or on_a_running_bar
    return message.rule.sticky and message.bar and series != "lr"
