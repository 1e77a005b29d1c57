"""One round of questions to squeue and sacct, and what their answers add to what was known."""

from __future__ import annotations

import fnmatch
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from ..gather.discover import find_nearby
from .answer import ME, Answer, Filters, is_owner
from .commands import Runner, output
from .job_files import is_overwritten, named_paths, recalled_paths, step_logs
from .jobs import SlurmJob
from .options import submission_options
from .sacct import Accounts
from .squeue import ALL_STATES, SQUEUE, read_queue

_SINGLY = 4  # ids that get a call each: for a list of them, squeue fetches the whole cluster's jobs
_MOST_IDS = 5000  # in one call: Linux allows an argument 128 kB
_PATIENCE = 60  # queries, so an hour, for the accounts to say how a job ended
_STARTING = 600.0  # seconds, in which a job's steps are asked for at every query
_ACCOUNTS_INTERVAL = 600.0  # seconds between other questions that the accounts have answered before


class Survey:
    """Remembers what the accounts have been asked, so as to ask only for what may have changed."""

    def __init__(self, run: Runner, filters: Filters, clock: Callable[[], float]) -> None:
        self._run, self._filters, self._clock = run, filters, clock
        self._accounts = Accounts(run)
        self._accounts_error: str | None = None
        self._has_accounts = True
        self._misses: Counter[str] = Counter()  # how often an id was in neither the queue nor the accounts
        self._settled: set[str] = set()  # ids of which there is no more to learn
        self._recalled: dict[str, tuple[object, float]] = {}  # by id: how the job stood then, and when
        self._listed_at: dict[str, float] = {}  # by owner: when the accounts last listed its jobs

    def update(self, old: Answer, wanted: set[str], guessed: set[str]) -> Answer:
        """OSError or ValueError if squeue fails. The accounts may fail: many clusters keep none."""
        now, asked = time.time(), wanted | guessed
        if self._has_accounts:
            self._accounts_error = None
        owners = sorted(filter(is_owner, asked))
        ids = asked.difference(owners, self._settled)
        unfinished = {job.id for job in old.jobs.values() if job.alive} | self._misses.keys()
        queue, owned = self._queue(owners, ids, unfinished | (ids & wanted), now)
        missing = (ids | unfinished) - _names(queue.values())

        accounts: dict[str, SlurmJob] = {}
        for owner in filter(is_owner, wanted):
            accounts |= (ended := self._ended_jobs(owner, now))
            owned[owner] |= ended
        selected = old.selected | self._select(wanted, owned, queue)
        due = {job.id for job in queue.values() if job.id in selected and self._is_due(job, now)}
        # An array's early tasks may have left the queue already.
        arrays = (ids - self._recalled.keys()) & {job.array for job in queue.values()}
        unknown = {name for name in missing if name not in old.jobs or not old.jobs[name].end}
        accounts |= self._recall((due | arrays | unknown) - accounts.keys(), now)
        selected |= self._select(wanted, {}, accounts)
        if not self._accounts_error:
            self._recalled |= {name: (_standing(queue.get(name)), self._clock()) for name in due | arrays}

        jobs = _merged(old.jobs, queue, accounts, selected)
        self._note_missing(missing, jobs)
        gone = (old.gone | missing) - _names(queue.values())
        return Answer(jobs, selected, old.asked | asked, gone, self._clock(), accounts_error=self._accounts_error)

    def _select(
        self, wanted: set[str], owned: Mapping[str, Mapping[str, SlurmJob]], jobs: Mapping[str, SlurmJob]
    ) -> frozenset[str]:
        by_owner = (job for owner in wanted & owned.keys() for job in owned[owner].values())
        by_name = {job.id for job in by_owner if self._has_the_name(job)}
        return frozenset(by_name | {job.id for job in jobs.values() if job.names & wanted})

    def _has_the_name(self, job: SlurmJob) -> bool:
        pattern = self._filters.name or "*"
        return job.name == pattern or fnmatch.fnmatchcase(job.name, pattern)  # run[1] would not match itself

    # The queue

    def _queue(
        self, owners: Sequence[str], ids: set[str], expected: set[str], now: float
    ) -> tuple[dict[str, SlurmJob], dict[str, dict[str, SlurmJob]]]:
        """The jobs in the queue, and those of each owner. An `expected` id that is missing gets a second look."""
        # Many ids are mostly the user's own, which one cheap call gives.
        owners = [*owners, ME] if len(ids) > _SINGLY and ME not in owners else owners
        owned = {owner: self._squeue(now, ALL_STATES, owner) for owner in owners}
        queue = {name: job for jobs in owned.values() for name, job in jobs.items()}
        queue |= self._by_id(ids - _names(queue.values()), now, ALL_STATES)
        # Up to 21.08, "all" states leave out a job that is requeued and held, which squeue's default shows.
        return queue | self._by_id(expected - _names(queue.values()), now), owned

    def _by_id(self, ids: set[str], now: float, *options: str) -> dict[str, SlurmJob]:
        groups = [{name} for name in sorted(ids)] if len(ids) <= _SINGLY else [ids]
        return {name: job for group in groups for name, job in self._squeue(now, *options, _selecting(group)).items()}

    def _squeue(self, now: float, *options: str) -> dict[str, SlurmJob]:
        return {job.id: job for job in read_queue(output(self._run, [*SQUEUE, *options]), now)}

    def _note_missing(self, missing: set[str], jobs: Mapping[str, SlurmJob]) -> None:
        """An id is asked for again while the accounts fail, or have not yet heard of its job's end."""
        open_ended = _names(job for job in jobs.values() if job.state is None)
        doubtful = missing if self._accounts_error else missing & open_ended
        doubtful = {name for name in doubtful if self._has_accounts and self._misses[name] < _PATIENCE}
        self._misses = Counter({name: self._misses[name] + 1 for name in doubtful})
        self._settled |= missing - doubtful

    # The accounts

    def _is_due(self, job: SlurmJob, now: float) -> bool:
        """Whether the accounts may have news of a job in the queue: its steps, or its turns before a requeue."""
        standing, asked_at = self._recalled.get(job.id, (None, -math.inf))
        if not (job.batch and job.started) or job.state != "RUNNING":
            return job.batch and job.started and standing != _standing(job)
        is_starting = any(now - (each.start or 0) < _STARTING for each in job.allocations)
        return is_starting or standing != _standing(job) or self._clock() - asked_at >= _ACCOUNTS_INTERVAL

    def _ended_jobs(self, owner: str, now: float) -> dict[str, SlurmJob]:
        """With --since. It is asked again, as a short job can come and go between two looks at the queue."""
        since, listed_at = self._filters.since, self._listed_at.get(owner, -math.inf)
        if since is None or self._clock() - listed_at < _ACCOUNTS_INTERVAL:
            return {}
        start = max(since, now - (self._clock() - listed_at) - _ACCOUNTS_INTERVAL)
        user = f"--user={os.getuid()}" if owner == ME else owner
        listed = self._sacct(now, f"--starttime=now-{math.ceil(now - start)}seconds", user)
        jobs = {name: job for name, job in listed.items() if self._has_the_name(job)}
        if not self._accounts_error:
            self._listed_at[owner] = self._clock()
        # The listing leaves out the turns and steps that ended before its start.
        return jobs | self._recall({job.id for job in jobs.values() if job.allocations[0].submitted <= start}, now)

    def _recall(self, ids: set[str], now: float) -> dict[str, SlurmJob]:
        ordered = sorted(ids)
        groups = (ordered[at : at + _MOST_IDS] for at in range(0, len(ordered), _MOST_IDS))
        return {name: job for group in groups for name, job in self._sacct(now, _selecting(group)).items()}

    def _sacct(self, now: float, *selection: str) -> dict[str, SlurmJob]:
        if not self._has_accounts:
            return {}
        try:
            return {job.id: job for job in self._accounts.jobs(selection, now)}
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            self._accounts_error = "sacct is not on PATH" if is_missing else str(error)
            self._has_accounts = not is_missing and "is disabled" not in str(error)
            return {}


