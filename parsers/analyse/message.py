"""One message's fields, each with its meaning and its phase: training, validation or test."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ...series.patterns import lazy_regex
from ...series.secrets import is_secret
from .. import keys
from ..formats.loader import LineRule
from ..plan import TEST, TRAINING, VALIDATION, Counter, Slot
from .fields import Field

_CHUNK = lazy_regex(r"[\w./=-]+")
_PATH = lazy_regex(r"^\.{0,2}/|/$|\w\.\w")
# With these, a phase still names all that follows it: "Val-Epoch 3", "val_metrics: {...}". With others, as in
# "val_acc", it names one value.
_LABEL_WORDS = {"epoch", "step", "iter", "batch", "metrics", "stats", "result", "results", "log", "set", "ema", "phase"}
_LABEL_WORDS |= {"metric", "summary"}
_TAG = lazy_regex(r"\[[\w ()-]{3,40}\]")
_SURELY_VALIDATION = frozenset({"val", "valid", "validation", "eval", "evaluation"})
_CLOSING_TAG = lazy_regex(r"[\s,|(\[]+(?:on (?:the )?)?\w+(?: set| data| dataset)?[\s.)\]]*")
_DECLARED_PHASE = lazy_regex(
    rf"""(?:mode|phase|split|stage|event|type|kind|set(?<=\Wset))"""
    rf"""(?:["']?\s*[:=]\s*["']?|(?<=phase) )({"|".join(sorted(keys.PHASES))})(?![a-z])""",
    re.IGNORECASE,
)
_FLAGGED_VALIDATION = lazy_regex(
    r"""(?:["']|\b)(?:is_)?(?:(?:eval|val\w*|test)(?:["']: ?|=)[tT]rue|train(?:ing)?(?:["']: ?|=)[fF]alse)"""
)
_UP_TO_A_BRACE = lazy_regex(r"[^{}]*[{}]|[^{}]+")
_PROSE_WORD = lazy_regex(r"[^\W\d_]{2,}")
_COMPOSER_PREFIX = lazy_regex(r"^(?:Train|Eval) (?=\S*/)")
# The part of a sentence that has run into the name of a loss: "finished with loss", "100 batches loss".
_LEAD_IN = lazy_regex(
    r".*\b(?:with|an?|the|and|gets?|got|ha[sd]|finished|completed?|done|ended|results?|summary"
    r"|batches|steps|iters|iterations|samples|epochs|(?<!')m?s|secs?|seconds) (?=.*loss)",
    re.IGNORECASE,
)
_SMALL_WORDS = frozenset({"in", "at", "on", "of", "for", "to", "from", "by", "over", "after", "with", "and", "the"})
_EARLIER_VALUE = frozenset({"best", "final", "lowest", "initial", "previous", "prev"})
_OF_A_SAVED_MODEL = lazy_regex(r"sav(?:e|ed|ing) (?:the |new )*best\b|(?:new )?best (?:\w+ )?saved\b", re.IGNORECASE)
_PART_OF_OTHER_TOTAL = lazy_regex(r"data|load|forward|fwd|free|used|correct|param", re.IGNORECASE)
_RESOURCE = lazy_regex(r"mem|\bv?ram\b|\btim(?:es?|ings?)\b", re.IGNORECASE)


class Message(NamedTuple):
    """The fields of one message, and what is known of the text round them."""

    fields: list[Field]
    rule: LineRule
    text: str = ""
    rest: str = ""  # after the last field
    counters: Mapping[Counter, Slot] = {}  # from prefixes and bars
    bar: bool = False
    table: bool = False
    record: bool = False  # it was printed over several lines, as a box or a dict
    bare_label: bool = False  # its rank is only an integer and a colon, which may as well be its step
    title: str = TRAINING  # the phase that a title above has announced
    data_set: str = ""  # the validation set that it names

    @property
    def trusted(self) -> bool:
        """Whether its form alone shows that it is a report, and no sentence or setting."""
        return self.rule.format != "generic" or self.table or self.bar

    @property
    def opening_phase(self) -> str:
        """The phase of its first field, unless the text says otherwise."""
        return VALIDATION if self.rule.validation else self.title


class Named(NamedTuple):
    """A field, and what its name and its place in the line say of it."""

    field: Field  # under the key that its rule gives it
    name: str  # as printed
    meaning: keys.Meaning
    phase: str

    @property
    def validation(self) -> bool:
        return self.phase != TRAINING

    @property
    def is_loss(self) -> bool:
        return self.meaning.loss

    @property
    def is_measured(self) -> bool:
        """Whether its name is surely that of a metric."""
        return bool(self.meaning.measure or self.meaning.series or self.meaning.phase)


def phase_named(text: str, otherwise: str) -> str:
    """The last phase that a word of `text` names."""
    phase = VALIDATION if _is_tagged_validation(text) else otherwise
    for chunk in _CHUNK.findall(text):
        phase = _phase_of(chunk) or phase
    return phase


@lru_cache(maxsize=1 << 12)
def _phase_of(chunk: str) -> str | None:
    """The phase that a word, or some words joined by punctuation, names for what follows."""
    words = set() if _PATH.search(chunk) else set(keys.words(chunk)) - _LABEL_WORDS
    if not words:
        return None
    if words <= keys.TRAIN:
        return TRAINING
    if words <= keys.VALIDATION:
        return TEST if any(word.startswith("test") for word in words) else VALIDATION
    return None


def _is_tagged_validation(text: str) -> bool:
    """As "[Diffusion-Val]" is. "test" is not enough here, as experiments have names like "[test_run]"."""
    tags = (set(keys.words(tag)) for tag in _TAG.findall(text))
    return any(not _SURELY_VALIDATION.isdisjoint(tag) and keys.TRAIN.isdisjoint(tag) for tag in tags)


def name_fields(message: Message) -> tuple[list[Named], int]:
    """The fields that are worth keeping, and the number of words that belong to none."""
    rule = message.rule
    declared = _declared_phase(message.text)
    phase = phase_named(declared or _label(message), message.opening_phase)
    named: list[Named] = []
    prose = _count_words(message.rest)
    phases = [phase] * len(message.fields) if declared else _phases_in_turn(message.fields, phase)
    for field, phase in zip(message.fields, phases, strict=True):
        lead_in = _LEAD_IN.match(field.key) if " " in field.key and not message.table else None
        name = _COMPOSER_PREFIX.sub("", field.key[lead_in.end() :] if lead_in else field.key)
        prose += _count_words(field.before) + (_count_words(lead_in[0]) if lead_in else 0)
        alias = rule.names.get(name, name)
        meaning = keys.Meaning() if name in rule.timers or rule.unit != "s" else _meaning(alias, field)
        is_known = meaning.counter or name in rule.names or rule.timers
        if field.separator == " " and not is_known and _is_a_phrase(name, meaning):
            prose += len(name.split())
        elif not (_is_unwanted(field, name, alias, meaning) or (meaning.loss and _counts_games(name, message))):
            named.append(Named(field._replace(key=alias), name, meaning, _own_phase(meaning, phase)))
    return _with_other_name_for_loss(_with_training_loss(named)), prose


def _declared_phase(text: str) -> str:
    """The word for the phase of a whole record, as in `"mode": "val"` or `"train": false`."""
    declared = _DECLARED_PHASE.search(text)
    return declared[1] if declared else VALIDATION if _FLAGGED_VALIDATION.search(text) else ""


def _phases_in_turn(fields: list[Field], phase: str) -> Iterator[str]:
    """The phase that the words so far give each field. One that names a nested dict ends with that dict."""
    outer: list[str] = []
    for field in fields:
        for text in _UP_TO_A_BRACE.findall(f"{field.before} {field.key}"):
            outer += [phase] if text.endswith("{") else []
            phase = outer.pop() if text.endswith("}") and outer else phase_named(text, phase)
        yield phase


def _label(message: Message) -> str:
    """The text that may name the phase of the whole message: a bar's description, or a last word such as "(val)"."""
    if message.bar:
        return message.text
    is_of_last_field = any(keys.meaning(field.key).validation is not None for field in message.fields[-1:])
    return message.rest if _CLOSING_TAG.fullmatch(message.rest) and not is_of_last_field else ""


def _meaning(key: str, field: Field) -> keys.Meaning:
    meaning = keys.meaning(key) if field.whole else keys.meaning_of_decimal(key)
    is_a_score = meaning.setting and not field.integer and "precision" in key.lower()  # and no number of bits
    return meaning._replace(setting=False, measure=True) if is_a_score else meaning


def _count_words(text: str) -> int:
    return len(_PROSE_WORD.findall(text))


def _own_phase(meaning: keys.Meaning, phase: str) -> str:
    """A key that names a phase overrules the words before it."""
    if meaning.validation is None:
        return phase
    return VALIDATION if meaning.validation else TRAINING


def _is_a_phrase(name: str, meaning: keys.Meaning) -> bool:
    """Whether words that only a space parts from a number fail to name it, as "the loss fell by" does."""
    words = name.split()
    if not words or meaning.series not in (None, "loss") or keys.meaning(words[-1]).measure:
        return False
    if len(words) == 2 and words[0].lower() in keys.PHASES and keys.is_familiar(name):  # "test error"
        return False
    if meaning.strength > keys.COMPONENT:  # "loss train", "avg loss so far"
        return words[-1].lower() in ("on", "for", "in", "over", "last", "per")
    return len(words) > 1 or meaning.loss or name.lower() in _SMALL_WORDS


def _is_unwanted(field: Field, name: str, alias: str, meaning: keys.Meaning) -> bool:
    """Whether a rule drops it, it is a secret, or it recalls an earlier value, as in "best: loss 0.5"."""
    is_recalled = meaning.series and not _EARLIER_VALUE.isdisjoint(keys.words(field.before[-24:])[-1:])
    return bool((name and not alias) or is_recalled or _OF_A_SAVED_MODEL.match(name) or is_secret(name, 0))


def _counts_games(name: str, message: Message) -> bool:
    """Whether a loss is the opposite of a win on the same line, as in "wins 7, losses 3"."""
    opposite = name.lower().replace("losses", "wins").replace("loss", "win")
    if "win" not in opposite or not any(field.key.lower() == opposite for field in message.fields):
        return False
    own = next((field for field in message.fields if field.key == name), None)
    return not own or own.integer or bool(own.unit) or own.written.startswith("0")  # a count, or a share


def _with_training_loss(named: list[Named]) -> list[Named]:
    """In "epoch 3, val loss 0.7, loss 0.5" or "train acc 0.9, val acc 0.8, loss 0.5", the bare loss is training's."""
    plain = [item for item in named if item.meaning.strength == keys.PLAIN and item.is_loss]
    if not plain or named[0].validation or any(not item.validation for item in plain):
        return named
    before = named[: named.index(plain[0])]
    follows_results = len(plain) == 1 and any(item.meaning.validation is False and item.is_measured for item in before)
    if not (any(item.meaning.validation for item in plain) or (follows_results and before[-1].meaning.validation)):
        return named
    return [item._replace(phase=TRAINING) if item in plain and not item.meaning.validation else item for item in named]


def _with_other_name_for_loss(named: list[Named]) -> list[Named]:
    """On a line with no loss, take a "cost" or a "total" for it, unless it has a unit or sums something else."""
    if any(item.is_loss for item in named) or not any(item.meaning.may_be_loss for item in named):
        return named
    sums_others = any(_PART_OF_OTHER_TOTAL.search(item.name) for item in named)
    sums_others |= any(_RESOURCE.search(item.field.before) for item in named)  # "memory, total: 7.5"
    sums_terms = any(item.name == "box" for item in named)  # as YOLO's does, which is an integer while it is large

    def is_the_loss(item: Named) -> bool:
        is_plain = not (item.field.unit or item.field.slot.power) and (sums_terms or not item.field.integer)
        return item.meaning.may_be_loss and is_plain and (item.meaning.measure or not sums_others)

    as_loss = {"series": "loss", "strength": keys.COMPONENT, "measure": True, "loss": True}
    return [item._replace(meaning=item.meaning._replace(**as_loss)) if is_the_loss(item) else item for item in named]
