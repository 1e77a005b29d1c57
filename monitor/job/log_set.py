"""The logs of one job, read in order into one stream of batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ...series import Batch, Event, InputError
from ...series.store import MAX_SERIES
from ...sources.source import MissingLog
from ..work import Work
from .activity import Activity
from .log_file import LogFile

_NEXT_LINK = "the next job of the chain began"


@dataclass(eq=False)
class Link:
    """The .out and .err of one submission. Each series comes from the first of them to give it."""

    logs: list[LogFile] = field(default_factory=list)
    owners: dict[str, LogFile] = field(default_factory=dict)
    begun: bool = False

    def owned(self, log: LogFile, batch: Batch) -> Batch:
        if len(self.owners) < 2 * MAX_SERIES:
            self.owners.update(dict.fromkeys(batch.series.keys() - self.owners.keys(), log))
        if len(self.logs) == 1:
            return batch
        return replace(batch, series={n: p for n, p in batch.series.items() if self.owners.get(n, log) is log})


class LogSet:
    """A chain of links, usually of one. When a link begins, those before it are finished and a new segment opens."""

    def __init__(self, new_log: Callable[[str], LogFile], deliver: Callable[[Batch], None], activity: Activity) -> None:
        self.links = [Link()]
        self.activity = activity
        self._new_log = new_log
        self._deliver = deliver
        self._restart_due = False

    @property
    def logs(self) -> list[LogFile]:
        return [log for link in self.links for log in link.logs]

    @property
    def current(self) -> Link:
        return next((link for link in reversed(self.links) if link.begun), self.links[-1])

    def aim(self, chain: list[tuple[str, ...]]) -> None:
        """Follow these paths from now on: those of each link, oldest first."""
        known = {log.path: link for link in self.links for log in link.logs}
        matched = [next((known[path] for path in paths if path in known), None) for paths in chain]
        for number, (paths, link) in enumerate(zip(chain, matched, strict=True)):
            if link is None and any(matched[number:]):
                continue  # found too late to take its place in the history
            if link is None and (self.links[-1] in matched or (number and self.links[-1].logs)):
                self.links.append(Link())
            self._aim_link(link or self.links[-1], paths)

    def _aim_link(self, link: Link, paths: tuple[str, ...]) -> None:
        spare = [log for log in link.logs if log.path not in paths]
        for log in link.logs:
            log.wanted = log.path in paths
        for path in paths:
            if all(log.path != path for log in link.logs):
                if spare:
                    spare.pop(0).move(path)
                else:
                    link.logs.append(self._new_log(path))

    def read(self, loading: bool, changed: Callable[[LogFile], None]) -> Work:
        """Read each log to its present end."""
        for link, log in _pairs(self.links):
            more = True
            while more and log.wanted and not log.finished:
                try:
                    chunk = yield partial(log.source.read, log.read_size)
                except InputError as error:
                    self._admit(link, log, log.fail(error))
                    more = False
                else:
                    self.activity.hear(log.path, chunk, fresh=log.exists and not loading)
                    if chunk.data and not link.begun:
                        self._begin(link)
                    self._admit(link, log, log.feed(chunk))
                    if chunk.ended:
                        self._finish(link, log)
                    more = chunk.more and not log.failure
                if log.changed:
                    log.changed = False
                    changed(log)

    @property
    def exhausted(self) -> bool:
        return bool(self.logs) and all(log.finished for log in self.logs)

    def finish(self) -> None:
        for link, log in _pairs(self.links):
            self._finish(link, log)

    def provisional(self) -> list[Batch]:
        link = self.current
        return [link.owned(log, batch) for log in link.logs for batch in log.provisional()]

    def problems(self) -> Iterator[tuple[LogFile, str]]:
        """An .err that was never created is no problem, nor is a link that has yet to begin."""
        any_exists = any(log.exists for log in self.logs)
        for log in self.logs:
            absent = isinstance(log.problem, MissingLog) and not log.exists
            if log.failure:
                yield log, log.failure
            elif log.wanted and log.problem and not (absent and (any_exists or log is not self.logs[0])):
                gone = isinstance(log.problem, MissingLog) and log.exists
                yield log, "the file is gone; it will be read again if it comes back" if gone else str(log.problem)

    def _begin(self, link: Link) -> None:
        earlier = _pairs(self.links[: self.links.index(link)])
        for other, log in earlier:
            self._finish(other, log)
            if other is self.current:  # however that log ended, it is no longer how the run stands
                launch = Event("launch", len(log.transcript), log.rewrites.facts.step, _NEXT_LINK, path=log.path)
                self._admit(other, log, [Batch(events=[launch], facts=log.rewrites.facts, path=log.path)])
        link.begun = True
        if any(other.begun for other, _ in earlier):
            segment = 1 + max(log.rewrites.last_segment for _, log in earlier)
            for log in link.logs:
                log.rewrites.open_segment(segment)
            self._restart_due = True

    def _finish(self, link: Link, log: LogFile) -> None:
        if not log.finished:
            self._admit(link, log, log.finish())
            log.source.close()

    def _admit(self, link: Link, log: LogFile, batches: list[Batch]) -> None:
        for parsed in batches:
            for batch in log.rewrites.admit(link.owned(log, parsed)):
                if self._restart_due and (batch.series or batch.events):
                    self._restart_due = False
                    step = min((int(points.steps[0]) for points in batch.series.values()), default=None)
                    restart = Event("restart", 1, step, _NEXT_LINK, path=log.path)
                    batch = replace(batch, events=[restart, *batch.events])
                self.activity.follow(batch)
                self._deliver(batch)


def _pairs(links: list[Link]) -> list[tuple[Link, LogFile]]:
    return [(link, log) for link in links for log in link.logs]
