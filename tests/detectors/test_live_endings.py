"""How a run's state changes while it is followed."""

import pytest
from ending_logs import (
    OOM,
    QUOTA,
    TORCHRUN_STARTS,
    Night,
    end,
    handled,
    look,
    on_rank,
    open_alerts,
    slurm,
    srun,
    steps,
    traceback,
)


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path)


def test_a_fold_that_reaches_its_total_is_not_the_end(night):
    night.train(1, 300, total=300).wait(25)
    assert (night.end, night.diagnosis.settled) == ("probably finished", False)
    night.train(1, 50, total=300).write("step 51/300 | loss nan\n")
    assert (night.end, open_alerts(night.diagnosis)) == ("running", [("nonfinite", "critical")])
    assert [attempt.state for attempt in night.diagnosis.attempts] == ["finished", "running"]


def test_a_final_save_that_fails(night):
    night.train(901, 1000).write("saving checkpoint\n").wait(300)
    assert not night.diagnosis.settled
    assert night.write(traceback(QUOTA)).wait(5).end == "failed disk_full"


@pytest.mark.parametrize(
    ("last_step", "last_lines", "seconds"),
    [
        (1000, "", 120),
        (1000, "Done\n", 120),
        (1000, "Training complete\n", 40),
        (950, "Training complete\n", 120),
        (950, "Early stopping triggered\n", 40),
        (1000, "Training complete\nSaving the model\n", 600),
        (1000, "Saving the model\nSaved the model\n", 120),
        (1000, "Waiting for W&B process to finish... (success).\n", 40),
        (950, "Time limit reached.\n", 40),
        (950, "Time limit reached.\nSaving the model\n", 600),
        (950, "Received SIGTERM\n", 0),
        (900, "Training complete\n", 600),
        (1000, "Training complete\nSaving model checkpoint to out\nModel weights saved in out/model.bin\n", 40),
        (1000, "Process 5 exits successfully.\n", 0),
    ],
)
def test_how_long_a_finished_run_may_yet_go_on(night, last_step, last_lines, seconds):
    night.train(901, last_step).write(last_lines, after=0)
    assert night.wait(max(0, seconds - 1)).diagnosis.settled == (seconds == 0)
    assert night.wait(1).diagnosis.settled


def test_an_error_of_a_type_that_was_caught_before(night):
    night.train(1, 100).write(handled("RuntimeError: bad batch")).train(101, 400)
    assert night.write(traceback("RuntimeError: bad batch")).wait(5).end == "failed traceback"


@pytest.mark.parametrize("caught", [handled("ConnectionError: hub"), handled(), traceback() + "Retrying in 30 s\n"])
def test_a_caught_error_and_a_pause_raise_nothing(night, caught):
    night.train(1, 100).write(caught).wait(30)
    assert (night.end, night.diagnosis.alerts) == ("running", ())
    assert (night.train(101, 110).wait(100).end, night.diagnosis.alerts) == ("running", ())


@pytest.mark.parametrize(
    ("lines", "seconds", "expected"),
    [
        (srun("n1", 0), 0, "failed exit"),
        (on_rank(1), 0, "failed traceback"),
        (traceback(first_frame="_run_module_as_main"), 0, "failed traceback"),
        ("Killed\n", 5, "failed signal"),
        (traceback(), 5, "failed traceback"),
        (traceback().rstrip(), 5, "failed traceback"),
        ("The evaluation failed with exit code 1\n", 120, "probably failed exit"),
        (handled("ValueError: loss is NaN"), 120, "probably failed traceback"),
        (handled(), 120, "probably failed traceback"),
        ("Killed", 120, "failed signal"),
        (traceback() + steps(101, 110), 900, "probably failed traceback"),
    ],
)
def test_the_weaker_the_evidence_the_longer_the_wait(night, lines, seconds, expected):
    night.train(1, 100).write(lines)
    if seconds:
        assert (night.wait(seconds - 1).crashes, night.end in ("running", "stalled")) == ([], True)
    assert (night.wait(1 if seconds else 0).end, len(night.crashes)) == (expected, 1)
    assert end(night.paths["out"].read_text()) == expected


