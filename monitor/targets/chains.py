"""Finds the Slurm jobs that continue one another, and makes one run of them.

Slurm's word is not enough: a sweep can be run through dependencies or as --array=1-N%1, just as a chain is. So once
a job reports steps, they decide. Two experiments shown as one is worse than one shown as two.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from ...sources.slurm.jobs import SlurmJob
from ...sources.slurm.options import split_command
from ..spec import JobSpec
from . import step_range

_HOLDS_NODES = ("RUNNING", "SUSPENDED", "CONFIGURING", "COMPLETING")
_BUFFERED_REPORTS = 100  # a job that is killed loses what Python has not flushed, which is up to 8 kB
_LATEST_OF_A_NAME = 64  # jobs; those of a chain follow one another closely, and an array may have thousands
_RESUBMIT_SECONDS = 60.0  # a script that submits its own successor does so as it ends


class Link:
    """One job that may be part of a chain. Its logs are looked at only if the question arises."""

    def __init__(self, job: SlurmJob, spec: JobSpec) -> None:
        self.job, self.spec = job, spec

    @cached_property
    def beginning(self) -> step_range.Beginning | None:
        return step_range.beginning(self.spec.logs) if self.job.started else None

    @cached_property
    def last_report(self) -> float | None:
        return self.beginning and step_range.last_report(self.spec.logs, self.beginning.unit)

    @cached_property
    def awaited(self) -> set[str]:
        """The ids in its dependency, without the minutes that "after:123+5" adds."""
        return set(re.findall(r":([0-9]+(?:_[0-9]+)?)", self.job.dependency))

    @cached_property
    def script(self) -> list[str]:
        """With its arguments."""
        return split_command(self.job.command)[1]


class Chain:
    """Jobs that make up one run, oldest first."""

    def __init__(self, first: Link) -> None:
        self.links = [first]
        self.is_proven = False  # one of them has been seen to go on from another's steps

    @property
    def last(self) -> SlurmJob:
        return self.links[-1].job

    @property
    def last_trained(self) -> Link | None:
        return next((link for link in reversed(self.links) if link.beginning), None)

    def is_open_to(self, job: SlurmJob) -> bool:
        # Where a task was resumed by the same task of another array, the arrays are sweeps and each index is a run.
        is_one_task = len(self.links) > 1 and self.last.task is not None and self.links[-2].job.task == self.last.task
        return _is_over_before(self.last, job) and not (is_one_task and job.task != self.last.task)

    def spec(self) -> JobSpec:
        """It has the key of its first job, and the id and state of its current one."""
        begun = [link.spec for link in self.links if link.job.started]
        queued = [link.spec for link in self.links if not link.job.started and link.job.alive]
        spec = as_one_run(begun, queued) if begun else (queued or [self.links[0].spec])[0]
        return replace(spec, key=self.links[0].spec.key)


def as_one_run(begun: Sequence[JobSpec], queued: Sequence[JobSpec]) -> JobSpec:
    """Jobs that are still queued add no file, but keep the run alive."""
    is_waiting = queued and begun[-1].scheduler not in (*_HOLDS_NODES, "PENDING")
    current, counted = (queued[0], [*begun, queued[0]]) if is_waiting else (begun[-1], begun)
    seen: set[str] = set()
    submissions = []
    for spec in begun:  # a metric file that several jobs add to is read once
        submissions.append(tuple(log for log in spec.logs if log.key not in seen))
        seen.update(log.key for log in spec.logs)
    *earlier, logs = list(filter(None, submissions)) or [()]
    name = f"{current.name} +{len(counted) - 1}" if len(counted) > 1 else current.name
    allocations = tuple(allocation for spec in counted for allocation in spec.allocations)
    return replace(current, name=name, logs=logs, chain=tuple(earlier), allocations=allocations)


def find_chains(links: Iterable[Link]) -> list[Chain]:
    """Every job is in exactly one of the chains. Most are alone in theirs."""
    by_place: dict[tuple[str, str], list[Link]] = defaultdict(list)
    for link in sorted(links, key=_order):
        by_place[link.job.user, link.job.folder].append(link)
    return [chain for neighbours in by_place.values() for chain in _chains_among(neighbours)]


def _order(link: Link) -> tuple[float, int, int]:
    job = link.job
    return job.start or (0 if job.started else math.inf), int(job.array or job.number), job.task or 0


def _chains_among(links: Sequence[Link]) -> list[Chain]:
    chains: list[Chain] = []
    by_name: dict[str, list[Chain]] = defaultdict(list)
    by_id: dict[str, Chain] = {}
    for link in links:
        related = by_name[link.job.name][-_LATEST_OF_A_NAME:] + [
            by_id[name] for name in sorted(link.awaited) if name in by_id
        ]
        free = [chain for chain in dict.fromkeys(related) if chain.is_open_to(link.job)]
        if chain := _continued(link, free, links) if free else None:
            chain.is_proven |= link.beginning is not None
            chain.links.append(link)
        else:
            chains.append(chain := Chain(link))
        by_name[link.job.name].append(chain)
        by_id.update(dict.fromkeys(link.job.names, chain))
    return chains


def _continued(link: Link, chains: Sequence[Chain], neighbours: Sequence[Link]) -> Chain | None:
    """The chain that a job continues, if there is just one that it can."""
    if fitting := [chain for chain in chains if _shares_its_log(link, chain)]:
        return fitting[-1]
    if link.beginning is None:
        fitting = [chain for chain in chains if _is_meant_to_follow(link, chain)]
    else:
        fitting = [chain for chain in chains if _goes_on_from(link, chain)]
        fitting = [chain for chain in fitting if not _is_a_branch(link, chain, neighbours)]
    fitting = [chain for chain in fitting if _is_tied(link, chain)] or fitting
    return fitting[0] if len(fitting) == 1 else None


def _is_over_before(earlier: SlurmJob, later: SlurmJob) -> bool:
    return not later.started or (earlier.end or math.inf) <= (later.start or 0) + 1  # Slurm's times are whole seconds


def _waits_for(link: Link, job: SlurmJob) -> bool:
    is_singleton = "singleton" in link.job.dependency and link.job.name == job.name
    return is_singleton or not link.awaited.isdisjoint(job.names)


def _is_next_in_line(link: Link, chain: Chain) -> bool:
    """By a dependency, or as a later task of the same array."""
    return _waits_for(link, chain.last) or (link.job.array is not None and link.job.array == chain.last.array)


def _is_tied(link: Link, chain: Chain) -> bool:
    """Whether it is next in line, or is the same task of an array that was submitted again."""
    return _is_next_in_line(link, chain) or (link.job.task is not None and link.job.task == chain.last.task)


def _shares_its_log(link: Link, chain: Chain) -> bool:
    """Then there is only one log to show, whether they append to it or overwrite it."""
    return bool(link.job.paths) and link.job.paths == chain.last.paths and _is_next_in_line(link, chain)


def _goes_on_from(link: Link, chain: Chain) -> bool:
    """Whether a job resumed from a step that the chain's latest training reached."""
    before = chain.last_trained if link.beginning and link.beginning.resumed_from else None
    if not (link.beginning and before and before.beginning and before.beginning.unit == link.beginning.unit):
        return False
    if not _is_tied(link, chain) and link.script != before.script:
        return False
    # The last save can come after the last report.
    has_completed = before.job.state == "COMPLETED"
    unseen = max(link.beginning.stride, before.beginning.stride) * (1 if has_completed else _BUFFERED_REPORTS)
    if link.beginning.resumed_from > (before.last_report or 0) + unseen:
        return False
    # The runs of a sweep may all start from one checkpoint. A chain does so again only after a failure.
    return link.beginning.first > before.beginning.first or (chain.is_proven and not has_completed)


