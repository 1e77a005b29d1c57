"""Every node of a job at a glance, marked by the worst that became of its ranks."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..grid.area import Area
from ..model.rank_groups import RankFate, interest


class NodeMap:
    """Nodes by name if they all fit, or else as one mark each, or else as one mark for every few."""

    def __init__(self, nodes: Sequence[RankFate], width: int, height: int) -> None:
        """Each node is given as its most telling rank."""
        self._nodes, width = nodes, max(width, 1)
        name_width = max(len(node.host or "") for node in nodes) + 4
        self._cell = next((cell for cell in (name_width, 2) if len(nodes) <= width // cell * height), 1)
        self._across = width // self._cell
        self._share = math.ceil(len(nodes) / (self._across * max(height, 1)))
        self.height = math.ceil(len(nodes) / self._share / self._across)

    def draw(self, area: Area) -> None:
        is_named = self._cell > 2
        note = "a mark for each node" if self._share == 1 else f"a mark for every {self._share} nodes"
        inside = area.box(("nodes", "accent"), note="" if is_named else note)
        for index, start in enumerate(range(0, len(self._nodes), self._share)):
            node = min(self._nodes[start : start + self._share], key=interest)
            glyph, style = node.mark
            y, x = divmod(index, self._across)
            inside.write(x * self._cell, y, (f"{glyph} {node.host}" if is_named else glyph, style))
