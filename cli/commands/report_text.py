"""The readable report: what a colleague would write after reading the log."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from ...detectors.alert import Alert, Explanation
from ...detectors.state.outcome import ENDED, Rollback
from ...monitor.snapshot import JobSnapshot
from ...series import Summary, Trace
from ...series.formatting import duration, number, printable
from ...series.roles import CANONICAL, PHASE_SERIES, is_loss
from ...series.sparkline import NONFINITE, sparkline

FEWEST_ROWS, MOST_ROWS = 4, 10  # of series
TOLD = 5  # incidents told in full
LISTED = 5  # further ones given a line each
TAIL = 5  # lines shown of a log that has no metrics

_MARKS = {"critical": ("✖", "X"), "warning": ("▲", "!"), "over": ("✔", "-")}
_STATES = {"waiting": "is waiting", "running": "is running", "stalled": "has stalled", "cancelled": "was cancelled"}
_COUNTED = {"overflow": "skipped step", "checkpoint": "checkpoint", "restart": "restart", "traceback": "traceback"}


def charted(job: JobSnapshot) -> list[str]:
    """The series that get a row: the canonical ones, those with an alert, then a few others, losses first."""
    alerted = {alert.metric for alert in job.diagnosis.alerts}
    names = [name for name in job.series if name not in PHASE_SERIES.values() and name != "epoch"]
    ranked = sorted(names, key=lambda name: (name not in CANONICAL, name not in alerted, not is_loss(name)))
    wanted = sum(name in CANONICAL or name in alerted for name in names)
    return ranked[: min(max(wanted, FEWEST_ROWS), MOST_ROWS)]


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
    verdict = [_standing(job), _health(job)]
    if job.diagnosis.rollback:
        verdict.append(f"Go back to {_checkpoint(job.diagnosis.rollback, exists)}.")
    paragraphs = [
        _wrap(" ".join(filter(None, verdict)), width),
        [*_table(job, traces, width, ascii_only)],
        *_incidents(job, explanations, exists, width, ascii_only),
        [line for text in _asides(job) for line in _wrap(text, width)],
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


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _standing(job: JobSnapshot) -> str:
    facts, state = job.facts, job.diagnosis.state
    quiet = f"has been quiet for {duration(job.silent_minutes * 60).removesuffix(' 0s')}"
    quiet = quiet if job.silent_minutes else "has gone quiet"
    text = f"{job.name} {quiet + ',' if state == 'idle' else _STATES.get(state, state)}"
    if facts.step is not None:
        text += f" at {facts.axis} {facts.step:,}" + (f" of {facts.total_steps:,}" if facts.total_steps else "")
    if job.eta and state == "running":
        text += f", with about {duration(job.eta)} to go"
    return text.removesuffix(",") + "."


def _health(job: JobSnapshot) -> str:
    if not job.series:
        return "" if job.diagnosis.state == "waiting" else "No training metrics were found in its log."
    alerts, state = job.diagnosis.alerts, job.diagnosis.state
    if serious := [alert for alert in alerts if alert.open and alert.severity == "critical" and alert.kind != "crash"]:
        first = serious[0]
        lead = "But it" if state == "finished" else "It"
        return f"{lead} {'was' if state in ENDED else 'has been'} in trouble from step {first.start_step or 0:,} on."
    warnings = sum(alert.open and alert.kind != "crash" for alert in alerts)
    over = sum(not alert.open for alert in alerts)
    if state == "failed":
        return "" if warnings or over else "Its metrics showed no trouble before that."
    if warnings:
        return f"Nothing urgent, but {_count(warnings, 'warning')} {'is' if warnings == 1 else 'are'} open."
    if over:
        return f"Nothing is wrong now, after {_count(over, 'earlier incident')}."
    return "Nothing looks wrong."


def _checkpoint(rollback: Rollback, exists: Mapping[str, bool | None]) -> str:
    text = f"the checkpoint at step {rollback.step:,}"
    if rollback.path is None:
        return text
    found = {True: ", which still exists", False: ", which is no longer there", None: ""}[exists.get(rollback.path)]
    return f"{text} ({rollback.path}{found})"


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


def _incidents(
    job: JobSnapshot,
    explanations: Mapping[str, Explanation],
    exists: Mapping[str, bool | None],
    width: int,
    ascii_only: bool,
) -> Iterator[list[str]]:
    """The worst in full and in the order of the run, then a line each for a few more."""
    alerts = job.diagnosis.alerts
    # Of those that are open the first matter most, as the rest tend to follow from them. Of the others, the last.
    by_age = [*(alert for alert in alerts if alert.open), *(alert for alert in alerts[::-1] if not alert.open)]
    ranked = sorted(by_age, key=lambda alert: (not alert.open, alert.severity != "critical", alert.kind != "crash"))
    # A warning that a red incident names as its forerunner needs no paragraph of its own.
    graver = [explanations[a.id] for a in ranked[:TOLD] if a.id in explanations and a.severity == "critical"]
    cited = {alert_id for explanation in graver for alert_id in explanation.forerunners}
    ranked = [alert for alert in ranked if alert.severity == "critical" or alert.id not in cited]
    told = {alert.id for alert in ranked[:TOLD] if alert.open or alert.severity == "critical"}
    listed = {alert.id for alert in [alert for alert in ranked if alert.id not in told][:LISTED]}
    said: set[str] = set()
    brief: list[str] = []
    for alert in alerts:
        explanation = explanations.get(alert.id) or Explanation(alert.message)
        mark = _MARKS[alert.severity if alert.open else "over"][ascii_only] + " "
        if alert.id in told:
            story = " ".join([explanation.what, *explanation.before, *explanation.coincided, *_where(job, alert)])
            # The same advice is given once.
            tips = [tip for tip in _tips(job, alert, explanation, exists) if tip not in said]
            said.update(tips)
            yield [*_wrap(story, width, mark), *(line for tip in tips for line in _wrap(tip, width, "  > "))]
        elif alert.id in listed:
            brief += _wrap(explanation.what, width, mark)
    if rest := len(ranked) - len(told) - len(listed):
        brief.append(f"  and {rest:,} more: see --json")
    yield brief


def _where(job: JobSnapshot, alert: Alert) -> list[str]:
    if alert.line is None:
        return []
    return [f"See line {alert.line}" + (f" of {alert.path}." if len(job.paths) > 1 else ".")]


def _tips(job: JobSnapshot, alert: Alert, explanation: Explanation, exists: Mapping[str, bool | None]) -> Sequence[str]:
    tips = [*explanation.advice]
    if explanation.rollback and not job.diagnosis.rollback and alert.kind != "crash":
        tips.append(f"Before it came {_checkpoint(explanation.rollback, exists)}.")
    if explanation.skip_samples:
        tips.append("To skip its data, leave out consumed samples {:,} to {:,}.".format(*explanation.skip_samples))
    return tips


def _asides(job: JobSnapshot) -> Iterator[str]:
    if job.timing:
        shares = sorted(job.timing.items(), key=lambda item: -item[1])
        yield "The latest step: " + ", ".join(f"{phase} {share:.{int(share < 1)}f}%" for phase, share in shares) + "."
    totals = {kind: sum(event.count for event in job.diagnosis.events if event.kind == kind) for kind in _COUNTED}
    if job.diagnosis.root:  # its tracebacks are the failure, told above
        totals["traceback"] = 0
    if counts := [_count(total, _COUNTED[kind]) for kind, total in totals.items() if total]:
        yield f"The log also shows {', '.join(counts)}."
    if job.diagnosis.state == "finished" and any(event.kind == "early_stop" for event in job.diagnosis.events):
        yield "It ended by early stopping."
    yield from (f"Note: {note}." for note in job.notes)
