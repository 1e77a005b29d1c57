"""Runs side by side: which settings differ, in what order the runs stand, and which pass a filter.

The table of jobs and `spiketail report` share this, so that they rank runs alike.
"""

from __future__ import annotations

import difflib
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Literal

from msgspec import Struct

from ..series import InputError, Setting
from ..series.patterns import lazy_regex
from .snapshot import JobSnapshot


class Standing(IntEnum):
    """How a run stands, worst first."""

    CRITICAL = 0
    WARNING = 1
    LOADING = 2
    UNCHECKED = 3  # it runs or has finished, but nothing in it could be judged
    RUNNING = 4
    QUIET = 5
    CANCELLED = 6
    FINISHED = 7


def standing(job: JobSnapshot) -> Standing:
    """A run is RUNNING or FINISHED, which are shown in green, only if its verdict is "ok"."""
    level, state = job.verdict.level, job.diagnosis.state
    if level in ("critical", "warning"):
        return Standing.CRITICAL if level == "critical" else Standing.WARNING
    if job.loading is not None:
        return Standing.LOADING
    if state not in ("running", "finished"):
        return Standing.CANCELLED if state == "cancelled" else Standing.QUIET
    if level != "ok":
        return Standing.UNCHECKED
    return Standing.RUNNING if state == "running" else Standing.FINISHED


class Column(Struct, frozen=True):
    """Something that runs can be sorted or filtered by."""

    name: str
    source: Literal["setting", "run", "best", "latest", "peak"]  # the last three are values of a series
    good: int = 0  # 1 if higher is better, -1 if lower is, and 0 if neither

    @property
    def title(self) -> str:
        return f"{self.source} {self.name}" if self.source in ("best", "peak") else self.name

    def value(self, job: JobSnapshot) -> Setting:
        """None if the run has none."""
        if self.source == "setting":
            return job.settings.get(self.name)
        if self.source == "run":
            return _RUN_FIELDS[self.name](job)
        if (summary := job.series.get(self.name)) is None:
            return None
        if self.source != "best":
            return summary.max if self.source == "peak" else summary.last[1]
        best = job.diagnosis.best
        if best and best.metric == self.name:
            return best.value
        return summary.max if self.good > 0 else summary.min


_RUN_FIELDS: dict[str, Callable[[JobSnapshot], Setting]] = {
    "name": lambda job: job.name,
    "state": lambda job: job.diagnosis.state,
    "step": lambda job: job.facts.step,
    "progress": lambda job: job.facts.progress,
    "eta": lambda job: job.eta,
}


def commonest(names: Iterable[str | None]) -> str | None:
    """The name that most runs give. Of equals, the first."""
    return next((name for name, _ in Counter(filter(None, names)).most_common(1)), None)


def good_direction(jobs: Iterable[JobSnapshot], metric: str) -> int:
    return next((good for job in jobs if (good := job.roles.good(metric))), 0)


def metric_column(jobs: Sequence[JobSnapshot], metric: str) -> Column:
    """A series' best value, or its latest if neither direction is better."""
    if metric == "lr":  # every schedule ends near zero
        return Column(metric, "peak")
    good = good_direction(jobs, metric)
    return Column(metric, "best" if good else "latest", good)


def best_column(jobs: Sequence[JobSnapshot]) -> Column | None:
    """What to rank a sweep by: its validation result, else its validation loss, else its reward."""
    metric = commonest(job.roles.best_metric for job in jobs)
    return metric_column(jobs, metric) if metric else None


# Order


def worst_first(jobs: Sequence[JobSnapshot]) -> list[JobSnapshot]:
    """By standing. Runs that finished well are then in order of merit, and the rest keep their order."""
    best = best_column(jobs)
    places = {id(job): place for place, job in enumerate(sorted_by(jobs, best))} if best else {}

    def key(job: JobSnapshot) -> tuple[int, int]:
        level = standing(job)
        return level, places.get(id(job), 0) if level is Standing.FINISHED else 0

    return sorted(jobs, key=key)


def sorted_by(jobs: Sequence[JobSnapshot], column: Column, reverse: bool = False) -> list[JobSnapshot]:
    """Best first, or lowest first where no direction is better. Runs with no value, or NaN, always come last."""
    keys = [_sort_key(column.value(job)) for job in jobs]
    known = [(key, job) for key, job in zip(keys, jobs, strict=True) if key is not None]
    known.sort(key=operator.itemgetter(0), reverse=(column.good > 0) != reverse)
    return [job for _, job in known] + [job for key, job in zip(keys, jobs, strict=True) if key is None]


def _sort_key(value: Setting) -> tuple[float, list[str]] | None:
    """Numbers, and then texts. Digits within a text count as numbers, so that run2 comes before run10."""
    if isinstance(value, str):
        return math.inf, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", value.lower())]
    return None if value is None or math.isnan(value) else (value, [])


# Settings

# These differ between any two launches, and say nothing about the experiment.
_INCIDENTAL = lazy_regex(
    r"(?<![a-z])(?:dir|folder|port|addr|host(?:name)?|pid|u?uid|id|date|timestamp|url|output|save|load|resume"
    r"|(?:run|job|exp|experiment)[_. -]?name|(?:local|global|node)[_. -]?rank|log[_. -]?(?:file|path))$"
    r"|^(?:name|rank)$",
    re.IGNORECASE,
)
_LONG_VALUE = 12  # characters; longer ones are mostly paths


