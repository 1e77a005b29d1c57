"""Find the named numbers in a message, whatever separates them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...series.patterns import lazy_regex
from .. import keys
from ..plan import BLANK, Slot
from .prefixes import Line

MOST_FIELDS = 20_000

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
_GROUPED = r"\d{1,3}(?:,\d{3})+(?!\d)"
_GLUED_KEY = r"(?i:(?:loss|lr|acc)\b|(?:val|test|train)\w{0,7}[ _](?:loss|acc))"  # as in "0.52Val Loss: 0.61"
_VALUE = lazy_regex(
    r"(?<![A-Za-z\d_.@/^$\\])(?<![A-Za-z\d]-)"
    rf"(?P<number>-?{_GROUPED}(?:\.\d+)?|{NUMBER}|null\b|None\b)(?!\d|\.\d)"
    r"(?:(?P<suffix>[KkMBGT])(?![A-Za-z]))?"
    r"(?P<fraction> *(?:/|\|(?= ?\d+\])|of|(?:completed )?out of) *"
    rf"(?:(?P<total>{_GROUPED}|\d+(?:\.\d+(?:e\+?\d+)?)?)(?P<total_suffix>[KkM]\b)?|Unknown|\?+|None))?"
    rf"(?:(?P<unit>%|(?!{_GLUED_KEY})[A-Za-zµ]{{1,7}}(?:/[A-Za-z]+)?|/s(?:/[a-z]+)?)(?!\w)(?<!loss)"
    r"| (?P<spaced>%|(?:[mµu]?s|secs?|seconds|min|minutes|hours|[KMG]i?B)(?:/[A-Za-z]+)?|[A-Za-z]+/(?:s|sec))"
    r"(?![\w/]| ?[:=]))?"
    rf"(?: *\( *(?P<mean>{NUMBER}) *\))?"
)
# After these, digits are part of a name, a time or a sum: "layers.0.bias", "(group 0)=", "1:42:24", "5 * 8".
_NOT_A_VALUE = lazy_regex(
    rf"(?!{_GLUED_KEY})[A-Za-z\d_@]|\.[A-Za-z_]|[:/.-]\d"
    r"|-[A-Za-z]+\b(?! ?[:=])| ?\* ?[\d(]|\*[A-Z]| ?-+> ?(?![A-Za-z ])|(?: \w+)?\) ?[:=] ?[-\d]"
)
_NEXT_SENTENCE = lazy_regex(r"\.[A-Z][a-z]+[ :]")  # with no space before it, as in "f1 0.88.Dev f1 0.86"
_TIME_SO_FAR = lazy_regex(r"(?<![A-Za-z_@])\b\d\d?:$")  # what comes before the 24 of "1:42:24"
# Durations, such as "1 day, 2:03:04" and "1h 2m", and a tensor's device.
_NO_FIELD = lazy_regex(
    r"\d(?<!\w\d)\d*(?:(?: days?, +\d+)?:\d\d:\d\d(?:\.\d+)?|[dhm](?: ?\d+(?:\.\d+)?[hms])+\b)|device='\w+:\d+'"
)
# What stands between a key and its value, and says nothing.
_DECORATION = lazy_regex(
    r"\.item\(\)|Variable containing:|(?<=[A-Za-z:])(?:\*\*|[`↓↑])(?=[ :=])"
    r"|(?<=[Ll]oss) \[\d+\](?= ?[:=])"
    r"|<?(?:tf\.)?Tensor[(:] ?(?:id=\d+, )?shape=[\[(]\d?,?[\])],[^\[\]]{0,100}?(?:stop_gradient=\w+,|value=|numpy=)"
)
_CHAIN = lazy_regex(r"-?\d+\.\d+(?:[eE][-+]?\d+)?(?: ?/ ?-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?%?){1,9}(?![\w.])")
_LINK = lazy_regex(r"[-\d.eE+]+")
# A key that only a comma, a bar or a dash parts from its value, as print("loss", x) gave in Python 2.
_LISTED_KEY = lazy_regex(r"(?:^|[,|;(\[-])\s*['\"]?(?P<key>[A-Za-z][A-Za-z_ ]{0,30}?)[:=]? ?['\"]?\s*(?:[,|]|- )\s*$")
# After a value that is a word, as in "entropy nan | ..." but not "number of nan iterations: 0".
_NEXT_FIELD = lazy_regex(r"\s*(?:$|[|,;)\]]|[\w/]+ +(?:[-\d]|nan))")
_MORE_OF_A_LIST = lazy_regex(rf"(?:,? +|,){NUMBER}")
_DECIMAL_COMMA = lazy_regex(r"-?\d+,\d+(?:[eE][-+]?\d+)?(?![,.]?\d)")
_DECIMAL_POINT = lazy_regex(r"\d\.\d")
_GROUPED_COUNT = lazy_regex(r"[1-9]\d{0,2}(?:(?: \d{3})+|(?:'\d{3})+|(?:_\d{3})+|(?:\.\d{3}){2,})(?![.,]?\d|\w|/)")

_ARROW = lazy_regex(r"(?<=[A-Za-z\d])(?<!inf)(?<![ (.]\d)(?<!\d\d) ?(?:[-=]{1,4}>|[→≈]|>>|-{2,5}| #:)$")
_SENTENCE_END = lazy_regex(r".*(?:[A-Za-z]{6}|\d|done)\. +")  # not "Val. loss"
_FILE = lazy_regex(r"\.(?:py|cc|cpp|pth?|tar|ckpt)$")
_WRAPPER = lazy_regex(r"(?:(?:\w+\.)?(?:[tT]ensor|[aA]rray|DeviceArray|float\d*|metatensor)\()?[\s'\"\[(#<{]*$")
_QUOTED_KEY = lazy_regex(r"""['"]([^'"]+)['"]$""")
_PAIR = lazy_regex(r"""\(['"]([^'"]+)['"],$""")  # as an OrderedDict prints
# Matched against reversed text, where a key is a plain prefix: linear, as a search for a suffix would not be.
_REVERSED_KEY = lazy_regex(
    r"(?:\[[\w ]{1,20}\](?=\w))?(?:\([\w %/.,-]{1,40}\)"
    r"|^\[(?:niart|lav|dilav|tset)\]|s'(?=\w)|'d(?= )|[\w/@%.-]| (?![ -]))+"
)
_MIRROR = str.maketrans("()[]", ")(][")
_VERB = lazy_regex(r" (?:is|was|of)$")
_ABBREVIATION = lazy_regex(r"(?i:\b(?:no|nr|it|iter|ep|up|acc))\.$")
_REST_OF_A_VALUE = lazy_regex(r"(?:\d[\d/.:_-]* )+|\(s\) ")
_LETTER = lazy_regex(r"(?!(?<=\d)e[-+]?\d)[^\W\d_]")  # but not the e of an exponent
_SUFFIXES = {"k": 3, "K": 3, "M": 6, "B": 9, "G": 9, "T": 12}
_LONGEST_KEY = 300  # parameter names under FSDP wrappers reach about 150


class Field(NamedTuple):
    """One number of a message, with its name. What it says of how the number is written is true of one line only."""

    key: str  # empty for a number with no name
    slot: Slot
    total: Slot | None = None  # of "10/250"
    fraction: bool = False  # written with a total, even an unknown one
    integer: bool = False
    written: str = ""  # the number itself
    unit: str = ""
    mean: Slot | None = None  # of "0.52 (0.61)"
    separator: str = ":"  # a space where only that parts key and value
    before: str = ""  # the text since the last field that is no part of the key
    name_tokens: Sequence[int] = ()  # the digits within the key
    chain: Sequence[Slot] = ()  # the numbers after the first of "0.52/0.61/0.7"
    start: int = 0  # of the number, in its line

    @property
    def whole(self) -> bool:
        """Whether it is an integer, though perhaps written 64.0."""
        return not self.written.partition(".")[2].strip("0")

    @property
    def is_precise(self) -> bool:
        """Whether it has the many digits of a measurement, rather than the few of a number that someone chose."""
        mantissa = self.written.lower().partition("e")[0]
        return len(mantissa.partition(".")[2]) >= 3 and len(mantissa.replace(".", "").lstrip("-0")) >= 4


def field_at(line: Line, key: str, start: int, end: int) -> Field | None:
    """The value written from `start` to `end`, under a key that a header or a pattern gives it."""
    text = line.text[start:end]
    if _GROUPED_COUNT.fullmatch(text):
        return Field(key, line.slot(start, end)._replace(grouped=True), integer=True, start=start)
    match = _VALUE.fullmatch(text)
    return _field(line, match, start, key) if match and not _opens_a_word(match) else None


def find_fields(line: Line, text: str, start: int) -> tuple[list[Field], str]:
    """The fields of `text` from `start` on, and the text that follows the last."""
    fields: list[Field] = []
    unnamed = 0
    text = _NO_FIELD.sub(lambda match: "|".ljust(len(match[0])), text)
    text = _DECORATION.sub(lambda match: " " * len(match[0]), text)
    position = start
    while len(fields) < MOST_FIELDS and (match := _VALUE.search(text, position)):
        position, gap = match.end(), text[start : match.start()]
        unnamed = unnamed + 1 if gap in ("", " ", ",", ", ", "  ") else 0
        if unnamed > 2:  # a list, such as one of token ids
            start = position
        elif found := _named_value(line, text, match, start, follows_a_field=bool(fields)):
            field, position = found
            start = position
            fields += [] if _opens_a_list(field, text, position) else [field]
    return fields, text[start:]


def _named_value(
    line: Line, text: str, match: re.Match[str], start: int, follows_a_field: bool
) -> tuple[Field, int] | None:
    """The field whose key comes after `start` and whose value was matched, and where that value ends."""
    is_whole = _is_a_whole_value(text, match)
    chain = _CHAIN.match(text, match.start())
    if not (is_whole or chain or _GROUPED_COUNT.match(text, match.start())):
        return None
    gap = text[start : match.start()]
    gap = " " + gap[1:] if follows_a_field and gap.startswith("%") else gap  # the unit of the value before
    key, separator, key_start = _key(gap)
    if not key and (listed := _listed_key(gap, follows_a_field)):
        key, separator, key_start = listed
    field, end = _field(line, match, 0, key), match.end()
    if field.slot == BLANK and (separator == " " or not may_be_blank(key)):
        return None
    if field.slot.word and separator == " " and not keys.meaning(key).measure:
        stands_alone = follows_a_field and gap.strip(" \t|,;[(-") == key and " " not in key
        if not (stands_alone and _NEXT_FIELD.match(text, end)):
            return None
    if local := _in_local_notation(line, text, match.start(), key):
        field, end = local
    elif chain:
        links = [line.slot(*link.span()) for link in _LINK.finditer(text, *chain.span())]
        field, end = field._replace(chain=links[1:]), max(end, chain.end())
    elif not is_whole:
        return None
    name_tokens = line.tokens(start + key_start, start + key_start + len(key))
    return field._replace(separator=separator, before=gap[:key_start], name_tokens=name_tokens), end


def _is_a_whole_value(text: str, match: re.Match[str]) -> bool:
    """Whether the match is a number of its own, and no part of a name, a word or a time."""
    ends_a_sentence = "." in match["number"] and _NEXT_SENTENCE.match(text, match.end())
    if _NOT_A_VALUE.match(text, match.end()) and not ends_a_sentence:
        return False
    if _TIME_SO_FAR.search(text, max(0, match.start() - 4), match.start()):
        return False
    if match["unit"] in ("D", "d") and match["number"] in ("1", "2", "3", "4"):  # "3D loss"
        return False
    return not _opens_a_word(match)


def _opens_a_word(match: re.Match[str]) -> bool:
    """As in "info" and "nanogpt". But "nanms" is a time."""
    return bool(match["number"][-1].isalpha() and match["unit"]) and keys.unit_power(match["unit"]) is None


def may_be_blank(key: str) -> bool:
    return keys.meaning(key).loss or keys.is_reward(key)


def _in_local_notation(line: Line, text: str, start: int, key: str) -> tuple[Field, int] | None:
    """A step written "1 400" or a metric written "2,31", and where it ends."""
    if (count := _GROUPED_COUNT.match(text, start)) and keys.meaning(key).counter == "step":
        return Field(key, line.slot(*count.span())._replace(grouped=True), integer=True, start=start), count.end()
    number = _DECIMAL_COMMA.match(text, start)
    if number and keys.meaning(key).measure and not _DECIMAL_POINT.search(text):
        slot = line.slot(*number.span())._replace(decimal_comma=True)
        return Field(key, slot, written=number[0].replace(",", "."), start=start), number.end()
    return None


def _opens_a_list(field: Field, text: str, end: int) -> bool:
    """As in "losses: [2.5, 2.1]": a history, or a value for each class. But a list of rates is read by its first."""
    in_brackets = text[max(0, field.start - 2) : field.start].rstrip().endswith(("[", "("))
    if not (in_brackets and field.key and _MORE_OF_A_LIST.match(text, end)):
        return False
    meaning = keys.meaning(field.key)
    return meaning.loss if field.integer else meaning.series != "lr"  # "Epoch [1, 200]" holds counters


def _field(line: Line, match: re.Match[str], offset: int, key: str) -> Field:
    def slot(group: str, suffix: str | None = None) -> Slot:
        start, end = match.span(group)
        return line.slot(offset + start, offset + end, _SUFFIXES.get(suffix or "", 0))

    written = match["number"].replace(",", "")
    if written in ("null", "None"):
        return Field(key, BLANK, start=offset + match.start())
    return Field(
        key,
        slot("number", match["suffix"])._replace(decimal_comma=match["number"].startswith("0,")),
        total=slot("total", match["total_suffix"]) if match["total"] else None,
        fraction=bool(match["fraction"]),
        integer=written.isdigit() or (written.endswith(".") and bool(keys.meaning(key).counter)),  # "Epoch 3. Loss"
        written=written,
        unit=match["unit"] or match["spaced"] or "",
        mean=slot("mean") if match["mean"] else None,
        start=offset + match.start(),
    )


def _key(gap: str) -> tuple[str, str, int]:
    """The key that ends `gap`, its separator, and where it starts."""
    offset = max(0, len(gap) - _LONGEST_KEY)
    text = _without_wrapper(gap[offset:].rstrip())
    if text.endswith(("==", "+=", "-=", "*=", "/=", "<=", ">=", "!=")):
        return "", " ", len(gap)
    if pair := _PAIR.search(text, max(0, len(text) - 80)):
        return ("" if _FILE.search(pair[1]) else pair[1]), ":", offset + pair.start(1)
    if arrow := _ARROW.search(text, max(0, len(text) - 6)):
        text = text[: arrow.start()] + ":"
    separator = text[-1] if text.endswith((":", "=", "~")) else " "
    text = text.rstrip(":=~ \t")
    if separator != " " and (quoted := _QUOTED_KEY.search(text)):
        return quoted[1], separator, offset + quoted.start(1)
    if verb := _VERB.search(" " + text[-4:]):
        text, separator = text[: 1 - len(verb[0])].rstrip(), separator if len(text) > 3 else ":"
    if _ABBREVIATION.search(text, max(0, len(text) - 6)):
        text = text[:-1]
    key = _last_words(text)
    return key, separator, offset + len(text) - len(key) if key else len(gap)


def _listed_key(gap: str, follows_a_field: bool) -> tuple[str, str, int] | None:
    """The key of "step, 100, loss, 0.5". Only a known name counts, and not one after its number: "9 steps,"."""
    listed = _LISTED_KEY.search(gap, max(0, len(gap) - 50))
    if not listed or (follows_a_field and listed.start() == 0 and gap[0] not in ",|;([-"):
        return None
    meaning = keys.meaning(listed["key"])
    return (listed["key"], ":", listed.start("key")) if meaning.counter or meaning.series else None


def _without_wrapper(text: str) -> str:
    """Take "tensor([" and the like off the end."""
    if not text.endswith(("(", "[", "'", '"', "#", "<", "{")):
        return text
    tail = text[-24:]
    wrapper = _WRAPPER.search(tail)
    return text[: len(text) - len(tail) + wrapper.start()].rstrip() if wrapper else text


def _last_words(text: str) -> str:
    """The words at the end of `text` that could be one name."""
    match = _REVERSED_KEY.match(text[::-1].translate(_MIRROR))
    key = text[len(text) - match.end() :] if match else ""
    if text[: -len(key)].endswith("="):
        key = key.split(" ", 1)[-1]  # in "model=resnet loss=", the first word is the value of the key before
    key = key.lstrip(" -./")
    for leading in (_SENTENCE_END, _REST_OF_A_VALUE):
        key = key[cut.end() :] if (cut := leading.match(key)) else key
    is_no_name = key.endswith((".", "-")) or _FILE.search(key) or not _LETTER.search(key)
    return "" if is_no_name else key
