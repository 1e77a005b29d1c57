"""Reads the settings that a log prints before it trains, and again after each launch."""

from __future__ import annotations

import copy
from functools import lru_cache

import numpy as np

from ...series import Event, Ints, Setting
from ...series.patterns import lazy_regex
from ...series.roles import is_loss
from ...series.secrets import mask_text
from ..analyse.prefixes import Line
from ..plan import Reading
from ..rows import Rows
from .dumps import DumpFinder
from .values import MOST_SETTINGS

# Each line is read in Python, so reading stops once training has begun. Reports are evidence of that, but a dump or a
# script's own source can have a few lines that look like them, and every rank may report its memory or its rate.
_EVIDENCE_OF_TRAINING = 2000
_OF_A_LOSS, _OF_A_REPORT, _OF_A_LONE_VALUE = 200, 5, 1
_MOST_LINES, _MOST_BYTES = 20_000, 4 << 20  # of the whole log: ranks and relaunches repeat the same dumps
_COLOUR = lazy_regex(r"\x1b\[[0-9;]*[A-Za-z]|\ufeff")
# Of the lines that a dump never holds, those that come by the thousand.
_NOISE = lazy_regex(rb"NCCL INFO|%\|")
_NAME_AND_VALUE = lazy_regex(r"""\s*["']?[a-z_]\w*["']? ?[:=]""")
_END_OF_PREFIX = lazy_regex(
    r"[:\]|>-]*(?: [|-](?= ))?(?: ?[\w.]+ [|-](?= ))?"
)  # its punctuation, and the logger's name
_LABEL = lazy_regex(r"(?:wandb:|Overriding:)(?= )")  # of a sweep's agent, and of nanoGPT
# Rich's tree, which Hydra templates print: a section's name, and the lines before what it holds.
_BRANCH = lazy_regex(r"[├└]── (\w+)\s*")
_TWIGS = lazy_regex(r"^[│ ]   (?:└── )?(?!.*│\s*$)")
_PREFIX_WIDTH = 200
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)
_BEST_CHECKPOINT = lazy_regex(rb'"best_model_checkpoint": "([^"]{1,4096})"')  # in trainer_state.json


def _has_values(reading: Reading) -> bool:
    return bool(reading.metrics)


def _is_report(reading: Reading) -> bool:
    return _has_values(reading) and not (reading.loose or reading.assigned)


def _reports_a_loss(reading: Reading) -> bool:
    return _is_report(reading) and any(is_loss(metric.name) for metric in reading.metrics)


def _evidence(rows: Rows) -> Ints:
    kinds = [rows.that(_reports_a_loss), rows.that(_is_report), rows.that(_has_values)]
    return np.select(kinds, [_OF_A_LOSS, _OF_A_REPORT, _OF_A_LONE_VALUE])


class LogSettings:
    """Within a launch the first value of a name stands: a script's own arguments come before its libraries'."""

    def __init__(self) -> None:
        self._finder = DumpFinder()
        self._known: dict[str, Setting] = {}
        self._named_in_launch: frozenset[str] = frozenset()
        self._new: dict[str, Setting] = {}
        self._best_checkpoint: str | None = None
        self._evidence = self._lines_read = self._bytes_read = 0

    def fork(self) -> LogSettings:
        twin = copy.copy(self)
        twin._finder = self._finder.fork()
        return twin

    def add(self, text: bytes, first_line: int, rows: Rows) -> None:
        if self._is_spent:
            return
        launches = [int(rows.lines[row]) for row, notice in rows.noticed() if _launches(notice.event)]
        if self._is_training and not launches:
            return
        if best := _BEST_CHECKPOINT.search(text):
            self._best_checkpoint = mask_text(best[1].decode(errors="replace"))
        self._read(text.split(b"\n"), first_line, rows, set(launches))

    def end(self) -> None:
        self._keep(self._finder.end())

    def take_news(self) -> dict[str, object]:
        """The fields of a batch for what has been read since the last call."""
        news = {"settings": self._new, "best_checkpoint": self._best_checkpoint}
        self._new, self._best_checkpoint = {}, None
        return {name: value for name, value in news.items() if value}

    @property
    def _is_training(self) -> bool:
        return self._evidence >= _EVIDENCE_OF_TRAINING

    @property
    def _is_spent(self) -> bool:
        return self._lines_read >= _MOST_LINES or self._bytes_read >= _MOST_BYTES

    def _read(self, lines: list[bytes], first_line: int, rows: Rows, launches: set[int]) -> None:
        last_launch = max(launches, default=0)
        # A bar's frames all count towards the line that holds them.
        evidence = np.bincount(rows.lines - first_line, _evidence(rows), len(lines)).tolist()
        for index, raw in enumerate(lines):
            self._evidence += int(evidence[index])
            if self._is_training:
                self.end()
                if first_line + index in launches:
                    self._evidence, self._named_in_launch = 0, frozenset()
            if not self._is_training and index < len(lines) - 1:  # the last has no line end
                self._read_line(raw)
            if self._is_spent or (self._is_training and first_line + index >= last_launch):
                self.end()
                return

    def _read_line(self, raw: bytes) -> None:
        raw = raw.removesuffix(b"\r").rpartition(b"\r")[2]
        self._lines_read += 1
        self._bytes_read += len(raw)
        if not _NOISE.search(raw, 0, 200):
            self._keep(self._finder.read(_message(_COLOUR.sub("", raw.decode(errors="replace")))))

    def _keep(self, settings: dict[str, Setting]) -> None:
        if not settings:
            return
        names = [name for name in settings if name not in self._named_in_launch]
        known = [name for name in names if name in self._known]
        fresh = [name for name in names if name not in self._known][: MOST_SETTINGS - len(self._known)]
        kept = {name: settings[name] for name in known + fresh}
        # New objects, not changed ones: a fork shares them.
        self._named_in_launch = self._named_in_launch.union(kept)
        self._known, self._new = self._known | kept, self._new | kept


def _launches(event: Event | None) -> bool:
    return event is not None and event.kind in ("launch", "startup")


def _message(text: str) -> str:
    """The line without its launcher's and logger's prefixes, but with its own indentation."""
    text = text[_prefix_length(text[:_PREFIX_WIDTH].translate(_DIGITS_AS_ZERO)) :]
    if branch := _BRANCH.fullmatch(text):
        return f"{branch[1]}:"
    return _TWIGS.sub(lambda twigs: " " * len(twigs[0]), text)


@lru_cache(maxsize=1024)  # ranks print the same lines, but for their digits
def _prefix_length(text: str) -> int:
    line = Line(text)
    body = line.body(line.start, len(text))
    if body == line.start or (_NAME_AND_VALUE.match(text, line.start) and not text[body:].strip(" ,'\"")):
        rest = _LABEL.match(text, line.start)  # "log_level: INFO" has no prefix
        return rest.end() if rest else line.start
    rest = _END_OF_PREFIX.match(text, body)
    return rest.end() if rest else body
