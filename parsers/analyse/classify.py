"""Put a message's counters and metrics together as its reading."""

from __future__ import annotations

from ...series.patterns import lazy_regex
from .. import keys
from ..plan import BLANK, TRAINING, Counter, Metric, Reading, Slot
from .counters import LineCounters, find_counters
from .message import Message, Named, name_fields, phase_named
from .metrics import find_metrics
from .reports import reported

__all__ = ["Message", "interpret"]

_ASSIGNED = lazy_regex(r"^\s\s|^\s*['\"-]| = |,$")
_ASSIGNED_EPOCH = lazy_regex(r"(?:\s\s+epoch\s*:|\s*epoch +=) +[1-9]\d+\s*")  # in settings, how many there will be
_NUMBERS_IN_A_HEADER = 8  # with more and no metric, its "1/2" is no step, but a part of something like NCCL's rings
_PLAIN_WORD = lazy_regex(r"(?<![\w./])[^\W\d]+(?![\w./])")  # no part of a file's name, and with no digits
_WORDS_IN_A_LABEL = 6
_LABELS = keys.PHASES | {"fold", "class", "gpu", "cuda", "trial", "run", "stage", "phase", "task", "client", "model"}
_LABELS |= {"session", "split", "node"}
_NUMBERING = frozenset({"id", "idx", "index", "no", "number"})
_TIME_OF_DAY = (Counter.HOUR, Counter.MINUTE, Counter.SECOND, Counter.MILLISECOND)


def interpret(message: Message) -> Reading:
    """What a message's numbers mean. The reading is empty if they are no metrics and no counters."""
    filled = [field for field in message.fields if field.slot != BLANK]
    if len(filled) == len(message.fields):
        return _interpret(message)
    reading = _interpret(message._replace(fields=filled)) if filled else Reading()
    if not reading.counter or reading.validation:
        return reading
    # An empty cell belongs to the series that it would feed if it were filled.
    blanks = (metric for metric in _interpret(message).metrics if metric.slot == BLANK)
    return reading._replace(blanks=tuple(metric for metric in blanks if not keys.meaning(metric.name).validation))


def _interpret(message: Message) -> Reading:
    named, prose = name_fields(message)
    place = find_counters(message, named)
    items = [item for item in place.rest if item.meaning.series or not (item.meaning.setting or item.field.fraction)]
    items = [item for item in items if not _is_a_label(item)]
    kept = items if message.trusted else reported(message, place, items, prose)
    if kept is None:
        return Reading()
    metrics = find_metrics(message, place, kept)
    if not metrics and (not place.counter or len(named) > _NUMBERS_IN_A_HEADER):
        return Reading()
    losses = [item for item in items if item.is_loss]
    reading = _reading(message, place, metrics, bool(losses), _is_of_validation(message, losses or named))
    if place.counter and not message.trusted and "loss" in _canonical(metrics):
        reading = reading._replace(label=_label(message, losses))
    return _with_omitted_loss(reading, losses) if message.rule.expects_loss else reading


def _label(message: Message, losses: list[Named]) -> tuple[str, ...]:
    """The words up to the first loss that belong to no key, if they are few."""
    end = losses[0].field.start if losses else -1
    text = " ".join(field.before for field in message.fields if field.start <= end)
    words = tuple(_PLAIN_WORD.findall(text))
    return words if len(words) <= _WORDS_IN_A_LABEL else ()


def _is_a_label(item: Named) -> bool:
    """Whether it only says which of several things the line is about, as "Fold 2" and "cuda_id 0" do."""
    words = keys.words(item.name)
    is_numbered = 0 < len(words) <= 2 and words[0] in _LABELS and _NUMBERING.issuperset(words[1:])
    return item.field.integer and not item.field.unit and is_numbered


def _reading(
    message: Message, place: LineCounters, metrics: tuple[Metric, ...], has_loss: bool, validation: bool
) -> Reading:
    rule, counters = message.rule, _wanted_counters(place, metrics)
    timers = [metric.name for metric in metrics if metric.timer]
    unplaced = not (place.counter or message.trusted)
    is_a_report = message.record and any(keys.is_reward(metric.name) for metric in metrics)
    is_lone_loss = unplaced and has_loss and len(metrics) == 1
    step = counters.get(Counter.STEP)
    return Reading(
        metrics,
        tuple(sorted(counters.items())),
        place.counter,
        place.is_global,
        place.whole_epochs,
        validation=validation,
        bar=message.bar,
        loose=rule.block or (unplaced and not has_loss and not is_a_report),
        assigned=bool(_ASSIGNED.search(message.text) if is_lone_loss else _ASSIGNED_EPOCH.fullmatch(message.text)),
        closed=message.table or message.record or "{" in message.text[:40],
        last_only=validation and place.batch_of_pass and Counter.TOTAL in counters and not place.is_global,
        ends_timers=rule.last_timer in timers if rule.last_timer else bool(timers),
        placeholder=rule.placeholder,
        step_rounding=10**step.power if step and step.power else 0,
        format=rule.format,
    )


def _wanted_counters(place: LineCounters, metrics: tuple[Metric, ...]) -> dict[Counter, Slot]:
    """Converting the time of day is dear. It serves to derive a step time, and to order the lines of ranks."""
    series = _canonical(metrics)
    if "loss" in series and ("step_time" not in series or Counter.RANK in place.counters):
        return place.counters
    return {counter: slot for counter, slot in place.counters.items() if counter not in _TIME_OF_DAY}


def _canonical(metrics: tuple[Metric, ...]) -> dict[str, Metric]:
    return {metric.candidate.series: metric for metric in metrics if metric.candidate}


def _is_of_validation(message: Message, items: list[Named]) -> bool:
    if items:
        return all(item.validation for item in items)
    return phase_named(message.text, message.opening_phase) != TRAINING


def _with_omitted_loss(reading: Reading, losses: list[Named]) -> Reading:
    """Megatron leaves out a loss that is NaN, and also one that is negative. Only the first spoils the gradient."""
    if any(item.meaning.strength > keys.COMPONENT for item in losses):
        return reading
    norm = _canonical(reading.metrics).get("grad_norm")
    has_finite_norm = norm is not None and not norm.slot.word
    return reading._replace(blanks=(Metric("loss", BLANK),), lacks_loss=not losses and not has_finite_norm)
