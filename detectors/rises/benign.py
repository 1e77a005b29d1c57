"""Rises of the loss that the run itself explains, and that are therefore only yellow."""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...series import Batch, Floats
from ..window import Location, Window, usable
from .finder import PLAIN, Rise
from .resolution import READY

ALIKE = 1.5  # a rise is like an earlier one unless its size is this many times greater
GRAVE = 1.8  # and one this large (6x) is never a habit
LR_RISE = 1.25  # a learning rate that grew this much meanwhile explains a rise
SOLVED = 0.1  # a blip that stays below this share of the opening loss undoes no learning,
JUMPY = 0.25  # and is to be expected where single batches commonly differ by this log ratio
# In a moving mean one hard batch lifts a whole window of points, so lasting that long is no evidence.
SMOOTHED_OVER = 64  # points; trainers' windows run from 10 to 50
WANDERING = 1.6  # noise moves as far in four points as in one, and a moving mean twice as far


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

    def excuse(self, rise: Rise, start: Location, place: Location, opening: float, recent: Floats) -> str | None:
        """Why this rise is no surprise, in words to end its message with."""
        if self._is_routine(rise, start.step):
            return "as it has before"
        if rise.span <= 2 and rise.value < SOLVED * opening and rise.band > JUMPY:
            return "as a hard batch does once most are solved"
        is_mild = rise.size < PLAIN and rise.span < SMOOTHED_OVER and not rise.aftershock
        if is_mild and _is_smoothed(recent[: -rise.span]):
            return "as a moving mean does after a hard batch"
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


def _is_smoothed(values: Floats) -> bool:
    """Whether a series wanders as a moving mean does. Second differences leave its trend out."""
    if len(values) < 6 * READY:  # too few to tell
        return False
    bends = (np.abs(values[: -2 * lag] - 2 * values[lag:-lag] + values[2 * lag :]) for lag in (1, 4))
    near, far = (np.sort(bend)[len(bend) // 2] for bend in bends)
    return bool(far > WANDERING * near)
