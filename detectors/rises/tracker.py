"""Step 3: tell a new rise from one that is going on, and follow each until the series comes back."""

from __future__ import annotations

from typing import Literal

import numpy as np
from msgspec import Struct

from ...series import Floats, Ints
from ..alert import Alert
from ..window import Location, Mask
from .finder import RESOLUTIONS, Finder, Rise
from .grader import Grade
from .resolution import BLOCK

SETTLED = 10  # points after which a rise that has kept most of its size is a shift,
KEPT_SHARE = 0.75  # this much of it
LINGERING = 128  # points after which any rise that is not over is one
GROWN = 0.1  # a rise that has settled, and then grows by this share of its size, is a divergence,
LEAST_GROWTH = 0.03  # if that is at least this size (3%) and beyond the noise
RECOVERED = 0.1  # a rise is over when this share of its size is left, or it is back within the noise
LARGEST_LEFT = 0.35  # but after a huge one, no more than this size (40%) may be left
BRIEF = 32  # points within which a spike inside a greater rise can still end by itself

Shape = Literal["spike", "shift", "divergence"]


class Excursion(Struct):
    """The time from a rise until the series is back. Values are as logged, not heights, as the floor may change."""

    start: Location
    place: Location  # where the rise was complete
    grade: Grade
    shape: Shape  # it only moves towards the graver
    resolution: int  # at which it is followed: one coarser than it was found, so that no single entry ends it
    base: float  # the level before
    first: float  # the level at which it was found
    noise: float
    back: float  # at or below this, it is over
    began: int  # the number of the first point that stood out, counting all the points of the series
    found: int  # the same for the point that completed the rise,
    last_rises: list[int]  # and, at each resolution, for the latest further rise that was part of it
    found_step: int
    peak: float  # the highest point while it was a spike
    peak_step: int
    latest: float  # the level now
    highest: float  # the highest level
    settled: float | None = None  # the first level after it was found, or that at which it was if that had lasted
    end_step: int | None = None
    alert: Alert | None = None


