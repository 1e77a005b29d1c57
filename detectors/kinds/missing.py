"""A watched series stops having values while the run goes on: its cell is empty or NaN, or it is not printed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from ...series import Batch, Ints, Points
from ...series.formatting import number
from ...series.roles import Role
from ..alert import Alert
from ..base import Detector, Now, SeriesDetector
from ..narrative.findings.metrics import NotFinite, NoValue, Stopped
from ..settings import AlertSettings
from ..window import NO_POINTS, Location, Mask
from .nonfinite import is_strictly_finite

HOLES = 3  # reports in a row without a value; a last row of test results, or a skipped step, gives one or two
# A series has stopped when it has been absent for this many times the longest gap between its points.
REGULAR_GAPS = 2.5
IRREGULAR_GAPS = 10  # episodes end at any step, and grow longer as the agent learns
POINTS = 3  # that show a series' rhythm
ESTABLISHED = 10  # points, where there is not even an empty cell to show that one was due


class Holes(SeriesDetector):
    """A series' cell stays empty or `null`, as pandas and strict JSON write NaN; or a reward or result stays NaN.

    Both are routine in some logs: in the rows of other series, or while no episode has ended. So they count only
    after the series has had values, and when they last much longer than its gaps ever have.
    """

    roles = tuple(role for role in Role if role is not Role.POLICY_LOSS)  # Megatron leaves out a negative loss

    def __init__(self, settings: AlertSettings, metric: str, good: int) -> None:
        super().__init__(settings, metric, good)
        self._alert: Alert | None = None
        self._segment = 0
        self._steps = NO_POINTS.steps  # of the latest point, if this segment has one
        self._gaps, self._shortest_gap, self._longest_gap = 0, np.inf, 0.0
        self._holes = NO_POINTS  # the first few since the latest point
        self._first_is_blank = False

    def feed(self, batch: Batch) -> None:
        points, blanks = batch.series.get(self.metric, NO_POINTS), batch.blanks.get(self.metric, NO_POINTS)
        if batch.segment != self._segment:
            if self._alert:
                self.update(self._alert, end_step=self._alert.raised_step)
            self._segment, self._alert, self._steps, self._holes = batch.segment, None, NO_POINTS.steps, NO_POINTS
        holes = blanks
        good = np.isfinite(points.values)
        if not (good.all() or is_strictly_finite(self.metric)):
            holes = Points.join([blanks, points[~good]])
            holes, points = holes[np.argsort(holes.steps, kind="stable")], points[good]
        # Only a long row of holes can matter, so the points between such rows are taken in bulk.
        taken = 0
        for position, row in _rows(points, holes):
            self._add_points(points[taken:position])
            self._add_holes(batch, row, blanks)
            taken = position
        self._add_points(points[taken:])

    def alerts(self, now: Now) -> Iterator[Alert]:
        """An empty cell is red only in the headline, as other series may end by design."""
        for alert in self.kept():
            is_lesser = alert.kind == "missing" and self.metric != now.roles.headline
            yield replace(alert, severity="warning") if is_lesser else alert

    def _add_points(self, points: Points) -> None:
        if not len(points):
            return
        if self._alert:
            self.update(self._alert, end_step=int(points.steps[0]))
            self._alert, self._steps = None, NO_POINTS.steps  # that gap is not part of its rhythm
        gaps = np.diff(np.concatenate([self._steps, points.steps]))
        gaps = gaps[gaps > 0]
        if len(gaps):
            self._gaps += len(gaps)
            self._shortest_gap = min(self._shortest_gap, float(gaps.min()))
            self._longest_gap = max(self._longest_gap, float(gaps.max()))
        self._steps, self._holes = points.steps[-1:].copy(), NO_POINTS

    def _add_holes(self, batch: Batch, holes: Points, blanks: Points) -> None:
        if self._alert or not len(self._steps) or self._gaps < POINTS - 1:
            return
        last_step = int(self._steps[0])
        holes = holes[holes.steps > (self._holes.steps[-1] if len(self._holes) else last_step)]
        if not len(holes):
            return
        if not len(self._holes):
            self._first_is_blank = int(holes.steps[0]) in blanks.steps
        holes = Points.join([self._holes, holes])
        self._holes = holes[np.arange(min(len(holes), HOLES))]
        is_regular = self._longest_gap <= 2 * self._shortest_gap
        allowed = self._longest_gap * (REGULAR_GAPS if is_regular else IRREGULAR_GAPS)
        overdue = HOLES - 1 + np.flatnonzero(holes.steps[HOLES - 1 :] > last_step + allowed)
        if len(overdue):
            kind = "missing" if self._first_is_blank else "nonfinite"
            finding = NoValue() if self._first_is_blank else NotFinite(number(holes.values[0]))
            start, step = Location.of(holes, 0), int(holes.steps[overdue[0]])
            self._alert = self.open(batch, kind, "critical", self.metric, start, step, finding)


def _rows(points: Points, holes: Points) -> Iterator[tuple[int, Points]]:
    """The rows of holes that may matter, each with the number of points before it. A step counts once."""
    if not len(holes):
        return
    positions = points.steps.searchsorted(holes.steps)
    is_own_step = (positions == points.steps.searchsorted(holes.steps, "right")) & _differs(holes.steps)
    holes, positions = holes[is_own_step], positions[is_own_step]
    starts = np.flatnonzero(_differs(positions))
    stops = np.append(starts[1:], len(holes))[: len(starts)]
    # A row at either end of the batch may go on in another.
    matters = (stops - starts >= HOLES) | (positions[starts] == 0) | (positions[starts] == len(points))
    for start, stop in zip(starts[matters].tolist(), stops[matters].tolist(), strict=True):
        yield int(positions[start]), holes[start:stop]


def _differs(numbers: Ints) -> Mask:
    """Which differ from the one before."""
    return np.diff(numbers, prepend=numbers[:1] - 1) != 0


class Absence(Detector):
    """A series is no longer printed, while others of its file are. It is withdrawn if the series comes back."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._rates: dict[str, tuple[int, int]] = {}  # by file, the segment and step of the latest learning rate

    def feed(self, batch: Batch) -> None:
        if rates := batch.series.get("lr"):
            self._rates[batch.path] = batch.segment, int(rates.steps[-1])

    def alerts(self, now: Now) -> Iterator[Alert]:
        """Series that are printed together stop together, so only the first is named."""
        tallies = {name: now.tallies[name] for name in now.roles.watched if name in now.tallies}
        for name, tally in tallies.items():
            if tally.count < ESTABLISHED or now.roles.of(name) is Role.POLICY_LOSS:
                continue
            # Not the run's own step: a progress bar runs ahead of the lines that wait in a buffer.
            others = [(other.segment, other.last.step) for other in tallies.values() if other.path == tally.path]
            segment, reached = max([*others, self._rates.get(tally.path, (0, 0))])
            last = tally.last
            due = last.step + IRREGULAR_GAPS * tally.longest_gap
            if segment == tally.segment and reached > due > last.step:
                where = (tally.path, last.line or None, segment, last.step + tally.stride, due, None)
                yield Alert(f"absence:{name}", "missing", "warning", name, *where, Stopped(last.step))
                return
