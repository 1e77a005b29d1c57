"""Follows what the user typed, as files appear and Slurm's queue changes."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from msgspec.structs import replace

from ...series.errors import InputError
from ...series.patterns import lazy_regex
from ...sources.gather.discover import find, find_nearby, join_named_parts
from ...sources.gather.names import natural
from ...sources.gather.rescan import Searches
from ...sources.gather.runs import File, Found, RunFiles
from ...sources.slurm.answer import ME, Answer, Filters, is_owner
from ...sources.slurm.client import Slurm
from ...sources.slurm.commands import Runner
from ...sources.slurm.jobs import DEFAULT_LOG, JOB_ID, SlurmJob
from ..glance import first_losses
from ..run_keys import RunKeys
from ..spec import JobSpec
from .chains import Chain, Link, find_chains
from .joined import Joined
from .messages import id_problem, slurm_messages
from .pairing import Pairing, key_of

MAX_FOLLOWED = 500  # runs; each takes about half a megabyte and a poll a second. A report has no such limit
MAX_WAITING = 100  # tabs for jobs that have not started; an array may hold thousands
_FEW_RUNS = 8  # up to this many may each have their folder searched for their other files
_NEARBY_SECONDS = 20.0  # between searches of a Slurm job's folder for its other files
_COURTESY_WAIT = 2.0  # seconds that a report waits for Slurm when only files were named
# Names that sbatch may have chosen. Other logs never cause a query.
_BATCH_LOG = lazy_regex(r"\.(?:out|err)\Z|[0-9]{3}[^/]*\.(?:log|txt)\Z|\.[oe][0-9]+\Z")


def default_targets() -> list[str]:
    """What to follow when nothing is named."""
    from shutil import which

    if which("squeue"):
        return [ME]
    if not find(os.curdir).runs:
        raise InputError("no logs in this folder; name a log file, or try spiketail --demo")
    return [os.curdir]


class Targets:
    """The jobs that a set of targets stands for. A target is a path, a glob, a job id, --me or --user=NAME."""

    def __init__(
        self,
        *,
        join: bool = False,
        separate: bool = False,
        follow: bool = True,
        filters: Filters | None = None,
        clock: Callable[[], float] = time.monotonic,
        run: Runner | None = None,
    ) -> None:
        self.problems: dict[str, str] = {}  # by target, or "slurm": why it gives no job, or not all of its jobs
        self.notes: dict[str, str] = {}  # likewise, for what is no error
        self.hopeless = False  # there is no job, and waiting will not bring one
        self.opening = True  # the last poll may have brought what a target held at the start, or that is yet to come
        self._joined = Joined() if join else None
        self._separate, self._follow, self._filters = separate, follow, filters or Filters()
        self._clock = clock
        self._added: list[str] = []
        self._taken = 0
        self._answered = False
        self._wanted: set[str] = set()  # of Slurm: job ids and owners
        self._searches = Searches(partial(find, separate=separate, glance=first_losses), clock)
        self._nearby = Searches(partial(find_nearby, glance=first_losses), clock, _NEARBY_SECONDS)
        self._keys = RunKeys()
        self._slurm = Slurm(clock, run, filters)
        self._polling = threading.Lock()
        self._writers: tuple[list[Found], set[str]] = [], set()  # and the files that they were worked out from
        self._inputs: object = None
        self._specs: list[JobSpec] = []
        self._shown: set[str] = set()  # keys
        self._chained: set[str] = set()  # the keys of the jobs that continue another
        self._real_folder = cache(lambda folder: os.path.realpath(folder))

    @property
    def absorbed(self) -> set[str]:
        """The keys of jobs that have turned out to be part of another."""
        return self._keys.absorbed | self._chained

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
            if found != self._writers[0]:
                self._writers = found, _possible_writers(found)
            self._slurm.ask(self._wanted, self._writers[1])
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
            if is_owner(target) or (JOB_ID.fullmatch(target) and not os.path.lexists(target)):
                self._wanted.add(target)
                self._slurm.hurry()
            else:
                self._searches.add(target)

    def _search_nearby(self, answer: Answer, wait: bool) -> list[Found]:
        """Slurm names some of a job's files. The rest are looked for round them."""
        for job in () if self._separate else map(answer.jobs.__getitem__, answer.selected):
            if job.started and job.paths:
                is_below = job.paths[0].startswith(os.path.join(job.folder, ""))
                self._nearby.add(job.folder if is_below else os.path.dirname(job.paths[0]))
        self._nearby.refresh(wait)
        return self._nearby.found()

    def _rebuild(self, found: list[Found], nearby: list[Found], answer: Answer, age: float) -> None:
        problems = {each.target: each.problem for each in found if each.problem}
        notes: dict[str, str] = {}
        ids = sorted(target for target in self._wanted if not is_owner(target))
        found = [*found, *_left_behind(ids, answer, problems)]
        files = {file.path: file for each in (*found, *nearby) for file in each.files}
        runs = [run for each in found for run in each.runs] if self._separate else join_named_parts(found)
        keyed = self._newest(self._keys.assign(runs, files.values()), files, problems)
        beside = (run for each in nearby for run in each.runs)
        pairing = Pairing(answer.jobs.values(), beside, self._real_folder, self._separate)
        named, links = pairing.pair(keyed, self._with_tabs(answer, ids, notes), self._shown)
        self._shown.update(spec.key for spec in (*named, *(link.spec for link in links)))

        specs = [_aged(spec, age) for spec in (*named, *self._as_runs(links))]
        specs = [self._joined.spec(specs)] if self._joined and specs else specs
        self._specs = [_measured(spec, files, is_one_of_many=len(specs) > _FEW_RUNS) for spec in specs]
        slurm_problems, slurm_notes = slurm_messages(answer, self._wanted, self._filters, specs)
        self.problems, self.notes = problems | slurm_problems, notes | slurm_notes
        may_come = self._searches.found() or (len(ids) < len(self._wanted) and not answer.absent)
        self.hopeless = not specs and not may_come and all(job_id in problems for job_id in ids)

    def _as_runs(self, links: Sequence[Link]) -> list[JobSpec]:
        is_decided = self._separate or self._joined
        chains = [Chain(link) for link in links] if is_decided else find_chains(links)
        self._chained = {link.spec.key for chain in chains for link in chain.links[1:]}
        return [chain.spec() for chain in sorted(chains, key=lambda chain: natural(chain.links[0].job.id))]

    def _newest(
        self, runs: dict[str, RunFiles], files: Mapping[str, File], problems: dict[str, str]
    ) -> dict[str, RunFiles]:
        if self._joined or not self._follow or len(runs) <= MAX_FOLLOWED:
            return runs
        by_age = sorted(runs, key=lambda key: max(files.get(path, File(path)).modified for path in runs[key].paths))
        left_out = set(by_age[:-MAX_FOLLOWED]) - self._shown
        if left_out:
            newest = next(runs[key].place for key in reversed(by_age) if key in left_out)
            problems["limit"] = (
                f"{len(left_out):,} of {len(runs):,} runs are not followed: {newest} and those older than it;"
                " name them with a glob, or use report"
            )
        return {key: run for key, run in runs.items() if key not in left_out}

    def _with_tabs(self, answer: Answer, ids: Sequence[str], notes: dict[str, str]) -> list[SlurmJob]:
        refused = {job_id for job_id in ids if id_problem(job_id, answer)}
        jobs = [answer.jobs[job_id] for job_id in sorted(answer.selected, key=natural)]
        jobs = [job for job in jobs if job.batch and job.names.isdisjoint(refused)]
        waiting = sorted((job for job in jobs if not job.started), key=lambda job: not job.alive)
        hidden = {job.id for job in waiting[MAX_WAITING:] if key_of(job) not in self._shown}
        if hidden:
            notes["waiting"] = f"{len(hidden):,} more jobs have not started, and get a tab as others do"
        return [job for job in jobs if job.id not in hidden]


