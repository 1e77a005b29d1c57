"""Runs a detector once for each series of a role.

A series' role depends on the run's other names, which may come later, or from another file. So a detector starts with
its series' first point if the series could ever have its role, and is asked for alerts only while it does. The result
then depends on the final set of names alone, and not on the order in which they came.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..series import Batch
from ..series.roles import Overrides, Roles, classify
from .base import SeriesDetector
from .settings import AlertSettings
from .tally import SHOWS_LEARNING, Tally

NAMES_KEPT = 20_000  # four times as many series as a job stores


class PerSeries:
    """The roles of one job's series, and the detectors that watch them."""

    def __init__(self, types: Sequence[type[SeriesDetector]], settings: AlertSettings, overrides: Overrides) -> None:
        self._types, self._settings, self._overrides = types, settings, overrides
        self._names: set[str] = set()
        self.roles = Roles()
        self._detectors: dict[tuple[str, type[SeriesDetector]], SeriesDetector] = {}
        self._paths: dict[str, str] = {}  # the file that each watched series last came from
        self.tallies: dict[str, Tally] = {}  # of the series that are watched, or may yet be

    def feed(self, batch: Batch) -> None:
        if new := sorted(batch.series.keys() - self._names)[: NAMES_KEPT - len(self._names)]:
            self._names.update(new)
            self.roles = classify(self._names, self._overrides)
            self._staff()
        for name, tally in self.tallies.items():
            if points := batch.series.get(name):
                tally.add(points, batch)
        shares = self._shares(batch)
        for (name, _), detector in self._detectors.items():
            if name in shares:
                detector.feed(shares[name])

    def roles_with(self, provisional: Sequence[Batch]) -> Roles:
        """The roles, counting the series whose first points have yet to settle."""
        new = {name for batch in provisional for name in batch.series} - self._names
        return classify(self._names | new, self._overrides) if new else self.roles

    def watching(self, roles: Roles) -> Iterator[SeriesDetector]:
        """The detectors whose series are now watched in one of their roles."""
        for (name, _), detector in self._detectors.items():
            if name in roles.watched and roles.of(name) in detector.roles:
                yield detector

    def _staff(self) -> None:
        """Start the detectors that new series need, and drop those that can no longer be asked."""
        wanted = {(name, make) for name, role in self.roles.candidates for make in self._types if role in make.roles}
        self._detectors = {
            (name, make): self._detectors.get((name, make)) or make(self._settings, name, self.roles.good(name))
            for name, make in wanted
        }
        names = {name for name, _ in self.roles.candidates}
        self.tallies = {name: self.tallies.get(name) or Tally(self._direction(name)) for name in names}

    def _direction(self, name: str) -> int:
        """The way that is good, in a series that shows learning. Nobody asks for the best or trend of the rest."""
        return self.roles.good(name) if self.roles.of(name) in SHOWS_LEARNING else 0

    def _shares(self, batch: Batch) -> dict[str, Batch]:
        """What the detectors of each series get of a batch: all of it, none, or the lines from its first point on."""
        names = {name for name, _ in self._detectors}
        present = {name for name in names if name in batch.series}
        first_lines = {name: int(batch.series[name].lines[0]) for name in present - self._paths.keys()}
        cut = {line: _from_line(batch, line) for line in set(first_lines.values())}
        self._paths.update(dict.fromkeys(present, batch.path))
        shares = {name: batch for name in names if self._paths.get(name) == batch.path}
        return shares | {name: cut[line] for name, line in first_lines.items()}


def _from_line(batch: Batch, line: int) -> Batch:
    """Earlier lines are left out, as they would have been had they come in a batch of their own."""
    later = {name: points[int(points.lines.searchsorted(line)) :] for name, points in batch.series.items()}
    return replace(
        batch,
        series={name: points for name, points in later.items() if len(points)},
        events=[event for event in batch.events if event.line >= line],
        nonfinite=[value for value in batch.nonfinite if value.line >= line],
    )
