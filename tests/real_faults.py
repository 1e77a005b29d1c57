"""Injects faults into a real torch job on a real Slurm, and compares the verdict with what was injected."""

import os
import random
import shlex
from pathlib import Path
from typing import NamedTuple

from real_slurm import until

TRAINING = Path(__file__).with_name("real_training.py")
NODES, RANKS_A_NODE = 3, 2
FAULTS = ("kill", "exception", "hang", "slow", "node")

_SRUN = f"srun --ntasks-per-node={RANKS_A_NODE}"
_ONE_A_NODE = f"srun --ntasks={NODES} --ntasks-per-node=1"
_TORCHRUN = f"{_ONE_A_NODE} $PYTHON -m torch.distributed.run --nnodes={NODES} --nproc-per-node={RANKS_A_NODE}"
_RENDEZVOUS = "--rdzv-backend=c10d --rdzv-id=$SLURM_JOB_ID --rdzv-endpoint=$MASTER_ADDR:$MASTER_PORT"
LAUNCHERS = {
    "srun": f"{_SRUN} $PYTHON",
    "srun-labels": f"{_SRUN} --label --kill-on-bad-exit=1 $PYTHON",
    "srun-files": f"{_SRUN} --kill-on-bad-exit=1 --output=tasks/%j.%s/%N-%t.log $PYTHON",
    "torchrun": f"{_TORCHRUN} {_RENDEZVOUS}",
    "torchrun-tee": f"{_TORCHRUN} {_RENDEZVOUS} --log-dir=workers --tee=3",
    "torchrun-redirects": f"{_TORCHRUN} {_RENDEZVOUS} --log-dir=workers --redirects=3",
}
_MASTER = "--master_addr=$MASTER_ADDR --master_port=$MASTER_PORT"
# These need more than torch, or tell less. Each node's number is known only there, so a shell there fills it in.
_ON_EACH_NODE = f"{_ONE_A_NODE} sh -c 'exec $PYTHON -m {{}} \"$@\"' launcher"
MORE_LAUNCHERS = {
    "deepspeed": _ON_EACH_NODE.format(
        f"deepspeed.launcher.runner --hostfile=hosts --no_ssh --no_local_rank --node_rank=$SLURM_NODEID {_MASTER}"
    ),
    "accelerate": _ON_EACH_NODE.format(
        f"accelerate.commands.launch --multi_gpu --num_machines={NODES} --num_processes={NODES * RANKS_A_NODE}"
        " --machine_rank=$SLURM_NODEID --main_process_ip=$MASTER_ADDR --main_process_port=$MASTER_PORT"
    ),
    "spawn": f"{_ONE_A_NODE} $PYTHON {TRAINING.with_name('real_spawn.py')} {RANKS_A_NODE}",
    "mpirun": "mpirun --allow-run-as-root --bind-to none --tag-output $PYTHON",
}
_SCRIPT = """\
export PYTHON={python} GLOO_SOCKET_IFNAME=eth0 OMP_NUM_THREADS=1 TORCH_FR_BUFFER_SIZE=200
export MASTER_ADDR=$(scontrol show hostnames | head -1) MASTER_PORT=$((20000 + SLURM_JOB_ID))
mkdir -p tasks/$SLURM_JOB_ID.0
scontrol show hostnames | sed 's/$/ slots={slots}/' > hosts
{launcher} {training} {arguments}
"""


class Trial(NamedTuple):
    """One run, and what is done to it."""

    fault: str
    launcher: str
    rank: int
    step: int
    announce: bool  # every rank says at start-up where it runs


def trials(seed, launchers=LAUNCHERS):
    """Every fault under every launcher, each on a random rank."""
    chance = random.Random(seed)
    pairs = [(fault, launcher) for fault in FAULTS for launcher in launchers]
    chance.shuffle(pairs)
    return [
        Trial(*pair, chance.randrange(NODES * RANKS_A_NODE), chance.randrange(20, 45), chance.random() < 0.5)
        for pair in pairs
    ]


def submit_training(cluster, launcher, arguments, *options):
    python = shlex.quote(os.environ["TORCH_PYTHON"])
    command = (LAUNCHERS | MORE_LAUNCHERS)[launcher]
    script = _SCRIPT.format(python=python, slots=RANKS_A_NODE, launcher=command, training=TRAINING, arguments=arguments)
    sizes = (f"--nodes={NODES}", f"--ntasks-per-node={RANKS_A_NODE}")
    return cluster.submit(script, *sizes, "--job-name=llm", "--output=%x-%j.out", *options)


def printed(cluster, text):
    """Whether any log in the cluster's working folder holds the text."""
    logs = (path for path in cluster.work.rglob("*") if path.suffix in (".out", ".log"))
    return any(text.encode() in path.read_bytes() for path in logs)


def inject(cluster, trial):
    """Run a trial until its fault has had its effect. Returns the job's id and the host of the trial's rank."""
    arguments = " --announce" * trial.announce + " --all-print" * (trial.fault == "slow")
    if trial.fault == "node":
        arguments += " --steps=5000"
    else:
        arguments += f" --steps=90 --fault={trial.fault} --on-rank={trial.rank} --at={trial.step}"
    job = submit_training(cluster, trial.launcher, arguments, "--no-requeue")
    until(lambda: cluster.state(job) != "PENDING")
    host = cluster.nodes(job)[trial.rank // RANKS_A_NODE]  # torchrun too numbers the nodes by their names
    if trial.fault == "node":
        until(lambda: printed(cluster, f"step {trial.step}/"), 400)
        cluster.fail(host)
    if (trial.fault, trial.launcher) == ("hang", "srun"):  # the others exit, and the hung task holds the nodes
        until(lambda: _exits(cluster.work / f"llm-{job}.out") == NODES * RANKS_A_NODE - 1, 400)
    else:
        until(lambda: cluster.state(job) not in ("RUNNING", "COMPLETING"), 400)
    cluster.mend(host)
    return job, host


def _exits(log):
    """How many tasks srun says have exited. It puts two of one node on one line."""
    lines = [line for line in log.read_text(errors="replace").splitlines() if line.startswith("srun: error:")]
    return sum(2 if ": tasks " in line else 1 for line in lines)


def judge(trial, host, report):
    """Whether a job's report names the "right" culprit, a "wrong" one or "nobody"."""
    if trial.fault == "slow":
        named = [alert for alert in report["alerts"] if alert["kind"] == "straggler"]
        named += filter(None, [report["culprit"]])
    else:
        named = list(filter(None, [report["culprit"]]))
    ranks, hosts = ({each[key] for each in named} - {None} for key in ("rank", "host"))
    if trial.fault == "node":
        is_wrong = any(rank // RANKS_A_NODE != trial.rank // RANKS_A_NODE for rank in ranks)
        is_right = host in hosts
    else:
        is_wrong, is_right = bool(ranks - {trial.rank}), trial.rank in ranks
    return "wrong" if is_wrong or hosts - {host} else "right" if is_right else "nobody"
