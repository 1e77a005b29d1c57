"""Events and settings, recognised by their wording.

Each TOML file here lists signatures, whose keys are the fields of `Signature`. The first event that fits a line is
the one that it announces. Lines that differ only in their numbers share a signature, so a pattern must not ask for
a particular number. It may capture one, in a group that is named after a field of `Process`, or `rank`, `host` or
`signal`.
"""

from __future__ import annotations

import re
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...series.events import EventKind, SaveStage
from ...series.patterns import lazy_regex

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_FILES = ("schedulers", "launchers", "errors", "training", "settings")  # in the order in which they are tried
# A message is near the start of its line, or glued to the end of a long one. Settings can be anywhere in a dump.
_SEARCHED = 2000
# A traceback quotes the program's source, and `set -x` the job's script. What they say has not happened.
_SOURCE_CODE = lazy_regex(
    r"""\s*(?:#(?!###)|\+ (?!Exception Group)|\| +(?:❱ +)?\d+ |File "|frame #"""
    r"""|(?:raise|except|assert|def|elif|import|return|echo) """
    r"""|if .*:$|[\w.]+\(\s*f?["']|f?["'].*["'],?\)?$)"""
)


class Signature(Struct, frozen=True, eq=False, dict=True):
    """The wordings of one event or setting."""

    has: tuple[str, ...]  # lower-case; one must be in the line, which spares most lines the patterns
    match: tuple[str, ...] = ("",)  # patterns, searched in turn and without regard to case
    unless: str = ""  # a pattern for harmless look-alikes
    event: EventKind | None = None
    setting: str | None = None  # the field of Facts that the pattern's group gives, or "epoch_length"
    reports_success: bool = False  # a status of 0 is the end of the whole job, and not of some helper
    # These are passed on to the event, which explains them.
    fatal: bool = False
    caught: bool = False
    polite: bool = False
    victim: bool = False
    stage: SaveStage = "begun"

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern, re.IGNORECASE) for pattern in self.match]

    def search(self, text: str) -> re.Match[str] | None:
        """The match of the first pattern that fits, unless the text is a look-alike."""
        for pattern in self._patterns:
            if match := pattern.search(text):
                return None if self.unless and re.search(self.unless, text, re.IGNORECASE) else match
        return None


def read_toml(text: str) -> dict[str, Any]:
    return tomllib.loads(text)


@cache
def _signatures() -> list[Signature]:
    texts = (Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8") for name in _FILES)
    return [
        Signature(**{**table, "has": tuple(table["has"]), "match": tuple(table.get("match", [""]))})
        for text in texts
        for table in read_toml(text)["signatures"]
    ]


@cache
def _positions_by_word() -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, signature in enumerate(_signatures()):
        for word in signature.has:
            positions.setdefault(word, []).append(position)
    return positions


def signature_words() -> list[str]:
    """A line that holds none of these announces nothing."""
    return list(_positions_by_word())


def searched(text: str) -> str:
    """The part of a line in which an event is looked for."""
    text = text.strip()
    return text if len(text) <= _SEARCHED else f"{text[: _SEARCHED // 2]} … {text[-_SEARCHED // 2 :]}"


def find_signatures(text: str, settings: bool) -> tuple[Signature, ...]:
    """The first event that the text announces and, if asked for, every setting."""
    index = _positions_by_word()
    positions = {position for word in filter(text.lower().__contains__, index) for position in index[word]}
    if not positions:
        return ()
    candidates = [_signatures()[position] for position in sorted(positions)]
    events = [signature for signature in candidates if signature.event]
    if _SOURCE_CODE.match(text[:_SEARCHED]):
        events = [signature for signature in events if signature.event == "frame"]
    message = searched(text)
    first = next(([signature] for signature in events if signature.search(message)), [])
    wanted = [signature for signature in candidates if signature.setting] if settings else []
    return (*first, *(signature for signature in wanted if signature.search(text)))
