"""The state of a job, the cause of its death, stalls and deadlines."""

import pytest
from detector_runs import Run, curve, event
from spiketail.series import Batch

LOSS = curve(2000)


def run_until(step, **facts):
    return Run(**facts).feed(loss=LOSS[: step + 1], step_time=[1.0] * (step + 1))


def go_on(run, start, stop, *events, **where):
    return run.feed(*events, loss=LOSS[start : stop + 1], first=start, **where)


def verdict(run, **liveness):
    diagnosis = run.diagnose(**liveness)
    return diagnosis.state, diagnosis.cause


@pytest.mark.parametrize(
    ("kinds", "state", "cause"),
    [
        (["traceback", "oom", "nccl", "signal", "traceback", "exit"], "failed", "oom"),
        (["nccl", "traceback", "error", "exit"], "failed", "traceback"),
        (["cuda_error", "nccl", "exit", "hardware"], "failed", "hardware"),
        (["signal", "oom"], "failed", "oom"),
        (["signal", "time_limit", "traceback", "error"], "failed", "time_limit"),
        (["nccl", "time_limit"], "failed", "nccl"),
        (["nccl", "node_failure"], "failed", "node_failure"),
        (["error", "exit", "cancelled"], "failed", "traceback"),
        (["traceback", "cancelled", "signal", "exit"], "cancelled", None),
        (["oom", "finished"], "failed", "oom"),
        (["finished", "disk_full"], "failed", "disk_full"),
        (["early_stop"], "finished", None),
        (["overflow", "checkpoint"], "running", None),
        (["oom", "exit", "launch"], "running", None),
    ],
)
def test_the_root_cause(kinds, state, cause):
    assert verdict(run_until(99).feed(*(event(kind, 99) for kind in kinds))) == (state, cause)


def test_the_first_failing_rank_is_named_and_quoted():
    run = run_until(99).feed(
        event("error", 99, "RuntimeError: Connection reset by peer", rank=0),
        event("error", 99, "KeyError: 'labels'", offset=3, rank=5, host="n17"),
        event("error", 99, "KeyError: 'labels'", offset=4, rank=6),
        *(event("nccl", 99, offset=5, rank=rank) for rank in range(8)),
    )
    assert [alert.message for alert in run.red] == ["rank 5 on n17 crashed at step 99: KeyError: 'labels'"]
    assert [(event.kind, event.rank, event.count) for event in run.diagnose().events] == [("nccl", 0, 8)]


def test_a_traceback_that_the_job_survives():
    run = run_until(99).feed(event("traceback", 99), event("error", 99))
    assert verdict(run, seen_growing=True, silence=1) == ("running", None)
    assert verdict(run, seen_growing=True, silence=30) == ("failed", "traceback")
    assert go_on(run, 100, 102).alerts == ()
    assert verdict(run.feed(event("time_limit", 102))) == ("failed", "time_limit")


def test_one_more_error_of_a_sort_that_was_survived():
    def raising(name, step):
        return event("traceback", step), event("error", step, f"{name}: in step {step}")

    assert (
        verdict(go_on(run_until(99), 100, 105, *raising("ValueError", 99), *raising("ValueError", 105)))[0] == "running"
    )
    assert verdict(go_on(run_until(99), 100, 105, *raising("ValueError", 99), *raising("KeyError", 105)))[0] == "failed"


def test_a_log_that_opens_with_a_resume_has_restarted():
    run = go_on(Run(), 101, 110, event("resume", 100), event("resume", 105))
    assert [(event.kind, event.step) for event in run.diagnose().events] == [("restart", 100)]


def test_buffered_steps_after_the_error_do_not_hide_it():
    assert verdict(go_on(run_until(99), 100, 130, event("oom", 99), event("exit", 130))) == ("failed", "oom")
    assert verdict(go_on(run_until(99), 100, 130, event("oom", 99, fatal=True))) == ("failed", "oom")


def test_new_steps_revive_any_ended_job():
    assert verdict(go_on(run_until(99), 100, 100, event("finished", 99))) == ("finished", None)
    assert verdict(go_on(run_until(99), 100, 103, event("finished", 99))) == ("running", None)
    assert verdict(go_on(run_until(99), 100, 400, event("time_limit", 99))) == ("running", None)
    assert verdict(go_on(run_until(99), 100, 101, event("time_limit", 99)), seen_growing=True) == ("running", None)


