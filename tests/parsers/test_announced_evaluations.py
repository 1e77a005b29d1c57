"""A loss below a line such as "Testing..." is the evaluation's only if it does not move the run on."""

import pytest
from parsing import parse, tqdm


def batch(epoch, step, loss, more=""):
    return f"{f'epoch {epoch} ' if epoch else ''}batch {step} loss {loss}{more}\n"


EPOCH, STEPS = batch(1, 10, 2.5) + batch(1, 20, 2.25), batch(None, 10, 2.5) + batch(None, 20, 2.25)
TESTING = "Now testing it\n"
ONE_TO_AN_EPOCH = "Epoch 1\nloss: 2.5\n"
TRAINED = [2.5, 2.25]

CASES = {
    "the same step": (STEPS + TESTING + batch(None, 20, 3.5), TRAINED, [3.5]),
    "a loop": (
        EPOCH + TESTING + batch(1, 5, 3.5) + batch(1, 15, 3.25) + batch(2, 20, 2.125),
        [*TRAINED, 2.125],
        [3.25],
    ),
    "a loop within an epoch": (EPOCH + TESTING + batch(1, 5, 3.5) + batch(1, 30, 2.125), [*TRAINED, 2.125], [3.5]),
    "a loop, and then a relaunch": (EPOCH + TESTING + batch(1, 15, 3.5) + EPOCH, TRAINED * 2, [3.5]),
    "a loop, and then a summary": (EPOCH + TESTING + batch(1, 5, 3.5) + "epoch 1 step 9 loss 3.25\n", TRAINED, [3.5]),
    "past a summary": (EPOCH + "epoch 1 mean loss 2.375\n" + TESTING + batch(1, 5, 3.5), TRAINED, [3.5]),
    "below a bar": (ONE_TO_AN_EPOCH + tqdm(9, 9, "Validation") + "\nloss: 3.5\n", [2.5], [3.5]),
    "with an epoch of its own": (ONE_TO_AN_EPOCH + "Validation of epoch 1 is done\nloss: 3.5\n", [2.5], [3.5]),
    "training goes on": (EPOCH + TESTING + batch(1, 30, 2.125), [*TRAINED, 2.125], []),
    "the next epoch": (EPOCH + TESTING + batch(2, 10, 2.125), [*TRAINED, 2.125], []),
    "what may be the next epoch": (STEPS + TESTING + batch(None, 10, 2.125), [*TRAINED, 2.125], []),
    "no step and no epoch": ("loss: 2.5\n" + TESTING + "loss: 2.25\n", TRAINED, []),
    "a copy": (EPOCH + TESTING + batch(1, 20, 2.25), TRAINED, []),
    "several ranks": (batch(1, 10, 2.75) + EPOCH + TESTING + batch(1, 20, 2.125), [2.75, *TRAINED, 2.125], []),
    "before any training": (TESTING + EPOCH, TRAINED, []),
    "far below": (EPOCH + TESTING + "\n" * 4 + EPOCH, TRAINED * 2, []),
    "a line that names both": (STEPS + TESTING + batch(None, 20, 2.375, " val loss 3.5"), TRAINED, [3.5]),
    "a line about training too": (EPOCH + "Now training and testing it\n" + EPOCH, TRAINED * 2, []),
    "a sentence": (EPOCH + "We will test it as soon as there is time for us to\n" + EPOCH, TRAINED * 2, []),
}


@pytest.mark.parametrize("text, losses, val_losses", CASES.values(), ids=CASES)
def test_phases(text, losses, val_losses):
    parsed = parse(text)
    assert (parsed.values("loss"), parsed.values("val_loss")) == (losses, val_losses)
    assert parse(text, range(len(text.encode())), peek=True) == parsed


def test_once_it_is_known_an_evaluation_may_match_the_training_loss():
    text = "".join(f"epoch {e} loss {x}\n{TESTING}epoch {e} loss {v}\n" for e, x, v in [(1, 2.5, 3.5), (2, 2.25, 2.25)])
    assert parse(text).values("val_loss") == [3.5, 2.25]


def test_a_failure_on_the_line_of_an_evaluations_bar_is_not_lost():
    text = EPOCH + tqdm(3, 9, "Evaluating the dataset") + "torch.OutOfMemoryError: CUDA out of memory.\n"
    assert parse(text).kinds == ["oom"]
