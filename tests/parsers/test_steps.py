"""Steps, epochs, ranks and restarts: what a line means given the lines around it."""

import json

import pytest
from parsing import Parsed, parse, tqdm
from spiketail.parsers import Parser


def reports(steps, prefix="", total=""):
    return "".join(f"{prefix}step {step}{total} | loss {100 - step}.25\n" for step in steps)


def steps_of(parsed, name="loss"):
    return [step for step, _ in parsed.series[name]]


def trainer_report(step):
    return f"{{'loss': {100 - step}.25, 'learning_rate': 0.001, 'epoch': {step / 100}}}\n"


def test_a_step_that_goes_back_and_stays_back_is_a_restart():
    parsed = parse(reports([1, 2, 3, 4, 5, 6, 2, 3, 4]))
    assert parsed.segments["loss"] == [0] * 6 + [1] * 3
    assert [(event.kind, event.line, event.step) for event in parsed.events] == [("restart", 7, 2)]


def test_a_late_line_is_no_restart():
    parsed = parse(reports([1, 1, 2, 3, 2, 4, 3, 4, 5]))
    assert (steps_of(parsed), parsed.events) == ([1, 2, 3, 4, 5], [])


def test_a_repeated_step_after_a_launch_is_a_restart():
    assert parse(("Training starts at step 1\n" + reports([1])) * 3).segments["loss"] == [0, 1, 2]


def test_ranks_that_trail_by_a_whole_buffer_repeat_steps():
    text = reports(range(1, 9), "0: ") + reports(range(1, 11), "1: ") + reports(range(9, 13), "0: ")
    parsed = parse(text)
    assert (steps_of(parsed), parsed.events) == (list(range(1, 13)), [])


def test_the_first_rank_stands_but_a_nan_on_another_is_raised():
    parsed = parse("0: step 1 loss 2.5\n1: step 1 loss 2.75\n0: step 2 loss 2.25\n1: step 2 loss nan\n")
    assert (parsed.series["loss"], parsed.nonfinite) == ([(1, 2.5), (2, 2.25)], [("loss", 2)])


def test_a_counter_that_starts_again_each_epoch_runs_on():
    parsed = parse("".join(f"Epoch {epoch}/3\n" + reports([10, 20], total="/25") for epoch in (1, 2, 3)))
    assert steps_of(parsed) == [10, 20, 35, 45, 60, 70]
    assert (parsed.facts.axis, parsed.facts.total_steps, parsed.facts.progress, parsed.events) == ("batch", 75, 1, [])


def test_the_end_of_the_first_epoch_is_not_the_end_of_the_run():
    assert parse("Epoch 1/4\n" + reports([10, 20], total="/20")).facts.progress == 0.25


def test_a_restart_in_an_earlier_epoch_goes_back_to_its_steps():
    parsed = parse("".join(reports([10, 20], f"epoch {epoch} ", "/20") for epoch in (0, 1, 2, 3, 1, 2)))
    assert steps_of(parsed)[-4:] == [30, 40, 50, 60]
    assert parsed.kinds == ["restart"]


@pytest.mark.parametrize(
    "text, steps, axis",
    [
        ("epoch 7 loss 2.5\nepoch 8 loss 2.25\n", [7, 8], "epoch"),
        ("epoch 1 loss 2.5\nepoch 1 loss 2.25\nepoch 2 loss 2.125\n", [1, 2, 3], "report"),
        ("loss 2.5\nloss 2.5\n", [1, 2], "report"),
        (tqdm(9, 9) + "\nepoch 1 loss 2.5\n" + tqdm(9, 9) + "\nepoch 2 loss 2.25\n", [1, 2], "epoch"),
    ],
)
def test_the_axis_is_labelled_by_what_it_counts(text, steps, axis):
    parsed = parse(text)
    assert (steps_of(parsed), parsed.facts.axis) == (steps, axis)


def test_the_last_frame_of_a_bars_step_stands():
    frames = [(0, "nan"), (1, 3.5), (2, 3.5), (2, 3.25), (3, 3.25), (3, 3.125)]
    parsed = parse("".join(tqdm(step, 9, postfix=f"loss={loss}") for step, loss in frames))
    assert (parsed.series["loss"], parsed.nonfinite) == ([(1, 3.5), (2, 3.25), (3, 3.125)], [])


