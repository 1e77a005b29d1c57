"""Which series matter most, and how a long name is cut down."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from ..monitor.snapshot import JobSnapshot
from ..series.names import CANONICAL, PHASE_SERIES, is_loss

LAYER = re.compile(r"(?:layers?|blocks?|\bh)[._/]?\d+|\.\d+(?=\.)", re.IGNORECASE)
_COUNTER = re.compile(r"(?:^|[\W_])(?:steps?|iters?|iterations?|batch|samples?|tokens?|epochs?|idx|size|seen)$", re.I)
_RATE = re.compile(r"per|/s(?:ec)?\b|time[ _]|[ _]time", re.IGNORECASE)
_WORD_END = re.compile(r"(?<=[-_./ ])(?<!\de-)(?!(?<=\d\.)\d)")  # not within 3e-4 or 0.1
_FILLER = re.compile(r"\bmodel\.|\btransformer\.|\.weight$|\.(?:log|out|txt)$")


def lead_name(job: JobSnapshot) -> str | None:
    """The loss, or the nearest thing to it."""
    for name in CANONICAL[:2]:
        if name in job.series or name in job.provisional:
            return name
    names = [*job.series, *job.provisional]
    return next(filter(is_loss, names), None) or min(names, key=_kind, default=None)


@lru_cache(maxsize=1 << 14)
def _kind(name: str) -> int:
    """Lower is of more interest."""
    if name in CANONICAL:
        return 0
    if name in PHASE_SERIES.values():
        return 5
    if _COUNTER.search(name) and not _RATE.search(name):
        return 3
    return 4 if LAYER.search(name) else 1 if is_loss(name) else 2


def varies(job: JobSnapshot, name: str) -> bool:
    summary = job.series.get(name)
    return summary is not None and (summary.min != summary.max or summary.nonfinite > 0)


def ranked_names(job: JobSnapshot, pinned: Sequence[str]) -> list[str]:
    """The lead, pinned series and those in trouble; then by kind, with constants last. Phases have their own panel."""
    names = dict.fromkeys([*job.series, *job.provisional])
    first = [lead_name(job), *pinned, *(alert.metric for alert in job.diagnosis.alerts if alert.open)]
    rest = sorted((name for name in names if _kind(name) < 5), key=lambda name: (not varies(job, name), _kind(name)))
    return list(dict.fromkeys([*(name for name in first if name and name in names), *rest]))


def worth_a_chart(job: JobSnapshot, name: str) -> bool:
    return varies(job, name) and _kind(name) < 3


def _shared(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))))


def distinct_parts(names: Sequence[str]) -> list[str]:
    """Each name without the whole words that all of them begin and end with, as the runs of a sweep do."""
    words = [_WORD_END.split(name) for name in names]
    head, tail = _shared(words), _shared([split[::-1] for split in words])
    parts = ("".join(split[head : len(split) - tail]).rstrip("-_. ") for split in words)
    return [part or name for part, name in zip(parts, names, strict=True)]


def shorten(name: str, width: int) -> str:
    """Drop what says least, and then cut from the middle, as long names differ at both ends. A layer's number stays."""
    if len(name) > width:
        name = _FILLER.sub("", name)
    if len(name) <= width or width < 5:
        return name
    if layer := LAYER.search(name):
        head = name[: layer.start()] + re.sub(r"\D+", "#", layer[0])
        if len(head) >= width:
            return "…" + head[1 - width :]
        name = head + name[layer.end() :]
        return name if len(name) <= width else name[: width - 1] + "…"
    head = (width - 1) // 2
    return f"{name[:head]}…{name[head + 1 - width :]}"
