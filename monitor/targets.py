"""Turns what the user typed into jobs: the logs that were found, paired with what Slurm says of them."""

from __future__ import annotations

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ..series.errors import InputError
from ..sources.discover import Found, RunFiles, find, in_order, natural
from ..sources.rescan import Searches
from ..sources.slurm.client import ME, Answer, Runner, Slurm
from ..sources.slurm.output import DEFAULT_LOG, JOB_ID, SlurmJob

MAX_WAITING = 100  # tabs for jobs that have not started; an array may hold thousands
_COURTESY_WAIT = 2.0  # seconds that a report waits for Slurm when only files were named
# Names that sbatch may have chosen. Other logs never cause a query.
_BATCH_LOG = re.compile(r"\.(?:out|err)\Z|[0-9]{3}[^/]*\.(?:log|txt)\Z|\.[oe][0-9]+\Z")


@dataclass(frozen=True, slots=True)
class JobSpec:
    """Where one job's logs are, and what the scheduler says of it."""

    key: str
    name: str
    paths: tuple[str, ...]  # the .out, then the .err; "-" is standard input; none if Slurm has not chosen them yet
    scheduler: str | None = None  # Slurm's state
    time_left: float | None = None  # seconds until the time limit, to the minute
    chain: tuple[tuple[str, ...], ...] = ()  # the paths of the earlier jobs of a --join, oldest first
    slurm_id: str | None = None  # as scancel takes it: "123", or "123_4" for an array task


def default_targets() -> list[str]:
    """What to follow when nothing is named."""
    from shutil import which

    if which("squeue"):
        return [ME]
    if not find(os.curdir).runs:
        raise InputError("no logs in this folder; name a log file, or try spiketail --demo")
    return [os.curdir]


