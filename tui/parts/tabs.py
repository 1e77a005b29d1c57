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
_SCROLLING_NAME_WIDTH = 14  # when there are too many tabs to show even without names
_COUNT_WIDTH = 8  # of the tabs left out at one end
_NARROWEST_TAB = 6


def draw_tabs(session: Session, row: Area, current: int | None, show_tab: Callable[[int], None]) -> None:
    """As many tabs as fit around the current one. Those left out are counted, with the worst of their states."""
    jobs = session.snapshot.jobs

    def draw(x: int, label: list[Span], tab: int, selected: bool = False) -> int:
        part = row.part(x, width=row.write(x, 0, *label) - x)
        part.on_click(lambda _: show_tab(tab))
        if selected:
            part.tint("tab")
        return x + part.width

    x = draw(0, [(" 0 ", "dim"), "Jobs "], 0, current is None) if len(jobs) > 1 else 0
    labels = _labels(session, row.part(x), current)
    if before := jobs[: min(labels, default=0)]:
        x = draw(x, [(f" ‹{len(before)} ", "dim"), MARKS[min(map(standing, before))], " "], len(before))
    for index in sorted(labels):
        x = draw(x, labels[index], index + 1, jobs[index].id == current)
    if after := jobs[len(before) + len(labels) :]:
        count: list[Span] = [" ", MARKS[min(map(standing, after))], (f" {len(after)}› ", "dim")]
        draw(row.width - row.measure(*count), count, len(jobs) - len(after) + 1)


def _labels(session: Session, row: Area, current: int | None) -> dict[int, list[Span]]:
    """By the index of its job, the label of each tab that is shown."""
    count = len(session.jobs)
    for name_width in _NAME_WIDTHS if count * _NARROWEST_TAB < row.width else ():
        if len(labels := _fitting(session, row, current, name_width)) == count:
            return labels
    return _fitting(session, row.part(2 * _COUNT_WIDTH), current, _SCROLLING_NAME_WIDTH)


def _fitting(session: Session, row: Area, current: int | None, name_width: int) -> dict[int, list[Span]]:
    """The labels that fit in a row, taken outwards from the current tab's."""
    jobs, room = session.snapshot.jobs, row.width
    centre = next((index for index, job in enumerate(jobs) if job.id == current), 0)
    labels: dict[int, list[Span]] = {}
    for index in sorted(range(len(jobs)), key=lambda index: abs(index - centre)):
        job = jobs[index]
        width = min(_CURRENT_NAME_WIDTH, row.width // 3) if job.id == current and name_width < 12 else name_width
        label = [(f" {index + 1} ", "dim"), job_mark(job), f" {session.job_name(job, width)} " if width else " "]
        room -= row.measure(*label)
        if room < 0 and labels:
            break
        labels[index] = label
    return labels
