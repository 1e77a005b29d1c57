"""Values that are not there: empty cells, placeholders, and losses that could not be read."""

import pytest
from parsing import parse
from spiketail.parsers import Parser, load_format, unread_lines
from spiketail.parsers.signatures import read_toml


def blanks(log):
    parser, found = Parser(), {}
    for batch in parser.feed(log.encode()) + parser.finish():
        for name, points in batch.blanks.items():
            found.setdefault(name, []).extend(points.steps.tolist())
    return found


def table(*rows):
    return "step,loss,val_loss\n" + "".join(f"{row}\n" for row in rows)


@pytest.mark.parametrize(
    "log, expected",
    [
        ("step,loss\n1,2.5\n2,2.25\n3,\n4,N/A\n", {"loss": [3, 4]}),
        ("step,mean_reward,lr\n1,2.5,\n2,2.25,0.1\n3,,0.1\n", {"mean_reward": [3]}),
        ('{"step": 1, "loss": 2.5}\n{"step": 2, "loss": 2.25}\n{"step": 3, "loss": null}\n', {"loss": [3]}),
        ("step 1 train_loss=2.5\nstep 2 train_loss=2.25\nstep 3 train_loss=None\n", {"loss": [3]}),
        (table("1,2.5,", "2,2.25,", "2,,2.75"), {}),  # each phase has rows of its own
        ("step 1 loss=2.5\nstep 2 loss=2.25\nloss: None\n", {}),
        ("step 1 loss=2.5\nstep 2 loss=2.25\nstep 3 loss None\n", {}),
    ],
)
def test_empty_cells_of_a_loss_or_a_reward(log, expected):
    assert blanks(log) == expected


@pytest.mark.parametrize(
    "fields, nonfinite, missing",
    [
        ("lm loss: 2.0E+00 | grad norm: 1.500 |", [], {}),
        ("", [("loss", 3)], {"loss": [3]}),
        ("grad norm: nan |", [("loss", 3)], {"loss": [3]}),
        ("grad norm: 1.500 |", [], {"loss": [3]}),  # the loss was negative
        ("load_balancing_loss: 1.0E+00 |", [], {"loss": [3]}),
    ],
)
def test_a_loss_that_megatron_leaves_out(fields, nonfinite, missing):
    line = " iteration {}/ 9 | consumed samples: 64 | {} number of skipped iterations: 0 |\n"
    log = line.format(1, "lm loss: 2.5E+00 |") + line.format(2, "lm loss: 2.2E+00 |") + line.format(3, fields)
    assert (parse(log).nonfinite, blanks(log)) == (nonfinite, missing)


@pytest.mark.parametrize(
    "log, losses, val_losses",
    [
        (table("1,3,nan", "2,2,nan", "3,1,2.5", "4,1,nan"), [3, 2, 1, 1], [2.5]),
        (table("0,3,3.5", "1,2,nan", "2,1,nan"), [3, 2, 1], [3.5]),
        (table("1,3,3.5", "2,2,2.5", "3,1,nan", "4,1,nan"), [3, 2, 1, 1], [3.5, 2.5, "nan", "nan"]),
        (table("0,nan,3.5", "1,2,2.5", "2,1,1.5"), [2, 1], [3.5, 2.5, 1.5]),
        (table("1,nan,3.5", "2,nan,2.5"), ["nan", "nan"], [3.5, 2.5]),
        (table("1,3,nan", "2,2,nan", "2,nan,2.5", "3,1,nan"), [3, 2, 1], [2.5]),
        (table("1,3,nan", "2,2,nan", "3,nan,nan"), [3, 2, "nan"], ["nan"]),
        ("step 1 loss 3 val_loss inf\nstep 2 loss 2 val_loss 2.5\n", [3, 2], [2.5]),
        ("step 0 loss nan val_loss 3.5\nstep 1 loss 2 val_loss 2.5\n", ["nan", 2], [3.5, 2.5]),
        ("Epoch 1 loss 3 val_loss nan\nEpoch 2 loss 2 val_loss nan\n", [3, 2], ["nan", "nan"]),
        ("2/4 - 0s - loss: 3.0 - val_loss: 2.5\n4/4 - 0s - loss: 2.0 - val_loss: nan\n", [3, 2], [2.5, "nan"]),
        ("epoch,loss,val_loss\n1,3,nan\n2,2,2.5\n", [3, 2], [2.5]),
    ],
)
def test_nan_as_a_placeholder(log, losses, val_losses):
    parsed = parse(log)
    assert (parsed.values("loss"), parsed.values("val_loss")) == (losses, val_losses)
    assert parse(log, range(len(log)), peek=True) == parsed


