"""The names that logrotate and Python's logging handlers give to the older parts of a log."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..series.patterns import lazy_regex
from .archive import SUFFIXES

_PACKED = "|".join(map(re.escape, SUFFIXES))
# train.log.0 is a rank's or a seed's, and a number of four digits or more is a job's id.
_ROTATED = lazy_regex(
    rf"""(?P<live>.+\.[A-Za-z]+)
         (?: \.(?P<number>[1-9][0-9]{{0,2}}) | [-._](?P<date>20[0-9]{{2}}-?[01][0-9]-?[0-3][0-9][-_.0-9]*) )
         (?:{_PACKED})?""",
    re.VERBOSE | re.DOTALL,
)


def live_name(path: str) -> str | None:
    """The name that an older part had while it was being written: train.log for train.log.2.gz."""
    match = _ROTATED.fullmatch(path)
    return match["live"] if match else None


def oldest_first(parts: Iterable[str]) -> list[str]:
    """The older parts of one log in order. Of a part that is just being packed, only the plain file is listed."""
    by_age: dict[tuple[int, str], str] = {}
    for path in sorted(parts, key=len):
        if match := _ROTATED.fullmatch(path):
            by_age.setdefault((-int(match["number"] or 0), match["date"] or ""), path)
    return [by_age[age] for age in sorted(by_age)]


def older_parts(live: str) -> list[str]:
    """The older parts that lie beside a log now, oldest first."""
    folder, name = os.path.split(live)
    try:
        names = os.listdir(folder or os.curdir)
    except OSError:
        return []
    return oldest_first(os.path.join(folder, other) for other in names if live_name(other) == name)
