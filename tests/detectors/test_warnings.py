"""The loss scale, early warnings, speed and the user's rules."""

import numpy as np
import pytest
from detector_runs import Run, curve, event, jitter
from spiketail.detectors import AlertSettings, load_alert_settings
from spiketail.detectors.settings import ThresholdRule
from spiketail.series import InputError

STEPS = np.arange(1000)


@pytest.mark.parametrize(
    "exponents",
    [(32 - STEPS).clip(14), 0 * STEPS, 15 + STEPS // 50 % 3],
    ids=["start-up search", "bf16", "routine overflows"],
)
def test_healthy_loss_scales(exponents):
    overflows = [event("overflow", int(step) + 1) for step in np.flatnonzero(np.diff(exponents) < 0)]
    assert Run().feed(*overflows, loss_scale=2.0**exponents).alerts == ()


def test_a_loss_scale_collapse_escalates_and_recovers():
    scale = 2.0 ** (516 - STEPS).clip(0, 16)
    run = Run().feed(loss_scale=scale[:506])
    assert run.brief == [("scale_collapse", "warning", 501, True)]
    (alert,) = run.feed(loss_scale=scale[506:], first=506).alerts
    assert (alert.severity, alert.raised_step) == ("critical", 508)
    assert alert.message == "loss scale fell 65,536x in 16 steps (65,536 to 1)"
    assert run.feed(loss=curve(5000), first=1000).alerts[0].open
    assert run.feed(loss_scale=[2, 4], first=6000).alerts[0].end_step == 6001


def test_a_routine_overflow_long_before_is_not_the_start_of_a_collapse():
    exponents = (816 - STEPS).clip(0, 16) + (STEPS < 700)
    assert Run().feed(loss_scale=2.0**exponents).brief == [("scale_collapse", "critical", 801, True)]


def test_a_scale_that_is_first_mentioned_late_is_not_searching():
    run = Run().feed(loss=curve(300)).feed(loss_scale=2.0 ** np.arange(16, 0, -1), first=300)
    assert run.brief == [("scale_collapse", "critical", 301, True)]


def test_a_resumed_job_searches_again():
    search = 2.0 ** (32 - STEPS).clip(14)
    assert Run().feed(loss_scale=search).feed(loss_scale=search, first=500, segment=1).alerts == ()


@pytest.mark.parametrize("every", [1, 10])
def test_every_step_skipped(every):
    run = Run().feed(*(event("overflow", step, count=every) for step in range(every, 101, every)))
    assert [(a.kind, a.severity, a.raised_step) for a in run.alerts] == [("scale_collapse", "critical", 40)]
    assert [(e.kind, e.count) for e in run.diagnose().events] == [("overflow", 100)]


def test_the_gradient_norm_is_only_ever_yellow():
    gradients = jitter(1000, 0.2)
    gradients[200] *= 4
    gradients[400] *= 1000
    gradients[600:] *= 6
    assert Run().feed(grad_norm=gradients).brief == [
        ("grad_spike", "warning", 400, False),
        ("grad_spike", "warning", 600, True),
    ]


def test_the_layers_that_moved_first_and_most_are_named():
    layers = {f"l2_norm/update/blocks.{n}": jitter(60, 0.05, seed=n) for n in range(2000)}
    layers["cosine/update_grad/blocks.1"] = 0.1 * jitter(60, 0.3)
    assert Run().feed(**layers).alerts == ()
    layers["l2_norm/update/blocks.7"][30:] *= 4
    layers["l2_norm/update/blocks.900"][32] *= 50
    layers["cosine/update_grad/blocks.1"][33] = -0.8
    (alert,) = Run().feed(every=10, **layers).alerts
    assert (alert.severity, alert.metric, alert.start_step) == ("warning", "l2_norm/update/blocks.7", 300)
    assert alert.message.startswith("3 optimizer series moved from step 300: first l2_norm/update/blocks.7, up 3.9x")
    assert "; most l2_norm/update/blocks.900, up " in alert.message
    assert alert.end_step == 420
    layers["l2_norm/update/blocks.900"][33:] *= 50
    assert [alert.open for alert in Run().feed(every=10, **layers).alerts] == [True]


def test_overfitting_needs_a_falling_training_loss_and_more_than_noise():
    validation = np.array([2.4, 2.3, 2.2, 2.1, 2.0, 2.1, 2.2, 2.3, 2.4])
    (alert,) = Run().feed(val_loss=validation, loss=np.linspace(3, 1, 9), every=100).alerts
    assert (alert.kind, alert.severity, alert.start_step, alert.raised_step) == ("overfit", "warning", 500, 700)
    assert alert.message == (
        "val_loss rose 20% (2 to 2.4) from its best at step 400, while loss fell from about 2 to 1"
    )
    assert Run().feed(val_loss=validation, loss=validation, every=100).alerts == ()
    assert Run().feed(val_loss=2 * jitter(100, 0.04), loss=np.linspace(3, 1, 100)).alerts == ()


def test_a_slowdown_names_the_phase_that_grew():
    slow = STEPS >= 500
    phases = {"timing/comms": np.where(slow, 41, 8), "timing/compute": np.where(slow, 59, 92)}
    (alert,) = Run().feed(step_time=np.where(slow, 3.0, 2.0), **phases).alerts
    assert alert.message == "steps are 50% slower from step 500 (2 s to 3 s); comms 8% to 41%"
    assert (alert.kind, alert.severity, alert.open) == ("slowdown", "warning", True)


def test_evaluations_and_saves_are_no_slowdown():
    times = jitter(1000, 0.02) * np.where(STEPS % 50 == 0, 30, 1) * np.where(STEPS % 200 < 10, 2, 1)
    assert Run().feed(step_time=times).alerts == ()


def test_a_rule_follows_its_own_series_across_batches():
    run = Run(load_alert_settings({"rules": [{"metric": "temp", "above": 80, "points": 2}]}))
    for step, value in enumerate([90, 90, 70, 90, 70, 70]):
        run.feed(temp=[value], other=[99], first=step)
    assert [(alert.metric, alert.start_step, alert.end_step) for alert in run.alerts] == [("temp", 0, 4)]


def test_rules():
    rules = [{"metric": "gpu/*", "above": 80, "points": 2, "severity": "critical"}]
    rules.append({"metric": "mfu", "below": 0.3, "after_step": 2})
    series = {"gpu/temp": [70, 85, 70, 85, 90, 70, 70], "mfu": [0, 0.1, 0.4, 0.4, 0.4, 0.4, 0.2]}
    alerts = Run(load_alert_settings({"rules": rules})).feed(**series).alerts
    assert [(a.severity, a.start_step, a.end_step, a.message) for a in alerts] == [
        ("critical", 3, 5, "gpu/temp was 90 at step 4; your rule says at most 80"),
        ("warning", 6, None, "mfu was 0.2 at step 6; your rule says at least 0.3"),
    ]


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"sensitivty": 2}, "key 'sensitivty' is unknown; use one of sensitivity"),
        ({"sensitivity": "high"}, "sensitivity must be a number"),
        ({"sensitivity": float("nan")}, "sensitivity must be a number"),
        ({"mute": "spike"}, "mute must be a list"),
        ({"mute": [["spike"]]}, "is unknown; use one of spike, shift"),
        ({"rules": [3]}, "rule 1 must be a table"),
        ({"rules": [{"metric": "lr"}]}, "rule 1 needs above or below"),
        ({"rules": [{"metric": "lr", "above": "1"}]}, "must be numbers"),
        ({"rules": [{"metric": "lr", "below": "1"}]}, "must be numbers"),
        ({"rules": [{"metric": "lr", "above": 10**400}]}, "must be numbers"),
        ({"rules": [{"metric": "lr", "above": 1, "points": 1.5}]}, "points must be"),
        ({"rules": [{"metric": "lr", "above": 1, "below": 2}]}, "every value would break it"),
        ({"rules": [{"metric": "lr", "above": 1, "points": 0}]}, "points must be"),
        ({"rules": [{"metric": "lr", "above": 1, "severity": "red"}]}, "use one of warning, critical"),
    ],
)
def test_mistakes_in_the_settings(table, complaint):
    with pytest.raises(InputError, match=complaint):
        load_alert_settings(table)


def test_steps_before_a_rule_applies_neither_break_it_nor_end_its_alert():
    run = Run(AlertSettings(rules=(ThresholdRule(metric="mfu", above=1.0, after_step=50),))).feed(mfu=[2.0] * 60)
    run.feed(mfu=[0.5] * 20, segment=1, line=5000)
    assert [(alert.kind, alert.start_step, alert.open) for alert in run.alerts] == [("rule", 50, True)]
