"""Numbers that stand among the metrics and are none, and losses that are easily taken for something else."""

import pytest
from loops import lines
from parsing import parse

EPOCHS = lines("Epoch {n}\nTrain Loss: {loss}", [1, 2, 3, 4])


@pytest.mark.parametrize("counter", ["step", "epoch"])
@pytest.mark.parametrize("key", ["Time", "Elapsed_time", "total used time", "train_time", "elapsed"])
@pytest.mark.parametrize("times", [[2.5, 5.25, 7.75], [900.5 + n for n in range(9)]])
def test_the_time_since_the_start_is_no_series(counter, key, times):
    text = "".join(f"{counter} {n}, loss 2.{n}5, {key}: {time}\n" for n, time in enumerate(times))
    for cuts in ((), range(0, len(text), 40)):
        assert set(parse(text, cuts).series) - {"epoch"} == {"loss"}


@pytest.mark.parametrize("times", [[30.5, 30.75, 31.25], [30.5, 70.5, 29.5], [30.5]])
def test_the_time_of_each_epoch_is_one(times):
    text = "".join(f"epoch {n}, loss 2.{n}5, time: {time}\n" for n, time in enumerate(times))
    assert parse(text).values("time") == times


@pytest.mark.parametrize(
    "line",
    [
        "left time: 120.5125",
        "Training with gamma=0.1255, decay_rate=0.0001",
        "2026-03-01 10:00:00.5: I core/pool.cc:20] hits=5 miss_rate=0.1255",
        "The loss has not fallen by more than tol=0.000125 lately",
        "Final results:\nTrain Loss: 1.2345",
        "=== Best model: ===\nTrain Loss: 1.2345",
        "Final: loss=1.2345",
        "Best epoch: 3, Train Loss: 1.2345, Val Loss: 1.3456",
        "0.61.75e-01: 0.5125",
    ],
)
def test_such_a_line_adds_nothing_to_a_run(line):
    assert parse(f"{EPOCHS}{line}\n").series == parse(EPOCHS).series


