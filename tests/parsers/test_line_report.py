"""The kinds of line that `spiketail explain` lists."""

import pytest
from spiketail.parsers import line_report
from spiketail.parsers.line_report import Explainer


def test_a_kind_keeps_its_first_line_and_its_count_across_reads():
    explainer = Explainer()
    for step in range(1, 5):
        explainer.feed(f"step {step} loss {9 - step}.125\n".encode())
    [kind] = explainer.finish()
    assert (kind.line, kind.example, kind.count) == (1, "step 1 loss 8.125", 4)


def kinds(text, path=""):
    explainer = Explainer(path=path)
    explainer.feed(text.encode())
    return explainer.finish()


def meanings(text):
    return [kind.meaning for kind in kinds(text)]


@pytest.mark.parametrize(
    "line, meaning",
    [
        ("step 1 loss 2.5 acc 0.5", "step; series loss, acc"),
        ("step 1 train_loss 2.5", 'step; series loss (from "train_loss")'),
        ("step 1 Loss 2.5", "step; series loss"),
        ("step 1 loss 2.5 Elapsed 3.5 ms", "step; series loss, Elapsed"),
        ("step 1 loss 2.5 Total_Loss 3.5", "step; series loss, Total_Loss"),
        ("Step 100", "step"),
        ("Killed", "event signal"),
        (
            "{'loss': 2.5, 'learning_rate': 0.1, 'epoch': 0.5}",
            'epoch; series loss, lr (from "learning_rate"), epoch; rule from hf-trainer',
        ),
    ],
)
def test_what_a_line_gave(line, meaning):
    assert meanings(line + "\n") == [meaning]


def test_a_value_below_a_step_is_listed_with_its_series():
    assert meanings("step 1 loss 2.5\naccuracy: 0.5\n") == ["step; series loss", "series accuracy"]


def test_a_value_that_joined_no_series_is_listed_as_unread():
    assert meanings("2026-03-01 10:00:00 lr: 0.5\n3: accuracy: 0.5\n") == ["", ""]


@pytest.mark.parametrize("above", ["", "hello there\n"])
def test_only_the_names_of_a_table_are_its_header(above):
    listed = kinds(above + "step,loss\n1,2.5\nstep 2 loss 2.25\nshard 7 of the data is missing\n")
    expected = [("header of a table with 2 columns", 1), ("step; series loss", 2), ("", 1)]
    assert [(kind.meaning, kind.count) for kind in listed] == expected


def test_a_rule_is_not_named_for_a_line_that_gave_no_series():
    [meaning] = meanings(" iteration 5/ 9 | number of skipped iterations: 0 |\n")
    assert "rule" not in meaning


def test_lines_past_the_limit_on_kinds_are_left_out(monkeypatch):
    monkeypatch.setattr(line_report, "_MOST_KINDS", 1)
    assert meanings("step 1 loss 2.5\nKilled\n") == ["step; series loss"]


@pytest.mark.parametrize(
    "path, text",
    [("config.yaml", "loss: 2.5\n"), ("mlruns/1/" + "ab12" * 8 + "/metrics/loss", "1772359200000 2.5 10\n")],
)
def test_a_file_that_is_no_log_has_no_kinds_of_line(path, text):
    assert kinds(text, path) == []
