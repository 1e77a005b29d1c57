"""Which panel or row of the overview has the focus, and where a key takes it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...detectors.alert import Alert
from .area import Area

Place = tuple[str, str]  # a panel, and a row within it


@dataclass(frozen=True)
class Spot:
    """Something that can take the focus."""

    area: Area
    open: Callable[[], None]
    metric: str | None = None
    alert: Alert | None = None


class Focus:
    """Spots are added afresh for each frame, as they are drawn."""

    def __init__(self) -> None:
        self.chosen: Place | None = None
        self._place: Place | None = None
        self._spots: dict[Place, Spot] = {}

    def begin(self, default: Place | None) -> None:
        if self.chosen not in self._spots:
            self.chosen = None
        self._place, self._spots = self.chosen or default, {}

    def add(self, place: Place, spot: Spot) -> bool:
        """Returns whether it has the focus."""
        self._spots[place] = spot
        spot.area.on_click(lambda _: spot.open())
        return place == self._place

    @property
    def spot(self) -> Spot | None:
        return self._spots.get(self._place) if self._place else None

    def within(self, panel: str) -> bool:
        return self._place is not None and self._place[0] == panel

    def next_panel(self, direction: int) -> None:
        panels = list(dict.fromkeys(panel for panel, _ in self._spots))
        if self._place in self._spots:
            wanted = panels[(panels.index(self._place[0]) + direction) % len(panels)]
            self.chosen = next(place for place in self._spots if place[0] == wanted)

    def move(self, dx: int, dy: int) -> None:
        """To the nearest spot that lies wholly on that side."""
        if not (spot := self.spot):
            return
        here, distances = spot.area, {}
        for place, other in self._spots.items():
            there = other.area
            right, left = there.x - here.x - here.width, here.x - there.x - there.width
            below, above = there.y - here.y - here.height, here.y - there.y - there.height
            ahead = {(1, 0): right, (-1, 0): left, (0, 1): below, (0, -1): above}[dx, dy]
            aside = max(below, above, -1) if dx else max(right, left, -1)
            if ahead >= 0:
                distances[place] = ahead + 10 * aside
        self.chosen = min(distances, key=distances.__getitem__, default=self.chosen)
