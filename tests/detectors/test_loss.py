import numpy as np
import pytest
from detector_runs import Run, curve, event, jitter, points
from spiketail.detectors import AlertSettings
from spiketail.series import Batch, Nonfinite

STEPS = np.arange(1000)


def scaled(factor, start, stop=None, **shape):
    loss = curve(**shape)
    loss[start:stop] *= factor
    return loss


@pytest.mark.parametrize("noise", [0.002, 0.02, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_healthy_run_is_never_red(noise, seed):
    assert Run().feed(loss=curve(20_000, noise, seed)).red == []


def test_one_point_at_several_times_the_loss_is_red_at_once_and_recovers():
    (alert,) = Run().feed(loss=scaled(3, 500, 501)).alerts
    assert (alert.kind, alert.severity, alert.start_step, alert.raised_step) == ("spike", "critical", 500, 500)
    assert (alert.line, alert.end_step) == (5001, 504)
    assert alert.message.startswith("loss rose 3.0x (2.1")


def test_it_is_active_by_the_tenth_point():
    assert Run().feed(loss=scaled(5, 9, count=10)).brief == [("spike", "critical", 9, True)]


@pytest.mark.parametrize(("factor", "brief"), [(1.8, []), (2.2, [("spike", "warning", 500, False)])])
def test_a_one_batch_blip_is_not_red(factor, brief):
    assert Run().feed(loss=scaled(factor, 500, 501)).brief == brief


def test_a_spike_becomes_a_shift_under_one_id():
    loss = scaled(2, 500)
    run = Run().feed(loss=loss[:503])
    (early,), (late,) = run.alerts, run.feed(loss=loss[503:], first=503).alerts
    assert (early.kind, late.kind, late.id, late.raised_step, late.open) == ("spike", "shift", early.id, 501, True)


@pytest.mark.parametrize("start", [3000, 3005, 3010, 3015])
def test_a_few_percent_on_a_smooth_curve_is_red_if_it_persists(start):
    (alert,) = Run().feed(loss=scaled(1.03, start, count=4000, noise=0.002)).red
    assert alert.start_step == start
    assert alert.raised_step < start + 64
    assert Run().feed(loss=scaled(1.03, start, start + 3, count=4000, noise=0.002)).alerts == ()
    assert Run().feed(loss=scaled(1.03, start, count=4000, noise=0.02)).alerts == ()


@pytest.mark.parametrize(("noise", "growth"), [(0.005, 0.15), (0.03, 0.5), (0.1, 2.0)])
def test_slow_divergence(noise, growth):
    loss = curve(4000, noise) * np.exp(growth * (np.arange(4000) - 2000).clip(0) / 2000)
    alerts = Run().feed(loss=loss).red
    assert 1 <= len(alerts) <= 3
    assert ("divergence", True) in [(alert.kind, alert.open) for alert in alerts]
    assert 1900 < alerts[0].start_step < 2500


def test_a_run_that_blows_up_from_its_first_step():
    assert Run().feed(loss=2.3 * 1.2 ** np.arange(60) * jitter(60, 0.05)).red[0].kind == "divergence"


def test_a_second_incident_inside_the_first():
    loss = scaled(1.5, 400)
    loss[600:602] *= 4
    loss[800:] *= 1.5
    assert Run().feed(loss=loss).brief == [
        ("shift", "critical", 400, True),
        ("spike", "critical", 600, False),
        ("shift", "critical", 800, True),
    ]


def test_a_spike_with_a_long_tail_is_one_incident():
    loss = curve() * np.where(STEPS < 300, 1, 1 + 3 * np.exp((300 - STEPS) / 10))
    assert Run().feed(loss=loss).brief == [("spike", "critical", 300, False)]


def test_a_loss_that_passes_through_zero():
    loss = np.linspace(6, -14, 1000) + np.log(jitter(1000, 0.3))
    assert Run().feed(loss=loss).alerts == ()
    loss[800:810] += 12
    assert Run().feed(loss=loss).brief == [("spike", "critical", 800, False)]


@pytest.mark.parametrize("spread", [0.01, 1, 100])
def test_a_policy_loss_opens_with_zeros_and_hovers_about_zero(spread):
    loss = np.log(jitter(1000, 1)) * np.linspace(0, spread, 1000)
    loss[:8] = 0
    assert Run().feed(loss=loss).red == []


def test_round_off_in_a_solved_task():
    assert Run().feed(loss=2 * 0.95**STEPS + 1e-7 * jitter(1000, 2)).alerts == ()


def test_warm_up_and_epoch_staircases():
    warming = np.minimum(1 + STEPS / 100, 0.5 + 32 / (STEPS + 1)) * jitter(1000, 0.01)
    saw_tooth = 5 * 0.85 ** (STEPS // 200) * (1 - 0.15 * np.exp(-(STEPS % 200) / 30) * (STEPS >= 200))
    assert Run().feed(loss=warming).red == []
    assert Run().feed(loss=saw_tooth * jitter(1000, 0.005)).red == []


@pytest.mark.parametrize("blip", [1, 2.1])
def test_a_loss_that_doubles_back_to_the_plateau_it_had_just_left_is_red(blip):
    loss = np.interp(STEPS, [0, 20, 100, 108, 119, 120], [5, 2.4, 2.3, 1, 1, 2.3])[:160] * jitter(160, 0.0001)
    loss[80] *= blip
    assert [alert.start_step for alert in Run().feed(loss=loss).red] == [120]


def test_a_loss_that_keeps_changing_sign_is_red_only_beyond_its_own_swings():
    spread = 0.01 * 1.04 ** np.minimum(STEPS[:400], 200)
    runs = [spread * np.random.default_rng(seed).normal(0, 1, 400) for seed in range(12)]
    assert [Run().feed(loss=loss).red for loss in runs] == [[]] * 12
    runs[0][300:] += 1e5
    (alert,) = Run().feed(loss=runs[0]).red
    assert 300 <= alert.raised_step < 320


def test_what_keeps_coming_back_stops_being_red():
    sorted_by_length = curve(3000) * (1.5 - np.arange(3000) % 100 / 100)
    hard_batches = curve(3000)
    hard_batches[[300, 700, 900, 1500, 2200, 2300]] *= 3
    hard_batches[2700] *= 20
    assert [alert.start_step for alert in Run().feed(loss=sorted_by_length).red] == [100, 200, 300]
    assert [alert.start_step for alert in Run().feed(loss=hard_batches).red] == [300, 700, 900, 2700]


@pytest.mark.parametrize("stop, is_red", [(501, False), (None, True)])
def test_a_moving_mean_is_red_for_a_lasting_rise_but_not_for_one_hard_batch(stop, is_red):
    raw = scaled(1.25, 500, stop, noise=0.02)
    raw[500] *= 3.5
    smoothed = np.convolve(raw, np.ones(16) / 16, "valid")
    assert bool(Run().feed(loss=smoothed).red) == is_red


@pytest.mark.parametrize("blip, is_red", [(0.2, False), (1.5, False), (5, True)])
def test_near_zero_a_hard_batch_is_red_only_if_it_is_worse_than_the_opening(blip, is_red):
    loss = 2.3 * np.exp(-STEPS / 40) + 0.01 * jitter(1000, 0.6)
    loss[800] = blip
    assert bool(Run().feed(loss=loss).red) == is_red


def test_a_running_mean_that_resets_with_the_epoch():
    (alert,) = Run().feed(loss=scaled(1.3, 500, 506), epoch=STEPS // 250).alerts
    assert (alert.severity, alert.message.split(", ")[-1]) == ("warning", "as a new epoch began")


def test_a_learning_rate_restart_is_not_red_unless_the_run_blows_up():
    lr = 1e-3 * (1 + np.cos(np.pi * (STEPS % 500) / 500)) / 2
    assert Run().feed(loss=curve() * (1 + 600 * lr), lr=lr).alerts == ()
    run = Run().feed(loss=curve() * (1 + 2000 * lr), lr=lr)
    assert [alert.severity for alert in run.alerts] == ["warning"]
    assert run.alerts[0].message.endswith("as the learning rate restarted")
    assert len(Run().feed(loss=scaled(20, 502), lr=lr).red) == 1


@pytest.mark.parametrize("resumed", [0, 40, 2900])
def test_a_resumed_run_is_compared_with_the_step_it_resumed_from(resumed):
    again = curve(3000, seed=5)[resumed : resumed + 100]
    assert Run().feed(loss=curve(3000)).feed(loss=again, first=resumed, segment=1).alerts == ()
    if resumed:
        run = Run().feed(loss=curve(3000)).feed(loss=3 * again, first=resumed, segment=1)
        assert run.brief == [("shift", "critical", resumed, True)]


@pytest.mark.parametrize(("resumed", "still_open"), [(400, False), (700, True)])
def test_only_a_rollback_to_before_an_incident_ends_it(resumed, still_open):
    again = curve()[resumed:] * (3 if still_open else 1)
    run = Run().feed(loss=scaled(3, 500)).feed(loss=again, first=resumed, segment=1)
    assert run.brief == [("shift", "critical", 500, still_open)]


def test_sensitivity_and_muting():
    loss = scaled(1.8, 500, 501)
    assert len(Run(AlertSettings(sensitivity=2)).feed(loss=loss).red) == 1
    assert Run(AlertSettings(sensitivity=0.5)).feed(loss=scaled(3, 500, 501)).red == []
    assert Run(AlertSettings(sensitivity=2, mute=frozenset({"spike"}))).feed(loss=loss).alerts == ()


def test_nan_is_red_at_once_and_its_echoes_are_not_repeated():
    loss = [2, 1.9, np.nan, np.nan]
    run = Run().feed(loss=loss, loss_cls=loss, val_loss=[2, 2.1, 2, np.nan], accuracy=[np.nan] * 4)
    assert [(a.metric, a.severity, a.raised_step) for a in run.alerts] == [("loss", "critical", 2)]
    assert run.feed(loss=[1.8, 1.7, 1.6], first=4).alerts[0].end_step == 4


def test_nan_that_is_no_point():
    hidden = Nonfinite("loss", np.nan, 3, 31)
    assert Run().feed(loss=[2, 1.9, 1.8], nonfinite=[hidden]).brief == [("nonfinite", "critical", 3, True)]
    assert Run().feed(event("nan", 2), loss=[2, 1.9, 1.8]).brief == [("nonfinite", "critical", 2, True)]


def test_a_provisional_nan_counts_at_once_and_leaves_nothing_behind():
    run = Run().feed(loss=[2, 1.9])
    (alert,) = run.diagnose([Batch({"loss": points([np.nan], 2)}, path="job.out")]).alerts
    assert run.alerts == ()
    assert run.feed(loss=[np.nan], first=2).alerts == (alert,)


@pytest.mark.parametrize(
    ("start", "stop", "severity"), [(50, 51, "warning"), (0, 15, "warning"), (50, 60, "critical"), (0, 60, "critical")]
)
def test_gradients_that_overflow_are_red_only_if_they_stay_so(start, stop, severity):
    gradients = jitter(100, 0.1)
    gradients[start:stop] = np.inf
    assert Run().feed(grad_norm=gradients).brief == [("nonfinite", severity, start, False)]


@pytest.mark.parametrize(("start", "value", "raised"), [(500, 0, 502), (500, 2.125, 509), (0, 0, 19), (0, 0.6931, 19)])
def test_collapse(start, value, raised):
    loss = curve()
    loss[start:] = value
    (alert,) = Run().feed(loss=loss).alerts
    assert (alert.kind, alert.severity, alert.start_step, alert.raised_step) == ("collapse", "critical", start, raised)


def test_zeros_and_repeats_that_are_no_collapse():
    masked = curve(noise=0.2) * (np.random.default_rng(0).random(1000) > 0.2)
    converged = (2 * 0.98**STEPS).round(4)
    rounded = curve(5000, noise=0.0005).round(2)
    for loss in (masked, converged, rounded):
        assert Run().feed(loss=loss).alerts == ()
    assert Run().feed(loss=np.zeros(100), grad_norm=jitter(100, 0.2)).alerts == ()


def test_a_lone_loss_that_began_at_zero_keeps_its_alert_once_it_moves():
    alerts = Run().feed(loss=[*[0.0] * 100, *curve(100)]).alerts
    assert [(alert.start_step, alert.open) for alert in alerts if alert.kind == "collapse"] == [(0, False)]
