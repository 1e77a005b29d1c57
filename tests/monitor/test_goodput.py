"""Where a run's time went, and what Slurm adds to its attempts."""

from datetime import datetime

import numpy as np
import pytest
from msgspec.structs import astuple
from slurm_tables import BEGINNING, Session, accounted, write
from spiketail.cli.commands.report_json import job_json
from spiketail.detectors.state.outcome import Attempt, Culprit
from spiketail.monitor.attempts import nodes_to_exclude, with_allocations
from spiketail.monitor.goodput import time_spent
from spiketail.monitor.once import read_job
from spiketail.monitor.settings import Settings
from spiketail.sources.slurm.jobs import Allocation


def when(seconds):
    return datetime.fromtimestamp(BEGINNING + seconds)


def attempt(first, last, redone=None, state="idle", path="a", **fields):
    return Attempt(first, last, redone, state, path=path, **fields)


def allocation(job_id, state, submitted, start, until, path="a", **fields):
    times = [None if time is None else BEGINNING + time for time in (submitted, submitted, start, until)]
    return Allocation(job_id, state, *times, paths=(path,), **fields)


def clock(*stretches):
    """Each stretch is its steps, the time of the first, and the seconds between two."""
    steps = np.concatenate([list(steps) for steps, _, _ in stretches])
    return steps, np.concatenate([start + pace * np.arange(len(steps)) for steps, start, pace in stretches])


def spent(attempts, allocations=(), clock=None, step_time=None):
    return astuple(time_spent(with_allocations(attempts, allocations), allocations, clock, step_time))


def test_each_attempt_has_its_own_pace():
    attempts = [attempt(1, 150, 50), attempt(101, 200)]
    timed = clock((range(1, 151), 0, 1), (range(101, 201), 302, 2))
    assert spent(attempts, clock=timed) == (300, 50, None, 150, 0.6)


def test_a_clean_resume_redoes_nothing_and_reports_may_be_sparse():
    timed = clock((range(50, 201, 50), 0, 50), (range(250, 401, 50), 700, 100))
    assert spent([attempt(50, 200, 0), attempt(250, 400)], clock=timed)[:2] == (600, 0)


def test_a_rollback_past_the_last_attempt_loses_the_steps_of_the_one_before():
    assert spent([attempt(1, 200, 0), attempt(201, 250, 150), attempt(101, 120)], step_time=1)[:2] == (120, 150)


def test_a_stage_that_finished_is_kept():
    assert spent([attempt(1, 100, state="finished"), attempt(1, 50, 50), attempt(1, 20)], step_time=1)[:2] == (120, 50)


def test_a_long_pause_is_no_training():
    kept, *_, other, _ = spent([attempt(1, 200)], clock=clock((range(1, 101), 0, 1), (range(101, 201), 5100, 1)))
    assert 200 <= kept < 225 and other > 4950