def test_a_tracker_that_goes_on_printing_does_not_delay_the_verdict(night):
    night.train(1, 100).write(traceback())
    for _ in range(5):
        night.write("wandb: uploading\n")
    assert night.end == "failed traceback"


def test_half_a_line_is_no_crash(night):
    night.train(1, 100).write("Killed").wait(20)
    assert (night.crashes, night.write(" 2 idle loader workers\n").wait(60).crashes) == ([], [])


def test_steps_that_are_flushed_late_do_not_withdraw_a_crash(night):
    night.train(1, 100).write(err=traceback(OOM) + srun("n1", 0))
    (alert,) = night.crashes
    for first in range(101, 121, 4):
        night.write(steps(first, first + 3), after=3)
        assert (night.end, [crash.id for crash in night.crashes]) == ("failed oom", [alert.id])
    assert end(steps(1, 120), traceback(OOM) + srun("n1", 0), age=0, err_age=15) == "failed oom"


def test_a_crash_that_proves_wrong_is_withdrawn_and_the_next_is_new(night):
    (wrong,) = night.train(1, 100).write(traceback()).wait(10).crashes
    assert (night.train(101, 110).crashes, night.end) == ([], "running")
    (real,) = night.train(111, 600).write(traceback(OOM)).wait(10).crashes
    assert real.id != wrong.id


def test_an_error_log_that_keeps_growing_does_not_keep_an_old_error_fresh(night):
    night.train(1, 100).write(err=traceback())
    for step in range(101, 141):
        night.write(steps(step, step), err="a warning\n")
        assert night.crashes == []
    assert night.wait(60).end == "running"
    assert night.write(err=traceback(OOM)).wait(5).end == "failed oom"


def test_an_undated_error_beside_a_closing_message_may_be_an_earlier_launchs(night):
    closed = steps(901, 1000) + "Training complete\n"
    assert end(closed, traceback(OOM)) == "probably failed oom"
    assert end(closed, traceback(OOM), scheduler="FAILED") == "failed oom"
    assert end(closed + traceback(OOM)) == end(steps(901, 1000), traceback(OOM)) == "failed oom"
    assert night.write(closed).write(err=traceback(OOM)).wait(5).end == "failed oom"


def test_a_pipe_that_closes_short_of_its_total():
    assert end(steps(1, 300), age=0, closed=True, following=True) == "probably failed exit"
    assert end(steps(1, 300) + traceback(OOM), age=0, closed=True, following=True) == "failed oom"
    assert end(steps(1, 300) + "early stopping\n", age=0, closed=True, following=True) == "finished"
    assert end(steps(1, 300, total=None), age=0, closed=True, following=True) == "idle"
    assert end(steps(1, 300), age=0, closed=True) == "idle"
    whole = look(steps(901, 1000), age=0, closed=True, following=True)
    assert (whole.state, whole.certain, whole.settled) == ("finished", True, True)


def test_a_job_that_hung_just_before_it_was_followed(tmp_path):
    timed = "".join(f"step {n}/1000 | loss 3.{n}1 | step_time 0.5s\n" for n in range(1, 50))
    night = Night(tmp_path, timed, age=20)
    assert (night.end, night.wait(120).end) == ("running", "stalled")
    assert open_alerts(night.wait(780).diagnosis) == [("stall", "critical")]


def test_and_one_whose_log_shows_no_rhythm(tmp_path):
    night = Night(tmp_path, steps(1, 100), age=20)
    assert open_alerts(night.wait(600).diagnosis) == [("stall", "warning")]


def test_a_log_that_was_long_quiet_is_only_idle(tmp_path):
    night = Night(tmp_path, steps(1, 100), age=7200)
    assert (night.wait(7200).end, night.diagnosis.alerts) == ("idle", ())


