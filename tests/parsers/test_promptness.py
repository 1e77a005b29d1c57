"""Points stay provisional only for as long as later lines could change them."""

import pytest
from loops import frames, lines, trainer
from parsing import Parsed, parse, tqdm
from spiketail.parsers import Parser
from spiketail.parsers.assemble import assembler

STEP = "step {n} loss {loss}"


def certain(text):
    """What is known of a log that is still being written."""
    return Parsed().add(Parser().feed(text.encode()))


LOGS = {
    "two reports with steps": (lines(STEP, [1, 2]), 2),
    "a rate beside the loss": (lines(STEP + " lr 0.001", [1, 2, 3]), 3),
    "a time that is plainly a clock": (lines(STEP + " time {n}.5", [10, 20, 30, 40]), 4),
    "steps below their losses": (lines("loss: {loss}\nstep {n}", range(1, 7)), 6),
    "steps above their losses": (lines("step {n}\nloss: {loss}", range(1, 7)), 6),
    "a lone loss before many other reports": ("loss: 2.55\n" + lines("iter {n} reward {loss}", range(300)), 1),
    "reports with no step": (lines("loss: {loss}", range(1, 9)), 8),
    "many dicts after a full bar": (frames([0, 7], 7) + "\n" + "".join(map(trainer, range(1, 301))), 300),
    "a trainer's line after its engine's": (
        lines("steps: {n} loss: {loss} iter time (s): 0.512 samples/sec: 62.500", range(1, 41))
        + lines("iter {n} loss {loss}", range(41, 46)),
        45,
    ),
    "a new stage after a finished one": (
        lines("step {n}/5 loss {loss}", range(1, 6)) + lines("iter {n} loss {loss}", range(1, 41)),
        45,
    ),
}


@pytest.mark.parametrize("text, points", LOGS.values(), ids=LOGS)
def test_losses_are_certain_before_the_log_ends(text, points):
    assert len(certain(text).values("loss")) == points


NO_FOOTERS = {
    "the loss has its own step": lines("step {n}0 loss {loss}\nEpoch {n}\naccuracy: 0.{n}5", range(1, 7)),
    "the counter is printed more often": "loss: 9.55\nstep 1\nstep 2\n" + lines("step {n}\nloss: {loss}", range(3, 50)),
    "the counter stands still": "loss: 9.55\n" + lines("Epoch 1\nloss: {loss}", range(1, 9)),
}


@pytest.mark.parametrize("text", NO_FOOTERS.values(), ids=NO_FOOTERS)
def test_the_last_value_waits_for_no_step_below_it_where_the_log_has_none_there(text):
    assert certain(text).series == parse(text).series != {}


def test_an_overflow_before_the_first_loss_is_told_at_once():
    text = "[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 65536, reducing to 32768\n"
    assert certain(text).kinds == ["overflow"]


def test_a_bar_that_stands_still_does_not_hold_back_its_loss_for_ever(monkeypatch):
    monkeypatch.setattr(assembler, "_LONGEST_WAIT", 20)
    text = "".join(tqdm(step, 9, postfix=f"loss={9 / step}") + "\n" for step in [1, 2, *[3] * 30])
    assert certain(text).series["loss"] == [(1, 9), (2, 4.5), (3, 3)]


def test_more_rows_than_may_wait_are_placed_only_once(monkeypatch):
    monkeypatch.setattr(assembler, "_LONGEST_WAIT", 20)
    parsed = certain(lines(STEP, range(1, 51)))
    assert ([step for step, _ in parsed.series["loss"]], parsed.events) == (list(range(1, 51)), [])