def test_timestamps_that_are_coarser_than_the_steps():
    steps = np.arange(1, 401)
    assert spent([attempt(1, 400)], clock=(steps, steps // 100 * 1.0))[0] == pytest.approx(4, rel=0.01)


def test_what_is_not_known_is_none():
    assert spent([attempt(1, 100)]) == (None,) * 5
    assert spent([attempt(1, 100)], step_time=2) == (200, 0, None, None, None)
    undated_chain = [attempt(1, 50, 0), attempt(51, 100, path="b")]
    assert spent(undated_chain, clock=clock((range(1, 101), 0, 1))) == (100, 0, None, None, None)


def test_only_the_wait_of_a_submitted_job_is_queued():
    attempts = [attempt(1, 100, 0), attempt(101, 200, 0, path="b"), attempt(201, 300, path="c")]
    allocations = [
        allocation("1", "TIMEOUT", 0, 30, 140),
        allocation("2", "TIMEOUT", 0, 160, 270, "b"),  # submitted with the first
        allocation("3", "COMPLETED", 400, 410, 600, "c"),  # submitted by hand, later
    ]
    assert spent(attempts, allocations, step_time=1) == (300, 0, 60, 240, 0.5)


def test_a_log_that_a_requeue_overwrote_leaves_an_attempt_with_no_steps_and_no_goodput():
    allocations = [allocation("1", "PREEMPTED", 0, 10, 100), allocation("1", "RUNNING", 100, 220, 300)]
    lost, latest = with_allocations([attempt(81, 150, state="running")], allocations)
    assert lost == Attempt(None, None, None, "failed", "preempted", None, when(10), when(100), "1")
    assert (latest.slurm_id, latest.start, latest.end) == ("1", when(220), None)
    assert spent([attempt(81, 150)], allocations, step_time=1) == (None, None, 130, None, None)
    assert spent([attempt(1, 60)], allocations, step_time=1) == (60, 0, 130, 110, 0.2)


def test_attempts_in_a_shared_file_are_placed_by_their_times_or_else_in_order():
    allocations = [allocation("1", "NODE_FAIL", 0, 0, 100), allocation("2", "RUNNING", 0, 200, 300)]
    timed = [attempt(1, 9, start=when(start)) for start in (5, 50, 205)]
    placed = with_allocations(timed, allocations)
    assert [(each.slurm_id, each.cause) for each in placed] == [("1", None), ("1", "node_failure"), ("2", None)]
    assert [each.slurm_id for each in with_allocations([attempt(1, 9)] * 2, allocations)] == ["1", "2"]
    assert [each.slurm_id for each in with_allocations([attempt(1, 9)] * 3, allocations)] == [None] * 3


def test_the_logs_own_cause_stands():
    attempts = [attempt(1, 9, state="failed", cause="oom"), attempt(1, 9, path="b")]
    assert with_allocations(attempts, [allocation("1", "TIMEOUT", 0, 0, 100)])[0].cause == "oom"


def failure(host, cause="signal", step=5):
    return attempt(1, step, state="failed", cause=cause, culprit=Culprit(None, host, "", "a", 1))


@pytest.mark.parametrize(
    "attempts, excluded",
    [
        ([failure("n1.site"), failure("n2"), failure("n1", "node_failure")], {"n1": 2}),
        ([failure("n1", "traceback"), failure("n1", "traceback", 9)], {"n1": 2}),
        ([failure("n1", "traceback")] * 2, {}),
        ([failure("n1", "oom")] * 2, {}),
        ([failure(None)] * 2, {}),
        ([failure("10.0.0.1")] * 2, {}),
        ([failure("n1;reboot")] * 2, {}),
    ],
)
def test_a_node_to_exclude(attempts, excluded):
    assert nodes_to_exclude(attempts, ()) == excluded


def test_a_failure_that_slurm_and_the_log_both_tell_of_is_one():
    lost = allocation("1", "NODE_FAIL", 0, 0, 9, failed_node="n1")
    assert nodes_to_exclude([failure("n1", "node_failure")], [lost]) == {}
    assert nodes_to_exclude([], [lost, lost]) == {"n1": 2}


def test_the_report_of_a_chain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for job, first, last, start in ((1, 1, 150, 50), (2, 101, 300, 290)):
        lines = (
            f"{when(start + step - first)} step {step}/300 | loss {3 - step / 999}\n" for step in range(first, last + 1)
        )
        write(f"slurm-{job}.out", "".join(lines))
    accounts = [accounted(1, "NODE_FAIL", 40, 210), accounted(2, "COMPLETED", 270, 500, options="-d afterany:1")]
    (spec,) = Session("--me", accounts=accounts, since=0).poll()
    report = job_json(read_job(spec, Settings()).snapshot())
    assert report["time"] == {"kept": 300, "redone": 50, "queued": 100, "other": 50, "goodput": 0.6}
    assert [(each["slurm_id"], each["state"], each["cause"]) for each in report["attempts"]] == [
        ("1", "failed", "node_failure"),
        ("2", "finished", None),
    ]
