"""Choose which kind of line each canonical series comes from. Mixing two kinds makes false spikes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from . import keys
from .plan import Claim, Counter, Reading
from .rows import Rows

# The first line with a loss is often an evaluation or a second logger's, so nothing is settled until one kind has
# given two different points. Until then the rows wait, and are shown as provisional.
_POINTS_TO_WIN = 2
_POINTS_TO_SEE_A_RISE = 3
_WEAK_POINTS_TO_WIN = 32  # leaves time for the trainer's own line, printed less often than its engine's
_LONGEST_ELECTION = 256  # rows with a claim, for a loss that never changes


@dataclass(frozen=True)
class Owners:
    """The winning claims, and the kind of line that sets the run's clock."""

    claims: Mapping[str, Claim] = field(default_factory=dict)
    clock: str = ""
    format: str | None = None


def _claims(reading: Reading) -> Iterator[tuple[int, Claim]]:
    for offset, metric in enumerate(reading.metrics):
        if metric.claim and metric.claim.strength != keys.SHARED:
            yield offset, metric.claim


@dataclass
class Claims:
    owners: Owners = field(default_factory=Owners)
    _seen: frozenset[int] = frozenset()
    _refused: frozenset[Claim] = frozenset()

    def settle(self, rows: Rows, final: bool) -> int:
        """Hear the claims at the head of `rows`. Returns how many rows the owners then hold for; 0 means wait."""
        unseen = rows.catalogue.tables.reading["metrics"].copy()
        unseen[list(self._seen)] = False
        fresh = unseen.take(rows.readings).nonzero()[0]
        firsts = np.sort(fresh[np.unique(rows.readings[fresh], return_index=True)[1]]) if len(fresh) else fresh
        heard: set[int] = set()
        end = len(rows)
        for row, number in zip(firsts.tolist(), rows.readings[firsts].tolist(), strict=True):
            reading = rows.catalogue.readings[number]
            owners = self._with(reading)
            if owners != self.owners:
                if row:
                    end = row
                    break
                is_first = not self.owners.claims or ("loss" in owners.claims and "loss" not in self.owners.claims)
                if owners.claims and is_first and not (owners := self._elect(rows, final)):
                    return 0
                self.owners = owners
            heard.add(number)
        self._seen |= heard
        return end

    def _with(self, reading: Reading) -> Owners:
        """The owners once this reading has taken the names that are free, or held by a lower tier."""
        owners = self.owners
        for _, claim in sorted(_claims(reading), key=lambda entry: -entry[1].strength):
            held = owners.claims.get(claim.role)
            if claim not in self._refused and (held is None or claim.tier > held.tier):
                owners = replace(owners, claims={**owners.claims, claim.role: claim})
                if claim.role == "loss":
                    owners = replace(owners, clock=reading.clock, format=reading.format)
        if not owners.clock and "loss" not in owners.claims and reading.clock and not reading.validation:
            owners = replace(owners, clock=reading.clock, format=reading.format)
        return owners if owners.format else replace(owners, format=reading.format)

    def _elect(self, rows: Rows, final: bool) -> Owners | None:
        points, readings, over = _gather(rows)
        if not (over or final):
            return None
        self._refused |= {claim for claim, values in points.items() if claim.doubtful and _only_rises(values)}
        candidates = [claim for claim in points if claim not in self._refused]
        owners = self.owners
        if losses := [claim for claim in candidates if claim.role == "loss"]:
            lead = max(losses, key=lambda c: (c.tier, len(points[c]) > 1, c.clock not in ("", "epoch"), c.strength))
        else:
            lead = max(candidates, key=lambda c: (c.tier, bool(c.clock), len(points[c])), default=None)
        if lead and (losses or not readings[lead].validation):
            owners = replace(owners, clock=readings[lead].clock, format=readings[lead].format)
        claims = dict(owners.claims)
        for claim in sorted(
            candidates[::-1], key=lambda c: (c == lead, c.tier, readings[c].clock == owners.clock, c.strength)
        ):
            if claim.role not in owners.claims or claim.tier > owners.claims[claim.role].tier or claim == lead:
                claims[claim.role] = claim
        first = rows.catalogue.readings[rows.readings[0]]
        return replace(owners, claims=claims, format=owners.format or first.format)


def _gather(rows: Rows) -> tuple[dict[Claim, list[float]], dict[Claim, Reading], bool]:
    """Each claim's distinct points up to the end of the election, a reading that makes it, and whether it ended."""
    points: dict[Claim, list[float]] = {}
    readings: dict[Claim, Reading] = {}
    latest_step: dict[Claim, float] = {}
    claiming = rows.of("claims").nonzero()[0][:_LONGEST_ELECTION]
    steps = np.nan_to_num(rows.counter(Counter.STEP)[claiming], nan=-1)
    for row, step in zip(claiming.tolist(), steps.tolist(), strict=True):
        reading = rows.catalogue.readings[rows.readings[row]]
        for offset, claim in _claims(reading):
            value, values = float(rows.values[rows.first_cells[row] + offset]), points.setdefault(claim, [])
            if not values or (step != latest_step[claim] if step >= 0 and not reading.bar else value != values[-1]):
                values.append(value)
            readings.setdefault(claim, reading)
            latest_step[claim] = step
        contenders = [claim for claim in points if claim.role == "loss"] or points
        needed = _POINTS_TO_SEE_A_RISE if any(claim.doubtful for claim in points) else _POINTS_TO_WIN
        if any(len(points[claim]) >= (_WEAK_POINTS_TO_WIN if claim.tier < -1 else needed) for claim in contenders):
            return points, readings, True
    return points, readings, len(claiming) == _LONGEST_ELECTION


def _only_rises(values: list[float]) -> bool:
    """A step's own time jitters, and falls after the first. Time since the start rises by similar amounts."""
    rises = [after - before for before, after in pairwise(values) if math.isfinite(after - before)]
    return len(rises) > 1 and min(rises) > 0.02 * values[0] and min(rises) > 0
