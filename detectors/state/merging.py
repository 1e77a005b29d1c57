"""Lines up the launches in a run's files, so that the run has one history and one end."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from .failures import GRAVE, Evidence, Failure
from .history import FileHistory
from .launches import Launch

# How much later than an error in one file another must have changed, for training to have gone past it. A dying
# process flushes its output within seconds. But a hung one, or the scheduler's epilogue, writes minutes after an
# exit line, and nothing survives that but a new launch.
_FLUSH_SECONDS, _EPILOGUE_SECONDS = 30.0, 600.0
_AT_ONCE_SECONDS = 5.0
# What a program prints as it dies, a tracker's summary included, is shorter than this.
_LAST_WORDS_LINES = 100
_HALF_HOUR = 1800


class Part(NamedTuple):
    """One file's share of an attempt."""

    launch: Launch
    failures: Sequence[Failure]  # those that training has not gone past, in any file
    is_stale: bool = False  # training went on after this file fell silent, so its closing message is no end


class FileTimes(NamedTuple):
    """What is known of a run's files from outside their text, by path."""

    ages: Mapping[str, float]  # seconds since each last changed
    error_ages: Mapping[str, float]  # seconds since its latest error, which may be older than the file
    line_counts: Mapping[str, int]


def merge(files: Iterable[FileHistory], times: FileTimes) -> list[list[Part]]:
    """The parts of each attempt, oldest first. The first part is from the file that counts the steps."""
    ordered = sorted(files, key=lambda file: (file.first_segment, file.launch.path))
    submissions = [list(group) for _, group in groupby(ordered, key=lambda file: file.first_segment)]
    attempts = [attempt for submission in submissions for attempt in _merge_submission(submission, times)]
    # The files of a chain's earlier jobs each end with the start of the next.
    return [parts for parts in attempts[:-1] if not all(map(_is_blank, parts))] + attempts[-1:]


def _merge_submission(files: list[FileHistory], times: FileTimes) -> list[list[Part]]:
    """The last launches of the files belong together, and so on backwards."""
    main = max(files, key=_fullness)
    newest_first = [[part] for part in _parts_newest_first(main, times)]
    for file in files:
        if file is not main:
            parts = _parts_newest_first(file, times)
            parts[0], attempts_back = _beside_the_steps(parts[0], main, len(file.launches), times)
            newest_first += [[] for _ in range(attempts_back + len(parts) - len(newest_first))]
            for attempt, part in zip(newest_first[attempts_back:], parts, strict=False):
                attempt.append(part)
    return newest_first[::-1]


def _fullness(file: FileHistory) -> tuple[int, int, bool]:
    launches = file.launches
    with_points = sum(launch.last_step is not None for launch in launches)
    return with_points, sum(launch.values for launch in launches), any(launch.step is not None for launch in launches)


def _is_blank(part: Part) -> bool:
    launch = part.launch
    return launch.step is None and not (part.failures or launch.closing or launch.summary or launch.resume)


def _parts_newest_first(file: FileHistory, times: FileTimes) -> list[Part]:
    parts = [Part(launch, launch.standing()) for launch in reversed(file.launches)]
    if _evidence(parts[0]) < Evidence.UNCAUGHT and _lines_since_error(file.launch, times) > _LAST_WORDS_LINES:
        parts[0] = Part(file.launch, [])
    return parts


def _beside_the_steps(part: Part, main: FileHistory, launches: int, times: FileTimes) -> tuple[Part, int]:
    """Weigh the last of another file's `launches` against the main file. Also says how many attempts back it was."""
    if main.launch.step is None and len(main.launches) == 1:
        return part, 0
    lead = _lead(main.launch, part, times)
    if not part.failures:
        return part._replace(is_stale=lead > _EPILOGUE_SECONDS), 0
    if len(main.launches) > launches:  # the run was launched again, and this file does not show where
        if lead > _FLUSH_SECONDS:
            return part, 1
        part = part._replace(failures=_since_requeue(part.failures))
    return (Part(part.launch, []) if _was_survived(part, lead, times) else part), 0


def _was_survived(part: Part, lead: float, times: FileTimes) -> bool:
    """Whether training, which went on for `lead` seconds after another file's errors, has gone past them."""
    if _evidence(part) == Evidence.FATAL:
        return lead > _EPILOGUE_SECONDS
    if _evidence(part) == Evidence.UNCAUGHT:
        # A file that has gone on growing with the run is as young as the run, however old its error.
        went_on = lead > -_AT_ONCE_SECONDS and _lines_since_error(part.launch, times) > 2 * _LAST_WORDS_LINES
        return went_on or lead > _FLUSH_SECONDS
    is_noise = not any(failure.traced or failure.event.kind in GRAVE for failure in part.failures)
    return is_noise or lead > _AT_ONCE_SECONDS


def _lead(main: Launch, part: Part, times: FileTimes) -> float:
    """The seconds for which training went on after another file's error or last line: by clock, step or age."""
    other, error_time = part.launch, part.failures[-1].event.time if part.failures else None
    if error_time and main.end:
        lead = main.end.timestamp() - error_time.timestamp()
        if not _is_a_time_zone(lead):
            return lead
    # A file's last step is only the last that it shows, so it can prove only that its error came late.
    if other.last_step is not None and other.last_step == main.step:
        return 0.0
    ages = times.error_ages if part.failures else times.ages
    return ages.get(other.path, 0.0) - times.ages.get(main.path, 0.0)


def _is_a_time_zone(seconds: float) -> bool:
    """A container and the scheduler often log in different zones, and neither says which."""
    half_hours = round(seconds / _HALF_HOUR)
    return half_hours != 0 and abs(seconds - half_hours * _HALF_HOUR) <= 2 * _FLUSH_SECONDS


def _since_requeue(failures: Sequence[Failure]) -> Sequence[Failure]:
    """After the scheduler has stopped a job, an uncaught error of its own is the next launch's."""
    if failures[0].is_stop:
        for index, failure in enumerate(failures):
            is_own = failure.event.kind in (*GRAVE, "error") and not failure.event.victim
            if is_own and failure.evidence >= Evidence.UNCAUGHT:
                return failures[index:]
    return failures


def _evidence(part: Part) -> Evidence:
    return max((failure.evidence for failure in part.failures), default=Evidence.CAUGHT)


def _lines_since_error(launch: Launch, times: FileTimes) -> int:
    return times.line_counts.get(launch.path, 0) - launch.failures.last_line
