"""The top of a job's overview: the banner and the status line."""

from __future__ import annotations

from collections.abc import Callable

from ...detectors.alert import Alert
from ...detectors.state.outcome import ENDED
from ...monitor.snapshot import JobSnapshot
from ...series.formatting import duration, number
from ..grid.area import Area, Span, dotted, wrap
from ..model.session import Session
from ..model.status import WARNING, alert_title, gist, onset, severity_of, state_words
from .panels import progress_bar

_HINT = " enter: details "


def draw_banner(
    session: Session, area: Area, job: JobSnapshot, open_alert: Callable[[Alert], object], hint: bool
) -> Area:
    """The worst open alerts and the way back, or why the log cannot be read. Returns the area below."""
    rows = _banner_rows(job, session.demands(job), area.width - 2, most=3 if area.height >= 30 else 2)
    for y, (text, alert) in enumerate(rows):
        row = area.row(y)
        if row.write(1, 0, text) + len(_HINT) < row.width and y == len(rows) - 1 and hint:
            row.right(0, _HINT)
        row.tint("alarm" if alert.severity == "critical" else "caution")
        row.on_click(lambda _, alert=alert: open_alert(alert))
    area = area.part(y=len(rows))

    problem = wrap(f"{WARNING.glyph} {job.problem}", area.width - 2, "  ")[:3] if job.problem else []
    for y, text in enumerate(problem):
        area.write(1, y, text)
        area.row(y).tint("caution")
    return area.part(y=len(problem))


def _banner_rows(job: JobSnapshot, demands: list[Alert], width: int, most: int) -> list[tuple[str, Alert]]:
    worst = [alert for alert in demands if alert.severity == demands[0].severity]
    # The oldest is likeliest the cause, and the newest is the news.
    shown = worst if len(worst) <= most else [worst[0], *worst[1 - most :]]
    rows = [
        (f"{severity_of(alert).glyph} {alert_title(alert).upper()}{onset(job, alert)}: {gist(alert)}", alert)
        for alert in shown
    ]
    rollback = job.diagnosis.rollback
    unshown = len(demands) - len(shown)
    words = dotted(rollback and f"Roll back to {job.facts.axis} {rollback.step:,}", unshown and f"{unshown} more open")
    if len(rows) == 1:
        first, *rest = wrap(rows[0][0], width if words else width - len(_HINT) - 1)
        rows = [(text, shown[0]) for text in (first, "  " + " ".join(rest)) if text.strip()]
    return [*rows, (f"  {words}", shown[0])] if shown and words else rows


def progress_words(job: JobSnapshot) -> str:
    facts = job.facts
    if facts.step is None:
        return ""
    return f"{facts.step:,}/{facts.total_steps:,}" if facts.total_steps else f"{facts.step:,}"


def draw_status(area: Area, job: JobSnapshot) -> Area:
    """State, progress and pace in one line, then any notes. Returns the area below."""
    facts, state = job.facts, job.diagnosis.state
    bar = 24 if area.width >= 120 else 10
    style = {"failed": "critical", "stalled": "warning"}.get(state, "") if job.loading is None else "accent"
    # Each part has a rank; where the line is too long, the highest go.
    parts: list[tuple[int, list[Span]]] = [(0, [(state_words(job), f"{style} bold")])]
    if job.loading is not None:
        parts[0][1].extend([" ", *progress_bar(job.loading, bar), f" {job.loading:.0%}"])
    if job.scheduler:
        parts.append((3, [("Slurm ", "dim"), job.scheduler]))
    if facts.format:
        parts.append((6, [(facts.format, "dim")]))
    if facts.step is not None:
        parts.append((0, [(f"{facts.axis} ", "dim"), (progress_words(job), "bold")]))
        if facts.progress is not None and job.loading is None:
            parts[-1][1].extend([" ", *progress_bar(facts.progress, bar), f" {int(facts.progress * 100)}%"])
    if facts.epoch is not None and facts.axis != "epoch":
        parts.append(
            (5, [("epoch ", "dim"), number(facts.epoch), f"/{facts.total_epochs}" if facts.total_epochs else ""])
        )
    if job.step_time:
        parts.append((4, [duration(job.step_time), ("/step", "dim")]))
    if job.eta and state == "running":
        parts.append((2, [("ETA ", "dim"), duration(job.eta)]))
    if job.silent_minutes and state not in ENDED:
        parts.append(
            (
                1,
                [
                    (
                        f"silent for {duration(60 * job.silent_minutes).removesuffix(' 0s')}",
                        "warning" if state == "stalled" else "dim",
                    )
                ],
            )
        )
    while sum(area.measure(*spans) + 3 for _, spans in parts) > area.width + 1 and max(rank for rank, _ in parts):
        parts.remove(max(parts, key=lambda part: part[0]))
    area.write(1, 0, *[span for _, spans in parts for span in ((" · ", "faint"), *spans)][1:])

    notes = list(dict.fromkeys([*job.notes, *facts.notes]))[:3]
    for y, note in enumerate(notes, 1):
        area.write(1, y, ("note: ", "warning"), (note, "dim"))
    return area.part(y=1 + len(notes))
