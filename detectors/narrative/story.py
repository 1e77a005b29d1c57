"""One incident in plain words, from what the log shows around it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...series import Facts
from ...series.formatting import number
from ...series.roles import PHASE_SERIES
from ..alert import Alert, Diagnosis, Explanation
from ..state.checkpoints import Checkpoints
from ..state.outcome import ENDED
from ..window import LARGEST
from . import advice
from .findings.metrics import Slowed
from .findings.phrases import as_sentence

if TYPE_CHECKING:
    from ...series import Store

LEAD = 100  # reports before an incident in which another counts as its forerunner
NEAR = 2  # reports within which something counts as coinciding
TRAINING = frozenset({"spike", "shift", "divergence", "nonfinite", "collapse", "scale_collapse"})
FORERUNNERS = TRAINING | {"grad_spike", "optimizer"}
_SAMPLES = re.compile(r"consumed.?(?:train.)?samples|samples.?(?:consumed|seen)|^time/sample$", re.IGNORECASE)


class Evidence:
    """The stored series around an alert, within its segment."""

    def __init__(self, alert: Alert, store: Store) -> None:
        self._store, self._segment = store, alert.segment
        self.names = store.summaries()
        self.start = alert.start_step or 0
        strides = np.diff(store.recent("loss" if "loss" in self.names else alert.metric or "", 16).steps)
        self.stride = int(np.median(strides).clip(1)) if len(strides) else 1  # steps between reports

    def around(self, name: str, start: int, stop: int) -> tuple[list[int], list[float]]:
        """The steps and values between two steps, or the last of each bucket where the points are gone."""
        if name not in self.names:
            return [], []
        trace = self._store.trace(name, start, stop, 4 * LEAD)
        keep = (trace.segments == self._segment) & (start <= trace.last_steps) & (trace.last_steps <= stop)
        keep &= np.abs(trace.last) < LARGEST
        return trace.last_steps[keep].tolist(), trace.last[keep].tolist()


def explain(alert: Alert, diagnosis: Diagnosis, checkpoints: Checkpoints, store: Store, facts: Facts) -> Explanation:
    evidence = Evidence(alert, store)
    about_training = alert.kind in FORERUNNERS
    earlier = _forerunners(alert, diagnosis, evidence) if about_training or alert.kind == "crash" else []
    boundaries = [*_boundaries(alert, diagnosis, checkpoints, evidence, facts)] if about_training else []
    schedule = [*_epochs(evidence), *_schedule(evidence, facts)] if about_training else []
    related = [*(other.metric for other in earlier), "loss", "grad_norm", "loss_scale", "lr"]
    if alert.kind == "slowdown":
        related = [*PHASE_SERIES.values()]
    return Explanation(
        what=_what(alert, diagnosis, facts),
        before=tuple(_lead(other, evidence.start) for other in earlier),
        forerunners=tuple(other.id for other in earlier),
        coincided=(*boundaries, *schedule),
        related=tuple(name for name in dict.fromkeys(related) if name in evidence.names and name != alert.metric),
        rollback=checkpoints.before(alert, facts) if alert.kind in TRAINING | {"crash", "stall"} else None,
        skip_samples=_samples(alert, evidence) if alert.kind in TRAINING - {"scale_collapse"} else None,
        advice=_advice(alert, diagnosis, bool(boundaries)),
    )


def _steps(count: int) -> str:
    return f"{count:,} step{'s' * (count != 1)}"


def _what(alert: Alert, diagnosis: Diagnosis, facts: Facts) -> str:
    opening = as_sentence(alert.message, alert.metric)
    start, end = alert.start_step or 0, alert.end_step
    if alert.kind in ("crash", "stall", "deadline"):
        return opening + (" It was launched again." if alert.kind == "crash" and not alert.open else "")
    if end is None:
        if (facts.step or 0) <= start:
            return opening
        never = "never recovered in the" if diagnosis.state in ENDED else "has not recovered in the"
        return f"{opening} It {never} {_steps((facts.step or 0) - start)} since."
    restarts = [event for event in diagnosis.events if event.kind == "restart" and event.path == alert.path]
    following = next((event for event in restarts if event.line > (alert.line or 0)), None)
    if following and following.step is not None and following.step <= start and alert.kind in ("shift", "divergence"):
        return f"{opening} The job was then restarted from before it."
    if end <= start:
        return f"{opening} It is over."
    return f"{opening} It was over by step {end:,}, after {_steps(end - start)}."


def _forerunners(alert: Alert, diagnosis: Diagnosis, evidence: Evidence) -> list[Alert]:
    """The latest incident in each other metric that began shortly before, or with it, and had not long been over."""
    latest: dict[str | None, Alert] = {}
    for other in diagnosis.alerts:
        if other.kind not in FORERUNNERS or other.metric == alert.metric or other.segment != alert.segment:
            continue
        lead = evidence.start - (other.start_step or 0)
        over = 0 if other.end_step is None else evidence.start - other.end_step
        if 0 <= lead <= LEAD * evidence.stride and over <= LEAD * evidence.stride // 4:
            latest["" if other.kind == "optimizer" else other.metric] = other
    # Of two that begin together, the graver tells of the lesser.
    lesser = FORERUNNERS - TRAINING if alert.kind in TRAINING else ()
    told = [other for other in latest.values() if other.start_step != alert.start_step or other.kind in lesser]
    return sorted(told, key=lambda other: other.start_step or 0)[:3]


def _lead(other: Alert, start: int) -> str:
    lead = start - (other.start_step or 0)
    return f"{_steps(lead)} earlier, {other.message}." if lead else f"At the same step, {other.gist}."


def _boundaries(
    alert: Alert, diagnosis: Diagnosis, checkpoints: Checkpoints, evidence: Evidence, facts: Facts
) -> Iterator[str]:
    start, near = evidence.start, NEAR * evidence.stride
    for event in reversed(diagnosis.events):
        if event.kind == "restart" and event.line <= (alert.line or 0):
            if event.step is not None and 0 <= start - event.step <= near:
                yield f"It began right after the restart at step {event.step:,}."
                return
            break
    saved, interval = checkpoints.before(alert, facts), checkpoints.interval(facts)
    # Where saves are about as frequent as reports, everything follows one.
    if saved and start - saved.step <= evidence.stride and (interval or near * 2) > near:
        yield f"It began right after the save at step {saved.step:,}."


def _epochs(evidence: Evidence) -> Iterator[str]:
    steps, epochs = evidence.around("epoch", evidence.start - 10 * evidence.stride, evidence.start)
    if len(epochs) < 2 or steps[-1] < evidence.start:
        return
    moves = np.diff(epochs)
    usual = float(np.median(moves))
    if usual > 0 and not usual / 5 < moves[-1] < usual * 5 and abs(moves[-1]) > 0.011:
        yield f"The epoch counter jumped there, from {number(epochs[-2])} to {number(epochs[-1])}."
    elif usual < 0.25 and int(epochs[-1]) > int(epochs[max(-len(epochs), -1 - NEAR)]):
        yield f"A new epoch had just begun (epoch {number(epochs[-1])})."


def _schedule(evidence: Evidence, facts: Facts) -> Iterator[str]:
    start, near = evidence.start, max(NEAR * evidence.stride, evidence.start // 10)
    steps, rates = evidence.around("lr", start - 2 * near, start + near)
    peak = facts.warmup_steps
    if rates:
        top, whole = max(rates), evidence.names["lr"]
        if peak is None and top == whole.max and rates[0] < top * 0.95 and steps[rates.index(top)] < whole.last[0]:
            peak = steps[rates.index(top)]
        lately = [rate for step, rate in zip(steps, rates, strict=True) if step <= start][-1 - NEAR :]
        if len(lately) > 1 and lately[-1] > 2 * min(lately) > 0 and start > 10 * evidence.stride:
            yield f"The learning rate had just jumped from {number(min(lately))} to {number(lately[-1])}."
            return
    if peak and abs(start - peak) <= near:
        yield f"Warm-up ended close by, at step {peak:,}."


def _samples(alert: Alert, evidence: Evidence) -> tuple[int, int] | None:
    """The samples consumed from the last good report to the one that raised the alert."""
    name = next(filter(_SAMPLES.search, evidence.names), "")
    _, before = evidence.around(name, evidence.start - LEAD * evidence.stride, evidence.start - 1)
    _, during = evidence.around(name, evidence.start, alert.raised_step or evidence.start)
    return (int(before[-1]), int(during[-1])) if before and during and before[-1] < during[-1] else None


def _advice(alert: Alert, diagnosis: Diagnosis, at_a_boundary: bool) -> tuple[str, ...]:
    if alert.kind == "crash":
        return advice.BY_CAUSE.get(diagnosis.cause or "", ()) if alert.open else ()
    if not alert.open:
        return (advice.RECOVERED,) if alert.kind == "spike" and alert.severity == "critical" else ()
    slow_phase = alert.finding.phase if isinstance(alert.finding, Slowed) else None
    particular = [text for phase, text in advice.SLOW_PHASE.items() if phase == slow_phase]
    if at_a_boundary and alert.kind in TRAINING:
        particular.append(advice.BAD_RESUME)
    still_open = {other.kind for other in diagnosis.alerts if other.open and other.severity == "critical"}
    if alert.kind == "collapse" and "nonfinite" in still_open:
        return (advice.DEAD_GRADIENTS,)
    if alert.kind in FORERUNNERS - TRAINING and still_open & TRAINING:
        return ()  # what it warned of has happened
    kind = "divergence" if alert.kind == "spike" and still_open & {"nonfinite", "collapse"} else alert.kind
    return (*particular, *advice.BY_KIND.get(kind, ()))[:2]
