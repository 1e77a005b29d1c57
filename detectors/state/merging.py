"""Lines up the launches in a run's files, so that the run has one history and one end."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from .failures import GRAVE, Evidence, Failure
from .history import FileHistory
from .launches import Launch

# How much later than an error in one file another must have changed, for training to have gone past it. A dying
# process flushes its output within seconds. But a hung one, or the scheduler's epilogue, writes minutes after an
# exit line, and nothing survives that but a new launch.
_FLUSH_SECONDS, _EPILOGUE_SECONDS = 30.0, 600.0
_AT_ONCE_SECONDS, _SAME_MOMENT_SECONDS = 5.0, 0.5
# What a program prints as it dies, a tracker's summary included, is shorter than this.
_LAST_WORDS_LINES = 100
_HALF_HOUR = 1800


class FileShare(NamedTuple):
    """One file's share of an attempt."""

    launch: Launch
    failures: Sequence[Failure]  # those that training has not gone past, in any file
    is_stale: bool = False  # training went on after this file fell silent, so its closing message is no end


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


def merge(files: Iterable[FileHistory], times: FileTimes) -> list[list[FileShare]]:
    """The parts of each attempt, oldest first. The first part is from the file that counts the steps."""
    ordered = sorted(files, key=lambda file: (file.first_segment, file.launch.path))
    submissions = [list(group) for _, group in groupby(ordered, key=lambda file: file.first_segment)]
    attempts = [attempt for submission in submissions for attempt in _merge_submission(submission, times)]
    # The files of a chain's earlier jobs each end with the start of the next.
    return [parts for parts in attempts[:-1] if not all(map(_is_blank, parts))] + attempts[-1:]


def _merge_submission(files: list[FileHistory], times: FileTimes) -> list[list[FileShare]]:
    """The last launches of the files belong together, and so on backwards."""
    main = max(files, key=_fullness)
    others = [_parts_newest_first(file, times) for file in files if file is not main]
    leading = _parts_newest_first(main, times)
    if any(_is_starting_again(leading, parts, times) for parts in others):
        leading.insert(0, FileShare(Launch(main.launch.path, main.launch.segment, main.launch.step), []))
    newest_first = [[part] for part in leading]
    for parts in others:
        parts[:1] = _spread(parts[0], leading, max(0, len(leading) - len(parts)), times)
        newest_first += [[] for _ in range(len(parts) - len(newest_first))]
        for attempt, part in zip(newest_first, parts, strict=False):
            attempt.append(part)
    return newest_first[::-1]


def _fullness(file: FileHistory) -> tuple[int, int, bool]:
    launches = file.launches
    with_points = sum(launch.last_step is not None for launch in launches)
    return with_points, sum(launch.values for launch in launches), any(launch.step is not None for launch in launches)


def _is_blank(part: FileShare) -> bool:
    launch = part.launch
    return launch.step is None and not (part.failures or launch.closing or launch.summary or launch.resume)


def _parts_newest_first(file: FileHistory, times: FileTimes) -> list[FileShare]:
    parts = [FileShare(launch, launch.standing()) for launch in reversed(file.launches)]
    if _evidence(parts[0]) < Evidence.UNCAUGHT and _lines_since_error(file.launch, times) > _LAST_WORDS_LINES:
        parts[0] = FileShare(file.launch, [])
    return parts


def _is_starting_again(leading: list[FileShare], parts: list[FileShare], times: FileTimes) -> bool:
    """Whether the main file's latest start-up lines are a new launch's, as another file shows that the last died."""
    main, part = leading[0].launch, parts[0]
    if not (main.next_launch or main.next_resume or main.starts_again) or _evidence(part) < Evidence.UNCAUGHT:
        return False
    has_died_again = len(part.launch.failures.ends) > 1 + max(0, len(leading) - len(parts))
    return has_died_again or _lead(main, part, times) > _SAME_MOMENT_SECONDS


def _spread(part: FileShare, leading: list[FileShare], unseen: int, times: FileTimes) -> list[FileShare]:
    """Share out another file's last launch among the main file's last attempts, newest first.

    The file does not show where the last `unseen` of them began. Its ends are paired with those attempts in order.
    """
    main, launch = leading[0].launch, part.launch
    if main.step is None and len(leading) == 1:
        return [part]
    lead = _lead(main, part, times)
    if _is_an_old_dump(launch, leading[0], lead):
        return [FileShare(Launch(launch.path, launch.segment), [])]
    if not part.failures:
        is_stale = lead > (_FLUSH_SECONDS if unseen else _EPILOGUE_SECONDS)
        return [part._replace(is_stale=is_stale), *[_alone(launch, [])] * unseen]
    ends = _by_end(part) if unseen or _is_one_process_after_another(launch) else [part.failures]
    # A launch that closed needs no error to explain its end, unless there are errors to spare.
    needs_one = [not (other.launch.last_words or other.failures) for other in leading[1 : unseen + 1]]
    if unseen and (lead > _FLUSH_SECONDS or _are_all_past(part, main, len(ends), needs_one, times)):
        present = FileShare(launch, [], is_stale=True)
    else:
        present = FileShare(launch, ends.pop())
        present = FileShare(launch, []) if _was_survived(present, main, lead, times) else present
    takes_one = [needs or len(ends) >= unseen for needs in needs_one]
    return [present, *(_alone(launch, ends.pop() if takes and ends else []) for takes in takes_one)]


