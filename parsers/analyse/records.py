"""Reports that take several lines: boxed tables with a name to a row, and dicts with a key to a line.

The scanner joins such lines, so that one report is one message even if its step comes last.
"""

from __future__ import annotations

from ...series.patterns import lazy_regex
from ..plan import FOLD, Joining
from .fields import Field, field_at
from .prefixes import Line

# A name and a value, unlike "| epoch 1 | loss: 0.5 |".
_BOX_ROW = lazy_regex(
    r"\| +(?P<key>[^\W\d][^|:=]{0,80}?)(?<! \d)(?<! ) *\| *"
    r"(?P<value>[^|:= ]{0,80}|[^|\d]{0,80}?) *\| *$"
)
_DICT_ROW = lazy_regex(r"""\s*\{?(["'])[^"']{1,200}\1: [^{}]{0,200}?(?P<end>,|\{|\}|)\s*$""")


def joining(line: Line) -> Joining:
    """Whether a line is a part of such a report."""
    text = line.text
    if text.count("|") == 3 and _BOX_ROW.search(text):
        return Joining.CONTINUES
    if row := _DICT_ROW.match(text):
        return Joining.CONTINUES if row["end"] in (",", "{") else Joining.ENDS
    return Joining.ALONE


def box_fields(line: Line) -> list[Field] | None:
    """The fields of a box whose rows have been joined; None if the line is no box."""
    fields: list[Field] = []
    start, section = 0, ""
    for text in line.raw.split(FOLD):
        end = start + len(text)
        if not (row := _BOX_ROW.search(line.text, start, end)):
            return None
        key, start = row["key"], end + len(FOLD)
        if key.endswith("/"):  # Stable-Baselines3 heads its groups "rollout/", "eval/" and so on, as its CSV names them
            section = key
        elif field := field_at(line, section + key, *row.span("value")):
            fields.append(field._replace(name_tokens=line.tokens(*row.span("key"))))
    return fields
