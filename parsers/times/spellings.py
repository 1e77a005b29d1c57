"""The ways in which loggers write the time."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

from ...series.patterns import lazy_regex

DAY = 86_400
_EPOCH = date(1970, 1, 1)
# Unix time from 2001 to 2096. Counts of tokens reach this range too, so a name has to say that it is a time.
EARLIEST, LATEST = 1e9, 4e9
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_COLOUR = lazy_regex(r"\x1b\[[0-9;]*m")
_BAR_END = lazy_regex(r"(?:it/s|s/it)[^\]]{0,400}\]")
# Starts at the first colon, as a pattern that begins with a literal is found many times faster.
_TIME = lazy_regex(
    r":(?P<minute>[0-5]\d):(?P<second>[0-5]\d(?:[.,]\d{3,9}|\.\d\d?)?)(?![\d:<])(?: ?(?P<half>[AP]M)\b)?"
    r"(?P<zone>Z\b| ?[-+](?:0\d|1[0-4]):?[0134][05]\b| (?:UTC|GMT)\b)?(?:(?: [A-Z]{3,5})? (?P<year>20\d\d)\b)?"
)
_MONTH = rf"(?i:{'|'.join(_MONTHS)})"
# What may stand before that colon: a date, with its fields named by their first letters, and the hour.
_DATES = tuple(
    lazy_regex(rf"(?<![\d:]){spelling}(?P<hour>[012]?\d)\Z")
    for spelling in (
        r"(?P<y>20\d\d)[-/.](?P<m>\d\d)[-/.](?P<d>\d\d)[ T_,:-]{1,3}",
        r"(?P<m>\d\d)[-/.](?P<d>\d\d)[-/.](?P<either_order>20\d\d)[ _,-]{1,3}",
        r"\d\d[-/.]\d\d[-/.]\d\d[ _,-]{1,3}",  # any of the three may be the year
        r"(?P<m>\d\d)[-/](?P<d>\d\d)[ _,-]{1,3}",
        r"\b[IWEF](?P<y>20\d\d)?(?P<m>\d\d?)(?P<d>\d\d) ",  # glog
        rf"(?:[A-Z][a-z]{{2}},? )?(?P<d>\d\d?)[ /-](?P<m>{_MONTH})[ /-](?P<y>20\d\d)[ :]",
        rf"(?:[A-Z][a-z]{{2}} )?(?P<m>{_MONTH}) +(?P<d>\d\d?),? (?:(?P<y>20\d\d),? )?",
    )
)
_HOUR_ALONE = lazy_regex(r"(?<![\d:])(?P<hour>[012]\d)\Z")
_LONGEST_DATE = 24
# With no date, a time is the line's own only if nothing but a rank or a level comes before it.
_ONLY_LABELS = lazy_regex(r"(?:[^\w<]|\d|rank|default|INFO|DEBUG|WARNING|ERROR)*")
_WORD = lazy_regex(r"[^\W\d_]{2,}")
_WORDS_OF_A_PREFIX = 6  # as in "(TaskRunner pid=12) [INFO|tokenization_utils_base.py:20]"
_SAYS_WHEN = lazy_regex(r"(?:(?<![a-z])(?:time(?:stamp)?|date(?:time)?|asctime|ts)\W*|CANCELLED AT |[,\t]\"?)\Z")
_ANOTHER_TIME = lazy_regex(
    r"(?<![a-z])(?:eta|elapsed|remaining|estimated|expected|expires?|until|since|deadline|built|modified|will)(?![a-z])"
    r"[^|,;]{0,24}\Z|[^\W\d][/_-]\Z",  # the last is part of a path
    re.IGNORECASE,
)
# Hugging Face's example scripts, and the many that copy them, put the month first.
_MONTH_FIRST = lazy_regex(r" - (?:INFO|WARNING|ERROR) - ")
LONGEST_LINE = 2000  # that is searched


class ClockReading(NamedTuple):
    """A timestamp, as much of it as was written."""

    seconds: float  # since the start of 1970, of the year or of the day
    since: str  # "1970", "year" or "day"
    time: datetime | None = None


def time_of_line(text: str) -> datetime | None:
    """When a line was logged, if it gives the whole date. It has a zone only if the line gives one."""
    reading = read_clock(text)
    return reading.time if reading else None


def from_unix(seconds: float) -> ClockReading | None:
    if not EARLIEST <= seconds <= LATEST:
        return None
    return ClockReading(seconds, "1970", datetime.fromtimestamp(seconds, timezone.utc))


def read_clock(text: str) -> ClockReading | None:
    """The line's own timestamp, and not a time that its message mentions."""
    text = _COLOUR.sub("", text[:LONGEST_LINE])
    if "%|" in text and (bar := _BAR_END.search(text)):
        # A logger that shares the stream with a bar writes straight after it; or the bar itself was logged.
        return _first_timestamp(text[bar.end() :]) or _first_timestamp(text[: text.index("%|")])
    return _first_timestamp(text)


