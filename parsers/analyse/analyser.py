"""Work out the plan for one line of text: take it apart into a bar, a table row or a message, and read each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from .. import keys
from ..formats.loader import Format, LineRule, built_in
from ..plan import TOKEN, Header, Plan, Reading
from ..signatures import find_signatures, signature_words
from .classify import Message, interpret
from .fields import Field, field_at, find_fields
from .phrases import rephrase
from .prefixes import Line
from .progress_bars import Bar, find_bar, may_be_training
from .tables import find_header, is_validation_title, row_fields

_HAS_NUMBER = re.compile(r"\d|nan|inf")
_TELLING = ("loss", "entropy", "step", "iter", "epoch", "batch", "update", "episode", "损失")
_HEADINGS = (*_TELLING, "val", "test")
_SHORT_COUNTER = re.compile(r"\b(?:it|itr|ep)\W{1,4}\d|\d ?/ *\d")
_PAIR = re.compile(r"[:=~] *[-\d'\"ni]")
_NOT_PROSE = re.compile(rf"[:=~](?<!\d:) *[-\d'\"ni]|{_SHORT_COUNTER.pattern}|\[\d\d:|%")
_SENTENCE = re.compile(r"(?: [^ ]{1,40}){8}")  # more words than prefixes and a short "accuracy 0.9" have
_OPENING = re.compile(r" *((?i:step|iter|iteration|epoch)[ :=]) *\d")
_NO_RULE = LineRule("generic", "")
_TITLE = Header()


class Analyser:
    def __init__(self, formats: Sequence[Format] = ()) -> None:
        self._rules = [rule for format in (*formats, *built_in()) for rule in format.rules]
        self._keywords = {*_HEADINGS, *signature_words(), *(rule.has.lower() for rule in self._rules)}

    def _is_prose(self, raw: str) -> bool:
        """Free text never repeats its shape, so a sentence with nothing of interest must be turned away cheaply."""
        lower = raw.lower()
        return not (any(map(lower.__contains__, self._keywords)) or _NOT_PROSE.search(lower)) and bool(
            _SENTENCE.search(lower)
        )

    def analyse(self, raw: str, header: Header | None) -> Plan:
        """The plan for a line, under the header that is in force."""
        if not header and self._is_prose(raw):
            return Plan(None)
        line = Line(raw)
        bar = find_bar(line)
        table = header if header and header.columns else None
        start = bar.end if bar else line.start
        parts = [self._bar(line, bar, table)] if bar else []
        if line.text[start:].strip():
            reading, fields = self._message(line, start, table, under_title=header == _TITLE)
            parts.append((reading._replace(glued=bool(bar)), fields))
        readings = tuple(reading for reading, _ in parts if reading.metrics or reading.counters or reading.signatures)
        named = (field.name_tokens for reading, fields in parts if reading.metrics for field in fields)
        name_tokens = tuple(token for tokens in named for token in tokens)
        return Plan(_next_header(line, bar, readings, header), readings, name_tokens)

    def _rule(self, text: str) -> tuple[LineRule, re.Match[str] | None]:
        for rule in self._rules:
            if rule.has in text and (match := rule.pattern.search(text)):
                return rule, match
        return _NO_RULE, None

    def _fields(self, line: Line, spans: Sequence[tuple[int, int]]) -> tuple[list[Field], str, LineRule]:
        """The fields within these spans, what follows the last, and the rule that applies."""
        text = ""
        for start, end in spans:
            text += ("|" if text else "").rjust(start - len(text))[: start - len(text)] + line.text[start:end]
        rule, match = self._rule(text)
        given: list[Field] = []
        groups = {name: value for name, value in (match.groupdict() if match else {}).items() if value}
        for name in groups if match else ():
            assert match
            start, end = match.span(name)
            key = groups.get("key", name) if name == "value" else name
            if name != "key" and (field := field_at(line, key, start, end)):
                given.append(field._replace(name_tokens=line.tokens(*match.span("key"))) if key != name else field)
            text = text[:start] + "|".ljust(end - start) + text[end:]
        worth_reading = not rule.only if match else _may_hold_metrics(text)
        found, rest = find_fields(line, text, spans[0][0]) if worth_reading else ([], "")
        return given + rephrase(found, rest), rest, rule

    def _message(self, line: Line, start: int, header: Header | None, under_title: bool) -> tuple[Reading, list[Field]]:
        end = len(line.text.rstrip())
        body, counters = line.message(start, end)
        if header and (fields := row_fields(line, body if header.logged else start, end, header)):
            return interpret(Message(fields, self._rule(line.text)[0], table=True)), fields
        body = _after_tear(line.text, body)
        fields, rest, rule = self._fields(line, [(body, end)])
        message = Message(fields, rule, line.text[body:end], rest, counters)
        reading = interpret(message) if fields else Reading()
        if under_title and reading.metrics and not reading.counter:
            reading = interpret(message._replace(rule=replace(rule, validation=True)))
        if rule.event:
            return reading._replace(signatures=(rule.signature,)), fields
        settings = not reading.metrics or reading.loose
        signatures = find_signatures(line.text[body:end], settings)
        if "WARNING" in line.text[start:body]:  # an exception that is logged as a warning was caught
            signatures = tuple(signature for signature in signatures if signature.event != "error")
        if signatures and settings and (reading.loose or any(signature.setting for signature in signatures)):
            reading = Reading()
        return reading._replace(signatures=signatures), fields

    def _bar(self, line: Line, bar: Bar, header: Header | None) -> tuple[Reading, list[Field]]:
        start, counters = line.message(line.start, bar.start)
        description = line.text[start : bar.start]
        counters.update(bar.counters)
        if header and (fields := row_fields(line, start, bar.start, header)):
            return interpret(
                Message(fields, self._rule(description)[0], counters=counters, bar=True, table=True)
            ), fields
        fields, rest, rule = self._fields(line, [(start, bar.start), bar.values])
        signatures = find_signatures(line.text[bar.message :], False) if bar.message < bar.end else ()
        if not may_be_training(description) and not any(keys.meaning(field.key).role == "loss" for field in fields):
            return Reading(signatures=signatures), []
        reading = interpret(Message(fields, rule, description, rest, counters, bar=True))
        return reading._replace(nested=line.nested, signatures=signatures), fields


def for_layer(plan: Plan, digits: Sequence[str]) -> list[Reading] | None:
    """A plan for `norm/blocks.0.bias` with other digits in the name. A model has thousands, and all mean the same."""
    if len(plan.readings) != 1 or len(plan.readings[0].metrics) != 1:
        return None
    (reading,), (metric,) = plan.readings, plan.readings[0].metrics
    text = TOKEN.split(metric.name)
    if metric.candidate or metric.timer or "." not in metric.name or len(text) != len(digits) + 1:
        return None
    name = text[0] + "".join(number + after for number, after in zip(digits, text[1:], strict=True))
    return [reading._replace(metrics=(metric._replace(name=name),))]


def _after_tear(text: str, start: int) -> int:
    """Where one rank's line breaks into another's, the first may be cut short, and only the last is whole."""
    if opening := _OPENING.match(text, start):
        again = text.rfind(opening[1], opening.end())
        if again > 0 and (text[again - 1].isalnum() or text[again - 1] == ".") and _OPENING.match(text, again):
            return again
    return start


def _next_header(line: Line, bar: Bar | None, readings: Sequence[Reading], header: Header | None) -> Header | None:
    """A table's header holds until the next. A title holds over plain values, up to the first loss."""
    text = line.text[: bar.start].rstrip(": ") if bar else line.text.rstrip()
    lower = "" if "...." in text else text.lower()
    if any(map(lower.__contains__, _HEADINGS)) and not any(
        reading.metrics or reading.signatures for reading in readings
    ):
        start = line.body(line.start, len(text))
        if "..." not in text and (found := find_header(text, start, logged=start > line.start)):
            return found
        if not bar and not (header and header.columns) and is_validation_title(text[start:]):
            return _TITLE
    if header == _TITLE and any(map(str.isalnum, line.text)) and not (readings and readings[-1].loose):
        return None
    return header


def _may_hold_metrics(text: str) -> bool:
    """A quick look, which spares most lines of a preamble the slow one."""
    text = text.lower()
    is_dump = "......" in text or text.count("=none") + text.count("=false") > 3
    if is_dump or not _HAS_NUMBER.search(text):
        return False
    if any(map(text.__contains__, _TELLING)) or _SHORT_COUNTER.search(text):
        return True
    return len(text.split()) <= 4 + 5 * len(_PAIR.findall(text))
