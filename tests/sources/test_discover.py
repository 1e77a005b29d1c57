import os
import threading

import pytest
from spiketail.sources.gather import walk
from spiketail.sources.gather.discover import find
from spiketail.sources.gather.names import in_order, natural
from spiketail.sources.gather.rescan import Searches


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*paths, mtime=None):
    for path in paths:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        open(path, "w").close()
        if mtime:
            os.utime(path, (mtime, mtime))


def paths(target):
    return [run.paths for run in find(target).runs]


def test_a_plain_path_is_a_run_before_it_exists():
    assert paths("later.out") == [("later.out",)]
    assert paths("-") == [("-",)]


@pytest.mark.parametrize(
    "out, err", [("a.out", "a.err"), ("a.o12", "a.e12"), ("a.stdout", "a.stderr"), ("a.out.gz", "a.err.gz")]
)
def test_the_two_streams_are_one_run_whichever_is_named(out, err):
    make(out, err)
    assert paths(out) == paths(err) == paths(".") == paths("a.*") == [(out, err)]


def test_a_lone_error_file_has_its_own_name_until_the_output_appears():
    make("a.err")
    (before,) = find("a.err").runs
    make("a.out")
    (after,) = find("a.err").runs
    assert (before.paths, after.paths) == (("a.err",), ("a.out", "a.err"))
    assert (before.place, after.place) == ("a.err", "a.out")


def test_a_folder_gives_its_logs_in_natural_order_and_nothing_else():
    logs = ["r/a/lightning_logs/version_0/metrics.csv", "r/b/log.txt", "r/slurm-99.out", "r/slurm-100.out"]
    make(*logs, "r/train.csv", "r/requirements.txt", "r/model.pt", "r/catalog.txt", "r/.a.log", "r/.git/x.log")
    os.mkfifo("r/pipe.log")
    os.symlink("loop.log", "r/loop.log")
    os.symlink("..", "r/b/up")
    assert paths("r") == [(log,) for log in logs]


@pytest.mark.parametrize("target", ["r", "r/**/*.log", "**/*.log", "r/**"])
def test_checkpoint_trees_are_not_entered(target, monkeypatch):
    trees = ["checkpoint-500", "global_step200", "iter_0001000"]
    make("r/x/train.log", *(f"r/x/{tree}/deep/rank0.log" for tree in trees))
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(os.path.normpath(path)) or scandir(path))
    assert paths(target) == [("r/x/train.log",)]
    assert set(listed) <= {".", "r", "r/x"}


def test_a_trainer_folder_follows_its_newest_complete_checkpoint():
    make("out/checkpoint-900/trainer_state.json", "out/checkpoint-1000/trainer_state.json", mtime=100)
    make("out/checkpoint-1100/model.safetensors")
    (run,) = find("out").runs
    assert (run.place, run.paths) == ("out", ("out/checkpoint-1000/trainer_state.json",))

    make("out/trainer_state.json", mtime=200)
    assert paths("out") == [("out/trainer_state.json",)]
    make("out/checkpoint-1100/trainer_state.json", mtime=300)
    assert paths("out") == [("out/checkpoint-1100/trainer_state.json",)]


def test_a_wandb_run_is_its_record_alone():
    make(
        "wandb/offline-run-20270102_030405-1/run-1.wandb",
        "wandb/offline-run-20270102_030405-1/logs/debug.log",
        "wandb/debug.log",
    )
    assert paths("wandb") == paths(".") == [("wandb/offline-run-20270102_030405-1/run-1.wandb",)]


def test_a_name_that_looks_like_a_glob_or_is_not_utf8_is_found():
    odd = os.fsdecode(b"d[1]/\xff.log")
    make("run[1].log", "run1.log", odd)
    assert paths("run[1].log") == [("run[1].log",)]
    assert paths("d[1]") == [(odd,)]


def test_an_empty_result_says_why():
    os.mkdir("empty")
    assert find("empty").problem.startswith("empty: no logs in this folder")
    assert find("*.out").problem.startswith("*.out: nothing matches")
    assert find("later/").problem.startswith("later/: No such file or directory")


@pytest.mark.parametrize(
    "folder", ["step2_reward_model", "epoch10_lr0.1", "iter5000", "checkpoints/a", "a/b/c/d/e/f/g"]
)
def test_a_run_is_found_whatever_its_folder_is_called(folder):
    make(f"r/{folder}/train.log")
    assert paths("r") == [(f"r/{folder}/train.log",)]


def test_the_limit_on_folders_drops_the_oldest_and_is_told(monkeypatch):
    monkeypatch.setattr(walk, "MAX_FOLDERS", 3)
    for age, name in enumerate("cab"):
        make(f"r/{name}/x.log")
        os.utime(f"r/{name}", (100 - age, 100 - age))
    assert paths("r") == [("r/a/x.log",), ("r/c/x.log",)]
    assert "only the newest 3 folders were searched" in find("r").problem


@pytest.mark.parametrize(
    "chain",
    [
        ["slurm-99.out", "slurm-100.out", "slurm-1000.out"],
        ["2026-12-31/a.log", "2027-01-01/a.log"],
        ["pre-13b-4100.out", "anneal-13b-4250.out"],
    ],
)
def test_a_chain_is_ordered_by_its_numbers_whatever_its_times(chain):
    for age, path in enumerate(chain):
        make(path, mtime=100 - age)
    assert in_order({path: path for path in reversed(chain)}) == chain


def test_a_chain_without_numbers_is_ordered_by_time():
    chain = ["train.log.2", "train.log.1", "train.log"]
    for age, path in enumerate(chain):
        make(path, mtime=100 + age)
    assert in_order({path: path for path in sorted(chain)}) == chain


def test_a_dead_mount_hides_no_other_target():
    now, back = [0.0], threading.Event()
    searches = Searches(lambda target, _before: (target != "dead" or back.wait()) and find(target), lambda: now[0])
    searches.add("dead")
    searches.add("good.log")
    searches.refresh(wait=False)
    now[0] = 11
    searches.refresh(wait=True)
    dead, good = searches.found()
    back.set()
    assert (dead.runs, dead.problem) == ((), "dead: waiting for the file system")
    assert [run.paths for run in good.runs] == [("good.log",)]


def test_names_are_ordered_by_the_numbers_in_them():
    names = ["lr1e-4-wd0", "lr3e-4-wd0", "lr3e-4-wd0.01", "lr3e-4-wd0.1", "lr0.001", "run-120.9", "run-120.10"]
    assert sorted(names[1:] + names[:1], key=natural) == names
