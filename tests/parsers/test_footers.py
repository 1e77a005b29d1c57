"""Loops that print their step below the values that it belongs to."""

import pytest
from loops import frames, lines, segments
from parsing import parse

TENS = [10, 20, 30]
FOOTED, SAVING = "loss: {loss}\nstep {n}", "Saving checkpoint to out/last.pt"
LOGS = {
    "a message between the two": lines(f"loss: {{loss}}\n{SAVING}\nstep {{n}}", TENS),
    "a bar before the run": frames([0, 7], 7, description="Tokenizing") + "\n" + lines(FOOTED, TENS),
    "a rate before the run": "step 0 lr 0.001\n" + lines(FOOTED, TENS),
}


@pytest.mark.parametrize("text", LOGS.values(), ids=LOGS)
def test_the_loss_takes_the_step_below_it(text):
    assert segments(text) == [TENS]


def test_an_evaluation_below_the_step_belongs_to_that_step():
    assert segments(lines(FOOTED + "\nval_loss: {loss}", TENS), "val_loss") == [TENS]


def test_a_checkpoint_below_the_step_belongs_to_that_step():
    text = lines(f"{FOOTED}\n{SAVING}", TENS)
    assert segments(text) == [TENS]
    assert [(event.kind, event.step) for event in parse(text).events] == [("checkpoint", step) for step in TENS]
