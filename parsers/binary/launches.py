"""Tells what a further file in a run's folder is: a new launch, another rank's copy, or only a test."""

from __future__ import annotations

import copy
import math
import re
from typing import Literal

from ...series.patterns import lazy_regex
from .decoder import Record

# What `trainer.test()` and `trainer.validate()` log too.
_NOT_OF_TRAINING = lazy_regex(r"epoch$|(?<![a-z])(?:test|val|valid|validation|eval)(?![a-z])", re.IGNORECASE)


class Launches:
    """Remembers the last step of each kind of record, to compare the next file's with."""

    def __init__(self) -> None:
        self._last_steps: dict[tuple[str, ...], int] = {}
        self._before: dict[tuple[str, ...], int] = {}  # as they were when this file began; never changed in place
        self._last_time = -math.inf
        self._overlaps = False  # this file was opened while an earlier one was still being written
        self._launch_is_due = False

    def fork(self) -> Launches:
        twin = copy.copy(self)
        twin._last_steps = dict(self._last_steps)
        return twin

    def open_file(self, time: float | None) -> None:
        self._before = dict(self._last_steps)
        self._overlaps = time is not None and time < self._last_time
        self._launch_is_due = not self._overlaps

    def judge(self, names: tuple[str, ...], record: Record) -> Literal["copy", "launch"] | None:
        """Take note of a record.

        It is a "copy" if another rank has logged its step, unless it holds a NaN, which matters on any rank. It is a
        "launch" if it is the first to show that this file carries on the training.
        """
        _, step, time, values = record
        if self._overlaps and (step or 0) <= self._before.get(names, -1) and all(map(math.isfinite, values.values())):
            return "copy"
        self._last_steps[names], self._last_time = step or 0, time or self._last_time
        if self._launch_is_due and names in self._before and not all(map(_NOT_OF_TRAINING.search, names)):
            self._launch_is_due = False
            return "launch"
        return None
