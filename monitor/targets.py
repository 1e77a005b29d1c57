"""Turns what the user typed into jobs: the logs that were found, paired with what Slurm says of them."""

from __future__ import annotations

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from ..series.errors import InputError
from ..sources.gather.discover import find, find_nearby, join_named_parts
from ..sources.gather.names import in_order, natural, single_log
from ..sources.gather.rescan import Searches
from ..sources.gather.runs import File, Found, LogSpec, RunFiles
from ..sources.slurm.client import ME, Answer, Runner, Slurm
from ..sources.slurm.output import DEFAULT_LOG, JOB_ID, SlurmJob
from .glance import first_losses
from .run_keys import RunKeys
from .spec import JobSpec

MAX_FOLLOWED = 500  # runs; each takes about half a megabyte and a poll a second. A report has no such limit
MAX_WAITING = 100  # tabs for jobs that have not started; an array may hold thousands
_NEARBY_SECONDS = 20.0  # between searches of a Slurm job's folder for its other files
_COURTESY_WAIT = 2.0  # seconds that a report waits for Slurm when only files were named
# Names that sbatch may have chosen. Other logs never cause a query.
_BATCH_LOG = re.compile(r"\.(?:out|err)\Z|[0-9]{3}[^/]*\.(?:log|txt)\Z|\.[oe][0-9]+\Z")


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
        self,
        *,
        join: bool = False,
        separate: bool = False,
        follow: bool = True,
        clock: Callable[[], float] = time.monotonic,
        run: Runner | None = None,
    ) -> None:
        self.problems: dict[str, str] = {}  # by target, or "slurm": why it gives no job
        self.notes: dict[str, str] = {}  # likewise, for what is no error
        self.hopeless = False  # there is no job, and waiting will not bring one
        self.opening = True  # the last poll may have brought what a target held at the start, or that is yet to come
        self._join, self._separate, self._follow = join, separate, follow
        self._clock = clock
        self._added: list[str] = []
        self._taken = 0
        self._answered = False
        self._wanted: set[str] = set()  # of Slurm: job ids, and ME
        self._searches = Searches(partial(find, separate=separate, glance=first_losses), clock)
        self._nearby = Searches(partial(find_nearby, glance=first_losses), clock, _NEARBY_SECONDS)
        self._keys = RunKeys()
        self._slurm = Slurm(clock, run)
        self._polling = threading.Lock()
        self._inputs: object = None
        self._specs: list[JobSpec] = []
        self._shown: set[str] = set()
        self._order: list[str] = []
        self._real_folder = cache(os.path.realpath)

    @property
    def absorbed(self) -> set[str]:
        """The keys of jobs that have turned out to be part of another."""
        return self._keys.absorbed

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
            names = [os.path.basename(run.logs[0].path) for each in found for run in each.runs]
            guessed = [DEFAULT_LOG.fullmatch(name) for name in names if _BATCH_LOG.search(name)]
            self._slurm.ask(self._wanted | {match[1] if match else ME for match in guessed})
            if wait:
                self._slurm.wait(None if self._wanted else _COURTESY_WAIT)

            answer = self._slurm.answer
            minutes = 0 if answer.time is None else (self._clock() - answer.time) // 60
            heard = answer.absent or answer.asked >= self._wanted
            self._answered = heard and all(each.runs or each.problem for each in found)
            nearby = self._search_nearby(answer, wait)
            inputs = (self._taken, found, nearby, answer, minutes)
            if inputs != self._inputs:
                self._inputs = inputs
                self._rebuild(found, nearby, answer, 60 * minutes)
            return list(self._specs)

    def _take_added(self) -> None:
        for target in self._added[self._taken :]:
            self._taken += 1
            if target == ME or (JOB_ID.fullmatch(target) and not os.path.lexists(target)):
                self._wanted.add(target)
                self._slurm.hurry()
            else:
                self._searches.add(target)

    def _search_nearby(self, answer: Answer, wait: bool) -> list[Found]:
        """Slurm names two of a job's files. The rest are looked for round them."""
        for job in () if self._separate else self._asked_for(answer, {}):
            if job.started and job.paths:
                is_below = job.paths[0].startswith(os.path.join(job.folder, ""))
                self._nearby.add(job.folder if is_below else os.path.dirname(job.paths[0]))
        self._nearby.refresh(wait)
        return self._nearby.found()

    def _rebuild(self, found: list[Found], nearby: list[Found], answer: Answer, age: float) -> None:
        problems = {each.target: each.problem for each in found if each.problem}
        notes: dict[str, str] = {}
        jobs = self._asked_for(answer, notes)
        me, ids = ME in self._wanted, sorted(self._wanted - {ME})
        for job_id in ids:
            if problem := _id_problem(job_id, answer):
                # A job that Slurm has forgotten may have left its log here, under the default name.
                left = find(f"slurm-{job_id}[._]*")
                found = [*found, left] if left.runs else found
                if not left.runs:
                    problems[job_id] = problem
        files = {file.path: file for each in (*found, *nearby) for file in each.files}
        runs = [run for each in found for run in each.runs] if self._separate else join_named_parts(found)
        keyed = self._newest(self._keys.assign(runs, files.values()), files, notes)
        beside = {log.path: run for each in nearby for run in each.runs for log in run.logs}
        specs = [_aged(spec, age) for spec in self._pair(keyed, jobs, answer, beside)]
        if answer.error and (me or (ids and not answer.absent)):
            problems["slurm"] = answer.error
        elif answer.error and any(spec.scheduler for spec in specs):
            notes["slurm"] = answer.error
        elif me and ME in answer.asked and not jobs:
            notes[ME] = "you have no batch jobs in Slurm's queue"
        self._shown.update(spec.key for spec in specs)
        self._specs = [_measured(spec, files) for spec in (self._joined(specs) if self._join else specs)]
        self.problems, self.notes = problems, notes
        ids_refused = all(job_id in problems for job_id in ids)
        self.hopeless = not specs and not self._searches.found() and ids_refused and (answer.absent or not me)

    def _newest(
        self, runs: dict[str, RunFiles], files: Mapping[str, File], notes: dict[str, str]
    ) -> dict[str, RunFiles]:
        if self._join or not self._follow or len(runs) <= MAX_FOLLOWED:
            return runs
        by_age = sorted(runs, key=lambda key: max(files.get(path, File(path)).modified for path in runs[key].paths))
        left_out = set(by_age[:-MAX_FOLLOWED]) - self._shown
        if left_out:
            newest = next(runs[key].place for key in reversed(by_age) if key in left_out)
            notes["limit"] = (
                f"{len(left_out):,} of {len(runs):,} runs are not followed: {newest} and those older than it;"
                " name them with a glob, or use report"
            )
        return {key: run for key, run in runs.items() if key not in left_out}

    def _asked_for(self, answer: Answer, notes: dict[str, str]) -> list[SlurmJob]:
        mine = answer.mine if ME in self._wanted else ()
        jobs = [job for job in answer.jobs.values() if job.names & self._wanted or job.id in mine]
        jobs = sorted((job for job in jobs if _has_tab(job)), key=lambda job: natural(job.id))
        waiting = sorted((job for job in jobs if not job.started), key=lambda job: not job.alive)
        hidden = {job.id for job in waiting[MAX_WAITING:] if _key(job) not in self._shown}
        if hidden:
            notes["waiting"] = f"{len(hidden):,} more jobs have not started, and get a tab as others do"
        return [job for job in jobs if job.id not in hidden]

    def _pair(
        self, runs: dict[str, RunFiles], jobs: list[SlurmJob], answer: Answer, beside: Mapping[str, RunFiles]
    ) -> Iterator[JobSpec]:
        """One spec for each job, whether it was named as a file, through Slurm or both. The first name stays."""
        # Jobs that share a file overwrite it, so it belongs to the latest.
        by_age = sorted(answer.jobs.values(), key=lambda job: (job.alive and job.started, int(job.number)))
        writers = {self._real(path): job for job in by_age for path in job.paths}
        tabs = {job.id for job in jobs if _key(job) in self._shown}
        names = _short_names([os.path.abspath(run.place) for run in runs.values()])
        for (key, run), name in zip(runs.items(), names, strict=True):
            job = writers.get(os.path.realpath(run.logs[0].path)) if writers else None
            if job is None:
                yield JobSpec(key, name, run.logs)
            elif job.id not in tabs or key in self._shown:
                logs = run.logs if job.id in tabs or self._separate else self._with_streams(run.logs, job.paths)
                yield JobSpec(key, name, logs, job.state, job.time_left, slurm_id=job.id)
                tabs.add(job.id)
        for job in jobs:
            if job.id not in tabs or _key(job) in self._shown:
                paths = tuple(path for path in job.paths if writers[self._real(path)] is job)
                logs = self._with_streams(beside[paths[0]].logs if paths and paths[0] in beside else (), paths)
                yield JobSpec(_key(job), f"{job.name} {job.id}", logs, job.state, job.time_left, slurm_id=job.id)

    def _with_streams(self, logs: tuple[LogSpec, ...], streams: Sequence[str]) -> tuple[LogSpec, ...]:
        """A job's output and error files, as Slurm names them, and then the other logs of its run."""
        own = {os.path.realpath(log.path): log for log in logs[:2]} | {self._real(log.path): log for log in logs}
        first = [own.get(self._real(path)) or single_log(path)._replace(holds="text") for path in streams]
        return tuple(dict.fromkeys([*first, *logs]))

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)  # an array's thousands of logs share a folder, which is resolved once
        return os.path.join(self._real_folder(folder), name)

    def _joined(self, specs: list[JobSpec]) -> list[JobSpec]:
        """The specs as one run. Links that are still queued add no file, but keep the run alive."""
        links = {spec.key: spec for spec in specs if spec.logs and _has_begun(spec)}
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
        return [replace(last, key="join", name=name, chain=tuple(spec.logs for spec in earlier))]


