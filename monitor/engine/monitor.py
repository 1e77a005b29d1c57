"""One thread that reads every job in turn, in bounded slices, and publishes snapshots."""

from __future__ import annotations

import fnmatch
import itertools
import math
import os
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

from ...detectors.alert import Explanation
from ...series import Floats, InputError, Ints, Store, Trace
from ...series.errors import describe_error
from ...sources.file_events import FileEvents
from ..job.excerpts import Excerpt, checkpoint_exists
from ..job.job import Job
from ..logs.raw_text import RawText
from ..settings import Settings
from ..snapshot import Snapshot
from ..spec import JobSpec
from ..targets import Targets
from ..work import Work
from .event_loop import EventLoop
from .schedule import DORMANT_SECONDS, POLL_SECONDS, Followed, Schedule

T = TypeVar("T")

HUNG_SECONDS = 10.0
_REVIEW_SECONDS = 5.0  # a stall is noticed by the passing of time alone
_DORMANT_REVIEW_TURNS = 6  # dormant jobs take turns, as time changes little but the minutes of their silence
_OVER_REVIEW_TURNS = 12  # those that are over cost next to nothing, and go together so that one frame shows them
_PUBLISH_SECONDS, _LOADING_PUBLISH_SECONDS = 0.03, 0.15
# While more jobs than this wait for their first read, a frame for each would take a fifth of the time.
_MANY_UNREAD, _UNREAD_PUBLISH_SECONDS = 16, 0.3