@pytest.mark.parametrize("ending", [traceback(), steps(101, 1000), "Training complete\n", slurm()])
@pytest.mark.parametrize("first_lines", ["", "Loading the model\n"])
def test_a_log_that_is_overwritten_loses_its_verdict_at_once(tmp_path, ending, first_lines):
    night = Night(tmp_path, steps(1, 100) + ending, age=500)
    assert night.overwrite(first_lines).wait(15).end == "running"
    assert open_alerts(night.diagnosis) == []
    assert night.train(1, 50).end == "running"  # with the same seed, so the points repeat
    assert [(attempt.first_step, attempt.last_step) for attempt in night.diagnosis.attempts[1:]] == [(1, 50)]


def test_three_launches_that_each_die_before_their_first_step(night):
    errors = ["KeyError: 'a'", "ValueError: b", OOM]
    seen = [night.overwrite(traceback(error)).wait(10).crashes[-1] for error in errors]
    assert [(alert.open, alert.finding.error) for alert in seen] == [(True, error) for error in errors]
    assert [alert.id for alert in night.crashes] == [alert.id for alert in seen]
    assert len({alert.id for alert in seen}) == 3


@pytest.mark.parametrize("first_line", [TORCHRUN_STARTS, "Resuming from ck/step_50.pt\n", "START TIME: today\n"])
def test_a_launch_that_appends_closes_the_crash_under_its_id(night, first_line):
    (alert,) = night.train(1, 100).write(traceback() + srun("n1", 0)).crashes
    night.write(first_line, after=60)
    assert (night.end, [(crash.id, crash.open) for crash in night.crashes]) == ("running", [(alert.id, False)])


def test_a_launch_that_appends_to_a_finished_log(night):
    night.train(901, 1000).write("Training complete\n").wait(500)
    assert night.write("***** Running training *****\n").wait(500).end == "running"


LOADING = "loading the model\n"


@pytest.mark.parametrize("stream", ["out", "err"])
def test_a_script_that_prints_its_first_line_again_has_been_launched_again(night, stream):
    (alert,) = night.write(LOADING).train(1, 100).write(**{stream: traceback()}).wait(5).crashes
    assert night.write("loading the data\n").wait(1).end == "failed traceback"
    night.write(LOADING).wait(15)
    assert (night.end, [(crash.id, crash.open) for crash in night.crashes]) == ("running", [(alert.id, False)])
    night.train(1, 30).write(**{stream: handled("ValueError: x")}).wait(10).train(31, 40)
    assert (night.end, [crash.open for crash in night.crashes]) == ("running", [False])
    assert night.write(**{stream: traceback(OOM)}).wait(5).end == "failed oom"
    assert [attempt.cause for attempt in night.diagnosis.attempts] == ["traceback", "oom"]


def test_a_relaunch_that_shows_only_in_the_steps(night):
    night.train(1, 100).write(err=traceback()).wait(5).train(1, 30)
    assert (night.end, [crash.open for crash in night.crashes]) == ("running", [False])


def test_a_relaunch_that_dies_as_it_loads(night):
    night.write(LOADING).train(1, 100).write(err=traceback()).write(LOADING, after=5).write(err=traceback(OOM))
    assert [(a.last_step, a.cause) for a in night.wait(5).diagnosis.attempts] == [(100, "traceback"), (None, "oom")]


def test_a_finished_script_that_loads_its_model_again_may_only_be_testing_it(night):
    night.write(LOADING).train(901, 1000).write("Training complete\n").write(LOADING)
    assert (night.wait(590).end, night.wait(10).end) == ("running", "finished")
    text = night.paths["out"].read_text()
    assert end(text, age=1) == end(text, age=1, seen_growing=True, closed=True) == "finished"


def test_a_rerun_whose_first_line_is_flushed_after_its_traceback(night):
    night.write("Starting training\n").train(1, 100).overwrite(traceback() + "Starting training\n")
    assert night.wait(5).end == "failed traceback"