def _first_timestamp(text: str) -> ClockReading | None:
    for clock in _TIME.finditer(text):
        colon = clock.start()
        if day := _date_before(text, colon):
            if _is_own(text[: day.start()]):
                return _reading(day.groupdict(), clock, text)
        elif (hour := _HOUR_ALONE.search(text, max(0, colon - 2), colon)) and _ONLY_LABELS.fullmatch(text, 0, colon):
            return _reading(hour.groupdict(), clock, text)
    return None


def _date_before(text: str, colon: int) -> re.Match[str] | None:
    start = max(0, colon - _LONGEST_DATE)
    for pattern in _DATES:
        if day := pattern.search(text, start, colon):
            return day
    return None


@lru_cache(maxsize=256)
def _is_own(before: str) -> bool:
    """Whether a date after this text says when the line was written."""
    if _ANOTHER_TIME.search(before[-40:]):
        return False
    return len(_WORD.findall(before)) <= _WORDS_OF_A_PREFIX or bool(_SAYS_WHEN.search(before[-20:]))


def _reading(fields: dict[str, str | None], clock: re.Match[str], text: str) -> ClockReading | None:
    hour = int(fields["hour"] or 0)
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "PM" else 0)
    if hour > 23:
        return None
    seconds = 3600 * hour + 60 * int(clock["minute"]) + float(clock["second"].replace(",", "."))
    year, month, day = _date(fields, clock, text)
    try:
        days = date(year or 1970, month, day) - _EPOCH
    except ValueError:
        return ClockReading(seconds, "day")
    if not year:
        return ClockReading(days.total_seconds() + seconds, "year")
    zone = _zone(clock["zone"])
    time = datetime(year, month, day, tzinfo=zone) + timedelta(seconds=seconds)
    return ClockReading(time.timestamp() if zone else days.total_seconds() + seconds, "1970", time)


def _date(fields: dict[str, str | None], clock: re.Match[str], text: str) -> tuple[int, int, int]:
    """The year, month and day, with 0 for what is not written or could be read in two ways."""
    month_text, day = fields.get("m") or "0", int(fields.get("d") or 0)
    if not month_text.isdigit():  # `date` puts the year after the time
        return int(fields.get("y") or clock["year"] or 0), _MONTHS.index(month_text.lower()) + 1, day
    month = int(month_text)
    if not (year := fields.get("either_order")):
        return int(fields.get("y") or 0), month, day
    if month > 12:
        return int(year), day, month
    if day > 12 or day == month or _MONTH_FIRST.match(text, clock.end()):
        return int(year), month, day
    return 0, 0, 0


@lru_cache(maxsize=16)
def _zone(text: str | None) -> timezone | None:
    if not text:
        return None
    digits = text.strip(" +-").replace(":", "")
    if not digits.isdigit():
        return timezone.utc
    offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return timezone(-offset if "-" in text else offset)