class Tracker:
    """The excursions of one series. One may open inside another, as a spike does on top of a shift."""

    def __init__(self, finder: Finder) -> None:
        self.open: list[Excursion] = []  # outermost first
        self._finder = finder
        self._seen = 0  # points before the present batch
        self._followed = -1  # the point of the batch up to which the open excursions are up to date
        self._ended_at = -1  # the number of the point at which the last one ended

    def next_batch(self, count: int) -> None:
        """Move on from a batch of so many points."""
        self._seen, self._followed = self._seen + count, -1

    def roll_back(self, step: int) -> list[Excursion]:
        """The run has resumed from this step. Drops and returns the excursions that it has thereby undone."""
        undone = [excursion for excursion in self.open if step <= excursion.start.step]
        self.open = [excursion for excursion in self.open if step > excursion.start.step]
        for excursion in self.open:
            excursion.found_step = min(excursion.found_step, step)
        self._ended_at = -1
        return undone

    def is_over(self, rise: Rise) -> bool:
        """Whether a rise is only a coarser view of an excursion that has ended."""
        return self._seen + rise.at - rise.span < self._ended_at - BLOCK

    def continued_by(self, rise: Rise, start: Location) -> Excursion | None:
        """The open excursion that a rise is part of, or None if the rise is news."""
        if not self.open:
            return None
        known, now = self.open[-1], self._seen + rise.at
        if start.step <= known.found_step:  # the same rise, seen again or at a coarser resolution
            return known
        if self._is_news(known, rise, now):
            return None
        known.last_rises[rise.resolution] = now
        return known

    def _is_news(self, known: Excursion, rise: Rise, now: int) -> bool:
        """Whether a rise that began during an excursion deserves an alert of its own."""
        opening, based = self._finder.opening, now - rise.reach
        so_far = rise.base - opening.height(known.base)
        if based < known.found:
            return False
        if rise.size > so_far > opening.size(known.base, known.first) / 2:  # it has doubled again
            return True
        if rise.test == "climb":  # it had been coming down, and has turned
            return so_far < opening.size(known.base, known.highest) * 2 / 3
        # A jump is news after a pause. Only rises as sudden as itself count, or a slow climb would hide every spike.
        return based >= max(known.last_rises[: rise.resolution + 1]) - rise.span

    def begin(self, rise: Rise, start: Location, place: Location, grade: Grade) -> Excursion:
        opening, points = self._finder.opening, self._finder.resolutions[0]
        left = min(rise.size / 2, max(2 * rise.noise, min(rise.size * RECOVERED, LARGEST_LEFT)))
        stop = points.count(rise.at)
        recent = points.entries[max(0, stop - min(rise.reach, LINGERING)) : stop]
        recent = recent[int(recent.steps.searchsorted(start.step)) :]
        peak, level, now = int(recent.values.argmax()), opening.value(rise.top), self._seen + rise.at
        excursion = Excursion(
            start=start,
            place=place,
            grade=grade,
            shape="divergence" if rise.test == "climb" else "shift" if rise.span > SETTLED else "spike",
            resolution=min(rise.resolution + 1, RESOLUTIONS - 1),
            base=opening.value(rise.base),
            first=level,
            noise=min(rise.noise, float(self._finder.resolutions[rise.resolution].noise.moves[rise.entry])),
            back=opening.value(rise.base + left),
            began=now - rise.span + 1,
            found=now,
            last_rises=[now] * RESOLUTIONS,
            found_step=place.step,
            peak=float(recent.values[peak]),
            peak_step=int(recent.steps[peak]),
            latest=level,
            highest=level,
            settled=level if rise.span >= LINGERING else None,
        )
        self.open.append(excursion)
        return excursion

    def follow(self, at: int) -> list[Excursion]:
        """Bring the open excursions up to this point of the batch. Drops and returns those that end on the way."""
        since, self._followed = self._followed, at
        ended: list[Excursion] = []
        covered = since  # up to here, the series belongs to an excursion further in
        for excursion in reversed(self.open) if at > since else ():
            end = self._end(excursion, since, at)
            until = at if end is None else end
            if until > covered:
                self._advance(excursion, covered, until)
                covered = until
            if end is not None:
                ended.append(excursion)
                self._ended_at = max(self._ended_at, self._seen + end)
        self.open = [excursion for excursion in self.open if excursion.end_step is None]
        return ended

    def _entries(self, excursion: Excursion, since: int, until: int) -> tuple[Ints, Floats, Ints]:
        """The steps, values and places in the batch of an excursion's entries that end between these two points."""
        resolution = self._finder.resolutions[excursion.resolution]
        entries, stop = resolution.entries, resolution.count(until)
        first = min(stop, max(resolution.count(since), int(entries.steps.searchsorted(excursion.found_step, "right"))))
        at = resolution.at[first - resolution.old : stop - resolution.old]
        return entries.steps[first:stop], entries.values[first:stop], at

    def _end(self, excursion: Excursion, since: int, until: int) -> int | None:
        """Ends an excursion if the series came back between these two points of the batch, and says at which."""
        steps, values, at = self._entries(excursion, since, until)
        is_back = values <= excursion.back
        if excursion is not self.open[0]:  # to sink back, at length, into an earlier excursion is not to recover
            is_back &= (at + self._seen - excursion.found <= BRIEF) | (values <= self.open[0].back)
        if not is_back.any():
            return None
        excursion.end_step = int(steps[is_back.argmax()])
        return int(at[is_back.argmax()])

    def _advance(self, excursion: Excursion, since: int, until: int) -> None:
        """Update an excursion's shape, peak and levels with the points between these two of the batch."""
        _, values, at = self._entries(excursion, since, until)
        spike_until = until if excursion.shape == "spike" else since
        if len(values):
            if excursion.settled is None:
                excursion.settled = max(float(values[0]), excursion.first)
            shifted, diverged = self._shapes(excursion, excursion.settled, values, at)
            if excursion.shape == "spike" and (shifted | diverged).any():
                excursion.shape, spike_until = "shift", int(at[(shifted | diverged).argmax()])
            if diverged.any():
                excursion.shape = "divergence"
            excursion.latest = float(values[-1])
            excursion.highest = max(excursion.highest, float(values.max()))
        points = self._finder.resolutions[0]
        new = points.entries[points.count(since) : points.count(spike_until)]
        if len(new) and new.values.max() > excursion.peak:
            excursion.peak, excursion.peak_step = float(new.values.max()), int(new.steps[new.values.argmax()])

    def _shapes(self, excursion: Excursion, settled: float, values: Floats, at: Ints) -> tuple[Mask, Mask]:
        """Which of these entries show an excursion to be a shift, and which a divergence."""
        opening = self._finder.opening
        heights = np.arcsinh(np.concatenate([[excursion.latest], values]) / opening.floor)
        sizes = heights - opening.height(excursion.base)
        ages = at + self._seen - excursion.began + 1
        has_held = sizes[1:] > KEPT_SHARE * opening.size(excursion.base, excursion.first)
        shifted = (ages >= SETTLED) & has_held | (ages >= LINGERING) & (values > excursion.back)
        # Two entries in a row, so that neither the noise nor a spike on top passes for a further climb.
        size = opening.size(excursion.base, settled)
        grown = size + max(GROWN * size, LEAST_GROWTH) + 2 * excursion.noise
        return shifted, np.minimum(sizes[:-1], sizes[1:]) > grown
