"""What one file says of one launch of a run: how far it got, and what was printed as it ended."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from ...series import Event, Points
from ...series.ranks import LastReports, RankNews
from ...series.timestamps import Timestamp
from .failures import Evidence, Failure, Failures, wording
from .investigation import Investigation
from .processes import Processes

# Python holds back 8 KB of standard output and writes it at exit, after the traceback on standard error. The size
# of a report is not kept, so it is estimated from its values, on the low side.
BUFFER_BYTES, _BYTES_A_REPORT, _BYTES_A_VALUE = 8192, 14, 12
_MOST_LINES_A_BUFFER = BUFFER_BYTES // (_BYTES_A_REPORT + _BYTES_A_VALUE)
_AFTER_CLOSING = 2  # reports that may follow a closing message: the last epoch's summary, and a bar's last redraw
_ROUTINE = 2  # survivals of a type of error, after which one more is no news


class Launch(Struct, eq=False):
    """One process, or one group of ranks, from its start to its end, as one file shows it."""

    path: str
    segment: int
    stale_step: int | None = None  # where the launch before stopped; lines carry it until this one's first step
    first_step: int | None = None
    last_step: int | None = None  # of its points
    bar_step: int | None = None  # a progress bar moves between points, or without any
    stride: int = 1  # steps between its last two reports
    last_line: int = 0  # of its points
    values: int = 0  # how many points it logged
    start: datetime | None = None
    end: datetime | None = None
    longest_pause: float = 0.0  # seconds between two reports in a row, by their timestamps
    reported: datetime | None = None  # the time of its last report
    moved: datetime | None = None  # that of its last point or save, if that line has one
    _moved_line: int = 0
    opening: Event | None = None  # the first line to show that it was a restart or a resume
    resume: Event | None = None
    closing: Event | None = None
    save: Event | None = None  # the latest, unless the log has said that it is done
    milestones: int = 0  # saves and closing messages, which are progress though they bring no step
    # Signs, since its last step, that another launch may be starting: only the next step will tell.
    next_launch: Event | None = None
    next_resume: Event | None = None
    starts_again: bool = False  # it has repeated a line from before its first step
    rank_reports: LastReports = field(default_factory=LastReports)
    has_local_labels: bool = False
    failures: Failures = field(default_factory=Failures)
    processes: Processes = field(default_factory=Processes)
    summary: Investigation | None = None  # all that is left of its ranks' errors, once it is old
    _last_stamp: Timestamp | None = None
    _least_gap: float = math.inf  # in steps, between two timestamps
    _outlived_closing: str | None = None  # the wording of one that training went past

    def fork(self) -> Launch:
        twin = copy.copy(self)
        twin.failures, twin.processes = self.failures.fork(), self.processes.fork()
        return twin

    @property
    def step(self) -> int | None:
        """The furthest that it got."""
        if self.last_step is None or self.bar_step is None:
            return self.bar_step if self.last_step is None else self.last_step
        return max(self.last_step, self.bar_step)

    def own_step(self, step: int | None) -> int | None:
        """Where the launch is at a line, which carries this step. That may be only where the one before stopped."""
        if self.last_step is not None:
            return max(self.last_step, step or 0)
        return None if step == self.stale_step else step

    def count(self, series: Sequence[Points]) -> None:
        """Take the next points of any series."""
        last_two = {step for points in series for step in _last_two_steps(points)}
        if self.last_step is None:
            self.first_step = min(int(points.steps[0]) for points in series)
        else:
            last_two |= {self.last_step, max(self.last_step - self.stride, self.first_step or 0)}
        *earlier, last = sorted(last_two)
        if last != self.last_step:
            self.forget_signs_of_a_start()
        self.last_step, self.stride = last, last - earlier[-1] if earlier else 1
        self.last_line = max(self.last_line, *(int(points.lines[-1]) for points in series))
        self.values += sum(map(len, series))

    def note_stamps(self, stamps: Sequence[Timestamp]) -> None:
        """Take the timestamps of its next points. In a long log they are thinned, and their gaps are no pauses."""
        for stamp in stamps:
            before, self._last_stamp = self._last_stamp, stamp
            # The first steps compile and warm up, which no later one does again.
            if before and before.step != self.first_step:
                self._least_gap = min(self._least_gap, stamp.step - before.step or math.inf)
                if stamp.step - before.step <= self._least_gap:
                    self.longest_pause = max(self.longest_pause, stamp.seconds - before.seconds)
        for stamp in (*stamps[:1], *stamps[-1:]):
            self.note_time(stamp.time)

    def note_ranks(self, news: RankNews) -> None:
        """Take the last report of each rank. Labels that repeat on each node name none."""
        self.has_local_labels |= news.has_local_labels
        self.rank_reports = LastReports() if self.has_local_labels else self.rank_reports.followed_by(news.latest)

    def note_start(self, event: Event, is_repeat: bool) -> None:
        """Take a line that programs print as they start."""
        self.processes.add(event)
        if self.step is None:
            self.note_time(event.time)
        if self.last_step is None and event.kind == "resume":
            self.resume = self.resume or event
        elif event.kind == "resume":
            self.next_resume = event
        elif self.last_step is not None or self.closing:
            self.next_launch = self.next_launch or (event if event.kind == "launch" else None)
            self.starts_again |= is_repeat

    def forget_signs_of_a_start(self) -> None:
        self.next_launch, self.next_resume, self.starts_again = None, None, False

    def note_time(self, time: datetime | None) -> None:
        if time:
            self.start, self.end = self.start or time, time

    def note_progress(self, line: int, time: datetime | None) -> None:
        if line >= self._moved_line:
            self._moved_line, self.moved = line, time

    def close(self, closing: Event) -> None:
        """Take a closing message. One that training has gone past before ends only an epoch."""
        before, self.save = self.closing, None
        self.milestones += 1
        self.starts_again = False
        if before and before.step not in (None, closing.step):
            self._outlived_closing = wording(before)
        if wording(closing) == self._outlived_closing and closing.kind != "early_stop" and not closing.fatal:
            self.closing = None
        elif closing.step is not None or closing.kind != "done":  # a bare "Done" before any step ends a download
            is_surer = not before or before.step != closing.step or _sureness(closing) >= _sureness(before)
            self.closing = closing if is_surer else before

    @property
    def last_words(self) -> Event | None:
        """Its closing message, unless training went on after it."""
        if self.closing and self.steps_since(self.closing) <= _AFTER_CLOSING * self.stride:
            return self.closing
        return None

    def steps_since(self, event: Event) -> int:
        if self.step is None:
            return 0
        before_any = (self.first_step or 0) - self.stride
        return max(0, self.step - (before_any if event.step is None else event.step))

    @property
    def is_dead(self) -> bool:
        """Whether its latest error that is uncaught or fatal still stands."""
        return self.failures.last_sure is not None and self._stands(self.failures.last_sure)

    @property
    def has_exited(self) -> bool:
        """Whether something outside the program has reported its end, so that all its output has been written."""
        return self.failures.last_exit is not None and self._stands(self.failures.last_exit)

    def standing(self) -> list[Failure]:
        """The errors that training has not gone past."""
        failures = list(self.failures)
        standing = [failure for failure in failures if self._stands(failure)]
        ends = self.failures.ends
        if len(ends) > 1 and ends[-1].traced and self.failures.are_of_one_process_at_a_time:
            # One process cannot die twice, so the steps between two deaths were no flush.
            return [
                each for each in standing if not each.traced or (each.event.step or 0) >= (ends[-1].event.step or 0)
            ]
        if standing and all(failure.event.kind == "exit" for failure in standing):
            # Some file systems get a far larger buffer, so an exit with no cause is explained by any traceback.
            return [*filter(_is_uncaught_traceback, (old for old in failures if not self._stands(old))), *standing]
        return standing

    def _stands(self, failure: Failure) -> bool:
        event, steps = failure.event, self.steps_since(failure.event)
        if failure.evidence < Evidence.UNCAUGHT or failure.is_anonymous_signal:
            # A process that a signal kills flushes nothing, so if steps follow, it was another.
            return not (steps or failure.familiar or failure.survivals >= _ROUTINE)
        if failure.is_own_stop:
            return steps <= _AFTER_CLOSING * self.stride and not failure.survivals
        if not steps:
            return True
        if failure.survivals:
            return False  # training went on after it before, as under a script that launches it again without a word
        if failure.traced:
            return self._fits_a_buffer(event)
        if event.kind == "exit" and event.step is None and not event.process.pid:
            return False  # that of an earlier command in the job's script
        return steps <= _AFTER_CLOSING or self._fits_a_buffer(event)

    def _fits_a_buffer(self, event: Event) -> bool:
        """Whether the reports since an event could have been written before it."""
        if self.first_step is None or self.last_step is None:
            return False
        reports = self.steps_since(event) / self.stride
        if self.last_line - event.line < reports - 1:
            return False  # they are the frames of a progress bar, which is never held back
        if self.last_line - self.failures.last_line > _MOST_LINES_A_BUFFER * max(1, len(self.failures)):
            return False  # few reports, but more other lines than the dying processes could have held
        values_a_report = self.values / ((self.last_step - self.first_step) / self.stride + 1)
        return reports * (_BYTES_A_REPORT + _BYTES_A_VALUE * values_a_report) <= BUFFER_BYTES


def _last_two_steps(points: Points) -> tuple[int, int]:
    """The last step, and the one before it if there is one."""
    last = points.steps[-1]
    return int(points.steps[max(0, points.steps.searchsorted(last) - 1)]), int(last)


def _sureness(closing: Event) -> tuple[bool, bool, bool]:
    return closing.fatal, closing.kind == "early_stop", closing.kind != "done"


def _is_uncaught_traceback(failure: Failure) -> bool:
    return failure.traced and failure.evidence >= Evidence.UNCAUGHT and not failure.survivals
