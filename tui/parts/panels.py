"""Small pieces that more than one view draws: bars, sparklines and numbered lines."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from ...monitor.snapshot import JobSnapshot
from ...series import Floats, Ints
from ...series.roles import PHASES
from ...series.sparkline import NONFINITE
from ..grid.area import Area, Span
from ..model.session import Session
from ..model.shorten import shorten
from ..model.status import latest_span, severity_mark

# Each phase has a texture as well as a colour. A log has either forward and backward, or compute.
PHASE_LOOKS = {
    "forward": ("█", "hue0"),
    "backward": ("▓", "hue1"),
    "compute": ("█", "hue0"),
    "comms": ("▒", "hue2"),
    "optimizer": ("▪", "hue3"),
    "data": ("░", "hue4"),
    "other": ("·", "dim"),
}
VALUE_WIDTH = 9


def progress_bar(share: float, width: int, style: str = "accent") -> list[Span]:
    done = int(min(max(share, 0), 1) * width)
    return [("━" * done, style), ("─" * (width - done), "border")]


def spark(session: Session, job: JobSnapshot, name: str, area: Area, style: str = "spark") -> None:
    pieces = re.split(f"({NONFINITE}+)", session.sparkline(job, name, area.width, area.grid.ascii_only))
    area.write(0, 0, *((piece, "critical bold" if NONFINITE in piece else style) for piece in pieces))


def metric_row(
    session: Session,
    job: JobSnapshot,
    name: str,
    row: Area,
    name_width: int,
    label: str = "",
    value_width: int = VALUE_WIDTH,
) -> None:
    """A name, a sparkline, the latest value, and the glyph of any open alert on it."""
    alerts = [alert for alert in job.diagnosis.alerts if alert.open and alert.metric == name]
    trouble = severity_mark(max(alerts, key=lambda alert: alert.severity == "critical")) if alerts else None
    pin = "★ " if name in session.pinned else ""
    row.part(width=name_width).write(0, 0, (pin, "warning"), shorten(label or name, name_width - len(pin)))
    line = row.part(name_width + 1, width=row.width - name_width - value_width - 4)
    spark(session, job, name, line, trouble.style if trouble else "spark")
    row.right(0, " ", latest_span(job, name, "bold"), " ", trouble or " ")


def share_out(shares: Floats, cells: int) -> Ints:
    """For each of so many cells in a line, the index of the share that it falls in."""
    ends = np.cumsum(np.fmin(np.fmax(shares, 0), 100))
    return np.searchsorted(ends, (np.arange(cells) + 0.5) / max(cells, 1) * ends[-1]).astype(np.int64)


def percent(share: float) -> str:
    return f"{share:.1f}%" if share < 1 else f"{share:.0f}%"


def draw_split(area: Area, timing: Mapping[str, float]) -> Area:
    """One step as a bar divided among its phases, and a legend. Returns the area left below."""
    phases = [phase for phase in PHASES if phase in timing]
    roomy = area.height > len(phases) + 1
    for x, index in enumerate(share_out(np.array([timing[phase] for phase in phases]), area.width).tolist()):
        area.write(x, 0, PHASE_LOOKS[phases[index]])
    if not roomy:
        draw_legend(area.part(y=1), timing)
        return area.part(y=area.height)
    for y, phase in enumerate(phases, 2):
        area.write(0, y, PHASE_LOOKS[phase], f" {phase:<10}", (f"{percent(timing[phase]):>5}  ", "bold"))
        area.write(19, y, *progress_bar(timing[phase] / 100, area.width - 19, PHASE_LOOKS[phase][1]))
    return area.part(y=len(phases) + 2)


def legend_lines(timing: Mapping[str, float], width: int) -> list[list[Span]]:
    """The phases and their shares, flowing over as many rows as they need."""
    lines: list[list[Span]] = []
    room = 0
    for phase in (phase for phase in PHASES if phase in timing):
        share = percent(timing[phase])
        length = len(f"# {phase} {share}")
        if length > room:
            lines.append([])
            room = width
        lines[-1] += [PHASE_LOOKS[phase], (f" {phase} ", "dim"), (share, "bold"), "  "[: room - length]]
        room -= length + 2
    return lines


def draw_legend(area: Area, timing: Mapping[str, float]) -> None:
    for y, line in enumerate(legend_lines(timing, area.width)):
        area.write(0, y, *line)


def numbered_line(row: Area, number: int | str, digits: int, text: str, marked: bool = False) -> None:
    row.write(
        0,
        0,
        (f"{number:>{digits}}", "bold" if marked else "faint"),
        ("▸" if marked and number else " ", "accent"),
        text,
    )
    if marked:
        row.tint("selected")
