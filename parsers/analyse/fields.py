"""Find the named numbers in a message, whatever separates them."""

from __future__ import annotations

import re
from typing import NamedTuple

from .. import keys
from ..plan import Slot
from .prefixes import Line

MOST_FIELDS = 20_000

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
_GROUPED = r"\d{1,3}(?:,\d{3})+(?![\d])"
_VALUE = re.compile(
    rf"(?<![\w.@/^$\\])(?<![A-Za-z\d]-)(?P<number>-?{_GROUPED}(?:\.\d+)?|{NUMBER})(?!\d|\.\d)"
    rf"(?:(?P<suffix>[KkMBGT])(?![A-Za-z]))?"
    r"(?: *(?:/|of|out of) *"
    rf"(?:(?P<total>{_GROUPED}|\d+(?:\.\d+(?:e\+?\d+)?)?)(?P<total_suffix>[KkM]\b)?|Unknown|\?+|None))?"
    r"(?:(?P<unit>%|[A-Za-zµ]{1,7}(?:/[A-Za-z]+)?|/s(?:/[a-z]+)?)(?![\w])"
    r"| (?P<spaced>%|(?:[mµu]?s|secs?|seconds|min|[KMG]i?B)(?:/[A-Za-z]+)?|[A-Za-z]+/(?:s|sec))(?![\w/]| ?[:=]))?"
    rf"(?: *\( *(?P<mean>{NUMBER}) *\))?"
)
# After these, digits are part of a name, a time or a sum: "layers.0.bias", "(group 0)=", "1:42:24", "5 * 8".
_NOT_A_VALUE = re.compile(r"[\w@]|\.[A-Za-z_]|[:/.-]\d|-[A-Za-z]+\b(?! ?[:=])| ?\*| ?-+>|(?: \w+)?\) ?[:=] ?[-\d]")
_TIME_SO_FAR = re.compile(r"(?<![A-Za-z_@])\b\d\d?:$")  # what comes before the 24 of "1:42:24"
# Durations, such as "1 day, 2:03:04" and "1h 2m", a tensor's device, and the tail of Lightning's "nan.0".
_NO_FIELD = re.compile(
    r"\d(?<!\w\d)\d*(?:(?: days?, +\d+)?:\d\d:\d\d(?:\.\d+)?|[dhm](?: ?\d+(?:\.\d+)?[hms])+\b)"
    r"|device='\w+:\d+'|\.0(?<=nan\.0)"
)
# After a value that is a word, as in "entropy nan | ..." but not "number of nan iterations: 0".
_NEXT_FIELD = re.compile(r"\s*(?:$|[|,;)\]]|[\w/]+ +(?:[-\d]|nan))")
_ARROW = re.compile(r"(?<=[A-Za-z\d])(?<!inf)(?<![ (.]\d)(?<!\d\d) ?(?:-{1,2}>|=>|→)$")
_SENTENCE_END = re.compile(r".*(?:[A-Za-z]{6}|\d|done)\. +")  # not "Val. loss"
_FILE = re.compile(r"\.(?:py|cc|cpp|pth?|tar|ckpt)$")
_WRAPPER = re.compile(r"(?:(?:\w+\.)?(?:[tT]ensor|[aA]rray|DeviceArray|float\d*|metatensor)\()?[\s'\"\[(#]*$")
_QUOTED_KEY = re.compile(r"""['"]([^'"]+)['"]$""")
_PAIR = re.compile(r"""\(['"]([^'"]+)['"],$""")  # as an OrderedDict prints
_KEY = re.compile(
    r"(?:\([\w %/.,-]{1,40}\)|s'(?=\w)|[\w/@%.-]| (?![ -]))+"
)  # matched against reversed text, see `_key`
_MIRROR = str.maketrans("()", ")(")
_VERB = re.compile(r" (?:is|was|of)$")
_SUFFIXES = {"k": 3, "K": 3, "M": 6, "B": 9, "G": 9, "T": 12}
_LONGEST_KEY = 300  # parameter names under FSDP wrappers reach about 150


class Field(NamedTuple):
    key: str  # empty for a number with no name
    slot: Slot
    total: Slot | None = None  # of "10/250"
    fraction: bool = False  # written with a total, even an unknown one
    integer: bool = False
    whole: bool = False  # an integer, though perhaps written 64.0
    unit: str = ""
    mean: Slot | None = None  # of "0.52 (0.61)"
    separator: str = ":"  # a space where only that parts key and value
    before: str = ""  # the text since the last field that is no part of the key
    name_tokens: range = range(0)


