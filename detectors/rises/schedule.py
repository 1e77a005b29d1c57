"""What a run changed on purpose, as far as its log tells: the learning rate, the epoch, the weights of its losses."""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np

from ...series import Batch, Floats, Points
from ...series.patterns import lazy_regex
from ..window import LARGEST, Location, Window

# The weight of a loss term, as a VAE anneals that of its KL.
WEIGHT = lazy_regex(
    r"(?:^|[/_.])(?:(?:kld?|loss)[_-]?(?:w|weight|coeff?|beta|factor)|(?:w|weight|lambda|beta)_kld?|beta)$|anneal",
    re.IGNORECASE,
)
WEIGHTS_KEPT = 4
CHANGES_KEPT = 1024  # of each series
GRAIN = 0.05  # a rate or weight is noted again when it has changed by about this share


class RunSchedule:
    """Keeps only the changes of each series, so that it can look back over a long run."""

    def __init__(self) -> None:
        self._changes = {"lr": Window(CHANGES_KEPT), "epoch": Window(CHANGES_KEPT)}
        self.weights: list[str] = []
        self._segment = 0

    def extend(self, batch: Batch) -> None:
        if len(self.weights) < WEIGHTS_KEPT:
            new = [name for name in batch.series if name not in self._changes and _is_weight(name)]
            for name in sorted(new, key=lambda name: (batch.series[name].lines[0], name)):
                if len(self.weights) < WEIGHTS_KEPT:
                    self.weights.append(name)
                    self._changes[name] = Window(CHANGES_KEPT)
        if batch.segment != self._segment:
            self._segment, self._changes = batch.segment, {name: Window(CHANGES_KEPT) for name in self._changes}
        for name, window in self._changes.items():
            if points := batch.series.get(name):
                window.extend(_changes(name, points[np.abs(points.values) < LARGEST], window.points.values[-1:]))

    def trim(self) -> None:
        for window in self._changes.values():
            window.trim()

    def split(self, name: str, step: int, place: Location) -> tuple[Floats, Floats]:
        """The values that a series had left behind by a step, and those that it had from then until a place."""
        changes = self._changes[name].until(place)
        in_force = max(0, int(changes.steps.searchsorted(step, "right")) - 1)
        return changes.values[:in_force], changes.values[in_force:]


@lru_cache(maxsize=8192)
def _is_weight(name: str) -> bool:
    return bool(WEIGHT.search(name))


def _changes(name: str, points: Points, last: Floats) -> Points:
    """The points that differ enough from the one before. `last` holds the last that did, if any."""
    values = np.concatenate([last, points.values])
    grains = np.floor(values if name == "epoch" else np.log(values.clip(1e-30)) / GRAIN)
    differs = grains != np.concatenate([[np.nan], grains[:-1]])
    return points[differs[len(last) :]]