def test_an_error_log_beside_the_steps():
    error = event("error", None, "ValueError: no", path="job.err")
    (alert,) = run_until(99).feed(error, path="job.err").alerts
    assert (alert.path, alert.start_step) == ("job.err", 99)
    assert verdict(run_until(99, progress=1).feed(error, path="job.err")) == ("finished", None)
    live = run_until(99).feed(error, path="job.err")
    for step in range(100, 105):
        assert verdict(go_on(live, step, step), seen_growing=True) == ("running", None)
    assert verdict(live, seen_growing=True, silence=5000) == ("stalled", None)


def test_a_last_line_with_no_newline_counts_but_is_not_remembered():
    run = run_until(99)
    diagnosis = run.diagnose([Batch(events=[event("oom", 99)], facts=run.facts, path="job.out")])
    assert (diagnosis.cause, len(diagnosis.events)) == ("oom", 1)
    assert (run.diagnose().state, run.diagnose().events) == ("running", ())


def test_a_nan_run_that_completes_is_still_red():
    run = run_until(99).feed(event("finished", 100), loss=[float("nan")], first=100)
    assert (run.diagnose().state, run.brief) == ("finished", [("nonfinite", "critical", 100, True)])


@pytest.mark.parametrize(("advance", "looping"), [(0, True), (20, False)])
def test_a_crash_loop_is_one_that_makes_no_progress(advance, looping):
    run = Run()
    for attempt in range(6):
        start, stop = 100 + advance * attempt, 150 + advance * attempt
        events = event("restart", start, offset=9000 * attempt), event("oom", stop, offset=9000 * attempt + 2)
        go_on(run, start, stop, *events, segment=attempt, line=9000 * attempt)
    run.feed(event("launch", stop, offset=60_000), segment=5)
    still_open = [alert.message[:50] for alert in run.alerts if alert.open]
    assert still_open == ["crash loop: 6 attempts in a row got no further; th"] * looping
    assert not any(alert.open for alert in go_on(run, stop + 1, stop + 9, segment=5, line=60_000).alerts)


@pytest.mark.parametrize(
    ("word", "state", "cause"),
    [
        ("NODE_FAIL", "failed", "node_failure"),
        ("TIMEOUT", "failed", "time_limit"),
        ("OUT_OF_MEMORY", "failed", "oom"),
        ("CANCELLED", "cancelled", None),
        ("COMPLETED", "finished", None),
        ("PENDING", "waiting", None),
        ("RUNNING", "stalled", None),
        (None, "idle", None),
    ],
)
def test_the_scheduler_speaks_for_a_silent_log(word, state, cause):
    assert verdict(run_until(99), scheduler=word, silence=3600) == (state, cause)


def test_the_log_and_the_scheduler_together():
    assert verdict(run_until(99).feed(event("oom", 99)), scheduler="FAILED") == ("failed", "oom")
    assert verdict(run_until(99).feed(event("preempted", 99)), scheduler="PENDING") == ("waiting", None)
    assert verdict(run_until(99), scheduler="PENDING", seen_growing=True) == ("running", None)
    assert verdict(Run(), exists=False) == ("waiting", None)
    assert verdict(Run(), exists=False, scheduler="BOOT_FAIL") == ("failed", "node_failure")


def test_a_stall_is_judged_by_the_rhythm_of_the_job():
    def state(run, silence, gap):
        return run.diagnose(seen_growing=True, silence=silence, longest_gap=gap).state

    assert state(run_until(99), 200, gap=1) == "stalled"
    assert state(run_until(99), 200, gap=100) == "running"
    assert state(run_until(99).feed(event("checkpoint", 99)), 400, gap=1) == "running"
    assert state(Run().feed(loss=LOSS[:20], step_time=[600] * 20), 1500, gap=0) == "running"
    assert state(Run().feed(), 1500, gap=1) == "running"


def test_a_stall_escalates_and_recovers():
    run = run_until(99)
    (yellow,), (red,), (over,) = (run.diagnose(seen_growing=True, silence=s).alerts for s in (200, 1000, 0))
    assert (yellow.severity, red.severity, over.open, over.id) == ("warning", "critical", False, yellow.id)
    assert red.message == "the log went silent at step 99 for 16m"


def test_a_deadline_counts_the_steps_that_would_be_lost():
    run = run_until(250, total_steps=1000).feed(event("checkpoint", 100), event("checkpoint", 200))
    (alert,) = run.diagnose(scheduler="RUNNING", time_left=330).alerts
    assert alert.message == (
        "the time limit will come near step 580 of 1,000, losing the 80 steps since the checkpoint at 500"
    )
    assert [alert.open for alert in run.diagnose(scheduler="RUNNING", time_left=900).alerts] == [False]
