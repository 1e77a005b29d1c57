"""Stalls, stuck jobs and deadlines."""

from datetime import datetime

import pytest
from detector_runs import Run, curve, event
from ending_logs import Night, end, look, open_alerts, read, srun, steps, traceback, watchdog
from spiketail.detectors.state.outcome import Liveness
from spiketail.series import Batch, Event
from spiketail.series.events import Process


def timed(first, last, seconds, every=1, stamp=""):
    return "".join(
        f"{stamp}step {n}/9000 | loss 3.{n}1 | step_time {seconds}s\n" for n in range(first, last + 1, every)
    )


STAMP = "2026-03-01 10:00:00 INFO "


@pytest.mark.parametrize(
    ("text", "longest_gap", "allowed"),
    [
        (timed(1, 100, 1.0), 1, 120),
        (timed(1, 100, 1.0), 100, 300),
        (timed(1, 100, 1.0) + "Saving checkpoint\n", 1, 600),
        (timed(1, 99, 1.0) + "Saving checkpoint\n" + timed(100, 100, 1.0), 1, 120),
        ("save_steps=50\n" + timed(1, 100, 1.0), 1, 600),
        ("save_steps=60\n" + timed(1, 100, 1.0), 1, 120),
        (timed(10, 100, 30.0, every=10), 1, 900),
        (timed(1, 100, 5.0), 0, 500),  # the reports may be in a buffer
        (timed(1, 100, 5.0, stamp=STAMP), 0, 120),
        (steps(1, 100), 0, 600),
        ("Loading the model\n", 1, 1800),
        (timed(1, 100, 1.0) + "Starting training\n", 1, 1800),
        ("".join(f"step {n} | reward 0.{n}1\n" for n in range(1, 50)), 1, 120),
    ],
)
def test_a_stall_is_judged_by_the_rhythm_of_the_job(text, longest_gap, allowed):
    states = [end(text, age=age, seen_growing=True, longest_gap=longest_gap) for age in (allowed - 1, allowed)]
    assert states == ["running", "stalled"]


def test_a_stall_escalates_and_recovers(tmp_path):
    night = Night(tmp_path).train(1, 100)
    (yellow,), (red,) = night.wait(200).diagnosis.alerts, night.wait(800).diagnosis.alerts
    (over,) = night.train(101, 110).diagnosis.alerts
    assert (yellow.severity, red.severity, over.open, over.id) == ("warning", "critical", False, yellow.id)
    assert red.message == "the log went silent at step 100 for 16m"


def test_a_hung_job_whose_heartbeat_keeps_printing(tmp_path):
    night = Night(tmp_path).train(1, 100)
    seen = [open_alerts(night.write("heartbeat: alive\n", after=30).diagnosis) for _ in range(120)]
    assert (seen.index([("stall", "warning")]), seen.index([("stall", "critical")])) == (19, 119)
    assert night.diagnosis.alerts[0].gist == "the job has made no progress for 1h 0m, though it keeps printing"


def test_a_long_evaluation_is_a_stall_only_the_first_time(tmp_path):
    night = Night(tmp_path).train(1, 100)
    for first in (101, 201):
        for _ in range(30):
            night.write("evaluating\n", after=30)
        assert night.end == ("stalled" if first == 101 else "running")
        night.train(first, first + 99)


def test_the_time_before_a_log_was_followed_is_no_part_of_its_rhythm(tmp_path):
    night = Night(tmp_path, steps(1, 100), age=7200).train(101, 200)
    assert night.wait(120).end == "stalled"


def test_nor_is_the_wait_for_a_new_launch(tmp_path):
    night = Night(tmp_path).train(1, 100)
    for _ in range(100):
        night.write("in the queue\n", after=30)
    assert night.train(1, 100).wait(120).end == "stalled"


