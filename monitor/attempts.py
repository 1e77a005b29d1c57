"""Adds what Slurm knows to the attempts that a run's logs show, and finds the nodes that keep failing."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from ..detectors.state.causes import SCHEDULER_CAUSES
from ..detectors.state.outcome import ENDED, Attempt
from ..series.patterns import lazy_regex
from ..sources.slurm.jobs import Allocation

_CLOCKS_DIFFER = 5.0  # seconds, between a node and the controller
_NODE_NAME = lazy_regex(r"[A-Za-z][\w-]*", re.ASCII)  # it comes from a log, and will be pasted into a command


def with_allocations(attempts: Sequence[Attempt], allocations: Sequence[Allocation]) -> tuple[Attempt, ...]:
    """The attempts with their job ids, and with Slurm's times and causes where the log has none.

    An earlier allocation that left nothing in the logs becomes an attempt with no steps.
    """
    started = [allocation for allocation in allocations if allocation.start]
    places = _places(attempts, started)
    launches = Counter(places)
    result: list[Attempt] = []
    listed = 0  # allocations that have their attempts
    for number, (attempt, place) in enumerate(zip(attempts, places, strict=True)):
        if place is None:
            ids = {allocation.job_id for allocation in allocations if attempt.path in allocation.paths}
            result.append(replace(attempt, slurm_id=ids.pop()) if len(ids) == 1 else attempt)
            continue
        result += [
            _ended_by(each, _begun_in(each, Attempt(None, None, None, "idle"))) for each in started[listed:place]
        ]
        launches[place] -= 1
        allocation = started[place]
        attempt = _begun_in(allocation, attempt) if place >= listed else replace(attempt, slurm_id=allocation.job_id)
        is_over = number + 1 < len(attempts) or attempt.state in (*ENDED, "waiting")
        result.append(_ended_by(allocation, attempt) if is_over and not launches[place] else attempt)
        listed = place + 1
    return tuple(result)


def _places(attempts: Sequence[Attempt], allocations: Sequence[Allocation]) -> list[int | None]:
    """The index of each attempt's allocation, where that can be told."""
    places: dict[int, int] = {}
    by_writers: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for number, attempt in enumerate(attempts):
        by_writers[tuple(index for index, each in enumerate(allocations) if attempt.path in each.paths)].append(number)
    for writers, numbers in by_writers.items():
        by_time = [_running_at(attempts[number].start, writers, allocations) for number in numbers]
        if len(writers) == 1:
            places.update(dict.fromkeys(numbers, writers[0]))
        elif None not in by_time:
            places.update((number, index) for number, index in zip(numbers, by_time, strict=True) if index is not None)
        elif len(numbers) <= len(writers):  # a requeue empties the log, so what is left of it is the latest
            places.update(zip(reversed(numbers), reversed(writers), strict=False))
    return [places.get(number) for number in range(len(attempts))]


def _running_at(time: datetime | None, indices: Sequence[int], allocations: Sequence[Allocation]) -> int | None:
    for index in reversed(indices) if time else ():
        start, until = allocations[index].start or 0, allocations[index].until
        if time and start - _CLOCKS_DIFFER <= time.timestamp() <= until + _CLOCKS_DIFFER:
            return index
    return None


def _begun_in(allocation: Allocation, attempt: Attempt) -> Attempt:
    start = attempt.start or datetime.fromtimestamp(allocation.start or 0)
    return replace(attempt, slurm_id=allocation.job_id, start=start)


def _ended_by(allocation: Allocation, attempt: Attempt) -> Attempt:
    if allocation.state == "RUNNING":
        return attempt
    attempt = replace(attempt, end=attempt.end or datetime.fromtimestamp(allocation.until))
    cause = SCHEDULER_CAUSES.get(allocation.state)
    if attempt.state == "waiting":  # it was requeued, or the next job of its chain is pending
        return replace(attempt, cause=attempt.cause or cause)
    if attempt.state != "idle":  # the log has said how it ended
        return attempt
    if cause:
        return replace(attempt, state="cancelled" if cause == "cancelled" else "failed", cause=cause)
    return replace(attempt, state="finished") if allocation.state == "COMPLETED" else attempt


def nodes_to_exclude(attempts: Sequence[Attempt], allocations: Sequence[Allocation]) -> dict[str, int]:
    """The nodes that failed more than once, with how often. Their names are safe to paste after --exclude=."""
    by_logs = Counter(node for node, _ in set(_failures(attempts)))
    by_slurm = Counter(allocation.failed_node for allocation in allocations if allocation.failed_node)
    counts = by_logs | by_slurm  # the larger, as both may tell of one failure
    return {node: count for node, count in sorted(counts.items()) if count > 1 and _NODE_NAME.fullmatch(node)}


def _failures(attempts: Sequence[Attempt]) -> Iterator[tuple[str, object]]:
    """Each failure's node, and what tells it from that node's other failures."""
    for number, attempt in enumerate(attempts):
        # Memory runs out on the rank with the most to hold, on whichever node that rank runs.
        if attempt.culprit and attempt.culprit.host and attempt.cause != "oom":
            # An exception that comes back at the same step lies in the code or the data.
            occasion = f"step {attempt.last_step}" if attempt.cause == "traceback" else number
            yield attempt.culprit.host.partition(".")[0], occasion
