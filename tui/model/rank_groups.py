"""What became of each rank, with the ranks that fared alike folded into one row."""

from __future__ import annotations

import math
import signal
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_high
from typing import NamedTuple

from ...detectors.alert import Alert, Diagnosis
from ...detectors.state.culprit.case import without_sources
from ...detectors.state.outcome import Culprit, RankStatus
from ...series.formatting import number_ranges
from ...series.patterns import lazy_regex
from .status import CRITICAL, WARNING, Mark, severity_mark

_ROLES = ("culprit", "NaN first", "straggler", "failed", "", "victim")  # in order of interest
_ALERT_ROLES = {"straggler": "straggler", "nonfinite": "NaN first"}
_TIMERS_SHOWN = 3
LISTING_WIDTH = 17  # of a group's ranks; its errors need the room more
_MARKS = {"culprit": CRITICAL, "failed": WARNING, "victim": Mark("○", "dim"), None: Mark("·", "dim")}
_SIGNALS = {member.value: member.name for member in signal.Signals}
# Ranks that tell of the same failure still differ in their own numbers, addresses and process ids.
_NUMBERS = lazy_regex(r"0x[0-9a-f]+|\d+")


class RankFate(NamedTuple):
    """One rank as it is shown."""

    rank: int
    host: str | None
    last_step: int | None
    last_seen: float | None  # a time of day, in seconds
    values: Mapping[str, float]
    role: str
    mark: Mark
    words: str
    path: str
    line: int


def fates(diagnosis: Diagnosis) -> list[RankFate]:
    """Each rank, with the evidence against the culprit, and with any open alert that singles it out."""
    alerts = {alert.rank: alert for alert in diagnosis.alerts if alert.kind in _ALERT_ROLES and alert.open}
    return [_fate(rank, diagnosis.culprit, alerts.get(rank.rank)) for rank in diagnosis.ranks]


def _fate(rank: RankStatus, culprit: Culprit | None, alert: Alert | None) -> RankFate:
    who = rank.rank, rank.host, rank.last_step, rank.last_seen, rank.values
    if alert and rank.role in (None, "victim"):
        return RankFate(*who, _ALERT_ROLES[alert.kind], severity_mark(alert), alert.gist, alert.path, alert.line or 1)
    words = without_sources(rank.error) if rank.error else _exit_words(rank.status)
    if culprit and rank.role == "culprit" and culprit.evidence.removesuffix("...") not in words:
        words = f"{culprit.evidence} · {words}" if words else culprit.evidence
    return RankFate(*who, rank.role or "", _MARKS[rank.role], words, rank.path, rank.line)


def _exit_words(status: int | None) -> str:
    if status is None:
        return ""
    return f"exited with code {status}" if status >= 0 else f"killed by {_SIGNALS.get(-status, f'signal {-status}')}"


def interest(rank: RankFate) -> tuple[int, int]:
    """A sort key: the culprit first, and victims last."""
    return _ROLES.index(rank.role), rank.rank


class RankGroup:
    """One or more ranks, lowest first. The first stands for them all."""

    def __init__(self, ranks: Sequence[RankFate]) -> None:
        self.ranks = sorted(ranks, key=interest)
        self.first = self.ranks[0]
        self.numbers = _listing(number_ranges(rank.rank for rank in ranks))
        hosts = list(dict.fromkeys(rank.host for rank in self.ranks if rank.host))
        self.hosts = ", ".join(hosts) if len(hosts) < 3 else f"{len(hosts):,} nodes"
        steps = [rank.last_step for rank in ranks if rank.last_step is not None]
        self.steps = "-".join(f"{step:,}" for step in sorted({min(steps), max(steps)})) if steps else ""
        seen = max((rank.last_seen for rank in ranks if rank.last_seen is not None), default=None)
        self.last_seen = "" if seen is None else f"{seen // 3600:02.0f}:{seen // 60 % 60:02.0f}:{seen % 60 // 1:02.0f}"

    def typical(self, name: str) -> float | None:
        """The median of the ranks' last values of a series. It is NaN only if they all are."""
        values = [rank.values[name] for rank in self.ranks if name in rank.values]
        return median_high([value for value in values if not math.isnan(value)] or values) if values else None


def _listing(ranges: Sequence[str]) -> str:
    """As many whole ranges as fit, since a number that is cut short is another rank's."""
    if len(text := ", ".join(ranges)) <= LISTING_WIDTH:
        return text
    return text[: LISTING_WIDTH - 1].rpartition(", ")[0] + ", …"


def timers_to_show(ranks: Sequence[RankFate]) -> list[str]:
    """The step time, after the few timers in which the ranks differ most. They stay in the order of their names."""
    values: dict[str, list[float]] = {}
    for rank in ranks:
        for name, value in rank.values.items():
            values.setdefault(name, []).append(value if math.isfinite(value) else 0)
    timers = sorted(
        values.keys() - {"loss", "step_time"}, key=lambda name: (min(values[name]) - max(values[name]), name)
    )
    return sorted(timers[:_TIMERS_SHOWN]) + ["step_time"] * ("step_time" in values)


def fold(ranks: Iterable[RankFate]) -> list[RankGroup]:
    """By role, and then the smaller groups before the larger, as the odd ones out tell most."""
    groups: dict[tuple[str, str], list[RankFate]] = {}
    for rank in ranks:
        groups.setdefault((rank.role, _NUMBERS.sub("", rank.words)), []).append(rank)
    ordered = sorted(groups.values(), key=lambda group: (_ROLES.index(group[0].role), len(group)))
    return [RankGroup(group) for group in ordered]


def worst_by_host(ranks: Iterable[RankFate]) -> list[RankFate]:
    """Each node's most telling rank, in the order of the nodes' ranks."""
    worst: dict[str, RankFate] = {}
    for rank in sorted(ranks, key=lambda rank: rank.rank):
        if rank.host:
            worst[rank.host] = min(worst.get(rank.host, rank), rank, key=interest)
    return list(worst.values())