def _are_all_past(part: FileShare, main: Launch, ends: int, needs_one: list[bool], times: FileTimes) -> bool:
    """Whether a file's ends are all those of earlier attempts, though it is about as young as the main file."""
    if ends > len(needs_one):
        return False
    if main.step is None or ErrorKey(part.launch.path, True) in times.before_a_launch:
        return _evidence(part) >= Evidence.UNCAUGHT
    # This attempt closed, earlier ones died unexplained, and the file owes its youth to some later line.
    has_later_lines = times.line_counts.get(part.launch.path, 0) > part.launch.failures.last_sure_line
    return bool(main.last_words) and ends <= sum(needs_one) and has_later_lines


def _is_an_old_dump(launch: Launch, main: FileShare, lead: float) -> bool:
    """Whether a file is a flight recorder's dump that training has gone past, as one left by an earlier launch."""
    counts = [event for event in launch.processes.events if event.process.enqueued is not None]
    if not counts:
        return False
    if (reported := main.launch.reported) and (entered := counts[-1].time):
        return reported.timestamp() - entered.timestamp() > _FLUSH_SECONDS
    return lead > _FLUSH_SECONDS and not main.failures


def _is_one_process_after_another(launch: Launch) -> bool:
    """Whether a file's ends must be those of several launches. Ranks would have a launcher, and a stop has effects."""
    has_launcher = any(failure.event.kind == "exit" or failure.event.label is not None for failure in launch.failures)
    ends = launch.failures.ends
    return not has_launcher and (len(ends) < 2 or ends[-1].is_stop or not ends[-2].is_stop)


def _by_end(part: FileShare) -> list[Sequence[Failure]]:
    """A file's errors, cut before each of those that would end a launch. Oldest first."""
    ends = part.launch.failures.ends
    if len(ends) < 2:
        return [part.failures]
    lines = [end.event.line for end in ends]
    groups: list[list[Failure]] = [[end] for end in ends]
    for failure in part.failures:
        if failure.event.line not in lines:
            groups[max(0, bisect_right(lines, failure.event.line) - 1)].append(failure)
    return [sorted(group, key=lambda failure: failure.event.line) for group in groups]


def _alone(launch: Launch, failures: Sequence[Failure]) -> FileShare:
    """Some of a launch's errors, without its steps or its closing message."""
    end = failures[-1].event.time if failures else None
    return FileShare(Launch(launch.path, launch.segment, end=end, processes=launch.processes), failures)


def _was_survived(part: FileShare, main: Launch, lead: float, times: FileTimes) -> bool:
    """Whether training, which went on for `lead` seconds after another file's errors, has gone past them."""
    if _evidence(part) == Evidence.FATAL:
        return lead > (_FLUSH_SECONDS if main.last_words else _EPILOGUE_SECONDS)
    if _evidence(part) == Evidence.UNCAUGHT:
        # A file that has gone on growing with the run is as young as the run, however old its error.
        went_on = lead > -_AT_ONCE_SECONDS and _lines_since_error(part.launch, times) > 2 * _LAST_WORDS_LINES
        return went_on or lead > _FLUSH_SECONDS
    is_noise = not any(failure.traced or failure.event.kind in GRAVE for failure in part.failures)
    return is_noise or lead > _AT_ONCE_SECONDS


def _lead(main: Launch, part: FileShare, times: FileTimes) -> float:
    """The seconds for which training went on after another file's error or last line: by clock, step or age."""
    other, error_time = part.launch, part.failures[-1].event.time if part.failures else None
    if error_time and main.end:
        lead = main.end.timestamp() - error_time.timestamp()
        if not _is_a_time_zone(lead):
            return lead
    # A file's last step is only the last that it shows, so it can prove only that its error came late.
    if other.last_step is not None and other.last_step == main.step:
        return 0.0
    age = times.ages.get(other.path, 0.0)
    if part.failures:
        age = times.error_ages.get(ErrorKey(other.path, _evidence(part) >= Evidence.UNCAUGHT), age)
    return age - times.ages.get(main.path, 0.0)


def _is_a_time_zone(seconds: float) -> bool:
    """A container and the scheduler often log in different zones, and neither says which."""
    half_hours = round(seconds / _HALF_HOUR)
    return half_hours != 0 and abs(seconds - half_hours * _HALF_HOUR) <= 2 * _FLUSH_SECONDS


def _evidence(part: FileShare) -> Evidence:
    return max((failure.evidence for failure in part.failures), default=Evidence.CAUGHT)


def _lines_since_error(launch: Launch, times: FileTimes) -> int:
    return times.line_counts.get(launch.path, 0) - launch.failures.last_line
