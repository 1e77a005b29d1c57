"""Training, validation and what merely resembles them are kept apart."""

import pytest
from loops import flat, lines, segments
from parsing import Parsed, parse, tqdm
from spiketail.parsers import Parser


def loop(total, level=2.0, prefix="", upto=None):
    return lines(f"{prefix}batch {{n}}/{total} loss {{loss}}", range(10, (upto or total) + 1, 10), flat(level))


LEARNED = lines("batch {n}/40 loss {loss}", [10], flat(9)) + lines("batch {n}/40 loss {loss}", [20, 30, 40], flat(1))
WHOLE = [10, 20, 30, 40]


@pytest.mark.parametrize(
    "text, training, evaluations",
    [
        ("Epoch 1\n" + loop(40) + loop(20), [WHOLE], [40]),
        ("Epoch 1\n" + loop(40) + loop(60), [WHOLE], [40]),
        ("Epoch 1\n" + loop(40) + "Training finished\n" + loop(20), [WHOLE], [40]),
        (loop(40) + loop(20) + loop(40) + loop(20), [[*WHOLE, 50, 60, 70, 80]], [40, 80]),
        ("Epoch 1\n" + loop(40, upto=20) + loop(20) + "batch 30/40 loss 1.5\n", [[10, 20, 30]], [20]),
        (loop(40) + "Epoch 1 done\n" + loop(20) + loop(40), [[*WHOLE, 50, 60, 70, 80]], [40]),
        ("Epoch 1\n" + loop(40) + "Saving checkpoint to out/last.pt\n" + loop(20), [WHOLE], [40]),
        ("Epoch 1\nloss: 9.55\n" + loop(40) + loop(20), [WHOLE], [40]),
        ("Epoch 1\n" + loop(40) + "step 1/2 distill_loss 0.55\n" + loop(20), [WHOLE], [40]),
        (loop(40, prefix="Epoch 1 ") + loop(20, prefix="Epoch 1 "), [WHOLE], [40]),
        ("Epoch 1\n" + loop(40) + "Epoch 2\n" + loop(20) + loop(40), [[*WHOLE, 50, 60, 70, 80]], [40]),
    ],
)
def test_a_loop_of_another_length_is_an_evaluation(text, training, evaluations):
    assert (segments(text), segments(text, "val_loss")) == (training, [evaluations])


@pytest.mark.parametrize(
    "text",
    [
        "Epoch 1\n" + loop(40) + "Start training\n" + loop(20),
        "Fold 1\nEpoch 1\n" + loop(40) + "Fold 2\n" + loop(20),
        "Epoch 1\n" + loop(40, upto=20) + loop(20),  # a relaunch with another batch size
        "Epoch 1\n" + loop(40) + "batch 50/90 loss 1.5\n",  # the same loop, with a new limit
        "Epoch 2\n" + loop(40) + "Epoch 1\n" + loop(20),
        loop(40, prefix="Epoch 1 ") + loop(20, prefix="Epoch 2 ") + loop(40, prefix="Epoch 3 "),
        loop(40) + loop(20),  # nothing shows that training goes on
        loop(40) + loop(60) + loop(40),
        loop(40) + lines("batch {n}/39 loss {loss}", [10, 39]) + loop(40),
        loop(40) + loop(30, upto=10) + loop(40),
        loop(40) + loop(20) + loop(20) + loop(40),
        loop(40) + loop(20) + loop(60),
        LEARNED + loop(20) + loop(40, level=9),  # three runs
        "Epoch 1\n" + (loop(40) + loop(20)).replace("batch", "global_step"),
        lines("global_step {n}/40 loss {loss}", WHOLE)
        + lines("global_step {n}/20 loss {loss}", [10, 20])
        + lines("global_step {n}/40 loss {loss}", WHOLE),
    ],
)
def test_a_loop_of_another_length_that_is_training(text):
    assert sum(map(len, segments(text))) == text.count("loss")


def test_a_loop_that_turns_out_to_have_epochs_of_its_own_is_training():
    parsed = parse("Epoch 1\n" + loop(40) + loop(20) + "Epoch 2\n" + loop(20))
    assert (len(parsed.series["loss"]), len(parsed.series["val_loss"])) == (6, 1)


def test_an_evaluation_loop_gives_its_last_value_and_yields_to_a_named_one():
    unnamed = parse("Epoch 1\n" + loop(40) + loop(20, level=3))
    assert unnamed.series["val_loss"] == [(40, 3.002)]
    named = parse("Epoch 1\n" + loop(40) + loop(20, level=3) + "val_loss: 2.55\n")
    assert (named.series["val_loss"], named.series["eval loss"]) == ([(40, 2.55)], [(40, 3.002)])


def test_the_result_of_an_evaluation_beats_its_batches():
    evaluation = lines("Validation batch {n} loss {loss}", [1, 2, 3]) + "Validation mean loss 2.55\n"
    assert parse(lines("step {n} loss {loss}\n" + evaluation, [10, 20, 30])).values("val_loss") == [2.55] * 3


def test_a_validation_loss_in_echoed_source_loses_to_the_one_with_steps():
    assert parse("val_loss: 0.55\n" + lines("step {n} val_loss {loss}", [1, 2, 3])).values("val_loss") == [4.5, 3, 2.25]


