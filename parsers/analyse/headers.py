"""Lines that say how those below them are to be read: a table's names, a title, or the label of a prompt."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...series.patterns import lazy_regex
from .. import keys
from ..plan import QUOTED, TEST, VALIDATION, Header, Reading
from .prefixes import Line
from .progress_bars import Bar
from .tables import continued, find_header

_HEADING_WORD = lazy_regex(r"loss|entropy|step|iter|epoch|batch|update|episode|reward|val|test|损失|r,l,t|final|best")
_TITLE_END = lazy_regex(r"(?:[:*=-]|\.\.\.|esults|etrics|(?:ing|ion|of) epoch \d+)$", re.IGNORECASE)
_BARE_TITLE = lazy_regex(
    r"[\s[(*=#>-]*(?:(?:start|starting|begin|run|running|phase:|mode:) )?[a-z]+[\s\])*=#<.!-]*", re.IGNORECASE
)
_RECAP = lazy_regex(
    r"\W*(?:(?:final|best) (?:training |model |epoch )?(?:results?|metrics|performance|summary|stat(?:istic)?s)"
    r"|best (?:model|epoch)(?= ?:))\W*",
    re.IGNORECASE,
)
_OVER = frozenset({"done", "finished", "end", "ended", "skipping", "skipped", "no"})
_PLAIN_VALUE = lazy_regex(r"\s+[A-Za-z][\w ]{0,30}: *[\d,/]+\s*")  # such as "  Samples: 500", which is no series
_LONGEST_TITLE, _LONGEST_ANNOUNCEMENT = 5, 10  # words
_EVALUATING = lazy_regex(r"\W*(?:evaluating|validating|testing) (?:the )?(?:model|on)\b.*(?:\.\.\.|:)$", re.IGNORECASE)
_EVALUATION_WORD = lazy_regex("val|test|dev|验证|测试|评估", re.IGNORECASE)  # spares most lines the split into words
_WORD = lazy_regex(r"[^\W\d_]{2,}")
_BANNER = lazy_regex(
    r"\W*(?:(?:starting|start|running|training|begin) )?(?:fold|run|trial|seed|stage|phase|task|round|experiment)"
    r"[ :#\[]{1,3}\d+(?:(?: ?/ ?| of )\d+)?\W*$",
    re.IGNORECASE,
)


def is_banner(text: str) -> bool:
    """Whether a line such as "=== Fold 2/5 ===" may open another training run."""
    return bool(_BANNER.match(text))


def announces_evaluation(text: str) -> bool:
    """Whether a line with no metrics speaks of an evaluation, and not of training."""
    words = keys.words(text[:200]) if _EVALUATION_WORD.search(text, 0, 200) else []
    return len(words) <= _LONGEST_ANNOUNCEMENT and _names_only_validation(words)


def _names_only_validation(words: list[str]) -> bool:
    return not keys.VALIDATION.isdisjoint(words) and keys.TRAIN.isdisjoint(words)


def is_a_sentence(raw: str) -> bool:
    """Whether a line has words enough, after its prefixes, to be known again when a second launch prints it."""
    line = Line(raw)
    return len(_WORD.findall(line.text, line.body(line.start, len(raw)))) > 1


def next_header(
    line: Line, bar: Bar | None, readings: Sequence[Reading], header: Header | None, quoted: bool
) -> Header | None:
    """The header in force after this line.

    A table's holds until the next. A title holds over plain values, up to the first loss. Quoted text goes on until
    the trainer's next report.
    """
    in_table = bool(header and header.columns)
    says_nothing = not any(reading.metrics or reading.signatures for reading in readings)
    if says_nothing and (found := _header_in(line, bar, may_be_title=not in_table)):
        return continued(header, found) if header else found
    if header and in_table:
        return header._replace(in_bars=True) if any(reading.bar and reading.closed for reading in readings) else header
    if quoted:
        return QUOTED
    if header == QUOTED:
        return None if any(reading.metrics or reading.counters for reading in readings) else header
    is_empty = not any(map(str.isalnum, line.text))
    is_plain_value = readings[-1].loose if readings else _PLAIN_VALUE.fullmatch(line.text)
    return header if is_empty or is_plain_value else None


def _header_in(line: Line, bar: Bar | None, may_be_title: bool) -> Header | None:
    text = line.text[: bar.start].rstrip(": ") if bar else line.text.rstrip()
    if "...." in text or not _HEADING_WORD.search(text.lower()):
        return None
    start = line.body(line.start, len(text))
    if "..." not in text and (table := find_header(text, start, logged=start > line.start)):
        return table
    return _title(text[start:]) if may_be_title and not bar else None


def _title(text: str) -> Header | None:
    if _RECAP.fullmatch(text):
        return Header(recap=True)
    words = keys.words(text[:80]) if _TITLE_END.search(text[-24:]) or _BARE_TITLE.fullmatch(text) else []
    longest = _LONGEST_ANNOUNCEMENT if _EVALUATING.match(text) else _LONGEST_TITLE
    if len(words) > longest or not _OVER.isdisjoint(words) or not _names_only_validation(words):
        return None
    return Header(phase=TEST if "test" in words or "testing" in words else VALIDATION)
