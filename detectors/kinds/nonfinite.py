"""A loss or a gradient norm is NaN or infinite."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Sequence
from operator import itemgetter

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from ...series import Batch, Ints, Nonfinite, Points
from ...series.formatting import number
from ...series.ranks import FEWEST_RANKS, RankNews, RankValues
from ...series.roles import Role, is_loss, sense
from ..alert import Alert
from ..base import Detector, Now, in_order
from ..narrative.findings.metrics import NotFinite
from ..settings import AlertSettings
from ..window import Location, Streak, switches

CALM = 3  # finite reports in a row that end it
# fp16 skips a step whose gradients overflow, and does so routinely, so gradients are red only when they stay bad.
GRADIENTS = 3  # reports in a row,
HYSTERESIS = 5  # covering more steps than the scaler needs to react,
SEARCH = 40  # or, if none has been finite yet, more than it needs to come down from 2^32
SERIES_KEPT = 256


class NonfiniteStreaks(Struct):
    """One series that is, or has just been, not finite."""

    bad: Streak = field(default_factory=Streak)
    good: Streak = field(default_factory=Streak)
    alert: Alert | None = None
    searching: bool = True  # its NaNs are the first of the segment, while the loss scaler looks for a scale
    last_step: int = 0


class _FirstNan(Struct):
    """The earliest step at which any rank's value is not finite, in one alert."""

    step: int
    rank: int | None  # None if several ranks have it there


class _RankedSeries(Struct):
    """One series whose reports are labelled with their ranks, in one segment."""

    segment: int
    furthest: dict[int, int] = field(default_factory=dict)  # the highest step, of the few ranks that have got furthest
    has_local_labels: bool = False

    def follow(self, last: RankValues) -> None:
        leaders = last.steps.argsort(kind="stable")[-FEWEST_RANKS:]
        reached = dict(zip(last.ranks[leaders].tolist(), last.steps[leaders].tolist(), strict=True))
        self.furthest = dict(sorted((self.furthest | reached).items(), key=itemgetter(1))[-FEWEST_RANKS:])


