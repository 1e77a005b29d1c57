"""Choose which kind of line each canonical series comes from. Mixing two kinds makes false spikes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from .. import keys
from ..plan import BARE_COUNTER, EPOCH_COUNTER, NO_COUNTER, Claim, Counter, Reading, StepCounter
from ..rows import Rows
from .forking import Forkable

# The first line with a loss is often an evaluation or a second logger's, so nothing is settled until one kind has
# given two different points. Until then the rows wait, and are shown as provisional.
_POINTS_TO_WIN = 2
_POINTS_TO_BE_SURE = 3  # where there are rivals, or a "time" that may only rise
_WEAK_POINTS_TO_WIN = 32  # leaves time for the trainer's own line, printed less often than its engine's
_LONGEST_ELECTION = 256  # rows with a claim, for a loss that never changes


@dataclass(frozen=True)
class Owners:
    """The winning claims, and the kind of line that sets the run's clock."""

    claims: Mapping[str, Claim] = field(default_factory=dict)
    counter: StepCounter = NO_COUNTER
    is_global: bool = False  # that clock does not start again with each epoch
    format: str | None = None

    def led_by(self, reading: Reading) -> Owners:
        return replace(self, counter=reading.counter, is_global=reading.is_global, format=reading.format)


def _claims(reading: Reading) -> Iterator[tuple[int, Claim]]:
    for offset, metric in enumerate(reading.metrics):
        if metric.claim and metric.claim.strength != keys.SHARED:
            yield offset, metric.claim


@dataclass
class Claims(Forkable):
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
                    owners = owners.led_by(reading)
        if not owners.counter and "loss" not in owners.claims and reading.counter and not reading.validation:
            owners = owners.led_by(reading)
        return owners if owners.format else replace(owners, format=reading.format)

    def _elect(self, rows: Rows, final: bool) -> Owners | None:
        bids, over = _gather(rows)
        if not (over or final):
            return None
        self._refused |= {claim for claim, bid in bids.items() if claim.doubtful and _only_rises(bid.points)}
        candidates = [claim for claim in bids if claim not in self._refused]
        owners = self.owners
        if losses := [claim for claim in candidates if claim.role == "loss"]:
            lead = max(losses, key=lambda claim: bids[claim].standing)
        else:
            lead = max(candidates, key=lambda c: (c.tier, bool(c.counter), len(bids[c].points)), default=None)
        if lead and (losses or not bids[lead].reading.validation):
            owners = replace(owners.led_by(bids[lead].reading), counter=bids[lead].counter)
        claims = dict(owners.claims)
        candidates.reverse()  # of equals, the first wins
        for claim in sorted(
            candidates, key=lambda c: (c == lead, c.tier, bids[c].counter == owners.counter, c.strength)
        ):
            if claim.role not in owners.claims or claim.tier > owners.claims[claim.role].tier or claim == lead:
                claims[claim.role] = claim
        first = rows.catalogue.readings[rows.readings[0]]
        return replace(owners, claims=claims, format=owners.format or first.format)


@dataclass
class _Bid:
    """One claim, during an election."""

    claim: Claim
    reading: Reading  # the first that made it
    counter: StepCounter
    points: list[float] = field(default_factory=list)  # each at a new place
    place: tuple[float, float] = (-1, -1)  # the latest epoch and step

    def add(self, value: float, place: tuple[float, float]) -> None:
        if self.counter == BARE_COUNTER and place <= self.place:
            self.counter = NO_COUNTER  # what opens its lines is no step
        is_counted = self.counter and place[1] >= 0 and not self.reading.bar
        if not self.points or (place != self.place if is_counted else value != self.points[-1]):
            self.points.append(value)
        self.place = place

    @property
    def standing(self) -> tuple[int, bool, bool, bool, int]:
        """A training loss beside a validation loss is usually an estimate, or the mean of an epoch."""
        alone = all(claim.role != "val_loss" for _, claim in _claims(self.reading))
        counted = self.claim.counter not in (NO_COUNTER, EPOCH_COUNTER)
        return self.claim.tier, len(self.points) > 1, counted, alone and counted, self.claim.strength

    def has_won(self, needed: int) -> bool:
        is_weak = self.claim.tier < -1 or self.counter == BARE_COUNTER
        return len(self.points) >= (_WEAK_POINTS_TO_WIN if is_weak else needed)


def _gather(rows: Rows) -> tuple[dict[Claim, _Bid], bool]:
    """The bids up to the end of the election, and whether it ended."""
    bids: dict[Claim, _Bid] = {}
    claiming = rows.of("claims").nonzero()[0][:_LONGEST_ELECTION]
    epochs, steps = (np.nan_to_num(rows.counter(c)[claiming], nan=-1).tolist() for c in (Counter.EPOCH, Counter.STEP))
    for row, epoch, step in zip(claiming.tolist(), epochs, steps, strict=True):
        reading = rows.catalogue.readings[rows.readings[row]]
        for offset, claim in _claims(reading):
            bid = bids.setdefault(claim, _Bid(claim, reading, reading.counter))
            bid.add(float(rows.values[rows.first_cells[row] + offset]), (epoch, step))
        contenders = [bid for bid in bids.values() if bid.claim.role == "loss"]
        is_close = len(contenders) > 1 or any(claim.doubtful for claim in bids)
        if any(bid.has_won(_POINTS_TO_BE_SURE if is_close else _POINTS_TO_WIN) for bid in contenders or bids.values()):
            return bids, True
    return bids, len(claiming) == _LONGEST_ELECTION


def _only_rises(values: list[float]) -> bool:
    """A step's own time jitters, and falls after the first. Time since the start rises by similar amounts."""
    rises = [after - before for before, after in pairwise(values) if math.isfinite(after - before)]
    return len(rises) > 1 and min(rises) > 0.02 * values[0] and min(rises) > 0
