import numpy as np
from detector_runs import Run, curve, event, jitter
from spiketail.cli.commands.report_text import charted, render
from spiketail.monitor.snapshot import JobSnapshot


def report(run, name="job.out", tail=(), **options):
    diagnosis = run.diagnose()
    job = JobSnapshot(0, name, ("job.out",), run.facts, diagnosis, run.store.summaries(), tail=tail)
    explanations = {alert.id: run.detectors.explain(alert, run.store, run.facts) for alert in diagnosis.alerts}
    return render(job, explanations, {name: run.store.trace(name, None, None, 200) for name in charted(job)}, **options)


def test_a_healthy_run():
    assert report(Run(total_steps=100).feed(loss=[8, 7, 6, 5, 4, 3, 2, 1], first=1)).splitlines() == [
        "job.out is running at step 8 of 100. Nothing looks wrong.",
        "",
        "  loss  █▇▆▅▄▃▂▁  8 to 1",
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
        "job.out finished at step 999. But it was in trouble from step 500 on. "
        "Go back to the checkpoint at step 400 (out/step-400, which is no longer there)."
    )
    assert "It never recovered in the 499 steps since. 20 steps earlier, grad_norm rose" in words
    assert words.count("grad_norm rose") == 1
    assert max(map(len, text.splitlines())) <= 80


def test_many_incidents_stay_short():
    loss = curve(5000)
    loss[100::100] *= 9
    text = report(Run().feed(loss=loss))
    assert "Nothing is wrong now, after 49 earlier incidents." in text
    assert (text.count("✔"), text.count("and 39 more")) == (10, 1)


def test_text_from_the_log_stays_text():
    run = Run().feed(event("error", 1, "KeyError: \x1b[2Jé\x07", fatal=True), **{"loss": [2, np.nan], "a\x1b[31m\nb": [1, 2]})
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
