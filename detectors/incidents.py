"""Groups the alerts that tell of the same trouble. One blow-up raises four alerts, and is one incident."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

from msgspec.structs import replace

from .alert import RED_RANKS, Alert, Incident

AFTERMATH = 10  # reports after an incident seemed over, within which more trouble is still part of it
FORERUN = 100  # reports by which a warning may precede the incident that it warned of
_WARNING_KINDS = ("grad_spike", "optimizer", "plateau", "overfit")  # never red, but often a part of what is
_MOST_RECENT = 8  # incidents that an alert is compared with, which keeps a log of many alerts cheap


def group(alerts: Sequence[Alert], stride: int, headline: str | None) -> tuple[Incident, ...]:
    """The incidents, oldest first. `alerts` are in that order too, and `stride` is the steps between reports.

    Red alerts are grouped first, in the order in which they were raised, so a later one never changes an id. Yellow
    ones only join: one that stays open for days would otherwise tie unrelated troubles together.
    """
    related = [alert for alert in alerts if alert.kind in RED_RANKS or alert.kind in _WARNING_KINDS]
    red_groups = _chain([alert for alert in related if alert.severity == "critical"], stride)
    strays: list[Alert] = []
    joiners: dict[str, list[Alert]] = {members[0].id: [] for members in red_groups}
    for alert in (alert for alert in related if alert.severity == "warning"):
        home = next((members for members in red_groups if _accompanies(alert, members, stride)), None)
        (joiners[home[0].id] if home else strays).append(alert)
    groups = [members + joiners[members[0].id] for members in red_groups] + _chain(strays, stride)
    groups += [[alert] for alert in alerts if alert.kind not in RED_RANKS and alert.kind not in _WARNING_KINDS]
    places = {alert.id: place for place, alert in enumerate(alerts)}
    incidents = [_incident(members, places, headline) for members in groups]
    return tuple(sorted(incidents, key=lambda incident: places[incident.alerts[0].id]))


def _chain(alerts: Sequence[Alert], stride: int) -> list[list[Alert]]:
    """Each alert joins the latest group that it overlaps, or founds one."""
    groups: list[list[Alert]] = []
    for alert in sorted(alerts, key=lambda alert: (alert.segment, alert.raised_step or 0, alert.kind == "crash")):
        recent = reversed(groups[-_MOST_RECENT:])
        if home := next((members for members in recent if _continues(alert, members, stride)), None):
            home.append(alert)
        else:
            groups.append([alert])
    return groups


def _continues(alert: Alert, members: Sequence[Alert], stride: int) -> bool:
    # Whatever follows a crash belongs to another launch, and must be announced anew.
    if alert.segment != members[0].segment or members[-1].kind == "crash":
        return False
    gap = 0 if alert.kind == "crash" else AFTERMATH * stride
    return any(_is_over_by(member) + gap >= (alert.start_step or 0) for member in members)


def _accompanies(warning: Alert, members: Sequence[Alert], stride: int) -> bool:
    """Whether a yellow alert came shortly before a group of red ones, or during it."""
    first = members[0]
    if warning.segment != first.segment or warning.kind == "crash":
        return False
    if warning.open and not any(member.open for member in members):
        return False  # it has outlasted them, and must still be shown
    lead = min(member.start_step or 0 for member in members) - (warning.start_step or 0)
    if lead < 0:
        return _continues(warning, members, stride)
    was_over_for = (first.start_step or 0) - _is_over_by(warning)
    return first.kind != "crash" and lead <= FORERUN * stride and was_over_for <= FORERUN * stride / 4


def _is_over_by(alert: Alert) -> float:
    return float("inf") if alert.end_step is None else alert.end_step


def _incident(members: Sequence[Alert], places: dict[str, int], headline: str | None) -> Incident:
    name = f"i{zlib.crc32(members[0].id.encode(errors='replace')):08x}"
    alerts = tuple(replace(alert, incident=name) for alert in sorted(members, key=lambda alert: places[alert.id]))

    def gravity(alert: Alert) -> tuple[bool, bool, int, bool]:
        return alert.severity == "critical", alert.open, RED_RANKS.get(alert.kind, -1), alert.metric == headline

    return Incident(name, alerts, max(alerts, key=gravity))