@pytest.mark.parametrize("line", ["Initial: head: a, loss=0.1255", "loss: 1*L1", "  dice_loss: 0.25"])
def test_such_a_line_does_not_begin_one(line):
    assert parse(f"{line}\n").series == {}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("Train loss {n}0 {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("step {n} Loss 1: {n}.5, Loss 2: 0.5", {"Loss 1": [(1, 1.5), (2, 2.5)], "Loss 2": [(1, 0.5), (2, 0.5)]}),
        ("Losses {{'ner': {n}.5}}", {"ner loss": [(1, 1.5), (2, 2.5)]}),
        ("Epoch and iter 1 {n}0 Loss {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("Pass {n}, Batch 10, Cost {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("step {n} loss {n}.5WARNING:lib:From a/b.py:3: old is deprecated", {"loss": [(1, 1.5), (2, 2.5)]}),
        (
            "Loss: {n}.5\nEpoch over ! Loss: 9.{n}",
            {"loss": [(1, 1.5), (2, 2.5)], "Loss (no step)": [(1, 9.1), (2, 9.2)]},
        ),
        ("10:00:00.123 | INFO | lib.core:after_iter:246 - iter: {n}, loss: {n}.5", {"loss": [(1, 1.5), (2, 2.5)]}),
        ("step {n} acc: 9{n}%mean iou: 8{n}%", {"acc": [(1, 91), (2, 92)], "mean iou": [(1, 81), (2, 82)]}),
        ("step {n} precision: {n}.000", {"precision": [(1, 1), (2, 2)]}),
        (
            "Epoch [1/8]: [{n}/4]  25%|#  , loss=9.5 [00:00<?]\rEpoch [1/8]: [{n}/4]  25%|#  , loss={n}.5 [00:00<?]",
            {"loss": [(1, 1.5), (2, 2.5)]},
        ),
        ("20260301_10000{n} loss {n}.5", {"loss": [(1, 1.5), (2, 2.5)]}),
        ("170000005{n} loss {n}.5", {"loss": [(1, 1.5), (2, 2.5)]}),
        ("The {n}0-th epoch, the loss is {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("epcoh 1 setp {n}0 loss {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("epoch 1 step_in_epoch {n}0 loss {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("epoch 1 epoch_step {n}0 loss {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("0: Train {n}0, loss {n}.5", {"loss": [(10, 1.5), (20, 2.5)]}),
        ("step {n} precision 0.{n} n_parameters 500", {"precision": [(1, 0.1), (2, 0.2)]}),
        ("step {n} testing-metric, acc: 0.{n}", {"test_acc": [(1, 0.1), (2, 0.2)]}),
        ("Epoch {n}\nacc over epoch: 0.{n}", {"acc over epoch": [(1, 0.1), (2, 0.2)]}),
    ],
)
def test_what_is_read(template, expected):
    series = parse(lines(template, [1, 2])).series
    assert {name: points for name, points in series.items() if name != "epoch"} == expected


def test_a_column_may_open_with_a_digit():
    assert parse("2d_loss \t3d_loss \t\n1.5\t2.5\t\n").series == {"2d_loss": [(1, 1.5)], "3d_loss": [(1, 2.5)]}


@pytest.mark.parametrize(
    ("setting", "total"),
    [
        ("Namespace(max_epoch=20, seed=1)", 20),
        ("Namespace(seed=1, epoch=20)", 20),
        ("Namespace(seed=1, epoch=5)", None),
        ("Number of epochs: 20", 20),
        ("  epochs: 20", 20),
        ("nepoch: 20", 20),
        ("Total Epoch:20 Size:256", 20),
        ("workflow: [('train', 1)], max: 20 epochs", 20),
        ("total number of epochs: 20", None),  # Megatron's, of one data set
        ("num_epochs: 2", None),  # the run is past it
    ],
)
def test_the_number_of_epochs(setting, total):
    assert parse(f"{setting}\n{EPOCHS}").facts.total_steps == total


@pytest.mark.parametrize(
    ("line", "kinds"),
    [
        ("Training finished at 2026-03-01 10:00:00", ["finished"]),
        ("Finished in 12.5s", ["done"]),
        ("Completed 100 epochs in 12 minutes", ["done"]),
        ("Maximum number of epochs reached.", ["done"]),
        ("Early stopping!!! Best epoch 2", ["early_stop"]),
        ("Completed 1 epochs", []),
        ("Training done for this epoch", []),
        ("Client 3 training complete", []),
    ],
)
def test_a_closing_message(line, kinds):
    assert parse(f"{EPOCHS}{line}\n").kinds == kinds


@pytest.mark.parametrize(
    ("template", "twin"),
    [
        ("epoch {n} [{who}] loss {loss}", "loss [student]"),
        ("Epoch {n}: head: {who}, loss={loss}", "loss [student]"),
        ("{who}: step {n} loss {loss}", "loss [student]"),
    ],
)
def test_two_losses_that_only_a_word_tells_apart_make_two_curves(template, twin):
    text = "".join(
        template.format(n=n, who=who, loss=level + n) + "\n"
        for n in (1, 2, 3)
        for who, level in (("teacher", 0.5), ("student", 10.5))
    )
    for cuts in ((), range(0, len(text), 20)):
        series = parse(text, cuts).series
        assert (series["loss"], series[twin]) == ([(1, 1.5), (2, 2.5), (3, 3.5)], [(1, 11.5), (2, 12.5), (3, 13.5)])


@pytest.mark.parametrize(
    "reports", [[(1, "warm"), (2, "main"), (3, "main")], [(1, "a.png"), (1, "b.png"), (1, "c.png")]]
)
def test_a_word_that_changes_with_the_step_or_names_a_file_parts_nothing(reports):
    text = "".join(f"epoch {n} [{word}] loss {index}.5\n" for index, (n, word) in enumerate(reports))
    assert parse(text).values("loss") == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("before", "after", "second_epoch", "total"),
    [
        ("Steps per epoch: 25\n", "", [35, 45], 50),
        ("", "Epoch: 1, Steps: 25 | Train Loss: 2.55\n", [35, 45], 50),
        ("Steps per epoch: 900\n", "", [30, 40], None),
    ],
)
def test_a_declared_length_of_an_epoch_counts_if_the_reports_bear_it_out(before, after, second_epoch, total):
    first, second = (lines(f"epoch {epoch} iter {{n}} loss {{loss}}", [10, 20]) for epoch in (1, 2))
    parsed = parse(f"num_epochs: 2\n{before}{first}{after}{second}")
    assert ([step for step, _ in parsed.series["loss"]], parsed.facts.total_steps) == ([10, 20, *second_epoch], total)


@pytest.mark.parametrize(
    ("training", "validation"),
    [("trainset", "testset"), ("is_train=True", "is_train=False"), ("| phase train |", "| phase valid |")],
)
def test_more_words_for_a_phase(training, validation):
    series = parse(
        "".join(f"epoch {n} {training} loss {n}.5\nepoch {n} {validation} loss 9.{n}\n" for n in (1, 2))
    ).series
    assert (series["loss"], series["val_loss"]) == ([(1, 1.5), (2, 2.5)], [(1, 9.1), (2, 9.2)])


def test_a_label_on_a_line_with_no_counter_is_no_step():
    text = "".join(
        lines("step {n} loss {loss}", [n, n + 1, n + 2]) + f"Mean loss: 2.{n}5 time: 9.5\n" for n in (1, 4, 7)
    )
    assert parse("".join(f"0: {line}\n" for line in text.splitlines())).series == parse(text).series


@pytest.mark.parametrize("setting", ["    epoch: 100", "epoch = 100"])
def test_a_setting_called_epoch_is_not_where_the_run_begins(setting):
    text = lines("batch {n}/50 loss {loss}", [10, 20])
    assert parse(f"{setting}\n{text}").series == parse(text).series


def test_a_fraction_whose_total_moves_is_no_step():
    parsed = parse("".join(lines(f"iter {epoch}/{{n}} loss {{loss}}", range(10, 60, 10)) for epoch in (1, 2)))
    assert ([step for step, _ in parsed.series["loss"]], parsed.kinds) == (list(range(1, 11)), [])


@pytest.mark.parametrize("key", ["total", "ms", "wall_thickness", "t_max"])
def test_another_quantity_that_only_rises_is_no_clock(key):
    assert parse(lines("step {n} loss {loss}, {key} {n}.5", [1, 2, 3], key=key)).values(key) == [1.5, 2.5, 3.5]


def test_with_no_step_the_words_before_a_loss_do_not_part_its_curve():
    parsed = parse(lines("[news] loss {n}.5\n[books] loss {n}.25", [3, 2, 1]))
    assert (list(parsed.series), parsed.values("loss")) == (["loss"], [3.5, 3.25, 2.5, 2.25, 1.5, 1.25])


def test_a_lone_reward_before_the_first_step_is_no_report():
    assert parse("mean reward: 1.5\n" + lines("step {n} loss {loss}", [1, 2])).series.keys() == {"loss"}
