"""Rises of the loss that the run itself explains, and that are therefore only yellow."""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..series import Batch
from .detector import Place
from .rises import PLAIN, Rise
from .scale import READY
from .window import Window, usable

ALIKE = 1.5  # a rise is like an earlier one unless its size is this many times greater
GRAVE = 1.8  # and one this large (6x) is never a habit
LR_RISE = 1.25  # a learning rate that grew this much meanwhile explains a rise


class Past(NamedTuple):
    """A rise that came back by itself."""

    step: int
    size: float
    span: int


class Habits:
    def __init__(self) -> None:
        self._past: deque[Past] = deque(maxlen=8)
        self._lr, self._epoch = Window(1024), Window(4 * READY)

    def extend(self, batch: Batch) -> None:
        self._lr.extend(batch.series.get("lr"), batch.segment)
        self._epoch.extend(batch.series.get("epoch"), batch.segment)

    def trim(self) -> None:
        self._lr.trim()
        self._epoch.trim()

    def remember(self, past: Past) -> None:
        self._past.append(past)

    def excuse(self, rise: Rise, start: Place, place: Place, opening: float) -> str | None:
        """Why this rise is no surprise, in words to end its message with."""
        if self._is_routine(rise, start.step):
            return "as it has before"
        lr = usable(self._lr.until(place)).values
        since = lr[-rise.reach :]
        if len(lr) and lr[-1] > LR_RISE * since.min():
            had_decayed = lr[: len(lr) - len(since) + int(since.argmin()) + 1].max() > LR_RISE * since.min()
            if had_decayed and rise.value < opening:
                return "as the learning rate restarted"
            if rise.size < PLAIN:
                return "as the learning rate warmed up"
        # A mean over the epoch so far is as noisy as one batch when the epoch is new.
        epochs = np.floor(usable(self._epoch.until(place)).values).tolist()
        if rise.size < PLAIN and rise.span <= READY and len(set(epochs)) == 2 == len(set(epochs[-READY - 2 :])):
            return "as a new epoch began"
        return None

    def _is_routine(self, rise: Rise, step: int) -> bool:
        alike = [past for past in self._past if rise.size < min(past.size * ALIKE, GRAVE)]
        if rise.span == 1 and sum(past.span == 1 for past in alike) >= 3:  # a rare kind of hard batch
            return True
        if rise.span >= READY and any(past.span >= READY and past.size < PLAIN for past in alike):  # a harder shard
            return True
        # It comes round with the data: a whole number of periods after the last, as one or two may have passed unseen.
        gaps = sorted(later.step - past.step for past, later in pairwise(alike))
        period = gaps[(len(gaps) - 1) // 2] if gaps else 0
        return period > 0 and any(abs(step - alike[-1].step - n * period) <= period / 20 for n in (1, 2, 3))
