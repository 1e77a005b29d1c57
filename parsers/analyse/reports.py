"""Tell a report of metrics from what only looks like one: source code, settings, sentences and a model's own text."""

from __future__ import annotations

import re

from ...series.patterns import lazy_regex
from .. import keys
from .counters import LineCounters
from .message import Message, Named

_CODE = lazy_regex(
    r"^\s*\+ |^\s+return |\b(?:self|torch|args|np|F|nn)\.(?!float)\w"
    r"|\b(?:def|print|return|Namespace|dict|Adam\w?|SGD)\b ?\("
)
_COMMENT = lazy_regex(r"\s*#(?!#+ ?(?i:epoch|step|iter))")
_SPEECH = lazy_regex(r"\b(?:[Mm]y|[Yy]our?|[Hh]ow|[Ww]hy|[Ww]hat)\b|\w\?")
# A line that opens so tells of a saved model. Its loss was reported before, or is a placeholder.
_ABOUT_A_MODEL = lazy_regex(
    r"\b(?:best|sav(?:ed?|ing)|checkpoint|load(?:ed|ing)|resum(?:ed?|ing)|restor(?:ed|ing)|early stop\w*)\b"
    r"|最[优佳好]|保存|加载",
    re.IGNORECASE,
)
_PLAN_OF_A_RUN = lazy_regex(r"\bepochs\W{1,4}\d+(?![\d/.])", re.IGNORECASE)  # "Epochs: 9, Batch size: 32, LR: 0.1"
_ABOUT_SETTINGS = lazy_regex(
    r"\b(?:config|configuration|args|arguments|hyper.?parameters|hparams|using|(?:train|runn|start|try)ing with)\b",
    re.IGNORECASE,
)
_OF_A_WHOLE_RUN = frozenset({"initial", "final", "first", "starting", "minimum", "maximum"})
_BEFORE_OR_AFTER_A_RUN = lazy_regex(r"\W*(?:init|initial|final|baseline|untrained|(?:before|after) training)\W", re.I)
_OF_ONE_CLASS = lazy_regex(r"\W*(?:class|label|sample|image|example)[ _]#?\d+\b", re.IGNORECASE)  # they make no curve
_SECTION_IN_CAPITALS = lazy_regex(r"'[A-Z_]+': \{")  # of nested settings, as pprint writes them
_CONSTANT_NAME = lazy_regex(r"[A-Z]+(?:_[A-Z\d]+)+")

# How many words that belong to no key a line may have and still be a report of metrics, rather than a sentence.
_PROSE_WITH_COUNTER, _PROSE_WITHOUT, _PROSE_WITH_NO_MEASURE = 12, 4, 3
_WORDS_IN_A_NAME = 7  # at most
_MOST_SETTINGS = 2  # a report may well print its batch size or its momentum


def reported(message: Message, place: LineCounters, items: list[Named], prose: int) -> list[Named] | None:
    """Those of a line's items that are metrics. None if the line is no report, so that its counters are void too."""
    is_sure = bool(place.counter) and any(item.field.is_precise for item in items)
    if _is_code(message, is_sure) or _is_a_sentence(message, place, items, prose):
        return None
    if _sets_a_limit(place) or (not is_sure and _is_settings(message, place, items)):
        return None
    if _recalls_a_value(message, items):
        return None if any(item.is_loss for item in items) else []
    if not place.counter and not any(item.is_loss for item in items):
        return [] if _OF_ONE_CLASS.match(message.text) else _without_counter_or_loss(items, prose)
    if not place.counter:
        if _BEFORE_OR_AFTER_A_RUN.match(message.text) and not any(item.validation for item in items):
            return []
        return [] if all(map(_is_no_running_loss, (item for item in items if item.is_loss))) else items
    if any(item.is_measured for item in items):
        return items
    if all(item.field.integer and not keys.is_familiar(item.name) for item in items):  # "Batch: 4 | Layers: 12"
        return []
    # With no known name, "sent 3 bytes" is prose, but "tick 3  kimg 50.1  sec/tick 329" is a report.
    punctuated = [item for item in items if item.field.separator != " "]
    return items if not prose and len(items) - len(punctuated) > 1 else punctuated


