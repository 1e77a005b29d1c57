"""Untrusted text in Markdown. It is always set as code, where no link, mention, tag or formula takes effect."""

from __future__ import annotations

import re
from collections.abc import Sequence


def block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [list(map(_cell, titles)), ["---"] * len(titles), *(list(map(_cell, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    if re.fullmatch(r"[0-9A-Za-z ,%]*|[-+0-9.,e ]*|[^\0-\x7f]", text):  # plain words, a number, or a mark
        return text
    # A table is cut at its bars before code is looked for, and a backslash before a bar would undo its escape.
    text = re.sub(r"\\*\|", r"\\|", text)
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
