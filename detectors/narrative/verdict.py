"""The one verdict on a run, which the report, the app and notifications all give. Green means checked."""

from __future__ import annotations

from collections.abc import Sequence

from ...series.roles import Role
from ..alert import Incident, Verdict, When
from ..base import Now
from ..state.outcome import ENDED, Attempt
from .findings.phrases import counted, listed

ENOUGH = 9  # points that a series needs before a change in it can be told from its noise
NAMED = 4  # series in one sentence


def judge(now: Now, incidents: Sequence[Incident]) -> Verdict:
    """What is wrong, if anything is; else why that is not known; else what was checked."""
    state, roles = now.ending.state, now.roles
    if red := [incident for incident in incidents if incident.gravest.is_red_now]:
        return Verdict("critical", _trouble(red, roles.headline, state in ENDED))
    yellow, doubt = [incident for incident in incidents if incident.open], _doubt(now)
    if state == "failed":  # it was preempted, or its crash is muted
        return Verdict("critical", f"What went wrong: {(now.ending.cause or 'it failed').replace('_', ' ')}.")
    if yellow:
        return Verdict("warning", f"{_warnings(yellow)} {doubt}".rstrip())
    if state == "stalled":
        return Verdict("warning", "It is making no progress.")
    if now.ending.attempts and now.ending.attempts[-1].culprit:
        return Verdict("warning", "One of its ranks has fallen behind the others, and may have hung.")
    if error := now.ending.last_error:
        return Verdict("warning", f"It went quiet after an error at line {error.line:,}.")
    if doubt:
        return Verdict("unchecked", doubt)
    checked = [name for name in roles.watched if _was_checked(now, name)]
    if not checked:
        return Verdict("unchecked", f"Too little was checked: in {roles.headline}, only a NaN would be noticed.")
    names = listed(checked, NAMED)
    unmatched = f" No series fits the headline {roles.unmatched}." if roles.unmatched else ""
    if incidents:
        earlier = counted(len(incidents), "earlier incident")
        return Verdict("ok", f"Nothing is wrong now in {names}, after {earlier}.{unmatched}")
    return Verdict("ok", f"Nothing looks wrong in {names}.{unmatched}")


def is_starting_again(attempts: Sequence[Attempt]) -> bool:
    """Whether the run has been launched anew, and has yet to take a step."""
    return len(attempts) > 1 and attempts[-1].first_step is None


def _trouble(red: Sequence[Incident], headline: str | None, has_ended: bool) -> str:
    """The red alerts of the open incidents, those on the headline first."""
    alerts = [alert for incident in red for alert in incident.alerts if alert.severity == "critical"]
    first = alerts[0]
    titles = dict.fromkeys(alert.title for alert in sorted(alerts, key=lambda alert: alert.metric != headline))
    when = When(first.axis, first.start_step).start("at" if first.kind == "crash" else "from")
    return f"{'What went wrong' if has_ended else 'In trouble'}: {listed([*titles], NAMED)}{when}."


def _warnings(yellow: Sequence[Incident]) -> str:
    titles = listed(list(dict.fromkeys(incident.gravest.title for incident in yellow)), NAMED)
    return (
        f"Nothing urgent, but {counted(len(yellow), 'warning')} {'is' if len(yellow) == 1 else 'are'} open: {titles}."
    )


def _count(now: Now, name: str) -> int:
    return now.tallies[name].count if name in now.tallies else 0


def _was_checked(now: Now, name: str) -> bool:
    """Whether a series was checked for more than NaN. An entropy or a loss term is judged by ratios, above zero."""
    role = now.roles.of(name)
    if _count(now, name) < ENOUGH or role is Role.POLICY_LOSS:
        return False
    if role is Role.ENTROPY:
        return now.tallies[name].lowest >= 0
    return role is not Role.TERM or now.tallies[name].highest > 0


def _doubt(now: Now) -> str:
    """Why the run cannot be called healthy although no alert is open, or nothing if it can."""
    state, roles, headline = now.ending.state, now.roles, now.roles.headline
    if unread := now.facts.unread:
        fault = "are not UTF-8 text" if "\ufffd" in unread.text else "were not read"
        return f"Its loss was not checked: lines such as line {unread.line:,} seem to hold one, but {fault}."
    if not roles.roles:
        return "Nothing has been checked yet." if state == "waiting" else "No training metrics were found in its log."
    if is_starting_again(now.ending.attempts):
        return "Its latest launch has reported no step to check."
    if headline is None:
        return "Nothing was checked: no series is a loss, a reward or a result. Name one with --headline."
    if roles.of(headline) is Role.POLICY_LOSS:
        return f"Too little was checked: no reward was found, and {headline} is a policy loss, which is noise."
    if _count(now, headline) < ENOUGH:
        return _too_few(now, headline)
    tally = now.tallies[headline]
    return f"Not judged: {headline} has had the same value in every report." if tally.lowest == tally.highest else ""


def _too_few(now: Now, headline: str) -> str:
    # These are on screen, but may yet change, and so have been checked only for NaN.
    unsettled = sum(len(batch.series.get(headline, ())) for batch in now.provisional)
    count = _count(now, headline) + unsettled
    if count >= ENOUGH:
        return f"Not judged yet: the latest points of {headline} may still change."
    points = f"{headline} has only {counted(count, 'point')}" if count else f"{headline} has had no value"
    return f"Too short to judge: {points}." if now.ending.state in ENDED else f"Too early to judge: {points} so far."
