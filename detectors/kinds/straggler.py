"""One rank differs from all the others: its loss is far off, or it is slow."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...series import Batch, Floats
from ...series.ranks import FEWEST_RANKS, NO_VALUES, RankNews, RankValues, Spread, summarise
from ..alert import Alert
from ..base import Detector, Now
from ..narrative.findings.steps import OddRank
from ..settings import AlertSettings
from ..window import Location, Mask

LOSS_RATIO = 3  # ranks see different batches, so their losses may differ by less than this for a while
TIME_RATIO = 1.5
SHARE_OF_STEP = 0.2  # a timer must lose this much of the step to matter
LEAST_SECONDS = 0.05  # or this much, where the log has no step time
ALONE = 4  # it is this many times further out than the next rank; stages of a pipeline differ in groups
STEPS = 8  # in a row, with the same rank, to raise the alert; and as many without it to end it
REMEMBERED = 256  # reports of each rank that has a file to itself


class _Track(Struct):
    """The rank that is out in one series."""

    rank: int
    start: Location
    odd_steps: int = 0
    usual_steps: int = 0  # since the latest odd one
    alert: Alert | None = None


class _Step(NamedTuple):
    """One entry of a spread."""

    line: int
    is_total: bool  # a phase's timer sorts before the step time, as it says more
    name: str
    position: int  # in that spread
    is_odd: bool


class Straggler(Detector):
    """Reads the spread across ranks that the parser gives for the loss, the step time and the timers."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._tracks: dict[tuple[str, str], _Track] = {}  # by path and series
        self._step_times: dict[str, float] = {}  # the latest median, by path
        self._reached: dict[str, tuple[int, int]] = {}  # the latest segment and step, by path

    def feed(self, batch: Batch) -> None:
        segment, step = self._reached.get(batch.path, (batch.segment, 0))
        if segment != batch.segment:  # the next attempt may run on other nodes
            for key in [key for key in self._tracks if key[0] == batch.path]:
                self._end(key, step)
            self._reached[batch.path] = batch.segment, 0
        if not (batch.ranks and (spreads := batch.ranks.spreads)):
            return
        steps: list[_Step] = []
        for name, spread in spreads.items():
            is_odd = _is_far_off(spread) if name == "loss" else _is_slow(spread, self._step_time_at(batch, spread))
            if is_odd.any() or (batch.path, name) in self._tracks:
                entries = enumerate(zip(spread.lines.tolist(), is_odd.tolist(), strict=True))
                steps += (
                    _Step(line, name not in batch.ranks.phases, name, index, odd) for index, (line, odd) in entries
                )
        for entry in sorted(steps):
            self._follow(batch, batch.ranks, entry)
        if "step_time" in spreads:
            self._step_times[batch.path] = spreads["step_time"].medians.item(-1)
        latest = max(spreads.values(), key=lambda spread: spread.lines[-1])
        self._reached[batch.path] = batch.segment, latest.steps.item(-1)

    def _step_time_at(self, batch: Batch, spread: Spread) -> Floats:
        before = self._step_times.get(batch.path, math.nan)
        if not (batch.ranks and (times := batch.ranks.spreads.get("step_time"))):
            return np.full(len(spread.lines), before)
        return np.append(before, times.medians)[times.lines.searchsorted(spread.lines, "right")]

    def _follow(self, batch: Batch, news: RankNews, entry: _Step) -> None:
        spread = news.spreads[entry.name]
        key, rank, step = (batch.path, entry.name), spread.ranks.item(entry.position), spread.steps.item(entry.position)
        track = self._tracks.get(key)
        if track and not (entry.is_odd and rank == track.rank):
            track.usual_steps += 1
            if track.alert and track.usual_steps < STEPS:
                return
            self._end(key, step)
        if not entry.is_odd:
            return
        track = self._tracks.setdefault(key, _Track(rank, Location(entry.line, step)))
        track.odd_steps, track.usual_steps = track.odd_steps + 1, 0
        if track.odd_steps == STEPS and not (entry.name != "loss" and self._is_known_to_be_slow(rank)):
            values = spread.medians.item(entry.position), spread.furthest.item(entry.position)
            finding = OddRank(*values, step, rank, news.phases.get(entry.name))
            severity = "critical" if entry.name == "loss" else "warning"
            alert = self.open(batch, "straggler", severity, entry.name, track.start, step, finding)
            track.alert = self.update(alert, rank=None if spread.is_local[entry.position] else rank)

    def _is_known_to_be_slow(self, rank: int) -> bool:
        return any(track.alert and track.rank == rank and name != "loss" for (_, name), track in self._tracks.items())

    def _end(self, key: tuple[str, str], step: int) -> None:
        if alert := self._tracks.pop(key).alert:
            self.update(alert, end_step=step)


