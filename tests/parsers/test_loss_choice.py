"""Which key feeds a canonical series, and which lines are the reports."""

import pytest
from loops import lines, segments
from parsing import parse, tqdm
from spiketail.parsers import Parser
from spiketail.parsers.assemble.canonical import Choice
from spiketail.parsers.assemble.survey import KeyHistory
from spiketail.parsers.plan import BLANK, NO_COUNTER, Candidate, Metric, Reading, StepCounter

STEP, STEPS = "step {n} loss {loss}", StepCounter("step")
LOSS = Candidate("loss", tier=0, strength=0, key="loss", counter=STEPS)


@pytest.mark.parametrize("epochs, is_loss", [([1, 2], False), ([1, 2, 3], True)])
def test_a_bare_train_must_fall_over_three_points_to_be_the_loss(epochs, is_loss):
    assert ("loss" in parse(lines("epoch {n} train {loss} val 2.5", epochs)).series) == is_loss


def test_a_bare_val_that_keeps_rising_is_no_clock():
    text = "".join(f"epoch {n} train {9 / n:.3f} val {n}.5\n" for n in range(1, 11))
    assert parse(text).values("val_loss") == [n + 0.5 for n in range(1, 11)]


@pytest.mark.parametrize(
    "key, times",
    [("step_time", [0.5, 1.5, 2.5, 3.5, 4.5]), ("time", [0.55, 0.65, 0.45, 0.75, 1.55, 1.65])],
    ids=["named as one", "it fell once"],
)
def test_a_step_time_that_grows_is_no_clock(key, times):
    text = "".join(f"step {n} loss {9 / n:.3f} {key} {time}\n" for n, time in enumerate(times, 1))
    assert parse(text).values("step_time") == times


def test_a_rate_that_warms_up_between_two_losses_is_no_clock():
    text = lines(STEP, [1, 2]) + lines("step {n} lr 0.00{n}", [3, 5, 7]) + lines(STEP, [8, 9])
    assert parse(text).values("lr") == [0.003, 0.005, 0.007]


def test_a_unix_time_is_no_time_since_the_start_and_dates_the_points():
    times = [1_800_000_000.5 + 10 * n for n in range(12)]
    text = "".join(f'{{"step": {n}, "loss": {9 / n:.3f}, "time": {time}}}\n' for n, time in enumerate(times, 1))
    parser = Parser()
    last = [batch.last_time for batch in parser.feed(text.encode()) + parser.finish() if batch.last_time][-1]
    assert (last.step, last.seconds) == (12, times[-1])


def test_a_lone_time_under_a_ranks_label_is_no_step_time():
    text = lines("0: " + STEP, [1, 2, 3]) + "0: val_loss 2.55 time 12.5\n" + lines("0: " + STEP, range(4, 12))
    assert "step_time" not in parse(text).series


def test_a_validation_batch_is_no_result_just_because_the_next_step_is_one_higher():
    parsed = parse(lines(STEP, [18, 19, 20]) + "[Valid 20/20] loss 2.5\n" + lines(STEP, [21, 22]))
    assert ("val_loss" in parsed.series, parsed.series["val_loss (batch)"]) == (False, [(20, 2.5)])


@pytest.mark.parametrize("header, rates", [("step 5/100", [0.001]), ("Epoch 1 iter 5/100 [3/66]", [])])
def test_before_any_loss_a_rate_is_believed_only_below_a_plain_step_and_total(header, rates):
    assert parse(f"{header}\nlr: 0.001\n" + lines(STEP, [10, 20])).values("lr") == rates


def test_a_rate_with_steps_beats_one_that_is_printed_once():
    text = lines(STEP, [1, 2]) + "learning_rate: 0.55\n" + lines("step {n} lr 0.00{n}", [3, 4]) + lines(STEP, [5, 6])
    assert parse(text).values("lr") == [0.003, 0.004]


