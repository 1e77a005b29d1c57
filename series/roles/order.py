"""The one order in which the app and the report show a run's series."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..trace import Summary
from .run import Roles
from .vocabulary import CANONICAL, Role

_PLACES = {role: place for place, role in enumerate(Role)}
# The best series of each of these roles tells how the run is going, and comes before even the canonical ones.
_LEADING = (Role.REWARD, Role.VAL_LOSS, Role.RESULT, Role.ENTROPY, Role.KL, Role.LENGTH)


def varies(summary: Summary | None) -> bool:
    """Whether a series has had more than one value."""
    return summary is not None and (summary.min != summary.max or summary.nonfinite > 0)


def worth_a_chart(roles: Roles, name: str, summary: Summary | None) -> bool:
    """Whether a series deserves a chart that nobody asked for. Timers, counters and single layers do not."""
    return varies(summary) and (name in CANONICAL or _PLACES[roles.of(name)] <= _PLACES[Role.MEMORY])


def ranked(roles: Roles, series: Mapping[str, Summary | None], first: Iterable[str | None] = ()) -> list[str]:
    """The headline, then `first` (what is pinned or in trouble), then the rest by interest.

    Equals keep the order of `series`, in which a provisional one has no summary. The phases of the step are left out,
    as they have a panel of their own.
    """
    leaders = {*roles.watched_as(Role.LOSS)}
    leaders.update(name for role in _LEADING for name in roles.watched_as(role)[:1])

    def interest(name: str) -> tuple[bool, int, int]:
        summary, role = series[name], roles.of(name)
        # Constants come last, but a first evaluation is news although it has yet to vary.
        is_first_result = summary is not None and summary.count == 1 and role in _LEADING
        is_constant = not (is_first_result or varies(summary))
        if name in leaders:
            return is_constant, 0, _PLACES[role]
        if name in CANONICAL:
            return is_constant, 1, CANONICAL.index(name)
        return is_constant, 2 if name in roles.watched else 3, _PLACES[role]

    rest = sorted((name for name in series if roles.of(name) is not Role.PHASE), key=interest)
    return list(dict.fromkeys([*(name for name in (roles.headline, *first) if name and name in series), *rest]))