def _key(job: SlurmJob) -> str:
    return f"slurm:{job.id}"


def _has_tab(job: SlurmJob) -> bool:
    return job.batch and bool(job.paths or job.alive or not job.started)


def _has_begun(spec: JobSpec) -> bool:
    return spec.scheduler in (None, "RUNNING") or any(map(os.path.exists, spec.paths))


def _aged(spec: JobSpec, age: float) -> JobSpec:
    return spec if spec.time_left is None else replace(spec, time_left=max(spec.time_left - age, 0))


def _measured(spec: JobSpec, files: Mapping[str, File]) -> JobSpec:
    growing = {log.path for log in spec.logs}
    closed = (files[path].size for path in spec.all_paths if path in files and path not in growing)
    return replace(spec, closed_bytes=sum(closed))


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
    endings = list(map(_endings, paths))
    counts = Counter(ending for options in endings for ending in options)
    return [next((ending for ending in options if counts[ending] == 1), options[-1]) for options in endings]


def _endings(path: str) -> list[str]:
    parts = path.split(os.sep)
    # Lightning's version_0 says little without the name that its owner gave to the folder above.
    is_named_version = parts[-1].startswith("version_") and parts[-2] != "lightning_logs"
    return [os.sep.join(parts[-length:]) for length in range(2 if is_named_version else 1, len(parts) + 1)]
