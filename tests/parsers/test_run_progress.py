"""How far the run has come, and what it is counted in."""

import pytest
from loops import flat, frames, lines, segments
from parsing import parse


def epochs(*passes, total=30):
    """The first of a run's two epochs, or both."""
    template = "Epoch {epoch}/2 batch {n}/{total} loss {loss}"
    return "".join(lines(template, batches, epoch=epoch, total=total) for epoch, batches in enumerate(passes, 1))


OF_100 = "step {n}/100 loss {loss}"
SHARES = {
    "counted from 0, the last report is a stride short": (epochs([0, 10, 20], [0, 10, 20]), 1),
    "the first epoch may yet reach its total": (epochs([0, 10, 20]), 1 / 3),
    "the epoch before reached its total": (epochs([0, 10, 20, 30], [0, 10, 20]), 5 / 6),
    "counted from 1, a report is still to come": (epochs([10, 20], [10, 20]), 5 / 6),
    "the reports stop far from the total": (epochs([0, 10], [0, 10], total=100), 0.55),
    "early in a count from 0": (lines(OF_100, [0, 10, 20]), 0.2),
    "one step short in a count from 1": (lines(OF_100, [97, 98, 99]), 0.99),
    "an evaluation within the last epoch of counted reports": (
        lines("Epoch {n}/2\nloss: {loss}\nloss: 1.{n}5\nloss: 0.{n}5", [1, 2]) + "Epoch 2/2 val_loss 2.5\n",
        0.5,
    ),
}


@pytest.mark.parametrize("text, share", SHARES.values(), ids=SHARES)
def test_the_share_that_is_done(text, share):
    assert parse(text).facts.progress == pytest.approx(share)


def test_the_number_of_epochs_may_come_from_a_setting():
    facts = parse("num_epochs: 4\n" + lines("epoch {n} loss {loss}", [1, 2])).facts
    assert (facts.total_epochs, facts.progress) == (4, 0.5)


def test_a_printed_number_of_epochs_stands_when_the_run_goes_past_it():
    assert parse(lines("Epoch {n}/3 loss {loss}", [1, 2, 3]) + "Epoch 4 loss 1.25\n").facts.total_epochs == 3


def test_steps_that_run_on_across_epochs_are_no_batches():
    assert parse(lines("epoch {n} step {n}0 loss {loss}", [1, 2, 3])).facts.axis == "step"


def test_a_bar_that_outruns_its_total_keeps_it():
    text = frames([10, 20, 30], 30, flat(2)) + "\n" + lines("{n}it [00:10, 2.00it/s, loss={loss}]", [31, 32])
    assert (segments(text), parse(text).facts.total_steps) == ([[10, 20, 30, 31, 32]], 30)
