"""Where a value with no step of its own gets one: from a bar, from a header, or by being counted."""

import pytest
from loops import frames, lines, segments, trainer
from parsing import Parsed, parse, tqdm
from spiketail.parsers import Parser

WIPE = "\r" + " " * 20 + "\r"
LOSS, BY_EPOCH, STEP = "loss: {loss}", "epoch {n} loss {loss}", "step {n} loss {loss}"
TENS, FINISHED = [10, 20, 30], "Training finished\n"


def dicts(steps):
    return "".join(map(trainer, steps))


def under_bar(steps, total):
    return "".join(tqdm(step, total) + "\n" + trainer(step) + tqdm(step, total) + "\n" for step in steps)


def below_bar_of_epochs(epochs, total):
    return "".join(tqdm(n, total) + "\n" + lines(BY_EPOCH, [n]) + tqdm(n, total) + "\n" for n in epochs)


LOGS = {
    "a bar with a rate in it": (
        "".join(f"\n{lines(LOSS, [n])}".join([tqdm(n, 90, postfix="lr=0.001")] * 2) for n in TENS),
        [TENS],
    ),
    "a bar with no total": ("".join(f"\n{trainer(n)}".join([f"\r{n}it [00:10, 2.00it/s]"] * 2) for n in TENS), [TENS]),
    "headers whose total is raised": (
        lines("step {n}/30\n" + LOSS, TENS) + lines("step {n}/60\n" + LOSS, [40, 50]),
        [[*TENS, 40, 50]],
    ),
    "a bar that has ended": (frames([0, 50], 50) + "\n" + lines(LOSS, [1, 2]), [[1, 2]]),
    "an unfinished bar above an epoch's summary": (frames([0, 8], 9) + "\n" + lines(BY_EPOCH, [1]), [[1]]),
    "a cleared bar above an epoch's summary": (
        frames([0, 8], 9) + WIPE + frames([8, 9], 9) + "\n" + lines(BY_EPOCH, [1, 2]),
        [[1, 2]],
    ),
    "a header above epochs": ("step 500\n" + lines(BY_EPOCH, [1, 2]), [[1, 2]]),
    "a header that never comes again": ("step 300\n" + lines(LOSS, [1, 2, 3]), [[1, 2, 3]]),
    "a finished header above dicts": ("step 30/30\n" + dicts([*TENS, 40]), [[1, 2, 3, 4]]),
    "a header far above dicts": ("step 300\n" + "\n" * 70 + dicts([10, 20]), [[1, 2]]),
    "a scheduler's lines between epochs": (lines("step {n}00 lr 0.001\n" + BY_EPOCH, [1, 2, 3]), [[1, 2, 3]]),
    "dicts whose first epochs are rounded alike": (
        "".join(f"{{'loss': {9 / n:.4f}, 'epoch': {round(n * 0.007, 2)}}}\n" for n in [1, 2, 3, 4, 5]),
        [[1, 2, 3, 4, 5]],
    ),
    "a finished run is extended under a longer bar": (
        under_bar(TENS, 30) + FINISHED + under_bar([40, 50, 60], 60),
        [[*TENS, 40, 50, 60]],
    ),
    "a second run has no bar": (under_bar(TENS, 30) + FINISHED + dicts(TENS), [TENS, [1, 2, 3]]),
    "a bar of epochs that moves before each summary": (below_bar_of_epochs([1, 2, 3, 4], 4), [[1, 2, 3, 4]]),
    "epochs go on with no bar": (
        below_bar_of_epochs([1, 2, 3], 3) + FINISHED + lines(BY_EPOCH, [4, 5, 6]),
        [[1, 2, 3, 4, 5, 6]],
    ),
    "a burst at a shorter interval than the reports before it": (
        under_bar([100, 200], 900) + tqdm(290, 900) + "\n" + dicts([230, 260, 290]) + tqdm(290, 900),
        [[100, 200, 230, 260, 290]],
    ),
    "a burst whose first epoch is rounded up to twice its value": (
        frames([0, 260], 1990)
        + "\n"
        + "".join(f"{{'loss': {9 / n:.4f}, 'epoch': {round(n / 1990, 2)}}}\n" for n in range(10, 261, 10))
        + tqdm(260, 1990),
        [list(range(10, 261, 10))],
    ),
}


@pytest.mark.parametrize("text, steps", LOGS.values(), ids=LOGS)
def test_the_steps_of_a_loss_that_prints_none(text, steps):
    assert segments(text) == steps


def test_a_run_with_no_bar_between_two_that_have_one_is_a_segment_of_its_own():
    first, second, third = segments(under_bar(TENS, 90) + dicts([5, 15, 25]) + under_bar(TENS, 90))
    assert (first, len(second), third) == (TENS, 3, TENS)


EVALUATIONS = {
    "beside an epoch": (lines("epoch 1 " + STEP, TENS) + "epoch 1 step 35 val_loss 2.5\n", 35),
    "in the plural": (lines(STEP, TENS) + "steps 35 val_loss 2.5\n", 35),
    "where training counts batches": (lines("batch {n} loss {loss}", TENS) + "step 2 val_loss 2.5\n", 30),
}


@pytest.mark.parametrize("text, step", EVALUATIONS.values(), ids=EVALUATIONS)
def test_an_evaluations_step_is_believed_if_it_counts_what_training_does(text, step):
    assert segments(text, "val_loss") == [[step]]


def with_bar_elsewhere(text):
    """The bar in the other file was cleared at every tenth step."""
    parser = Parser(report_steps=(10, 10))
    return Parsed().add(parser.feed(text.encode()) + parser.finish())


def test_a_bar_in_another_file_changes_nothing_in_a_log_with_steps():
    text = lines("Epoch {n} batch 7/14 loss {loss}\nEpoch {n} batch 14/14 loss 1.{n}5\nval_loss: 2.{n}5", [1, 2])
    parsed = with_bar_elsewhere(text)
    assert (parsed.facts.axis, parsed.series["val_loss"]) == ("batch", [(14, 2.15), (28, 2.25)])


@pytest.mark.parametrize(
    "read, text, step",
    [(parse, lines(STEP, TENS), 35), (with_bar_elsewhere, dicts(TENS), 35), (parse, dicts(TENS), 3)],
    ids=["printed steps", "steps from another file", "counted reports"],
)
def test_a_checkpoint_keeps_the_step_that_it_names_unless_reports_are_counted(read, text, step):
    events = read(text + "Saving model checkpoint to out/checkpoint-35\n").events
    assert [(event.kind, event.step) for event in events] == [("checkpoint", step)]
