"""The readable report: what a colleague would write after reading the log."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping

from ...detectors.alert import Explanation, Incident
from ...detectors.narrative.findings.phrases import counted
from ...detectors.state.outcome import Attempt, Culprit, Rollback
from ...monitor.leaderboard import setting_text
from ...monitor.snapshot import JobSnapshot
from ...series import Summary, Trace
from ...series.formatting import duration, number, printable
from ...series.roles import CANONICAL, PHASE_SERIES, Role, ranked
from ...series.sparkline import NONFINITE, sparkline

FEWEST_ROWS, MOST_ROWS = 4, 10  # of series
TOLD = 5  # incidents told in full
LISTED = 5  # further ones given a line each
ATTEMPTS = 6  # the latest that get a line each
SETTINGS = 6
TAIL = 5  # lines shown of a log that has no metrics

_MARKS = {"critical": ("✖", "X"), "warning": ("▲", "!"), "over": ("✔", "-")}
_STATES = {"waiting": "is waiting", "running": "is running", "stalled": "has stalled", "cancelled": "was cancelled"}
_COUNTED = {"overflow": "skipped step", "checkpoint": "checkpoint", "restart": "restart", "traceback": "traceback"}
_MAIN_ROLES = (Role.LOSS, Role.REWARD, Role.VAL_LOSS, Role.RESULT, Role.ENTROPY, Role.KL, Role.LENGTH)
# The settings that people first ask about, by the last part of their names.
_MAIN_SETTINGS = [
    re.compile(rf"(?:^|[./])(?:{pattern})$", re.IGNORECASE)
    for pattern in (
        r"model|model.name(?:.or.path)?|arch|env(?:.id)?",
        r"lr|learning.rate|(?:base|max|peak).lr",
        r"(?:global.|train.|per.device.train.)?batch.?size|bs",
        r"optim(?:izer)?",
        r"weight.decay|wd",
        r"warmup.(?:steps|ratio|iters)|lr.warmup.iters",
        r"seq(?:uence)?.len(?:gth)?",
        r"seed",
    )
]


def charted(job: JobSnapshot) -> list[str]:
    """The series that get a row, in the app's order: the main ones and those with an alert, or at least a few."""
    alerted = [alert.metric for alert in job.diagnosis.alerts]
    red = [alert.metric for alert in job.diagnosis.alerts if alert.is_red_now]
    names = [name for name in ranked(job.roles, job.series, red) if name != "epoch"]
    main = {*CANONICAL, *alerted, *job.roles.watched_as(*_MAIN_ROLES)}
    return [name for place, name in enumerate(names) if place < FEWEST_ROWS or name in main][:MOST_ROWS]


def render(
    job: JobSnapshot,
    explanations: Mapping[str, Explanation],
    traces: Mapping[str, Trace],
    *,
    width: int = 100,
    ascii_only: bool = False,
    checkpoints: Mapping[str, bool | None] | None = None,
) -> str:
    """`explanations` are by alert id, `traces` by series, and `checkpoints` says which rollback paths exist."""
    exists = checkpoints or {}
    diagnosis, opening = job.diagnosis, [_standing(job), job.verdict.sentence]
    if diagnosis.culprit and diagnosis.state in ("failed", "stalled"):
        opening.append(f"The first to fail was {_who(diagnosis.culprit)}.")
    if diagnosis.rollback:
        opening.append(f"Go back to {_checkpoint(diagnosis.rollback, exists)}.")
    paragraphs = [
        _wrap(" ".join(opening), width),
        [*_table(job, traces, width, ascii_only)],
        *_incidents(job, explanations, exists, width, ascii_only),
        [*_attempts(job, width)],
        [line for text in _asides(job) for line in _wrap(text, width)],
        [*_unread(job, width)],
        [] if job.series else [f"  | {line}"[:width] for line in job.tail[-TAIL:]],
    ]
    text = "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)
    return text.encode("ascii", "replace").decode() if ascii_only else text


def _wrap(text: str, width: int, first: str = "") -> list[str]:
    """Paths are never broken, so that they can be copied."""
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


# The opening paragraph