@pytest.mark.parametrize(
    ("late_step", "minutes", "missing", "allowed"),
    [(20, 10, (), 1803), (2, 10, (), 120), (20, 50, (), 5400), (20, 10, range(12, 20), 120)],
)
def test_a_pause_in_the_log_s_own_timestamps_is_part_of_its_rhythm(late_step, minutes, missing, allowed):
    stamps = {n: f"2026-03-01 10:{minutes * (n >= late_step):02}:{n:02} INFO " for n in range(1, 41)}
    text = "".join(timed(n, n, 1.0, stamp=stamp) for n, stamp in stamps.items() if n not in missing)
    assert [end(text, age=age, scheduler="RUNNING") for age in (allowed - 1, allowed)] == ["running", "stalled"]


def test_a_save_is_progress(tmp_path):
    night = Night(tmp_path).train(1, 100)
    for shard in range(30):
        night.write(f"Saved model to part{shard}.pt\n", after=30)
    assert night.end == "running"


def test_a_job_that_hung_earlier_while_another_file_kept_growing():
    assert end(timed(1, 100, 1.0), "heartbeat\n", age=900, err_age=1, scheduler="RUNNING") == "stalled"


def test_a_log_with_no_rhythm_is_red_only_after_an_hour():
    severities = [look(steps(1, 9), age=age, scheduler="RUNNING").alerts[0].severity for age in (3599, 3600)]
    assert severities == ["warning", "critical"]


def test_a_metric_file_alone_is_never_red_for_silence():
    known = {"seen_growing": True, "longest_gap": 1, "metric_files": frozenset({"job.out"})}
    assert end(steps(1, 100), age=599, **known) == "running"
    assert open_alerts(look(steps(1, 100), age=90_000, **known)) == [("stall", "warning")]
    assert open_alerts(look(steps(1, 100), "hello\n", age=90_000, **known)) == [("stall", "critical")]


def with_dumps(text, age, dump_age=0, entered=None):
    """Rank 1 of three has not entered the collective in which the others wait."""
    detectors, facts = read({"job.out": text})
    for rank in range(3):
        counts, path = Process(enqueued=65 - (rank == 1), completed=64), f"dump{rank}"
        dump = Event("process", 1, None, "", rank, path=path, time=entered, process=counts)
        detectors.feed(Batch(events=[dump], path=path))
    ages = {"job.out": age} | {f"dump{rank}": dump_age for rank in range(3)}
    return detectors.diagnose(Liveness(silence=min(ages.values()), ages=ages), facts)


def test_a_dump_with_a_rank_behind_is_a_stall_at_once():
    assert with_dumps(steps(1, 100), 29).state == "running"
    (alert,) = with_dumps(steps(1, 100), 60).alerts
    assert (alert.rank, alert.gist) == (1, "the log went silent for 1m; the others wait for rank 1")
    assert with_dumps(steps(1, 100), 40).alerts[0].gist.startswith("the log went silent for under a minute;")


@pytest.mark.parametrize(
    ("text", "entered", "named"),
    [
        (steps(1, 100), None, False),
        (steps(1, 100), datetime(2026, 3, 1, 10), False),
        (timed(1, 100, 1.0, stamp=STAMP), None, False),
        (timed(1, 100, 1.0, stamp=STAMP), datetime(2026, 3, 1, 10), True),
        (timed(1, 100, 1.0, stamp=STAMP), datetime(2026, 3, 1, 9), False),
        (steps(1, 100) + watchdog(0), None, True),
    ],
)
def test_a_dump_that_training_has_gone_past_names_nobody(text, entered, named):
    assert bool(with_dumps(text, 60, 900, entered).culprit) == named


def test_the_scheduler_s_word_that_a_job_waits_may_be_old():
    assert end(steps(1, 100), age=1, scheduler="PENDING", seen_growing=True) == "running"
    assert end(steps(1, 100), age=61, scheduler="PENDING", seen_growing=True) == "waiting"
    assert end(steps(1, 100), age=1, scheduler="PENDING") == "waiting"
    assert Run().diagnose(exists=False).state == "waiting"
    assert Run().diagnose(exists=False, scheduler="BOOT_FAIL").cause == "node_failure"


CRASHED = steps(1, 100) + traceback() + srun("n1", 0)


