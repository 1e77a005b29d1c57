"""A real torch job on a real Slurm: `make test-faults TORCH_PYTHON=...`. It takes about 25 minutes."""

import json
import os
import subprocess
from collections import Counter
from datetime import datetime

import pytest
import real_faults
import real_slurm
from real_faults import RANKS_A_NODE, TRAINING, submit_training
from real_slurm import SPIKETAIL, until

pytestmark = pytest.mark.skipif(not os.environ.get("TORCH_PYTHON"), reason="make test-faults")

RECIPE = 'case $SPIKETAIL_KIND in nonfinite|divergence) scancel "$SPIKETAIL_SLURM_ID";; esac'  # of docs/watch.md


@pytest.fixture(scope="module")
def whole_cluster():
    with real_slurm.temporary() as cluster:
        yield cluster


@pytest.fixture
def cluster(whole_cluster, tmp_path):
    return whole_cluster.in_folder(tmp_path)


@pytest.mark.timeout(3600)
def test_the_culprit_is_mostly_right_and_never_wrong(cluster):
    verdicts = {}
    launchers = os.environ.get("LAUNCHERS", "").split() or real_faults.LAUNCHERS
    for number, trial in enumerate(real_faults.trials(int(os.environ.get("SEED", 1)), launchers)):
        own = cluster.in_folder(cluster.work / str(number))
        job, host = real_faults.inject(own, trial)
        (report,) = own.report(job)
        own.run("scancel", job)
        verdicts[trial] = real_faults.judge(trial, host, report)
        print(number, trial, host, verdicts[trial])
    counts = Counter(verdicts.values())
    print(dict(counts))
    missed = {trial: verdict for trial, verdict in verdicts.items() if verdict != "right"}
    assert counts["wrong"] == 0, missed
    assert counts["right"] >= 0.85 * len(verdicts), missed


@pytest.mark.parametrize("launcher, rank", [("torchrun", 3), ("srun", 4)])
def test_a_hung_rank_is_shown_by_the_probe_and_named_by_the_flight_recorder(cluster, launcher, rank):
    hang = f"--fault=hang --on-rank={rank} --at=10 --timeout=900 --dump-after=10"
    job = submit_training(cluster, launcher, hang)
    try:
        until(lambda: len(list(cluster.work.glob("nccl_trace_rank_*"))) == 6, 300)
        odd, others = json.loads(cluster.run(*SPIKETAIL, "probe", "--json", job).stdout)["groups"]
        (report,) = cluster.report(job)
        assert cluster.state(job) == "RUNNING"
        host = cluster.nodes(job)[rank // RANKS_A_NODE]
    finally:
        cluster.run("scancel", job)
    assert [(process["rank"], process["host"]) for process in odd["processes"]] == [(rank, host)]
    assert TRAINING.read_text().splitlines()[odd["frames"][0]["line"] - 1].strip() == "time.sleep(3600)"
    assert (len(others["processes"]), others["frames"][0]["function"]) == (5, "all_reduce")
    assert report["culprit"]["rank"] == rank


@pytest.mark.parametrize("fault, state", [("divergence", "CANCELLED"), ("spike", "COMPLETED")])
def test_the_scancel_recipe_stops_a_divergence_and_spares_a_spike(cluster, fault, state):
    job = submit_training(cluster, "srun", f"--steps=600 --fault={fault} --at=200")
    with cluster.popen(*SPIKETAIL, "watch", job, "--exec", RECIPE, stdout=subprocess.PIPE) as watch:
        try:
            until(lambda: cluster.state(job) not in ("PENDING", "RUNNING", "COMPLETING"), 400)
        finally:
            watch.terminate()
        assert fault in watch.stdout.read()
    assert cluster.state(job) == state


@pytest.mark.timeout(1200)
def test_a_chain_that_has_left_the_queue_is_one_run_whose_time_adds_up(cluster):
    training = "--steps=5000 --save-every=50 --pause=0.25 --announce"
    options = ("--job-name=chain", "--open-mode=append")
    first = submit_training(cluster, "torchrun", training, *options, "--time=1")
    second = submit_training(cluster, "torchrun", training, *options, f"--dependency=afterany:{first}")
    third = submit_training(cluster, "torchrun", training, *options, f"--dependency=afterany:{second}")
    logs = [cluster.work / f"chain-{job}.out" for job in (first, second, third)]

    until(lambda: len(_steps(logs[1])) > 80, 400)
    victim = next(line for line in logs[1].read_text().splitlines() if " rank 3/6 on " in line).split()
    node = victim[-3]
    os.kill(int(victim[-1]), 9)
    until(lambda: len(_steps(logs[2])) > 70, 400)
    assert node in cluster.nodes(third)
    cluster.fail(node)
    until(lambda: cluster.state(third) == "PENDING")
    cluster.mend(node)
    until(lambda: len(_steps(logs[2])) > 200, 600)
    cluster.run("scancel", third)
    cluster.forget(third)

    (run,) = cluster.report("--me", "--since=1h", "--name=chain")
    assert [each["slurm_id"] for each in run["attempts"]] == [first, second, third, third]
    assert [each["cause"] for each in run["attempts"][:3]] == ["time_limit", "signal", "node_failure"]
    assert (run["state"], run["slurm_id"], run["exclude"]) == ("cancelled", third, [node])
    kept = sum(dict(step for log in logs for step in _steps(log)).values())
    times = cluster.run("sacct", "-nDXP", f"--jobs={first},{third}", "--format=Eligible,End").stdout.split()
    begin, end = map(datetime.fromisoformat, (times[0].partition("|")[0], times[-1].partition("|")[2]))
    assert run["time"]["goodput"] == pytest.approx(kept / (end - begin).total_seconds(), abs=0.05)


def _steps(log):
    """Each step with its own step_time, which spiketail does not go by where a log has timestamps."""
    lines = [line.split() for line in log.read_text().splitlines() if "step_time" in line] if log.exists() else []
    return [(words[3], float(words[-1])) for words in lines]
