import numpy as np
from detector_runs import Run, curve, event, jitter
from msgspec.structs import replace
from spiketail.cli.commands.report_text import charted, render
from spiketail.monitor.snapshot import JobSnapshot
from spiketail.series.facts import UnreadLines
from spiketail.series.roles import classify


def report(run, name="job.out", tail=(), settings=None, **options):
    diagnosis, series = run.diagnose(), run.store.summaries()
    job = JobSnapshot(0, name, ("job.out",), run.facts, diagnosis, series, tail=tail, roles=classify(series))
    job = replace(job, settings=settings or {})
    explanations = {alert.id: run.detectors.explain(alert, run.store, run.facts) for alert in diagnosis.alerts}
    return render(job, explanations, {name: run.store.trace(name, None, None, 200) for name in charted(job)}, **options)


def test_a_healthy_run():
    assert report(Run(total_steps=100).feed(loss=[9, 8, 7, 6, 5, 4, 3, 2, 1], first=1)).splitlines() == [
        "job.out is running at step 9 of 100. Nothing looks wrong in loss.",
        "",
        "  loss  █▇▆▅▄▄▃▂▁  9 to 1",
    ]


def test_an_incident_is_told_once_with_its_forerunner_and_checkpoint():
    steps = np.arange(1000)
    run = Run(progress=1).feed(
        event("checkpoint", 400, checkpoint="out/step-400"),
        loss=curve() * np.where(steps < 500, 1, 3),
        grad_norm=jitter(1000, 0.1) * np.where(steps < 480, 1, 20),
    )
    text = report(run, width=80, checkpoints={"out/step-400": False})
    words = " ".join(text.split())
    assert words.startswith(
        "job.out probably finished at step 999. What went wrong: loss shift from step 500. "
        "Go back to the checkpoint at step 400 (out/step-400, which is no longer there)."
    )
    assert "It never recovered in the 499 steps since. 20 steps earlier, grad_norm rose" in words
    assert words.count("grad_norm rose") == 1
    assert max(map(len, text.splitlines())) <= 80


def test_many_incidents_stay_short():
    loss = curve(5000)
    loss[100::100] *= 9
    text = report(Run().feed(loss=loss))
    assert "Nothing is wrong now in loss, after 49 earlier incidents." in text
    assert (text.count("✔"), text.count("and 39 more")) == (10, 1)


def test_text_from_the_log_stays_text():
    run = Run().feed(
        event("error", 1, "KeyError: \x1b[2Jé\x07", fatal=True), **{"loss": [2, np.nan], "a\x1b[31m\nb": [1, 2]}
    )
    text = report(run, name="\x1b]0;title\x07job", ascii_only=True)
    assert text.startswith("job failed at step 1.")
    assert "KeyError: ?." in text
    assert all(line.isascii() and line.isprintable() for line in text.split("\n"))


def test_a_log_with_no_metrics_shows_its_tail():
    assert report(Run().feed(), tail=("make: done",)).splitlines() == [
        "job.out is running. No training metrics were found in its log.",
        "",
        "  | make: done",
    ]


def test_a_dead_policy_is_one_paragraph_led_by_its_reward():
    steps = np.arange(130)
    run = Run().feed(
        loss=0.1 * jitter(130, 0.5),
        entropy=np.where(steps < 70, 1.5, 1e-4) * jitter(130, 0.05),
        reward=np.where(steps < 70, 1 + steps / 70, 0.9) * jitter(130, 0.02),
    )
    opening, table, story, best = report(run, width=300).split("\n\n")
    assert opening.endswith("In trouble: reward decline and entropy collapse from step 70.")
    assert [row.split()[0] for row in table.splitlines()] == ["reward", "entropy", "loss"]
    assert story.startswith("✖ reward fell from about 1.9")
    assert "At the same step, entropy fell " in story
    assert best == "Best reward: 1.996 at step 69."


def test_the_best_value_its_checkpoint_and_the_main_settings():
    saves = [event("checkpoint", step, checkpoint=f"out/{step}") for step in (2, 4)]
    run = Run().feed(*saves, val_acc=[0.1, 0.5, 0.75, 0.7, 0.75, 0.6])
    text = report(run, settings={"workers": 4.0, "train.batch_size": 32.0, "lr": 3e-4, "min_lr": 0.0})
    assert "Best val_acc: 0.75 at step 2, saved as out/2.\nSettings: lr=3e-4, train.batch_size=32." in text


def test_attempts_and_the_culprit():
    run = Run().feed(event("oom", 99, "CUDA out of memory", fatal=True, rank=3, host="n4"), loss=curve(100))
    assert "The first to fail was rank 3 on n4." in report(run, width=300)
    run.feed(event("restart", 80, offset=5000), loss=curve(200)[80:], first=80, segment=1, line=5000)
    text = report(run)
    assert "The first to fail" not in text
    assert "It was launched 2 times:\n  1. step 0 to 99, failed (oom, rank 3 on n4), " in text
    assert "\n  2. step 80 to 199, running" in text


def test_lines_that_were_not_read_are_shown_with_a_rule():
    run = Run(unread=UnreadLines(7, "it 5 ~ 2.31", "[formats.mine]\npattern = 'x'")).feed(lr=[1, 2])
    text = report(run, width=300)
    assert "Its loss was not checked: lines such as line 7 seem to hold one" in text
    assert "  | it 5 ~ 2.31\nA rule like this, in your settings file, would read it:\n  [formats.mine]\n" in text
