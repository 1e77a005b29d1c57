"""The one verdict on a run, which the report, the app and notifications all give. Green means checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...series import Facts
from ...series.roles import Role, Roles
from ..alert import Incident, Verdict
from ..finding import When
from ..state.outcome import ENDED, State
from .findings.phrases import counted, listed

ENOUGH = 9  # points that a series needs before a change in it can be told from its noise
NAMED = 4  # series in one sentence


def judge(
    state: State, incidents: Sequence[Incident], roles: Roles, counts: Mapping[str, int], facts: Facts
) -> Verdict:
    """`counts` are the numbers of points of the watched series."""
    red = [incident for incident in incidents if incident.open and incident.severity == "critical"]
    if red:
        return Verdict("critical", _trouble(red, roles.headline, state in ENDED))
    if state == "failed":
        return Verdict("critical", "It failed.")
    doubt = _doubt(state, roles, counts, facts)
    if yellow := [incident for incident in incidents if incident.open]:
        return Verdict("warning", " ".join(filter(None, [_warnings(yellow), doubt])))
    if state == "stalled":
        return Verdict("warning", "Its log has gone silent.")
    if doubt:
        return Verdict("unchecked", doubt)
    checked = listed([name for name in roles.watched if counts.get(name, 0) >= ENOUGH and _tells(name, roles)], NAMED)
    if incidents:
        return Verdict("ok", f"Nothing is wrong now in {checked}, after {counted(len(incidents), 'earlier incident')}.")
    return Verdict("ok", f"Nothing looks wrong in {checked}.")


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


def _tells(name: str, roles: Roles) -> bool:
    """Whether a series is checked for more than NaN."""
    return roles.of(name) is not Role.POLICY_LOSS


def _doubt(state: State, roles: Roles, counts: Mapping[str, int], facts: Facts) -> str:
    """Why the run cannot be called healthy although no alert is open, or nothing if it can."""
    headline = roles.headline
    if facts.unread:
        return (
            f"Its loss was not checked: lines such as line {facts.unread.line:,} seem to hold one, but were not read."
        )
    if not roles.roles:
        return "Nothing has been checked yet." if state == "waiting" else "No training metrics were found in its log."
    if headline is None:
        return "Nothing was checked: no series is a loss, a reward or a result. Name one with --headline."
    if not _tells(headline, roles):
        return f"Only NaN was looked for: there is no reward, and {headline} is a policy loss, which is noise."
    if (count := counts.get(headline, 0)) < ENOUGH:
        points = f"{headline} has only {counted(count, 'point')}"
        return f"Too short to judge: {points}." if state in ENDED else f"Too early to judge: {points} so far."
    return ""
