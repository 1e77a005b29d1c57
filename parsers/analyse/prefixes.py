"""One real line, cleaned for analysis but with every number still traceable to its token."""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import cached_property

from ...series.patterns import lazy_regex
from ..plan import FOLD, TOKEN, Counter, Slot

# Colours and control codes, and the "^[[A" that a terminal echoes for an arrow key.
_INVISIBLE = lazy_regex(r"(?:\x1b|\^\[)\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\xa0\ufeff\u2007\u202f]")
_CURSOR_UP = "\x1b[A"
_WIDE_PUNCTUATION = str.maketrans("：，│┃║｜（）【】", ":,||||()[]")

_CLOCK_TIME = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d(?:\.\d+)?)(?:,(?P<milli>\d{3})\b)?"
_TIME_OF_DAY = {Counter.HOUR: "hour", Counter.MINUTE: "minute", Counter.SECOND: "second", Counter.MILLISECOND: "milli"}
_DATE = r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d[-/.]\d\d(?:[-/.]\d{2,4})?|[IWEF]\d{4}|[A-Z][a-z]{2} +\d\d?)"
_TIMESTAMP = lazy_regex(rf"(?:{_DATE}[ T_,-]{{1,3}}|^\W{{0,8}}){_CLOCK_TIME}(?: ?[AP]M|Z|[-+]\d\d:?\d\d)?")
_HYPHEN = lazy_regex(r"[^\W_]-")  # after a letter or a digit, it is no minus
_HOURS = lazy_regex(r":\d\d:")
_LAUNCHER = lazy_regex(
    r" *(?:(?P<task>\d{1,6}):(?=[ \t]|$)(?! -?(?:\d+\.\d+|nan),)"  # srun --label, but not Darknet's step
    r"|\[(?:rank|default|trainer)(?P<rank>\d+)\]:"
    r"|\[\d+,(?P<mpi>\d+)\]<std(?:out|err)>:"
    r"|\[(?P<host>[A-Za-z][\w.-]{0,80}):(?P<local>\d+)\]:"
    r"|(?P<node>[a-z][a-z-]{0,30}\d[\w.-]{0,60}): (?=[ \t]*(?:[^\d .-]|\d+/\d))"  # pdsh
    r"|(?P<address>\d{1,3}(?:\.\d{1,3}){3}):(?= )"
    r"|\[pod/[\w./-]{1,200}\]|[a-z][\w.-]{0,60}[-_]\d+ +\|(?= )(?<!\d \|)"  # kubectl and Docker Compose
    r"|\(\w{1,60} pid=\d+[^)]{0,80}\))"  # Ray
)
# INFO, DEBUG, WARNING, ERROR, CRITICAL. A pattern that starts with letters is searched much faster.
_LEVEL = lazy_regex(r"[IDWEC](?<![\w/'\"].)(?<!NCCL .)(?<!CUDA .)(?:NFO|EBUG|ARNING|ARN|RROR|RITICAL)(?![\w/'\"])")
_LOGGER_AFTER_LEVEL = lazy_regex(
    r"[\]\s:|>-]*(?:\[?[\w.<>-]+(?::[\w<>]+)?:\d+(?::\w+)?\]?|(?<=:)[\w.]+:(?! )|(?:[A-Z]P=\d+\|?)+[\w.-]*\]:)?"
)
# Where the call was made: "1403 train.py:77]", "(main.py 222):", or a logger's dotted name and a dash.
_CALLER = lazy_regex(
    r"(?:[\w.-]+ +){0,3}?[\[(]?[\w/-]+\.(?:py|cc|cpp)(?:[: ] *| line \d+ )\d+[\])]?:?(?: >>)?"
    r"|\w+:\d+\]|[a-z_]+(?:\.\w+)+ - "
)
_SAYS_WHEN = lazy_regex(r"[a-z!](?: at| on|:)[: ]+$")  # "Training finished at", before a time that ends the line
_LOGURU_CALLER = lazy_regex(r" *\| [\w.]+:[\w<>]+:\d+ - ")
_END_OF_BRACKET = lazy_regex(r"\]| [\w.-]+\]:")  # a logger's name may share the bracket with the time
_METRIC_WORD = lazy_regex(r"(?:loss|step|iter|epoch)(?<![:/.]....)(?<![:/.]epoch)\b(?![.\]])")
# Paddle pads NaN with x, Lightning adds ".0", and Microsoft's C library writes "1.#QNAN", "1.#IND" or "-nan(ind)".
_ODD_NAN = lazy_regex(r"\bnan(?:x+\b|\.0+\b|\((?:ind|snan)\))|-?1\.#(?:[QS]NAN?|IND|(?P<infinite>INF))0*(?:e\+0+)?")
_STAMP_WIDTH = 32
_PREFIX_WIDTH = 160  # prefixes come first; later such text is part of the message


