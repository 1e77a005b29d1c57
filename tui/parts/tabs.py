"""The row of tabs."""

from __future__ import annotations

from collections.abc import Callable

from ...monitor.leaderboard import standing
from ..grid.area import Area, Span
from ..model.session import Session
from ..model.status import MARKS, job_mark

# As room runs out the other tabs' names shrink, and then go, so that as many states as possible stay in sight.
_NAME_WIDTHS = (60, 32, 24, 21, 18, 16, 14, 12, 10, 8, 0)
_CURRENT_NAME_WIDTH = 24
_COUNT_WIDTH = 8  # of the tabs left out at one end


def draw_tabs(session: Session, row: Area, current: int | None, show_tab: Callable[[int], None]) -> None:
    """As many tabs as fit around the current one. Those left out are counted, with the worst of their states."""
    jobs = session.snapshot.jobs

    def draw(x: int, label: list[Span], tab: int, selected: bool = False) -> int:
        part = row.part(x, width=row.write(x, 0, *label) - x)
        part.on_click(lambda _: show_tab(tab))
        if selected:
            part.tint("tab")
        return x + part.width

    def label(index: int, width: int) -> list[Span]:
        job = jobs[index]
        if job.id == current and width < 12:
            width = min(_CURRENT_NAME_WIDTH, row.width // 3)
        return [(f" {index + 1} ", "dim"), job_mark(job), f" {session.job_name(job, width)} " if width else " "]

    def fitting(width: int, room: int) -> range:
        first = stop = centre = next((index for index, job in enumerate(jobs) if job.id == current), 0)
        for index in sorted(range(len(jobs)), key=lambda index: abs(index - centre)):
            room -= row.measure(*label(index, width))
            if room < 0 and stop > first:
                break
            first, stop = min(first, index), max(stop, index + 1)
        return range(first, stop)

    x = draw(0, [(" 0 ", "dim"), "Jobs "], 0, current is None) if len(jobs) > 1 else 0
    room = row.width - x
    widths = _NAME_WIDTHS if len(jobs) * 6 < room else ()
    width = next((width for width in widths if len(fitting(width, room)) == len(jobs)), None)
    if width is None:
        width, room = 14, room - 2 * _COUNT_WIDTH
    shown = fitting(width, room)

    if before := jobs[: shown.start]:
        x = draw(x, [(f" ‹{len(before)} ", "dim"), MARKS[min(map(standing, before))], " "], shown.start)
    for index in shown:
        x = draw(x, label(index, width), index + 1, jobs[index].id == current)
    if after := jobs[shown.stop :]:
        count: list[Span] = [" ", MARKS[min(map(standing, after))], (f" {len(after)}› ", "dim")]
        draw(row.width - row.measure(*count), count, shown.stop + 1)
