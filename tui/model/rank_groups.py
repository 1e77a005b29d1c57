"""Ranks that fared alike, folded into one row each."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...detectors.state.outcome import RankStatus
from ...series.formatting import number_ranges

# Ranks that tell of the same failure still differ in their own numbers, addresses and process ids.
_NUMBERS = re.compile(r"0x[0-9a-f]+|\d+")
# Where in a library an error was raised, as in "[/src/gloo/pair.cc:553]", would push its words out of a narrow column.
_SOURCE_PLACE = re.compile(r"\[[^\s\]]+:\d+\] (?=[A-Za-z])")
_ROLES = ("culprit", "failed", None, "victim")


@dataclass(frozen=True)
class RankGroup:
    """One or more ranks, lowest first. The first stands for them all."""

    ranks: Sequence[RankStatus]

    @property
    def first(self) -> RankStatus:
        return self.ranks[0]

    @property
    def numbers(self) -> str:
        """Such as 0-26, 28-63."""
        return ", ".join(number_ranges(rank.rank for rank in self.ranks))

    @property
    def hosts(self) -> str:
        hosts = list(dict.fromkeys(rank.host for rank in self.ranks if rank.host))
        return ", ".join(hosts) if len(hosts) < 3 else f"{len(hosts):,} nodes"

    @property
    def steps(self) -> str:
        steps = [rank.last_step for rank in self.ranks if rank.last_step is not None]
        return "-".join(f"{step:,}" for step in sorted({min(steps), max(steps)})) if steps else ""


def interest(rank: RankStatus) -> int:
    """A sort key: the culprit first, and victims last."""
    return _ROLES.index(rank.role)


def fold(ranks: Iterable[RankStatus]) -> list[RankGroup]:
    """The culprit first, alone. Then the smaller groups before the larger, as the odd ones out tell most."""
    groups: dict[tuple[object, ...], list[RankStatus]] = {}
    templates: dict[str | None, str] = {}
    for rank in ranks:
        if rank.error not in templates:
            templates[rank.error] = _NUMBERS.sub("", rank.error or "")
        groups.setdefault((rank.role, rank.status, templates[rank.error]), []).append(rank)
    ordered = sorted(groups.values(), key=lambda group: (interest(group[0]), len(group)))
    return [RankGroup(sorted(group, key=lambda rank: rank.rank)) for group in ordered]


def apart(groups: Iterable[RankGroup]) -> list[RankGroup]:
    """Each rank as a group of its own."""
    ranks = [rank for group in groups for rank in group.ranks]
    return [RankGroup([rank]) for rank in sorted(ranks, key=lambda rank: (interest(rank), rank.rank))]


def fate(rank: RankStatus) -> str:
    """What the log says became of a rank."""
    if rank.error or rank.status is None:
        return _SOURCE_PLACE.sub("", rank.error or "")
    if rank.status >= 0:
        return f"exited with code {rank.status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"killed by {names.get(-rank.status, f'signal {-rank.status}')}"


def worst_by_host(ranks: Iterable[RankStatus]) -> list[RankStatus]:
    """Each node's most telling rank, in the order of the nodes' ranks."""
    worst: dict[str, RankStatus] = {}
    for rank in sorted(ranks, key=lambda rank: rank.rank):
        if rank.host and (rank.host not in worst or interest(rank) < interest(worst[rank.host])):
            worst[rank.host] = rank
    return list(worst.values())