def _standing(job: SlurmJob | None) -> object:
    return job and (job.state, job.restarts)


def _names(jobs: Iterable[SlurmJob]) -> set[str]:
    return {name for job in jobs for name in job.names}


def _selecting(ids: Iterable[str]) -> str:
    return "--jobs=" + ",".join(sorted(ids))


def _merged(
    old: Mapping[str, SlurmJob],
    queue: Mapping[str, SlurmJob],
    accounts: Mapping[str, SlurmJob],
    selected: frozenset[str],
) -> dict[str, SlurmJob]:
    runs = cache(lambda folder: find_nearby(folder).runs)
    options = cache(submission_options)
    jobs = {name: job if not job.alive else _vanished(job) for name, job in old.items()}
    for name in queue.keys() | accounts.keys():
        known = [each[name] for each in (accounts, old) if name in each]
        job = _with_history(queue[name], known) if name in queue else _with_history(known[0], known[1:])
        given = options(job.command, job.folder) if name in accounts else {}
        paths = (named_paths(job) if name in queue else ()) or (old[name].paths if name in old else ())
        if not paths and name not in queue:
            paths = recalled_paths(job, given, lambda folder: [path for run in runs(folder) for path in run.paths])
        job = job._replace(paths=paths, dependency=job.dependency or given.get("dependency", ""))
        jobs[name] = job._replace(overwritten=is_overwritten(job), step_logs=step_logs(job) if name in selected else ())
    return jobs


def _vanished(job: SlurmJob) -> SlurmJob:
    return job._replace(state=None, time_left=None, reason=None, expected_start=None)


def _with_history(job: SlurmJob, known: Sequence[SlurmJob]) -> SlurmJob:
    """A job with what the queue does not tell, or no longer does. `known` has the most reliable first."""
    allocations = job.allocations
    if known and allocations:
        # A requeue counts as a new submission.
        earlier = [each for each in known[0].allocations if each.start and each.submitted < allocations[0].submitted]
        earlier = [each._replace(state="REQUEUED") if each.state == "RUNNING" else each for each in earlier]
        failed_nodes = {each.submitted: each.failed_node for each in known[0].allocations}
        own = (each._replace(failed_node=each.failed_node or failed_nodes.get(each.submitted)) for each in allocations)
        allocations = (*earlier, *own)
    return job._replace(
        allocations=allocations,
        dependency=next(filter(None, (each.dependency for each in (*known, job))), ""),
        command=next(filter(None, (each.command for each in (job, *known))), ""),
        steps=next(filter(None, (each.steps for each in (job, *known))), ()),
    )
