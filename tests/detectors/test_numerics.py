"""A loss that collapses, the loss scale and the optimizer's statistics: what each rule accepts and refuses."""

import numpy as np
import pytest
from detector_runs import Run, curve, event, jitter

STEPS = np.arange(3000)


def collapses(loss, **series):
    return [(a.start_step, a.raised_step) for a in Run().feed(loss=loss, **series).alerts if a.kind == "collapse"]


@pytest.mark.parametrize(
    ("before", "is_collapse"),
    [
        ([2.3, 0.01234], False),
        ([0.07, 0.0007], False),
        ([0.07, 0.0021, 0.05], False),
        ([0.07, 0.002134], True),
        ([0.004, 0.002], True),
        ([2.3, 0.2], True),
    ],
    ids=["solved", "rounds to zero", "a last hard batch", "many digits", "had not fallen", "few digits but far"],
)
def test_zeros_after_convergence_are_no_collapse(before, is_collapse):
    assert bool(collapses([*before, 0, 0, 0, 0])) == is_collapse


@pytest.mark.parametrize(
    ("before", "value", "is_collapse"), [(4.0875, 4.0874, False), (4.0912, 4.0874, True), (1.0, 0, True)]
)
def test_a_value_reached_by_a_tick_only_looks_frozen(before, value, is_collapse):
    assert bool(collapses([4.2, before, *[value] * 12])) == is_collapse


def test_a_tick_down_to_zero_is_no_rounding_unless_the_loss_had_fallen():
    assert collapses([0.2, 0.1, 0, 0, 0]) == [(2, 4)]


@pytest.mark.parametrize(
    ("earlier", "value", "needed"),
    [([3.1, 0, 0], 0, 11), ([3.1, *[2.5] * 4], 0, 3), ([3.1, *[2.5] * 4], 1.5, 19), ([2.5] * 9, 1.5, 10)],
    ids=["zeros", "other values before zeros", "other values", "the opening streak"],
)
def test_a_streak_must_far_outlast_earlier_ones_of_its_sort(earlier, value, needed):
    start = len(earlier) + 1
    assert collapses([*earlier, 2.217, *[value] * 30]) == [(start, start + needed - 1)]


def test_a_bar_may_only_be_showing_an_old_loss():
    def alerts(loss):
        return [(a.kind, a.severity) for a in Run(loss_on_bar=True).feed(loss=loss).alerts]

    assert alerts([1.1958] * 40) == [("collapse", "warning")]
    assert alerts([1.1958] * 40 + [1.1872]) == []
    assert alerts([0.0] * 40) == [("collapse", "critical")]


@pytest.mark.parametrize("cut", [7, 100, 4000])
def test_a_bar_that_is_given_a_loss_now_and_then_is_judged_by_those(cut):
    def reds(batches, **facts):
        run, frames = Run(**facts), np.repeat(batches, 100)
        for first in range(0, len(frames), cut):
            run.feed(loss=frames[first : first + cut], first=first)
        return [alert.start_step for alert in run.red if alert.kind != "collapse"]

    noisy = np.linspace(1, 0.3, 40) * jitter(40, 0.25)
    assert reds(noisy) != reds(noisy, loss_on_bar=True) == []
    assert reds([*noisy, 30.5], loss_on_bar=True) == [4000]


def test_a_loss_that_freezes_on_a_bar_above_its_level_is_still_a_shift():
    run = Run(loss_on_bar=True).feed(loss=[*1.6 * jitter(100, 0.02), *[2.3026] * 60])
    assert ("shift", 100) in [(alert.kind, alert.start_step) for alert in run.red]


def test_opening_zeros_do_not_make_later_ones_routine():
    assert collapses([*[0] * 15, 2.217, *[0] * 30]) == [(16, 35)]


@pytest.mark.parametrize(
    ("first", "gradients", "is_collapse"),
    [
        (0, jitter(40, 0.2), False),
        (2.3, jitter(40, 0.2), True),
        (0, np.zeros(40), True),
        (0, np.where(STEPS[:40] % 4, jitter(40, 0.2), np.inf), True),
    ],
    ids=["on-policy", "was not zero", "no gradients", "overflowing gradients"],
)
def test_a_loss_that_is_zero_by_construction(first, gradients, is_collapse):
    assert bool(collapses([first, *[0] * 39], grad_norm=gradients)) == is_collapse


def test_a_term_that_is_always_zero_is_unused_if_another_moves():
    zeros = np.zeros(100)
    assert Run().feed(box_loss=curve(100), cls_loss=zeros).red == []
    assert [alert.kind for alert in Run().feed(box_loss=zeros, cls_loss=zeros).red] == ["collapse"] * 2


def test_a_collapse_names_its_term_and_ends():
    term = curve(100)
    term[50:60] = 0
    (alert,) = Run().feed(loss_cls=term, loss_box=curve(100)).alerts
    assert (alert.message, alert.end_step) == ("loss_cls is exactly 0 from step 50", 60)


def test_a_slow_decline_of_the_loss_scale_is_no_collapse():
    assert Run().feed(loss_scale=2.0 ** (16 - np.arange(8000) // 700)).alerts == ()


def test_falls_of_the_scale_far_apart_are_one_collapse_if_they_keep_their_pace():
    (alert,) = Run().feed(loss_scale=2.0 ** (16 - STEPS[:600] // 100)).alerts
    assert (alert.start_step, alert.message) == (100, "loss scale fell 32x in 401 steps (65,536 to 2,048)")


def test_skipped_steps_that_are_not_in_a_row():
    assert Run().feed(*(event("overflow", step) for step in range(0, 300, 3))).alerts == ()


def test_a_run_of_skipped_steps_begins_at_its_first():
    (alert,) = Run().feed(*(event("overflow", step) for step in range(1, 50))).alerts
    assert alert.message == "every step is skipped from step 1: the gradients overflow"


@pytest.mark.parametrize(("later", "is_open"), [(100, True), (3000, False)])
def test_a_clean_stretch_ends_a_fall_of_the_scale(later, is_open):
    run = Run().feed(loss=curve(300)).feed(loss_scale=2.0 ** np.arange(16, 8, -1), first=300)
    assert [alert.open for alert in run.feed(loss=curve(3400)[310 : 310 + later], first=310).alerts] == [is_open]


def layers(*changes):
    series = {f"l2_norm/update/{name}": jitter(80, 0.02, seed) for seed, name in enumerate("abc")}
    for name, factor, start, stop in changes:
        series[f"l2_norm/update/{name}"][start:stop] *= factor
    return Run().feed(**series).alerts


def test_of_layers_that_move_together_the_one_that_moved_most_is_first():
    (alert,) = layers(("a", 4, 30, None), ("b", 9, 30, None), ("c", 5, 30, None))
    assert alert.metric == "l2_norm/update/b"


def test_a_layer_that_moves_long_after_has_an_alert_of_its_own():
    assert [alert.start_step for alert in layers(("a", 4, 20, None), ("b", 4, 60, None))] == [20, 60]
