"""When each job is read. A few jobs are read every second; in a crowd, a cheap look decides which cannot wait."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from ...detectors.state.outcome import ENDED
from ...sources.skim import ReadMark, Skimmer, has_changed
from ..job.job import Job
from ..snapshot import JobSnapshot
from ..work import Work
from .event_loop import Task

POLL_SECONDS = 1.0
# Reading one line costs nearly as much as reading fifty, up to 10 ms. So growing jobs share this many reads a second.
READS_A_SECOND, LONGEST_REST = 6, 10.0
_UNSEEN_SLOWER = 2  # where no screen shows their numbers, only slow changes wait for a job's turn
_SPARE_READS = 3  # a second, for jobs that print something unusual again and again, as a crash does in bursts
# Every open is work for a shared file server, so logs that should stay still are looked at less often.
DORMANT_SECONDS, _DORMANT_AFTER = 5.0, 600.0
_DORMANT_READ_SECONDS = 60.0  # for what a look cannot see, and in case one hangs on another job's file system
_LARGE_SWEEP = 60  # jobs; those of them that have ended are dormant at once


@dataclass(eq=False)
class Followed:
    """A job in the engine."""

    id: int
    job: Job
    task: Task = field(init=False)
    added: float
    snapshot: JobSnapshot | None = None  # the latest that was taken
    rest: float = 0.0  # seconds from its last read to its next turn, while it waits for one in a crowd
    is_dormant: bool = False
    skimmers: dict[str, Skimmer] = field(default_factory=dict)  # by path
    hurried: float = -math.inf  # when it was last read before its turn

    @property
    def is_unread(self) -> bool:
        return self.snapshot is None or self.snapshot.loading is not None


class Schedule:
    """Decides how long each job waits between reads, and wakes those that should wait no longer."""

    def __init__(self, jobs: Collection[Followed], clock: Callable[[], float], has_screen: bool) -> None:
        """`jobs` is a live view."""
        self._slower = 1 if has_screen else _UNSEEN_SLOWER
        self.focus: int | None = None  # the job on the screen, which does not wait its turn
        self._jobs, self._clock = jobs, clock

    def pause(self, followed: Followed) -> float:
        """The seconds from a read to the next."""
        job = followed.job
        followed.rest, followed.is_dormant = 0.0, False
        if job.has_work:
            return 0.0
        if job.activity.silence < POLL_SECONDS and (turn := math.floor(self._turn_seconds(followed))) > POLL_SECONDS:
            followed.rest = turn * self._slower
            return followed.rest
        followed.is_dormant = self._is_dormant(followed)
        return _DORMANT_READ_SECONDS if followed.is_dormant else POLL_SECONDS

    def heeds_file_events(self, followed: Followed) -> bool:
        return followed.id == self.focus or not (followed.rest or followed.is_dormant)

    def touch(self, paths: set[str]) -> None:
        """These files have been written to."""
        for followed in self._jobs:
            job = followed.job
            if self.heeds_file_events(followed) and not paths.isdisjoint(job.spec.paths):
                followed.task.wake(self._clock() + self._turn_seconds(followed) - job.activity.silence)

    def skim(self) -> Work:
        """Wake the jobs that wait their turn although they have printed something unusual, such as a NaN."""
        files = []
        for followed in (followed for followed in self._jobs if followed.rest):
            marks = _marks(followed.job)
            followed.skimmers = {mark.path: followed.skimmers.get(mark.path) or Skimmer() for mark in marks}
            files += [(followed, partial(followed.skimmers[mark.path].finds_news, mark)) for mark in marks]
        if not files:
            return
        with_news = sorted((yield partial(_with_news, files)), key=lambda followed: followed.hurried)
        now, spare = self._clock(), _SPARE_READS
        for followed in with_news:
            spare -= (is_again := now - followed.hurried < followed.rest)
            if spare >= 0 or not is_again:
                followed.hurried = now
                followed.task.wake()

    def look_at_dormant(self) -> Work:
        """Wake the dormant jobs whose files have changed."""
        dormant = (followed for followed in self._jobs if followed.is_dormant)
        files = [(followed, partial(has_changed, mark)) for followed in dormant for mark in _marks(followed.job)]
        for followed in (yield partial(_with_news, files)) if files else ():
            followed.task.wake()

    def _turn_seconds(self, followed: Followed) -> float:
        """How long a job waits after a read that found something."""
        if not followed.job.activity.busy:
            return 0.0
        crowd = 1 if followed.id == self.focus else sum(other.job.activity.busy for other in self._jobs)
        return min(crowd / READS_A_SECOND, LONGEST_REST)

    def _is_dormant(self, followed: Followed) -> bool:
        if (snapshot := followed.snapshot) is None or followed.job.changed or snapshot.problem:
            return False
        state = snapshot.diagnosis.state
        still = min(self._clock() - followed.added, snapshot.silent_minutes * 60)
        if state in ENDED and len(self._jobs) > _LARGE_SWEEP:
            return True
        return still >= _DORMANT_AFTER and state in (*ENDED, "idle")


def _marks(job: Job) -> list[ReadMark]:
    marks = []
    for log in job.logs:
        source = log.reader.source
        if log.wanted and not (log.finished or source.is_pipe):
            marks.append(ReadMark(source.path, source.file.offset, None if log.problem else source.file.modified))
    return marks


def _with_news(files: Iterable[tuple[Followed, Callable[[], bool]]]) -> set[Followed]:
    """All the looks are one call, as handing a call to another thread costs more than a look."""
    return {followed for followed, has_news in files if has_news()}
