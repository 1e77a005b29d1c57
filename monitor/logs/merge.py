"""Where several logs of a launch hold the same series, one of them gives it: the fullest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ...series import Batch, Points
from ...series.patterns import lazy_regex
from ...series.store import MAX_SERIES
from ..logs.log_file import LogFile

# Points at their true steps are worth more than twice as many that are only counted.
_COUNTED_WEIGHT = 0.5
_PHASE = lazy_regex(r"(?:(train)|eval)/")


class SeriesOrigin(NamedTuple):
    """Where a series comes from."""

    log: str  # its key
    name: str  # the series' name in the run, which does not change when another log takes it over


class MergePlan(NamedTuple):
    """What only reading all the logs of a submission shows, and the next reading can make use of."""

    origins: Mapping[str, SeriesOrigin] = {}  # by `common_name`
    report_steps: tuple[int, int] | None = None  # from a bar in one log, for reports with no steps in another


@lru_cache(maxsize=4 * MAX_SERIES)
def common_name(name: str) -> str:
    """Trainer prints `reward` and `eval_reward`, but sends `train/reward` and `eval/reward` to its tools."""
    match = _PHASE.match(name)
    return ("" if match[1] else "eval_") + name[match.end() :] if match else name


class Merge:
    """Which is fullest is known only afterwards. Until then, the first log to give a series keeps it."""

    def __init__(self, plan: MergePlan) -> None:
        self.origins, self.report_steps = dict(plan.origins), plan.report_steps
        self._unchanged: defaultdict[str, set[str]] = defaultdict(set)  # by log, the series that it gives as they are

    @property
    def plan(self) -> MergePlan:
        return MergePlan(self.origins, self.report_steps)

    def keep_to(self, logs: Container[str]) -> None:
        """Forget the origins in any other log. They were chosen before the run's files moved."""
        self.origins = {name: origin for name, origin in self.origins.items() if origin.log in logs}

    def split(self, log: LogFile, batch: Batch, *, final: bool) -> tuple[Batch, Mapping[str, Points]]:
        """The batch with only the series that this log gives, and its copies of the others."""
        unchanged = self._unchanged[log.key]
        if unchanged.issuperset(batch.series) and unchanged.issuperset(batch.blanks):
            return batch, {}
        own: dict[str, Points] = {}
        copies: dict[str, Points] = {}
        names = {name: self._origin(log, name, final) for name in (*batch.series, *batch.blanks)}
        for name, points in batch.series.items():
            if names[name].log == log.key:
                own[names[name].name] = points
            elif log.spec.metric and name != "step_time":
                own[log.spec.metric] = points  # train_loss_epoch is no copy of train_loss_step, though both are losses
            else:
                copies[names[name].name] = points
        blanks = {names[name].name: cells for name, cells in batch.blanks.items() if names[name].log == log.key}
        return replace(batch, series=own, blanks=blanks), copies

    def log_of(self, name: str) -> str | None:
        """The key of the log that gives a series of the run."""
        origin = self.origins.get(name) or self.origins.get(common_name(name))
        return origin.log if origin else None

    def _origin(self, log: LogFile, name: str, final: bool) -> SeriesOrigin:
        key = _key(name, log)
        origin = self.origins.get(key) or SeriesOrigin(log.key, name)
        if final and len(self.origins) < 2 * MAX_SERIES:
            self.origins[key] = origin
            if origin == (log.key, name):
                self._unchanged[log.key].add(name)
        return origin


def _key(name: str, log: LogFile) -> str:
    """A log may have both `acc` and `train/acc`, which are then two series."""
    common = common_name(name)
    return name if common != name and common in log.counts else common


def preferred_first(logs: Sequence[LogFile]) -> list[LogFile]:
    """Metric files hold more digits than text does."""
    return sorted(logs, key=lambda log: log.spec.holds != "metrics")


def best_plan(logs: Sequence[LogFile], used: MergePlan) -> MergePlan:
    """What the logs call for as they are now. It depends on nothing but their contents."""
    if len(logs) < 2:
        return used
    needs_steps = used.report_steps or any(log.latest_facts().axis == "report" for log in logs)
    offered = (log.latest_facts().report_steps for log in logs if needs_steps)
    return MergePlan(_fullest(logs), next(filter(None, offered), None))


def _fullest(logs: Sequence[LogFile]) -> dict[str, SeriesOrigin]:
    counts = {log: _counts(log) for log in logs}
    names: dict[str, str] = {}
    for log in logs:
        for name in counts[log]:
            names.setdefault(_key(name, log), name)
    best: dict[str, tuple[float, str]] = {}
    for log in preferred_first(logs):
        weight = _COUNTED_WEIGHT if log.latest_facts().axis == "report" else 1.0
        for name, count in counts[log].items():
            if weight * count > best.get(key := _key(name, log), (0.0,))[0]:
                best[key] = (weight * count, log.key)
    return {key: SeriesOrigin(log_key, names[key]) for key, (_, log_key) in best.items()}


def _counts(log: LogFile) -> Counter[str]:
    counts = log.counts.copy()
    for batch in log.provisional():
        counts.update({name: len(points) for name, points in batch.series.items()})
    return counts