class StragglerAcrossFiles(Detector):
    """For ranks that have a file each. Files are read in any order, so it judges their latest steps anew each time."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._files: dict[tuple[str, int], dict[str, RankValues]] = {}  # by path and segment
        self._shared: set[str] = set()  # the paths that hold several ranks
        self._phases: dict[str, str] = {}
        self._found: list[Alert] | None = []

    def feed(self, batch: Batch) -> None:
        if not batch.ranks or batch.path in self._shared:
            return
        self._files.pop((batch.path, batch.segment - 1), None)
        kept = self._files.setdefault((batch.path, batch.segment), {})
        self._found, self._phases = None, {**self._phases, **batch.ranks.phases}
        for name, new in batch.ranks.values.items():
            joined = kept.get(name, NO_VALUES).followed_by(new)
            kept[name] = joined.newest(REMEMBERED)
            if (joined.ranks != joined.ranks[0]).any():
                self._shared.add(batch.path)

    def alerts(self, now: Now) -> Iterable[Alert]:
        if self._found is None:
            self._found = list(self._judge())
        return self._found

    def _judge(self) -> Iterable[Alert]:
        # Where a rank has several files, those of later attempts sort last.
        files = {
            next(iter(kept.values())).ranks.item(0): (where, kept)
            for where, kept in sorted(self._files.items())
            if kept and where[0] not in self._shared
        }
        if len(files) < FEWEST_RANKS:
            return
        names = set.intersection(*(set(kept) for _, kept in files.values()))
        spreads = {name: _spread([kept[name] for _, kept in files.values()]) for name in sorted(names)}
        spreads = {name: spread for name, spread in spreads.items() if len(spread.steps)}
        straggler = Straggler(self.settings)
        straggler.feed(Batch(ranks=RankNews(spreads=spreads, phases=self._phases)))
        for alert in straggler.kept():
            if alert.rank is not None and alert.metric and alert.open:
                (path, segment), kept = files[alert.rank]
                values = kept[alert.metric]
                line = values.lines.item((values.steps == alert.start_step).argmax())
                name = f"straggler:{alert.metric}:{alert.rank}"  # not by its first step, which is forgotten in time
                yield replace(alert, id=name, path=path, segment=segment, line=line)


def _spread(ranks: Sequence[RankValues]) -> Spread:
    """At the steps that all of these have. Those stand in for the lines too, which only put them in order."""
    steps = reduce(np.intersect1d, (rank.steps for rank in ranks))
    values = np.stack([rank.values[np.maximum.accumulate(rank.steps).searchsorted(steps)] for rank in ranks], axis=1)
    labels = np.broadcast_to([rank.ranks[0] for rank in ranks], values.shape)
    return Spread(steps, steps, *summarise(values, labels), is_local=np.zeros(len(steps), bool))


def _is_alone(spread: Spread) -> Mask:
    return spread.furthest - spread.medians > ALONE * np.abs(spread.runners_up - spread.medians)


def _is_far_off(spread: Spread) -> Mask:
    """A median of zero or less is a placeholder on ranks that have no loss, or a loss that has no scale."""
    with np.errstate(all="ignore"):
        return (spread.medians > 0) & (spread.furthest > LOSS_RATIO * spread.medians) & _is_alone(spread)


def _is_slow(spread: Spread, step_times: Floats) -> Mask:
    with np.errstate(all="ignore"):
        matters = spread.furthest - spread.medians > np.nan_to_num(SHARE_OF_STEP * step_times, nan=LEAST_SECONDS)
        return matters & (spread.furthest > TIME_RATIO * spread.medians) & _is_alone(spread)
