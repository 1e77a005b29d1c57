"""Per-layer optimizer statistics jump: norms of the update, moments and weights, their ratios, and cosines.

There may be thousands of such series with a few points each, so they are judged together, in one array.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...series import Batch, Floats, Ints, Points
from ...series.formatting import number
from ..alert import Alert
from ..base import Detector, growth
from ..settings import AlertSettings
from ..window import Location

# Composer's `l2_norm/update/LAYER` and its kin, and OLMo's `optim/exp_avg/LAYER.norm`.
FAMILY = re.compile(r"(?:^|/)(?:l2_norm|l2_norm_ratio|cosine)/[^/]+/.|^optim/(?:step|exp_avg|exp_avg_sq|param)/.+norm$")
HISTORY = 8  # points that give a series its usual range
JUMP = 2.0  # a norm must be this many times the top of that range
TURN = 0.3  # a cosine must be this far outside it, either way
RANGES = 3  # and either must be this many times its width beyond it
QUIET = 8  # reports without a move before the incident can end
SERIES_KEPT = 20_000


class Move(NamedTuple):
    place: Location
    name: str
    size: float  # in units of the smallest move that counts
    before: float
    after: float
    stride: int  # steps since the report before

    def __str__(self) -> str:
        if "cosine/" in self.name:
            return f"{self.name}, from {number(self.before)} to {number(self.after)}"
        return f"{self.name}, up {growth(self.before, self.after)}"


@dataclass(slots=True)
class LayerMoves:
    alert: Alert
    first: Move
    most: Move
    last: Move
    names: set[str] = field(default_factory=set)

    @property
    def quiet_from(self) -> int:
        return self.last.place.step + QUIET * self.last.stride


class Optimizer(Detector):
    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._rows: dict[str, int] = {}  # -1 for a series of another sort
        self._names: list[str] = []
        self._history = np.empty((0, HISTORY))
        self._steps = np.empty(0, np.int64)
        self._cosine = np.empty(0, bool)
        self._segment = 0
        self._incident: LayerMoves | None = None

    def feed(self, batch: Batch) -> None:
        rows = np.array([self._row(name) for name in batch.series], int)
        if not (rows >= 0).any():
            return
        if batch.segment != self._segment:
            self._segment, self._history[:] = batch.segment, np.nan
            self._end(int(self._steps.max(initial=0)))
        if (new := len(self._names) - len(self._steps)) > 0:
            self._history = np.concatenate([self._history, np.full((new, HISTORY), np.nan)])
            self._steps = np.concatenate([self._steps, np.zeros(new, np.int64)])
            self._cosine = np.array(["cosine/" in name for name in self._names])
        series = [points for points, row in zip(batch.series.values(), rows.tolist(), strict=True) if row >= 0]
        points = Points.join(series)
        for move in sorted(self._moves(rows[rows >= 0], np.array([len(part.steps) for part in series]), points)):
            self._add(batch, move)
        self._reword()
        self._end_if_back(batch, math.inf)

    def _row(self, name: str) -> int:
        if (row := self._rows.get(name)) is None:
            if len(self._rows) >= SERIES_KEPT:
                return -1
            row = self._rows[name] = len(self._names) if FAMILY.search(name) else -1
            if row >= 0:
                self._names.append(name)
        return row

    def _moves(self, rows: Ints, lengths: Ints, points: Points) -> Iterator[Move]:
        """Lays each series' history and new points end to end, and compares every point with those before it."""
        owner = np.repeat(np.arange(len(rows)), lengths)
        position, ends = np.arange(len(points)) + (owner + 1) * HISTORY, np.cumsum(lengths + HISTORY)
        cosine, window = self._cosine[rows][owner], np.arange(-HISTORY, 0)
        with np.errstate(all="ignore"):
            heights: Floats = np.where(cosine, points.values / TURN, np.log(points.values) / math.log(JUMP))
        heights[~np.isfinite(heights)] = np.nan  # rounded to zero, or left to the detector of NaN
        flat = np.empty(ends[-1])
        flat[(ends - lengths)[:, None] + window], flat[position] = self._history[rows], heights
        strides = np.diff(points.steps, prepend=0)
        last = np.cumsum(lengths) - 1
        strides[last - lengths + 1] = points.steps[last - lengths + 1] - self._steps[rows]
        self._history[rows], self._steps[rows] = flat[ends[:, None] + window], points.steps[last]

        needed = 1.001 / self.settings.sensitivity  # just over, so that a last digit going from 1 to 2 is no move
        (large,) = (np.abs(heights - flat[position - 1]) > needed).nonzero()
        usual = flat[position[large, None] + window]
        low, high = usual.min(axis=1), usual.max(axis=1)
        sizes = np.maximum(heights[large] - high, np.where(cosine[large], low - heights[large], 0))
        for j in np.flatnonzero(sizes > np.maximum(needed, RANGES * (high - low))).tolist():
            i, middle = int(large[j]), float(low[j] + high[j]) / 2
            name, before = self._names[rows[owner[i]]], middle * TURN if cosine[i] else JUMP**middle
            yield Move(Location.of(points, i), name, float(sizes[j]), before, float(points.values[i]), int(strides[i]))

    def _add(self, batch: Batch, move: Move) -> None:
        self._end_if_back(batch, move.place.line)
        if self._incident and move.place.step > self._incident.quiet_from:  # a new one, which must name its own layers
            self._end(move.place.step)
        if not (incident := self._incident):
            alert = self.open(batch, "optimizer", "warning", None, move.place, move.place.step, "")
            incident = self._incident = LayerMoves(alert, move, move, move)
        if move.place.step == incident.first.place.step and move.size > incident.first.size:
            incident.first = move
        incident.most, incident.last = max(incident.most, move, key=lambda known: known.size), move
        incident.names.add(move.name)

    def _reword(self) -> None:
        if incident := self._incident:
            first, most, count = incident.first, incident.most, len(incident.names)
            message = f"{count:,} optimizer series moved from" if count > 1 else "an optimizer series moved at"
            message += f" step {first.place.step:,}: " + (
                f"first {first}; most {most}" if most != first else f"{first}"
            )
            incident.alert = self.update(incident.alert, message=message, metric=first.name)

    def _end_if_back(self, batch: Batch, before_line: float) -> None:
        """It is over once all is quiet and the series that moved most is near its old level again."""
        if not (incident := self._incident) or not (points := batch.series.get(incident.most.name)):
            return
        before = incident.most.before
        back = (
            np.abs(points.values - before) < TURN if "cosine/" in incident.most.name else points.values < before * JUMP
        )
        back &= (points.steps > incident.quiet_from) & (points.lines < before_line)
        if back.any():
            self._end(int(points.steps[back.argmax()]))

    def _end(self, step: int) -> None:
        if incident := self._incident:
            self._reword()
            self.update(incident.alert, end_step=step)
            self._incident = None
