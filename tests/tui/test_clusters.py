"""The views of ranks and attempts, and the probe."""

from concurrent.futures import Future
from datetime import datetime, timedelta

import pytest
from spiketail.detectors.state.outcome import Attempt, Culprit, RankStatus
from spiketail.monitor import probe
from spiketail.monitor.goodput import TimeSpent
from spiketail.series import InputError
from tui_screen import Screen, healthy_loss, log_text


@pytest.fixture
def screen(tmp_path):
    screen = Screen(tmp_path, size=(80, 24))
    screen.open(run=log_text(range(1, 301)))
    return screen


def suppose_ranks(screen, count, killed):
    path = screen.session.snapshot.jobs[0].paths[0]

    def victim(rank):
        error = f"Connection closed by peer 10.0.0.{rank % 250}"
        return RankStatus(rank, f"gpu{rank // 8:04}", 300, error, 1, "victim", path, 200)

    culprit = RankStatus(killed, f"gpu{killed // 8:04}", 299, None, -9, "culprit", path, 123)
    ranks = (culprit, *(victim(rank) for rank in range(count) if rank != killed))
    screen.suppose({"ranks": ranks, "culprit": Culprit(killed, culprit.host, "killed by SIGKILL", path, 123)})


def test_a_few_ranks_have_a_row_each_with_the_culprit_first(screen):
    suppose_ranks(screen, 4, killed=2)
    assert "4 ranks (R)" in screen.text
    assert "4 ranks on 1 node · 1 culprit · 3 victims" in screen.press("R")
    assert screen.rows()[1] == "▸✖ 2 gpu0000 299 culprit killed by SIGKILL"
    assert [row.split()[1] for row in screen.rows()[2:5]] == ["0", "1", "3"]
    assert "123▸step 123 |" in screen.text
    assert "line 200 of 300" in screen.press("down", "enter")


def test_thousands_of_ranks_fold_into_one_row_which_unfolds_and_filters(screen):
    suppose_ranks(screen, 8192, killed=2717)
    assert "8,192 ranks on 1,024 nodes · 1 culprit · 8,191 victims" in screen.press("R")
    assert screen.rows()[1].startswith("▸✖ 2717 gpu0339 ")
    assert screen.rows()[2].startswith("○ 0-2716, 2718-8191 ")
    assert "".join(row for row in screen.rows() if "○○" in row).count("✖") == 1
    screen.press("down", "space", "end")
    assert "rank 8191 on gpu1023" in screen.text
    screen.answer("/", "gpu0339")
    assert screen.rows()[2].startswith("○ 2712-2716, … 7 ranks")


def test_a_rank_whose_loss_is_far_off_comes_first(screen):
    steps = [(step, rank) for step in range(1, 300) for rank in range(4)]
    losses = (healthy_loss(step) + rank / 100 + 50 * (rank == 2 and step > 200) for step, rank in steps)
    screen.press("X")
    screen.open(ranks="".join(f"[rank{r}]: step {s} | loss {x:.4f}\n" for (s, r), x in zip(steps, losses, strict=True)))
    assert "4 ranks · 1 straggler" in screen.press("R")
    assert screen.rows()[1].startswith("▸✖ 2 299 52.43 straggler ")


def test_a_job_with_one_rank_and_one_attempt_says_so(screen):
    screen.press("R", "A")
    assert screen.told == ["run.log does not tell its ranks apart.", "run.log has not been restarted."]


def test_attempts_show_what_ended_each_and_where_the_time_went(screen):
    start, culprit = datetime(2027, 1, 1, 22, 10), Culprit(27, "gpu04", "killed by SIGKILL", "run.log", 5)
    attempts = (
        Attempt(1, 147, 47, "failed", "oom", culprit, start, start + timedelta(minutes=242), "16", "run.log"),
        Attempt(None, None, None, "failed", "node_failure", slurm_id="17"),
        Attempt(101, 300, None, "running", slurm_id="18", path="run.log"),
    )
    screen.size = (110, 24)
    screen.suppose({"attempts": attempts}, time=TimeSpent(600, 120, 0, 280, 0.6), exclude={"gpu04": 2})
    assert "47 steps redone" in screen.press("A")
    assert [" ".join(row.replace("━", "").replace("─", "").split()) for row in screen.rows()[1:4]] == [
        "1 ✖ 16 Fri 1 Jan 22:10 4h 2m 1-147 47 out of memory, rank 27 on gpu04",
        "2 ✖ 17 log lost node failure",
        "▸3 ▸ 18 101-300 running",
    ]
    assert "goodput 60%: 10m kept, 2m redone, 4m 40s other" in screen.text
    assert "--exclude=gpu04  gpu04 failed 2 times" in screen.text
    assert screen.press("home", "enter").splitlines()[1].strip() == "step 147"


def test_a_pending_job_says_why_and_until_when(screen):
    start = datetime(2027, 1, 5, 14)
    text = screen.suppose({"state": "waiting"}, series={}, tail=(), reason="Priority", expected_start=start)
    assert "Pending: Priority, expected to start Tue 5 Jan 14:00" in text


def test_a_job_is_probed_only_by_the_key_and_only_while_it_runs(screen, monkeypatch):
    asked = []
    monkeypatch.setattr(probe, "probe_in_background", lambda job_id: asked.append((job_id, Future())) or asked[-1][1])
    screen.press("P")
    assert screen.told == ["Only a running Slurm job can be probed."]
    screen.suppose(slurm_id="16", scheduler="RUNNING")
    assert "Asking the nodes" in screen.press("P", "enter")
    assert [job_id for job_id, _ in asked] == ["16"]

    stack = probe.StackGroup((probe.Worker(3, "gpu04", 77),), (probe.Frame("load", "[b]data.py", 12),), None)
    asked[0][1].set_result(probe.Probe("16", (stack,), (), ()))
    assert "load ([b]data.py:12)" in screen.draw()
    screen.press("enter")
    asked[1][1].set_exception(InputError("py-spy is not installed"))
    assert "py-spy is not installed" in screen.draw()
    screen.press("]")
    assert len(asked) == 2
