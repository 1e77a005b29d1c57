"""Gather placed rows into series, with one point for a step however often it was printed."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..series import Floats, Nonfinite, Points
from . import keys
from .catalogue import Flags, Tables
from .claims import Owners
from .placed import Placed
from .plan import Counter
from .rows import Rows, carry, shifted


def _differs(values: Floats, others: Floats) -> Flags:
    return (values != others) & ~(np.isnan(values) & np.isnan(others))


def _series_ids(rows: Rows, owners: Owners) -> NDArray[np.uint16]:
    tables = rows.catalogue.tables
    ids = tables.cell["series"].copy()
    for claim, columns in tables.claims.items():
        if claim.strength == keys.SHARED or owners.claims.get(claim.role) == claim:
            ids[columns] = rows.catalogue.series_id(claim.role)
    return ids.take(rows.columns)


@dataclass
class Gatherer:
    latest: dict[int, tuple[float, float, float]] = field(default_factory=dict)  # id -> step, own step and value

    def fork(self) -> Gatherer:
        return Gatherer(dict(self.latest))

    def restart(self) -> None:
        self.latest = {number: (-math.inf, -math.inf, value) for number, (_, _, value) in self.latest.items()}

    def gather(self, placed: Placed, owners: Owners) -> tuple[dict[str, Points], list[Nonfinite]]:
        rows = placed.rows
        ids = _series_ids(rows, owners)
        order = ids.argsort(kind="stable")
        counts = np.bincount(ids)
        numbers = counts.nonzero()[0]
        ends = counts.cumsum()
        cell_rows = rows.cell_rows.take(order)
        values, lines = rows.values.take(order), rows.lines.take(cell_rows)
        whole_steps = np.nan_to_num(placed.steps, nan=-1).astype(np.int64).take(cell_rows)
        kinds = _RowKinds(placed, rows.catalogue.tables)

        series: dict[str, Points] = {}
        nonfinite: list[Nonfinite] = []
        for number, start, end in zip(
            *(a.tolist() for a in (numbers, (ends - counts)[numbers], ends[numbers])), strict=True
        ):
            if not number:
                continue
            name = rows.catalogue.names[number]
            points = Points(whole_steps[start:end], values[start:end], lines[start:end])
            at = points.steps
            if at[0] > max(self.latest.get(number, (-1,))[0], -1) and kinds.simple and (at[1:] > at[:-1]).all():
                self.latest[number] = (at[-1], at[-1], points.values[-1])
            else:
                points, hidden = self._thin(
                    number, points, kinds, cell_rows[start:end], rows.columns.take(order[start:end])
                )
                nonfinite += map(
                    Nonfinite, [name] * len(hidden), *(a.tolist() for a in (hidden.values, hidden.steps, hidden.lines))
                )
            if len(points):
                series[name] = points
        return series, nonfinite

    def _thin(
        self, number: int, points: Points, kinds: _RowKinds, rows: NDArray, columns: NDArray
    ) -> tuple[Points, Points]:
        """The points that stand, and the non-finite values among those that do not."""
        last_step, last_own, last_value = self.latest.get(number, (-math.inf, -math.inf, -math.inf))
        cell = kinds.tables.cell
        wanted = ~cell["opening"].take(columns)
        wanted[0] |= number not in self.latest
        wanted &= ~(cell["running"].take(columns) & kinds.unfinished[rows])
        wanted &= ~(kinds.blank[rows] & ~np.isfinite(points.values))
        points, rows, columns = points[wanted], rows[wanted], columns[wanted]
        wanted = np.ones(len(rows), bool)
        redrawn = kinds.redrawn[rows]
        wanted[:-1] &= ~(
            redrawn[:-1] & redrawn[1:] & (points.steps[:-1] == points.steps[1:]) & ~kinds.repeated[rows[1:]]
        )
        points, rows, columns = points[wanted], rows[wanted], columns[wanted]
        if not len(points):
            return points, points

        steps, values, borrowed = points.steps, points.values, kinds.borrowed[rows] & ~kinds.redrawn[rows]
        fresh = ~kinds.repeated[rows]
        changed = _differs(values, shifted(carry(fresh, values, last_value), last_value))
        owns = np.maximum.accumulate(np.where(fresh & ~borrowed, steps, -math.inf).clip(last_own))
        highs = np.maximum.accumulate(np.where(fresh, steps, -math.inf).clip(last_step))
        keep = np.where(borrowed, changed | (steps > shifted(highs, last_step)), steps > shifted(owns, last_own))
        keep |= steps < 0
        keep &= fresh & (changed | ~cell["sticky"].take(columns) | (kinds.lead[rows] & ~(np.abs(values) > 0)))
        hidden = (
            ~keep
            & ~np.isfinite(values)
            & np.isfinite(carry(keep, values, 0 if last_value == -math.inf else last_value))
        )

        standing = points[keep]
        # With no clock yet, a series counts its own points.
        unplaced = standing.steps < 0
        at = np.where(unplaced, max(last_step, -1) + unplaced.cumsum(), standing.steps)
        at = np.maximum.accumulate(at.clip(last_step)).astype(np.int64)
        newest = max(highs[-1], at[-1]) if len(at) else highs[-1]
        self.latest[number] = (newest, owns[-1], values[fresh][-1] if fresh.any() else last_value)
        return Points(at, standing.values, standing.lines), points[hidden & (steps >= 0)]


class _RowKinds:
    def __init__(self, placed: Placed, tables: Tables) -> None:
        rows = placed.rows
        self.tables, self.borrowed, self.repeated, self.lead = tables, placed.borrowed, placed.repeated, placed.lead
        self.redrawn = placed.redrawn
        # Some bars show NaN until the first batch is done.
        self.blank = rows.of("bar") & (rows.counter(Counter.STEP) == 0)
        self.unfinished = rows.counter(Counter.STEP) < rows.counter(Counter.TOTAL)
        special = tables.cell["sticky"] | tables.cell["opening"] | tables.cell["running"]
        self.simple = not ((self.repeated | self.blank).any() or (special.any() and special.take(rows.columns).any()))
