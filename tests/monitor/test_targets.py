"""Slurm's answers here were recorded from a real one by tests/test_real_slurm.py, which says what each job is."""

import os
import threading
from pathlib import Path

import pytest
from following import logs
from slurm_recording import Replay
from spiketail.monitor.spec import JobSpec
from spiketail.monitor.targets import Targets, default_targets
from spiketail.monitor.targets import targets as module
from spiketail.series import InputError


class Session:
    def __init__(self, scene, *typed, join=False):
        self.now = 0.0
        self.slurm = Replay(scene, Path.cwd())
        self.targets = Targets(join=join, clock=lambda: self.now, run=self.slurm)
        for target in typed:
            self.targets.add(target)

    def poll(self, after=0, scene=None):
        self.now += after
        self.slurm.scene = scene or self.slurm.scene
        return self.targets.poll(wait=True)


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def make(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def files(spec):
    return [os.path.relpath(path) for path in spec.paths]


def busy(name):
    return [spec for spec in Session("busy", "--me").poll() if spec.name.startswith(name)]


def test_a_job_keeps_its_key_and_paths_from_pending_to_time_limit():
    session = Session("pending", "1")
    specs = [session.poll(60, scene)[0] for scene in ("pending", "running", "requeued", "timeout", "forgotten")]
    assert [spec.scheduler for spec in specs] == ["PENDING", "RUNNING", "PENDING", "TIMEOUT", "TIMEOUT"]
    assert [spec.time_left is not None for spec in specs] == [False, True, False, False, False]
    assert len({(spec.key, spec.paths) for spec in specs}) == 1
    assert (specs[0].name, specs[0].slurm_id, files(specs[0])) == ("llm 1", "1", ["llm-1.out", "llm-1.err"])
    assert session.targets.problems == {}
    asked = len(session.slurm.asked)
    session.poll(600)
    assert len(session.slurm.asked) == asked


def test_patterns_are_filled_in():
    (spec,) = busy("my run|v2")
    assert files(spec) == ["my run|v2_0002_gpu01_root_2_batch_4294967294_2_00_0_100%.out"]
    (failed,) = (spec for spec in busy("") if spec.scheduler == "FAILED")
    assert files(failed) == ["literal%j.out", f"e{failed.slurm_id}.err"]


def test_each_task_of_an_array_is_a_job():
    specs = Session("busy", "3").poll()
    assert [spec.name for spec in specs] == [f"sweep 3_{task}" for task in range(4)]
    assert [files(spec) for spec in specs] == [[f"slurm-3_{task}.out"] for task in range(4)]
    assert [spec.scheduler for spec in specs] == ["RUNNING", "RUNNING", "PENDING", "PENDING"]
    assert [spec.key for spec in Session("busy", "3_1").poll()] == [specs[1].key]


def test_a_task_has_no_path_until_it_has_the_id_that_the_path_needs():
    running, pending = busy("own-ids")
    assert files(running)[0].startswith("task-")
    assert files(running) != [f"task-{running.slurm_id.partition('_')[0]}.out"]
    assert pending.paths == ()


def test_a_file_that_jobs_share_belongs_to_the_latest_that_started():
    shared = [(spec.scheduler, files(spec)) for spec in busy("shared")]
    assert shared == [("COMPLETED", []), ("RUNNING", ["job.out"]), ("PENDING", [])]
    make("job.out")
    (spec,) = Session("busy", "job.out").poll()
    assert (spec.name, spec.scheduler) == ("job.out", "RUNNING")


def test_interactive_jobs_and_further_components_get_no_tab():
    assert len(busy("hetero")) == 1
    assert busy("interactive") == []


def test_waiting_tabs_are_limited(monkeypatch):
    monkeypatch.setattr(module, "MAX_WAITING", 1)
    session = Session("busy", "3")
    assert [spec.slurm_id for spec in session.poll()] == ["3_0", "3_1", "3_2"]
    assert "1 more" in session.targets.notes["waiting"]


def test_new_jobs_appear_from_one_query_a_minute():
    session = Session("running", "--me", "1", ".")
    make("llm-1.out")
    assert [spec.slurm_id for spec in session.poll()] == ["1"]
    for _ in range(59):
        assert len(session.poll(1, "busy")) == 1
    assert len(session.poll(1)) > 10
    assert [question for question in session.slurm.asked if question.startswith("squeue")] == ["squeue --me"] * 2


def test_a_job_named_twice_is_one_job_and_keeps_its_first_key():
    session = Session("pending", "1", ".")
    (pending,) = session.poll()
    make("llm-1.out")
    (running,) = session.poll(60, "running")
    assert running.key == pending.key


def test_a_file_gains_the_schedulers_word_and_its_other_stream():
    make("llm-1.out")
    os.symlink("llm-1.out", "latest.out")
    (spec,) = Session("running", "latest.out").poll()
    assert (spec.scheduler, spec.slurm_id, files(spec)) == ("RUNNING", "1", ["latest.out", "llm-1.err"])


def test_a_default_name_is_looked_up_by_id_and_believed_only_in_its_own_folder():
    make("slurm-3_1.out", "elsewhere/slurm-3_1.out")
    session = Session("busy", "slurm-3_1.out", "elsewhere/slurm-3_1.out")
    assert [spec.scheduler for spec in session.poll()] == ["RUNNING", None]
    assert session.slurm.asked == ["squeue --jobs=3_1"]


def test_other_files_ask_nothing_and_have_the_shortest_distinct_names():
    session = Session("busy", "a/train.log", "b/train.log", "b/metrics.csv", "./b/metrics.csv", "-")
    assert [spec.name for spec in session.poll()] == ["a/train.log", "b/train.log", "metrics.csv", "stdin"]
    assert session.slurm.asked == []


def test_a_job_that_left_the_queue_is_recalled_and_its_logs_are_found_by_its_id():
    session = Session("forgotten", "1")
    assert session.poll() == []
    assert session.targets.problems["1"].startswith("1: the job is over (TIMEOUT) and its log was not found")
    make("logs/llm-1.err", "logs/llm-1.out", "logs/llm-11.out", "logs/a1.out")
    (spec,) = Session("forgotten", "1").poll()
    assert (spec.scheduler, files(spec)) == ("TIMEOUT", ["logs/llm-1.out", "logs/llm-1.err"])


def test_a_running_job_that_vanishes_is_asked_of_the_accounts():
    session = Session("running", "1")
    session.poll()
    assert session.poll(400, "forgotten")[0].scheduler == "TIMEOUT"


@pytest.mark.parametrize("ids", [["999"], ["998", "999"]])
def test_an_unknown_id_is_named(ids):
    session = Session("busy", *ids)
    assert session.poll() == []
    assert session.targets.problems["999"].startswith("999: no such file or Slurm job; check the id")
    assert session.targets.hopeless


@pytest.mark.parametrize("target", ["123", "--me"])
def test_a_missing_squeue_is_named(target):
    session = Session(FileNotFoundError(), target)
    assert session.poll() == []
    (problem,) = session.targets.problems.values()
    assert "squeue is not on PATH" in problem
    assert session.targets.hopeless


@pytest.mark.parametrize("target", ["slurm-123.out", "123"])
def test_a_default_log_works_without_slurm(target, work):
    make("slurm-123.out", "slurm-1234.out")
    session = Session(FileNotFoundError(), target)
    assert session.poll() == [JobSpec(str(work / "slurm-123.out"), "slurm-123.out", logs("slurm-123.out"))]
    assert session.targets.problems == session.targets.notes == {}


def test_failures_back_off_keep_the_last_word_and_clear():
    session = Session("running", "1")
    (before,) = session.poll()
    asked_at = []
    for _ in range(24):
        count = len(session.slurm.asked)
        (spec,) = session.poll(60, TimeoutError("no reply in 30 s"))
        asked_at += [session.now] * (len(session.slurm.asked) - count)
        assert (spec.scheduler, spec.time_left) == ("RUNNING", max(before.time_left - session.now, 0))
    assert asked_at == [60, 180, 420, 900, 1380]
    assert "Slurm is not answering (no reply in 30 s)" in session.targets.problems["slurm"]
    assert not session.targets.hopeless
    assert session.poll(480, "timeout")[0].scheduler == "TIMEOUT"
    assert session.targets.problems == {}


def test_a_slow_slurm_delays_no_file(work):
    make("llm-1.out")
    answer, replay = threading.Event(), Replay("running", work)
    targets = Targets(run=lambda command: answer.wait() and replay(command))
    targets.add("llm-1.out")
    while not (specs := targets.poll()):
        pass
    assert specs[0].scheduler is None
    answer.set()
    assert targets.poll(wait=True)[0].scheduler == "RUNNING"


def test_a_folder_gains_new_logs_and_a_trainer_moves_to_its_next_checkpoint():
    os.mkdir("runs")
    session = Session(FileNotFoundError(), "runs")
    assert session.poll() == []
    assert "no logs" in session.targets.problems["runs"]
    assert not session.targets.hopeless
    make("runs/sft/checkpoint-5/trainer_state.json")
    (first,) = session.poll(2)
    make("runs/sft/checkpoint-10/trainer_state.json", "runs/z/z.log")
    moved, new = session.poll(2)
    assert (moved.key, moved.name, files(moved)) == (first.key, "sft", ["runs/sft/checkpoint-10/trainer_state.json"])
    assert (new.name, session.targets.problems) == ("z.log", {})


def test_only_what_a_target_held_at_first_comes_while_opening():
    session = Session(TimeoutError(), "1")
    session.targets.prime()
    openings = []
    for scene in (TimeoutError(), "running", "running"):
        session.poll(480, scene)
        openings.append(session.targets.opening)
    assert openings == [True, True, False]
    session.targets.add("a.log")
    assert (len(session.poll()), session.targets.opening) == (2, True)


def test_a_chain_is_one_job_that_grows():
    make("slurm-100.out", "slurm-99.out", "slurm-99.err")
    session = Session(FileNotFoundError(), "slurm-*", join=True)
    (before,) = session.poll()
    assert (before.chain, before.paths) == ((logs("slurm-99.out", "slurm-99.err"),), ("slurm-100.out",))
    make("slurm-101.out")
    (after,) = session.poll(2)
    assert (after.key, after.name, after.chain) == (before.key, "slurm-101.out +2", (*before.chain, before.logs))


def test_a_queued_link_keeps_a_chain_alive():
    make("llm-1.out")
    (spec,) = Session("busy", "1", "3_2", join=True).poll()
    assert (spec.scheduler, spec.chain, files(spec)) == ("PENDING", (), ["llm-1.out", "llm-1.err"])


def test_with_no_target_it_is_my_jobs_or_else_this_folder(work, monkeypatch):
    monkeypatch.setenv("PATH", str(work))
    with pytest.raises(InputError, match="no logs in this folder"):
        default_targets()
    make("train.log")
    assert default_targets() == ["."]
    (work / "squeue").touch(0o755)
    assert default_targets() == ["--me"]
