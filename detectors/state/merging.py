"""Lines up the launches in a run's files, so that the run has one history and one end.

The main file is the one that counts the steps. The others, such as an error log, often show no steps, and so not
where a launch began.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby

from .failures import Evidence, Failure
from .file_order import EPILOGUE_SECONDS, FLUSH_SECONDS, LAST_WORDS_LINES, ErrorKey, FileShare, FileTimes
from .history import FileHistory
from .launches import Launch

_SAME_MOMENT = 0.5  # seconds; a launcher takes longer than this to start a program again


def merge(files: Iterable[FileHistory], times: FileTimes) -> list[list[FileShare]]:
    """The files' shares of each attempt, oldest first. The main file's comes first in each."""
    ordered = sorted(files, key=lambda file: (file.first_segment, file.launch.path))
    submissions = [list(group) for _, group in groupby(ordered, key=lambda file: file.first_segment)]
    attempts = [attempt for submission in submissions for attempt in _merge_submission(submission, times)]
    # The files of a chain's earlier jobs each end with the start of the next.
    return [shares for shares in attempts[:-1] if not all(map(_is_blank, shares))] + attempts[-1:]


def _merge_submission(files: list[FileHistory], times: FileTimes) -> list[list[FileShare]]:
    """The last launches of the files belong together, and so on backwards. So these lists are newest first."""
    main_file = max(files, key=_fullness)
    main = _shares(main_file, times)
    others = [_shares(file, times) for file in files if file is not main_file]
    if any(_is_starting_again(main, shares, times) for shares in others):
        last = main_file.launch
        main.insert(0, FileShare(Launch(last.path, last.segment, last.step), []))
    attempts = [[share] for share in main]
    for shares in others:
        shares[:1] = _share_out(shares[0], main, _unseen(main, shares), times)
        attempts += [[] for _ in range(len(shares) - len(attempts))]
        for attempt, share in zip(attempts, shares, strict=False):
            attempt.append(share)
    return attempts[::-1]


def _fullness(file: FileHistory) -> tuple[int, int, bool]:
    launches = file.launches
    with_points = sum(launch.last_step is not None for launch in launches)
    return with_points, sum(launch.values for launch in launches), any(launch.step is not None for launch in launches)


def _is_blank(share: FileShare) -> bool:
    launch = share.launch
    return launch.step is None and not (share.failures or launch.closing or launch.summary or launch.resume)


def _shares(file: FileHistory, times: FileTimes) -> list[FileShare]:
    """A file's launches, newest first. A handled error that many lines follow was not the end of the last."""
    shares = [FileShare(launch, launch.standing()) for launch in reversed(file.launches)]
    if shares[0].evidence < Evidence.UNCAUGHT and times.lines_since_error(file.launch) > LAST_WORDS_LINES:
        shares[0] = FileShare(file.launch, [])
    return shares


def _unseen(main: list[FileShare], other: list[FileShare]) -> int:
    """How many of the main file's launches another file does not show."""
    return max(0, len(main) - len(other))


def _is_starting_again(main: list[FileShare], other: list[FileShare], times: FileTimes) -> bool:
    """Whether the main file's latest start-up lines are a new launch's, as another file shows that the last died."""
    launch, share = main[0].launch, other[0]
    if not (launch.next_launch or launch.next_resume or launch.starts_again):
        return False
    if share.evidence < Evidence.UNCAUGHT:
        return len(other) > len(main)  # the other file already shows the new launch, as when it was begun afresh
    has_died_again = len(share.launch.failures.ends) > 1 + _unseen(main, other)
    return has_died_again or times.trained_on(launch, share) > _SAME_MOMENT


def _share_out(share: FileShare, main: list[FileShare], unseen: int, times: FileTimes) -> list[FileShare]:
    """Divide another file's last launch among the present attempt and the `unseen` ones before it, newest first."""
    present, launch = main[0].launch, share.launch
    if present.step is None and len(main) == 1:
        return [share]
    if times.is_an_old_dump(main[0], share):
        return [FileShare(Launch(launch.path, launch.segment), [])]
    if share.failures:
        return _pair_ends(share, present, main[1 : unseen + 1], times)
    is_stale = times.trained_on(present, share) > (FLUSH_SECONDS if unseen else EPILOGUE_SECONDS)
    return [share._replace(is_stale=is_stale), *[_errors_alone(launch, [])] * unseen]


def _pair_ends(share: FileShare, present: Launch, earlier: list[FileShare], times: FileTimes) -> list[FileShare]:
    """Give a file's ends to the attempts in order. `earlier` are those whose ends it may hold, newest first."""
    launch = share.launch
    ends = _cut_at_ends(share) if earlier or launch.failures.are_of_one_process_at_a_time else [share.failures]
    unexplained = [not (attempt.launch.last_words or attempt.failures) for attempt in earlier]
    if earlier and _are_all_past(share, present, len(ends), unexplained, times):
        shares = [FileShare(launch, [], is_stale=True)]
    else:
        last = FileShare(launch, ends.pop())
        shares = [FileShare(launch, []) if times.was_survived(present, last) else last]
    has_one_for_each = len(ends) >= len(earlier)
    for needs_one in unexplained:
        shares.append(_errors_alone(launch, ends.pop() if ends and (needs_one or has_one_for_each) else []))
    return shares


def _are_all_past(share: FileShare, present: Launch, ends: int, unexplained: list[bool], times: FileTimes) -> bool:
    """Whether even a file's last end is that of an earlier attempt. `unexplained` says which of those show none."""
    path = share.launch.path
    if times.trained_on(present, share) > FLUSH_SECONDS:
        return True
    if ends > len(unexplained):
        return False
    if present.step is None or ErrorKey(path, is_sure=True) in times.before_a_launch:
        return share.evidence >= Evidence.UNCAUGHT
    # The present attempt closed, and the file may owe its youth to some line after its error.
    has_later_lines = times.line_counts.get(path, 0) > share.launch.failures.last_sure_line
    return bool(present.last_words) and ends <= sum(unexplained) and has_later_lines


def _cut_at_ends(share: FileShare) -> list[Sequence[Failure]]:
    """A file's errors, cut before each of those that would end a launch. Oldest first."""
    ends = share.launch.failures.ends
    if len(ends) < 2:
        return [share.failures]
    lines = [end.event.line for end in ends]
    groups: list[list[Failure]] = [[end] for end in ends]
    for failure in share.failures:
        if failure.event.line not in lines:
            groups[max(0, bisect_right(lines, failure.event.line) - 1)].append(failure)
    return [sorted(group, key=lambda failure: failure.event.line) for group in groups]


def _errors_alone(launch: Launch, failures: Sequence[Failure]) -> FileShare:
    """Some of a launch's errors, without its steps or its closing message."""
    end = failures[-1].event.time if failures else None
    return FileShare(Launch(launch.path, launch.segment, end=end, processes=launch.processes), failures)
