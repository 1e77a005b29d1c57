"""What to ask squeue and sacct, and how to read their answers. Only options that Slurm 20.02 has are used."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

JOB_ID = re.compile(r"[1-9][0-9]{0,9}(?:_[0-9]{1,10})?")
DEFAULT_LOG = re.compile(rf"slurm-({JOB_ID.pattern})\.out")
FINAL_STATES = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
)

_SEPARATOR = "\x1f"  # job names and paths may hold any printable character
_QUEUE_FIELDS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "HetJobOffset", "BatchFlag", "State", "TimeLeft", "RestartCnt"),
    *("BatchHost", "UserName", "WorkDir", "STDOUT", "STDERR", "Name"),
)
_ACCOUNT_FIELDS = ("JobID", "JobIDRaw", "State", "WorkDir", "JobName")
# A field with no colon would be cut at 20 characters. --all includes hidden partitions.
SQUEUE = (
    *("squeue", "--noheader", "--all", "--array", "--states=all"),
    "--Format=" + ",".join(f"{field}:{_SEPARATOR}" for field in _QUEUE_FIELDS),
)
SACCT = (
    *("sacct", "--noheader", "--allocations", "--parsable", f"--delimiter={_SEPARATOR}"),
    "--format=" + ",".join(_ACCOUNT_FIELDS),
)

_BLANK = ("", "N/A", "n/a", "(null)")
_NO_TASK = 4294967294  # what %a stands for outside an array
_PLACEHOLDER = re.compile(r"%%|%([0-9]{0,9})([AabJjNnstux])")
_TIME = re.compile(r"(?:(?:([0-9]+)-)?([0-9]+):)?([0-9]+):([0-9]+)")


@dataclass(frozen=True, slots=True)
class SlurmJob:
    id: str  # as people and scancel write it: "123", or "123_4" for an array task
    number: str  # what %j stands for; an array task gets one of its own as it starts
    name: str
    state: str | None  # None once Slurm has forgotten a job without saying how it ended
    folder: str
    paths: tuple[str, ...] = ()  # standard output, then standard error; none while they are not known
    started: bool = True
    batch: bool = True  # an interactive job has no log
    time_left: float | None = None

    @property
    def names(self) -> set[str]:
        """The ids that select this job."""
        return {self.id, self.number, self.id.partition("_")[0]}

    @property
    def alive(self) -> bool:
        return self.state is not None and self.state not in FINAL_STATES

    @property
    def default_log(self) -> str:
        return os.path.join(self.folder, f"slurm-{self.id}.out")


def read_queue(text: str) -> Iterator[SlurmJob]:
    for row in _rows(text, _QUEUE_FIELDS):
        task = row["ArrayTaskID"]
        job_id = row["JobID"] if task in _BLANK else f"{row['ArrayJobID']}_{task}"
        # Of a heterogeneous job, only the first component runs the script.
        if not JOB_ID.fullmatch(job_id) or row["HetJobOffset"] not in (*_BLANK, "0"):
            continue
        batch = row["BatchFlag"] != "0"
        started = row["BatchHost"] not in _BLANK or row["RestartCnt"] != "0"
        paths = _paths(row, started) if batch else ()
        time_left = seconds(row["TimeLeft"]) if row["State"] == "RUNNING" else None
        yield SlurmJob(
            job_id, row["JobID"], row["Name"], row["State"], row["WorkDir"], paths, started, batch, time_left
        )


def read_accounts(text: str) -> Iterator[SlurmJob]:
    """Jobs that have left the queue. Before 24.05 sacct does not know their paths, so they come with none."""
    for row in _rows(text, _ACCOUNT_FIELDS):
        job_id = row["JobID"].removesuffix("+0")
        if JOB_ID.fullmatch(job_id):
            state = row["State"].partition(" ")[0]  # "CANCELLED by 1000"
            final = state if state in FINAL_STATES else None  # the accounts can lag, or never hear of the end
            yield SlurmJob(job_id, row["JobIDRaw"], row["JobName"], final, row["WorkDir"])


def seconds(text: str) -> float | None:
    """Slurm's [[days-]hours:]minutes:seconds; None for UNLIMITED, NOT_SET and INVALID."""
    if not (match := _TIME.fullmatch(text)):
        return None
    return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True))


def expand(pattern: str, values: dict[str, int | str]) -> str:
    """A filename pattern, as the node that runs the batch script reads it. KeyError if a value is missing."""
    if "\\" in pattern:
        return re.sub(r"\\(\\?)", r"\1", pattern)

    def fill(match: re.Match[str]) -> str:
        value = values[match[2]] if match[2] else "%"
        return str(value).zfill(min(int(match[1] or 0), 10)) if isinstance(value, int) else value

    return _PLACEHOLDER.sub(fill, pattern)


def _rows(text: str, fields: Sequence[str]) -> Iterator[dict[str, str]]:
    for line in text.split("\n"):
        cells = line.split(_SEPARATOR)
        if len(cells) >= len(fields):  # the name is last, so nothing in it can shift the others
            yield dict(zip(fields, cells, strict=False))


def _paths(row: dict[str, str], started: bool) -> tuple[str, ...]:
    in_array = row["ArrayTaskID"] not in _BLANK
    task = int(row["ArrayTaskID"]) if in_array else _NO_TASK
    values: dict[str, int | str] = {"a": task, "b": task % 10, "n": 0, "t": 0, "s": "batch"}
    values |= {"A": int(row["ArrayJobID" if in_array else "JobID"]), "u": row["UserName"], "x": row["Name"]}
    if started or not in_array:
        values["j"] = values["J"] = int(row["JobID"])
    if row["BatchHost"] not in _BLANK:
        values["N"] = row["BatchHost"].partition(".")[0]

    default = "slurm-%A_%a.out" if in_array else "slurm-%j.out"
    # Up to 23.11, squeue gives this as the default even for an array task, which does not write there.
    printed_default = f"{row['WorkDir']}/slurm-{row['JobID']}.out"
    given = [row["STDOUT"] if row["STDOUT"] not in _BLANK else default, row["STDERR"]]
    patterns = [default if name == printed_default else name for name in given if name not in (*_BLANK, os.devnull)]
    # Until the job starts, a file without its id in the name can only be an earlier job's.
    if not started and not all(re.search(r"%[0-9]*[AJj]", pattern) for pattern in patterns):
        return ()
    try:
        return tuple(dict.fromkeys(os.path.join(row["WorkDir"], expand(pattern, values)) for pattern in patterns))
    except KeyError:
        return ()
