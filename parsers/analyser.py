"""Work out the plan for one line of text: take it apart into a bar, a table row or a message, and read each."""

from __future__ import annotations

import re
from collections.abc import Sequence

from . import keys
from .bars import Bar, find_bar, may_be_training
from .fields import Field, field_at, find_fields
from .format import Format, Rule, built_in
from .interpret import Message, interpret
from .line import Line
from .plan import Plan, Reading
from .signatures import find_signatures
from .tables import Header, find_header, row_fields

_HAS_NUMBER = re.compile(r"\d|nan|inf", re.IGNORECASE)
_NO_RULE = Rule("generic", "")


class Analyser:
    def __init__(self, formats: Sequence[Format] = ()) -> None:
        self._rules = [rule for format in (*formats, *built_in()) for rule in format.rules]

    def analyse(self, raw: str, header: Header | None) -> Plan | Header:
        """The plan for a line, or the header that it is. `header` is that of the table above, if any."""
        line = Line(raw)
        bar = find_bar(line)
        start = bar.end if bar else line.start
        parts = [self._bar(line, bar, header)] if bar else []
        if line.text[start:].strip():
            parts.append(self._message(line, start, header))
            if not bar and not (parts[0][0].metrics or parts[0][0].counters or parts[0][0].signatures):
                return find_header(line.text.rstrip(), line.message(start, len(raw))[0]) or Plan()
        elif (
            bar and not parts[0][0].metrics and (found := find_header(line.text[: bar.start].rstrip(": "), line.start))
        ):
            return found
        readings = tuple(reading for reading, _ in parts if reading.metrics or reading.counters or reading.signatures)
        named = (field.name_tokens for reading, fields in parts if reading.metrics for field in fields)
        infinite = any("inf" in metric.slot.word for reading in readings for metric in reading.metrics)
        return Plan(readings, tuple(token for tokens in named for token in tokens), infinite)

    def _rule(self, text: str) -> tuple[Rule, re.Match[str] | None]:
        for rule in self._rules:
            if rule.has in text and (match := rule.pattern.search(text)):
                return rule, match
        return _NO_RULE, None

    def _fields(self, line: Line, spans: Sequence[tuple[int, int]]) -> tuple[list[Field], str, Rule]:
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
        found, rest = ([], "") if rule.only or not _HAS_NUMBER.search(text) else find_fields(line, text, spans[0][0])
        return given + found, rest, rule

    def _message(self, line: Line, start: int, header: Header | None) -> tuple[Reading, list[Field]]:
        end = len(line.text.rstrip())
        if header and (fields := row_fields(line, start, end, header)):
            return interpret(Message(fields, self._rule(line.text)[0], table=True)), fields
        body, counters = line.message(start, end)
        fields, rest, rule = self._fields(line, [(body, end)])
        reading = interpret(Message(fields, rule, line.text[body:end], rest, counters)) if fields else Reading()
        if rule.event:
            return reading._replace(signatures=(rule.signature,)), fields
        settings = not reading.metrics or reading.loose
        signatures = find_signatures(line.text[body:end], settings)
        if signatures and settings and (reading.loose or any(signature.setting for signature in signatures)):
            reading = Reading()
        return reading._replace(signatures=signatures), fields

    def _bar(self, line: Line, bar: Bar, header: Header | None) -> tuple[Reading, list[Field]]:
        start, counters = line.message(line.start, bar.start)
        description = line.text[start : bar.start]
        counters.update(bar.counters)
        if header and (fields := row_fields(line, start, bar.start, header)):
            return interpret(Message(fields, _NO_RULE, counters=counters, bar=True, table=True)), fields
        fields, rest, rule = self._fields(line, [(start, bar.start), bar.values])
        signatures = find_signatures(line.text[bar.message :], False) if bar.message < bar.end else ()
        if not may_be_training(description) and not any(keys.meaning(field.key).role == "loss" for field in fields):
            return Reading(signatures=signatures), []
        reading = interpret(Message(fields, rule, description, rest, counters, bar=True))
        return reading._replace(nested=line.nested, signatures=signatures), fields