@pytest.mark.parametrize(
    ("text", "known", "message"),
    [
        (
            CRASHED,
            {"age": 300, "scheduler": "RUNNING"},
            "the job still holds its nodes, 5m after it failed at step 100",
        ),
        (CRASHED, {"age": 299, "scheduler": "RUNNING"}, None),
        (CRASHED, {"age": 300, "scheduler": "FAILED"}, None),
        (steps(1, 100), {"age": 300, "scheduler": "RUNNING"}, None),
        (
            "\n" + steps(1, 1),
            {"scheduler": "PENDING", "reason": "DependencyNeverSatisfied"},
            "the job can never start: Slurm says DependencyNeverSatisfied",
        ),
        (steps(1, 1), {"scheduler": "PENDING", "reason": "Priority"}, None),
        (steps(1, 1), {"scheduler": "CANCELLED", "reason": "DependencyNeverSatisfied"}, None),
    ],
)
def test_a_job_is_stuck(text, known, message):
    stuck = [alert.message for alert in look(text, **known).alerts if alert.kind == "stuck"]
    assert stuck == [message] * bool(message)


def deadlines(run, **known):
    return [alert for alert in run.diagnose(**known).alerts if alert.kind == "deadline"]


def test_a_deadline_counts_the_steps_that_would_be_lost():
    run = Run(total_steps=1000).feed(loss=curve(251), step_time=[1.0] * 251)
    assert deadlines(run, time_left=330)[0].message.endswith("of 1,000, and the log shows no checkpoint")
    (alert,) = deadlines(run.feed(event("checkpoint", 100), event("checkpoint", 200)), time_left=330)
    assert alert.message == (
        "the time limit will come near step 580 of 1,000, losing the 80 steps since the checkpoint at 500"
    )
    assert [alert.open for alert in deadlines(run, time_left=760)] == [True]
    assert [alert.open for alert in deadlines(run, time_left=900)] == [False]


def test_a_deadline_needs_a_total_a_speed_and_a_job_that_runs():
    assert deadlines(Run().feed(loss=curve(251), step_time=[1.0] * 251), time_left=330) == []
    assert deadlines(Run(total_steps=1000).feed(loss=curve(251)), time_left=330) == []
    run = Run(total_steps=1000).feed(loss=curve(251), step_time=[1.0] * 251)
    assert (deadlines(run, time_left=9000), len(deadlines(run, time_left=330))) == ([], 1)
    assert deadlines(run, time_left=330, scheduler="CANCELLED") == []


def test_a_last_line_with_no_newline_counts_but_is_not_remembered():
    detectors, facts = read({"job.out": steps(1, 100)})
    unfinished = Batch(events=[Event("oom", 101, 100, "out of memory", path="job.out")], facts=facts, path="job.out")
    diagnoses = [detectors.diagnose(Liveness(), facts, provisional) for provisional in ([unfinished], [])]
    assert [(diagnosis.state, len(diagnosis.events)) for diagnosis in diagnoses] == [("failed", 1), ("running", 0)]


def at(minutes, message):
    return f"2026-03-01 {10 + minutes // 60}:{minutes % 60:02}:00 {message}\n"


@pytest.mark.parametrize(
    "ending, expected",
    [
        (at(9, "heartbeat"), []),
        (at(12, "heartbeat"), [("stall", "warning")]),
        (at(12, "heartbeat") + "  rss 41 GB\n", [("stall", "warning")]),
        (at(75, "heartbeat"), [("stall", "critical")]),
        (at(120, "a logger in another zone"), []),
        (at(70, "Saved model to last.pt") + at(75, "heartbeat"), []),
        (at(70, "step 100 | val_loss 3.1") + at(75, "heartbeat"), []),
    ],
)
def test_a_heartbeat_s_timestamps_show_a_hang_from_before_the_first_look(tmp_path, ending, expected):
    reports = "".join(at(0, f"step {n} | loss 3.0{n % 7} | step_time 1s") for n in range(1, 101))
    night = Night(tmp_path, reports + ending, scheduler="RUNNING")
    assert open_alerts(night.wait(1).diagnosis) == expected
