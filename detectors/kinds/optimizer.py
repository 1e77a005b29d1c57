"""Per-layer optimizer statistics jump: norms of the update, moments and weights, their ratios, and cosines.

There may be thousands of such series with a few points each, so they are judged together, in one array.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from ...series import Batch, Floats, Ints, Points
from ...series.patterns import lazy_regex
from ..alert import Alert
from ..base import Detector
from ..narrative.findings.loss import LayerChange, LayersMoved
from ..settings import AlertSettings
from ..window import Location

# Composer's `l2_norm/update/LAYER` and its kin, and OLMo's `optim/exp_avg/LAYER.norm`.
FAMILY = lazy_regex(r"(?:^|/)(?:l2_norm|l2_norm_ratio|cosine)/[^/]+/.|^optim/(?:step|exp_avg|exp_avg_sq|param)/.+norm$")
HISTORY = 8  # points that give a series its usual range
JUMP = 2.0  # a norm must be this many times the top of that range
TURN = 0.3  # a cosine must be this far outside it, either way
RANGES = 3  # and either must be this many times its width beyond it
QUIET = 8  # reports without a move before the alert can end
SERIES_KEPT = 20_000


class Move(NamedTuple):
    """A point that left the usual range of its series."""

    place: Location
    name: str
    size: float  # in units of the smallest move that counts
    before: float
    after: float
    stride: int  # steps since the report before

    @property
    def change(self) -> LayerChange:
        return LayerChange(self.name, self.before, self.after, _is_cosine(self.name))


class LayerMoves(Struct):
    """The moves that make up the open alert."""

    alert: Alert
    first: Move
    most: Move
    last: Move
    names: set[str] = field(default_factory=set)

    @property
    def quiet_from(self) -> int:
        return self.last.place.step + QUIET * self.last.stride


class Optimizer(Detector):
    """Keeps the last few points of every per-layer series, one series to a row."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._rows: dict[str, int] = {}  # -1 for a series of another sort
        self._names: list[str] = []
        self._history = np.empty((0, HISTORY))
        self._steps = np.empty(0, np.int64)
        self._cosine = np.empty(0, bool)
        self._segment = 0
        self._open: LayerMoves | None = None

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
            self._cosine = np.array([_is_cosine(name) for name in self._names])
        series = [points for points, row in zip(batch.series.values(), rows.tolist(), strict=True) if row >= 0]
        points = Points.join(series)
        for move in sorted(self._moves(rows[rows >= 0], np.array([len(part.steps) for part in series]), points)):
            self._add(batch, move)
        self._publish()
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
        owner = np.repeat(np.arange(len(rows)), lengths)  # the series of each point
        cosine = self._cosine[rows][owner]
        with np.errstate(all="ignore"):
            heights: Floats = np.where(cosine, points.values / TURN, np.log(points.values) / math.log(JUMP))
        heights[~np.isfinite(heights)] = np.nan  # rounded to zero, or left to the detector of NaN

        window = np.arange(-HISTORY, 0)
        position = np.arange(len(points)) + (owner + 1) * HISTORY  # of each point in `flat`
        ends = np.cumsum(lengths + HISTORY)  # of each series in `flat`
        flat = np.empty(ends[-1])
        flat[(ends - lengths)[:, None] + window] = self._history[rows]
        flat[position] = heights
        self._history[rows] = flat[ends[:, None] + window]
        strides = self._strides(rows, lengths, points.steps)

        needed = 1.001 / self.settings.sensitivity  # just over, so that a last digit going from 1 to 2 is no move
        (large,) = (np.abs(heights - flat[position - 1]) > needed).nonzero()
        usual = flat[position[large, None] + window]
        low, high = usual.min(axis=1), usual.max(axis=1)
        sizes = np.maximum(heights[large] - high, np.where(cosine[large], low - heights[large], 0))
        for j in np.flatnonzero(sizes > np.maximum(needed, RANGES * (high - low))).tolist():
            i, middle = int(large[j]), float(low[j] + high[j]) / 2
            name, before = self._names[rows[owner[i]]], middle * TURN if cosine[i] else JUMP**middle
            yield Move(Location.of(points, i), name, float(sizes[j]), before, float(points.values[i]), int(strides[i]))

    def _strides(self, rows: Ints, lengths: Ints, steps: Ints) -> Ints:
        """The steps from each point back to the one before it in its series."""
        lasts = np.cumsum(lengths) - 1
        firsts = lasts - lengths + 1
        strides = np.diff(steps, prepend=0)
        strides[firsts] = steps[firsts] - self._steps[rows]
        self._steps[rows] = steps[lasts]
        return strides

    def _add(self, batch: Batch, move: Move) -> None:
        self._end_if_back(batch, move.place.line)
        if self._open and move.place.step > self._open.quiet_from:  # a new one, which must name its own layers
            self._end(move.place.step)
        if not (moves := self._open):
            finding = LayersMoved(1, move.change, move.change)
            alert = self.open(batch, "optimizer", "warning", None, move.place, move.place.step, finding)
            moves = self._open = LayerMoves(alert, move, move, move)
        if move.place.step == moves.first.place.step and move.size > moves.first.size:
            moves.first = move
        moves.most, moves.last = max(moves.most, move, key=lambda known: known.size), move
        moves.names.add(move.name)

    def _publish(self) -> None:
        if moves := self._open:
            finding = LayersMoved(len(moves.names), moves.first.change, moves.most.change)
            moves.alert = self.update(moves.alert, finding=finding, metric=moves.first.name)

    def _end_if_back(self, batch: Batch, before_line: float) -> None:
        """It is over once all is quiet and the series that moved most is near its old level again."""
        if not (moves := self._open) or not (points := batch.series.get(moves.most.name)):
            return
        before = moves.most.before
        back = np.abs(points.values - before) < TURN if _is_cosine(moves.most.name) else points.values < before * JUMP
        back &= (points.steps > moves.quiet_from) & (points.lines < before_line)
        if back.any():
            self._end(int(points.steps[back.argmax()]))

    def _end(self, step: int) -> None:
        if moves := self._open:
            self._publish()
            self.update(moves.alert, end_step=step)
            self._open = None


def _is_cosine(name: str) -> bool:
    return "cosine/" in name