@pytest.mark.parametrize(
    "first, second, others",
    [("", "", [(1, 3.5), (2, 3.5)]), ("[rank0]: ", "[rank1]: ", None)],
)
def test_a_second_validation_set_is_a_series_of_its_own(first, second, others):
    template = f"{first}step {{n}} loss 2.5\n{first}step {{n}} val_loss {{loss}}\n{second}step {{n}} val_loss 3.5"
    parsed = parse(lines(template, [1, 2]))
    assert (parsed.values("val_loss"), parsed.series.get("val_loss (2)")) == ([4.5, 3], others)


def test_a_copy_is_no_second_validation_set():
    assert "val_loss (2)" not in parse(lines("step {n} loss 2.5" + "\nstep {n} val_loss {loss}" * 2, [1, 2])).series


def test_the_last_frame_stands_even_if_it_brings_the_first_validation_loss():
    text = "".join(tqdm(n, 3, postfix=f"loss=2.{n}5") for n in (1, 2, 3)) + tqdm(3, 3, postfix="loss=1.5, val_loss=2.5")
    assert parse(text).values("loss") == [2.15, 2.25, 1.5]


@pytest.mark.parametrize("early", ["loss: 7.25\nloss: 7.75\n", lines("loss global {loss}", range(8))])
def test_lines_that_resemble_a_loss_before_the_real_one(early):
    assert parse(early + lines("step {n} total_loss {loss}", [1, 2, 3])).values("loss") == [4.5, 3, 2.25]


@pytest.mark.parametrize(
    "times, is_step_time",
    [
        ([4, 4, 5, 5, 6, 6, 7, 7, 8], False),
        ([1.7e9 + n for n in range(9)], False),
        ([1.5, 2.5, 3.5], False),
        ([0.5] * 9, True),
        ([0.5, 0.6, 0.7, 0.8, 0.9, 0.5], True),
        ([0.5, 0.6], True),
        ([0.5], True),
    ],
)
def test_a_time_that_never_falls_is_the_time_since_the_start(times, is_step_time):
    text = "".join(f"step {step} loss 2.{step}5 time {time}\n" for step, time in enumerate(times))
    assert ("step_time" in parse(text).series) == is_step_time


def test_a_time_that_starts_again_with_each_epoch_is_no_step_time():
    assert (
        "step_time"
        not in parse("".join(lines(f"epoch {e} step {{n}} loss 2.5 time {{n}}.5", [1, 2, 3]) for e in (1, 2, 3))).series
    )


@pytest.mark.parametrize("after", ["", lines("loss {loss}", range(9))])
def test_a_time_that_is_printed_once_is_no_step_time(after):
    assert "step_time" not in parse(lines("loss {loss}", range(5)) + "time: 52.8125\n" + after).series


@pytest.mark.parametrize(
    "above, step_times",
    [(tqdm(5, 9), [0.5, 0.5]), (tqdm(9, 9), []), ("eval_loss 2.5 eval_steps_per_second 90.5", [])],
)
def test_only_the_training_loop_gives_a_speed(above, step_times):
    assert parse(above + "\n" + lines("step {n} loss {loss}", [1, 2])).values("step_time") == step_times


@pytest.mark.parametrize("fraction, count", [("", 1), (",250", 6)])
def test_timestamps_in_whole_seconds_time_longer_intervals(fraction, count):
    text = lines(f"2026-03-01 10:00:{{n:02}}{fraction} INFO step {{n}} loss {{loss}}", range(0, 14, 2))
    assert parse(text).values("step_time") == [1] * count


def settled(text):
    """What a live job's detectors have been given."""
    return Parsed().add(Parser().feed(text.encode())).series


@pytest.mark.parametrize(
    "text, name",
    [
        ("step 0 lr 0.001\n" + lines("step {n} reward {loss}", range(1, 20)), "reward"),
        (lines("step {n} loss {loss} time 0.5", range(9)), "step_time"),
        (lines("loss {loss}", range(5)) + "time: 52.8125\n" + lines("loss {loss}", range(6)), "time"),
    ],
)
def test_the_wait_for_a_key_to_show_what_it_is_comes_to_an_end(text, name):
    assert name in settled(text)


def test_one_line_with_another_loss_opens_no_stage_however_long_the_log_goes_on():
    text = lines("step {n} loss {loss}", [1, 2]) + "total_loss: 2.55\n" + lines("step {n} acc {loss}", range(3, 2100))
    assert parse(text).values("loss") == [4.5, 3]


def test_a_step_time_that_is_printed_later_leaves_those_derived_before_it():
    text = "".join(tqdm(n, 9, postfix=f"loss=2.{n}5") for n in (1, 2, 3)) + "\nstep 3 step_time 0.75\n"
    assert parse(text).values("step_time") == [0.5, 0.5, 0.5, 0.75]


def test_a_line_with_neither_a_counter_nor_a_loss_does_not_stand_in_for_the_loss():
    text = lines("Epoch {n}\nreward: 1.25 acc: 0.55\nd_loss: {loss} g_loss: 1.25\nreward: 1.75 acc: 0.65", [1, 2, 3])
    assert segments(text, "d_loss") == [[1, 2, 3]]


def test_of_two_learning_rates_the_one_that_is_numbered_like_the_loss_is_taken():
    text = lines("epoch {n} lr 0.5\nstep {n} lr 0.25\nstep {n} loss {loss}", [1, 2, 3])
    assert parse(text).values("lr") == [0.25] * 3