def test_of_two_losses_to_an_epoch_the_one_beside_the_validation_loss_may_be_the_curve():
    text = lines("epoch {n} train_loss {loss} val_loss 5.5\nepoch {n} loss 7.{n}5", [1, 2, 3])
    assert parse(text).values("loss") == [4.5, 3, 2.25]


@pytest.mark.parametrize(
    "between",
    ["Saving checkpoint to out/last.pt\n" * 300, "".join(tqdm(n, 299) + "\n" for n in range(300))],
    ids=["messages", "frames"],
)
def test_a_long_preamble_does_not_make_its_stray_loss_the_curve(between):
    assert segments("loss: 9.55\n" + between + lines(STEP, [10, 20, 30, 40])) == [[10, 20, 30, 40]]


def test_a_trainers_line_takes_over_from_its_engines_with_no_restart():
    engine = lines("steps: {n} loss: {loss} iter time (s): 0.512 samples/sec: 62.500", range(1, 41))
    assert segments(engine + lines("iter {n} loss {loss}", range(41, 46))) == [list(range(1, 46))]


def test_a_row_is_a_blank_report_only_if_its_empty_cell_is_the_loss():
    choice = Choice({"loss": LOSS}, STEPS)
    assert choice.is_blank_report(Reading(blanks=(Metric("loss", BLANK, LOSS),)))
    assert not choice.is_blank_report(Reading(blanks=(Metric("reward", BLANK),)))


def test_with_no_loss_training_lines_take_the_step_over_from_an_evaluation():
    assert parse("Validation step 0 accuracy 0.15\n" + lines("iter {n} reward {loss}", [10, 20, 30])).facts.step == 30


def test_with_only_evaluations_the_first_kind_gives_the_step():
    text = lines("Validation step {n} accuracy {loss}", [100, 200, 300]) + "Validation iter 2 f1 0.55\n"
    assert parse(text).facts.step == 300


def test_terms_with_no_total_are_numbered_by_the_first():
    text = lines("policy_loss: {loss}\nvalue_loss: {loss}", range(10, 30))
    assert segments(text, "policy_loss") == segments(text, "value_loss") == [list(range(1, 21))]


def test_a_second_model_with_other_keys_keeps_its_values():
    text = lines("epoch {n} [teacher] loss {loss}\nepoch {n} [student] loss 7.5 accuracy 0.{n}5", [1, 2, 3])
    assert parse(text).values("accuracy") == [0.15, 0.25, 0.35]


def test_only_a_validation_loss_makes_a_second_validation_set():
    parsed = parse(lines(STEP + "\nstep {n} val_accuracy 0.55\nstep {n} val_accuracy 0.65", [1, 2, 3]))
    assert set(parsed.series) == {"loss", "val_accuracy"}


def test_a_choice_extends_another_only_by_adding_series():
    before = Choice({"loss": LOSS}, STEPS)
    assert before.with_candidate(LOSS._replace(series="lr", key="lr")).extends(before)
    assert not before.with_candidate(LOSS._replace(key="train loss")).extends(before)
    assert not Choice({"loss": LOSS}, StepCounter("iter")).extends(before)


def history(steps, values, bar=False):
    found = KeyHistory(LOSS, Reading(counter=STEPS, bar=bar))
    for step, value in zip(steps, values, strict=True):
        found.add(value, (1, step), total=-1)
    return found


@pytest.mark.parametrize("bar, points", [(False, 3), (True, 1)])
def test_a_loss_that_a_bar_draws_again_is_one_point(bar, points):
    assert history([1, 2, 3], [2.5] * 3, bar).points == points


@pytest.mark.parametrize("steps, counter", [([5] * 20, NO_COUNTER), (range(20), STEPS), ([-1] * 20, STEPS)])
def test_a_counter_is_stuck_only_if_it_is_printed_and_never_moves(steps, counter):
    assert history(steps, range(20)).counter == counter
