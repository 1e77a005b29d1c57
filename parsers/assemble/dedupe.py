"""Gather placed rows into series, with one point for a step however often it was printed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import field

from ...series import Floats, Ints, Nonfinite, Points
from ..catalogue import Flags
from ..plan import Counter, Metric, has_blanks
from ..rows import carry, shifted
from .canonical import Choice
from .forking import Forkable
from .placed import Placed

_SECOND_SET = "val_loss (2)"  # another validation set, or a test, that is printed just like the first


class _MetricColumn(NamedTuple):
    """One metric of one reading, on all the rows of that reading."""

    metric: Metric
    rows: Ints
    points: Points  # a step of -1 is one from before the run's first
    orderly: bool  # the steps rise, and no row is special


class _Thinned(NamedTuple):
    """What becomes of a series' values."""

    points: Points
    hidden: Points  # not finite, and no points, so they are raised apart
    second: Points  # other values of a step that already has one, from no other rank


class _Latest(NamedTuple):
    """What is remembered of one series."""

    step: float = -math.inf  # of the last point
    printed_step: float = -math.inf  # the highest, which is lower where points were counted or kept in order
    own_step: float = -math.inf  # of a row that did not borrow it
    value: float | None = None  # the last printed
    stands: float = 0.0  # that of the last point
    counter: float = math.nan  # on the last line that printed it


class _RowKinds:
    """What decides whether a row's values stand."""

    def __init__(self, placed: Placed) -> None:
        self.placed = placed

    @cached_property
    def counters(self) -> Floats:
        return self.placed.rows.counter(Counter.STEP)

    @cached_property
    def ranks(self) -> Floats:
        return self.placed.rows.counter(Counter.RANK)

    @cached_property
    def blank(self) -> Flags:
        """Some bars show NaN until the first batch is done."""
        bars = self.placed.rows.of("bar")
        return bars & (self.counters == 0) if bars.any() else bars

    @cached_property
    def unfinished(self) -> Flags:
        return self.counters < self.placed.rows.counter(Counter.TOTAL)

    @cached_property
    def redrawn(self) -> Flags:
        return self.placed.redrawn

    @cached_property
    def borrowed(self) -> Flags:
        return self.placed.borrowed & ~self.redrawn

    def _telling(self) -> Ints | None:
        """The rows that can matter, where hundreds of ranks report a step: its first and its last. None means all."""
        placed, rows = self.placed, self.placed.rows
        is_alike = (placed.steps[1:] == placed.steps[:-1]) & (rows.readings[1:] == rows.readings[:-1])
        if 2 * np.count_nonzero(is_alike) < len(rows) or not np.isfinite(rows.values).all():
            return None
        is_plain = ~(placed.borrowed | placed.repeated | placed.another | self.redrawn | np.isnan(self.ranks))
        is_alike &= is_plain[1:] & is_plain[:-1] & (self.counters[1:] == self.counters[:-1])
        return np.concatenate([[True], ~(is_alike[1:] & is_alike[:-1]), [True]]).nonzero()[0]

    def parts(self) -> Iterator[_MetricColumn]:
        rows = self.placed.rows
        keys = rows.readings.astype(np.uint16 if rows.catalogue.tables.count < 2**16 else int)
        at = self._telling()
        order = keys.argsort(kind="stable") if at is None else at[keys[at].argsort(kind="stable")]
        readings = rows.readings.take(order)
        starts = (readings != shifted(readings, -1)).nonzero()[0]
        steps = np.fmax(self.placed.steps, -1).astype(np.int64).take(order)
        lines, cells = rows.lines.take(order), rows.first_cells.take(order)
        borrowed = self.borrowed.take(order)
        awkward = (steps <= shifted(steps, -1)) | (borrowed != shifted(borrowed, False))
        awkward[starts] = steps[starts] < 0
        awkward |= (self.placed.repeated | self.blank).take(order)
        groups = starts.tolist(), [*starts.tolist()[1:], len(order)], np.logical_or.reduceat(awkward, starts).tolist()
        for start, end, is_awkward in zip(*groups, strict=True):
            for offset, metric in enumerate(rows.catalogue.readings[readings[start]].metrics):
                points = Points(steps[start:end], rows.values[offset:].take(cells[start:end]), lines[start:end])
                is_special = is_awkward or metric.sticky or metric.opening or metric.running
                yield _MetricColumn(metric, order[start:end], points, not is_special)


