"""Runs py-spy and nvidia-smi on a job's nodes, in a step that shares them with the job."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...series.errors import InputError
from ...series.patterns import lazy_regex
from .commands import last_line, output, run_command
from .jobs import JOB_ID, SlurmJob
from .squeue import ALL_STATES, SQUEUE, read_queue

TIME_LIMIT = 60.0  # seconds; a process or a GPU that hangs can hang whatever looks at it
_GRACE = 5.0  # for srun to end its step
_LABEL = lazy_regex(r" *([0-9]+): (.*)", re.DOTALL)

# A node may have no Python outside the job's container, so this is plain sh. It prints facts on lines that begin with
# a keyword, and what py-spy and nvidia-smi print after theirs. It always succeeds, as a step's status goes on the
# job's record. --nonblocking reads a process without pausing it.
NODE_SCRIPT = r"""
variable() { tr '\0' '\n' < /proc/$1/environ | sed -n "s/^$2=//p"; }
is_python() { case $(readlink /proc/$1/exe) in *[Pp]ython*) true;; *) false;; esac; }
ranks() { echo "$(variable $1 RANK),$(variable $1 LOCAL_RANK),$(variable $1 SLURM_PROCID)"; }
is_helper() { is_python $2 && [ "$(ranks $1)" = "$(ranks $2)" ] && ! grep -q spawn_main /proc/$1/cmdline; }
exec 2> /dev/null
echo "node ${SLURMD_NODENAME:-$(hostname)}"
command -v scontrol > /dev/null || echo "missing scontrol"
command -v py-spy > /dev/null || echo "missing py-spy"
for pid in $(scontrol listpids "$SLURM_JOB_ID" | sed -n 's/^ *\([0-9][0-9]*\) .*/\1/p'); do
    parent=$(sed -n 's/^PPid:[^0-9]*//p' /proc/$pid/status)
    is_python $pid && ! is_helper $pid $parent || continue
    echo "process $pid,$parent,$(ranks $pid),$(cat /proc/$pid/wchan)"
    command -v py-spy > /dev/null && timeout 5 py-spy dump --nonblocking --pid $pid 2>&1 | sed 's/^/stack /'
done
if command -v nvidia-smi > /dev/null; then
    timeout 10 nvidia-smi --query-gpu=index,utilization.gpu,memory.used,memory.total --format=csv,noheader,nounits \
        2>&1 | sed 's/^/gpu /'
else
    echo "missing nvidia-smi"
fi
echo done
"""


class Replies(NamedTuple):
    """What the nodes printed."""

    job: SlurmJob
    nodes: Sequence[Sequence[str]]  # the lines of each node that answered
    trouble: str | None  # why the step did not end well


def ask_nodes(job_id: str) -> Replies:
    """It adds one step to the job's accounting. InputError if no node can be asked."""
    job = _running_job(job_id)
    count = job.node_count or 1
    command = ["srun", f"--jobid={job.number}", "--overlap", f"--nodes={count}", f"--ntasks={count}"]
    command += ["--ntasks-per-node=1", "--cpus-per-task=1", "--kill-on-bad-exit=0", "--mpi=none", "--chdir=/"]
    command += ["--job-name=spiketail-probe", "--time=2", "--label", "sh", "-c", NODE_SCRIPT]
    printed, trouble = _run_for_a_while(command)
    nodes: dict[int, list[str]] = defaultdict(list)
    for match in filter(None, map(_LABEL.fullmatch, printed.split("\n"))):
        nodes[int(match[1])].append(match[2])
    if not nodes:
        raise InputError(f"{job_id}: its nodes cannot be reached: {trouble or 'they printed nothing'}")
    return Replies(job, [nodes[task] for task in sorted(nodes)], trouble)


def _running_job(job_id: str) -> SlurmJob:
    if not JOB_ID.fullmatch(job_id):
        raise InputError(f"{job_id!r} is no Slurm job id; give one such as 123456 or 123456_7")
    try:
        jobs = list(read_queue(output(run_command, [*SQUEUE, ALL_STATES, f"--jobs={job_id}"]), time.time()))
    except FileNotFoundError:
        raise InputError("squeue is not on PATH; run this on a login node, or load the Slurm module") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Slurm is not answering ({error}); check that squeue works") from None
    running = [job for job in jobs if job.state == "RUNNING"]
    if not running:
        why = f"the job is {jobs[0].state or 'on another cluster'}" if jobs else "there is no such job in Slurm's queue"
        raise InputError(f"{job_id}: {why}; only a running job can be probed")
    if len(running) > 1:
        raise InputError(f"{job_id} is an array with {len(running)} tasks running; name one, such as {running[0].id}")
    return running[0]


def _run_for_a_while(command: Sequence[str]) -> tuple[str, str | None]:
    """What srun printed within the time limit, and what went wrong."""
    # Inside an allocation of the user's own, srun would take that one's sizes and options from these.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM_", "SRUN_"))}
    env |= {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}
    try:
        srun = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    except OSError as error:
        raise InputError(f"srun cannot be run ({error.strerror}); load the Slurm module") from None
    with srun:
        try:
            printed, errors = srun.communicate(timeout=TIME_LIMIT)
            return os.fsdecode(printed), _explained(errors) if srun.returncode else None
        except subprocess.TimeoutExpired:
            return _ended(srun), f"no reply in {TIME_LIMIT:.0f} s"
        except KeyboardInterrupt:
            _ended(srun)
            raise


def _ended(srun: subprocess.Popen[bytes]) -> str:
    srun.terminate()  # which ends its step, and nothing else of the job
    try:
        return os.fsdecode(srun.communicate(timeout=_GRACE)[0])
    except subprocess.TimeoutExpired as expired:
        srun.kill()
        return os.fsdecode(expired.stdout or b"")


def _explained(errors: bytes) -> str:
    if b"unrecognized option" in errors:
        return "this Slurm has no srun --overlap, which came with 20.11"
    if b"permission denied" in errors.lower():
        return "not permitted: only the job's owner can probe it"
    return last_line(errors) or "srun failed"
