"""Prompts, completions and other quoted text. They may say anything, "loss: nan" and "out of memory" included."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...series.patterns import lazy_regex
from ..plan import Counter, Reading
from .fields import Field

# A row of a table within a panel, as TRL prints its completions. `Line` has made the borders plain bars.
_PANEL_ROW = lazy_regex(r"\s*\| \|.*\| \|\s*$")
_LABEL_WORDS = ["prompt", "completion", "response", "question", "answer", "generated", "generated text", "generation"]
_LABEL_WORDS += ["sample", "prediction", "user", "assistant", "ground_truth"]
_LABEL = lazy_regex(rf"[\W_]{{0,40}}(?:{'|'.join(_LABEL_WORDS)})(?: #?\d+)?(?:\]|:| ?[-=]{{3}})", re.IGNORECASE)
LABELS = [word + ending for word in _LABEL_WORDS for ending in ("]", ":")]  # as they open a sentence
_STRING_VALUE = lazy_regex(r"""(["'])(?P<key>[^"']{1,80})\1: *(?P<value>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""")
# Structured loggers put the line itself under such a key.
_MESSAGE_KEY = lazy_regex(r"message|msg|log|event|err|exc|traceback|reason|status|dir|path", re.IGNORECASE)
NUMERIC_LOSS = lazy_regex(r"""loss["']: *["']?[-\dNn]""")
_PARTS_WORDS = lazy_regex("[ :=]")
_ITEM_OF_A_LIST = lazy_regex(r"^\s*[#*]|:\W*$")


def is_panel_row(text: str) -> bool:
    return bool(_PANEL_ROW.match(text))


def has_label(text: str) -> bool:
    """Whether a message opens as "[prompt]" or "Completion:" do."""
    return bool(_LABEL.match(text))


def without_strings(text: str) -> str:
    """The text of a JSON or Python dict with its sentences blanked, and of the same length."""
    is_a_report = bool(NUMERIC_LOSS.search(text))

    def blanked(match: re.Match[str]) -> str:
        value = match["value"]
        is_the_message = _MESSAGE_KEY.search(match["key"]) and not is_a_report
        is_one_word = not _PARTS_WORDS.search(value)
        return match[0] if is_one_word or is_the_message else match[0][: -len(value)] + "|".ljust(len(value))

    return _STRING_VALUE.sub(blanked, text)


def is_the_programs_own(reading: Reading, fields: Sequence[Field], text: str) -> bool:
    """Whether a line below a prompt is surely the trainer's again, unlike "Step 1: x = 3" or "loss = 40"."""
    counters = dict(reading.counters)
    if reading.bar or reading.closed or Counter.TOTAL in counters or Counter.EPOCH in counters:
        return True
    if not reading.metrics:
        return bool(reading.counter) and not _ITEM_OF_A_LIST.search(text)
    canonical = {metric.slot.first for metric in reading.metrics if metric.candidate}
    return any(field.is_precise or (field.slot.first in canonical and not field.integer) for field in fields)