def _possible_writers(found: Sequence[Found]) -> set[str]:
    """Whom to ask Slurm about for the files that were named: a default name gives the id, and others may be mine."""
    names = [os.path.basename(run.logs[0].path) for each in found for run in each.runs]
    defaults = [DEFAULT_LOG.fullmatch(name) for name in names if _BATCH_LOG.search(name)]
    return {match[1] if match else ME for match in defaults}


def _left_behind(ids: Sequence[str], answer: Answer, problems: dict[str, str]) -> list[Found]:
    """A job that Slurm cannot place may have left its log here, under the default name. If not, that is a problem."""
    found = []
    for job_id in ids:
        if problem := id_problem(job_id, answer):
            if (left := find(f"slurm-{job_id}[._]*")).runs:
                found.append(left)
            else:
                problems[job_id] = problem
    return found


def _aged(spec: JobSpec, age: float) -> JobSpec:
    return spec if spec.time_left is None else replace(spec, time_left=max(spec.time_left - age, 0))


def _measured(spec: JobSpec, files: Mapping[str, File], *, is_one_of_many: bool) -> JobSpec:
    growing = {log.path for log in spec.logs}
    closed = (files[path].size for path in spec.all_paths if path in files and path not in growing)
    return replace(spec, closed_bytes=sum(closed), is_one_of_many=is_one_of_many)
