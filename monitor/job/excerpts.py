"""What backs an alert: the raw lines round it, and the checkpoint that it points to."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from ...detectors.alert import Alert
from ..logs.raw_text import GONE, RawText
from ..work import Work

Excerpt = tuple[tuple[int, str], ...]

_BEFORE, _AFTER = 8, 12
_ALERTS = 200  # the latest ones keep their lines
_WIDTH = 1000


class Excerpts:
    """Lines are copied soon after the alert, as a requeue may truncate the log."""

    def __init__(self) -> None:
        self._copied: dict[str, tuple[int, str]] = {}  # the first line's number and the text, a quarter the size
        self._sources: dict[str, tuple[RawText, int]] = {}
        self.unread: dict[str, tuple[RawText, int]] = {}  # those that need the disk
        self._lengths: dict[str, int] = {}  # of each alert's log, when its lines were last asked of the disk
        self.revision = 0

    def get(self, alert_id: str) -> Excerpt:
        copied = self._copied.get(alert_id)
        return tuple(enumerate(copied[1].split("\n"), copied[0])) if copied else ()

    def note(self, alerts: Sequence[Alert], transcripts: Mapping[str, RawText]) -> None:
        sources = {}
        for alert in alerts[-_ALERTS:]:
            transcript, line = transcripts.get(alert.path), alert.line
            if transcript is None or line is None:
                continue
            known = self._sources.get(alert.id)
            sources[alert.id] = known if known and known[1] == line else (transcript, line)
            copied = self._copied.get(alert.id)
            # The lines after the alert's may have been written since.
            unfinished = known == (transcript, line) and copied and copied[0] + copied[1].count("\n") <= line + _AFTER
            if sources[alert.id] is not known or (unfinished and alert.id not in self.unread):
                if not transcript.reads_disk(max(1, line - _BEFORE)):
                    self._keep(alert.id, _copy(transcript, line))
                elif sources[alert.id] is not known or self._lengths.get(alert.id) != len(transcript):
                    self.unread[alert.id], self._lengths[alert.id] = (transcript, line), len(transcript)
        self._sources = sources
        self._lengths = {key: length for key, length in self._lengths.items() if key in sources}
        self._copied = {key: lines for key, lines in self._copied.items() if key in sources}

    def read(self) -> Work:
        while self.unread:
            alert_id, source = self.unread.popitem()
            with suppress(OSError):
                self._keep(alert_id, (yield partial(_copy, *source)))

    def _keep(self, alert_id: str, lines: Excerpt) -> None:
        if lines and lines != self.get(alert_id):
            self._copied[alert_id] = (lines[0][0], "\n".join(text for _, text in lines))
            self.revision += 1


def _copy(transcript: RawText, line: int) -> Excerpt:
    first = max(1, line - _BEFORE)
    lines = transcript.lines(first, line + _AFTER + 2 - first)
    return tuple((number, text[:_WIDTH]) for number, text in enumerate(lines, first) if text is not GONE)


def checkpoint_exists(path: str, logs: Sequence[str]) -> bool | None:
    """None where this machine cannot tell: the job had a working folder or a file system of its own. May block."""
    folders = [os.path.dirname(os.path.abspath(log)) for log in logs]
    # A trainer_state.json lies inside a checkpoint, two folders below where its paths start.
    folders += [os.path.join(folder, *[os.pardir] * depth) for folder in folders for depth in (1, 2)]
    if any(os.path.exists(os.path.join(folder, path)) for folder in ["", *folders]):
        return True
    parent = os.path.dirname(path.rstrip(os.sep))
    return False if os.path.isabs(path) and os.path.isdir(parent) and os.access(parent, os.X_OK) else None