def differing_settings(jobs: Sequence[JobSnapshot]) -> list[str]:
    """The settings that a sweep varies: in the runs' own order, with patchy or long ones and seeds last.

    Left out are output folders, ports and the like, a second name for the same values, and whatever fewer than half
    of the runs give.
    """
    names = dict.fromkeys(name for job in jobs for name in job.settings)
    columns: dict[tuple[str | None, ...], str] = {}
    for name in names:
        values = {job.settings[name] for job in jobs if name in job.settings}
        if len(values) > 1 and not _INCIDENTAL.search(name):
            texts = tuple(setting_text(job.settings[name]) if name in job.settings else None for job in jobs)
            # The texts are compared too, as a NaN differs even from itself.
            if len(set(texts) - {None}) > 1 and 2 * texts.count(None) <= len(jobs):
                columns[texts] = min(columns.get(texts, name), name, key=len)

    def place(texts: tuple[str | None, ...]) -> tuple[int, bool, bool]:
        return texts.count(None), max(len(text or "") for text in texts) > _LONG_VALUE, "seed" in columns[texts].lower()

    return [columns[texts] for texts in sorted(columns, key=place)]


def short_titles(names: Sequence[str], width: int) -> list[str]:
    """For settings in narrow columns: the last part of each name or its initials, as long as they tell them apart."""
    titles = list(names)
    for short_form in (_last_part, _initials):
        shorter = [title if len(title) <= width else short_form(title) or title for title in titles]
        titles = [new if shorter.count(new) == 1 else old for old, new in zip(titles, shorter, strict=True)]
    return titles


def _last_part(name: str) -> str:
    return re.split(r"[./]", name.lower())[-1]


def _initials(name: str) -> str:
    """Empty for a name of one word."""
    words = re.findall(r"[a-z0-9]+", _last_part(name))
    return "".join(word[0] for word in words) if len(words) > 1 else ""


def setting_text(value: Setting) -> str:
    """A setting as its owner would write it: 3e-4, 0.01, 32, true."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value
    if 0 < abs(value) < 1e-3:
        mantissa, exponent = f"{value:.9e}".split("e")
        return f"{float(mantissa):.10g}e{int(exponent)}"
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e16 else f"{value:.10g}"


# Names and filters as users type them


def find_column(jobs: Sequence[JobSnapshot], text: str) -> Column:
    """The setting, series or field that a user means. `lr` finds `optim.lr` and `learning_rate`.

    A series stands for its best value, unless it is written as `last.NAME`.
    """
    wanted = text.strip().lower()
    if wanted == "best" and (best := best_column(jobs)):
        return best
    if wanted in _RUN_FIELDS:
        return Column(wanted, "run")
    settings = list(dict.fromkeys(name for job in jobs for name in job.settings))
    metrics = list(dict.fromkeys(name for job in jobs for name in job.series))
    if wanted.startswith("last.") and (metric := _find(wanted.removeprefix("last."), metrics)):
        return Column(metric, "latest", good_direction(jobs, metric))
    metric, setting = _find(wanted, metrics), _find(wanted, settings)
    # `loss` means the series even if a setting names the loss function, but `lr` means the rate that was set.
    if metric and (good_direction(jobs, metric) or not setting):
        return metric_column(jobs, metric)
    if setting:
        return Column(setting, "setting")
    names = [*metrics, *settings, *_RUN_FIELDS]
    containing = [name for name in names if wanted in name.lower()]
    nearest = containing[:4] or difflib.get_close_matches(wanted, names, n=4, cutoff=0.3)
    raise InputError(f"no metric or setting is called {text!r}; the nearest are {', '.join(nearest or names[:4])}")


def _find(wanted: str, names: Sequence[str]) -> str | None:
    """By the whole name, else its last part, else that part's initials, provided that only one name fits."""
    for short_form in (str.lower, _last_part, _initials):
        fitting = [name for name in names if short_form(name) == wanted]
        if fitting:
            return fitting[0] if len(fitting) == 1 or short_form is str.lower else None
    return None


_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_SIGN = "|".join(_COMPARISONS)


def filtered(jobs: Sequence[JobSnapshot], query: str) -> list[JobSnapshot]:
    """The runs that pass every term. A term is a condition, such as `lr<0.01`, or a part of the name or the state."""
    passing = list(jobs)
    for term in re.sub(rf"\s*({_SIGN})\s*", r"\1", query.lower()).split():
        named = [job for job in passing if term in _description(job)]
        condition = re.fullmatch(rf"(.+?)({_SIGN})(.*)", term)
        if not condition:
            passing = named
        elif any(term in job.name.lower() for job in jobs) and not any(job.settings for job in jobs):
            passing = named  # a sweep's folders are often called lr=0.1,seed=2
        elif condition[3]:  # or it is still being typed
            column = find_column(jobs, condition[1])
            passing = [job for job in passing if _passes(column.value(job), condition[2], condition[3])]
    return passing


def _description(job: JobSnapshot) -> str:
    return f"{job.name} {job.diagnosis.state} {job.diagnosis.cause or ''}".lower()


def _passes(value: Setting, sign: str, operand: str) -> bool:
    if value is None:
        return False
    if not isinstance(value, bool):
        with suppress(ValueError):
            return _COMPARISONS[sign](float(value), float(operand))
    return sign in ("=", "==", "!=") and _COMPARISONS[sign](setting_text(value).lower(), operand)