def _standing(job: JobSnapshot) -> str:
    facts, diagnosis = job.facts, job.diagnosis
    state = _STATES.get(diagnosis.state, diagnosis.state)
    if diagnosis.state == "idle":
        silence = duration(job.silent_minutes * 60).removesuffix(" 0s")
        state = f"has been quiet for {silence}," if job.silent_minutes else "has gone quiet,"
    elif not diagnosis.certain:
        state = f"probably {state}"
    text = f"{job.name} {state}"
    if facts.step is not None:
        text += f" at {facts.axis} {facts.step:,}" + (f" of {facts.total_steps:,}" if facts.total_steps else "")
    if diagnosis.state == "waiting" and job.reason:
        text += f" ({job.reason})"
    if diagnosis.state == "waiting" and job.expected_start:
        text += f", and is expected to start {job.expected_start:%a %H:%M}"
    if job.eta and diagnosis.state == "running":
        text += f", with about {duration(job.eta)} to go"
    if diagnosis.state == "cancelled" and diagnosis.cause not in (None, "cancelled"):
        text += f" ({_spaced(diagnosis.cause)})"
    return text.removesuffix(",") + "."


def _spaced(cause: str | None) -> str:
    return (cause or "").replace("_", " ")


def _who(culprit: Culprit) -> str:
    rank = "" if culprit.rank is None else f"rank {culprit.rank}"
    return " on ".join(filter(None, [rank, culprit.host]))


def _checkpoint(rollback: Rollback, exists: Mapping[str, bool | None]) -> str:
    text = f"the checkpoint at step {rollback.step:,}"
    if rollback.path is None:
        return text
    found = {True: ", which still exists", False: ", which is no longer there", None: ""}[exists.get(rollback.path)]
    return f"{text} ({rollback.path}{found})"


# The series


def _table(job: JobSnapshot, traces: Mapping[str, Trace], width: int, ascii_only: bool) -> Iterator[str]:
    names = [name for name in traces if name in job.series]
    labels = [name if len(name) <= 28 else f"{name[:15]}...{name[-10:]}" for name in map(printable, names)]
    label_width = max(map(len, labels), default=0)
    lines = [sparkline(traces[name], max(10, min(40, width - label_width - 52)), ascii_only) for name in names]
    for name, label, line in zip(names, labels, lines, strict=True):
        yield f"  {label:<{label_width}}  {line:<{max(map(len, lines))}}  {_figures(name, job.series[name])}"
    if any(NONFINITE in line for line in lines):
        yield f"  ({NONFINITE} marks NaN or infinity)"
    if others := sum(name not in traces and name not in PHASE_SERIES.values() for name in job.series):
        yield f"  and {others:,} more series"


def _figures(name: str, summary: Summary) -> str:
    show = duration if name == "step_time" else number
    first, last = summary.first[1], summary.last[1]
    if summary.count == 1 or (summary.min == summary.max and not summary.nonfinite):
        return show(last)
    extremes = {"low": summary.min, "high": summary.max}
    others = [f"{word} {show(value)}" for word, value in extremes.items() if value not in (None, first, last)]
    return f"{show(first)} to {show(last)}" + (f" ({', '.join(others)})" if others else "")


# The incidents


def _by_urgency(job: JobSnapshot) -> list[Incident]:
    """Of those that are open the first matter most, as the rest tend to follow from them. Of the others, the last."""
    incidents = job.diagnosis.incidents
    by_age = [incident for incident in incidents if incident.open]
    by_age += [incident for incident in reversed(incidents) if not incident.open]
    return sorted(by_age, key=lambda incident: (not incident.open, incident.severity != "critical"))


def _incidents(
    job: JobSnapshot,
    explanations: Mapping[str, Explanation],
    exists: Mapping[str, bool | None],
    width: int,
    ascii_only: bool,
) -> Iterator[list[str]]:
    """A paragraph each for the worst, in the order of the run, then a line each for a few more."""
    urgent = _by_urgency(job)
    told = {incident.id for incident in urgent[:TOLD] if incident.open or incident.severity == "critical"}
    listed = {*[incident.id for incident in urgent if incident.id not in told][:LISTED]}
    advised: set[str] = set()
    brief: list[str] = []
    for incident in job.diagnosis.incidents:
        alert = incident.leader(job.diagnosis.headline)
        explanation = explanations.get(alert.id) or Explanation(alert.message)
        mark = _MARKS[incident.severity if incident.open else "over"][ascii_only] + " "
        if incident.id in told:
            sentences = [explanation.what, *explanation.before, *explanation.followed, *explanation.coincided]
            if alert.line is not None:
                sentences.append(f"See line {alert.line}" + (f" of {alert.path}." if len(job.paths) > 1 else "."))
            tips = [tip for tip in _tips(job, incident, explanation, exists) if tip not in advised]
            advised.update(tips)  # the same advice is given once
            yield _wrap(" ".join(sentences), width, mark) + [line for tip in tips for line in _wrap(tip, width, "  > ")]
        elif incident.id in listed:
            brief += _wrap(explanation.what, width, mark)
    if rest := len(urgent) - len(told) - len(listed):
        brief.append(f"  and {rest:,} more: see --json")
    yield brief


