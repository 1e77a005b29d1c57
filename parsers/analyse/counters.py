"""Which of a message's numbers place it in the run: its step, its epoch and their totals."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .. import keys
from ..plan import BAR_COUNTER, BARE_COUNTER, BATCH_COUNTER, EPOCH_COUNTER, NO_COUNTER, Counter, Slot, StepCounter
from .fields import Field
from .message import Message, Named

UNNAMED = "number"  # the clock of a line that opens with a bare integer, which may as well be a rank

_BY_KEY = {"skipped steps": Counter.SKIPPED, "nan steps": Counter.NAN_STEPS}
_BY_KIND = {"total": Counter.TOTAL, "rank": Counter.RANK}
_RATE_UNITS = frozenset({"it/s", "iter/s", "iters/s", "step/s", "steps/s", "steps/sec", "batch/s"})


class LineCounters(NamedTuple):
    """A message's counters, and the fields that remain."""

    counters: dict[Counter, Slot]
    counter: StepCounter
    is_global: bool
    whole_epochs: bool
    batch_of_pass: bool  # the step counts the batches of one pass over a data set
    rest: list[Named]


@dataclass
class _Candidates:
    counters: dict[Counter, Slot]
    steps: list[Named] = field(default_factory=list)
    fractions: list[Field] = field(default_factory=list)  # with no name, as in "[3/66]"
    epoch: Field | None = None
    rest: list[Named] = field(default_factory=list)


def find_counters(message: Message, named: list[Named]) -> LineCounters:
    found = _sort(message, named)
    counters, fractions, epoch = found.counters, found.fractions, found.epoch
    if not epoch and fractions and (len(fractions) > 1 or message.bar):
        epoch = fractions.pop(0)
    best = min(found.steps, key=lambda item: item.meaning.order, default=None)
    if best and best.meaning.order and (message.bar or (fractions and best.field.key.lower().endswith("s"))):
        best = None  # the bar counts; "Steps: 66" beside "[3/66]" is the length of the epoch

    if best:
        step, clock = best.field, StepCounter(keys.words(best.field.key)[-1], best.field.fraction, bool(fractions))
    elif message.bar:
        step, clock = None, BAR_COUNTER if Counter.STEP in counters else NO_COUNTER
    elif fractions:
        step, clock = fractions[0], BATCH_COUNTER
    elif not epoch and _opens_with_a_count(named):
        step, clock = named[0].field, BARE_COUNTER
    else:
        step, clock = None, NO_COUNTER

    if step and message.bar:
        counters.pop(Counter.TOTAL, None)
    for counted, counter, total in ((step, Counter.STEP, Counter.TOTAL), (epoch, Counter.EPOCH, Counter.EPOCHS)):
        if counted:
            counters[counter] = counted.slot._replace(signed=False)
            counters |= {total: counted.total} if counted.total else {}
    counts_batches = best and best.meaning.order == keys.BATCH and best.field.fraction
    return LineCounters(
        counters,
        clock or (EPOCH_COUNTER if epoch else NO_COUNTER),
        is_global=bool(best and best.meaning.order == keys.GLOBAL),
        whole_epochs=bool(epoch and epoch.integer),
        batch_of_pass=bool(fractions or message.bar or counts_batches),
        rest=found.rest + [item for item in found.steps if item is not best],
    )


def _sort(message: Message, named: list[Named]) -> _Candidates:
    found = _Candidates(dict(message.counters))
    for index, item in enumerate(named):
        value, kind = item.field, item.meaning.counter
        nameless = keys.PHASES.issuperset(keys.words(value.key))
        if value.key in _BY_KEY:
            found.counters[_BY_KEY[value.key]] = value.slot
        elif value.slot.word and kind:
            continue
        elif kind == "step" and not value.unit and (value.whole or item.meaning.order == keys.GLOBAL or message.table):
            found.steps.append(item)
        elif kind == "epoch" and not value.unit:
            found.epoch = found.epoch or value
        elif kind in _BY_KIND:
            found.counters.setdefault(_BY_KIND[kind], value.slot)
        elif nameless and value.fraction and value.integer and not value.unit:
            is_tally = index and named[index - 1].meaning.measure and value.before.strip() == "("  # "90% (9/10)"
            found.fractions += [] if is_tally and named[index - 1].field.unit == "%" else [value]
        elif nameless and index == 0 and len(named) > 1 and _are_epoch_and_batch(value, named[1].field):
            found.epoch = value
            found.fractions += [] if named[1].field.fraction else [named[1].field]
        else:
            if kind == "rate" or (value.key.lower() in ("", "speed") and value.unit in _RATE_UNITS):
                found.counters.setdefault(Counter.RATE, value.slot)
            found.rest.append(item)
    return found


def _are_epoch_and_batch(first: Field, second: Field) -> bool:
    """As in "Train: 3 [ 50/1251]" and "[3, 2000]"."""
    plain = first.integer and second.integer and not (first.unit or second.unit or second.key)
    return plain and (second.fraction or (first.before.strip() == "[" and second.before.strip() == ","))


def _opens_with_a_count(named: list[Named]) -> bool:
    """As in "100 | loss 2.5" and "[100] loss=2.5"."""
    if not any(item.meaning.role == "loss" for item in named):
        return False
    first = named[0].field
    return first.integer and not (first.key or first.unit) and first.before.strip(" [(.").lower() in ("", "step")
