"""The `[alerts]` table of the settings."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any, get_args

from ..series import InputError
from .alert import AlertKind, Severity


@dataclass(frozen=True, slots=True)
class ThresholdRule:
    """The user's own threshold on a metric."""

    metric: str  # a name or a glob
    above: float = math.inf
    below: float = -math.inf
    points: int = 1  # in a row, both to raise the alert and to end it
    after_step: int = 0
    severity: Severity = "warning"


@dataclass(frozen=True, slots=True)
class AlertSettings:
    """How readily alerts are raised, which kinds are not, and the user's own rules."""

    sensitivity: float = 1.0  # 2 alerts on changes half as large
    mute: frozenset[str] = frozenset()  # kinds
    rules: tuple[ThresholdRule, ...] = ()


def load_alert_settings(table: Mapping[str, Any]) -> AlertSettings:
    """Check the `[alerts]` table. A mistake raises InputError."""
    _check_keys(table, AlertSettings, "[alerts]")
    sensitivity, mute, rules = table.get("sensitivity", 1.0), table.get("mute", []), table.get("rules", [])
    _require(_is_number(sensitivity) and 0.25 <= sensitivity <= 4, "sensitivity must be a number from 0.25 to 4")
    _require(isinstance(mute, list), 'mute must be a list, such as ["overfit"]')
    for kind in mute:
        _check_choice(kind, get_args(AlertKind), "[alerts] mute: kind")
    _require(isinstance(rules, list), "rules must each be a table under [[alerts.rules]]")
    return AlertSettings(sensitivity, frozenset(mute), tuple(_rule(rule, n) for n, rule in enumerate(rules, 1)))


def _rule(table: Any, position: int) -> ThresholdRule:
    name = f"rule {position}"
    _check_keys(table, ThresholdRule, f"[alerts] {name}")
    _require(isinstance(table.get("metric"), str), f'{name} needs a metric, such as metric = "grad_norm"')
    _require("above" in table or "below" in table, f"{name} needs above or below, such as above = 10")
    rule = ThresholdRule(**table)
    _require(_is_number(rule.above) and _is_number(rule.below), f"{name}: above and below must be numbers")
    _require(rule.below <= rule.above, f"{name}: below is more than above, so every value would break it")
    _require(type(rule.points) is int and rule.points >= 1, f"{name}: points must be a whole number from 1")
    _require(type(rule.after_step) is int, f"{name}: after_step must be a whole number")
    _check_choice(rule.severity, get_args(Severity), f"[alerts] {name}: severity")
    return rule


def _is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 1 << 63)


def _require(right: bool, complaint: str) -> None:
    if not right:
        raise InputError(f"[alerts] {complaint}")


def _check_keys(table: Any, shape: type, name: str) -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"{name} must be a table")
    for key in table:
        _check_choice(key, [field.name for field in fields(shape)], f"{name}: key")


def _check_choice(value: Any, choices: Collection[str], name: str) -> None:
    if value not in choices:
        raise InputError(f"{name} {value!r} is unknown; use one of {', '.join(choices)}")
