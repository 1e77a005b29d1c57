"""Restarts and new epochs, and what only looks like them."""

import pytest
from loops import flat, frames, lines, segments
from parsing import parse
from spiketail.parsers import Parser

STEP, BATCH, TENS = "step {n} loss {loss}", "batch {n}/30 loss {loss}", [10, 20, 30]
BANNER, LAUNCH = "Experiment runner for the toy model\n", "Training starts at step 1\n"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"


def in_epochs(counter, places):
    """A report at each epoch and count."""
    return "".join(f"epoch {e} {counter} {count} loss {2 + n / 1000}\n" for n, (e, count) in enumerate(places, 1))


def bar(steps):
    return frames(steps, 200, flat(2)) + "\n"


FORTY, BACK_AND_ON = list(range(1, 41)), [*range(1, 31), *range(41, 51)]
LEARNING = lines(STEP, [10], flat(9)) + OUT_OF_MEMORY + lines(STEP, [20, 30, 10, 20, 30], flat(1))
EPOCHS = {
    "steps reach their total and start again": (lines("step {n}/30 loss {loss}", TENS * 2, flat(2)), [TENS, TENS]),
    "an unnamed count starts again": (lines("[{n}/30] loss {loss}", TENS * 2, flat(2)), [[*TENS, 40, 50, 60]]),
    "one report to an epoch, and a relaunch": (
        in_epochs("batch", [(epoch, "30/30") for epoch in (1, 2, 3, 1, 2)]),
        [[30, 60, 90], [30, 60]],
    ),
    "steps that run on go back with a new limit": (
        in_epochs("step", [(1, "10/100"), (2, "20/100"), (3, "30/100"), (2, "20/200"), (3, "30/200")]),
        [TENS, [20, 30]],
    ),
    "the total gives the length where the reports shift": (
        in_epochs("batch", [(1, "10/32"), (1, "20/32"), (1, "30/32"), (2, "5/32"), (2, "15/32")]),
        [[*TENS, 37, 47]],
    ),
    "back to the first of uneven epochs": (
        in_epochs("batch", [(1, 10), (1, 30), (2, 10), (2, 20), (3, 10), (1, 10), (1, 30)]),
        [[10, 30, 40, 50, 60], [10, 30]],
    ),
    "a longer epoch after a summary": (
        lines(BATCH, TENS, flat(2)) + "Epoch 1 mean loss 2.5\n" + lines("batch {n}/60 loss {loss}", TENS, flat(2)),
        [[*TENS, 40, 50, 60]],
    ),
    "the total grows with each epoch": (
        in_epochs("step", [(1, "10/20"), (1, "20/20"), (2, "30/40"), (2, "40/40")]),
        [[*TENS, 40]],
    ),
    "an epoch opens at the step that closed the last": (
        in_epochs("step", [(1, 10), (1, 20), (2, 20), (2, 30)]),
        [[10, 20, 20, 30]],
    ),
    "an epoch ends well after a launch": (
        lines(BATCH, [10], flat(2)) + LAUNCH + lines(BATCH, [20, 30, *TENS], flat(2)),
        [[*TENS, 40, 50, 60]],
    ),
    "an epoch ends well after an error": (LEARNING, [[*TENS, 40, 50, 60]]),
}
RESTARTS = {
    "a bar is never a rank's block": (bar(FORTY) + bar(BACK_AND_ON), [FORTY, BACK_AND_ON]),
    "nor are lines of one rank": (lines("[rank0]: " + STEP, FORTY + BACK_AND_ON), [FORTY, BACK_AND_ON]),
    "nor is a step back to the middle": (lines(STEP, FORTY + BACK_AND_ON[20:]), [FORTY, BACK_AND_ON[20:]]),
    "a bar goes on after a resume": (
        bar([1, 2, 3, 4]) + "Resuming from checkpoint at step 4\n" + bar([5, 6]),
        [[1, 2, 3, 4], [5, 6]],
    ),
    "a stray frame after a launch message": (bar([1, 2, 3, 4]) + LAUNCH + bar([4, 3, 5, 6]), [[1, 2, 3, 4, 5, 6]]),
    "late lines after a launch message": (
        lines("0: " + STEP, [1, 2, 3, 4]) + LAUNCH + lines("1: " + STEP, [3]) + lines("0: " + STEP, [3, 5, 6]),
        [[1, 2, 3, 4, 5, 6]],
    ),
    "a copy of the first step after an error": (
        lines("epoch 1 " + STEP, [10]) + OUT_OF_MEMORY + lines("epoch 1 " + STEP, TENS),
        [TENS],
    ),
    "an error after the first loss under a header": (
        "Epoch 1\nloss: 2.55\n" + OUT_OF_MEMORY + "loss: 2.45\nloss: 2.35\n",
        [[1, 2, 3]],
    ),
    "an error within an epoch's reports": (
        lines("epoch 1 loss {loss}", [1, 2]) + OUT_OF_MEMORY + lines("epoch 1 loss {loss}", [3, 4]),
        [[1, 2, 3, 4]],
    ),
    "a slow rank's greeting after the first step": (
        BANNER + lines(STEP, [10]) + BANNER + lines(STEP, [20, 30]),
        [TENS],
    ),
    "and between two frames of the first step": (BANNER + bar([1]) + BANNER + bar([1, 2, 3]), [[1, 2, 3]]),
    "another counter takes over at a higher count": (
        lines(STEP, [1, 2, 3, 4]) + lines("iter {n} loss {loss}", TENS),
        [[1, 2, 3, 4], TENS],
    ),
}


@pytest.mark.parametrize("text, steps", EPOCHS.values(), ids=EPOCHS)
def test_epochs_are_laid_end_to_end(text, steps):
    assert segments(text) == steps


@pytest.mark.parametrize("text, steps", RESTARTS.values(), ids=RESTARTS)
def test_where_segments_begin(text, steps):
    assert segments(text) == steps


def test_going_back_over_uneven_epochs_gives_no_negative_step():
    places = [(1, 5), (1, 10), (2, 5), (2, 10), (3, 5), (3, 100), (4, 5), (2, 5), (2, 10)]
    first, second = segments(in_epochs("batch", places))
    assert (first[-1], len(second)) == (125, 2)
    assert 0 < second[0] <= 15


@pytest.mark.parametrize("epoch, is_new_stage", [(1, True), (2, False)])
def test_a_loop_of_another_length_is_a_new_stage_only_from_its_first_epoch(epoch, is_new_stage):
    places = [(e, f"{n}/30") for e in (1, 2, 3) for n in TENS] + [(epoch, f"{n}/60") for n in TENS]
    parser = Parser()
    last = (parser.feed(in_epochs("batch", places).encode()) + parser.finish())[-1]
    assert (last.segment, last.new_stage) == (1, is_new_stage)


COUNTING, ABSURD = lines(STEP, [1, 2, 3, 4]), lines("iter {n}0000000000000000000 loss {loss}", [1, 2, 3])


@pytest.mark.parametrize("text", [COUNTING + ABSURD, ABSURD + COUNTING], ids=["after it", "before it"])
def test_a_restart_with_no_usable_step_on_one_side_names_none(text):
    assert [(event.kind, event.text) for event in parse(text).events] == [("restart", "the run started again")]
