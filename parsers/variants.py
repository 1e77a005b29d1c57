"""Lines of one shape that still mean different things: layers.0 and layers.1, or inf and -inf."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..series import Ints
from .chunk import Chunk
from .numbers import fingerprints
from .plan import Header, Plan
from .rows import spread

_INFINITY = re.compile(r"-?inf", re.IGNORECASE)


class Variants:
    """A family is a shape; a variant is that shape with particular digits in its names."""

    def __init__(self) -> None:
        self._families: list[tuple[Plan, Header | None]] = []
        self._plans: dict[int, int] = {}  # by a 64-bit hash of family and digits

    def __len__(self) -> int:
        return len(self._plans)

    def add(self, plan: Plan, header: Header | None) -> int:
        self._families.append((plan, header))
        return len(self._families) - 1

    def choose(
        self,
        chunk: Chunk,
        records: Ints,
        families: Ints,
        first_tokens: Ints,
        learn: Callable[[str, Plan, Header | None], int],
    ) -> list[int]:
        """The packed plan of each record. `learn` gives that of a variant not seen before."""
        present = np.bincount(families).nonzero()[0]
        plans = [self._families[family][0] for family in present.tolist()]
        which = present.searchsorted(families)
        sizes = np.array([len(plan.name_tokens) for plan in plans])
        offsets = np.array([token for plan in plans for token in plan.name_tokens], np.int64)
        counts = sizes.take(which)
        places = spread((sizes.cumsum() - sizes).take(which), counts)
        hashes = fingerprints(chunk, first_tokens.repeat(counts) + offsets.take(places), offsets.take(places))
        sums = np.concatenate([np.zeros(1, np.uint64), hashes.cumsum()]).view(np.int64).take(counts.cumsum())
        keys = (np.diff(sums, prepend=0) + families).tolist()
        for index in np.array([plan.has_infinity for plan in plans]).take(which).nonzero()[0].tolist():
            keys[index] = hash((keys[index], *_INFINITY.findall(chunk.text(records[index]))))

        found: list[Any] = list(map(self._plans.get, keys))
        for index in [index for index, plan in enumerate(found) if plan is None] if None in found else ():
            if keys[index] not in self._plans:
                self._plans[keys[index]] = learn(chunk.text(records[index]), *self._families[families[index]])
            found[index] = self._plans[keys[index]]
        return found