class Targets:
    """The jobs that a set of targets stands for, as files appear and Slurm's queue changes."""

    def __init__(
        self, *, join: bool = False, clock: Callable[[], float] = time.monotonic, run: Runner | None = None
    ) -> None:
        self.problems: dict[str, str] = {}  # by target, or "slurm": why it gives no job
        self.notes: dict[str, str] = {}  # likewise, for what is no error
        self.hopeless = False  # there is no job, and waiting will not bring one
        self.opening = True  # the last poll may have brought what a target held at the start, or that is yet to come
        self._join = join
        self._clock = clock
        self._added: list[str] = []
        self._taken = 0
        self._answered = False
        self._wanted: set[str] = set()  # of Slurm: job ids, and ME
        self._searches = Searches(clock)
        self._slurm = Slurm(clock, run)
        self._polling = threading.Lock()
        self._inputs: object = None
        self._specs: list[JobSpec] = []
        self._shown: set[str] = set()
        self._order: list[str] = []
        self._real_folder = cache(os.path.realpath)

    def add(self, target: str) -> None:
        if target not in self._added:
            self._added.append(target)

    def prime(self) -> None:
        """Give Slurm a moment to answer, so that the first jobs come with its word."""
        self.poll()
        self._slurm.wait(_COURTESY_WAIT)
        self._answered = False  # nobody has seen those jobs yet

    def poll(self, wait: bool = False) -> list[JobSpec]:
        """Every job known now. Unless told to wait, it never waits for Slurm, and only briefly for a file system."""
        with self._polling:
            self.opening = not self._answered or self._taken < len(self._added)
            self._take_added()
            self._searches.refresh(wait)
            found = self._searches.found()
            runs = {os.path.abspath(run.place): run for each in found for run in each.runs}
            names = [os.path.basename(run.paths[0]) for run in runs.values()]
            guessed = [DEFAULT_LOG.fullmatch(name) for name in names if _BATCH_LOG.search(name)]
            self._slurm.ask(self._wanted | {match[1] if match else ME for match in guessed})
            if wait:
                self._slurm.wait(None if self._wanted else _COURTESY_WAIT)

            answer = self._slurm.answer
            minutes = 0 if answer.time is None else (self._clock() - answer.time) // 60
            heard = answer.absent or answer.asked >= self._wanted
            self._answered = heard and all(each.runs or each.problem for each in found)
            inputs = (self._taken, found, answer, minutes)
            if inputs != self._inputs:
                self._inputs = inputs
                self._rebuild(found, runs, answer, 60 * minutes)
            return list(self._specs)

    def _take_added(self) -> None:
        for target in self._added[self._taken :]:
            self._taken += 1
            if target == ME or (JOB_ID.fullmatch(target) and not os.path.lexists(target)):
                self._wanted.add(target)
                self._slurm.hurry()
            else:
                self._searches.add(target)

    def _rebuild(self, found: list[Found], runs: dict[str, RunFiles], answer: Answer, age: float) -> None:
        problems = {each.target: each.problem for each in found if each.problem}
        notes = {each.target: each.note for each in found if each.note}
        jobs = self._asked_for(answer, notes)
        me, ids = ME in self._wanted, sorted(self._wanted - {ME})
        for job_id in ids:
            if problem := _id_problem(job_id, answer):
                # A job that Slurm has forgotten may have left its log here, under the default name.
                nearby = find(f"slurm-{job_id}*.out").runs
                left = [run for run in nearby if run.place.startswith((f"slurm-{job_id}.", f"slurm-{job_id}_"))]
                runs.update((os.path.abspath(run.place), run) for run in left)
                if not left:
                    problems[job_id] = problem
        specs = [_aged(spec, age) for spec in self._pair(runs, jobs, answer)]
        if answer.error and (me or (ids and not answer.absent)):
            problems["slurm"] = answer.error
        elif answer.error and any(spec.scheduler for spec in specs):
            notes["slurm"] = answer.error
        elif me and ME in answer.asked and not jobs:
            notes[ME] = "you have no batch jobs in Slurm's queue"
        self._shown.update(spec.key for spec in specs)
        self._specs = self._joined(specs) if self._join else specs
        self.problems, self.notes = problems, notes
        ids_refused = all(job_id in problems for job_id in ids)
        self.hopeless = not specs and not found and ids_refused and (answer.absent or not me)

    def _asked_for(self, answer: Answer, notes: dict[str, str]) -> list[SlurmJob]:
        mine = answer.mine if ME in self._wanted else ()
        jobs = [job for job in answer.jobs.values() if job.names & self._wanted or job.id in mine]
        jobs = sorted((job for job in jobs if _has_tab(job)), key=lambda job: natural(job.id))
        waiting = sorted((job for job in jobs if not job.started), key=lambda job: not job.alive)
        hidden = {job.id for job in waiting[MAX_WAITING:] if _key(job) not in self._shown}
        if hidden:
            notes["waiting"] = f"{len(hidden):,} more jobs have not started, and get a tab as others do"
        return [job for job in jobs if job.id not in hidden]

    def _pair(self, runs: dict[str, RunFiles], jobs: list[SlurmJob], answer: Answer) -> Iterator[JobSpec]:
        """One spec for each job, whether it was named as a file, through Slurm or both. The first name stays."""
        # Jobs that share a file overwrite it, so it belongs to the latest.
        by_age = sorted(answer.jobs.values(), key=lambda job: (job.alive and job.started, int(job.number)))
        writers = {self._real(path): job for job in by_age for path in job.paths}
        tabs = {job.id for job in jobs if _key(job) in self._shown}
        for (key, run), name in zip(runs.items(), _short_names(list(runs)), strict=True):
            job = writers.get(run.real_path)
            if job is None:
                yield JobSpec(key, name, run.paths)
            elif job.id not in tabs or key in self._shown:
                own = {self._real(path): path for path in reversed(run.paths)} | {run.real_path: run.paths[0]}
                both = tuple(own.get(self._real(path), path) for path in job.paths)
                paths = both if job.id not in tabs and len(both) >= len(run.paths) else run.paths
                yield JobSpec(key, name, paths, job.state, job.time_left, slurm_id=job.id)
                tabs.add(job.id)
        for job in jobs:
            if job.id not in tabs or _key(job) in self._shown:
                paths = tuple(path for path in job.paths if writers[self._real(path)] is job)
                yield JobSpec(_key(job), f"{job.name} {job.id}", paths, job.state, job.time_left, slurm_id=job.id)

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)  # an array's thousands of logs share a folder, which is resolved once
        return os.path.join(self._real_folder(folder), name)

    def _joined(self, specs: list[JobSpec]) -> list[JobSpec]:
        """The specs as one run. Links that are still queued add no file, but keep the run alive."""
        links = {spec.key: spec for spec in specs if spec.paths and _has_begun(spec)}
        queued = [spec for spec in specs if spec.key not in links and spec.scheduler == "PENDING"]
        if not links:
            return [replace(spec, key="join") for spec in (queued or specs)[:1]]
        # An order that rests on modification times must not change as the files grow.
        if set(links) != set(self._order):
            self._order = in_order({key: spec.paths[0] for key, spec in links.items()})
        *earlier, last = (links[key] for key in self._order)
        if queued and last.scheduler not in ("RUNNING", "SUSPENDED", "PENDING"):
            last = replace(last, scheduler="PENDING", slurm_id=queued[0].slurm_id)
        name = f"{last.name} +{len(earlier)}" if earlier else last.name
        return [replace(last, key="join", name=name, chain=tuple(spec.paths for spec in earlier))]


def _key(job: SlurmJob) -> str:
    return f"slurm:{job.id}"


def _has_tab(job: SlurmJob) -> bool:
    return job.batch and bool(job.paths or job.alive or not job.started)


def _has_begun(spec: JobSpec) -> bool:
    return spec.scheduler in (None, "RUNNING") or any(map(os.path.exists, spec.paths))


def _aged(spec: JobSpec, age: float) -> JobSpec:
    return spec if spec.time_left is None else replace(spec, time_left=max(spec.time_left - age, 0))


def _id_problem(job_id: str, answer: Answer) -> str | None:
    jobs = [job for job in answer.jobs.values() if job_id in job.names]
    if not jobs and answer.absent:
        return f"{job_id}: no such file, and {answer.error}"
    if not jobs and job_id in answer.gone:
        return f"{job_id}: no such file or Slurm job; check the id with squeue, or give the log's path"
    if not jobs or any(map(_has_tab, jobs)):
        return None
    if not jobs[0].batch:
        return f"{job_id}: an interactive job has no log; send its output to a file and give that path"
    return f"{job_id}: the job is over ({jobs[0].state or 'gone'}) and its log was not found; give the log's path"


def _short_names(paths: Sequence[str]) -> list[str]:
    """The shortest ending of each path that tells it from the others."""
    endings = [
        [os.sep.join(parts[-n:]) for n in range(1, len(parts) + 1)] for parts in (p.split(os.sep) for p in paths)
    ]
    counts = Counter(ending for options in endings for ending in options)
    return [next(ending for ending in options if counts[ending] == 1) for options in endings]