class Line:
    """`text` is as long as the raw line, with colours and prefixes blanked, so that positions carry over."""

    def __init__(self, raw: str) -> None:
        self.raw = raw
        self.nested = _CURSOR_UP in raw[-12:]
        is_plain = raw.isprintable() and "^[" not in raw
        self.plain = raw if is_plain else _INVISIBLE.sub(lambda match: " " * len(match[0]), raw)
        if not self.plain.isascii():
            self.plain = self.plain.translate(_WIDE_PUNCTUATION)
        self.rank: tuple[int, int] | None = None
        self.host: str | None = None
        self.has_bare_label = False  # "12: " is srun's label, or else a step
        self.start = 0
        while match := _LAUNCHER.match(self.plain, self.start):
            self.has_bare_label = self.start == 0 and bool(match["task"])
            self.start = match.end()
            self.host = match["host"] or match["node"] or match["address"] or self.host
            for group in ("task", "mpi", "local", "rank"):
                self.rank = match.span(group) if match[group] else self.rank
        self.text = " " * self.start + self.plain[self.start :]
        if FOLD in raw:
            self._blank_later_prefixes()
        if "nan" in self.text or "#" in self.text:
            self.text = _ODD_NAN.sub(_plain_nan, self.text)

    def _blank_later_prefixes(self) -> None:
        """Each of the lines that were joined has the launcher's prefix."""
        for fold in re.finditer(FOLD, self.raw):
            if prefix := _LAUNCHER.match(self.text, fold.end()):
                self.text = self.text[: prefix.start()] + " " * len(prefix[0]) + self.text[prefix.end() :]

    @cached_property
    def _token_starts(self) -> list[int]:
        return [match.start() for match in TOKEN.finditer(self.raw)]

    def tokens(self, start: int, end: int) -> range:
        return range(bisect_left(self._token_starts, start), bisect_left(self._token_starts, end))

    def slot(self, start: int, end: int, power: int = 0) -> Slot:
        """The number that is written from `start` to `end`."""
        if tokens := self.tokens(start, end):
            before = self.plain[self._token_starts[tokens[0]] - 2 : self._token_starts[tokens[0]]]
            return Slot(tokens[0], tokens[-1], power, signed=not _HYPHEN.fullmatch(before))
        word = self.text[start:end].lower()
        return Slot(0, 0, word="nan" if "nan" in word else "-inf" if "-" in word else "inf")

    def message(self, start: int, end: int) -> tuple[int, dict[Counter, Slot]]:
        """Where a logger's own prefix ends, and the time and rank that the prefixes give."""
        body, stamp = self._prefix(start, end)
        counters = {Counter.RANK: self.slot(*self.rank)} if self.rank else {}
        for counter, group in _TIME_OF_DAY.items():
            if stamp and stamp[group]:
                slot = self.slot(start + stamp.start(group), start + stamp.end(group))
                counters |= {} if slot.word else {counter: slot._replace(signed=False)}
        return body, counters

    def body(self, start: int, end: int) -> int:
        return self._prefix(start, end)[0]

    def _prefix(self, start: int, end: int, depth: int = 1) -> tuple[int, re.Match[str] | None]:
        head = self.text[start : min(end, start + _PREFIX_WIDTH)]
        stamp = _TIMESTAMP.search(head) if _HOURS.search(head) else None
        level = _LEVEL.search(head)
        if found := max(filter(None, (stamp, level)), key=re.Match.end, default=None):
            metric = _METRIC_WORD.search(head[: found.end() + 80].lower(), _after_loguru(head, found.end()))
            head = head[: metric.start() if metric else None]
        stamp = stamp if stamp and stamp.end() <= len(head) and _is_label(head[: stamp.start()]) else None
        is_the_news = stamp and _SAYS_WHEN.search(head, 0, stamp.start()) and not head[stamp.end() :].strip(" .=*-#")
        skip = stamp.end() if stamp and not is_the_news else 0
        if level and skip <= level.start() < len(head) and _is_label(head[skip : level.start()]):
            logger = _LOGGER_AFTER_LEVEL.match(head, level.end())
            skip = max(skip, (logger or level).end())
        if skip and (closing := _END_OF_BRACKET.match(head, skip)):
            skip = closing.end()
        caller = _CALLER.match(head, len(head) - len(head[skip:].lstrip(": ")))
        if caller and (skip or caller[0].endswith("- ")):
            skip = caller.end()
        if skip and depth and _HOURS.search(self.text, start + skip, start + skip + _STAMP_WIDTH):
            return self._prefix(start + skip, end, depth - 1)[0], stamp  # a wrapper stamps every line again
        return start + skip, stamp


def _after_loguru(head: str, start: int) -> int:
    """Where its "module:function:line - " ends, or 0. The function may well be called "train_step"."""
    caller = _LOGURU_CALLER.match(head, start)
    return caller.end() if caller else 0


def _plain_nan(match: re.Match[str]) -> str:
    """The usual spelling, padded to the same length and clear of the digits that were there."""
    word = "inf" if match["infinite"] else "nan"
    if "#" not in match[0]:
        return word.ljust(len(match[0]))
    word = "-" + word if match[0].startswith("-") else word
    return (" " * (match[0].index("#") - 1) + word).ljust(len(match[0]))


def _is_label(text: str) -> bool:
    """Whether this could be a logger's or a host's name, rather than the start of a message."""
    return sum(not word.isdigit() and any(map(str.isalnum, word)) for word in text.split()) <= 3
