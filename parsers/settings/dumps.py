"""Finds the dumps of settings among lines of text."""

from __future__ import annotations

import copy
import re

from ...series import Setting
from ...series.patterns import lazy_regex
from .blocks import DOTTED_ROW, SettingsBlock, as_row
from .one_line import opening_bracket, read_one_line
from .printed import depth_change

# Blank lines, comments, rules and the items of a YAML list do not end a block.
_FILLER = lazy_regex(r"#.*|- .*|[-=*+_─━┼├┤|│ ]*")
_LIST_OPENING = lazy_regex(r"^\s*\w+ ?= ?\[")
_MOST_OPEN_LINES, _MOST_OPEN_CHARACTERS = 5000, 1 << 19


class DumpFinder:
    """Takes lines without their loggers' prefixes, and gives the settings of each dump when it ends.

    Lines within brackets are first joined into one. That is then a dump of its own, a row of a block, or neither.
    """

    def __init__(self) -> None:
        self._title = ""  # the last line that was no part of a dump
        self._block: SettingsBlock | None = None
        self._open: list[str] = []  # lines within a bracket that has yet to close
        self._depth = self._open_characters = 0

    def fork(self) -> DumpFinder:
        twin = copy.copy(self)
        twin._block, twin._open = self._block.fork() if self._block else None, list(self._open)
        return twin

    def read(self, line: str) -> dict[str, Setting]:
        if self._open:
            return self._read_within_brackets(line)
        # Only a dump's bracket is followed to later lines. One in a sentence may never close.
        if (opening_bracket(line) or _LIST_OPENING.search(line)) and (depth := depth_change(line)) > 0:
            self._open, self._depth, self._open_characters = [line], depth, len(line)
            return {}
        return self._read_whole(line)

    def end(self) -> dict[str, Setting]:
        """The settings of the block that was being read. A bracket that never closed gives none."""
        block, self._block, self._open = self._block, None, []
        if block is None:
            return {}
        title, self._title = self._title, ""
        return block.settings(title)

    def _read_within_brackets(self, line: str) -> dict[str, Setting]:
        self._open.append(line)
        self._depth += depth_change(line)
        self._open_characters += len(line)
        if self._depth <= 0:
            text, self._open = " ".join([self._open[0], *map(str.strip, self._open[1:])]), []
            return self._read_whole(text)
        if len(self._open) > _MOST_OPEN_LINES or self._open_characters > _MOST_OPEN_CHARACTERS:
            self._open = []
        return {}

    def _read_whole(self, line: str) -> dict[str, Setting]:
        row = as_row(line)
        # "optimizer: {...}" is a dump of its own, unless it stands among other rows.
        in_block = row and (row.re is DOTTED_ROW or (self._block and " " not in row["name"]))
        if not in_block and (settings := read_one_line(line, self._block.last_name if self._block else self._title)):
            return settings | self.end()
        if row:
            return self._add_row(row)
        if _FILLER.fullmatch(line.strip()):
            return {}
        settings, self._title = self.end(), line[:200]
        return settings

    def _add_row(self, row: re.Match[str]) -> dict[str, Setting]:
        settings = {}
        if self._block is None or self._block.form is not row.re:
            settings, self._block = self.end(), SettingsBlock(row.re)
        self._block.add(row)
        return settings
