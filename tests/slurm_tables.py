"""Rows for the stand-in squeue and sacct, and a session of `Targets` on a clock of the test's own."""

import os
import time
from pathlib import Path

from slurm_recording import StandIn
from spiketail.monitor.targets import Targets
from spiketail.sources.slurm.answer import Filters

BEGINNING = int(time.time()) - 7200  # the times in these rows are seconds after this


def at(seconds):
    return "Unknown" if seconds is None else str(BEGINNING + seconds)


def queued(job_id, state="RUNNING", *, name="llm", submit=0, start=0, end=None, output="%x-%j.out", **fields):
    """A row of squeue. For an array's task, give its own number as JobID."""
    array, _, task = str(job_id).partition("_")
    has_nodes = state not in ("PENDING", "REQUEUE_HOLD", "REVOKED")
    return {
        **{"JobID": array, "ArrayJobID": array, "ArrayTaskID": task or "N/A", "HetJobOffset": "N/A", "BatchFlag": "1"},
        **{"State": state, "TimeLeft": "UNLIMITED", "RestartCnt": "0", "BatchHost": "gpu01" if has_nodes else "n/a"},
        **{"UserName": "root", "WorkDir": os.getcwd(), "STDOUT": output, "STDERR": output, "Name": name},
        **{"Reason": "None", "Dependency": "(null)", "NumNodes": "2", "SubmitTime": at(submit)},
        **{"EligibleTime": at(submit), "StartTime": at(start), "EndTime": at(end)},
        **fields,
    }


def accounted(job_id, state, start, end, *, name="llm", submit=0, options="", script="train.sh", **fields):
    """A row of sacct."""
    return {
        **{"JobID": str(job_id), "JobIDRaw": str(job_id).replace("_", "00"), "State": state, "JobName": name},
        **{"Submit": at(submit), "Eligible": at(submit), "Start": at(start), "End": at(end)},
        **{"User": "root", "WorkDir": os.getcwd(), "SubmitLine": f"sbatch {options} {script}"},
        **fields,
    }


def step(step_id, command, start=0, end=None):
    return accounted(step_id, "RUNNING", start, end, User="", WorkDir="", SubmitLine=command)


def write(path, text="", written=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if written is not None:
        os.utime(path, (BEGINNING + written,) * 2)


def files(spec):
    return [os.path.relpath(path) for path in spec.all_paths]


class Session:
    def __init__(self, *typed, queue=(), accounts=(), name=None, since=None, **options):
        self.now = 0.0
        self.slurm = StandIn(queue, accounts)
        filters = Filters(name, None if since is None else BEGINNING + since)
        self.targets = Targets(clock=lambda: self.now, run=self.slurm, filters=filters, **options)
        for target in typed:
            self.targets.add(str(target))

    def poll(self, after=0):
        self.now += after
        return self.targets.poll(wait=True)
