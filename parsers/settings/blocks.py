"""Settings that have a line each, as in YAML, a Python file or a table."""

from __future__ import annotations

import copy
import re
from functools import lru_cache

from ...series import Setting
from ...series.patterns import lazy_regex
from .evidence import TITLE, if_settings
from .one_line import PAIRS
from .printed import read_value
from .values import MOST_SETTINGS

_NAME = r"[A-Za-z_][\w./-]*(?: [\w(][\w./&,()-]*){0,7}"
# Megatron's table, to which GPT-NeoX adds where each value came from.
DOTTED_ROW = re.compile(
    r"(?P<indent>\s*)(?P<name>[A-Za-z_][\w.]*) \.{3,} (?!\[(?:YES|NO|OKAY)\])(?P<value>.*?)"
    r"(?:(?:\.{1,80}|(?<=[\]}]))(?:updated|default))?"
)
_BOXED_ROW = lazy_regex(rf"(?P<indent>\s*)[|│] *(?P<name>{_NAME}) *[|│](?P<value>[^|│]*)[|│]")
_OPTION_ROW = lazy_regex(r"(?P<indent>)\s*--(?P<name>[A-Za-z][\w.-]*)[= ](?P<value>[^\s\\]+) ?\\?")
_PLAIN_ROW = lazy_regex(
    rf"(?P<indent>\s*(?:[-*] )?)(?P<name>{_NAME})\s*"
    r"(?::(?: +(?:int|float|str|bool) =)?(?=\s|$)|(?<=[a-z]):(?![/:\\])|=(?![=>]))(?P<value>.*)"
)
# A script that prints its own source has docstrings and assignments in the same form. A table has its header.
_NO_VALUE = lazy_regex(r"""(?:[^\s'"\[({]+ ){5}|[a-z_][\w.]*\((?!\s*\w+=)|[Vv]alue$""")
_YAML_MARKS = lazy_regex(r"(?:[&!]\S+\s*)+")
_COMMENT = lazy_regex(r"\s#[^'\"#]*$|\s\[default: [^\t]{0,200}\]$")
_STATEMENT = lazy_regex(r"\s*(?:(?:def|class|if|elif|else|for|while|with|return|assert)\b|self\.)")
_FEWEST_DOTTED = 3  # "loading ...... done" comes once or twice


@lru_cache(maxsize=1024)  # every rank prints the same lines
def as_row(line: str) -> re.Match[str] | None:
    if PAIRS.match(line.lstrip()) or _STATEMENT.match(line):
        return None
    rows = (form.fullmatch(line.rstrip()) for form in (DOTTED_ROW, _BOXED_ROW, _OPTION_ROW, _PLAIN_ROW))
    row = next(filter(None, rows), None)
    return None if row is None or row["value"].endswith(":") else row  # "Run 3: with this config:" is a title


class SettingsBlock:
    """Consecutive rows of one form."""

    def __init__(self, form: re.Pattern[str]) -> None:
        self.form = form
        self._rows: list[tuple[int, str, str]] = []  # indentation, name and value

    def fork(self) -> SettingsBlock:
        twin = copy.copy(self)
        twin._rows = list(self._rows)
        return twin

    @property
    def last_name(self) -> str:
        return self._rows[-1][1] if self._rows else ""

    def add(self, row: re.Match[str]) -> None:
        value = _COMMENT.sub("", row["value"]).strip()
        if len(self._rows) < 2 * MOST_SETTINGS and not _NO_VALUE.match(value):
            self._rows.append((len(row["indent"]), row["name"], value))

    def settings(self, title: str) -> dict[str, Setting]:
        """`title` is the line above the block. A first row such as "Config:" takes its place."""
        if not (rows := self._rows):
            return {}
        _, name, value = rows[0]
        if not value and (" " in name or TITLE.search(name)):
            title, rows = name, rows[1:]
        is_table_of_arguments = self.form is DOTTED_ROW and len(rows) >= _FEWEST_DOTTED
        return if_settings(_nest(rows), "arguments" if is_table_of_arguments else title)


def _nest(rows: list[tuple[int, str, str]]) -> dict[str, object]:
    """A name with no value holds the rows that are indented below it."""
    tree: dict[str, object] = {}
    parents = [(-1, tree)]
    for indent, name, value in rows:
        while parents[-1][0] >= indent:
            parents.pop()
        siblings = parents[-1][1]
        if value and not _YAML_MARKS.fullmatch(value):
            siblings.setdefault(name, read_value(value.removesuffix(",")))
        else:
            siblings[name] = children = {}
            parents.append((indent, children))
    return tree
