"""Where a key takes the focus, among the panels and rows of a frame."""

from __future__ import annotations

from collections.abc import Mapping

from .area import Area, Place

_SIDEWAYS_COST = 10  # a cell off the line of travel counts for this many along it


def next_panel(places: Mapping[Place, Area], start: Place, direction: int) -> Place:
    """The first row of the next panel, in the order in which they were drawn."""
    panels = list(dict.fromkeys(panel for panel, _ in places))
    wanted = panels[(panels.index(start[0]) + direction) % len(panels)]
    return next(place for place in places if place[0] == wanted)


def neighbour(places: Mapping[Place, Area], start: Place, dx: int, dy: int) -> Place:
    """The nearest place that lies wholly on that side, or else the start."""
    here, distances = places[start], {}
    for place, there in places.items():
        right, left = there.x - here.x - here.width, here.x - there.x - there.width
        below, above = there.y - here.y - here.height, here.y - there.y - there.height
        ahead = {(1, 0): right, (-1, 0): left, (0, 1): below, (0, -1): above}[dx, dy]
        aside = max(below, above, -1) if dx else max(right, left, -1)
        if ahead >= 0:
            distances[place] = ahead + _SIDEWAYS_COST * aside
    return min(distances, key=distances.__getitem__, default=start)
