"""The top of a job's overview: the banner, the status line, the verdict and any notes."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...detectors.alert import Incident
from ...detectors.narrative.findings.endings import cause_title
from ...detectors.state.outcome import ENDED
from ...monitor.snapshot import JobSnapshot
from ...series.formatting import duration, number, rough_duration
from ..grid.area import Area, Span, dotted, wrap
from ..model.session import Session
from ..model.status import (
    WARNING,
    first_sign,
    job_mark,
    onset,
    progress_words,
    severity_mark,
    state_words,
)
from .panels import progress_bar

_HINT = " enter: details "
_MOST_ROWS = 3  # for a problem, or for the notes, in a small window

# A part of the status line, and its rank. Where the line is too long, the parts of the highest rank go.
StatusPart = tuple[int, list[Span]]


def draw_banner(
    session: Session, area: Area, job: JobSnapshot, open_incident: Callable[[Incident], object], hint: bool
) -> Area:
    """The worst open incidents and the way back, or why the log cannot be read. Returns the area below."""
    rows = _banner_rows(job, session.unacknowledged(job), area.width - 2, most=3 if area.height >= 30 else 2)
    for y, (text, incident) in enumerate(rows):
        row = area.row(y)
        if row.write(1, 0, text) + len(_HINT) < row.width and y == len(rows) - 1 and hint:
            row.right(0, _HINT)
        row.tint("alarm" if incident.severity == "critical" else "caution")
        row.on_click(lambda _, incident=incident: open_incident(incident))
    area = area.part(y=len(rows))

    problem = wrap(f"{WARNING.glyph} {job.problem}", area.width - 2, "  ", _most_rows(area)) if job.problem else []
    for y, text in enumerate(problem):
        area.write(1, y, text)
        area.row(y).tint("caution")
    return area.part(y=len(problem))


def _most_rows(area: Area) -> int:
    return max(_MOST_ROWS, area.height // 6)


def _banner_rows(job: JobSnapshot, incidents: list[Incident], width: int, most: int) -> list[tuple[str, Incident]]:
    """A row for each incident, or two if there is only one, and a last row for what to do."""
    if not incidents:
        return []
    worst = [incident for incident in incidents if incident.severity == incidents[0].severity]
    # The oldest is likeliest the cause, and the newest is the news.
    shown = worst if len(worst) <= most else [worst[0], *worst[1 - most :]]
    rows = [(_banner_line(incident), incident) for incident in shown]

    rollback, unshown, began = job.diagnosis.rollback, len(incidents) - len(shown), first_sign(shown[0])
    last_row = dotted(
        len(shown) == 1 and began is not shown[0].gravest and f"Began with {began.title}{onset(began)}",
        rollback and f"Roll back to {job.facts.axis} {rollback.step:,}",
        unshown and f"{unshown} more open",
    )
    if len(rows) == 1:
        rows = [(text, shown[0]) for text in wrap(rows[0][0], width, "  ", 2)]
    is_hint_hidden = len(rows) == 1 and len(rows[0][0]) + len(_HINT) >= width
    return [*rows, (f"  {last_row}", shown[0])] if last_row or is_hint_hidden else rows


def _banner_line(incident: Incident) -> str:
    alert = incident.gravest
    return f"{severity_mark(alert).glyph} {alert.title.upper()}{onset(alert)}: {alert.gist}"


def draw_status(area: Area, job: JobSnapshot) -> Area:
    """State, progress and speed in one line, then the verdict and any notes. Returns the area below."""
    bar = 24 if area.width >= 120 else 10
    parts = [*_state_parts(job, bar), *_progress_parts(job, bar), *_time_parts(job), *_further_parts(job)]
    while sum(area.measure(*spans) + 3 for _, spans in parts) > area.width + 1 and max(rank for rank, _ in parts):
        parts.remove(max(parts, key=lambda part: part[0]))
    area.write(1, 0, *[span for _, spans in parts for span in ((" · ", "faint"), *spans)][1:])

    lines = [*_verdict_lines(job, area.width - 4), *_note_lines(job, area.width - 8, _most_rows(area))]
    for y, line in enumerate(lines, 1):
        area.write(1, y, *line)
    return area.part(y=1 + len(lines))


def _state_parts(job: JobSnapshot, bar: int) -> Iterator[StatusPart]:
    diagnosis = job.diagnosis
    if job.loading is not None:
        yield 0, [(state_words(job), "accent bold"), " ", *progress_bar(job.loading, bar), f" {job.loading:.0%}"]
    else:
        cause = cause_title(diagnosis.cause) if diagnosis.cause and diagnosis.cause != diagnosis.state else ""
        style = {"failed": "critical bold", "stalled": "warning bold"}.get(diagnosis.state, "bold")
        yield 0, [(state_words(job) + (f": {cause}" if cause and diagnosis.state in ENDED else ""), style)]
    if job.scheduler:
        yield 3, [("Slurm ", "dim"), job.scheduler, f" ({job.reason})" if job.reason else ""]
    if job.facts.format:
        yield 8, [(job.facts.format, "dim")]


def _progress_parts(job: JobSnapshot, bar: int) -> Iterator[StatusPart]:
    facts = job.facts
    if facts.step is not None:
        spans: list[Span] = [(f"{facts.axis} ", "dim"), (progress_words(job), "bold")]
        if facts.progress is not None and job.loading is None:
            spans += [" ", *progress_bar(facts.progress, bar), f" {int(facts.progress * 100)}%"]
        yield 0, spans
    if facts.epoch is not None and facts.axis != "epoch":
        yield 7, [("epoch ", "dim"), number(facts.epoch), f"/{facts.total_epochs}" if facts.total_epochs else ""]


def _time_parts(job: JobSnapshot) -> Iterator[StatusPart]:
    state = job.diagnosis.state
    if job.step_time:
        yield 5, [duration(job.step_time), ("/step", "dim")]
    if job.eta and state == "running":
        yield 2, [("ETA ", "dim"), duration(job.eta)]
    if job.silent_minutes and state not in ENDED:
        style = "warning" if state == "stalled" else "dim"
        yield 1, [(f"silent for {rough_duration(60 * job.silent_minutes)}", style)]


def _further_parts(job: JobSnapshot) -> Iterator[StatusPart]:
    """What there is more to see of."""
    diagnosis = job.diagnosis
    if best := diagnosis.best:
        yield 6, [(f"best {best.metric} ", "dim"), number(best.value), (f" at {best.step:,}", "dim")]
    if len(diagnosis.attempts) > 1:
        yield 4, [f"{len(diagnosis.attempts)} attempts", (" (A)", "dim")]
    if len(diagnosis.ranks) > 1:
        yield 4, [f"{len(diagnosis.ranks):,} ranks", (" (R)", "dim")]


def _verdict_lines(job: JobSnapshot, width: int) -> list[list[Span]]:
    """What was checked, or why nothing could be. Trouble has the banner instead."""
    verdict = job.verdict
    if job.loading is not None or verdict.level not in ("ok", "unchecked") or not (job.series or job.provisional):
        return []
    is_ok = verdict.level == "ok"
    first, *rest = wrap(verdict.sentence, width, most=1 if is_ok else 2)
    mark, style = (job_mark(job), "dim") if is_ok else (("?", "warning bold"), "")
    return [[mark, " ", (first, style)], *(["  ", (line, style)] for line in rest)]


def _note_lines(job: JobSnapshot, width: int, most: int) -> list[list[Span]]:
    notes = list(dict.fromkeys([*job.notes, *job.facts.notes]))
    if len(notes) > most:
        notes[most - 1 :] = [f"{len(notes) - most + 1} more, which spiketail report lists"]
    lines: list[list[Span]] = []
    for index, note in enumerate(notes):
        room = most - len(lines) - (len(notes) - 1 - index)  # each later note needs a row
        for y, text in enumerate(wrap(note, width, most=room)):
            lines.append([("      " if y else "note: ", "warning"), (text, "dim")])
    return lines
