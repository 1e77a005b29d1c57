"""An alert in plain words, with the rest of its incident and what the log shows around it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ...series import Facts
from ...series.roles import PHASE_SERIES, Role, Roles
from ..alert import RED_RANKS, Alert, Diagnosis, Explanation, When
from ..incidents import FORERUN
from ..state.checkpoints import Checkpoints
from ..state.outcome import ENDED
from .advice import WayBack, advise
from .coincidences import Surroundings
from .findings.phrases import as_sentence, counted

if TYPE_CHECKING:
    from ...series import Store

TOLD = 3  # other alerts that are told of, before it and after it
HARMS_WEIGHTS = frozenset(RED_RANKS) - {"crash"}
EARLY_SIGNS = frozenset({"grad_spike", "optimizer"})
_ABOUT_DATA = frozenset({"spike", "shift", "divergence", "nonfinite", "collapse"})  # a bad batch may be the cause


def explain(
    alert: Alert, diagnosis: Diagnosis, roles: Roles, checkpoints: Checkpoints, store: Store, facts: Facts, stride: int
) -> Explanation:
    """`stride` is the number of steps between reports."""
    members = [other for other in diagnosis.alerts if other.incident == alert.incident]
    place = next((index for index, other in enumerate(members) if other.id == alert.id), 0)
    earlier = members[:place] or _before_crash(alert, diagnosis, stride)
    later = [other for other in members[place + 1 :] if other.title != alert.title]
    earlier, later = _one_of_each(earlier), _one_of_each(later)
    # The trouble began with the incident's first red alert, whichever of its alerts is asked about.
    first = next((other for other in members[:place] if other.severity == "critical"), alert)
    around = Surroundings(first, store, facts, stride)
    is_about_training = first.kind in HARMS_WEIGHTS | EARLY_SIGNS
    boundaries = [*around.boundaries(diagnosis.events, checkpoints)] if is_about_training else []
    related = [
        *(other.metric or "" for other in (*earlier, *later)),
        roles.headline or "",
        *_usual_suspects(alert, roles),
    ]
    rollback = checkpoints.before(first, facts) if first.kind in HARMS_WEIGHTS | {"crash", "stall", "stuck"} else None
    way_back = WayBack(has_checkpoint=rollback is not None, has_saved=checkpoints.has_any(facts))
    # To resume from the last checkpoint, as a crash calls for, would be wrong if that is already damaged.
    damage = [other for other in members if other.is_red_now and other.kind in HARMS_WEIGHTS]
    advised = damage[-1] if alert.kind == "crash" and damage else alert
    stored = store.summaries()
    return Explanation(
        what=f"{as_sentence(alert.message, alert.metric)} {_outcome(alert, diagnosis, facts)}".rstrip(),
        before=tuple(_beside(other, alert) for other in earlier),
        followed=tuple(_beside(other, alert) for other in later),
        coincided=(*boundaries, *around.epochs(), *around.schedule()) if is_about_training else (),
        related=tuple(name for name in dict.fromkeys(related) if name in stored and name != alert.metric),
        rollback=rollback,
        skip_samples=around.samples() if first.kind in _ABOUT_DATA else None,
        advice=advise(advised, diagnosis, roles, way_back, bool(boundaries)),
    )


def _outcome(alert: Alert, diagnosis: Diagnosis, facts: Facts) -> str:
    """How long it lasted, and whether it recovered."""
    start, end = alert.start_step or 0, alert.end_step
    if alert.kind == "crash":
        return "" if alert.open else "It was launched again."
    if alert.kind in ("stall", "stuck", "deadline"):
        return ""
    if end is None:
        since = (facts.step or 0) - start
        if since <= 0 or alert.kind in ("plateau", "missing", "overfit"):  # their own words say that it goes on
            return ""
        never = "never recovered" if diagnosis.state in ENDED else "has not recovered"
        return f"It {never} in the {counted(since, alert.axis)} since."
    if _was_rolled_back(alert, diagnosis):
        return "The job was then restarted from before it."
    if any(attempt.last_step == end for attempt in diagnosis.attempts[:-1]):
        return "It lasted until the job was launched again."
    if end <= start:
        return "It is over."
    return f"It was over by {When(alert.axis, None).step(end)}, after {counted(end - start, alert.axis)}."


def _was_rolled_back(alert: Alert, diagnosis: Diagnosis) -> bool:
    restarts = (event for event in diagnosis.events if event.kind == "restart" and event.path == alert.path)
    following = next((event for event in restarts if event.line > (alert.line or 0)), None)
    if following is None or following.step is None:
        return False
    return following.step <= (alert.start_step or 0) and alert.kind in ("shift", "divergence", "decline")


def _before_crash(alert: Alert, diagnosis: Diagnosis, stride: int) -> list[Alert]:
    """Signs of trouble in training shortly before a crash, which are no part of its incident but may be its cause."""
    if alert.kind != "crash":
        return []
    return [
        other
        for other in diagnosis.alerts
        if other.kind in HARMS_WEIGHTS | EARLY_SIGNS
        and other.segment == alert.segment
        and 0 <= (alert.start_step or 0) - (other.start_step or 0) <= FORERUN * stride
    ][-TOLD:]


def _one_of_each(others: Iterable[Alert]) -> list[Alert]:
    """The first of each kind in each series, red ones before yellow ones where there are too many."""
    firsts: dict[str, Alert] = {}
    for other in others:
        firsts.setdefault(other.title, other)
    chosen = sorted(firsts.values(), key=lambda other: other.severity != "critical")[:TOLD]
    return [other for other in firsts.values() if other in chosen]


def _beside(other: Alert, alert: Alert) -> str:
    """Another alert, placed by how long before or after this one it began."""
    distance = (other.start_step or 0) - (alert.start_step or 0)
    if distance == 0:
        return f"At the same {alert.axis}, {other.gist}."
    return f"{counted(abs(distance), alert.axis)} {'later' if distance > 0 else 'earlier'}, {other.gist}."


def _usual_suspects(alert: Alert, roles: Roles) -> Sequence[str]:
    if alert.kind == "slowdown":
        return [*PHASE_SERIES.values()]
    return [*roles.watched_as(Role.ENTROPY, Role.KL, Role.LENGTH), "grad_norm", "loss_scale", "lr"]
