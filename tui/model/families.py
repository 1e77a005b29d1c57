"""Series grouped by prefix, and per-layer families ranked by how far each layer has moved."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median

from ...series import Summary
from ...series.formatting import number
from ...series.roles import LAYER

_FEWEST_LAYERS = 3  # with fewer there is no typical layer to compare with


@dataclass
class SeriesGroup:
    """The series under one heading."""

    prefix: str  # empty for the series that have none
    names: list[str] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)  # for a family of layers: how far each has, in words


def _prefix(name: str) -> str:
    """Up to the last slash before any layer number. A name with spaces, such as `tokens/s per GPU`, is no path."""
    layer = LAYER.search(name)
    return "" if " " in name else name[: layer.start() if layer else None].rpartition("/")[0]


def group_series(names: Iterable[str], summaries: Mapping[str, Summary]) -> list[SeriesGroup]:
    """Series with no prefix, then families of layers, then other prefixes. A prefix of one series is no group."""
    groups: dict[str, SeriesGroup] = {"": SeriesGroup("")}
    for name in names:
        prefix = _prefix(name)
        groups.setdefault(prefix, SeriesGroup(prefix)).names.append(name)
    for group in list(groups.values())[1:]:
        if len(group.names) == 1:
            groups[""].names += groups.pop(group.prefix).names
        elif sum(bool(LAYER.search(name)) for name in group.names) >= _FEWEST_LAYERS:
            _rank(group, {name: summaries[name] for name in group.names if name in summaries})
    filled = (group for group in groups.values() if group.names)
    return sorted(filled, key=lambda group: (bool(group.prefix), not group.moved))


def _rank(group: SeriesGroup, summaries: Mapping[str, Summary]) -> None:
    """By the change from the first value to the latest: a factor for norms, a difference for signed values.

    Norms shrink together as training settles, which would hide one that has grown again, so that much is taken out.
    """
    ends = {name: (summary.first[1], summary.last[1]) for name, summary in summaries.items()}
    finite = {name: pair for name, pair in ends.items() if math.isfinite(pair[1] - pair[0])}
    by_factor = "cos" not in group.prefix and all(min(pair) >= 0 for pair in finite.values())
    scale = (lambda value: math.log10(max(value, 1e-30))) if by_factor else (lambda value: value)
    changes = {name: scale(last) - scale(first) for name, (first, last) in finite.items()}
    typical = min(median(changes.values()), 0) if changes and by_factor else 0
    distances = dict.fromkeys(ends, math.inf) | {name: change - typical for name, change in changes.items()}
    group.names.sort(key=lambda name: -abs(distances.get(name, 0)))
    for name, distance in distances.items():
        if name not in finite:
            group.moved[name] = "NaN"
        elif by_factor:
            factor = float(f"{10 ** min(abs(distance), 300):.3g}")
            group.moved[name] = f"{'↓' if distance < 0 else '↑'} {number(factor)}x" if factor > 1 else ""
        else:
            group.moved[name] = f"{distance:+.2g}"