def test_a_report_takes_the_step_of_the_frame_drawn_after_it():
    parsed = parse(
        "".join(tqdm(step - 3, 100) + "\r" + trainer_report(step) + tqdm(step, 100) for step in (10, 20, 30))
    )
    assert steps_of(parsed) == [10, 20, 30]


def test_a_report_glued_to_a_bar_takes_that_frames_step():
    assert steps_of(parse("".join(tqdm(step, 100) + trainer_report(step) for step in (10, 20, 30)))) == [10, 20, 30]


def test_a_rank_that_opens_each_line_is_no_step():
    parsed = parse("".join(f"[{report % 2}] loss {9 - report}.25\n" for report in range(6)))
    assert parsed.series["loss"] == [(report + 1, 9.25 - report) for report in range(6)]


def test_one_report_to_an_epoch_beats_the_epochs_summary():
    text = "".join(f"Epoch: [{e}] [0/50] loss: {9 - e}.25\nAveraged stats: loss: 1.{e}5\n" for e in range(3))
    assert parse(text).series["loss"] == [(0, 9.25), (50, 8.25), (100, 7.25)]


@pytest.mark.parametrize("line", ["Epoch: 1, Steps: 26 | Val Loss: 2.5", "Epoch 1, Step 5/5, Val Loss: 2.5"])
def test_a_count_on_a_validation_line_need_not_be_the_step(line):
    assert parse(reports([10, 20], "epoch 1 ", "/26") + f"{line}\n").series["val_loss"] == [(20, 2.5)]


def test_evaluations_alone_keep_their_steps():
    assert steps_of(parse("Eval loss at step 50: 2.5\nEval loss at step 100: 2.25\n"), "val_loss") == [50, 100]


def test_evaluations_alone_keep_their_epochs():
    parsed = parse("epoch 3 val_loss 2.5\nepoch 6 val_loss 2.25\n")
    assert (steps_of(parsed, "val_loss"), parsed.facts.axis) == ([3, 6], "epoch")


def test_a_tally_of_right_answers_is_no_counter():
    text = "".join(f"Epoch: {e}\nLoss: {9 - e}.25 | Acc: 50.0% (100/200) 20/20\n" for e in range(3))
    assert steps_of(parse(text)) == [20, 40, 60]


def test_epochs_counted_from_zero_may_name_the_last_as_their_total():
    assert parse("".join(f"Epoch {e}/2 loss {9 - e}.25\n" for e in range(3))).facts.progress == 1


def test_lightnings_way_of_writing_nan():
    assert parse(tqdm(1, 9, postfix="loss=2.5") + tqdm(2, 9, postfix="loss=nan.0")).values("loss") == [2.5, "nan"]


def test_a_loss_at_the_end_of_a_long_block_keeps_its_headers_step():
    block = "".join(f" Train norm/layer.{layer}.w: 1.5\n" for layer in range(100))
    assert steps_of(parse("".join(f"[batch={s}/90]:\n{block} Train loss: 2.{s}5\n" for s in (10, 20)))) == [10, 20]


def test_an_epoch_that_is_run_again_goes_back_to_its_own_steps():
    first, second = ("".join(f"Epoch: [{e}] [{i}/20] loss: 2.{e}{i}5\n" for i in (0, 19)) for e in (0, 1))
    parsed = parse(f"{first}{second}Start training\n{second}")
    assert steps_of(parsed) == [0, 19, 20, 39, 20, 39]


def test_a_bar_that_is_wiped_unfinished_does_not_place_the_epochs_summary():
    parsed = parse("".join(f"{tqdm(0, 9)}{tqdm(7, 9)}\r  \rEpoch {e}/3 loss 2.{e}5\n" for e in (1, 2, 3)))
    assert (steps_of(parsed), parsed.events, parsed.facts.progress) == ([1, 2, 3], [], 1)


def test_the_last_epochs_summary_finishes_a_run_whose_steps_have_no_total():
    first, second = (reports([10, 20, 30]) + f"Epoch {e}/2 mean loss 2.5\n" for e in (1, 2))
    assert (parse(first).facts.progress, parse(first + second).facts.progress) == (None, 1)