class Monitor:
    """Any thread may call its methods, and none of them blocks."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        clock: Callable[[], float] = time.monotonic,
        file_events: bool = True,
        has_screen: bool = True,
        targets: Targets | None = None,
    ) -> None:
        self.targets = targets or Targets(clock=clock)
        self._settings = settings or Settings()
        baseline = self._settings.baseline
        self.snapshot = Snapshot(baseline=baseline.snapshot if baseline else None)
        self._clock = clock
        self._loop = EventLoop(
            clock, self._publish, lambda error: self._notice("fault", describe_error(error, "running"))
        )
        self._changes = FileEvents(self._touch) if file_events else None
        self._listeners: list[Callable[[Snapshot], None]] = []
        self._ids = itertools.count(1)
        self._jobs: dict[int, Followed] = {}
        self._schedule = Schedule(self._jobs.values(), clock, has_screen)
        self._keys: dict[str, int] = {}
        self._closed: dict[str, JobSpec] = {}
        self._notices: dict[str, str] = {}
        self._opened, self._published, self._reviewed = clock(), -math.inf, -math.inf
        self._watch_due = False  # the set of files, or the job on the screen, has changed
        self._reviews = 0
        self._discovery = self._loop.add(self._discover, self._discovery_pause)
        self._loop.add(self._schedule.skim, lambda: POLL_SECONDS)
        self._loop.add(self._schedule.look_at_dormant, lambda: DORMANT_SECONDS)

    def open(self, target: str) -> None:
        self._loop.post(partial(self._open, target))

    def add(self, spec: JobSpec) -> None:
        """Add a job, or update the one with this key."""
        self._loop.post(partial(self._add, spec, historic=True))

    def close(self, job_id: int) -> None:
        self._loop.post(partial(self._close, job_id))

    def focus(self, job_id: int | None) -> None:
        """This job is on the screen, so it does not wait its turn in a crowd."""
        if job_id != self._schedule.focus:
            self._schedule.focus, self._watch_due = job_id, True

    def notice(self, key: str, text: str | None) -> None:
        self._loop.post(partial(self._notice, key, text))

    def subscribe(self, listener: Callable[[Snapshot], None]) -> None:
        """The listener is called on the engine's thread, and must not block."""
        self._listeners.append(listener)

    def start(self) -> None:
        try:
            self._loop.start()
        except RuntimeError:
            raise InputError("cannot start a thread; check `ulimit -u`, or use spiketail report") from None
        if self._changes:
            self._changes.start()

    def stop(self) -> None:
        self._loop.stop()
        if self._changes:
            self._changes.stop()

    def settle(self, *, everything: bool = True) -> None:
        """In place of `start`: poll everything, or only what is due, and do all that follows on this thread."""
        self._loop.settle(everything=everything)
        while True:
            self._published = self._reviewed = -math.inf
            self._publish()
            if not self._loop.settle(everything=False):
                return

    def paused(self) -> AbstractContextManager[None]:
        """Keep the engine from starting another slice for a moment, as it competes for the interpreter."""
        return self._loop.paused()

    # Queries. Those that return a Future read the disk; the others answer from memory.

    def trace(
        self, job_id: int, name: str, start: int | None, stop: int | None, buckets: int, *, refine: bool = True
    ) -> Trace:
        """With `refine`, if it is coarse and the log can be read again, a snapshot follows after which it is not."""
        if (followed := self._jobs.get(job_id)) is None:
            baseline = self._settings.baseline
            store = baseline.store if baseline and job_id == baseline.snapshot.id else Store()
            return store.trace(name, start, stop, buckets)
        job, task = followed.job, followed.task
        trace = job.trace(name, start, stop, buckets, refine=refine)
        if refine and trace.coarse and job.has_work:
            self._loop.post(task.wake)
        return trace

    def explain(self, job_id: int, alert_id: str) -> Explanation:
        return job.explain(alert_id) if (job := self._job(job_id)) else Explanation("This job has been closed.")

    def excerpt(self, job_id: int, alert_id: str) -> Excerpt:
        return job.excerpts.get(alert_id) if (job := self._job(job_id)) else ()

    def clock(self, job_id: int) -> tuple[Ints, Floats] | None:
        """Steps in the order of the run, and the seconds from its first point to each. None with no timestamps."""
        return job.clock() if (job := self._job(job_id)) else None

    def locate(self, job_id: int, name: str, segment: int, line: int) -> tuple[str, int] | None:
        """The file that holds one of a trace's lines, and its number there, unless that text is gone."""
        return job.locate(name, segment, line) if (job := self._job(job_id)) else None

    def lines_at(self, job_id: int, path: str, numbers: Sequence[int]) -> Future[tuple[str, ...]]:
        return self._read_text(job_id, path, lambda text: text.lines_at(numbers), ())

    def matching(self, job_id: int, path: str, pattern: re.Pattern[str], first: int, last: int) -> Future[list[int]]:
        """The numbers of the lines first..last in which the pattern is found."""
        return self._read_text(job_id, path, lambda text: text.matching(pattern, first, last), [])

    def checkpoint_exists(self, job_id: int, path: str) -> Future[bool | None]:
        job = self._job(job_id)
        return self._loop.submit(partial(checkpoint_exists, path, job.spec.paths if job else ()))

    def _job(self, job_id: int) -> Job | None:
        return followed.job if (followed := self._jobs.get(job_id)) else None

    def _touch(self, paths: set[str]) -> None:
        self._loop.post(partial(self._schedule.touch, paths))

    def _read_text(self, job_id: int, path: str, read: Callable[[RawText], T], otherwise: T) -> Future[T]:
        job = self._job(job_id)
        transcript = job.transcripts().get(path) if job else None

        def call() -> T:
            try:
                return otherwise if transcript is None else read(transcript)
            except OSError:  # the job's snapshot says why
                return otherwise

        return self._loop.submit(call)

    # The rest runs on the engine's thread.

    def _open(self, target: str) -> None:
        self.targets.add(target)
        self._closed = {key: spec for key, spec in self._closed.items() if not _names(target, spec)}
        self._opened = self._clock()
        self._discovery.wake()

    def _discover(self) -> Work:
        try:
            specs = yield self.targets.poll
        except Exception as error:
            self._notice("targets", describe_error(error, "looking for logs"))
            return
        self._notice("targets", None)
        # Alerts in a log that turns up later are news, though they were written before it was first read.
        for spec in specs:
            if spec.key not in self._closed:
                self._add(spec, historic=self.targets.opening)
        for key in self.targets.absorbed & self._keys.keys():
            self._remove(self._keys[key])

    def _discovery_pause(self) -> float:
        return 0.1 if self._clock() - self._opened < 2 else POLL_SECONDS  # Slurm usually answers within that

    def _add(self, spec: JobSpec, *, historic: bool) -> None:
        if (job_id := self._keys.get(spec.key)) is None:
            job_id = self._keys[spec.key] = next(self._ids)
            patience = POLL_SECONDS if self._loop.threaded else 0.0
            job = Job(
                spec,
                self._settings,
                job_id=job_id,
                clock=self._clock,
                follow=True,
                patience=patience,
                historic=historic,
            )
            followed = Followed(job_id, job, self._clock())
            followed.task = self._loop.add(partial(self._work, job), partial(self._schedule.pause, followed), job.close)
            self._jobs[job_id] = followed
        elif self._jobs[job_id].job.spec == spec:
            return
        self._jobs[job_id].job.update(spec)
        self._jobs[job_id].task.wake()
        self._watch_due = True

    def _close(self, job_id: int) -> None:
        if job := self._job(job_id):
            self._closed[job.spec.key] = job.spec
            self._remove(job_id)

    def _remove(self, job_id: int) -> None:
        followed = self._jobs.pop(job_id)
        del self._keys[followed.job.spec.key]
        self._loop.remove(followed.task)
        self._watch_due = True

    def _watch(self) -> None:
        """Waiting for file events wakes a thread thirty times a second, so only jobs that heed them get them."""
        self._watch_due = False
        if self._changes:
            heeding = filter(self._schedule.heeds_file_events, self._jobs.values())
            self._changes.watch(path for followed in heeding for path in followed.job.spec.paths if path != "-")

    def _work(self, job: Job) -> Work:
        try:
            yield from job.work()
        except Exception as error:
            job.fail(error)

    def _notice(self, key: str, text: str | None) -> None:
        if text is None:
            self._notices.pop(key, None)
        else:
            self._notices[key] = text

    def _publish(self) -> float:
        """Tell the listeners of any change, unless it is too soon. Returns when to come back."""
        now = self._clock()
        if review := now >= self._reviewed + _REVIEW_SECONDS:
            self._reviewed, self._reviews = now, self._reviews + 1
        if review or self._watch_due:
            self._watch()
        due = []
        for followed in self._jobs.values():
            job = followed.job
            if followed.is_dormant and not (review or job.changed):
                continue
            if job.hung != (now - followed.task.waiting_since >= HUNG_SECONDS):
                job.hung, job.changed = not job.hung, True
            if self._needs_snapshot(followed, review=review):
                due.append(followed)
        # A progress bar need not move as promptly as a first screen or a new point must appear.
        only_progress = all(each.job.loading and each.snapshot and each.snapshot.series for each in due)
        earliest = self._published + (_LOADING_PUBLISH_SECONDS if only_progress else _PUBLISH_SECONDS)
        if due and self.snapshot.jobs and sum(each.is_unread for each in self._jobs.values()) > _MANY_UNREAD:
            earliest = self._published + _UNREAD_PUBLISH_SECONDS
        if due and not review and now < earliest:
            return earliest
        for followed in due:
            followed.snapshot = followed.job.snapshot()
            if followed.job.has_work:
                followed.task.wake()
        notices = (*self._notices.values(), *self.targets.problems.values(), *self.targets.notes.values())
        if due or notices != self.snapshot.notices or len(self._jobs) != len(self.snapshot.jobs):
            jobs = tuple(followed.snapshot for followed in self._jobs.values() if followed.snapshot)
            snapshot = Snapshot(jobs, notices, self.snapshot.baseline)
            if snapshot != self.snapshot:
                self.snapshot, self._published = snapshot, now
                self._tell(snapshot)
        return self._reviewed + _REVIEW_SECONDS

    def _needs_snapshot(self, followed: Followed, *, review: bool) -> bool:
        """`review` says that it is time to ask what the passing of time has changed."""
        job, task = followed.job, followed.task
        if followed.rest and not job.hung:
            # Only just after a read: text that waits for its turn must not be taken for silence.
            return job.changed and task.work is None and task.due > self._clock()
        if job.changed or not (review and followed.is_dormant):
            return job.changed or review
        if job.is_over:
            return self._reviews % _OVER_REVIEW_TURNS == 0
        return (self._reviews + followed.id) % _DORMANT_REVIEW_TURNS == 0

    def _tell(self, snapshot: Snapshot) -> None:
        for listener in self._listeners:
            try:
                listener(snapshot)
            except Exception as error:
                self._notice("listener", describe_error(error, "passing on news"))


def _names(target: str, spec: JobSpec) -> bool:
    """Whether opening a target asks for a job, which then comes back if it was closed."""
    if spec.slurm_id and target in ("--me", spec.slurm_id, spec.slurm_id.partition("_")[0]):
        return True
    pattern = os.path.abspath(target)
    paths = map(os.path.abspath, spec.paths)
    return any(f"{path}/".startswith(f"{pattern}/") or fnmatch.fnmatch(path, pattern) for path in paths)
