"""`spiketail probe`, with scripts in the place of Slurm, py-spy and nvidia-smi."""

import json
import os
import shlex
import subprocess
import sys

import pytest
from slurm_tables import queued
from spiketail.cli.main import main
from spiketail.monitor.probe import probe_in_background
from spiketail.series import InputError
from spiketail.sources.slurm import probe, squeue

WAITING = ['Thread 2 (idle): "MainThread"', "    all_reduce (c10d.py:9)", "    train (train.py:78)"]
LOADING = [
    'Thread 3 (idle): "pin"',
    "    wait (queue.py:1)",
    'Thread 1 (idle): "MainThread"',
    "    load (my data.py:4)",
]


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    def install(name, *lines, then=""):
        text = shlex.quote("\n".join(lines))
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '%s\\n' {text}\n{then}\n")
        (tmp_path / name).chmod(0o755)

    install("squeue", row(queued(5)))
    return install


def row(fields):
    return "\x1f".join(fields[name] for name in squeue.FIELDS)


def node(task, *lines):
    return [f"{task}: {line}" for line in (f"node gpu0{task + 1}", *lines)]


def process(pid, rank, stack, parent=1, task=0):
    return [f"process {pid},{parent},{rank},,{task},futex_wait", *(f"stack {line}" for line in stack)]


def run(capsys, *words):
    status = main(["probe", *words])
    return status, "".join(capsys.readouterr())


def test_the_odd_rank_and_the_idle_gpu_come_first(program, capsys):
    first = [*process(9, "", ["Thread 9 (idle)", "    run (agent.py:1)"]), *process(10, 0, WAITING, parent=9)]
    first += [*process(11, 1, WAITING, parent=9), "gpu 0, 100, 40960, 81920", "gpu 1, 98, 40960, 81920", "done"]
    second = [*process(10, 2, LOADING), *process(11, 3, WAITING), "gpu 0, 0, 30720, 81920", "gpu 1, [N/A], [N/A], 1"]
    program("srun", *node(1, *second, "done"), *node(0, *first))
    assert run(capsys, "5") == (
        0,
        """Job 5: 4 processes, in 2 places.

rank 2 on gpu02, pid 10
    load (my data.py:4)

3 ranks (0-1, 3) on gpu01, gpu02
    all_reduce (c10d.py:9)
    train (train.py:78)

1 idle GPU (gpu02:0): 0% use, 30 GiB
2 busy GPUs (gpu01:0, gpu01:1): 98-100% use, 40 GiB
1 other GPU (gpu02:1): no figures
""",
    )
    odd, _ = json.loads(run(capsys, "5", "--json")[1])["groups"]
    assert odd["processes"] == [{"rank": 2, "host": "gpu02", "pid": 10}]
    assert odd["frames"] == [{"function": "load", "file": "my data.py", "line": 4}]


@pytest.mark.parametrize("tasks, who", [((4, 5), "2 ranks (4-5)"), ((4, 4), "2 processes on")])
def test_sruns_tasks_are_ranks_unless_one_has_several_processes(program, capsys, tasks, who):
    program(
        "srun", *node(0, *(line for pid, task in enumerate(tasks) for line in process(pid, "", WAITING, task=task)))
    )
    assert who in run(capsys, "5")[1]


@pytest.mark.parametrize(
    "lines, words",
    [
        (["missing py-spy", *process(1, 0, []), "done"], "gpu01: py-spy is not on PATH"),
        (["missing py-spy", *process(1, 0, []), "done"], "asleep in the kernel's futex_wait"),
        ([*process(1, 0, ["Permission Denied: Try running again"]), "done"], "py-spy is not permitted"),
        ([*process(1, 0, ["Error: Failed to find \x1b[2Jpython"]), "done"], "py-spy: Error: Failed to find python"),
        (["gpu Unable to determine the device handle", "done"], "nvidia-smi: Unable to determine"),
        (["missing nvidia-smi", "done"], "the job has no Python process here"),
        ([], "the probe did not finish here"),
        ([], "1 of 2 nodes did not answer"),
    ],
)
def test_what_could_not_be_seen_is_said(program, capsys, lines, words):
    program("srun", *node(0, *lines))
    status, text = run(capsys, "5")
    assert status == 1 and words in text


def test_what_came_before_the_time_limit_is_shown(program, capsys, monkeypatch):
    monkeypatch.setattr(probe, "TIME_LIMIT", 1)
    program("srun", *node(0, *process(1, 0, WAITING)), then="exec sleep 600")
    text = run(capsys, "5")[1]
    assert "all_reduce" in text and "srun: no reply in 1 s" in text


@pytest.mark.parametrize(
    "queue, error, words",
    [
        ([], "", "no such job"),
        ([queued(5, "PENDING")], "", "the job is PENDING"),
        ([queued("5_1"), queued("5_2")], "", "name one, such as 5_1"),
        ([queued(5)], "srun: error: Unable to create step for job 5: Access/permission denied", "not permitted"),
        ([queued(5)], "srun: unrecognized option --overlap", "came with 20.11"),
    ],
)
def test_a_job_that_cannot_be_probed(program, capsys, queue, error, words):
    program("squeue", *map(row, queue))
    program("srun", then=f"echo '{error}' >&2; exit 1")
    status, text = run(capsys, "5")
    assert status == 2 and words in text


def test_the_app_gets_the_error_through_its_future():
    with pytest.raises(InputError, match="no Slurm job id"):
        probe_in_background("5; true").result(timeout=30)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_nodes_script_finds_a_rank_and_skips_its_loaders(program):
    code = "import os, sys; child = os.fork(); child and print(child, flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], env={**os.environ, "RANK": "7"}, **pipes) as rank:
        program("scontrol", "PID JOBID", f"{rank.pid} 5", f"{int(rank.stdout.readline())} 5", "999999999 5")
        program("py-spy", "Thread 1")
        program("nvidia-smi", "0, 1, 2, 3")
        lines = subprocess.run(["sh", "-c", probe.NODE_SCRIPT], capture_output=True, text=True).stdout.splitlines()
    assert lines[1].startswith(f"process {rank.pid},{os.getpid()},7,")
    assert lines[2:] == ["stack Thread 1", "gpu 0, 1, 2, 3", "done"]
