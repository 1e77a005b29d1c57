"""Which of a message's numbers place it in the run: its step, its epoch and their totals."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct, field

from ...series.patterns import lazy_regex
from .. import keys
from ..plan import BAR_COUNTER, BARE_COUNTER, BATCH_COUNTER, EPOCH_COUNTER, NO_COUNTER, Counter, Slot, StepCounter
from .fields import Field
from .message import Message, Named

_BY_KEY = {"skipped steps": Counter.SKIPPED, "nan steps": Counter.NAN_STEPS}
_RATE_UNITS = frozenset({"it/s", "iter/s", "iters/s", "step/s", "steps/s", "steps/sec", "batch/s"})
_THOUSANDS = lazy_regex(r"[1-9]\d{0,2}\.(?!000)\d{3}")  # "1.400" is no whole number, so as a step it is 1400
_GLOBAL_RANK = ("rank", "global_rank", "global rank")
_SAYS_HOW_FAR = {"progress", "sample", "samples", "examples", "images", "data", "processed", "seen"}  # in an epoch
_DIGITS_OF_A_UNIX_TIME = 10
_NUMBERING_WORDS = {"num", "number", "no", "nr", "id", "idx", "index", "count", "cnt", "in", "epoch"}


class LineCounters(NamedTuple):
    """A message's counters, and the fields that remain."""

    counters: dict[Counter, Slot]
    counter: StepCounter
    is_global: bool
    whole_epochs: bool
    batch_of_pass: bool  # the step counts the batches of one pass over a data set
    rest: list[Named]


class _Sorted(Struct):
    """A message's fields, by what they may count."""

    counters: dict[Counter, Slot]
    steps: list[Named] = field(default_factory=list)
    fractions: list[Field] = field(default_factory=list)  # with no name, as in "[3/66]"
    epoch: Field | None = None
    total: Field | None = None
    rest: list[Named] = field(default_factory=list)


def find_counters(message: Message, named: list[Named]) -> LineCounters:
    found = _sort(message, named)
    counters, fractions, epoch = found.counters, found.fractions, found.epoch
    if not epoch and fractions and (len(fractions) > 1 or message.bar):
        epoch = fractions.pop(0)
    best = _best_step(message, found)
    if best:
        step, counter = best.field, StepCounter(_counter_name(best.field.key), best.field.fraction, bool(fractions))
    elif message.bar:
        step, counter = None, BAR_COUNTER if Counter.STEP in counters else NO_COUNTER
    elif fractions:
        step, counter = fractions[0], BATCH_COUNTER
    elif epoch:
        step, counter = None, NO_COUNTER
    else:
        step = _possible_count(message, named, found.total)
        counter = BARE_COUNTER if step else NO_COUNTER

    # Beside an episode or an epoch, "total steps" are those so far.
    is_so_far = counter.name in ("episode", "") and found.rest and found.total and "total" in found.total.key.lower()
    if found.total and found.total is not step and not is_so_far:
        counters.setdefault(Counter.TOTAL, found.total.slot)
    if step and message.bar:
        counters.pop(Counter.TOTAL, None)
    counters |= _slots(step, Counter.STEP, Counter.TOTAL, dots_group=bool(step and _dots_group(step)))
    counters |= _slots(epoch, Counter.EPOCH, Counter.EPOCHS, dots_group=False)
    counts_batches = best and best.meaning.order == keys.BATCH and best.field.fraction
    return LineCounters(
        counters,
        counter or (EPOCH_COUNTER if epoch else NO_COUNTER),
        is_global=bool(best and best.meaning.order == keys.GLOBAL),
        whole_epochs=bool(epoch and epoch.integer),
        batch_of_pass=bool(fractions or message.bar or counts_batches),
        rest=[item for item in found.rest if item.field is not step] + _other_counts(found.steps, best),
    )


def _best_step(message: Message, found: _Sorted) -> Named | None:
    """The named counter that is the line's step."""
    steps = found.steps
    if any(_counter_name(item.field.key) == "episode" for item in steps):  # beside it, "steps: 200" is its length
        steps = [item for item in steps if keys.words(item.field.key) not in (["steps"], ["timesteps"])]
    best = min(steps, key=lambda item: item.meaning.order, default=None)
    if not best or best.meaning.order == keys.GLOBAL:
        return best
    is_epoch_length = found.fractions and best.field.key.lower().endswith("s")  # "Steps: 66" beside "[3/66]"
    is_of_training = any(item.is_loss or keys.is_reward(item.name) for item in found.rest)
    is_any_index = best.meaning.order == keys.INDEX and not is_of_training
    return None if message.bar or is_epoch_length or is_any_index else best


def _other_counts(steps: list[Named], best: Named | None) -> list[Named]:
    """Counters of something else than the step, such as micro-batches. They are series."""
    others = [item for item in steps if not best or item.meaning.order != best.meaning.order]
    return [item for item in others if not item.name.lower().endswith("s")]


