import subprocess
import sys

import numpy as np
from detector_runs import Run, curve, event, jitter, points
from spiketail.detectors.narrative.coincidences import Surroundings
from spiketail.detectors.state.checkpoints import Checkpoints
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


def coincided(*events, facts=None, **series):
    return jumped(*events, facts=facts, **series).explain().coincided


def test_a_restart_coincides_only_if_it_came_just_before():
    def after(*events):
        return Run().feed(*events, first=10, every=10, loss=curve(100) * np.where(REPORTS < 41, 1, 4)).explain()

    def restarted(step, first=400):
        run = Run().feed(loss=curve(first))
        resumed = curve(600)[first:] * np.where(np.arange(first, 600) < 450, 1, 4)
        run.feed(event("restart", step, offset=9000), loss=resumed, first=first, segment=1, line=9000)
        return run.feed(event("restart", 450, offset=30_000), loss=[9.0], first=450, segment=2, line=30_000)

    assert restarted(400).explain().coincided == ()
    assert restarted(449, 449).explain().coincided == ("It began right after the restart at step 449.",)
    assert after(event("overflow", 400)).coincided == ()


def test_a_save_coincides_only_if_it_came_just_before_and_saves_are_rare():
    assert coincided(facts={"save_every": 300}) == coincided(facts={"save_every": 20}) == ()


def test_epochs_that_coincide():
    assert coincided(epoch=REPORTS / 30 + (REPORTS > 40)) == ("The epoch counter jumped there, from 1.333 to 2.367.",)
    assert coincided(epoch=REPORTS / 30) == coincided(epoch=REPORTS / 2) == ()
    assert coincided(epoch=np.floor(REPORTS / 41)) == ("A new epoch had just begun (epoch 1).",)
    assert coincided(epoch=REPORTS / 1000 + 0.009 * (REPORTS > 40)) == ()


def test_learning_rates_that_coincide():
    assert coincided(lr=np.where(REPORTS < 40, 1e-4, 1e-3)) == (
        "The learning rate had jumped from 1e-4 to 0.001 at step 400.",
    )
    assert coincided(facts={"warmup_steps": 400}) == ("Warm-up ended close by, at step 400.",)
    assert coincided(facts={"warmup_steps": 100}) == coincided(lr=np.ones(100)) == coincided(lr=REPORTS) == ()
    assert coincided(lr=np.where(REPORTS == 40, 1.01, 1)) == ()
    run = Run().feed(first=10, every=10, loss=curve(42) * np.where(REPORTS[:42] < 41, 1, 4), lr=REPORTS[:42])
    assert run.explain().coincided == ()


def test_samples_are_named_only_if_known_on_both_sides():
    counts = points(REPORTS * 640, 10, 10)
    assert [jumped(samples_seen=part).explain().skip_samples for part in (counts[:40], counts[40:])] == [None, None]


def test_what_came_before_a_crash_and_what_followed_a_spike():
    def before_crash(at, segment=0):
        run = Run().feed(grad_norm=jitter(1000, 0.1) * np.where(np.arange(1000) == at, 50, 1), loss=curve())
        run.feed(event("oom", 1000, fatal=True), loss=[2.0], first=1000, segment=segment)
        return [sentence[:32] for sentence in run.explain(-1).before]

    assert before_crash(950) == ["50 steps earlier, grad_norm rose"]
    assert before_crash(500) == before_crash(950, segment=1) == []
    slow = Run().feed(event("oom", 999, fatal=True), loss=curve(), step_time=np.where(np.arange(1000) < 920, 1, 3))
    assert (slow.alerts[0].kind, slow.explain(-1).before) == ("slowdown", ())
    loss = curve()
    loss[500:], loss[505:] = 30, np.nan
    assert Run().feed(loss=loss).explain().followed == ("5 steps later, loss became NaN.",)


def test_a_crash_is_advised_on_by_its_cause_unless_damage_is_still_open():
    def advice(loss, **series):
        return Run().feed(event("oom", 999, fatal=True), loss=loss, **series).explain(-1).advice[0]

    recovered, shifted = curve(), curve() * np.where(np.arange(1000) < 500, 1, 4)
    recovered[500:502] *= 9
    assert advice(recovered).startswith("On the GPU")
    assert "reshuffle" in advice(shifted, grad_norm=jitter(1000, 0.1) * np.where(np.arange(1000) < 600, 1, 20))
    shifted[700:] = np.nan
    assert "reshuffle" in Run().feed(loss=shifted).explain(0).advice[0]


def test_a_restart_from_after_an_incident_is_no_rollback():
    def outcome(loss, step, path="job.out"):
        run = Run().feed(event("checkpoint", 450), loss=loss)
        run.feed(
            event("restart", step, offset=9000, path=path), loss=curve(600)[step:], first=step, segment=1, line=9000
        )
        return run.explain().what.rpartition(". ")[2]

    shifted, spiked = curve(500) * np.where(np.arange(500) < 400, 1, 3), curve(500)
    spiked[400:402] *= 9
    assert outcome(shifted, 300) == "The job was then restarted from before it."
    assert outcome(shifted, 450).startswith("It was over by step 45")
    assert outcome(spiked, 300).startswith("It was over by step 40")


def test_names_keep_their_spelling_and_steps_their_unit():
    run = Run(axis="batch").feed(val_loss=[2.0, np.nan, np.nan, np.nan])
    assert run.explain().what == "val_loss became NaN at batch 1. It has not recovered in the 2 batches since."
    assert run.alerts[0].gist == "val_loss became NaN"
    assert Run().feed(step_time=np.where(np.arange(1000) < 500, 1, 3)).explain().what.startswith("Steps are")


def test_a_crash_is_advised_on_by_the_damage_that_is_open_and_not_by_a_later_spike():
    loss = curve() * np.where(np.arange(1000) < 500, 1, 2)
    loss[800:802] *= 9
    run = Run().feed(event("oom", 999, fatal=True), loss=loss)
    assert [(alert.kind, alert.open) for alert in run.alerts] == [("shift", True), ("spike", False), ("crash", True)]
    assert "reshuffle" in run.explain(-1).advice[0]


def test_a_restart_at_no_known_step_coincides_with_nothing():
    run = jumped()
    around = Surroundings(run.alerts[0], run.store, run.facts, 10)
    assert list(around.boundaries([event("restart", None)], Checkpoints())) == []