def _tips(job: JobSnapshot, incident: Incident, told: Explanation, exists: Mapping[str, bool | None]) -> Iterator[str]:
    yield from told.advice
    if told.rollback and not job.diagnosis.rollback and incident.gravest.kind != "crash":
        yield f"Before it came {_checkpoint(told.rollback, exists)}."
    if told.skip_samples:
        yield "To skip its data, leave out consumed samples {:,} to {:,}.".format(*told.skip_samples)


# The rest


def _attempts(job: JobSnapshot, width: int) -> Iterator[str]:
    attempts, time = job.diagnosis.attempts, job.time
    if len(attempts) < 2:
        return
    yield f"It was launched {len(attempts):,} times" + (f". The last {ATTEMPTS}:" if len(attempts) > ATTEMPTS else ":")
    for place, attempt in list(enumerate(attempts, 1))[-ATTEMPTS:]:
        yield from _wrap(_attempt(attempt, job.facts.axis), width, f"  {place}. ")
    if time.goodput is not None:
        spent = {"kept": time.kept, "redone": time.redone, "queued": time.queued, "other": time.other}
        shares = ", ".join(f"{duration(seconds)} {use}" for use, seconds in spent.items() if seconds)
        yield f"Goodput {time.goodput:.0%}: {shares}."
    if job.exclude:
        failures = ", ".join(f"{host} failed {count} times" for host, count in job.exclude.items())
        yield from _wrap(f"{failures}: --exclude={','.join(job.exclude)}", width)


def _attempt(attempt: Attempt, axis: str) -> str:
    parts = [f"job {attempt.slurm_id}"] if attempt.slurm_id else []
    if attempt.start:
        parts.append(f"began {attempt.start:%Y-%m-%d %H:%M}")
    has_stepped = attempt.first_step is not None and attempt.last_step is not None
    parts.append(f"{axis} {attempt.first_step:,} to {attempt.last_step:,}" if has_stepped else "no steps")
    reasons = [
        _spaced(attempt.cause) if attempt.cause != attempt.state else "",
        attempt.culprit and _who(attempt.culprit),
    ]
    reason = ", ".join(filter(None, reasons))
    parts.append(attempt.state + (f" ({reason})" if reason else ""))
    if attempt.steps_redone:
        parts.append(f"{counted(attempt.steps_redone, axis)} redone")
    return ", ".join(parts)


def _asides(job: JobSnapshot) -> Iterator[str]:
    diagnosis = job.diagnosis
    if (best := diagnosis.best) and best.metric in job.series and job.series[best.metric].count > 1:
        saved = f", saved as {best.checkpoint}" if best.checkpoint else ""
        yield f"Best {best.metric}: {number(best.value)} at {job.facts.axis} {best.step:,}{saved}."
    found = (next(filter(pattern.search, job.settings), None) for pattern in _MAIN_SETTINGS)
    if names := [name for name in found if name][:SETTINGS]:
        yield "Settings: " + ", ".join(f"{name}={setting_text(job.settings[name])[:60]}" for name in names) + "."
    if job.timing:
        shares = sorted(job.timing.items(), key=lambda item: -item[1])
        yield "The latest step: " + ", ".join(f"{phase} {share:.{int(share < 1)}f}%" for phase, share in shares) + "."
    totals = {kind: sum(event.count for event in diagnosis.events if event.kind == kind) for kind in _COUNTED}
    if diagnosis.root:  # its tracebacks are the failure, told above
        totals["traceback"] = 0
    if counts := [counted(total, _COUNTED[kind]) for kind, total in totals.items() if total]:
        yield f"The log also shows {', '.join(counts)}."
    if diagnosis.state == "finished" and any(event.kind == "early_stop" for event in diagnosis.events):
        yield "It ended by early stopping."
    yield from (f"Note: {note}." for note in job.notes)


def _unread(job: JobSnapshot, width: int) -> Iterator[str]:
    if unread := job.facts.unread:
        yield f"Line {unread.line:,} was not read:"
        yield f"  | {unread.text}"[:width]
        yield "A rule like this, in your settings file, would read it:"
        yield from (f"  {line}" for line in unread.rule.splitlines())