def _key(gap: str) -> tuple[str, str, int]:
    """The key that ends `gap`, its separator, and where it starts."""
    offset = max(0, len(gap) - _LONGEST_KEY)
    text = gap[offset:].rstrip()
    if text.endswith(("(", "[", "'", '"', "#")):
        tail = text[-24:]
        wrapper = _WRAPPER.search(tail)
        text = text[: len(text) - len(tail) + wrapper.start()].rstrip() if wrapper else text
    if text.endswith(("==", "+=", "-=", "*=", "/=", "<=", ">=", "!=")):
        return "", " ", len(gap)
    if pair := _PAIR.search(text, max(0, len(text) - 80)):
        return ("" if _FILE.search(pair[1]) else pair[1]), ":", offset + pair.start(1)
    if arrow := _ARROW.search(text, max(0, len(text) - 4)):
        text = text[: arrow.start()] + ":"
    separator = text[-1] if text.endswith((":", "=", "~")) else " "
    text = text.rstrip(":=~ \t")
    if separator != " " and text.endswith(("'", '"')) and (quoted := _QUOTED_KEY.search(text)):
        return quoted[1], separator, offset + quoted.start(1)
    if verb := _VERB.search(text, max(0, len(text) - 4)):
        text = text[: verb.start()]
    # Reversed, the key is a plain prefix match: linear, where a search for a suffix would not be.
    match = _KEY.match(text[::-1].translate(_MIRROR))
    key = text[len(text) - match.end() :].lstrip(" -./") if match else ""
    if ". " in key and (sentence := _SENTENCE_END.match(key)):
        key = key[sentence.end() :]
    if key.endswith((".", "-")) or _FILE.search(key) or not any(map(str.isalpha, key)):
        return "", separator, len(gap)
    return key, separator, offset + len(text) - len(key)


def field_at(line: Line, key: str, start: int, end: int) -> Field | None:
    """The value written from `start` to `end`, under a key that a header or a format's rule gives it."""
    match = _VALUE.fullmatch(line.text[start:end])
    return _field(line, match, start, key) if match else None


def _field(line: Line, match: re.Match[str], offset: int, key: str) -> Field:
    def slot(group: str, suffix: str | None = None) -> Slot:
        start, end = match.span(group)
        return line.slot(offset + start, offset + end, _SUFFIXES.get(suffix or "", 0))

    after = match[0][match.end("suffix" if match["suffix"] else "number") - match.start() :].lstrip()
    return Field(
        key,
        slot("number", match["suffix"])._replace(decimal_comma=match["number"].startswith("0,")),
        total=slot("total", match["total_suffix"]) if match["total"] else None,
        fraction=after.startswith(("/", "of", "out of")) and not (match["unit"] or "").startswith("/"),
        integer=match["number"].replace(",", "").isdigit(),
        whole=match["number"].replace(",", "").rstrip("0").endswith(".") or "." not in match["number"],
        unit=match["unit"] or match["spaced"] or "",
        mean=slot("mean") if match["mean"] else None,
    )


def find_fields(line: Line, text: str, start: int) -> tuple[list[Field], str]:
    """The fields of `text` from `start` on, and the text that follows the last."""
    fields: list[Field] = []
    unnamed = 0
    text = _NO_FIELD.sub(lambda match: "|".ljust(len(match[0])), text)
    for match in _VALUE.finditer(text, start):
        if _NOT_A_VALUE.match(text, match.end()) and not (match["total"] and text[match.end()] in ":-"):
            continue
        if _TIME_SO_FAR.search(text, max(0, match.start() - 4), match.start()):
            continue
        is_word = not match["number"][-1].isdigit() and match["number"][-1] != "."
        if is_word and match["unit"] and keys.unit_power(match["unit"]) is None:
            continue  # "info", "nanogpt"
        gap = text[start : match.start()]
        unnamed = unnamed + 1 if len(gap) <= 2 and not gap.strip(" ,") else 0
        if unnamed > 2:  # a list, such as one of token ids
            start = match.end()
            continue
        key, separator, key_start = _key(gap)
        if is_word and separator == " " and not keys.meaning(key).measure:
            stands_alone = fields and gap.strip(" \t|,;[(-") == key and " " not in key
            if not (stands_alone and _NEXT_FIELD.match(text, match.end())):
                continue
        fields.append(
            _field(line, match, 0, key)._replace(
                separator=separator,
                before=gap[:key_start],
                name_tokens=line.tokens(start + key_start, start + key_start + len(key)),
            )
        )
        start = match.end()
        if len(fields) == MOST_FIELDS:
            break
    return fields, text[start:]