class NanRanks:
    """Finds the rank on which a NaN began. The gradients' all-reduce then spreads it, so only its first step tells."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, str], _RankedSeries] = {}  # by path and name
        self._firsts: dict[str, _FirstNan] = {}  # by alert

    def feed(self, batch: Batch, news: RankNews, alerts: Sequence[Alert]) -> None:
        """`alerts` are those that are kept once the batch has been judged."""
        of_segment = [alert for alert in alerts if (alert.path, alert.segment) == (batch.path, batch.segment)]
        for name in filter(is_strictly_finite, news.values):
            series = self._series.get((batch.path, name))
            if not series or series.segment != batch.segment:
                series = self._series[batch.path, name] = _RankedSeries(batch.segment)
            series.follow(news.latest.values[name])
            series.has_local_labels |= news.has_local_labels
            own = [alert for alert in of_segment if alert.metric == name]
            self._note(news.values[name], sorted(own, key=lambda alert: alert.line or 0))
        self._firsts = {alert.id: self._firsts[alert.id] for alert in alerts if alert.id in self._firsts}

    def _note(self, reports: RankValues, alerts: Sequence[Alert]) -> None:
        """Each NaN belongs to the last alert that was raised by its line."""
        bad = (~np.isfinite(reports.values)).nonzero()[0]
        owners = np.searchsorted([alert.line or 0 for alert in alerts], reports.lines[bad], "right") - 1
        for owner in set(owners.tolist()) - {-1}:
            own, before = bad[owners == owner], self._firsts.get(alerts[owner].id)
            step = int(reports.steps[own].min())
            ranks = set(reports.ranks[own[reports.steps[own] == step]].tolist())
            ranks |= {before.rank} if before and before.step == step else set()
            if not before or step <= before.step:
                self._firsts[alerts[owner].id] = _FirstNan(step, ranks.pop() if len(ranks) == 1 else None)

    def named(self, alert: Alert) -> Alert:
        """The alert with its rank, if another rank has reported that step and was finite."""
        first, series = self._firsts.get(alert.id), self._series.get((alert.path, alert.metric or ""))
        # With fewer ranks, the parser does not notice that labels repeat on each node.
        if not (first and series) or series.has_local_labels or len(series.furthest) < FEWEST_RANKS:
            return alert
        is_alone = any(rank != first.rank and step >= first.step for rank, step in series.furthest.items())
        return replace(alert, rank=first.rank) if is_alone else alert


class NonfiniteValues(Detector):
    """A loss is red at its first NaN. A gradient norm is yellow, and red if it lasts."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._tracks: dict[str, NonfiniteStreaks] = {}
        self._gradients_seen: dict[str, int] = {}  # the last segment in which each norm was finite
        self._ranks = NanRanks()

    def feed(self, batch: Batch) -> None:
        self._end_earlier_segments(batch)
        for name, points in _watched(batch).items():
            finite = np.isfinite(points.values)
            if not finite.all() and len(self._tracks) < SERIES_KEPT:
                self._tracks.setdefault(name, NonfiniteStreaks())
            if track := self._tracks.get(name):
                self._judge(batch, name, points, track)
                track.last_step = int(points.steps[-1])
                if not track.alert:
                    del self._tracks[name]
            if _is_gradient(name) and finite.any():
                self._gradients_seen[name] = batch.segment
        if batch.ranks:
            self._ranks.feed(batch, batch.ranks, self.kept())

    def alerts(self, now: Now) -> Iterable[Alert]:
        detector = self
        if any(not np.isfinite(points.values).all() for new in now.provisional for points in _watched(new).values()):
            detector = copy.deepcopy(self)
            for batch in now.provisional:
                detector.feed(batch)
        # A series of no role only describes a loss, as `loss_std` does, or the user has set it aside.
        kept = (alert for alert in detector.kept() if now.roles.roles.get(alert.metric or "") is not Role.OTHER)
        return _without_echoes(map(detector._ranks.named, kept))

    def _end_earlier_segments(self, batch: Batch) -> None:
        """A NaN dies with its process. If the next one has it too, that is news."""
        for name, track in list(self._tracks.items()):
            alert = track.alert
            # Another file, such as the .err, counts its segments by itself.
            if alert and alert.segment < batch.segment and (alert.path == batch.path or name in batch.series):
                self.update(alert, end_step=track.last_step)
                del self._tracks[name]

    def _judge(self, batch: Batch, name: str, points: Points, track: NonfiniteStreaks) -> None:
        bad = ~np.isfinite(points.values)
        bad_run, good_run = track.bad.count(points, bad), track.good.count(points, ~bad)
        since = 0
        for index in [*switches(bad, good_run >= CALM, track.alert is not None), len(points)]:
            self._escalate_if_lasting(track, points, bad_run, slice(since, index))
            if index == len(points):
                break
            place, since = Location.of(points, index), index
            if track.alert:
                self.update(track.alert, end_step=track.good.start(points, good_run, index).step)
                track.alert = None
            else:
                track.searching = self._gradients_seen.get(name) != batch.segment and bool(bad[: index + 1].all())
                severity = "warning" if _is_gradient(name) else "critical"
                finding = NotFinite(number(points.values[index]))
                track.alert = self.open(batch, "nonfinite", severity, name, place, place.step, finding)

    def _escalate_if_lasting(self, track: NonfiniteStreaks, points: Points, bad_run: Ints, part: slice) -> None:
        if track.alert is None or track.alert.severity == "critical":
            return
        for index in (part.start + np.flatnonzero(bad_run[part] >= GRADIENTS)).tolist():
            step, began = int(points.steps[index]), track.bad.start(points, bad_run, index).step
            searching = track.searching and began == track.alert.start_step
            if step - began + 1 >= (SEARCH if searching else HYSTERESIS):
                finding = NotFinite(number(float(points.values[index])), began)
                track.alert = self.update(self.escalate(track.alert, step), finding=finding)
                return


def is_strictly_finite(name: str) -> bool:
    """Whether even one NaN in a series is news. In a reward or a result it may mean "none yet": see `missing.py`."""
    return is_loss(name) or _is_gradient(name)


def _is_gradient(name: str) -> bool:
    return sense(name).role is Role.GRAD_NORM


def _watched(batch: Batch) -> dict[str, Points]:
    """The losses and the gradient norm, with the NaNs that are no points put in their places."""
    series = {name: points for name, points in batch.series.items() if is_strictly_finite(name)}
    printed = [Nonfinite("loss", math.nan, e.step or 0, e.line) for e in batch.events if e.kind == "nan"]
    extras: dict[str, list[Nonfinite]] = {}
    for extra in (*batch.nonfinite, *printed):
        if is_strictly_finite(extra.metric):
            extras.setdefault(extra.metric, []).append(extra)
    for name, found in extras.items():
        points = Points(*map(np.array, zip(*((nan.step, nan.value, nan.line) for nan in found), strict=True)))
        points = Points.join([series[name], points]) if name in series else points
        series[name] = points[np.lexsort((points.steps, points.lines))]
    return series


def _without_echoes(alerts: Iterable[Alert]) -> list[Alert]:
    """When one loss turns NaN its parts and its validation follow, and they are not news."""
    kept: list[Alert] = []
    leader: Alert | None = None
    for alert in sorted(alerts, key=in_order):
        is_gradient = _is_gradient(alert.metric or "")
        if alert.metric != "loss" and not is_gradient and leader and _covers(leader, alert):
            continue
        kept.append(alert)
        if not is_gradient:
            leader = alert
    return kept


def _covers(leader: Alert, alert: Alert) -> bool:
    if leader.end_step is None:
        return True
    return alert.end_step is not None and leader.segment == alert.segment and (alert.start_step or 0) < leader.end_step
