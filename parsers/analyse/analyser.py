"""Work out the plan for one line of text: take it apart into a bar, a table row or a message, and read each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...series.patterns import lazy_regex
from .. import keys
from ..formats.loader import Format, built_in
from ..plan import FOLD, QUOTED, TOKEN, Header, Joining, Plan, Reading
from ..signatures import Signature, find_signatures, signature_words
from . import free_text, records
from .classify import Message, interpret
from .fields import Field
from .headers import announces_evaluation, is_banner, next_header
from .prefixes import Line
from .progress_bars import Bar, counters_of, counts_epochs_from_zero, find_bar, may_be_training
from .rules import FormatRules
from .tables import row_fields
from .unread import suggested_rule

# A sentence with no decimal number can say something only if it holds one of these, or the keyword of a signature,
# a label or a rule. The last three are of the rows of dicts and boxes.
_SIGNS_OF_A_REPORT = ("loss", "reward", "epoch", "valid", "eval", "0e-0", '":', "':", "| ")
# A warning from Python or a logger, printed in the middle of a report's line.
_INTRUDER = lazy_regex(
    r"(?<=[\d|] )/\S+\.py:\d+: \w*Warning: |(?<=\d)/[a-z]\S+\.py:\d+: \w*Warning: "
    r"|(?<=\d)(?:WARNING|INFO|ERROR):"
)
# These are signs of one only among few words.
WEAK_KEYWORDS = (
    "step",
    "iter",
    "batch",
    "update",
    "episode",
    "test",
    ":0",
    ": 0",
    "=0",
    "= 0",
    "0/0",
    " it 0",
    " ep 0",
)
_SHORT_TEXT = 5
# A logger's level is all that marks this as an error. The program has handled it, and may or may not go on.
_LOGGED_ERROR = Signature(has=("error", "critical"), event="error", caught=True)
_ERROR_LEVEL = lazy_regex(r"\b(?:ERROR|CRITICAL)\b")
_FROM_A_LIBRARY = lazy_regex(r"\.cc:\d+\]")  # TensorFlow's and XLA's C++ code tells of its allocators and kernels
_OPENING = lazy_regex(r" *(?P<counter>(?i:step|iter|iteration|epoch)[ :=]) *\d(?=[\W\d]*(?P<next_word>[A-Za-z]{0,2}))")


class _Understood(NamedTuple):
    """The bar or the message of a line, read."""

    reading: Reading
    fields: Sequence[Field] = ()
    quoted: bool = False  # it is a prompt or a completion


class Analyser:
    """Makes the plan for a kind of line. It remembers nothing of the lines that it has seen."""

    def __init__(self, formats: Sequence[Format] = ()) -> None:
        rules = [rule for format in (*formats, *built_in()) for rule in format.rules]
        self._rules = FormatRules(rules)
        # A text such as "s:" would be found in any sentence. The built-in rules that have one all read decimals.
        texts = [rule.has for rule in rules if len(rule.has) > _SHORT_TEXT]
        texts += [rule.has for format in formats for rule in format.rules]
        self.keywords = frozenset(
            {*_SIGNS_OF_A_REPORT, *free_text.LABELS, *signature_words(), *texts, *_LOGGED_ERROR.has}
        )

    def analyse(self, raw: str, header: Header | None) -> Plan:
        """The plan for a line, under the header that is in force."""
        line = Line(raw)
        if free_text.is_panel_row(line.text):
            return Plan(header)
        bar = find_bar(line)
        parts = [self._bar(line, bar, header)] if bar else []
        start = bar.end if bar else line.start
        if line.text[start:].strip():
            parts.append(self._message(line, start, header, glued=bool(bar)))
        readings = tuple(part.reading for part in parts if part.reading.has_content)
        named = [field for part in parts if part.reading.metrics for field in part.fields]
        name_tokens = tuple(token for field in named for token in field.name_tokens)
        following = next_header(line, bar, readings, header, quoted=any(part.quoted for part in parts))
        may_join = following == header and FOLD not in raw and not any(reading.signatures for reading in readings)
        return Plan(following, readings, name_tokens, records.joining(line) if may_join else Joining.ALONE)

    def _bar(self, line: Line, bar: Bar, header: Header | None) -> _Understood:
        start, counters = line.message(line.start, bar.start)
        description = line.text[start : bar.start]
        counters.update(counters_of(bar, description))
        if header and header.columns and (fields := row_fields(line, start, bar.start, header)):
            rule = self._rules.first(description)[0]
            return _Understood(interpret(Message(fields, rule, counters=counters, bar=True, table=True)), fields)
        message = self._rules.message(line, [(start, bar.start), bar.values])
        signatures = find_signatures(line.text[bar.message :], False) if bar.message < bar.end else ()
        has_loss = any(keys.meaning(field.key).loss for field in message.fields)
        if not has_loss and not may_be_training(bar, description):
            signatures = signatures or find_signatures(description, False)
            return _Understood(Reading(signatures=signatures, announces_evaluation=announces_evaluation(description)))
        reading = interpret(message._replace(text=description, counters=counters, bar=True))
        reading = reading._replace(nested=line.nested, from_zero=counts_epochs_from_zero(line.text))
        return _Understood(reading._replace(signatures=signatures), message.fields)

    def _message(self, line: Line, start: int, header: Header | None, glued: bool) -> _Understood:
        end = len(line.text.rstrip())
        body, counters = line.message(start, end)
        may_be_row = header and header.columns and not header.in_bars
        if header and may_be_row and (fields := row_fields(line, body if header.logged else start, end, header)):
            return _Understood(interpret(Message(fields, self._rules.first(line.text)[0], table=True)), fields)
        if FOLD in line.raw and (fields := records.box_fields(line)) is not None:
            rule = self._rules.first(line.text)[0]
            return _Understood(interpret(Message(fields, rule, record=True)) if fields else Reading(), fields)

        intruder = _INTRUDER.search(line.text, body + 1, end) if _may_be_broken_into(line.text) else None
        message = self._rules.message(line, [(_after_tear(line.text, body), intruder.start() if intruder else end)])
        message = message._replace(
            counters=counters, record=FOLD in line.raw, bare_label=line.has_bare_label and body == line.start
        )
        reading = _under_title(message, header) if message.fields else Reading()
        if reading.loose and _FROM_A_LIBRARY.search(line.text, start, body + 100):
            reading = Reading()
        labelled = free_text.has_label(message.text)
        if (labelled or header == QUOTED) and not free_text.is_the_programs_own(reading, message.fields, message.text):
            return _Understood(
                Reading(signatures=() if labelled else find_signatures(message.text, False)), quoted=True
            )
        text = message.text + (line.text[intruder.start() : end] if intruder else "")
        reading = _with_signatures(reading, message._replace(text=text))
        if not (reading.metrics or reading.signatures):
            reading = _with_signs(reading, line.text[start:body], message.text)
        return _Understood(reading._replace(glued=glued), message.fields)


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


def _under_title(message: Message, header: Header | None) -> Reading:
    """A title such as "Validation:" gives its phase to the values below it, but not to a line that has a step."""
    reading = interpret(message)
    if not header or reading.counter:
        return reading
    series = {metric.likely_series for metric in reading.metrics}
    if header.recap and "loss" in series:
        return Reading()
    if {"loss", "val_loss"} <= series:
        return reading
    return interpret(message._replace(title=header.phase))


def _with_signatures(reading: Reading, message: Message) -> Reading:
    """Add the event and the settings that the message may announce. Their numbers are no metrics."""
    if message.rule.event:
        return reading._replace(signatures=(message.rule.signature,))
    may_be_settings = (not reading.metrics or reading.loose) and not (message.trusted and reading.counter)
    signatures = find_signatures(message.text, may_be_settings)
    if (signatures and reading.loose) or any(signature.setting for signature in signatures):
        return Reading(signatures=signatures)
    return reading._replace(signatures=signatures)


def _with_signs(reading: Reading, prefix: str, text: str) -> Reading:
    """Add what a line with no metrics and no known event may still show."""
    if _ERROR_LEVEL.search(prefix) and any(map(str.isalpha, text)):
        return reading._replace(signatures=(_LOGGED_ERROR,))
    return reading._replace(
        unread=suggested_rule(text), banner=is_banner(text), announces_evaluation=announces_evaluation(text)
    )


def _may_be_broken_into(text: str) -> bool:
    """A quick look."""
    return ".py:" in text or "ING:" in text or "INFO:" in text or "ERROR:" in text


def _after_tear(text: str, start: int) -> int:
    """Where one rank's line breaks into another's, the first may be cut short, and only the last is whole."""
    if not (opening := _OPENING.match(text, start)):
        return start
    again = text.rfind(opening["counter"], opening.end())
    second = _OPENING.match(text, again) if again > 0 and text[again - 1] not in " ,;|([_" else None
    return again if second and opening["next_word"] in (second["next_word"], opening["counter"][:2]) else start
