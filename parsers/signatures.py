"""Events and settings, recognised by the wording in signatures.toml."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..series import EventKind

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# A message is near the start of its line, or glued to the end of a long one. Settings can be anywhere in a dump.
_SEARCHED = 2000
_SOURCE_CODE = re.compile(
    r"""\s*(?:#|\+ |\| +(?:❱ +)?\d+ |File "|frame #|(?:raise|except|assert|def|elif|import|return|echo) |if .*:$"""
    r"""|[\w.]+\(\s*f?["']|f?["'].*["'],?\)?$)"""
)
_RANK = re.compile(r"\b(?:rank|task)s?[ =:]{0,2}(\d{1,6})\b", re.IGNORECASE)
_HOST = re.compile(r"(?:\d ON |srun: error: )([\w.-]{1,80})[ :]|^\s*([\w.-]{1,80}):\d+:\d+ \[")
_PATH = re.compile(
    r"(?:\b(?:to|at|in|from|under|as|checkpoint|saved|saving)|:) +['\"`]?"
    r"((?=[^\s'\"`]{0,400}?(?:/|\.(?:pt|pth|ckpt|bin|safetensors|h5|keras|tar)\b))[^\s'\"`,()]{1,400})"
    r"|\b(?:to|from) ['\"`]?([\w.-]{1,200})['\"`]?\s*$",
    re.IGNORECASE,
)
_STEP = re.compile(
    r"(?:\b|_)(?:global[ _]?step|step|iter(?:ation)?|ba)[ =:_-]{0,12}(\d{1,15})(?![\d.]\d)"
    r"|checkpoint-(\d{1,15})\b|@ (\d{1,15}) updates|\bmodel_(\d{7,15})\.",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Signature:
    has: tuple[str, ...]  # lower-case; one must be in the line before the pattern is tried
    match: str = ""
    unless: str = ""
    event: EventKind | None = None
    fatal: bool = False
    setting: str | None = None  # the field of Facts that the pattern's group gives

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.match, re.IGNORECASE)

    def fits(self, text: str) -> bool:
        return bool(self.pattern.search(text)) and not (self.unless and re.search(self.unless, text, re.IGNORECASE))


def read_toml(text: str) -> dict[str, Any]:
    return tomllib.loads(text)


@cache
def _by_word() -> tuple[dict[str, list[int]], list[Signature]]:
    tables = read_toml(Path(__file__).with_name("signatures.toml").read_text(encoding="utf-8"))["signatures"]
    signatures = [Signature(**{**table, "has": tuple(table["has"])}) for table in tables]
    index: dict[str, list[int]] = {}
    for position, signature in enumerate(signatures):
        for word in signature.has:
            index.setdefault(word, []).append(position)
    return index, signatures


def signature_words() -> list[str]:
    return list(_by_word()[0])


def searched(text: str) -> str:
    text = text.strip()
    return text if len(text) <= _SEARCHED else f"{text[: _SEARCHED // 2]} … {text[-_SEARCHED // 2 :]}"


def find_signatures(text: str, settings: bool) -> tuple[Signature, ...]:
    """The first event that the text announces and, if asked for, every setting."""
    index, signatures = _by_word()
    lower = text.lower()
    positions = {position for word in filter(lower.__contains__, index) for position in index[word]}
    found: list[Signature] = []
    message = searched(text) if positions and not _SOURCE_CODE.match(text[:_SEARCHED]) else None
    for signature in (signatures[position] for position in sorted(positions)):
        if signature.setting:
            found += [signature] if settings and signature.fits(text) else []
        elif message and signature.fits(message):
            found.append(signature)
            message = None
    return tuple(found)


def _group(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    return match[match.lastindex] if match and match.lastindex else None


def named_rank(text: str) -> int | None:
    return int(rank) if (rank := _group(_RANK, text)) else None


def named_host(text: str) -> str | None:
    return _group(_HOST, text)


def named_step(text: str) -> int | None:
    return int(step) if (step := _group(_STEP, text)) else None


def named_path(text: str) -> str | None:
    return path.rstrip(".:") if (path := _group(_PATH, text)) else None
