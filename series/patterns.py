"""Two ways to spend less on regular expressions: compile them late, and search each kind of line once."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, AnyStr, TypeVar, cast

_Places = TypeVar("_Places")
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_LAYOUTS_KEPT = 1024
_LONGEST_KEPT = 1000  # characters, so that a cache stays under a megabyte


class _LazyRegex:
    """Stands in for a pattern. Each method is looked up once, so later calls cost nothing more."""

    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        member = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, member)
        return member


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`, but at first use. Compiling all takes a fifth of the start-up, and one log needs half."""
    return cast("re.Pattern[AnyStr]", _LazyRegex(pattern, flags))


def by_layout(find: Callable[..., _Places]) -> Callable[..., _Places]:
    """Caches a function that finds places in a text. It is shown the text with every digit a 0."""
    cached = lru_cache(_LAYOUTS_KEPT)(find)

    @wraps(find)
    def find_by_layout(text: str, *more: Any) -> _Places:
        layout = text.encode(errors="replace").translate(_DIGITS_AS_ZERO).decode()
        return (cached if len(text) <= _LONGEST_KEPT else find)(layout, *more)

    return find_by_layout


def search_by_layout(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """`pattern.search(text)`, for a pattern that treats all digits alike.

    Texts that differ only in their digits then match at the same place, and finding that place is most of the work.
    """
    start = _start_of_match(text, pattern)
    return None if start is None else pattern.match(text, start)


@by_layout
def _start_of_match(layout: str, pattern: re.Pattern[str]) -> int | None:
    match = pattern.search(layout)
    return match.start() if match else None
