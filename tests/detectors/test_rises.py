"""Each rule of the rise detector: a curve that it accepts, and one that each of its conditions refuses."""

import numpy as np
import pytest
from detector_runs import Run, curve, jitter
from detector_runs import points as make_points
from spiketail.detectors.rises.opening import Opening
from spiketail.detectors.rises.schedule import RunSchedule
from spiketail.detectors.window import LARGEST, usable
from spiketail.series import Batch

STEPS = np.arange(1000)
RED, YELLOW = ["critical"], ["warning"]


def changed(*changes, **shape):
    """A healthy curve, multiplied by each (factor, start, stop)."""
    loss = curve(**shape)
    for factor, start, stop in changes:
        loss[start:stop] *= factor
    return loss


def rises(metric="loss", **series):
    return [a for a in Run().feed(**series).alerts if a.metric == metric and a.kind != "plateau"]


def severities(**series):
    return [alert.severity for alert in rises(**series)]


def starts(**series):
    return [alert.start_step for alert in rises(**series)]


# Finding


@pytest.mark.parametrize(
    ("loss", "raised"),
    [
        ([2.3, 1e5], [1]),
        ([2.3, 100], []),
        ([2.3, 2.2, 2.1, 2.0, 90], [4]),
        ([2.3, 2.2, 2.1, 6, 7, 6, 7], [6]),
        ([2.3, 2.2, 2.1, 6, 7, 6, 2], []),
        ([7, 17, 9, 6.5, 6.4, 6.3, 6.2, 6.1], []),
        ([0.1, 2, 0.3, 6, 7, 6, 7], []),
    ],
    ids=["second point", "too few", "fifth point", "four points", "three", "start-up bump", "wild from the start"],
)
def test_a_blow_up_needs_no_past(loss, raised):
    assert [alert.raised_step for alert in rises(loss=loss)] == raised


def test_a_steady_climb_from_the_first_step_is_a_divergence():
    assert rises(loss=2.3 * 1.002**STEPS * jitter(1000, 0.03))[0].kind == "divergence"


def test_one_low_first_point_is_no_trough():
    assert rises(loss=[7, 70, 180, *(95 * jitter(40, 0.15))]) == []


def test_a_lasting_step_in_a_noisy_loss():
    (alert,) = rises(loss=changed((1.5, 600, None), noise=0.1))
    assert (alert.kind, alert.severity) == ("shift", "critical")
    assert abs(alert.start_step - 600) <= 2


