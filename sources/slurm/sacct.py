"""Asks Slurm's accounts, which remember ended jobs, each turn of a requeued one, and the commands of its steps."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ...series.patterns import lazy_regex
from ...series.secrets import mask_text
from .commands import BLANK, SEPARATOR, Runner, moment, output, rows
from .jobs import FINAL_STATES, JOB_ID, Allocation, JobStep, SlurmJob

FIELDS = ("JobID", "JobIDRaw", "State", "Submit", "Eligible", "Start", "End", "User", "WorkDir")
NEWER_FIELDS = ("SubmitLine", "FailedNode", "StdOut", "StdErr")  # from 21.08, 23.02, 24.05 and 24.05
_UNKNOWN_FIELD = lazy_regex(r'Invalid field requested: "?(\w+)')
_LONGEST_COMMAND = 20_000  # characters; the options that matter come first

Row = dict[str, str]


class Accounts:
    """sacct, asked for as many fields as this version of it knows."""

    def __init__(self, run: Runner) -> None:
        self._run = run
        self._newer_fields: Sequence[str] = NEWER_FIELDS

    def jobs(self, selection: Sequence[str], now: float) -> list[SlurmJob]:
        """The jobs that options such as --jobs select, without their paths. OSError if the accounts do not answer."""
        fields = (*FIELDS, *self._newer_fields, "JobName")
        command = ["sacct", "--noheader", "--duplicates", "--parsable", f"--delimiter={SEPARATOR}"]
        command.append(f"--format={','.join(fields)}")
        if clusters := os.environ.get("SLURM_CLUSTERS"):  # squeue honours it, and sacct does not
            command.append(f"--clusters={clusters}")
        try:
            return list(read_accounts(rows(output(self._run, [*command, *selection]), fields), now))
        except ChildProcessError as error:
            unknown = _UNKNOWN_FIELD.search(str(error))
            if not unknown or unknown[1] not in self._newer_fields:
                raise
            self._newer_fields = self._newer_fields[: self._newer_fields.index(unknown[1])]
            return self.jobs(selection, now)


def read_accounts(table: Iterable[Row], now: float) -> Iterator[SlurmJob]:
    turns: dict[str, list[Row]] = defaultdict(list)
    steps: dict[str, list[Row]] = defaultdict(list)
    for row in table:
        job_id, _, step = row["JobID"].partition(".")
        job_id = job_id.removesuffix("+0")  # the first component of a heterogeneous job
        # REVOKED stands for a job that ran on another cluster of a federation.
        if JOB_ID.fullmatch(job_id) and row["State"] != "REVOKED":
            (steps if step else turns)[job_id].append(row)
    for job_id, own in turns.items():
        yield _job(job_id, _of_the_latest_job(own), steps[job_id], now)


def _of_the_latest_job(turns: list[Row]) -> list[Row]:
    """Job numbers wrap round, so the rows of one number may be those of unrelated jobs."""
    turns = sorted(turns, key=lambda row: moment(row["Submit"]) or 0)
    return [row for row in turns if all(row[field] == turns[-1][field] for field in ("User", "WorkDir"))]


def _job(job_id: str, turns: Sequence[Row], steps: Sequence[Row], now: float) -> SlurmJob:
    last = turns[-1]
    allocations = tuple(_allocation(job_id, row, now) for row in turns)
    command = _command(turns[0])
    steps = [row for row in steps if (moment(row["Start"]) or now) >= allocations[0].submitted]
    return SlurmJob(
        job_id,
        last["JobIDRaw"],
        last["JobName"],
        last["User"],
        last["WorkDir"],
        _state(last) if _state(last) in FINAL_STATES else None,  # the accounts can lag, or never hear of the end
        started=any(allocation.start for allocation in allocations),
        # A job that fails as it is launched has no step, not even that of its script.
        batch=any(row["JobID"].endswith(".batch") for row in steps) or not (steps or _is_interactive(command)),
        restarts=len(turns) - 1,
        command=command,
        allocations=allocations,
        steps=tuple(_steps(steps, now)),
        patterns=(last["StdOut"], last["StdErr"]) if last.get("StdOut", "") not in BLANK else None,
    )


def _allocation(job_id: str, row: Row, now: float) -> Allocation:
    start, end = moment(row["Start"]), moment(row["End"])
    # Some versions give a job that was cancelled in the queue its end as its start.
    start = None if start == end and _state(row) == "CANCELLED" else start
    failed_node = None if row.get("FailedNode", "") in BLANK else row["FailedNode"]
    submitted = moment(row["Submit"]) or start or now
    return Allocation(job_id, _state(row), submitted, moment(row["Eligible"]), start, end or now, failed_node)


def _steps(table: Iterable[Row], now: float) -> Iterator[JobStep]:
    for row in table:
        number = row["JobID"].rpartition(".")[2]
        if number.isdecimal() and (command := _command(row)):
            yield JobStep(int(number), command, moment(row["Start"]) or now, moment(row["End"]))


def _state(row: Row) -> str:
    return row["State"].partition(" ")[0]  # "CANCELLED by 1000"


def _command(row: Row) -> str:
    return mask_text(row.get("SubmitLine", "")[:_LONGEST_COMMAND])


def _is_interactive(command: str) -> bool:
    return os.path.basename(command.partition(" ")[0]) in ("srun", "salloc")
