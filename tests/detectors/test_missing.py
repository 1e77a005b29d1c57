"""Series that turn NaN, go empty or stop."""

import numpy as np
import pytest
from detector_runs import Run, curve, jitter, points
from spiketail.detectors import AlertSettings, Detectors
from spiketail.series import Points
from spiketail.series.roles import load_overrides

NAN = float("nan")
REWARD = np.linspace(0, 1, 100)


def at(steps, value=NAN):
    steps = np.array(steps)
    return Points(steps, np.full(len(steps), value) + np.linspace(1, 0, len(steps)), 10 * steps + 1)


def with_blanks(name, steps, blank_steps, **series):
    return Run().feed(blanks={name: at(blank_steps)}, **{name: at(steps, 2.0)}, **series)


def test_a_headline_that_goes_empty_is_red_until_it_is_back():
    run = with_blanks("loss", range(60), range(60, 63))
    assert [(a.severity, a.raised_step, a.message) for a in run.alerts] == [
        ("critical", 62, "loss has had no value since step 60, which is how some loggers write NaN")
    ]
    assert run.feed(loss=[2.0], first=70).alerts[0].end_step == 70
    run.feed(blanks={"loss": at(range(71, 74))})
    assert run.brief == [("missing", "critical", 60, False), ("missing", "critical", 71, True)]


def test_empty_cells_are_one_alert_however_they_arrive():
    run = Run().feed(loss=curve(60))
    for step in range(60, 100):
        run.feed(blanks={"loss": at([step])}, lr=[0.1], first=step)
    assert [(a.kind, a.start_step, a.raised_step) for a in run.alerts] == [("missing", 60, 62)]


@pytest.mark.parametrize(
    ("steps", "blank_steps", "is_red"),
    [
        (range(60), [60, 61], False),
        (range(60), [59, 59, 60, 60, 60], False),
        ([0, 1], range(2, 50), False),
        (range(0, 600, 10), range(1, 615), False),
        (range(0, 600, 10), range(1, 620), True),
        ([0, 5, 25, 30, 40], range(1, 200), False),
        ([0, 5, 25, 30, 40], range(1, 300), True),
    ],
    ids=["a last row", "rows of one step", "no rhythm", "sparse", "sparse and late", "episodes", "episodes and late"],
)
def test_empty_cells_count_only_beyond_the_series_own_gaps(steps, blank_steps, is_red):
    assert bool(with_blanks("loss", steps, blank_steps).red) == is_red


def test_other_series_that_go_empty_are_yellow_and_a_policy_loss_is_nothing():
    assert with_blanks("aux_loss", range(60), range(60, 99), loss=curve(99)).brief == [("missing", "warning", 60, True)]
    assert with_blanks("loss", range(60), range(60, 99), reward=REWARD).alerts == ()


def test_the_first_hole_says_whether_it_is_nan_or_empty():
    run = Run().feed(reward=[*REWARD, NAN]).feed(blanks={"reward": at([100])}).feed(blanks={"reward": at([101, 102])})
    assert [alert.message for alert in run.alerts] == ["reward became NaN at step 100"]


def test_a_restart_begins_with_no_gap():
    run = Run().feed(loss=curve(60)).feed(blanks={"loss": at(range(200, 210))}, segment=1)
    assert run.alerts == ()


def test_a_reward_may_be_nan_at_first_and_now_and_then_but_not_for_good():
    assert Run().feed(reward=[*[NAN] * 20, *REWARD]).alerts == ()
    assert Run().feed(reward=np.where(np.arange(100) % 10 > 7, NAN, REWARD)).alerts == ()
    (alert,) = Run().feed(reward=[*REWARD, *[NAN] * 3]).alerts
    assert (alert.kind, alert.severity, alert.message) == ("nonfinite", "critical", "reward became NaN at step 100")


@pytest.mark.parametrize("name", ["kl", "val_acc", "critic/grad_norm", "value_loss", "pg_loss"])
def test_a_lasting_nan_in_any_watched_series_is_one_red_alert(name):
    assert Run().feed(reward=REWARD, **{name: [*jitter(60, 0.01), *[NAN] * 40]}).brief == [
        ("nonfinite", "critical", 60, True)
    ]


def test_a_nan_in_a_series_that_is_not_watched():
    nans = [1.0] * 60 + [NAN] * 40
    assert Run().feed(loss=curve(100), loss_std=nans, temperature=nans).alerts == ()
    run = Run()
    run.detectors = Detectors(AlertSettings(), load_overrides({"roles": {"debug_loss": "other", "mine": "loss"}}))
    assert [alert.metric for alert in run.feed(debug_loss=nans, mine=[*curve(60), *nans[60:]]).alerts] == ["mine"]


def test_a_series_that_stops_while_its_file_goes_on():
    run = Run().feed(loss=curve(60), grad_norm=jitter(60, 0.1), lr=np.ones(70))
    assert run.alerts == ()
    assert [(a.kind, a.severity, a.start_step, a.message) for a in run.feed(lr=[1.0], first=70).alerts] == [
        ("missing", "warning", 60, "loss was last reported at step 59, though the run has gone on")
    ]
    assert [alert.metric for alert in run.feed(loss=[3.0], first=71).alerts] == ["grad_norm"]


def test_a_series_that_has_not_stopped():
    rates = points(np.ones(500))
    assert Run().feed(loss=curve(60), step_time=rates).alerts == ()
    assert Run().feed(loss=curve(60)).feed(lr=rates, path="job.err").alerts == ()
    assert Run().feed(loss=curve(60)).feed(lr=rates, segment=1).alerts == ()
    assert Run().feed(loss=curve(5), lr=rates).alerts == ()
    assert Run().feed(loss=points(curve(20), every=0), lr=rates).alerts == ()


def test_a_series_that_stops_after_a_nan_is_no_second_alert():
    assert [a.kind for a in Run().feed(loss=[*curve(60), NAN], lr=np.ones(500)).alerts] == ["nonfinite"]
    shifted = Run().feed(loss=curve(200) * np.where(np.arange(200) < 100, 1, 4), lr=np.ones(500))
    assert [alert.kind for alert in shifted.alerts] == ["shift", "missing"]
    recovered = Run().feed(loss=[*curve(60), NAN, 3, 3.1, 3.05], lr=np.ones(500))
    assert [alert.kind for alert in recovered.alerts] == ["nonfinite", "missing"]