class Gatherer(Forkable):
    """Makes series of the rows' values."""

    _latest: dict[str, _Latest] = field(default_factory=dict)

    def restart(self) -> None:
        """Steps start afresh, but a value that a bar keeps showing is still not new."""
        self._latest = {
            name: _Latest(value=latest.value, stands=latest.stands) for name, latest in self._latest.items()
        }

    def gather(self, placed: Placed, choice: Choice) -> tuple[dict[str, Points], list[Nonfinite]]:
        """The new points of each series, and the NaNs that are no points."""
        rows = _RowKinds(placed)
        by_name: dict[str, list[_MetricColumn]] = {}
        for part in rows.parts():
            by_name.setdefault(choice.series_name(part.metric), []).append(part)
        by_name.pop("", None)
        series: dict[str, Points] = {}
        nonfinite: list[Nonfinite] = []
        for name, parts in by_name.items():
            points, latest = parts[0].points, self._latest.get(name, _NONE)
            if len(parts) == 1 and parts[0].orderly and points.steps[0] > max(latest.step, latest.printed_step):
                step, value = points.steps.item(-1), points.values.item(-1)
                own_step = latest.own_step if rows.borrowed[parts[0].rows[0]] else step
                counter = rows.counters.item(parts[0].rows[-1])
                series[name], self._latest[name] = points, _Latest(step, step, own_step, value, value, counter)
                continue
            points, hidden, second = self._thin(name, rows, *_final_values(parts, rows, name not in self._latest))
            if name == "val_loss" and len(second):
                series[_SECOND_SET] = self._one_to_a_step(_SECOND_SET, second)
            columns = hidden.values.tolist(), hidden.steps.tolist(), hidden.lines.tolist()
            nonfinite += (Nonfinite(name, *nan) for nan in zip(*columns, strict=True))
            series[name] = points
        return {name: points for name, points in series.items() if len(points)}, nonfinite

    def blanks(self, placed: Placed, choice: Choice) -> dict[str, Points]:
        """Where the cell of a loss or a reward was empty."""
        rows = placed.rows
        at = (rows.that(has_blanks) & ~placed.repeated & (placed.steps >= 0)).nonzero()[0]
        readings: dict[str, list[int]] = {}
        for number in sorted(set(rows.readings[at].tolist())):
            for metric in rows.catalogue.readings[number].blanks:
                readings.setdefault(choice.series_name(metric), []).append(number)
        found = {name: at[np.isin(rows.readings[at], numbers)] for name, numbers in readings.items()}
        return {
            name: Points(placed.steps[at].astype(np.int64), np.full(len(at), np.nan), rows.lines[at])
            for name, at in found.items()
        }

    def follow(self, name: str, points: Points) -> Points:
        """Derived points, kept in order with those before them even where other lines have come to give the steps."""
        latest = self._latest.get(name, _NONE)
        steps = np.maximum.accumulate(points.steps.clip(int(max(latest.step, 0))))
        self._latest[name] = latest._replace(step=steps.item(-1))
        return Points(steps, points.values, points.lines)

    def _one_to_a_step(self, name: str, points: Points) -> Points:
        latest = self._latest.get(name, _NONE).step
        highest = np.maximum.accumulate(shifted(points.steps, latest).clip(latest))
        self._latest[name] = _Latest(max(highest.item(-1), points.steps.item(-1)))
        return points[points.steps > highest]

    def _thin(self, name: str, kinds: _RowKinds, points: Points, rows: Ints, sticky: Flags) -> _Thinned:
        """Sort out a series' values, where some may be repeats. `rows` are those that hold them."""
        if not len(points):
            return _Thinned(points, points, points)
        latest, placed = self._latest.get(name, _NONE), kinds.placed
        steps, values, counters = points.steps, points.values, kinds.counters[rows]
        borrowed, fresh, is_report = kinds.borrowed[rows], ~placed.repeated[rows], placed.is_report[rows]
        changed = _changes(values, fresh, latest.value)
        highest_own = np.maximum.accumulate(np.where(fresh & ~borrowed, steps, -math.inf).clip(latest.own_step))
        highest = np.maximum.accumulate(np.where(fresh, steps, -math.inf).clip(latest.printed_step))

        # A row with a step of its own must advance it. One that borrows the run's need only differ in some way.
        advances = (steps > shifted(highest_own, latest.own_step)) | placed.another[rows]
        differs = changed | (steps > shifted(highest, latest.printed_step))
        differs |= np.abs(counters - shifted(counters, latest.counter)) > 0
        keep = fresh & (np.where(borrowed, differs, advances) | (steps < 0))
        is_dead = is_report & ~(np.abs(values) > 0)  # a loss that stays zero or NaN is news each time
        keep &= changed | ~sticky | is_dead

        kept = _in_order(points[keep], latest.step)
        stands = carry(keep, values, latest.stands)
        step = kept.steps[-1] if len(kept) else latest.step
        value = values[fresh][-1] if fresh.any() else latest.value
        self._latest[name] = _Latest(step, highest[-1], highest_own[-1], value, stands[-1], counters[-1])

        is_hidden = ~keep & ~np.isfinite(values) & np.isfinite(stands) & (steps >= 0)
        is_second = ~(keep | borrowed | is_report) & fresh & changed & (steps == highest_own)
        return _Thinned(kept, points[is_hidden], points[is_second & np.isnan(kinds.ranks[rows])])


