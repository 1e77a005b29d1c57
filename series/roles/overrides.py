"""The `[metrics]` table of the settings, in which users overrule the classifier."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ..errors import InputError
from .names import sense
from .vocabulary import DOWN, UP, NameSense, Role

_DIRECTIONS = {"up": UP, "down": DOWN}
_USUAL_DIRECTIONS = {Role.LOSS: DOWN, Role.TERM: DOWN, Role.VAL_LOSS: DOWN, Role.REWARD: UP, Role.RESULT: UP}
_INTERNAL = (Role.ECHO, Role.LAYER, Role.PHASE)
CHOSEN = -1  # the tier of what the user has named, ahead of all others


class Overrides(Struct, frozen=True):
    """What the user has said about series' names."""

    headline: str | None = None  # a name or a glob
    roles: tuple[tuple[str, Role, int | None], ...] = ()  # a glob, its role and perhaps the way that is good

    def sense(self, name: str) -> NameSense:
        """What a name tells, unless the user has said otherwise. The first glob that matches decides."""
        found = sense(name)
        for pattern, role, good in self.roles:
            if matches(name, pattern):
                usual = found.good if role is found.role else _USUAL_DIRECTIONS.get(role, 0)
                return NameSense(role, good or usual, CHOSEN, found.validation, shows_rl=role is Role.REWARD)
        return found


NO_OVERRIDES = Overrides()


@lru_cache(maxsize=1 << 14)
def matches(name: str, pattern: str) -> bool:
    """A name that holds brackets is still matched by its own spelling."""
    return name == pattern or fnmatchcase(name, pattern)


def load_overrides(table: Mapping[str, Any]) -> Overrides:
    """Check the `[metrics]` table. A mistake raises InputError."""
    if unknown := sorted(table.keys() - {"headline", "roles"}):
        raise InputError(f"[metrics] key {unknown[0]!r} is unknown; use headline, or put it under [metrics.roles]")
    headline, roles = table.get("headline"), table.get("roles", {})
    if not isinstance(headline, str | None):
        raise InputError('[metrics] headline must be a name or a glob, such as headline = "eval/*"')
    if not isinstance(roles, Mapping):
        raise InputError("[metrics] roles must be a table; write its keys under [metrics.roles]")
    return Overrides(headline, tuple(_role(pattern, entry) for pattern, entry in roles.items()))


def _role(pattern: str, entry: Any) -> tuple[str, Role, int | None]:
    entry = entry if isinstance(entry, Mapping) else {"role": entry}
    where = f"[metrics.roles] {pattern!r}"
    if unknown := sorted(entry.keys() - {"role", "good"}):
        raise InputError(f"{where}: key {unknown[0]!r} is unknown; use role and good, and quote a name that has a dot")
    choices = [role.value for role in Role if role not in _INTERNAL]
    if entry.get("role") not in choices:
        raise InputError(f"{where}: role {entry.get('role')!r} is unknown; use one of {', '.join(choices)}")
    if entry.get("good") not in (None, *_DIRECTIONS):
        raise InputError(f'{where}: good must be "up" or "down"')
    return pattern, Role(entry["role"]), _DIRECTIONS.get(entry.get("good", ""))
