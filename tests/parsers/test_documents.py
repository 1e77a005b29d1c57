"""Reports that take several lines, and documents that hold a list for each metric."""

import json

import pytest
from parsing import parse, tqdm
from spiketail.parsers import Parser
from spiketail.parsers.scan import joining

HISTORY = {"loss": [2.5, 2.25, 2.0, 1.75], "val_loss": [2.75, 2.5, 2.25, 2.0]}


def numbered(values):
    return list(enumerate(values, 1))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(HISTORY),
        json.dumps(HISTORY, indent=2) + "\n",
        "\ufeff" + json.dumps(HISTORY, separators=(",", ":")),
        str(HISTORY),
        json.dumps({"name": "réseau", "history": HISTORY}, ensure_ascii=False),
        json.dumps({"train": {"loss": HISTORY["loss"]}, "val": {"loss": HISTORY["val_loss"]}}),
    ],
)
def test_a_history(text):
    parsed = parse(text)
    assert (parsed.series["loss"], parsed.series["val_loss"]) == tuple(map(numbered, HISTORY.values()))
    assert parsed.facts.axis == "epoch"
    assert parse(text, range(len(text.encode())), peek=True) == parsed


def test_a_history_with_steps_of_its_own():
    parsed = parse(json.dumps({"step": [200, 400], "loss": [2.5, float("nan")]}, separators=(",", ":")))
    assert parsed.series == {"loss": [(200, 2.5), (400, "nan")]}


def test_lists_of_other_lengths():
    parsed = parse(json.dumps({"loss": [4.5, 3.5, 2.5, 1.5], "val_loss": [3.75, 1.75], "acc": [0.5], "sizes": []}))
    assert parsed.series == {"loss": numbered([4.5, 3.5, 2.5, 1.5]), "val_loss": [(2, 3.75), (4, 1.75)]}


def test_a_line_of_a_log_is_no_history():
    assert parse('{"step": 7, "loss": [2.5]}\n{"step": 8, "loss": [2.25]}\n').series == {"loss": [(7, 2.5), (8, 2.25)]}


def test_lists_with_no_loss_are_none_either():
    assert parse(json.dumps({"betas": [0.9, 0.95], "mean": [0.5, 0.25]})).series == {}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_box_is_read_alike_however_it_arrives(line_end):
    box = "-----\n| loss | {} |\n| mean reward | 5.5 |\n| steps | {} |\n-----\n".replace("\n", line_end)
    log = box.format(2.5, 10) + box.format(2.25, 20) + "Killed" + line_end
    parsed = parse(log)
    assert (parsed.series["loss"], parsed.lines["loss"]) == ([(10, 2.5), (20, 2.25)], [2, 7])
    assert [event.line for event in parsed.events] == [11]
    assert parse(log, range(len(log)), peek=True) == parsed


def test_a_box_that_ends_the_log_is_read():
    assert parse("| loss | 2.5 |\n| step | 10 |\n").series == {"loss": [(10, 2.5)]}


def test_a_box_with_a_reward_needs_no_step():
    assert parse("--\n| mean reward | 1.5 |\n| entropy | 0.5 |\n--\n" * 2).values("mean reward")[:1] == [1.5]


def test_a_box_of_settings_is_no_report():
    parsed = parse("| lr | 0.5 |\n| clip | 0.25 |\n--\nstep 1 loss 2.5 lr 0.125\n")
    assert parsed.series == {"loss": [(1, 2.5)], "lr": [(1, 0.125)]}


def test_lines_that_only_have_three_bars_are_no_box():
    assert parse("| step 1 | loss 2.5 |\n| step 2 | loss 2.25 |\n").series == {"loss": [(1, 2.5), (2, 2.25)]}


def test_an_endless_record_is_cut_at_the_same_lines_however_it_arrives(monkeypatch):
    monkeypatch.setattr(joining, "_MOST_LINES", 2)
    log = "".join(f' "loss": 2.{step}25,\n "step": {step},\n' for step in range(1, 5))
    assert parse(log).series["loss"] == [(1, 2.125), (2, 2.225), (3, 2.325), (4, 2.425)]
    assert parse(log, range(len(log))) == parse(log)


def test_only_lists_of_numbers_near_the_top_are_metrics():
    deep = {"a": {"b": {"c": {"acc": [0.5, 0.25]}}}}
    document = {"loss": [2.5, 2.25], "f1": ["0.5", "0.25"], "val_acc": [0.5, 0.25, 0.125], "step": [7], **deep}
    assert parse(json.dumps(document)).series == {"loss": numbered([2.5, 2.25]), "epoch": numbered([1, 2])}


def test_a_history_is_looked_for_only_where_a_file_opens():
    log = '{"seed": 1}\n' + json.dumps(HISTORY) + "\n"
    assert parse(log).series == parse(log, range(len(log))).series == {}


def test_a_history_in_a_later_line_of_a_log_is_no_array_of_entries():
    log = 'step 1 loss 2.5\n[{"step": 5,\n"x": 1}]\nstate: "log_history": [\nstep 2 loss 2.25\nstep 3 loss 2\n'
    assert parse(log, [16]).series == parse(log).series == {"loss": numbered([2.5, 2.25, 2])}


def test_a_setting_among_the_rows_of_a_dict_is_still_found():
    assert parse('{\n "seed": 1,\n "max_steps": 900,\n "x": 2\n}\nstep 1 loss 2.5\n').facts.total_steps == 900


def test_the_last_line_of_a_dict_is_not_held_back():
    parser = Parser()
    log = "".join(f"{{'loss': {loss},\n 'step': {step}}}\n" for step, loss in numbered([2.5, 2.25, 2, 1.5, 1.25]))
    assert sum(len(batch.series.get("loss", ())) for batch in parser.feed(log.encode())) == 5


def test_a_record_may_have_a_key_as_long_as_a_sentence():
    key = "the share of the answers that were judged right"
    parsed = parse(json.dumps({key: 0.5, "loss": 2.5}, indent=2) + "\n")
    assert (parsed.values(key), parsed.values("loss")) == ([0.5], [2.5])


def test_a_bar_with_values_of_its_own_does_not_end_a_table():
    parsed = parse("step loss acc\n" + tqdm(1, 2, "Eval", "loss=2.75") + "\n1 2.5 0.5\n2 2.25 0.75\n")
    assert parsed.series["loss"] == [(1, 2.5), (2, 2.25)]


@pytest.mark.parametrize(
    "later",
    ['[{"step": 9, "loss": 0.5},\n', 'state = {"log_history": [{"step": 9,\n'],
)
def test_only_the_first_line_can_open_a_list_of_records(later):
    first = "step 1 loss 2.5\n"
    parsed = parse(first + later + "step 20 loss 2.25\nKilled\n", [len(first)])
    assert (parsed.series["loss"][-1], parsed.lines["loss"][-1], parsed.kinds) == ((20, 2.25), 3, ["signal"])


def test_a_row_with_several_names_and_values_is_no_box():
    assert parse("| step | 1 | loss | 2.5 |\n| step | 2 | loss | 2.25 |\n").series == {"loss": [(1, 2.5), (2, 2.25)]}


def test_a_total_is_read_from_a_dict_with_a_key_to_a_line():
    settings = json.dumps({"max_steps": 500, "seed": 7, "loss": 2.5}, indent=2)
    assert parse(settings + "\nstep 1 loss 2.25\n").facts.total_steps == 500