def test_a_huge_incident_does_not_hide_the_next():
    hump = 1000 ** np.sin(np.linspace(0, np.pi, 40))
    assert {start // 10 for start in starts(loss=changed((hump, 100, 140), (hump, 190, 230)))} == {10, 19}


def test_after_a_leap_the_noise_from_before_it_is_forgotten():
    loss = np.concatenate([10 * jitter(40, 0.2), 80 * jitter(10, 0.01), 110 * jitter(10, 0.01)])
    assert starts(loss=loss) == [40, 50]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", ["squared error", "two humps", "growing noise"])
def test_wild_but_healthy_losses(shape, seed):
    rng = np.random.default_rng(seed)
    noise = {
        "squared error": rng.normal(size=1000) ** 2,
        "two humps": np.where(rng.random(1000) < 0.25, 5, 1) * jitter(1000, 0.2, seed),
        "growing noise": np.exp(rng.normal(size=1000) * STEPS / 1000),
    }[shape]
    assert "critical" not in severities(loss=(0.05 + 2 / (1 + STEPS / 10)) * noise)


def test_a_lasting_rise_to_where_hard_batches_often_go():
    loss = changed((1.8, 600, None))
    loss[100:600:20] *= 1.8
    assert severities(loss=loss) == RED


def test_a_gradient_norm_may_climb():
    assert rises("grad_norm", grad_norm=(1 + STEPS / 200) * jitter(1000, 0.05)) == []


def test_nan_zero_and_overflow_are_kept_out_of_the_statistics():
    assert usable(make_points([1, 0, 2])).values.tolist() == [1, 2]
    assert usable(make_points([1, 1e300])).values.tolist() == [1, LARGEST]
    assert len(usable(make_points([]))) == 0


# Grading


@pytest.mark.parametrize(("drop", "back", "expected"), [(0.7, 1, []), (0.7, 1.4, RED), (0.3, 1, RED)])
def test_undoing_a_drop_is_no_rise_unless_it_overshoots_or_is_large(drop, back, expected):
    assert severities(loss=changed((drop, 500, 530), (back, 530, None)))[:1] == expected


@pytest.mark.parametrize(("start", "factor", "expected"), [(12, 1.7, RED), (400, 1.25, RED)])
def test_warming_up_does_not_explain_a_large_or_a_late_rise(start, factor, expected):
    loss = np.minimum(1 + STEPS / 100, 1.1) * jitter(1000, 0.002) * np.where(start <= STEPS, factor, 1)
    assert severities(loss=loss) == expected


def test_a_young_loss_that_had_fallen_is_not_warming_up():
    assert severities(loss=np.where(STEPS < 12, 0.99**STEPS, 1.2) * jitter(1000, 0.002)) == RED


@pytest.mark.parametrize(("factor", "red"), [(2, 4), (12, 7)])
def test_repeated_bumps_become_routine_unless_they_pass_the_opening(factor, red):
    loss = changed(*[(factor, start, start + 3) for start in range(300, 720, 60)])
    assert severities(loss=loss) == RED * red


def test_a_rare_hard_batch_is_yellow_from_the_fourth_time_but_a_pair_is_not():
    blips = [(3, start, start + 1) for start in range(600, 3600, 600)]
    assert severities(loss=changed(*blips, (3, 3600, 3602), count=4000)) == RED * 3 + YELLOW * 2 + RED


@pytest.mark.parametrize(
    ("noise", "value", "length", "expected"),
    [(0.35, 1.5, 1, YELLOW), (0.35, 1.5, 4, RED), (0.05, 1.5, 1, RED), (0.35, 3, 1, RED)],
)
def test_hard_batches_in_a_noisy_loss(noise, value, length, expected):
    loss = 2.3 * np.exp(-STEPS / 40) + 0.05 * jitter(1000, noise)
    loss[800 : 800 + length] = value
    assert severities(loss=loss) == expected


@pytest.mark.parametrize(("value", "expected"), [(0.005, []), (0.06, YELLOW), (0.5, RED)])
def test_a_rise_matters_by_how_much_learning_it_undoes(value, expected):
    loss = (2.3 * np.exp(-STEPS / 20) + 1e-4) * jitter(1000, 0.01)
    loss[800:] = value * jitter(200, 0.01)
    assert severities(loss=loss) == expected


def test_a_loss_below_zero_is_not_solved():
    loss = np.linspace(6, -14, 1000) + np.log(jitter(1000, 0.1))
    loss[800:] += 6
    assert severities(loss=loss) == RED


def test_a_loss_that_gets_tiny_early_is_not_taken_for_a_signed_one():
    loss = 0.02 * jitter(1000, 0.01)
    loss[5], loss[500:] = 1e-7, loss[500:] * 1.5
    assert severities(loss=loss) == RED


@pytest.mark.parametrize(("metric", "factor", "expected"), [("loss_cls", 2, YELLOW), ("loss_cls", 4, RED)])
def test_a_term_with_no_total_needs_a_larger_rise(metric, factor, expected):
    assert severities(metric=metric, loss_cls=changed((factor, 500, None)), loss_box=curve()) == expected


@pytest.mark.parametrize(
    ("name", "weight", "term", "expected"),
    [
        ("kl_weight", STEPS / 1000, 3, []),
        ("beta", STEPS / 1000, 3, []),
        ("beta", STEPS / 1000, 30, YELLOW),
        ("beta", 0 * STEPS + 0.5, 3, RED),
        ("temperature", STEPS / 1000, 3, RED),
    ],
)
def test_an_annealed_weight(name, weight, term, expected):
    loss = curve() + term * STEPS / 1000
    assert sorted(set(severities(loss=loss, **{name: weight}))) == expected


def test_a_jump_during_annealing_is_red():
    assert severities(loss=changed((3, 600, None)), beta=STEPS / 1000) == RED


def test_a_weight_that_is_logged_only_later_explains_nothing():
    run = Run().feed(loss=changed((3, 600, None)), beta=make_points([1, 2], 900))
    assert [alert.start_step for alert in run.red] == [600]


@pytest.mark.parametrize(
    ("lr", "expected"),
    [(np.where(STEPS // 100 == 4, 0.1, 1), []), (np.where(STEPS < 500, 0.1, 1), RED), (1 - STEPS / 1001, RED)],
    ids=["restart", "first raised", "decay"],
)
def test_only_a_rate_that_had_decayed_restarts(lr, expected):
    assert severities(loss=changed((1.4, 500, None)), lr=lr) == expected


@pytest.mark.parametrize(
    ("factor", "stop", "epoch", "expected"),
    [
        (1.3, 506, STEPS / 250, YELLOW),
        (1.8, 506, STEPS / 250, RED),
        (1.3, 506, STEPS, RED),
        (1.1, 600, STEPS / 250, RED),
    ],
    ids=["running mean", "large", "a point to an epoch", "lasting"],
)
def test_a_new_epoch(factor, stop, epoch, expected):
    assert severities(loss=changed((factor, 500, stop), noise=0.002), epoch=epoch) == expected


def test_a_large_rise_as_the_rate_restarts_is_yellow():
    assert severities(loss=changed((3, 500, None)), lr=np.where(STEPS // 100 == 4, 0.1, 1)) == YELLOW


@pytest.mark.parametrize(
    ("first", "factor", "expected"), [(200, 1.5, YELLOW), (200, 2.5, RED), (11, 1.5, RED), (-200, 3, RED)]
)
def test_a_mild_rise_far_below_the_first_value(first, factor, expected):
    loss = changed((factor, 500, None))
    loss[0] = first
    assert severities(loss=loss) == expected


@pytest.mark.parametrize(
    ("window", "swing", "factor", "expected"),
    [(20, 1.4, 1.7, "warning"), (20, 1.1, 1.7, "critical"), (20, 2.4, 3, "critical"), (1, 1.4, 1.7, "critical")],
    ids=["as before", "far more than before", "large", "no mean"],
)
def test_a_moving_mean_swings(window, swing, factor, expected):
    loss = np.convolve(2 * jitter(999 + window, 0.03), np.ones(window) / window, "valid")
    loss[400:403] *= swing
    loss[550:600] *= factor
    assert [alert.severity for alert in rises(loss=loss) if alert.start_step > 500] == [expected]


def test_a_moving_mean_that_stays_up_is_red_in_the_end():
    loss = np.convolve(2 * jitter(2019, 0.03), np.ones(20) / 20, "valid")
    loss[1000:1003] *= 1.4
    loss[1100:] *= 1.7
    assert (rises(loss=loss)[-1].severity, rises(loss=loss[:1200])[-1].severity) == ("critical", "warning")


@pytest.mark.parametrize(
    ("added", "last", "is_red"), [(1, 1, False), (1, 1000, True), (0.4, 1, True), (2, 1, True)], ids=str
)
def test_a_sum_over_the_epoch_so_far(added, last, is_red):
    loss = 40 * (1 + added * (np.arange(60) % 20)) * jitter(60, 0.005)
    loss[-4:] *= last
    found = rises(loss=loss)
    assert any(alert.severity == "critical" for alert in found) == is_red
    assert ("running sum" in found[0].message) == ("running sum" in found[0].title) != is_red


# Tracking


def test_the_peak_is_given_its_own_step():
    loss = changed((np.array([3, 4, 9, 2]), 500, 504))
    (alert,) = rises(loss=loss)
    assert (alert.after, alert.finding.after_step) == (loss[502], 502)
    assert alert.message.endswith("from step 500 to step 502")


def test_a_shift_says_where_it_stands_only_while_it_lasts():
    assert "and stayed up, near 4." in rises(loss=changed((2, 500, None)))[0].message
    (over,) = rises(loss=changed((2, 500, 600)))
    assert (over.kind, over.end_step, "stayed" in over.message) == ("shift", 600, False)
    assert "stayed" not in rises(loss=changed((4, 998, None)))[0].message


def test_a_huge_spike_that_never_comes_back_becomes_a_shift():
    (alert,) = rises(loss=changed((5, 500, None), (1000, 500, 501)))
    assert (alert.kind, alert.open, alert.finding.after_step) == ("shift", True, 500)


@pytest.mark.parametrize("every", [1, 7])
def test_a_live_divergence_passes_through_the_kinds_in_order(every):
    loss = changed((3 * 1.03 ** np.arange(60), 140, None), count=200)
    run, kinds = Run().feed(loss=loss[:140]), []
    for first in range(140, 200, every):
        kinds.append(run.feed(loss=loss[first : first + every], first=first).red[0].kind)
    assert list(dict.fromkeys(kinds)) == ["spike", "shift", "divergence"]
    assert kinds == sorted(kinds, key=["spike", "shift", "divergence"].index)


def test_a_divergence_that_levels_off_stays_one():
    loss = changed((1.001 ** np.arange(300), 400, 700), (1.35, 700, None), count=2000)
    assert [alert.kind for alert in rises(loss=loss)] == ["divergence"]


def test_a_climb_that_had_turned_and_sets_in_again_is_news():
    shape = np.interp(np.arange(6000), [0, 1000, 1300, 2500, 4500, 6000], [1, 1, 1.6, 1.2, 1.2, 1.4])
    found = starts(loss=curve(6000) * shape)
    assert found[0] < 1200
    assert found[-1] > 4400


def test_a_slow_fall_after_a_climb_is_no_news():
    shape = np.exp(np.interp(STEPS, [0, 80, 400, 1000], np.log([1, 18, 10, 9])))
    assert max(starts(loss=shape * jitter(1000, 0.01))) < 80


def test_a_spike_on_top_of_a_long_climb_is_news():
    loss = curve(3000) * 1.001 ** (np.arange(3000) - 500).clip(0)
    loss[2500] *= 3
    assert 2500 in starts(loss=loss)


def test_alerts_inside_one_another_are_bounded():
    loss = 2.0 ** (np.arange(3000) // 100 * 3) * jitter(3000, 0.01)
    found = starts(loss=loss)
    assert (len(found), found[0], found[-1]) == (16, 100, 2900)


def test_a_new_fold_has_an_opening_of_its_own():
    run = Run().feed(loss=curve(100) / 100).feed(loss=curve(100), segment=1)
    assert run.red == []


@pytest.mark.parametrize("resumed", [20, 45, 950])
def test_a_resumed_run_keeps_the_points_that_it_still_has(resumed):
    run = Run().feed(loss=curve()).feed(loss=curve()[resumed:] * 4, first=resumed, segment=1)
    assert [alert.start_step for alert in run.red] == [resumed]


def test_the_gradient_norm_of_any_model():
    norms = jitter(1000, 0.1) * np.where(STEPS == 500, 50, 1)
    (alert,) = Run().feed(loss=curve(), **{"critic/grad_norm": norms}).alerts
    assert (alert.kind, alert.metric, alert.start_step) == ("grad_spike", "critic/grad_norm", 500)


@pytest.mark.parametrize(("seconds", "length", "count"), [(1, 12, 0), (1, 40, 1), (60, 12, 1)])
def test_a_slowdown_must_last_many_steps_or_minutes(seconds, length, count):
    times = seconds * np.where((STEPS >= 500) & (500 + length > STEPS), 2.0, 1.0)
    assert len(rises("step_time", step_time=times)) == count


@pytest.mark.parametrize(("values", "signed"), [([0.0, 2.0], True), ([2.0, 0.0], False), ([2.0, -0.1], True)])
def test_a_series_may_be_negative_if_it_opens_at_zero_but_not_if_it_falls_to_it(values, signed):
    opening = Opening(0.01)
    for value in values:
        opening.prepare(np.array([value]))
        opening.add(value)
    assert opening.signed == signed


def test_a_weight_is_followed_once_however_many_batches_hold_it():
    schedule = RunSchedule()
    for first in (0, 10):
        schedule.extend(Batch({"kl_weight": make_points(np.ones(10), first)}))
    assert schedule.weights == ["kl_weight"]


def test_an_early_rise_is_warming_up_only_if_it_began_at_the_opening_and_stays_small():
    def kinds(start, top):
        return [alert.kind for alert in rises(loss=np.append(start, [top] * 6) * jitter(len(start) + 6, 0.002))]

    rising, fallen = np.linspace(2, 2.2, 10), [3, 2.6, 2.3, *[2] * 5]
    assert (kinds(rising, 2.9), kinds(rising, 3.8), kinds(fallen, 3.2)) == ([], ["spike"], ["spike"])


def test_a_jump_far_above_the_opening_loss_is_never_routine():
    steps = range(100, 1000, 100)
    assert starts(loss=changed(*((10, step, step + 1) for step in steps))) == [*steps]


def test_a_rise_of_a_loss_that_is_below_zero_is_not_slight_for_that():
    loss = curve() - 4
    loss[500:] += 1
    assert severities(loss=loss) == RED


def test_one_point_of_a_noisy_loss_is_red_if_it_is_above_the_opening_loss():
    assert severities(loss=changed((15, 500, 501), noise=0.25)) == RED
