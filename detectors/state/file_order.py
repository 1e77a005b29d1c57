"""Which came first: an error in one of a run's files, or the last step in another."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .failures import GRAVE, Evidence, Failure
from .launches import Launch

# How long training must go on after an error in another file, to have gone past it.
HANDLED_SECONDS = 5.0  # files that are written at one moment differ by less
FLUSH_SECONDS = 30.0  # a dying process takes less to flush its output
EPILOGUE_SECONDS = 600.0  # the scheduler may add its own lines minutes after an exit
LAST_WORDS_LINES = 100  # what a program prints as it dies, a tracker's summary included, is shorter
_HALF_HOUR = 1800


class FileShare(NamedTuple):
    """One file's share of an attempt."""

    launch: Launch
    failures: Sequence[Failure]  # those that training has not gone past, in any file
    is_stale: bool = False  # training went on after this file fell silent, so its closing message is no end

    @property
    def evidence(self) -> Evidence:
        """Of its surest error."""
        return max((failure.evidence for failure in self.failures), default=Evidence.CAUGHT)


class ErrorKey(NamedTuple):
    """A file's latest error of any kind, or its latest that is uncaught or fatal."""

    path: str
    is_sure: bool


class FileTimes(NamedTuple):
    """What is known of a run's files from outside their text, by path."""

    ages: Mapping[str, float]  # seconds since each last changed
    error_ages: Mapping[ErrorKey, float]  # they may be older than their files
    line_counts: Mapping[str, int]
    before_a_launch: Collection[ErrorKey]  # the errors that were seen before another file showed a launch

    def lines_since_error(self, launch: Launch) -> int:
        return self.line_counts.get(launch.path, 0) - launch.failures.last_line

    def trained_on(self, main: Launch, share: FileShare) -> float:
        """The seconds for which training went on after another file's last error, or its last line if it has none.

        That is by their timestamps, else by their steps, else by when the files last changed.
        """
        other = share.launch
        age = self.ages.get(other.path, 0.0)
        if share.failures:
            age = self.error_ages.get(ErrorKey(other.path, share.evidence >= Evidence.UNCAUGHT), age)
        by_age = age - self.ages.get(main.path, 0.0)
        error_time = share.failures[-1].event.time if share.failures else None
        if error_time and main.end:
            by_clock = main.end.timestamp() - error_time.timestamp()
            # A container and the scheduler often log in different zones, and neither says which.
            was_written_last = by_age < -FLUSH_SECONDS and self.lines_since_error(other) <= LAST_WORDS_LINES
            if not (was_written_last or is_whole_half_hours(by_clock)):
                return by_clock
        # A file's last step is only the last that it shows, so it can prove only that its error came late.
        return 0.0 if other.last_step is not None and other.last_step == main.step else by_age

    def was_survived(self, main: Launch, share: FileShare) -> bool:
        """Whether training has gone past another file's errors."""
        seconds = self.trained_on(main, share)
        if share.evidence == Evidence.FATAL:
            return seconds > (FLUSH_SECONDS if main.last_words else EPILOGUE_SECONDS)
        if share.evidence == Evidence.UNCAUGHT:
            # A file that has gone on growing with the run is as young as the run, however old its error.
            went_on = seconds > -HANDLED_SECONDS and self.lines_since_error(share.launch) > 2 * LAST_WORDS_LINES
            return went_on or seconds > FLUSH_SECONDS
        is_noise = not any(failure.traced or failure.event.kind in GRAVE for failure in share.failures)
        return is_noise or seconds > HANDLED_SECONDS

    def is_an_old_dump(self, main: FileShare, share: FileShare) -> bool:
        """Whether a file is a flight recorder's dump that training has gone past, as one left by an earlier launch."""
        counts = [event for event in share.launch.processes.events if event.process.enqueued is not None]
        if not counts:
            return False
        if (reported := main.launch.reported) and (entered := counts[-1].time):
            return reported.timestamp() - entered.timestamp() > FLUSH_SECONDS
        return self.trained_on(main.launch, share) > FLUSH_SECONDS and not main.failures


def is_whole_half_hours(seconds: float) -> bool:
    half_hours = round(seconds / _HALF_HOUR)
    return half_hours != 0 and abs(seconds - half_hours * _HALF_HOUR) <= 2 * FLUSH_SECONDS
