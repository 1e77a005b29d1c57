"""Tells what a further file in a run's folder is: a new launch, another rank's copy, or only a test."""

from __future__ import annotations

import copy
import math
import re

from .decoder import Record

# What `trainer.test()` and `trainer.validate()` log too.
_NOT_OF_TRAINING = re.compile(r"epoch$|(?<![a-z])(?:test|val|valid|validation|eval)(?![a-z])", re.IGNORECASE)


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

    def is_copy(self, names: tuple[str, ...], record: Record) -> bool:
        """Whether another rank has logged this step. A NaN on any rank matters, so it is no copy."""
        if not self._overlaps or (record.step or 0) > self._before.get(names, -1):
            return False
        return all(map(math.isfinite, record.values.values()))

    def is_launch(self, names: tuple[str, ...], record: Record) -> bool:
        """Take note of a record, and say whether it is the first to show that this file carries on the training."""
        self._last_steps[names], self._last_time = record.step or 0, record.time or self._last_time
        if self._launch_is_due and names in self._before and not all(map(_NOT_OF_TRAINING.search, names)):
            self._launch_is_due = False
            return True
        return False
