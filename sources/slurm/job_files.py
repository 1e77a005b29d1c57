"""Finds a job's files: the output and error of its script, and the logs that its steps write for each task or rank."""

from __future__ import annotations

import glob
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from ...series.patterns import lazy_regex
from ..gather.launches import launches
from ..gather.runs import File, LogSpec
from .commands import BLANK
from .jobs import JobStep, SlurmJob
from .options import split_command
from .patterns import expand, has_job_id, letters, matches, values_of

# Seconds by which a file may seem to be written outside its job: clocks differ, and Slurm's last words come late.
_MARGIN = 120.0
_STEPS_SEARCHED = 20  # the latest; a script may call srun in a loop
_TORCHRUN_OPTION = lazy_regex(r"(?<!\S)--(log[-_]dir|rdzv[-_]id)[= ](\S+)")


def named_paths(job: SlurmJob) -> tuple[str, ...]:
    """The output and error files of a job whose patterns Slurm gives. None of them, if one is not known yet."""
    patterns = _patterns(job, *job.patterns) if job.patterns and job.batch else []
    # Until the job starts, a file without its id in the name can only be an earlier job's.
    if not job.started and not all(map(has_job_id, patterns)):
        return ()
    paths = [_path(job, pattern) for pattern in patterns]
    return tuple(dict.fromkeys(filter(None, paths))) if all(paths) else ()


def recalled_paths(job: SlurmJob, options: dict[str, str], logs_in: Callable[[str], list[str]]) -> tuple[str, ...]:
    """The files of a job that has left the queue. Before 24.05 the accounts do not name them."""
    if not (job.batch and job.started):
        return ()
    patterns = _patterns(job, *(job.patterns or (options.get("output", ""), options.get("error", ""))))
    named = {pattern: path for pattern in patterns if (path := _path(job, pattern)) and os.path.isfile(path)}
    paths = [path for pattern, path in named.items() if has_job_id(pattern) or _was_written(path, job.start or 0, None)]
    return tuple(dict.fromkeys(paths)) or _with_the_id(job, logs_in)


def is_overwritten(job: SlurmJob) -> bool:
    """Whether something else has written to an ended job's log since, as the next job does if names have no id."""
    if job.end is None or not job.paths or _id_in_a_name(job).search(job.paths[0]):
        return False
    return os.path.exists(job.paths[0]) and not _was_written(job.paths[0], 0, job.end)


def _patterns(job: SlurmJob, output: str, error: str) -> list[str]:
    default = "slurm-%A_%a.out" if job.array else "slurm-%j.out"
    # Up to 23.11, squeue gives this as the default even for an array task, which does not write there.
    printed_default = f"{job.folder}/slurm-{job.number}.out"
    given = [default if output in BLANK else output, error]
    return [default if name == printed_default else name for name in given if name not in (*BLANK, os.devnull)]


def _path(job: SlurmJob, pattern: str) -> str | None:
    values = values_of(job) | {"n": 0, "t": 0, "s": "batch"}
    values |= {"J": values["j"]} if "j" in values else {}
    likely = values | ({"N": job.host.partition(".")[0]} if job.host else {})
    path = os.path.join(job.folder, expand(pattern, likely)) if letters(pattern) <= likely.keys() else None
    if not job.started or letters(pattern).isdisjoint("NrS") or (path and os.path.exists(path)):
        return path
    # %N is a node's host name up to 25.05, which need not be its name in Slurm. Before 25.11, %r stays as it is.
    del values["r"]
    start = (job.allocations[-1].start if job.allocations else None) or math.inf
    found = [file for file, _ in matches(job.folder, pattern, values) if _was_written(file, start, job.end)]
    return found[0] if len(found) == 1 else path


def _was_written(path: str, start: float, end: float | None) -> bool:
    return start - _MARGIN <= File.at(path).modified <= (end or math.inf) + _MARGIN


def _with_the_id(job: SlurmJob, logs_in: Callable[[str], list[str]]) -> tuple[str, ...]:
    """The logs under its working folder that have its id in their name."""
    named = _id_in_a_name(job)
    paths = [path for path in logs_in(job.folder) if named.search(os.path.basename(path))] if job.folder else []
    streams = (next((path for path in paths if path.endswith(suffix)), None) for suffix in (".out", ".err"))
    return tuple(filter(None, streams)) or tuple(paths[:1])


def _id_in_a_name(job: SlurmJob) -> re.Pattern[str]:
    # An array's last task has the array's own number, which the names of its other tasks also begin with.
    either = f"{job.id.replace('_', '[-_.]')}|{job.number}(?![-_.][0-9])" if job.array else job.id
    return re.compile(rf"(?<![0-9A-Za-z])0*(?:{either})(?![0-9A-Za-z])")


def step_logs(job: SlurmJob) -> tuple[LogSpec, ...]:
    """The files of `srun --output` and of `torchrun --log-dir`."""
    found = {step: [*_task_logs(job, step), *_worker_logs(job, step)] for step in job.steps[-_STEPS_SEARCHED:]}
    writers = sorted((step for step in found if found[step]), key=lambda step: step.start)
    # Steps that run side by side are experiments of their own, and must not be shown as one.
    if any(earlier.end is None or later.start < earlier.end for earlier, later in pairwise(writers)):
        return ()
    return tuple({log.key: log for step in writers for log in found[step] if log.key not in job.paths}.values())


def _task_logs(job: SlurmJob, step: JobStep) -> Iterator[LogSpec]:
    options, _ = split_command(step.command)
    values = values_of(job) | {"s": step.number, "J": f"{job.number}.{step.number}"}
    for pattern in filter(None, map(options.get, ("output", "error"))):
        files = sorted(matches(job.folder, pattern, values), key=lambda file: file[1] or 0)
        yield from (LogSpec(path, (path,), task=task) for path, task in files if _is_of(step, path))


def _worker_logs(job: SlurmJob, step: JobStep) -> Sequence[LogSpec]:
    """torchrun makes a folder <rendezvous id>_<random> for each node. Only the job's number ties one to this job."""
    given = [(name.replace("_", "-"), value) for name, value in _TORCHRUN_OPTION.findall(step.command)]
    options = dict(reversed(given))  # the training script may have options of the same names
    folder, launch = options.get("log-dir"), options.get("rdzv-id")
    if not folder or not re.search(rf"(?<![0-9]){job.number}(?![0-9])", f"{folder}/{launch}"):
        return ()
    nodes = os.path.join(glob.escape(os.path.join(job.folder, folder)), f"{glob.escape(launch)}_*" if launch else "*")
    paths = [os.path.normpath(path) for path in glob.glob(f"{nodes}/attempt_*/*/std*.log")]
    logs = [log for run in launches(LogSpec(path, (path,)) for path in paths) for log in run.logs]
    return [log for log in logs if _is_of(step, log.path)]


def _is_of(step: JobStep, path: str) -> bool:
    return _was_written(path, step.start, step.end)