def test_a_bar_that_counts_epochs_gives_their_total():
    text = "".join(f"{tqdm(e, 3)}\rEpoch {e + 1} loss 2.{e}5\n" for e in range(3)) + tqdm(3, 3)
    assert parse(text).facts.progress == 1


def test_bursts_from_a_buffered_stdout_are_spread_over_their_steps():
    bursts = (
        tqdm(end, 100) + "".join(map(trainer_report, range(end - 20, end + 1, 10))) + tqdm(end, 100) for end in (30, 60)
    )
    assert parse("".join(bursts)).series["loss"] == [(step, 100.25 - step) for step in range(10, 61, 10)]


@pytest.mark.parametrize(
    ("frames", "steps"),
    [((0, 99), range(20, 81, 20)), ((0, 40), range(10, 41, 10)), ((0, 51, 99), range(55, 96, 5))],
    ids=["a round interval", "the bar has not moved since", "a resumed run"],
)
def test_a_single_burst_finds_its_steps(frames, steps):
    total = 99 if frames[-1] == 99 else 200
    text = "".join(tqdm(frame, total) for frame in frames) + "\n" + "".join(map(trainer_report, steps))
    assert steps_of(parse(text)) == list(steps)


def test_a_bar_that_fills_again_and_again_gives_no_total():
    one_pass = tqdm(0, 8) + tqdm(8, 8) + "\n"
    assert (parse(one_pass).facts.total_steps, parse(2 * one_pass).facts.total_steps) == (8, None)


def test_a_full_bar_with_no_metrics_does_not_finish_the_run():
    assert parse(tqdm(50, 50)).facts.progress < 1


def test_step_time_comes_from_timestamps_where_it_is_not_printed():
    text = "".join(
        f"2026-03-01 {time} INFO " + reports([step])
        for step, time in [(10, "23:59:30"), (20, "23:59:50"), (30, "00:00:20")]
    )
    assert parse(text).series["step_time"] == [(20, 2.0), (30, 3.0)]


def test_a_half_written_line_is_provisional():
    parser = Parser()
    stored = Parsed().add(parser.feed(reports([1, 2]).encode() + b"step 3 | loss 9"))
    assert steps_of(stored) == [1, 2]
    assert Parsed().add(parser.fork().finish()).series["loss"] == [(3, 9)]
    assert stored.add(parser.feed(b"7.25\n")).series["loss"][-1] == (3, 97.25)


def test_only_the_number_that_the_end_cuts_off_is_marked():
    parsed = parse("step,loss,lr\n1,2.5,1e-05\n2,nan,1e-0")
    assert (parsed.cut_off, parsed.values("loss")) == (["lr"], [2.5, "nan"])


@pytest.mark.parametrize("indent", [2, None])
def test_trainer_state(indent):
    history = [
        {"grad_norm": float("nan"), "loss": 2.5, "step": 5},
        {"eval_loss": 2.75, "step": 5},
        {"loss": 2.25, "step": 10},
    ]
    document = json.dumps({"global_step": 10, "log_history": history, "max_steps": 40, "save_steps": 5}, indent=indent)
    parsed = parse(document)
    assert parsed.series == {"loss": [(5, 2.5), (10, 2.25)], "grad_norm": [(5, "nan")], "val_loss": [(5, 2.75)]}
    assert (parsed.facts.total_steps, parsed.facts.save_every) == (40, 5)
    assert parsed.lines["loss"] == ([4, 13] if indent else [1, 1])
    assert parse(document[: document.rindex('"step"')]).series["loss"] == [(5, 2.5)]


@pytest.mark.parametrize("cut", [0, 1])
def test_after_a_crash_one_step_back_is_a_restart_even_if_the_last_is_repeated_first(cut):
    before = reports([1, 2, 3]) + "Segmentation fault\n" + reports([3])
    assert parse(before + reports([2, 3, 4]), [cut * len(before)]).segments["loss"] == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("torn", ["step 2 | loss 1", "step 2 | loss 12.", "step 2 | lo", "step 2 | loss 12.25"])
def test_a_line_that_another_rank_broke_into(torn):
    assert parse(f"step 1 | loss 12.5\n{torn}step 2 | loss 12.25\n25\n").series == {"loss": [(1, 12.5), (2, 12.25)]}