def _is_code(message: Message, is_sure: bool) -> bool:
    return bool(_CODE.search(message.text[:400]) or (_COMMENT.match(message.text) and not is_sure))


def _sets_a_limit(place: LineCounters) -> bool:
    """Among settings and no known metric, "iterations: 900" is how many there will be."""
    if not place.counter.name.endswith("s") or not any(item.meaning.setting for item in place.rest):
        return False
    return not any(item.is_measured or keys.is_familiar(item.name) for item in place.rest)


def _is_settings(message: Message, place: LineCounters, items: list[Named]) -> bool:
    settings = sum(item.meaning.setting for item in place.rest)
    if any(item.is_loss for item in items) and (place.counter or message.record):
        return settings > 2 * _MOST_SETTINGS + len(items) // 2
    first = message.fields[0]
    is_a_plan = _PLAN_OF_A_RUN.search(message.text) or _ABOUT_SETTINGS.search(f"{first.before} {first.key}")
    if is_a_plan and not any(keys.is_familiar(item.name) for item in items):
        return True
    in_section = bool(_SECTION_IN_CAPITALS.search(first.before))
    is_capitals = bool(items) and all(item.name.isupper() if in_section else _is_in_capitals(item) for item in items)
    return settings > _MOST_SETTINGS + (len(items) // 2 if message.record else 0) or is_capitals


def _is_in_capitals(item: Named) -> bool:
    """As job scripts and YACS write their settings: "NGPU=8", "LOSS_MASK: 0.5". But "PSNR: 30.5" is a metric."""
    if item.is_measured:
        return bool(_CONSTANT_NAME.fullmatch(item.name)) and not item.field.is_precise
    return item.name.isupper() and not keys.is_familiar(item.name)


def _is_a_sentence(message: Message, place: LineCounters, items: list[Named], prose: int) -> bool:
    if not place.counter and _SPEECH.search(message.text):
        return True
    if not place.counter and any(item.name.count(" ") >= _WORDS_IN_A_NAME for item in items) and not message.record:
        return True
    if not any(item.is_measured for item in items):
        return prose > (_PROSE_WITH_NO_MEASURE if place.counter else 0)
    allowed = _PROSE_WITH_COUNTER if place.counter else _PROSE_WITHOUT
    return prose > allowed + (len(items) if any(item.is_loss for item in items) else 0)


def _recalls_a_value(message: Message, items: list[Named]) -> bool:
    """As in "Saved the best model at epoch 3 with val loss 0.05". With a training loss too, it is a marked report."""
    losses = [item for item in items if item.is_loss]
    first = message.fields[0]
    phases = {item.validation for item in losses}
    is_marked_report = len(phases) > 1 and not keys.meaning(first.key).setting  # but not "Best epoch: 3, ..."
    if is_marked_report or (phases == {True} and '"checkpoint"' in first.before):  # an evaluation at a save
        return False
    return bool(_ABOUT_A_MODEL.search(f"{first.before} {first.key}"))


def _is_no_running_loss(item: Named) -> bool:
    """With no step beside it, "Initial loss: 2.5" sums a run up, and "loss heads: 3" is a setting."""
    is_summary = not _OF_A_WHOLE_RUN.isdisjoint(keys.words(item.name)) and not item.validation
    return is_summary or (item.field.integer and item.meaning.strength < keys.COMPONENT)


def _without_counter_or_loss(items: list[Named], prose: int) -> list[Named]:
    """Such a line may belong to the step above it. But start-up messages look the same, so ask for more."""
    measured = [item for item in items if _is_surely_a_metric(item)]
    if not any(item.is_measured for item in items):
        return [item for item in measured if item.field.separator != " "]
    return items if measured else []


def _is_surely_a_metric(item: Named) -> bool:
    meaning, name = item.meaning, item.name
    words = keys.words(name)
    if "best" in words or "elapsed" in words:
        return False
    if meaning.series or meaning.phase or keys.is_familiar(name) or (meaning.measure and words[-1] != "time"):
        return True
    is_grouped = "/" in name and (" " not in name.partition("/")[0]) and name[0].islower()  # "throughput/total tokens"
    return is_grouped or (item.field.is_precise and not item.field.unit and "time" not in words)
