"""Keeps up with Slurm, gently: its controller is shared by the whole cluster."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

from ..gather.discover import find_nearby
from .output import SACCT, SQUEUE, SlurmJob, read_accounts, read_queue

if TYPE_CHECKING:
    from subprocess import CompletedProcess

ME = "--me"  # in place of a job id: all of mine
INTERVAL = 60.0
MAX_INTERVAL = 480.0
TIMEOUT = 30.0  # Slurm's own clients give up on a message after 10 s, and may try again

Runner = Callable[[Sequence[str]], "CompletedProcess[bytes]"]


def run_command(command: Sequence[str]) -> CompletedProcess[bytes]:
    import subprocess  # 4 ms that most reports have no use for

    # A user's SQUEUE_PARTITION or the like would hide jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SACCT_"))}
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"no reply in {TIMEOUT:.0f} s") from None


@dataclass(frozen=True, slots=True)
class Answer:
    """All that Slurm has said so far."""

    jobs: Mapping[str, SlurmJob] = field(default_factory=dict)  # by id; those that have left the queue stay
    mine: frozenset[str] = frozenset()
    asked: frozenset[str] = frozenset()  # the ids, and ME, that it has answered for
    gone: frozenset[str] = frozenset()  # ids that were asked for and are not in the queue, so never will be
    time: float | None = None  # of the last success
    error: str | None = None  # of the last attempt
    absent: bool = False  # there is no squeue


class Slurm:
    """Asks about all jobs at once, on a thread that lasts as long as the query."""

    def __init__(self, clock: Callable[[], float], run: Runner | None = None) -> None:
        self.answer = Answer()
        self._clock = clock
        self._run = run or run_command
        self._due = self._interval = 0.0
        self._recalled: set[str] = set()
        self._thread: threading.Thread | None = None

    def ask(self, ids: Collection[str]) -> None:
        """Start a query for these jobs, if one is due."""
        ids = set(ids) - self.answer.gone
        busy = self._thread is not None and self._thread.is_alive()
        if ids and not busy and (not self._due or self._clock() >= self._due):
            self._due = self._clock() + INTERVAL
            thread = threading.Thread(target=self._update, args=(ids,), name="slurm", daemon=True)
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:
                self.answer = replace(self.answer, error="cannot run squeue: too many processes (see ulimit -u)")

    def hurry(self) -> None:
        """Make the next query due now, for a job that the user has just named."""
        self._due = 0.0

    def wait(self, timeout: float | None) -> None:
        if self._thread:
            self._thread.join(timeout)

    def _update(self, ids: set[str]) -> None:
        try:
            answer = self._query(ids)
            self._interval = INTERVAL
        except FileNotFoundError:
            error = "squeue is not on PATH; run this on a login node, load the Slurm module, or give the log's path"
            answer = replace(self.answer, error=error, absent=True)
            self._interval = MAX_INTERVAL
        except (OSError, ValueError) as error:
            answer = replace(self.answer, error=f"Slurm is not answering ({error}); check that squeue works")
            self._interval = min(2 * max(self._interval, INTERVAL), MAX_INTERVAL)
        if self._due:  # unless hurried meanwhile
            self._due = self._clock() + self._interval
        self.answer = answer

    def _query(self, wanted: set[str]) -> Answer:
        old, ids = self.answer, wanted - {ME}
        own = list(read_queue(self._output([*SQUEUE, ME]))) if ME in wanted else []
        # squeue's filters intersect, so other people's jobs beside my own take a second call.
        others = ids - _names(own)
        queue = own + (list(read_queue(self._output([*SQUEUE, _selecting(others)]))) if others else [])
        listed = {job.id: job for job in queue}
        gone = ids - _names(queue)
        vanished = {job.id for job in old.jobs.values() if job.alive and job.id not in listed}
        arrays = ids & {job.id.partition("_")[0] for job in queue if "_" in job.id}  # early tasks may have left

        jobs = {**old.jobs, **{name: replace(old.jobs[name], state=None, time_left=None) for name in vanished}}
        recalled = self._recall((gone - _names(old.jobs.values())) | vanished | arrays)
        runs = cache(lambda folder: find_nearby(folder).runs)
        for job in {**{job.id: job for job in recalled}, **listed}.values():
            paths = job.paths or (jobs[job.id].paths if job.id in jobs else ())
            if not paths and job.id not in listed:
                paths = _guess_paths(job, lambda folder: [path for run in runs(folder) for path in run.paths])
            jobs[job.id] = replace(job, paths=paths)
        return Answer(jobs, old.mine | {job.id for job in own}, old.asked | wanted, old.gone | gone, self._clock())

    def _recall(self, ids: set[str]) -> list[SlurmJob]:
        """Ask the accounts, once for each id, how jobs ended. Many clusters keep none."""
        ids = ids - self._recalled
        self._recalled |= ids
        try:
            return list(read_accounts(self._output([*SACCT, _selecting(ids)]))) if ids else []
        except OSError:
            return []

    def _output(self, command: Sequence[str]) -> str:
        done = self._run(command)
        # Asked for one id that it does not know, squeue fails; asked for several, it leaves them out.
        if done.returncode and b"Invalid job id" not in done.stderr:
            last_line = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
            raise ChildProcessError(last_line[:200] or f"exit status {done.returncode}")
        return os.fsdecode(done.stdout)


def _names(jobs: Iterable[SlurmJob]) -> set[str]:
    return {name for job in jobs for name in job.names}


def _selecting(ids: set[str]) -> str:
    return "--jobs=" + ",".join(sorted(ids))


def _guess_paths(job: SlurmJob, logs_in: Callable[[str], list[str]]) -> tuple[str, ...]:
    """The logs of a job that has left the queue: those under its working folder with its id in their name."""
    if os.path.isfile(job.default_log):
        return (job.default_log,)
    # An array's last task has the array's own number, which the names of its other tasks also begin with.
    either = f"{job.id.replace('_', '[-_.]')}|{job.number}(?![-_.][0-9])" if "_" in job.id else job.id
    named = re.compile(rf"(?<![0-9A-Za-z])0*(?:{either})(?![0-9A-Za-z])")
    paths = [path for path in logs_in(job.folder) if named.search(os.path.basename(path))] if job.folder else []
    streams = (next((path for path in paths if path.endswith(suffix)), None) for suffix in (".out", ".err"))
    return tuple(filter(None, streams)) or tuple(paths[:1])
