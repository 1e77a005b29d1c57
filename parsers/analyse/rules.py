"""Find a message's fields: first by the patterns of a format's rule, then by those of glued numbers, then by name."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...series.patterns import lazy_regex
from .. import keys
from ..formats.loader import LineRule
from .fields import Field, field_at, find_fields
from .free_text import NUMERIC_LOSS, without_strings
from .message import Message
from .phrases import ASIDE, glued_patterns, rephrase, with_lists_slashed
from .prefixes import Line

_TELLING = ("loss", "entropy", "step", "iter", "epoch", "batch", "update", "episode", "损失")

_NO_RULE = LineRule("generic", "")
_HAS_NUMBER = lazy_regex(r"\d|nan|inf")
_SHORT_COUNTER = lazy_regex(r"\b(?:it|itr|ep)\W{1,4}\d|\d ?/ *\d")
_PAIR = lazy_regex(r"[:=~] *[-\d'\"ni]")
_LIST_OF_LOSSES = lazy_regex(r"""loss(?:es)?['"]: ?\[[^\],]{1,30},""")
# With no counter and no loss, an integer counts only under a name such as these.
_MAY_BE_MEASURED = lazy_regex(r"\d\.\d|\de-|nan|inf|/|acc|rew|ret|score|[ft]ps|per.s|len|lr|time|norm|scale|ppl|kl")
_DOWNLOAD = lazy_regex(r"\d ?[kmg]i?b/s.* eta ")

_PHASE = r"\b(?:val|valid|validation|validating|eval|evaluation|evaluating|test|testing|dev)\b"
_NAME = r"([A-Za-z][\w./-]{0,40}(?<!\.))"
# The name of a validation set: "Eval on c4", "Val [wiki]", "[wiki] val loss", "dataset=c4".
_DATA_SET = lazy_regex(
    rf"{_PHASE}(?: (?:results|set))?(?: ?[\[(]{_NAME}[\])]"
    rf"| (?:on|for) (?:the )?(?:dataset )?['\"]?{_NAME}(?![\w ]*\d *[:,]))"
    rf"|^\W*\[{_NAME}\] {_PHASE}"
    rf"|\b(?:dataset|data_set|domain|subset|language)['\"]? ?[:=] ?['\"]?{_NAME}",
    re.IGNORECASE,
)
_NO_DATA_SET = keys.PHASES | {"best", "new", "info", "avg", "mean", "final", "all", "full", "this", "last", "done"}


class FormatRules:
    """The rules of all formats, in the order in which they are tried."""

    def __init__(self, rules: Sequence[LineRule]) -> None:
        self._rules = rules

    def first(self, text: str) -> tuple[LineRule, re.Match[str] | None]:
        for rule in self._rules:
            if rule.has in text and (match := rule.pattern.search(text)):
                return rule, match
        return _NO_RULE, None

    def message(self, line: Line, spans: Sequence[tuple[int, int]]) -> Message:
        """The message that these spans of the line make up."""
        start = spans[0][0]
        text = whole = without_strings(_within(line.text, spans))
        rule, match = self.first(text)
        given: list[Field] = []
        if match:
            given, text = _take_groups(line, text, match)
        if rule.only if match else not _may_hold_metrics(text):
            return Message(given, rule, whole[start:])
        glued: list[Field] = []
        for pattern in glued_patterns(text):
            if written := pattern.search(text):
                taken, text = _take_groups(line, text, written)
                glued += taken
                text = _blanked(text, *written.span())
        if aside := ASIDE.search(text):
            glued += _take_groups(line, text, aside)[0]
            text = text[: aside.start()].ljust(aside.end()) + text[aside.end() :]
        found, rest = find_fields(line, with_lists_slashed(text), start)
        fields = given + rephrase(sorted(glued + found, key=lambda field: field.start), rest)
        return _with_data_set(Message(fields, rule, whole[start:], rest), line, whole, match)


def _within(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """The text of the spans at its own positions, with a bar between one span and the next."""
    kept = ""
    for start, end in spans:
        kept += ("|" if kept else "").rjust(start - len(kept))[: start - len(kept)] + text[start:end]
    return kept


def _blanked(text: str, start: int, end: int) -> str:
    return text[:start] + "|".ljust(end - start) + text[end:]


def _take_groups(line: Line, text: str, match: re.Match[str]) -> tuple[list[Field], str]:
    """The fields that a pattern's groups give, and the text without them. `key` and `value` make one field."""
    fields: list[Field] = []
    for name, written in match.groupdict().items():
        if not written or name == "set":
            continue
        is_pair = name == "value" and "key" in match.re.groupindex
        if field := field_at(line, match["key"] if is_pair else name.removeprefix("nth_"), *match.span(name)):
            fields.append(field._replace(name_tokens=line.tokens(*match.span("key"))) if is_pair else field)
        text = _blanked(text, *match.span(name))
    return fields, text


def _with_data_set(message: Message, line: Line, text: str, by_rule: re.Match[str] | None) -> Message:
    """Name the validation set, so that the losses of several do not make one curve."""
    if not message.fields:
        return message
    if by_rule and by_rule.groupdict().get("set"):
        span = by_rule.span("set")
    elif found := _DATA_SET.search(text, 0, 400):
        span = found.span(found.lastindex or 0)
    else:
        return message
    name = text[slice(*span)]
    meaning = keys.meaning(name)
    if name.lower() in _NO_DATA_SET or meaning.counter or meaning.measure:
        return message
    first, *others = message.fields  # the digits in the name tell lines apart, as those in a key do
    first = first._replace(name_tokens=(*first.name_tokens, *line.tokens(*span)))
    return message._replace(fields=[first, *others], data_set=name)


def _may_hold_metrics(text: str) -> bool:
    """A quick look, which spares most lines of a preamble the slow one."""
    text = text.lower()
    is_dump = "......" in text or text.count("=none") + text.count("=false") > 3
    if is_dump or not _HAS_NUMBER.search(text) or _DOWNLOAD.search(text):
        return False
    if _LIST_OF_LOSSES.search(text) and not NUMERIC_LOSS.search(text):  # a whole history
        return False
    if any(map(text.__contains__, _TELLING)) or _SHORT_COUNTER.search(text):
        return True
    if text.isascii() and not _MAY_BE_MEASURED.search(text):
        return False
    return len(text.split()) <= 4 + 5 * len(_PAIR.findall(text))
