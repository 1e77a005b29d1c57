"""Declines of rewards and results, explosions and collapses of other series, and runs that do not learn."""

import numpy as np
import pytest
from detector_runs import Run, curve, event, jitter
from spiketail.detectors import AlertSettings, Detectors
from spiketail.detectors.trend import KEPT, Trend
from spiketail.series import Points
from spiketail.series.roles import Overrides

T = np.arange(200)
LEARNING = 1 - np.exp(-T / 25)


def noise(size, count=200, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def step(at, before, after):
    return np.where(at > T, before, after)


def moving_mean(values, width):
    return np.array([values[max(0, stop - width) : stop].mean() for stop in range(1, len(values) + 1)])


def brief(**series):
    return Run().feed(**series).brief


def severities(**series):
    return [alert.severity for alert in Run().feed(**series).alerts]


def in_rl(**series):
    """The alerts on these series, beside a reward that gains slowly."""
    count = len(next(iter(series.values())))
    return Run().feed(reward=np.linspace(0, 1, count) + noise(0.05, count), **series).brief


# The trend


@pytest.mark.parametrize("cut", [1, 7, 1000, 50_000])
def test_a_trend_is_small_and_does_not_depend_on_the_batches(cut):
    count = 3000 if cut < 10 else 100_000
    points, whole, parts = Points(np.arange(count), noise(1, count), np.arange(count)), Trend(), Trend()
    entries = len([*whole.extend(points)])
    assert sum(len([*parts.extend(points[at : at + cut])]) for at in range(0, count, cut)) == entries < 1500
    assert (parts.values, parts.start(-1), parts.ends) == (whole.values, whole.start(-1), whole.ends)
    assert KEPT // 2 <= len(whole) < KEPT
    assert count - 1 - whole.ends[-1] < whole.width


# Declines


def test_a_reward_that_loses_its_gain_is_red_until_it_is_back():
    reward = step(120, LEARNING, 0.1) + noise(0.02)
    run = Run().feed(reward=reward)
    (alert,) = run.alerts
    assert (alert.kind, alert.severity, alert.start_step, alert.raised_step) == ("decline", "critical", 120, 123)
    assert (alert.before, alert.after) == (pytest.approx(1, abs=0.03), pytest.approx(0.1, abs=0.04))
    assert run.feed(reward=0.6 + noise(0.02), first=200).alerts[0].open
    assert run.feed(reward=0.9 + noise(0.02), first=400).brief == [("decline", "critical", 120, False)]


@pytest.mark.parametrize(
    ("lost", "lasting", "expected"),
    [
        (0.4, 80, []),
        (0.9, 3, []),
        (0.55, 12, ["warning"]),
        (0.65, 6, ["warning"]),
        (0.65, 12, ["critical"]),
        (0.55, 40, ["critical"]),
    ],
)
def test_depth_trades_against_duration(lost, lasting, expected):
    assert severities(reward=(step(120, LEARNING, 1 - lost) + noise(0.005))[: 120 + lasting]) == expected


def test_a_decline_in_a_long_run():
    reward = np.concatenate([np.linspace(0, 1, 90_000), np.zeros(10_000)]) + noise(0.5, 100_000)
    (alert,) = Run().feed(reward=reward).alerts
    assert alert.severity == "critical"
    assert 89_000 < alert.start_step < 90_600 < alert.raised_step < 96_000


def test_a_run_that_began_at_its_best_has_half_of_that_at_stake():
    assert severities(val_acc=step(50, 0.8, 0.65) + noise(0.003)) == []
    assert severities(val_acc=step(50, 0.8, 0.45) + noise(0.003)) == ["critical"]
    assert severities(reward=step(50, -100, -145) + noise(3)) == ["critical"]


def test_an_error_declines_upwards_and_must_double():
    assert severities(val_mae=step(50, 0.3, 0.45) + noise(0.003)) == []
    (alert,) = Run().feed(val_wer=step(120, 1 - 0.9 * LEARNING, 0.98) + noise(0.001)).alerts
    assert alert.message == "val_wer rose from about 0.109 to 0.981 starting at step 120"


@pytest.mark.parametrize("seed", range(8))
def test_noisy_rewards_are_never_red(seed):
    random = np.random.default_rng(seed)
    rewards = [
        random.normal(size=200),
        1.0 * (random.random(200) < 0.1 + 0.6 * LEARNING),
        random.binomial(8, random.beta(0.7, 1.2 - 0.6 * LEARNING)) / 8,
        random.geometric(1 / (15 + 200 * LEARNING)).clip(8, 500),
        moving_mean(1.0 * (random.random(200) < 0.01), 100),
    ]
    assert [Run().feed(reward=reward).red for reward in rewards] == [[]] * 5


def test_a_noisy_reward_needs_longer_than_a_result():
    values = (step(120, LEARNING, 0) + noise(0.19, seed=3))[:125]
    assert (severities(reward=values), severities(val_acc=values)) == (["warning"], ["critical"])


@pytest.mark.parametrize(
    ("dip", "dip_lasted", "lasting", "expected"),
    [
        (0.1, 7, 6, "critical"),
        (0.45, 7, 6, "warning"),
        (0.45, 7, 20, "critical"),
        (0.8, 7, 20, "critical"),
        (0.85, 20, 20, "warning"),
        (0.85, 12, 40, "critical"),
    ],
)
def test_an_earlier_dip_excuses_only_a_fall_that_is_no_longer(dip, dip_lasted, lasting, expected):
    reward = step(160, 1 - np.exp(-T / 8), 0.25) - dip * ((T >= 70) & (70 + dip_lasted > T)) + noise(0.01)
    last = Run().feed(reward=reward[: 160 + lasting]).alerts[-1]
    assert (last.severity, last.start_step) == (expected, 160)


def test_a_decline_that_goes_far_further_is_a_collapse_until_both_are_over():
    shape = np.interp(T, [59, 60, 119, 120, 169, 170], [-100, -170, -170, -900, -900, -100]) + noise(1)
    run = Run().feed(reward=shape[:160])
    assert run.brief == [("decline", "critical", 60, True), ("collapse", "critical", 120, True)]
    assert (run.alerts[1].before, run.alerts[1].after) == (pytest.approx(-170, abs=3), pytest.approx(-900, abs=3))
    assert len({alert.incident for alert in run.alerts}) == 1
    assert run.explain(1).advice == run.explain(0).advice
    assert [alert.open for alert in run.feed(reward=shape[160:], first=160).alerts] == [False, False]
    assert brief(reward=shape.clip(-280)[:160]) == [("decline", "critical", 60, True)]


def test_a_running_mean_of_a_score_may_slide_steeply_from_its_start():
    assert severities(train_iou=0.06 + 0.14 * np.exp(-T / 14) + noise(0.0002)) == ["warning"]


def test_a_lucky_peak_is_no_level_to_fall_from():
    def after_a_peak_of(reports):
        return severities(val_acc=(0.1 + 0.7 * ((T >= 40) & (40 + reports > T)) + noise(0.05))[:70])

    assert (after_a_peak_of(4), after_a_peak_of(9)) == (["warning"], ["critical"])


def test_a_reward_is_judged_by_the_noise_that_it_has_by_now():
    def with_late_noise(size):
        shape = np.interp(T, [0, 150, 151, 175, 176], [0, 0, 10, 10, 4])
        return severities(reward=shape + (-1.0) ** T * step(150, 0.05, size) + noise(0.02))

    assert with_late_noise(0.5) == ["critical"]
    assert with_late_noise(1.6) == ["warning"]


def test_a_relapse_is_a_new_alert_and_leaves_the_first_as_it_was():
    reward = np.interp(T, [0, 30, 79, 80, 99, 100, 109, 110], [20, 200, 200, 15, 15, 170, 170, 15]) + noise(1)
    assert brief(reward=reward) == [("decline", "critical", 80, False), ("decline", "critical", 110, True)]


def test_a_score_below_zero_that_never_gained_may_be_a_negated_one():
    assert severities(val_psnr=step(30, -16, -28) + noise(0.05)) == ["warning"]
    assert severities(val_psnr=step(120, -30 + 14 * LEARNING, -28) + noise(0.05)) == ["critical"]


def test_a_moving_mean_must_fall_faster_than_it_wanders():
    def falling_for(reports):
        wandering = moving_mean(noise(110, 400), 40)[200:]
        return severities(reward=np.interp(T, [40, 40 + reports], [-200, -330]) + wandering)

    assert falling_for(20) == ["critical"]
    assert falling_for(150) == ["warning"]


def test_the_first_rewards_are_no_level_to_fall_from_unless_the_fall_is_plain():
    early = step(9, 0.8, 0.3)[:40]
    assert severities(reward=early + noise(0.025, 40)) == ["warning"]
    assert severities(val_acc=early + noise(0.025, 40)) == severities(reward=early + noise(0.002, 40)) == ["critical"]


def test_a_few_values_printed_many_times_are_little_evidence():
    assert "critical" not in severities(reward=np.repeat([0.51, 0.48, 0.54, 0.25], 4))
    assert severities(reward=np.repeat([0.51, 0.51, 0.51, 0.25], 4) + noise(0.015, 16)) == ["critical"]


def test_a_short_series_that_sticks_at_its_worst_is_red():
    jagged = [0.85, 0.6, 0.75, 0.5, 0.8, 0.7]
    assert brief(val_acc=[*jagged, 0.1, 0.1, 0.1, 0.1]) == [("decline", "critical", 6, True)]
    assert brief(val_acc=[*jagged, 0.1, 0.12, 0.1, 0.11]) == []
    assert brief(reward=[*jagged, 0.1, 0.1, 0.1, 0.1]) == []
    assert brief(val_acc=[0.05, *jagged, 0.1, 0.1, 0.1, 0.1]) == []
    assert brief(reward=[*jagged, *jagged, *[0.1] * 10]) == [("decline", "critical", 12, True)]
    assert brief(val_acc=[*[0.8, 0.8, 0.8, 0.4] * 3, 0.8, 0.4, 0.4, 0.4, 0.4]) == []
    assert "critical" not in severities(val_acc=[*np.repeat([0.8, 0.3, 0.7], 4), 0.3, 0.3, 0.3, 0.3])
    assert brief(val_acc=[1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 0]) == []


def test_a_fall_from_a_few_lucky_successes_is_only_yellow():
    tiny = step(100, 0.05, 0.002) * jitter(200, 0.03)
    assert (severities(val_acc=tiny), severities(reward=tiny - 0.01)) == (["warning"], ["critical"])


def test_a_new_fold_and_a_rollback():
    accuracy = 0.1 + 0.8 * LEARNING + noise(0.01)
    assert Run().feed(val_acc=accuracy).feed(val_acc=accuracy / 3, segment=1, line=9000).alerts == ()
    run = Run().feed(val_acc=step(120, accuracy, 0.1))
    assert run.feed(val_acc=[0.1] * 9, first=150, segment=1, line=9000).brief == [("decline", "critical", 120, True)]
    run.feed(val_acc=accuracy[100:], first=100, segment=2, line=19_000)
    assert run.brief == [("decline", "critical", 120, False)]
    run = Run().feed(loss=curve(200), val_acc=step(120, accuracy, 0.1))
    assert not run.feed(loss=[3.0], first=100, segment=1, line=9000).alerts[0].open
    bad_resume = Run().feed(val_acc=accuracy).feed(val_acc=accuracy[:20] / 5, first=150, segment=1, line=9000)
    assert bad_resume.brief == [("decline", "critical", 150, True)]


def test_batches_of_other_series_or_of_events_change_nothing():
    accuracy = step(120, 0.1 + 0.8 * LEARNING, 0.1) + noise(0.01)
    run = Run().feed(val_acc=accuracy[:100]).feed(lr=[0.1]).feed(val_acc=accuracy[100:], first=100)
    run.feed(event("restart", 199, offset=9000), segment=1).feed(lr=[0.1], first=200, segment=1, line=9000)
    assert run.brief == [("decline", "critical", 120, True)]


def test_a_headline_of_unknown_direction_must_have_gained_what_it_loses():
    def alerts(values):
        run = Run()
        run.detectors = Detectors(AlertSettings(), Overrides(headline="mine"))
        return run.feed(mine=values + noise(0.01)).brief

    assert alerts(step(120, LEARNING, 0)) == alerts(step(120, 1 - LEARNING, 1)) == [("decline", "critical", 120, True)]
    assert alerts(step(190, 1 - np.exp(-T / 8), 0)) == [("decline", "critical", 190, True)]
    assert alerts(step(120, 1, 0)) == alerts(step(120, 0.2, 1)) == []


def test_sensitivity():
    reward = step(120, LEARNING, 0.6) + noise(0.01)
    assert [len(Run(AlertSettings(sensitivity)).feed(reward=reward).red) for sensitivity in (1, 2)] == [0, 1]


# Explosions and collapses


@pytest.mark.parametrize(
    ("name", "before", "after", "expected"),
    [
        ("kl", 0.04, 4, ("divergence", "critical")),
        ("kl", 0.004, 0.4, ("divergence", "warning")),
        ("kl", 0.3, 4, ("divergence", "warning")),
        ("kl", 0.0004, 0.04, None),
        ("kl", 4, 0.004, None),
        ("entropy", 0.3, 8, ("divergence", "critical")),
        ("entropy", 1.4, 0, ("collapse", "critical")),
        ("entropy", 1.4, 0.1, ("collapse", "warning")),
        ("entropy", 1.4, 0.3, None),
        ("entropy_loss", -1.4, -0.001, None),
        ("response_length", 500, 4000, ("divergence", "critical")),
        ("response_length", 500, 20, ("collapse", "critical")),
        ("ep_len_mean", 500, 20, None),
        ("value_loss", 0.02, 3e10, ("divergence", "critical")),
        ("value_loss", 0.02, 10, None),
        ("aux_loss", 0.02, 10, ("divergence", "critical")),
        ("aux_loss", 0, 10, None),
        ("aux_loss", 1, 2.5, None),
        ("g_loss", 1, 2.5, ("divergence", "warning")),
        ("pg_loss", 1e-4, 10, None),
    ],
)
def test_a_lasting_step(name, before, after, expected):
    alerts = in_rl(**{name: step(100, before, after) * jitter(200, 0.05)})
    assert alerts == ([(*expected, 100, True)] if expected else [])


def test_a_move_that_comes_with_a_gain_in_reward_is_only_yellow():
    length = np.interp(T, [100, 115], [1000, 80]) * jitter(200, 0.05)
    assert in_rl(response_length=length)[0][:2] == ("collapse", "critical")
    assert severities(reward=np.interp(T, [100, 115], [0.2, 0.9]) + noise(0.05), response_length=length) == ["warning"]


def test_an_explosion_is_worded_at_its_furthest_and_recovers():
    kl = np.concatenate([np.full(100, 0.04), np.full(20, 2.0), np.full(20, 8.0), np.full(60, 0.05)])
    (alert,) = Run().feed(reward=T, kl=kl).alerts
    assert (alert.title, alert.message) == ("kl explosion", "kl rose 200x from step 100 (about 0.04 to 8)")
    assert alert.end_step == 142


@pytest.mark.parametrize(
    "series",
    [
        {"kl": 1e-5 * (T + 1.0) ** 2.7},
        {"kl": np.where(T % 50 < 2, 50, 0.02)},
        {"kl": np.exp(noise(2.5))},
        {"entropy": np.linspace(1.4, 0.001, 200)},
        {"entropy": 2 * np.exp(-T / 30)},
        {"entropy": np.interp(T, [0, 80, 150], [1, 1, 0.05])},
        {"entropy": np.concatenate([np.linspace(-1, 0.01, 50), step(50, 0.01, 3)[:150]])},
        {"entropy": np.interp(T, [0, 20, 90, 140, 141], [2.5, 2.5, 0.3, 0.3, 2.5])},
        {"response_length": np.interp(T, [0, 40, 200], [500, 500, 2500])},
        {"aux_loss": 1e-6 * np.exp(T / 15)},
    ],
    ids=["growth", "blips", "noise", "linear", "exponential", "slow", "signed", "seen before", "reasoning", "annealed"],
)
def test_a_series_that_keeps_to_its_own_course(series):
    assert in_rl(**series) == []


def test_a_collapse_in_the_first_reports_must_be_vast():
    assert in_rl(response_length=step(6, 1800, 2)) == [("collapse", "critical", 6, True)]
    assert in_rl(response_length=step(6, 1800, 100)) == []
    assert in_rl(kl=step(6, 1e-4, 2)) == []
    assert in_rl(response_length=1800 * np.exp(-T / 25)) == []


def test_outside_rl_these_names_are_not_watched_and_a_validation_loss_is_only_yellow():
    assert brief(loss=curve(200), entropy=step(100, 1.4, 0), kl=step(100, 0.04, 4)) == []
    assert brief(loss=np.full(200, 2.0) + noise(0.01) + T / 1e4, val_loss=step(100, 2, 900))[-1][:2] == (
        "divergence",
        "warning",
    )


@pytest.mark.parametrize(
    ("name", "good", "bad", "title"),
    [
        ("frac_reward_zero_std", 0.5, 1, "no learning signal"),
        ("reward_std", 0.01, 0, "no learning signal"),
        ("completions/clipped_ratio", 0.4, 0.9, "completions cut off"),
    ],
)
def test_nothing_to_learn_from(name, good, bad, title):
    def alerts(length):
        values = np.where((T >= 50) & (50 + length > T), bad, good)
        return [(a.title, a.severity, a.start_step, a.end_step) for a in Run().feed(reward=T, **{name: values}).alerts]

    assert (alerts(9), alerts(30)) == ([], [(title, "warning", 50, 84)])


# Never learning


FLAT = 2.3 + noise(0.005)


def plateaus(facts=None, first=0, **series):
    run = Run(**{"progress": 0.5} if facts is None else facts).feed(first=first, **series)
    return [alert.metric for alert in run.alerts if alert.kind == "plateau"]


def test_a_loss_that_never_moves():
    run = Run(progress=0.5).feed(loss=FLAT, val_acc=0.1 + noise(0.003))
    assert [alert.message for alert in run.alerts] == ["loss has not improved since step 0: it is still about 2.3"]
    assert run.feed(loss=np.linspace(2.3, 1, 200), val_acc=0.1 + 0.5 * LEARNING, first=200).alerts == ()


def test_a_plateau_needs_time():
    assert plateaus({"progress": 0.1}, loss=FLAT) == plateaus({}, loss=FLAT) == plateaus(loss=FLAT[:15]) == []
    assert plateaus({"axis": "epoch"}, loss=FLAT) == ["loss"]
    assert plateaus({"axis": "epoch"}, loss=FLAT[:30]) == []
    assert [alert.kind for alert in Run().feed(loss=FLAT, every=20).alerts] == ["plateau"]
    assert Run(warmup_steps=3000).feed(loss=FLAT, every=20).alerts == ()
    assert [alert.kind for alert in Run().feed(event("finished", 199), loss=FLAT).alerts] == ["plateau"]
    assert Run(progress=0.1).feed(event("cancelled", 199), loss=FLAT).alerts == ()


def test_a_flat_loss_that_is_no_plateau():
    assert plateaus(first=5000, loss=FLAT) == []  # resumed
    assert plateaus(loss=0.2 * jitter(200, 0.5)) == []  # too noisy to tell
    assert plateaus(loss=FLAT, val_acc=0.1 + 0.3 * LEARNING) == []
    assert plateaus(loss=FLAT, val_loss=[2.3, *[2.0] * 199]) == []


def test_a_reward_or_a_result_that_never_moves():
    assert plateaus(reward=0.3 + noise(0.2)) == ["reward"]
    assert plateaus(reward=0.3 + noise(0.2) + T / 500) == []
    assert plateaus(loss=curve(200), val_wer=np.ones(200)) == ["val_wer"]
    assert plateaus(loss=curve(200), mAP=np.zeros(200)) == ["mAP"]
    assert plateaus(loss=curve(200), mAP=np.zeros(5)) == plateaus(loss=curve(200), val_acc=np.ones(200)) == []
    assert plateaus(loss=curve(200), val_loss=np.ones(200)) == []


def test_a_flat_loss_with_no_learning_rate_needs_no_more_time():
    noisy, none = 2.3 * jitter(40, 0.05), np.zeros(40)
    (alert,) = Run().feed(loss=noisy, lr=none).alerts
    assert alert.message.endswith("it is still about 2.31, and lr has always been logged as 0")
    assert plateaus({}, loss=noisy, lr=T[:40] * 1e-6) == []  # warming up from 0
    assert plateaus({}, loss=curve(40), lr=none) == []  # printed with too few digits


@pytest.mark.parametrize("whole", [1, 100])
def test_an_accuracy_that_stays_at_chance_while_the_loss_falls(whole):
    chance = whole * (0.1 + noise(0.005))
    assert plateaus(loss=curve(200), val_acc=chance) == ["val_acc"]
    assert plateaus(loss=curve(200), val_acc=np.full(200, whole / 2)) == ["val_acc"]
    assert plateaus(loss=curve(200), val_acc=chance + whole * 0.8) == []  # good from its first evaluation
    assert plateaus(loss=curve(200), val_acc=chance + whole * 0.1 * LEARNING) == []
    assert plateaus(loss=curve(200), val_acc=chance, val_loss=curve(200)) == []
    assert plateaus(loss=curve(200), val_acc=chance, first=5000) == plateaus(loss=curve(200), val_psnr=chance) == []


def test_a_validation_loss_that_is_huge_from_its_first_point():
    loss = np.linspace(2, 1, 12)
    run = Run().feed(loss=loss, val_loss=np.tile([4100, 900, 7000], 4))
    assert [alert.message for alert in run.alerts] == [
        "val_loss has never been under 900 and is not falling, while loss has never been over 2"
    ]
    assert plateaus({}, loss=loss, val_loss=500 * loss) == []  # summed over its batches
    assert plateaus({}, loss=loss[:4], val_loss=500 * loss[:4]) == []
    assert plateaus({}, loss=loss, val_ppl=np.full(12, 900)) == plateaus({}, loss=loss, val_loss=np.full(12, 9)) == []


# Overfitting


def overfits(validation, training=None):
    training = np.linspace(3, 1, len(validation)) if training is None else training
    return [
        alert.start_step for alert in Run().feed(val_loss=validation, loss=training).alerts if alert.kind == "overfit"
    ]


def test_overfitting_in_a_jagged_curve():
    jagged = np.tile([0, 0.12], 12)
    assert overfits(np.interp(np.arange(24), [0, 6, 23], [1, 0.75, 1.3]) + jagged) == [7]
    assert overfits(np.interp(np.arange(24), [0, 6, 23], [1, 0.75, 0.85]) + jagged) == []


def test_a_validation_loss_that_blows_up_in_its_first_evaluations():
    assert overfits([1.8, 1.7, 40, 900, 1e5]) == [2]
    assert overfits([1.8, 1.7, 40, 900, 1.6]) == []


def test_a_rise_of_a_validation_loss_that_is_no_overfitting():
    assert overfits([2.0, 1.0, 0.1, 0.01, 0.001, 0.001, 0.001, 0.002, 0.003, 0.004, 0.005, 0.006, 0.007]) == []
    assert overfits([0, 0, 2.4, 2.3, 2.2, 2.1, 2.0]) == []
    assert overfits([2.04, 2.03, 2.02, 2.01, 2.0, 2.01, 2.02, 2.03, 2.04]) == []


def test_a_validation_loss_alone_is_still_watched_and_recovers():
    run = Run().feed(val_loss=[2.4, 2.3, 2.2, 2.1, 2.0, 2.1, 2.2, 2.3])
    assert [alert.message for alert in run.alerts] == ["val_loss rose 15% (2 to 2.3) from its best at step 4"]
    assert run.feed(val_loss=[2.2, 2.01], first=8).alerts[0].end_step == 9


def test_a_new_best_withdraws_earlier_overfitting_of_the_same_launch():
    run = Run().feed(val_loss=[2.4, 2.3, 2.2, 2.1, 2.0, 2.1, 2.2, 2.3])
    assert len(run.feed(val_loss=[1.9, 1.8], segment=1).alerts) == 1
    assert Run().feed(val_loss=[2.4, 2.3, 2.2, 2.1, 2.0, 2.1, 2.2, 2.3, 1.9]).alerts == ()


@pytest.mark.parametrize(
    ("levels", "expected"),
    [([0.9, 0.7, 0.68, 0.05], "warning"), ([0.2, 0.9, 0.88, 0.05], "critical"), ([0.9, 0.9, 0.05, 0.05], "critical")],
    ids=["slid from its start", "had learned", "sudden"],
)
def test_a_result_that_has_only_ever_slid_may_be_a_loss(levels, expected):
    values = np.interp(np.arange(120), [0, 30, 32, 80], levels) + np.log(jitter(120, 0.02))
    assert [alert.severity for alert in Run().feed(val_acc=values).alerts] == [expected]


@pytest.mark.parametrize(
    ("later", "expected"),
    [(2.0, ["grad_norm has been exactly 0 since step 50, and the loss is not falling"]), (1.0, []), (0.001, [])],
    ids=["stopped", "norm not computed", "solved"],
)
def test_gradients_of_exactly_zero(later, expected):
    steps = np.arange(200)
    loss = np.interp(steps, [0, 40, 199], [4, 2 * later if later < 2 else later, later]) * jitter(200, 0.02)
    if later < 0.01:
        loss[40:] = later * jitter(160, 0.02)
    run = Run().feed(loss=loss, grad_norm=np.where(steps < 50, jitter(200, 0.1), 0))
    assert [alert.message for alert in run.alerts] == expected


@pytest.mark.parametrize(("first", "last", "is_red"), [(3, -1e7, True), (3, -5000, False), (5000, -1e6, False)])
def test_a_loss_that_runs_away_below_zero(first, last, is_red):
    run = Run().feed(loss=np.interp(np.arange(100), [0, 50, 99], [first, first / 2, last]))
    assert [(alert.kind, alert.start_step) for alert in run.red] == [("divergence", 51)] * is_red


@pytest.mark.parametrize(
    ("progress", "axis", "expected"), [(1, "epoch", ["plateau"]), (0.5, "epoch", []), (1, "step", [])]
)
def test_a_short_run_that_ends_where_it_began(progress, axis, expected):
    run = Run(progress=progress, axis=axis).feed(loss=0.693 * jitter(15, 0.001))
    assert [alert.kind for alert in run.alerts] == expected
