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


def test_a_log_that_opens_with_a_resume_has_restarted():
    run = go_on(Run(), 101, 110, event("resume", 100), event("resume", 105))
    assert [(event.kind, event.step) for event in run.diagnose().events] == [("restart", 100)]


def test_new_steps_revive_any_ended_job():
    assert verdict(go_on(run_until(99), 100, 100, event("finished", 99))) == ("finished", None)
    assert verdict(go_on(run_until(99), 100, 103, event("finished", 99))) == ("running", None)
    assert verdict(go_on(run_until(99), 100, 400, event("time_limit", 99))) == ("running", None)
    assert verdict(go_on(run_until(99), 100, 101, event("time_limit", 99)), seen_growing=True) == ("running", None)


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
        events = (
            event("restart", start, offset=9000 * attempt),
            event("oom", stop, offset=9000 * attempt + 2, fatal=True),
        )
        go_on(run, start, stop, *events, segment=attempt, line=9000 * attempt)
    run.feed(event("launch", stop, offset=60_000, fatal=True), segment=5)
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
