"""Cuts one file into launches."""

from __future__ import annotations

import copy
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Mapping
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from ...series import Batch, Event, Points
from ...series.ranks import LastReports
from .failures import Failures, is_failure, wording
from .investigation import investigate
from .launches import Launch
from .processes import Processes

LAUNCHES_KEPT = 100
_SMALL = 64  # errors and processes that an old launch may keep; more are summarised
_STARTS_REMEMBERED = 256
_RANKS_APART = 120  # seconds within which the ranks of one launch all print the same start-up line
_NO_BATCH = Batch()


class FileHistory:
    """The launches in one file, oldest first. It does not depend on where the file's batches are cut."""

    def __init__(self, path: str, segment: int) -> None:
        self.first_segment = segment  # the files of one submission share it
        self.launches = deque([Launch(path, segment)], LAUNCHES_KEPT)
        self.forgotten = 0  # launches older than those kept
        # Start-up lines by their wording and rank, and the launch that last printed each. Replaced, never changed.
        self._starts: Mapping[tuple[str, int | None], int] = {}
        self._surely_new = True  # nothing of the launch before can follow in the file
        self._event_step: int | None = None  # at the present launch's latest event
        self._batch = _NO_BATCH  # the one that is being fed
        self._unread: list[Points] = []  # its points after the latest event

    @property
    def launch(self) -> Launch:
        return self.launches[-1]

    @property
    def count(self) -> int:
        """Of all its launches."""
        return self.forgotten + len(self.launches)

    def fork(self) -> FileHistory:
        """A copy that can be fed. Only the last two launches ever change."""
        twin = copy.copy(self)
        kept = list(self.launches)
        twin.launches = deque([*kept[:-2], *(launch.fork() for launch in kept[-2:])], LAUNCHES_KEPT)
        return twin

    def feed(self, batch: Batch) -> None:
        # A batch's facts may be those of a later launch. So the step of a progress bar is taken from the events,
        # and from the facts only until the next batch comes.
        self.launch.bar_step = self._event_step
        if batch.segment != self.launch.segment:
            self._restart(batch.segment)
        self._batch, self._unread = batch, list(batch.series.values())
        for event in batch.events:
            self._read(event)
        self._count_points(None)
        if batch.ranks:
            self.launch.note_ranks(batch.ranks)
        self._batch = _NO_BATCH
        self.launch.bar_step = self.launch.own_step(batch.facts.step)

    def _read(self, event: Event) -> None:
        if event.kind == "restart":
            self._count_points(event.line - 1)
            self._restart(self.launch.segment)
            self.launch.opening = self.launch.opening or event
        elif event.kind in ("launch", "startup", "loading", "resume"):
            self._count_points(event.line)
            self._read_start(event)
        elif event.kind in ("finished", "early_stop", "done"):
            closing = self._placed(event)
            self.launch.close(closing)
        elif event.kind == "checkpoint":
            self.launch.save = None if event.stage in ("part_written", "done") else event
            self.launch.milestones += 1
            self.launch.note_progress(event.line, event.time)
        elif event.kind == "process":
            if exit := self.launch.processes.add(event):
                self._read_failure(exit)
        elif event.kind in ("frame", "retry"):
            self.launch.failures.add(event)
        elif is_failure(event):
            self._read_failure(event)

    def _placed(self, event: Event) -> Event:
        """The event, at the step that its launch had reached; with none if it had not yet taken one."""
        self._count_points(event.line)
        step = self.launch.bar_step = self._event_step = self.launch.own_step(event.step)
        self.launch.end = event.time or self.launch.end
        return event if step == event.step else replace(event, step=step)

    def _read_failure(self, event: Event) -> None:
        placed = self._placed(event)
        if not self._surely_new and placed.step is None and self._ends_the_launch_before(event):
            self.launches.pop()
            self._surely_new, placed = True, self._placed(event)
        self.launch.failures.add(placed)
        self._surely_new |= placed.kind != "traceback"  # which may be the launcher's own, before its summary

    def _ends_the_launch_before(self, event: Event) -> bool:
        """Whether the start-up lines that looked like a launch were only flushed by the last one's dying ranks.

        They were if the launcher now reports an exit that nothing since explains, or its first for those ranks.
        """
        is_by_launcher = event.kind == "signal" and bool(event.process.pid or event.process.tasks)
        return event.kind == "exit" or (is_by_launcher and not self.launches[-2].has_exited)

    def _read_start(self, event: Event) -> None:
        if event.kind != "resume":  # which may name the step of its checkpoint
            self.launch.bar_step = self._event_step = self.launch.own_step(event.step)
        if event.kind == "launch" and event.fatal:
            self._begin(surely=True)
            return
        start = (wording(event), event.rank)
        # Until it steps, a launch may be flushing what it printed before it died, as the earlier ones did.
        is_repeat = start in self._starts and (self._starts[start] == self.count or self.launch.step is not None)
        if self._follows_a_death(event, is_repeat):
            self._begin(surely=False)
        if self.launch.step is None and (start in self._starts or len(self._starts) < _STARTS_REMEMBERED):
            self._starts = {**self._starts, start: self.count}
        self.launch.note_start(event, is_repeat)

    def _follows_a_death(self, event: Event, is_repeat: bool) -> bool:
        """Whether a start-up line is a new launch's. It may be the dead one's own, flushed as it exits."""
        launch = self.launch
        if event.kind == "loading":  # which each rank prints in its own time, perhaps after another has failed
            is_too_late_for_a_rank = launch.step is not None or _is_long_after_a_traceback(event, launch)
            return is_repeat and launch.is_dead and is_too_late_for_a_rank
        if is_repeat and event.kind == "launch" and _is_long_after_a_traceback(event, launch):
            return True
        if is_repeat or (event.kind == "resume" and launch.step is not None):
            return launch.is_dead
        # torchrun's --tee copies a rank's output late, so its first lines can follow the launcher's last.
        return event.process.local_rank is None and launch.has_exited

    def _restart(self, segment: int) -> None:
        """The step went back. If the launch has taken none yet, that is its own beginning."""
        launch = self.launch
        has_not_moved = launch.first_step == launch.step == launch.stale_step and not launch.opening
        if has_not_moved and not (launch.failures or launch.closing):
            launch.first_step = launch.last_step = launch.bar_step = None  # it had only evaluated, before training
        if launch.step is not None or launch.has_exited:
            self._begin(surely=True)
        self.launch.segment = segment

    def _begin(self, surely: bool) -> None:
        ended = self.launch
        if ended.step is None and not (ended.failures or ended.closing):
            self._surely_new |= surely  # it showed nothing but its start, and this is that start again
            return
        launch = Launch(ended.path, ended.segment, ended.stale_step if ended.step is None else ended.step)
        launch.resume = ended.next_resume
        for sign in filter(None, (ended.next_launch, ended.next_resume)):
            launch.note_time(sign.time)
        ended.forget_signs_of_a_start()
        self.forgotten += len(self.launches) == LAUNCHES_KEPT
        self.launches.append(launch)
        self._surely_new, self._event_step = surely, None
        if len(self.launches) > 2:
            self.launches[-3] = _summarised(self.launches[-3])

    def _count_points(self, line: int | None) -> None:
        """Pass the batch's points up to a line, or all of them, to the launch."""
        if line is None:
            taken, self._unread = self._unread, []
        elif any(points.lines[0] <= line for points in self._unread):
            points = _in_file_order(self._unread)
            cut = int(points.lines.searchsorted(line, "right"))
            taken, self._unread = [points[:cut]], [points[cut:]] if cut < len(points) else []
        else:
            return
        if taken:
            self.launch.count(taken)
            self._note_times(min(int(points.lines[0]) for points in taken))

    def _note_times(self, first_line: int) -> None:
        """Give the launch the times of the first and the last of the points that it has just taken."""
        stamps, last = self._batch.times, self._batch.last_time
        start = bisect_left(stamps, first_line, key=attrgetter("line"))
        stop = bisect_right(stamps, self.launch.last_line, key=attrgetter("line"))
        self.launch.note_stamps(stamps[start:stop])
        if last and last.line <= self.launch.last_line:
            self.launch.note_time(last.time)
        self.launch.reported = self.launch.end
        line = self.launch.last_line
        self.launch.note_progress(line, last.time if last and last.line == line else None)


def _is_long_after_a_traceback(start: Event, launch: Launch) -> bool:
    """Whether a launch that logged a traceback, as a handler does before it exits, last wrote minutes before this."""
    if not (start.time and launch.end and start.time.timestamp() - launch.end.timestamp() > _RANKS_APART):
        return False
    return any(failure.traced for failure in launch.standing())


def _in_file_order(series: list[Points]) -> Points:
    """Several series as one, so that each later cut of the batch costs one search."""
    if len(series) == 1:
        return series[0]
    joined = Points.join(series)
    ordered = joined[joined.lines.argsort(kind="stable")]
    return Points(np.maximum.accumulate(ordered.steps), ordered.values, ordered.lines)


def _summarised(launch: Launch) -> Launch:
    """An old launch with only its cause and its culprit, if it has many ranks."""
    if len(launch.failures) + len(launch.processes) + len(launch.rank_reports) <= _SMALL:
        return launch
    found = investigate([launch.standing()], [launch.processes], stepped=launch.step is not None)
    summary = found._replace(ranks=()) if found.root else None
    return replace(launch, failures=Failures(), processes=Processes(), rank_reports=LastReports(), summary=summary)
