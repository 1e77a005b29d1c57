"""Progress bars: where one is in a line, and what it counts."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...series.patterns import lazy_regex
from .. import keys
from ..plan import Counter, Slot
from .prefixes import Line

_COUNT = r"(?P<step>\d+(?:\.\d+)?)(?P<step_suffix>[kM])?(?:it)?(?:/(?P<total>\d+(?:\.\d+)?)(?P<total_suffix>[kM])?)?"
_SPEED = r"(?:(?P<speed>\d+(?:\.\d+)?) ?(?P<unit>[A-Za-z]+/[A-Za-z]+)|\?[A-Za-z]+/s)"
# Each style has a quick hint before its pattern.
_STYLES = [
    # tqdm, with a total or without; the values follow inside the bracket
    (
        lazy_regex(r"\[\d[\d:]+[<,\]]"),
        lazy_regex(
            r"(?:(?<!\d)\d{1,3}%(?:\|[^|]{0,400}\|)? *|(?<![\w./])(?=[\d.]{1,20}(?:[kM]?it|[a-z]{4,7}|/[?\d]+) \[))"
            rf"{_COUNT}"
            rf"(?:[a-z]{{1,7}}|/\?)? \[[\d:]+(?:<[\d:?]+)?(?:, +{_SPEED})?(?P<values>(?:[^\[\]]|\[[^\[\]]*\])*)\]?"
        ),
    ),
    # rich and ultralytics: the count follows the bar
    (
        lazy_regex("[━─]"),
        lazy_regex(
            rf"(?<![━─╸╺])(?:\d{{1,3}}% )?[━─╸╺]{{5,400}} +{_COUNT}(?=[ \t]|$)"
            rf"(?:[ •<]+[\d-]+(?::[\d-]+)+)*[ •]*(?:{_SPEED})?(?P<values>.*)"
        ),
    ),
    # tqdm-loggable, which stands in for tqdm where the output is a file
    (
        lazy_regex("it rate:"),
        lazy_regex(
            rf"(?<![\w./]){_COUNT}it rate:(?:{_SPEED}|-) remaining:\S+(?: days?, \S+)? elapsed:\S+(?: postfix:)?"
            r"(?P<values>.*?)(?= \(\d+:tqdm_logging|$)"
        ),
    ),
    # The bar of the pytorch-cifar examples: the count comes last
    (
        lazy_regex(r"\| Tot: "),
        lazy_regex(rf"\[[=>.]{{5,100}}\] +Step: \S+ \| Tot: \S+ (?P<values>.*\S) +{_COUNT} *$"),
    ),
    # Ignite's: the count comes first, and the times last
    (
        lazy_regex(r"\] +\d+%\|"),
        lazy_regex(rf"\[{_COUNT}\] +\d{{1,3}}%\|[^,\[]{{0,400}}(?P<values>[^\[]*)\[[\d:]+<[\d:?]+\]"),
    ),
    # Keras: the count comes first
    (
        lazy_regex(r"[━─]|\[[=>.]{5}|/Unknown"),
        lazy_regex(
            rf"(?<![\w./])(?<!poch )(?=\d+/){_COUNT}"
            r"(?: +\[[=>.]{5,100}\]| +[━─][━─ ]{4,100}|/Unknown)(?P<values>.*)"
        ),
    ),
]
_TRAINING_WORDS = keys.TRAIN | {"epoch", "epochs", "step", "steps", "iter", "iteration", "iterations", "progress"}
_TRAINING_WORDS |= {"batch", "batches", "pretraining", "finetuning", "fine", "tuning", "overall", "on", "i"}
_DATA_UNIT = lazy_regex(r"(?:[kMG]?i?B|ba|ex|examples|files?|rows|lines|obj)/s")
_NUMBERED_EPOCH = lazy_regex(r"\bepoch[ :\[]{1,3}\d", re.IGNORECASE)
_EPOCHS = lazy_regex(r"\W*(?:training )?epochs?\W*", re.IGNORECASE)
_LIGHTNING = lazy_regex(r"v_num[=:]|\d • [\d:-]+ [\d.]+it/s")  # its logger's version, or its rich bar's columns
_POWERS = {"k": 3, "M": 6}


class Bar(NamedTuple):
    """A progress bar within its line."""

    start: int  # its description comes before this
    values: tuple[int, int]
    end: int  # a message may be glued on from here
    counters: dict[Counter, Slot]
    unit: str  # of its speed

    @property
    def message(self) -> int:
        """Where to look for an event. Only tqdm closes its values with a bracket."""
        return self.end if self.values[1] < self.end else self.values[0]


def find_bar(line: Line) -> Bar | None:
    for hint, pattern in _STYLES:
        if hint.search(line.text) and (match := pattern.search(line.text)):
            groups = match.groupdict()
            counters = {
                counter: line.slot(*match.span(group), _POWERS.get(groups[f"{group}_suffix"], 0))._replace(signed=False)
                for counter, group in ((Counter.STEP, "step"), (Counter.TOTAL, "total"))
                if groups[group]
            }
            if groups.get("speed"):
                speed = Counter.PACE if groups["unit"].startswith("s/") else Counter.RATE
                counters[speed] = line.slot(*match.span("speed"))
            return Bar(match.start(), match.span("values"), match.end(), counters, groups.get("unit") or "")
    return None


def may_be_training(bar: Bar, description: str) -> bool:
    """Most bars load shards or map data sets, and say so. The training loop's has no name, or a telling one."""
    if _DATA_UNIT.fullmatch(bar.unit):
        return False
    words = keys.words(description)
    if _NUMBERED_EPOCH.search(description) and keys.VALIDATION.isdisjoint(words):
        return True
    return all(word in _TRAINING_WORDS or word.isdigit() for word in words)


def counts_epochs_from_zero(text: str) -> bool:
    """Whether the line is known to be such a bar, which matters where a log opens at a later epoch."""
    return bool(_LIGHTNING.search(text))


def counters_of(bar: Bar, description: str) -> dict[Counter, Slot]:
    """A bar that is called "Epochs", with no number of its own, has the number of epochs as its total."""
    counts_epochs = Counter.TOTAL in bar.counters and _EPOCHS.fullmatch(description)
    return {**bar.counters, Counter.EPOCHS: bar.counters[Counter.TOTAL]} if counts_epochs else bar.counters
