"""Which panels a job's overview has, and where each goes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...monitor.snapshot import JobSnapshot
from ...series.roles import Role, varies, worth_a_chart
from ..grid.area import Area
from .panels import legend_lines
from .series_chart import companion

_TALL = 24  # rows, from which there is room for charts that nobody asked for
_NARROWEST_CHART = 26
# The least that is worth giving to a chart that is only there to use spare room.
_SPARE_CHART_WIDTH, _SPARE_CHART_HEIGHT = 50, 7
_SHORT_NAME = 14  # what fits beside a sparkline at 80 columns, without taking room from the chart


class Panel(NamedTuple):
    """One box of the overview."""

    kind: Literal["chart", "metrics", "timing"]
    name: str = ""  # of a chart's series


METRICS, TIMING = Panel("metrics"), Panel("timing")


def arrange(area: Area, job: JobSnapshot, names: Sequence[str], pinned: Sequence[str]) -> list[tuple[Panel, Area]]:
    """The first name's chart beside the sparklines, over a row of smaller panels. Spare room goes to more charts."""
    lead, *others = names
    tall = area.height >= _TALL
    fixed = _fixed_panels(job)
    telling = _telling_charts(job, lead)
    # A classifier's result goes beside its loss, and so does a chart that would be alone in the lower row.
    has_room = area.width >= 60 and area.height >= (20 if fixed else 14)
    is_beside = telling and (len(telling) == 1 or job.roles.of(telling[0].name) is Role.RESULT)
    beside = [telling.pop(0)] if has_room and is_beside else []
    lower = [*telling[: max(min(area.width // _NARROWEST_CHART, 4) - len(fixed), 0)], *fixed]
    spare = [panel for panel in _spare_charts(job, lead, others, pinned) if panel not in (*beside, *lower)]
    if tall and (lower or len(spare) > 2):
        count = max(area.width // _SPARE_CHART_WIDTH - len(lower), 0)
        at = len(lower) - len(fixed)
        lower[at:at], spare = spare[:count], spare[count:]

    upper, below = area.cut_bottom(_lower_height(area, job, lower))
    wordy = any(len(name) > _SHORT_NAME for name in others[: max(upper.height - 2, 0)])
    side_width = min(area.width * 2 // 5 + (8 if wordy else 4), 64)
    main, side = upper.cut_right(side_width if others and area.width >= 60 else 0)
    placed = [(Panel("chart", lead), main), *_side_column(side, beside, len(others), spare)]
    if below.height:
        placed += zip(lower, _lower_row(below, len(lower), side.width), strict=True)
    return placed


def _fixed_panels(job: JobSnapshot) -> list[Panel]:
    scale = job.series.get("loss_scale")
    # A scale that is always 1 is bf16, and says nothing.
    has_scale = scale and (scale.min, scale.max) != (1, 1) and len(job.series) > 1
    return [*([Panel("chart", "loss_scale")] if has_scale else []), *([TIMING] if job.timing else [])]


def _telling_charts(job: JobSnapshot, lead: str) -> list[Panel]:
    """The series that, with the headline, tell how this kind of run is going."""
    roles = job.roles
    kinds = (Role.ENTROPY, Role.KL, Role.LENGTH) if roles.kind == "rl" else (Role.RESULT,)
    names = [name for role in kinds for name in roles.watched_as(role)[:1]]
    names += roles.watched_as(Role.LOSS)  # the terms, where there is no total
    return [Panel("chart", name) for name in names if name != lead and varies(job.series.get(name))]


def _spare_charts(job: JobSnapshot, lead: str, others: Sequence[str], pinned: Sequence[str]) -> list[Panel]:
    covered = ("loss_scale", companion(job, lead), "step_time" if job.timing else None)
    wanted = (name for name in others[:12] if name in pinned or worth_a_chart(job.roles, name, job.series.get(name)))
    return [Panel("chart", name) for name in wanted if name not in covered]


def _lower_height(area: Area, job: JobSnapshot, lower: Sequence[Panel]) -> int:
    if not lower or area.height < 12:
        return 0
    if area.height >= _TALL:
        return area.height * 2 // 5
    if list(lower) == [TIMING]:
        return 3 + len(legend_lines(job.timing or {}, area.inside.width))  # with the bar and the border
    return 7 if area.height >= 18 else 6


def _side_column(area: Area, top: Sequence[Panel], listed: int, spare: Sequence[Panel]) -> list[tuple[Panel, Area]]:
    """Any chart that goes beside the main one, the list of so many sparklines, and charts in the room left."""
    if not area.width:
        return []
    placed = []
    for panel in top:
        part, area = area.cut_top(max(area.height // 2, area.height - listed - 2 - len(spare) * _SPARE_CHART_HEIGHT))
        placed.append((panel, part))
    spare = spare[: max(area.height - listed - 2, 0) // _SPARE_CHART_HEIGHT]
    metrics, rest = area.cut_top(listed + 2 if spare else area.height)
    return [*placed, (METRICS, metrics), *zip(spare, rest.rows(len(spare)), strict=True)]


def _lower_row(area: Area, count: int, side_width: int) -> list[Area]:
    """The last panel lines up with the sparklines above it, unless that would squeeze the others."""
    rest, last = area.cut_right(side_width)
    if count > 1 and side_width and rest.width // (count - 1) >= side_width * 2 // 3:
        return [*rest.columns(count - 1), last]
    return area.columns(count)
