import subprocess
import sys

import numpy as np
from detector_runs import Run, curve, event, jitter
from spiketail.detectors.state.outcome import Rollback

REPORTS = np.arange(1, 101)  # at steps 10, 20 and so on


def jumped(*events, at=41, facts=None, **series):
    return Run(**facts or {}).feed(
        *events, first=10, every=10, loss=curve(100) * np.where(at > REPORTS, 1, 4), **series
    )


def test_a_jump_after_a_save():
    run = jumped(facts={"save_every": 100, "format": "hf-trainer", "output_dir": "out"})
    explanation = run.explain()
    assert explanation.what.endswith("It has not recovered in the 590 steps since.")
    assert explanation.coincided == ("It began right after the save at step 400.",)
    assert explanation.rollback == run.diagnose().rollback == Rollback(400, "out/checkpoint-400")
    assert "bad resume" in explanation.advice[0]


def test_the_rollback_is_before_the_earliest_open_incident():
    saves = [event("checkpoint", step, checkpoint=f"ckpt/{step}") for step in (200, 450, 600)]
    run = jumped(saves[0], event("checkpoint", 200), *saves[1:], event("oom", 1000), at=45)
    assert run.diagnose().rollback == Rollback(200, "ckpt/200")
    assert (run.explain(0).coincided, run.explain(1).rollback) == ((), Rollback(200, "ckpt/200"))
    assert run.explain(1).advice == run.explain(0).advice
    only_crashed = Run().feed(*saves, event("oom", 1000, fatal=True), loss=curve(100), first=10, every=10).explain()
    assert (only_crashed.rollback, only_crashed.advice[0][:10]) == (Rollback(600, "ckpt/600"), "On the GPU")


def test_what_moved_first_what_coincided_and_the_samples_to_skip():
    run = jumped(
        grad_norm=jitter(100, 0.1) * np.where(REPORTS < 38, 1, 30),
        lr=np.minimum(REPORTS / 40, 1 - (REPORTS - 40) / 100),
        epoch=REPORTS / 40.5,
        **{"consumed samples": REPORTS * 640},
    )
    explanation = run.explain(1)
    assert explanation.before[0].startswith("30 steps earlier, grad_norm rose 3")
    assert explanation.coincided == (
        "A new epoch had just begun (epoch 1.012).",
        "Warm-up ended close by, at step 400.",
    )
    assert explanation.skip_samples == (40 * 640, 41 * 640)
    assert explanation.related == ("grad_norm", "lr")


def test_a_bad_resume_and_a_rollback():
    run = Run().feed(loss=curve(500))
    run.feed(event("restart", 400, offset=9000), loss=3 * curve(500)[400:], first=400, segment=1, line=9000)
    assert run.explain().coincided == ("It began right after the restart at step 400.",)
    run.feed(event("restart", 300, offset=20_000), loss=curve(500)[300:], first=300, segment=2, line=20_000)
    assert run.explain().what.endswith("The job was then restarted from before it.")


def test_a_spike_that_recovered():
    loss = curve()
    loss[500:504] *= 3
    assert Run().feed(loss=loss).explain().what.endswith("at step 500. It was over by step 504, after 4 steps.")


def test_the_vocabulary_imports_without_numpy():
    code = "import sys, spiketail.detectors.alert; print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_saves_in_real_steps_are_no_rollback_for_a_loss_whose_reports_are_only_counted():
    loss = curve(300)
    loss[200:] *= 5
    run = Run(axis="report", save_every=50).feed(event("checkpoint", 100, path="job.err"), path="job.err")
    diagnosis = run.feed(loss=loss).diagnose()
    assert ([alert.start_step for alert in diagnosis.alerts], diagnosis.rollback) == ([200], None)
