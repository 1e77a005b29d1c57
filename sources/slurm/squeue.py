"""What to ask squeue, and how to read its answer. Only options that Slurm 20.02 has are used."""

from __future__ import annotations

from collections.abc import Iterator

from .commands import BLANK, SEPARATOR, moment, rows, seconds
from .jobs import FINAL_STATES, JOB_ID, Allocation, SlurmJob

FIELDS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "HetJobOffset", "BatchFlag", "State", "TimeLeft", "RestartCnt"),
    *("BatchHost", "UserName", "WorkDir", "STDOUT", "STDERR", "Reason", "Dependency", "NumNodes"),
    *("SubmitTime", "EligibleTime", "StartTime", "EndTime", "Name"),
)
# A field with no colon would be cut at 20 characters. --all includes hidden partitions.
SQUEUE = (
    *("squeue", "--noheader", "--all", "--array"),
    "--Format=" + ",".join(f"{field}:{SEPARATOR}" for field in FIELDS),
)
ALL_STATES = "--states=all"

_WAITING = ("PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "EXPEDITING")
# Slurm plans as if a job with no time limit ended in a year, so a start that far off is no estimate.
_FURTHEST_START = 300 * 86400


def read_queue(text: str, now: float) -> Iterator[SlurmJob]:
    """The jobs, without their paths. `now` is in seconds since 1970."""
    for row in rows(text, FIELDS):
        task = row["ArrayTaskID"]
        job_id = row["JobID"] if task in BLANK else f"{row['ArrayJobID']}_{task}"
        # Of a heterogeneous job, only the first component runs the script.
        if JOB_ID.fullmatch(job_id) and row["HetJobOffset"] in (*BLANK, "0"):
            yield _job(job_id, row, now)


def _job(job_id: str, row: dict[str, str], now: float) -> SlurmJob:
    state, host, restarts = row["State"], row["BatchHost"], int(row["RestartCnt"])
    is_waiting, is_elsewhere = state in _WAITING, state == "REVOKED"  # that is, on another cluster of a federation
    start, submitted = moment(row["StartTime"]), moment(row["SubmitTime"])
    end = moment(row["EndTime"]) if state in FINAL_STATES else None
    began = None if is_waiting or host in BLANK else start
    allocation = Allocation(job_id, state, submitted or now, moment(row["EligibleTime"]), began, end or now)
    return SlurmJob(
        job_id,
        row["JobID"],
        row["Name"],
        row["UserName"],
        row["WorkDir"],
        None if is_elsewhere else state,
        started=host not in BLANK or restarts > 0 or is_elsewhere,
        batch=row["BatchFlag"] != "0",
        restarts=restarts,
        host=None if host in BLANK else host,
        node_count=int(row["NumNodes"]) if row["NumNodes"].isdecimal() else None,
        time_left=seconds(row["TimeLeft"]) if state == "RUNNING" else None,
        reason=row["Reason"] if is_waiting and row["Reason"] not in (*BLANK, "None") else None,
        expected_start=start if is_waiting and start and now < start < now + _FURTHEST_START else None,
        dependency="" if row["Dependency"] in BLANK else row["Dependency"],
        allocations=(allocation,) if submitted and not is_elsewhere else (),
        patterns=(row["STDOUT"], row["STDERR"]),
    )