def _counter_name(key: str) -> str:
    """The word that says what is counted, so that "step" and "at step no" count the same thing."""
    words = keys.words(key)
    return next((word for word in reversed(words) if word not in _NUMBERING_WORDS), words[-1])


def _dots_group(step: Field) -> bool:
    """Whether a dot in this step parts thousands. A step that is printed as a float has its dot from the first line."""
    return not step.slot.power and (step.integer or bool(_THOUSANDS.fullmatch(step.written)))


def _slots(counted: Field | None, counter: Counter, total: Counter, dots_group: bool) -> dict[Counter, Slot]:
    if not counted:
        return {}
    slots = {counter: counted.slot._replace(signed=False, grouped=dots_group)}
    return {**slots, total: counted.total._replace(grouped=dots_group)} if counted.total else slots


def _sort(message: Message, named: list[Named]) -> _Sorted:
    found = _Sorted(dict(message.counters))
    for index, item in enumerate(named):
        value, kind = item.field, item.meaning.counter
        if value.key in _BY_KEY:
            found.counters[_BY_KEY[value.key]] = value.slot
            continue
        if kind and value.slot.word:
            continue
        is_taken = kind and not value.unit and _take_counter(found, item, message, is_first=index == 0)
        if not (is_taken or _take_unnamed(found, named, index)):
            if kind == "rate" or (value.key.lower() in ("", "speed") and value.unit in _RATE_UNITS):
                found.counters.setdefault(Counter.RATE, value.slot)
            found.rest.append(item)
    return found


def _take_counter(found: _Sorted, item: Named, message: Message, is_first: bool) -> bool:
    """Enter a field whose key is a counter's. False if its value shows it to be something else."""
    value, kind = item.field, item.meaning.counter
    is_count = value.whole or _dots_group(value) or bool(value.slot.power)
    if kind == "step" and (is_count or item.meaning.order == keys.GLOBAL or message.table):
        found.steps.append(item)
    elif kind == "epoch":
        found.epoch = found.epoch or value
    elif kind == "total":
        found.total = found.total or value
    elif kind == "rank" or (kind == "device" and is_first and value.integer):  # later, "GPU 95" is its load
        # A launcher's label may count nodes, or start again on each. So a line that opens with its rank is believed.
        if Counter.RANK not in found.counters or (is_first and value.key.strip(" [(").lower() in _GLOBAL_RANK):
            found.counters[Counter.RANK] = value.slot
    else:
        return False
    return True


def _take_unnamed(found: _Sorted, named: list[Named], index: int) -> bool:
    """Enter a counter that has no name, as in "[3/66]", "Train: 3 [ 50/1251]" and "[3, 2000]"."""
    value = named[index].field
    words = set(keys.words(value.key)) - keys.PHASES
    if words - (_SAYS_HOW_FAR if value.fraction and found.epoch else set()) or not value.integer or value.unit:
        return False
    if value.fraction:
        found.fractions += [] if index and _is_a_tally(value, named[index - 1]) else [value]
        return True
    may_be_epoch = found.epoch or next(iter(found.fractions), None)
    if named[index - 1].field is may_be_epoch and value.before.strip() in ("[", "][", "] ["):
        found.fractions.append(value)  # "Epoch [3][200]", "[3/90][200]"
        return True
    second = named[1].field if index == 0 and len(named) > 1 else None
    if not second or second.key or second.unit or not second.integer:
        return False
    if not second.fraction and (value.before.strip()[-1:], second.before.strip()) not in (("[", ","), ("[", "][")):
        return False
    found.epoch = value
    found.fractions += [] if second.fraction else [second]
    return True


def _is_a_tally(fraction: Field, previous: Named) -> bool:
    """As in "Acc 90% (9/10)" or "accuracy: 0.9 (9/10)"."""
    is_a_share = previous.field.unit == "%" or "acc" in previous.name.lower()
    return fraction.before.strip() == "(" and previous.meaning.measure and is_a_share


def _possible_count(message: Message, named: list[Named], total: Field | None) -> Field | None:
    """What may be the step of a loss that names none: "100 | loss 2.5", "Round 3, loss 2.5", "total_steps: 100".

    It counts only if it is then seen to rise.
    """
    losses = [item for item in named if item.meaning.series == "loss"]
    if not losses:
        return None
    first, is_training = named[0], not all(item.validation for item in losses)
    if not first.field.integer or first.field.unit:
        is_step = message.bare_label and is_training and "{" not in message.text
        return Field("", message.counters[Counter.RANK], integer=True) if is_step else None
    if len(first.field.written) >= _DIGITS_OF_A_UNIX_TIME and first.field.written.startswith("1") and not first.name:
        return None
    if not first.field.key:
        return first.field if first.field.before.strip(" [(.#|:>-").lower() in ("", "step") else None
    is_unknown = not (first.is_measured or first.meaning.setting or first.meaning.counter or "stamp" in first.name)
    may_count = is_unknown or first.field is total
    return first.field if may_count and is_training else None