def _is_a_branch(link: Link, chain: Chain, neighbours: Sequence[Link]) -> bool:
    """Whether another job went on from the same chain at the same time, as in a sweep of fine-tunes."""
    others = (other for other in neighbours if other is not link and other.job.started)
    alongside = (other for other in others if _ran_together(link.job, other.job))
    if not _is_tied(link, chain):
        return any(other.job.name == link.job.name and _goes_on_from(other, chain) for other in alongside)
    return any(_is_tied(other, chain) and _goes_on_from(other, chain) for other in alongside)


def _ran_together(one: SlurmJob, other: SlurmJob) -> bool:
    return not _is_over_before(one, other) and not _is_over_before(other, one)


def _is_meant_to_follow(link: Link, chain: Chain) -> bool:
    """For a job that has reported no step: it is queued, or starting, or it failed as it started."""
    job, last = link.job, chain.last
    if job.name != last.name or job.reason == "DependencyNeverSatisfied":
        return False
    if link.script and chain.links[-1].script not in ([], link.script):  # the queue does not give a job's command
        return False
    if not chain.is_proven:
        return _waits_for(link, last) and last.state != "COMPLETED"
    submitted = job.allocations[0].submitted if job.allocations else math.inf
    is_resubmitted = (last.start or math.inf) <= submitted <= (last.end or 0) + _RESUBMIT_SECONDS
    return _is_next_in_line(link, chain) or is_resubmitted
