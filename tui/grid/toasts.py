"""Passing messages, one line each, above the footer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct

from .area import Area, wrap

MOST_TOASTS = 3


class Toast(Struct, frozen=True, eq=False):
    """A message that goes away by itself."""

    text: str
    job_id: int | None = None  # for an alarm, the job that it is about


def draw_toasts(area: Area, toasts: Sequence[Toast], show_job: Callable[[int], None]) -> None:
    """In the bottom right corner, over whatever is there, the newest lowest."""
    rows = [(line, toast) for toast in toasts[-MOST_TOASTS:] for line in wrap(toast.text, area.width - 8)[:3]]
    width = max((area.measure(line) for line, _ in rows), default=0) + 4
    for y, (line, toast) in enumerate(rows, area.height - len(rows) - 1):
        row = area.part(area.width - width - 2, y, width, 1)
        row.fill()
        row.write(2, 0, line)
        row.tint("tab" if toast.job_id is None else "alarm")
        if toast.job_id is not None:
            row.on_click(lambda _, job_id=toast.job_id: show_job(job_id))
