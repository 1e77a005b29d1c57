"""Finds the dumps of settings among lines of text: in brackets, as a line for each, or as a command line."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ...series import Setting
from .printed import depth_change, read_items, read_value
from .values import MOST_SETTINGS, flatten

# Under these titles anything is a setting. Under the looser ones, so is a library's build or a cluster's layout.
_SURE_TITLE = re.compile(r"namespace\(|arguments\W*$|h(?:yper[ _-]?)?param", re.IGNORECASE)
_TITLE = re.compile(
    rf"{_SURE_TITLE.pattern}|config|\bcfg|(?<!kw)args\b|\bparam(?:eter)?s\W*$|setting|\bopt(?:ion)?s\b"
    r"|running training",
    re.IGNORECASE,
)
# Names that a report of metrics does not have, or only one of: the learning rate.
_TYPICAL = re.compile(
    r"(?:^|[^a-z])(?:lr|learning.?rate|batch(?:.?size)?|bs|(?:n|num|max|total|train).?(?:epoch|step|iter)s?|epochs|seed"
    r"|weight.?decay|wd|dropout|momentum|optim(?:izer)?|scheduler|warm.?up\w*|\w*workers|\w*layers?|hidden.?\w+"
    r"|(?:out(?:put)?|save|log|data).?(?:dir|path|root)|model(?:.?name\w*)?|dataset|device)$",
    re.IGNORECASE,
)
_SCORE = re.compile(r"(?:^|[^a-z])(?:loss|acc|accuracy|reward|ppl|grad.?norm)$", re.IGNORECASE)
_FEWEST_TYPICAL = 2

_NAME = r"[A-Za-z_][\w./-]*(?: [\w(][\w./&,()-]*){0,7}"
# Megatron's table, to which GPT-NeoX adds where each value came from.
_DOTTED_ROW = re.compile(
    r"(?P<indent>\s*)(?P<name>[A-Za-z_][\w.]*) \.{3,} (?!\[(?:YES|NO|OKAY)\])(?P<value>.*?)"
    r"(?:(?:\.{1,80}|(?<=[\]}]))(?:updated|default))?"
)
_BOXED_ROW = re.compile(rf"(?P<indent>\s*)[|│] *(?P<name>{_NAME}) *[|│](?P<value>[^|│]*)[|│]")
_OPTION_ROW = re.compile(r"(?P<indent>)\s*--(?P<name>[A-Za-z][\w.-]*)[= ](?P<value>[^\s\\]+) ?\\?")
_PLAIN_ROW = re.compile(
    rf"(?P<indent>\s*(?:[-*] )?)(?P<name>{_NAME})\s*"
    r"(?::(?: +(?:int|float|str|bool) =)?(?=\s|$)|(?<=[a-z]):(?![/:\\])|=(?![=>]))(?P<value>.*)"
)
# A script that prints its own source has docstrings and assignments in the same form. A table has its header.
_NO_VALUE = re.compile(r"""(?:[^\s'"\[({]+ ){5}|[a-z_][\w.]*\((?!\s*\w+=)|[Vv]alue$""")
# Blank lines, comments, rules and the items of a YAML list do not end a block.
_FILLER = re.compile(r"#.*|- .*|[-=*+_─━┼├┤|│ ]*")
_YAML_MARKS = re.compile(r"(?:[&!]\S+\s*)+")
_COMMENT = re.compile(r"\s#[^'\"#]*$|\s\[default: [^\t]{0,200}\]$")
_OPENING = re.compile(r"\b[A-Za-z_]\w* ?\((?=\s*(?:[A-Za-z_]\w*=|$))|\{(?=\s*(?:['\"]|$))")
_LIST_OPENING = re.compile(r"^\s*\w+ ?= ?\[")
_PAIRS = re.compile(r"(?<![\w.-])[A-Za-z_][\w.]*=[^,=]*, *[A-Za-z_][\w.]*=")
# With no brackets: "a=1 b=2", "a=1 | b=2" and "A name: 1, another: 2".
_LOOSE_PAIR = re.compile(
    r"(?<![\w./-])(?:(?P<key>[A-Za-z_][\w.]{0,60})="
    r"|(?P<words>[A-Za-z_]\w{0,40}(?: \w{1,20}){0,2}): (?=[^\s,|]{1,200}(?:,| \||$)))"
    r"(?P<value>[^\s,|]+)"
)
_PLACE_IN_TRAINING = re.compile(r"(?<![\w-])(?<!per )(?:global_)?(?:step|iter|iteration|epoch)\W{0,9}\d", re.IGNORECASE)
_OPTION = re.compile(r"(?<!\S)--([A-Za-z][\w.-]*)(?:[= ](?!--)('[^']*'|\"[^\"]*\"|\S+))?")
# Layers, optimizers and failed calls are printed with keyword arguments too.
_CODE = re.compile(r"^\s*\(\w+\): |\b(?:def|return|self|torch|nn)[ .]|Error|Warning")
_STATEMENT = re.compile(r"\s*(?:(?:def|class|if|elif|else|for|while|with|return|assert)\b|self\.)")
_MOST_OPEN_LINES, _MOST_OPEN_CHARACTERS = 5000, 1 << 19


class _Row(NamedTuple):
    """One line of a block, such as `lr: 0.1`."""

    indent: int
    name: str
    value: str


class DumpFinder:
    """Takes lines without their loggers' prefixes, and gives the settings of each dump when it ends."""

    def __init__(self) -> None:
        self._title = ""  # the last line that was no part of a dump
        self._rows: list[_Row] = []
        self._form = _PLAIN_ROW  # of those rows
        self._open: list[str] = []  # lines within a bracket that has yet to close
        self._depth = self._open_characters = 0

    def fork(self) -> DumpFinder:
        twin = copy.copy(self)
        twin._rows, twin._open = list(self._rows), list(self._open)
        return twin

    def read(self, line: str) -> dict[str, Setting]:
        if self._open:
            return self._read_within_brackets(line)
        # Only a dump's bracket is followed to later lines. One in a sentence may never close.
        if (_opening(line) or _LIST_OPENING.search(line)) and (depth := depth_change(line)) > 0:
            self._open, self._depth, self._open_characters = [line], depth, len(line)
            return {}
        return self._read_whole(line)

    def end(self) -> dict[str, Setting]:
        """The settings of the block that was being read. A bracket that never closed gives none."""
        rows, self._rows, self._open = self._rows, [], []
        if not rows:
            return {}
        title, self._title = self._title, ""
        if not rows[0].value and (" " in rows[0].name or _TITLE.search(rows[0].name)):
            title = rows.pop(0).name
        return _if_settings(_nest(rows), "arguments" if self._form is _DOTTED_ROW and len(rows) > 2 else title)

    def _read_within_brackets(self, line: str) -> dict[str, Setting]:
        self._open.append(line)
        self._depth += depth_change(line)
        self._open_characters += len(line)
        if self._depth <= 0:
            text, self._open = " ".join([self._open[0], *map(str.strip, self._open[1:])]), []
            return self._read_whole(text)
        if len(self._open) > _MOST_OPEN_LINES or self._open_characters > _MOST_OPEN_CHARACTERS:
            self._open = []
        return {}

    def _read_whole(self, line: str) -> dict[str, Setting]:
        row = _as_row(line)
        # "optimizer: {...}" is a dump of its own, unless it stands among other rows.
        in_block = row and (row.re is _DOTTED_ROW or (self._rows and " " not in row["name"]))
        if not in_block and (settings := _on_one_line(line, self._rows[-1].name if self._rows else self._title)):
            return settings | self.end()
        if row:
            return self._add_row(row)
        if _FILLER.fullmatch(line.strip()):
            return {}
        settings, self._title = self.end(), line[:200]
        return settings

    def _add_row(self, row: re.Match[str]) -> dict[str, Setting]:
        settings = {} if row.re is self._form else self.end()
        self._form, value = row.re, _COMMENT.sub("", row["value"]).strip()
        if len(self._rows) < 2 * MOST_SETTINGS and not _NO_VALUE.match(value):
            self._rows.append(_Row(len(row["indent"]), row["name"], value))
        return settings


@lru_cache(maxsize=1024)  # every rank prints the same lines
def _as_row(line: str) -> re.Match[str] | None:
    if _PAIRS.match(line.lstrip()) or _STATEMENT.match(line):
        return None
    rows = (form.fullmatch(line.rstrip()) for form in (_DOTTED_ROW, _BOXED_ROW, _OPTION_ROW, _PLAIN_ROW))
    row = next(filter(None, rows), None)
    return None if row is None or row["value"].endswith(":") else row  # "Run 3: with this config:" is a title


def _on_one_line(line: str, line_before: str) -> dict[str, Setting]:
    """`Namespace(a=1)`, `{'a': 1}`, `a=1, b=2` or `--a 1`."""
    opening, pairs = _opening(line), _PAIRS.search(line) if "=" in line else None
    if opening and not (pairs and pairs.start() < opening.start()):
        title, start = line[: opening.end()], opening.end()
    elif pairs:
        title, start = line[: pairs.start()], pairs.start()
    elif " --" in line:
        options = {name.replace("-", "_"): read_value(value or "true") for name, value in _OPTION.findall(line)}
        return _if_settings(options, "")
    else:
        return _of_loose_pairs(line)
    if _CODE.search(title):
        return {}
    return _if_settings(read_items(line[start:]), title if title.strip(" {") else line_before)


def _of_loose_pairs(line: str) -> dict[str, Setting]:
    pairs = list(_LOOSE_PAIR.finditer(line)) if line.count("=") + line.count(": ") > 1 else []
    if len(pairs) < 2 or _PLACE_IN_TRAINING.search(line):
        return {}
    values = {pair["key"] or pair["words"]: read_value(pair["value"]) for pair in pairs}
    return _if_settings(values, line[: pairs[0].start()])


def _opening(line: str) -> re.Match[str] | None:
    return _OPENING.search(line) if "(" in line or "{" in line else None  # the search is slow


def _nest(rows: list[_Row]) -> dict[str, object]:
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


def _if_settings(tree: Mapping[str, object], title: str) -> dict[str, Setting]:
    """Reports of metrics, environment variables and hardware are printed in the same ways."""
    settings = flatten(tree)
    typical = sum(bool(_TYPICAL.search(name)) for name in settings)
    scores = sum(
        (isinstance(value, float) or value in ("nan", "inf")) and bool(_SCORE.search(name))
        for name, value in settings.items()
    )
    if scores and "Namespace(" not in title and typical <= 2 * scores + _FEWEST_TYPICAL:
        return {}
    if _SURE_TITLE.search(title) or (_TITLE.search(title) and typical):
        return settings
    return settings if typical >= _FEWEST_TYPICAL else {}
