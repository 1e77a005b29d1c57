"""Against a real Slurm: `make test-slurm`. The tests share one cluster and run in order, for about four minutes."""

import os
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
import real_slurm
from real_slurm import SPIKETAIL, until
from slurm_recording import Recorder
from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.targets import Targets

MODE = os.environ.get("REAL_SLURM")
pytestmark = pytest.mark.skipif(MODE not in ("test", "record"), reason="make test-slurm")

# Five steps a second, with a checkpoint every 50; a requeue resumes from step 50.
TRAIN = """
i=$((${SLURM_RESTART_COUNT:-0} * 50))
while i=$((i + 1)); do
    loss=2.$((999 - i / 3))
    echo "step $i/5000 | loss $loss | step time 0.2 s"
    [ $((i % 50)) = 0 ] && echo "saving checkpoint to ckpt/step_$i"
    sleep 0.2
done
"""
RUN = ". ../train.sh"


@pytest.fixture(scope="module")
def cluster():
    with real_slurm.temporary() as cluster:
        (cluster.work.parent / "train.sh").write_text(TRAIN)
        yield cluster


@pytest.fixture(scope="module")
def ask(cluster):
    """The jobs for some targets at this moment, which is recorded as a scene."""
    recorder = Recorder(cluster)

    def ask(scene, *typed):
        recorder.record(scene)
        targets = Targets(run=cluster.runner)
        for target in typed:
            targets.add(str(target))
        return {spec.slurm_id: spec for spec in targets.poll(wait=True)}

    yield ask
    if MODE == "record":
        recorder.save()


def report(cluster, *targets):
    (job,) = cluster.report(*targets)
    return job


def kinds(job):
    return {alert["kind"] for alert in job["alerts"] if alert["end_step"] is None}


def test_a_job_is_followed_through_pending_running_requeue_and_time_limit(cluster, ask):
    job = cluster.submit(RUN, "--hold", "--time=2", "--job-name=llm", "--output=%x-%j.out", "--error=%x-%j.err")
    log = cluster.work / f"llm-{job}.out"
    watch = cluster.popen(*SPIKETAIL, "watch", job, stdout=subprocess.PIPE)
    monitor = Monitor(targets=Targets(run=cluster.runner), file_events=False)
    monitor.open(job)
    monitor.start()
    try:
        assert ask("pending", job)[job].scheduler == "PENDING"
        held = report(cluster, job)
        assert (held["state"], held["slurm_reason"]) == ("waiting", "JobHeldUser")

        cluster.run("scontrol", "release", job)
        until(lambda: log.exists() and "step 100/" in log.read_text(), 60)
        assert 60 < ask("running", job)[job].time_left < 120
        ask("running", log)
        for target in (job, log):
            running = report(cluster, target)
            assert (running["state"], kinds(running)) == ("running", {"deadline"})

        cluster.run("scontrol", "requeue", job)
        until(lambda: cluster.state(job) == "PENDING")
        assert ask("requeued", job)[job].scheduler == "PENDING"
        assert report(cluster, job)["state"] == "waiting"

        cluster.run("scontrol", "update", f"job={job}", "StartTime=now")
        until(lambda: log.read_text().startswith("step 51/"), 60)
        until(lambda: cluster.state(job) == "TIMEOUT", 180)
        assert ask("timeout", job)[job].scheduler == "TIMEOUT"
        ended = report(cluster, job)
        assert (ended["state"], ended["cause"]) == ("failed", "time_limit")
        assert [(each["slurm_id"], each["first_step"]) for each in ended["attempts"]] == [(job, None), (job, 51)]

        lines = watch.communicate(timeout=90)[0].splitlines()
    finally:
        watch.kill()
        monitor.stop()
    (live,) = monitor.snapshot.jobs
    assert (live.series["loss"].first[0], ended["series"]["loss"]["first"][0]) == (1, 51)
    assert "restart" in {event.kind for event in live.diagnosis.events}
    assert watch.returncode == 1
    assert any(f"WARNING llm {job}: deadline" in line for line in lines)
    assert f"FAILED llm {job} (time limit)" in lines[-1]


def test_the_paths_are_the_files_that_slurm_writes(cluster, ask):
    before = set(cluster.work.iterdir())
    patterns = "--output=%x_%4j_%N_%u_%J_%s_%a_%A_%2t_%n_100%%.out"
    cluster.submit("sleep 300", "--job-name=my run|v2", patterns)
    array = cluster.submit("sleep 300", "--job-name=sweep", "--array=0-3%2")
    cluster.submit("sleep 300", "--job-name=own-ids", "--array=7-8%1", "--output=task-%j.out", "--error=/dev/null")
    cluster.submit("exit 1", r"--output=literal\%j.out", "--error=e%j.err")
    for script in ("true", "sleep 300"):
        shared = cluster.submit(script, "--job-name=shared", "--output=job.out")
        until(lambda shared=shared: cluster.state(shared) in ("RUNNING", "COMPLETED"))
    cluster.submit("true", "--job-name=shared", "--output=job.out", "--hold")
    cluster.run("sbatch", "--hold", "--job-name=hetero", "--wrap=true", "--ntasks=1", ":", "--ntasks=1")
    cluster.run("srun", "--job-name=interactive", "true")
    until(lambda: len(set(cluster.work.iterdir()) - before) == 7)

    specs = ask("busy", "--me").values()
    named = {Path(path) for spec in specs if spec.scheduler != "PENDING" for path in spec.paths}
    assert named == set(cluster.work.iterdir())
    assert list(ask("busy", array)) == [f"{array}_{task}" for task in range(4)]
    assert list(ask("busy", f"{array}_1")) == [f"{array}_1"]
    assert list(ask("busy", cluster.work / f"slurm-{array}_1.out")) == [f"{array}_1"]
    assert ask("busy", 999) == ask("busy", "998", "999") == {}
    cluster.run("scancel", "--me")


def test_a_pending_job_says_why_and_one_that_can_never_start_is_stuck(cluster, ask):
    failing = cluster.submit("exit 1", "--job-name=prepare")
    doomed = cluster.submit("true", "--job-name=doomed", f"--dependency=afterok:{failing}")
    later = cluster.submit("true", "--job-name=later", "--begin=now+1hour")
    until(lambda: ask("waiting", doomed)[doomed].reason == "DependencyNeverSatisfied")
    assert kinds(report(cluster, doomed)) == {"stuck"}
    waiting = report(cluster, later)
    assert (waiting["slurm_reason"], kinds(waiting)) == ("BeginTime", set())
    assert 3400 < datetime.fromisoformat(waiting["expected_start"]).timestamp() - time.time() <= 3600
    cluster.run("scancel", "--me")


def test_a_node_that_dies_in_silence_is_known_even_after_the_job_has_left_the_queue(cluster, ask):
    # The job's standard error goes nowhere, so the log says nothing, as when a node loses power.
    job = cluster.submit(RUN, "--no-requeue", "--output=dead-%j.out", "--error=/dev/null")
    log = cluster.work / f"dead-{job}.out"
    until(lambda: log.exists() and "step 20/" in log.read_text())
    cluster.fail(*cluster.nodes(job))
    until(lambda: cluster.state(job) == "NODE_FAIL")
    assert report(cluster, log)["cause"] == "node_failure"

    cluster.forget(job)
    assert ask("forgotten", job)[job].paths == (str(log),)
    assert report(cluster, job)["cause"] == "node_failure"
    assert ask("forgotten", 1)["1"].scheduler == "TIMEOUT"