def _changes(values: Floats, fresh: Flags, latest: float | None) -> Flags:
    """Which values differ from the last one before them that was no repeat."""
    before = shifted(carry(fresh, values, latest or 0.0), latest or 0.0)
    changed = (values != before) & ~(np.isnan(values) & np.isnan(before))
    changed[fresh.argmax()] |= latest is None
    return changed


def _in_order(points: Points, latest_step: float) -> Points:
    """With steps that never fall. Until the run has a step, a series counts its own points."""
    counted = (points.steps < 0).cumsum()
    steps = np.maximum.accumulate((points.steps - counted).clip(int(max(latest_step, -1)))) + counted
    return Points(steps, points.values, points.lines)


_NONE = _Latest()


def _final_values(parts: Sequence[_MetricColumn], kinds: _RowKinds, is_new: bool) -> tuple[Points, Ints, Flags]:
    """A series' values in file order, less those that a bar draws over; their rows; and which are sticky."""
    rows = np.concatenate([part.rows for part in parts])
    order = rows.argsort(kind="stable")
    flags = np.array([(part.metric.sticky, part.metric.opening, part.metric.running) for part in parts])
    sticky, opening, running = flags.repeat([len(part.rows) for part in parts], axis=0)[order].T
    points, rows = Points.join([part.points for part in parts])[order], rows[order]

    opening[0] &= not is_new
    wanted = ~(opening | (kinds.blank[rows] & ~np.isfinite(points.values)))
    if running.any():
        wanted &= ~(running & kinds.unfinished[rows])
    at = wanted.nonzero()[0]
    redrawn, steps, now = kinds.redrawn[rows[at]], points.steps[at], kinds.placed.run_steps[rows[at]]
    same_step = (steps[:-1] == steps[1:]) & (now[:-1] == now[1:])
    wanted[at[:-1]] = ~(redrawn[:-1] & redrawn[1:] & same_step & ~kinds.placed.repeated[rows[at[1:]]])
    return points[wanted], rows[wanted], sticky[wanted]