def lines(template, count=6):
    return "Starting the run\n" + "".join(template.format(s=s, x=f"{9 - s}.125") + "\n" for s in range(1, count + 1))


@pytest.mark.parametrize(
    "template", ["{s} {x}", "[0] {s} {x} 0.25", "{x}", "{s},{x},0.5", "Epoch {s}: {x}", "the loss came down to {x}"]
)
def test_unread_losses_are_named_with_a_rule_that_reads_them(template):
    unread = parse(lines(template)).facts.unread
    assert (unread.line, unread.text) == (2, template.format(s=1, x="8.125"))
    mended = parse(lines(template), formats=[load_format("mine", read_toml(unread.rule)["formats"]["mine"])])
    assert mended.series["loss"] == [(step, 9.125 - step) for step in range(1, 7)]
    assert mended.facts.unread is None


@pytest.mark.parametrize(
    "log",
    [
        lines("{s} {x}", count=4),
        lines("{s} 0.5"),
        lines("[{x} 0.25 0.5]"),
        lines("Epoch {s}: {x} s"),
        lines("{s} {x}") + "step 1 loss 2.5\n",
        "step 1 reward 2.5\n" + lines("{s} {x}"),
    ],
)
def test_other_numbers_are_not(log):
    assert parse(log).facts.unread is None


def test_names_in_another_encoding_are_unread_too():
    log = lines("step {s} | 误差值：{x}").encode("gbk")
    rule = parse(log).facts.unread.rule
    mended = parse(log, formats=[load_format("mine", read_toml(rule)["formats"]["mine"])])
    assert mended.series["loss"] == [(step, 9.125 - step) for step in range(1, 7)]


def test_a_validation_loss_does_not_make_up_for_them():
    assert parse(lines("{s} {x}\nval loss {x}")).facts.unread.line == 2


def test_another_metric_does_not_either():
    assert parse(lines("{s} {x}\nstep {s} acc 0.5")).facts.unread.line == 2


def test_a_recap_of_the_best_is_no_unread_loss():
    assert parse(lines("step {s} CE={x} pole=0.5\n-> Saved best (loss: {x})")).facts.unread is None


def test_the_step_of_an_unread_line_still_counts():
    assert parse(lines("Step {s}00: {x}\nloss {x}")).series["loss"][:2] == [(100, 8.125), (200, 7.125)]


@pytest.mark.parametrize(
    "log, missing, step",
    [
        ("step,loss\n1,2.5\n2,2.25\n3,\n4,\n", [3, 4], 4),
        ("epoch,loss\n1,2.5\n2,2.25\n3,\n4,\n", [3, 4], 4),
        ("epoch,loss,acc\n1,2.5,0.5\n2,2.25,0.6\n3,,0.1\n4,,\n", [3, 4], 4),
        ("epoch,loss\n1,2.5\n1,2.25\n2,2.125\n2,\n2,\n", [4, 5], 5),
        ("epoch,loss,lr\n1,2.5,\n1,,0.1\n2,2.25,\n2,,0.1\n", [1, 2], 2),  # the rate has rows of its own
    ],
)
def test_the_run_moves_on_with_a_report_whose_loss_is_empty(log, missing, step):
    assert (blanks(log).get("loss"), parse(log).facts.step) == (missing, step)


def test_a_secret_in_an_unread_line_is_masked():
    unread = parse(lines("the loss came down to {x} password=opensesame")).facts.unread
    assert unread.text == "the loss came down to 8.125 password=***"


@pytest.mark.parametrize(
    "log, measured",
    [
        ("step 1 loss 2.5 val_loss nan\n", []),
        ("step 1 acc 0.5 val_loss nan\n", ["val_loss"]),
        ("step 0 loss nan val_loss 2.5\n", ["loss"]),
        ("step,loss,grad_norm\n0,2.5,nan\n", ["grad_norm"]),
    ],
)
def test_only_a_nan_beside_a_loss_of_the_other_phase_may_be_a_placeholder(log, measured):
    parsed = parse(log)
    assert [name for name in parsed.series if "nan" in parsed.values(name)] == measured


def test_only_so_many_kinds_of_unread_line_are_counted(monkeypatch):
    log = "Step 1: 8.125\n" + lines("{s} {x}")
    assert parse(log).facts.unread.line == 3
    monkeypatch.setattr(unread_lines, "_MOST_KINDS", 1)
    assert parse(log).facts.unread is None
