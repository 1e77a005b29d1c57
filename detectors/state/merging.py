"""Lines up the launches in a run's files, so that the run has one history and one end."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from .failures import GRAVE, Evidence, Failure
from .history import FileHistory
from .launches import Launch, has_exited

# How much later than an error in one file another must have changed, for training to have gone past it. A dying
# process flushes its output within seconds. But a hung one, or the scheduler's epilogue, writes minutes after an
# exit line, and nothing survives that but a new launch.
_FLUSH_SECONDS, _EPILOGUE_SECONDS = 30.0, 600.0
_AT_ONCE_SECONDS = 5.0
# What a program prints as it dies, a tracker's summary included, is shorter than this.
LAST_WORDS_LINES = 100
_TIME_ZONE_SECONDS = 900  # zones differ by multiples of this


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
    newest_first = [[_part(launch, launch is main.launch, times)] for launch in reversed(main.launches)]
    for file in files:
        if file is main:
            continue
        parts = [_part(launch, False, times) for launch in reversed(file.launches)]
        parts[:1] = _beside(main, file, times)
        newest_first += [[] for _ in range(len(parts) - len(newest_first))]
        for attempt, part in zip(newest_first, parts, strict=False):
            attempt += [part] if part else []
    return newest_first[::-1]


def _fullness(file: FileHistory) -> tuple[int, int, bool]:
    stepped = [launch for launch in file.launches if launch.step is not None]
    return (
        sum(launch.last_step is not None for launch in stepped),
        sum(launch.values for launch in stepped),
        bool(stepped),
    )


def _is_blank(part: Part) -> bool:
    launch = part.launch
    return launch.step is None and not (part.failures or launch.closing or launch.summary or launch.resume)


def _part(launch: Launch, is_last: bool, times: FileTimes) -> Part:
    failures = launch.standing()
    if is_last and _lines_since_error(launch, times) > LAST_WORDS_LINES and not _has_sure_end(failures):
        failures = []
    return Part(launch, failures)


def _beside(main: FileHistory, file: FileHistory, times: FileTimes) -> list[Part | None]:
    """Another file's last launch, newest first: in the main file's last attempt or, after None, in the one before."""
    launch, failures = file.launch, _part(file.launch, True, times).failures
    if main.launch.step is None and len(main.launches) == 1:
        return [Part(launch, failures)]
    was_relaunched = len(main.launches) > len(file.launches)
    if not failures:
        return [Part(launch, [], is_stale=_lead(main.launch, launch, None, times.ages, times) > _EPILOGUE_SECONDS)]
    lead = _lead(main.launch, launch, failures[-1], times.error_ages, times)
    if was_relaunched and lead > _FLUSH_SECONDS:
        return [None, Part(launch, failures)]
    if was_relaunched:
        failures = _since_last_stop(failures)
    if any(failure.evidence == Evidence.FATAL for failure in failures):
        survived = lead > _EPILOGUE_SECONDS
    elif _has_sure_end(failures):
        survived = lead > _FLUSH_SECONDS or (
            lead > -_AT_ONCE_SECONDS and _lines_since_error(launch, times) > 2 * LAST_WORDS_LINES
        )
    else:
        survived = lead > _AT_ONCE_SECONDS or not any(f.traced or f.event.kind in GRAVE for f in failures)
    return [Part(launch, [] if survived else failures)]


def _lead(main: Launch, other: Launch, error: Failure | None, ages: Mapping[str, float], times: FileTimes) -> float:
    """The seconds for which training went on after another file's error or last line: by clock, step or age."""
    if error and error.event.time and main.end:
        lead = main.end.timestamp() - error.event.time.timestamp()
        # A container and the scheduler often log in different zones, and neither says which.
        from_a_zone = abs(lead - round(lead / _TIME_ZONE_SECONDS) * _TIME_ZONE_SECONDS)
        if abs(lead) < _TIME_ZONE_SECONDS / 2 or from_a_zone > 2 * _FLUSH_SECONDS:
            return lead
    # A step on an error's line is only the last that its file showed, so it can prove only that the error came late.
    if other.last_step is not None and main.step is not None and other.last_step == main.step:
        return 0.0
    return ages.get(other.path, 0.0) - times.ages.get(main.path, 0.0)


def _since_last_stop(failures: Sequence[Failure]) -> Sequence[Failure]:
    """A file with no steps does not show where a requeued job began again, except by its new, uncaught error."""
    for index, failure in enumerate(failures):
        is_own = failure.traced and failure.evidence >= Evidence.UNCAUGHT and not failure.event.victim
        if is_own and failure.event.kind in (*GRAVE, "error") and has_exited(failures[:1]) and failures[0].is_stop:
            return failures[index:]
    return failures


def _has_sure_end(failures: Iterable[Failure]) -> bool:
    return any(failure.evidence >= Evidence.UNCAUGHT for failure in failures)


def _lines_since_error(launch: Launch, times: FileTimes) -> int:
    return times.line_counts.get(launch.path, 0) - launch.failures.last_line
