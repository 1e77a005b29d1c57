"""Settings that share a line: `Namespace(a=1)`, `{'a': 1}`, `a=1, b=2`, `a: 1, b: 2` or `--a 1`."""

from __future__ import annotations

import re

from ...series import Setting
from ...series.patterns import lazy_regex
from .evidence import if_settings
from .printed import read_items, read_value

# The bracket of a call with keywords or of a dict, or one that ends its line.
_BRACKET = lazy_regex(r"\((?=\s*(?:[A-Za-z_]\w*=|$))|\{(?=\s*(?:['\"]|$))")
_OPENING = lazy_regex(rf"(?:\b[A-Za-z_]\w* ?(?=\()|(?=\{{))(?:{_BRACKET.pattern})")  # with the name of what is called
PAIRS = lazy_regex(r"(?<![\w.-])[A-Za-z_][\w.]*=[^,=]*, *[A-Za-z_][\w.]*=")
# With no brackets: "a=1 b=2", "a=1 | b=2" and "A name: 1, another: 2".
_LOOSE_PAIR = lazy_regex(
    r"(?<![\w./-])(?:(?P<key>[A-Za-z_][\w.]{0,60})="
    r"|(?P<words>[A-Za-z_]\w{0,40}(?: \w{1,20}){0,2}): (?=[^\s,|]{1,200}(?:,| \||$)))"
    r"(?P<value>[^\s,|]+)"
)
_PLACE_IN_TRAINING = lazy_regex(r"(?<![\w-])(?<!per )(?:global_)?(?:step|iter|iteration|epoch)\W{0,9}\d", re.IGNORECASE)
_OPTION = lazy_regex(r"(?<!\S)--([A-Za-z][\w.-]*)(?:[= ](?!--)('[^']*'|\"[^\"]*\"|\S+))?")
# Layers, optimizers and failed calls are printed with keyword arguments too.
_CODE = lazy_regex(r"^\s*\(\w+\): |\b(?:def|return|self|torch|nn)[ .]|Error|Warning")


def read_one_line(line: str, line_before: str) -> dict[str, Setting]:
    """The line before serves as the title of a dump that has none of its own."""
    opening, pairs = opening_bracket(line), PAIRS.search(line) if "=" in line else None
    if opening and not (pairs and pairs.start() < opening.start()):
        title, start = line[: opening.end()], opening.end()
    elif pairs:
        title, start = line[: pairs.start()], pairs.start()
    elif " --" in line:
        options = {name.replace("-", "_"): read_value(value or "true") for name, value in _OPTION.findall(line)}
        return if_settings(options, "")
    else:
        return _of_loose_pairs(line)
    if _CODE.search(title):
        return {}
    return if_settings(read_items(line[start:]), title if title.strip(" {") else line_before)


def _of_loose_pairs(line: str) -> dict[str, Setting]:
    pairs = list(_LOOSE_PAIR.finditer(line)) if line.count("=") + line.count(": ") > 1 else []
    if len(pairs) < 2 or _PLACE_IN_TRAINING.search(line):
        return {}
    values = {pair["key"] or pair["words"]: read_value(pair["value"]) for pair in pairs}
    return if_settings(values, line[: pairs[0].start()])


def opening_bracket(line: str) -> re.Match[str] | None:
    return _OPENING.search(line) if _BRACKET.search(line) else None  # a search that starts at a name is slow
