"""Which of a job's series matter most."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import lru_cache

from ...monitor.snapshot import JobSnapshot
from ...series.roles import CANONICAL, PHASE_SERIES, is_loss
from .shorten import LAYER


class Kind(IntEnum):
    """In order of interest."""

    CANONICAL = auto()
    LOSS = auto()
    QUALITY = auto()
    OTHER = auto()
    THROUGHPUT = auto()
    MEMORY = auto()
    ECHO = auto()  # another series again, from a line that counts differently: `lr (step)`
    TIMER = auto()
    COUNTER = auto()
    LAYER = auto()
    PHASE = auto()


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_ECHO = re.compile(r" \((?:no step|steps?|epoch so far)\)$")
# The first that matches decides.
_KINDS = (
    (Kind.THROUGHPUT, re.compile(r"per.?sec|/s(?:ec)?\b|throughput|flops?|mfu|\b[twu]ps\b|_[twu]ps$", re.IGNORECASE)),
    (Kind.MEMORY, _words(r"mem(?:ory)?|[kmg]i?b|allocated|reserved")),
    (Kind.TIMER, _words(r"(?:run)?time|timing|eta|latency|forward|backward|fwd|bwd|comms|batch.(?:input|generator)")),
    (Kind.TIMER, re.compile(r"^%|^optimizer(?:-|$)|all.?(?:reduce|gather)|^data$", re.IGNORECASE)),
    (Kind.QUALITY, re.compile(r"accurac|perplexity|reward|entropy|precision|recall|bleu|rouge", re.IGNORECASE)),
    (Kind.QUALITY, _words(r"acc|ppl|bpb|score|kl|f1|m?ap|auc|m?iou|[wc]er|psnr|fid")),
    (Kind.COUNTER, _words(r"(?:steps?|iters?|iterations?|batch(?:es)?|samples?|tokens?|epochs?|idx|size|seen)$")),
)


@lru_cache(maxsize=1 << 14)
def _kind(name: str) -> Kind:
    if name in CANONICAL:
        return Kind.CANONICAL
    if name in PHASE_SERIES.values():
        return Kind.PHASE
    if LAYER.search(name):
        return Kind.LAYER
    if _ECHO.search(name):
        return Kind.ECHO
    if is_loss(name):
        return Kind.LOSS
    return next((kind for kind, pattern in _KINDS if pattern.search(name)), Kind.OTHER)


def lead_name(job: JobSnapshot) -> str | None:
    """The loss, or the nearest thing to it."""
    for name in CANONICAL[:2]:
        if name in job.series or name in job.provisional:
            return name
    names = [*job.series, *job.provisional]
    return next(filter(is_loss, names), None) or min(names, key=_kind, default=None)


def varies(job: JobSnapshot, name: str) -> bool:
    summary = job.series.get(name)
    return summary is not None and (summary.min != summary.max or summary.nonfinite > 0)


def ranked_names(job: JobSnapshot, pinned: Sequence[str]) -> list[str]:
    """The lead, pinned series and those in trouble; then by kind. Phases have their own panel."""

    def interest(name: str) -> tuple[bool, Kind]:
        # Constants come last, but a first evaluation is news although it has yet to vary.
        once = name in job.series and job.series[name].count == 1
        first_result = once and (name == "val_loss" or _kind(name) is Kind.QUALITY)
        return not (first_result or varies(job, name)), _kind(name)

    names = dict.fromkeys([*job.series, *job.provisional])
    first = [lead_name(job), *pinned, *(alert.metric for alert in job.diagnosis.alerts if alert.open)]
    rest = sorted((name for name in names if _kind(name) is not Kind.PHASE), key=interest)
    return list(dict.fromkeys([*(name for name in first if name and name in names), *rest]))


def worth_a_chart(job: JobSnapshot, name: str) -> bool:
    return varies(job, name) and _kind(name) <= Kind.MEMORY
