"""What opens a new segment, and what only looks as if it should."""

import pytest
from loops import flat, frames, lines, segments, trainer
from parsing import parse, tqdm

STEP, EPOCH = "step {n} loss {loss}", "epoch {n} loss {loss}"
BANNER = "Experiment runner for the toy model\n"
RESUME, LOADED, LAUNCH, CRASH = "Resuming from a.pt\n", "Loaded checkpoint a.pt\n", "Start training\n", "Killed\n"
TRACEBACK = "Traceback (most recent call last):\nValueError: no luck\n"


def steps(*numbers, template=STEP):
    """Each line has a loss of its own, so that none is a copy."""
    return "".join(lines(template, [n], flat(2 + index / 100)) for index, n in enumerate(numbers))


def labelled(rank, second, *numbers):
    stamp = "" if second is None else f"2026-03-01 10:{second // 60:02}:{second % 60:02} INFO "
    return steps(*numbers, template=f"[rank{rank}]: {stamp}{STEP}")


GOING_BACK = {
    "to the first step": (steps(1, 2, 1, 2, 1), [[1, 2], [1, 2], [1]]),
    "to the first step, by a trailing writer": (steps(1, 2, 2, 1, 3), [[1, 2, 2, 3]]),
    "to the first step, in other words": (steps(1, 2, 3) + "step 1 loss 2.5 acc 0.5\n" + steps(4), [[1, 2, 3, 4]]),
    "by one, and on from there": (steps(1, 2, 3, 2, 3, 4), [[1, 2, 3], [2, 3, 4]]),
    "for one line": (steps(1, 2, 3, 2, 4), [[1, 2, 3, 4]]),
    "for the last line": (steps(1, 2, 3, 2), [[1, 2, 3]]),
    "for two lines, among several writers": (steps(1, 2, 5, 5, 3, 4, 5, 6), [[1, 2, 5, 5, 5, 6]]),
    "for three lines, among several writers": (steps(1, 6, 6, 2, 3, 4, 7), [[1, 6, 6], [2, 3, 4, 7]]),
    "for the last two lines, among several writers": (steps(1, 6, 6, 2, 3), [[1, 6, 6], [2, 3]]),
    "with another total": (
        steps(5, 6, template="step {n}/6 loss {loss}") + steps(4, 8, template="step {n}/30 loss {loss}"),
        [[5, 6], [4, 8]],
    ),
    "epochs with several reports each": (steps(1, 2, 2, 3, 3, 2, 2, 3, template=EPOCH), [[1, 2, 3, 4, 5], [2, 3, 4]]),
    "a first epoch with several reports": (steps(1, 1, 1, 2, 2, 1, template=EPOCH), [[1, 2, 3, 4, 5], [1]]),
    "epochs named above the loss": (lines("Epoch {n}\nLoss: {loss}", [0, 1, 2] * 2), [[0, 1, 2]] * 2),
    "an old epoch named between losses": (
        lines("Epoch {n}\nLoss: {loss}", [1, 2, 3]) + "at epoch 2\nLoss: 1.55\nEpoch 4\nLoss: 1.45\n",
        [[1, 2, 3, 4, 5]],
    ),
}
FALSE_STARTS = {
    "the first step again": (steps(0, 0, 0, 1, 2), [[0], [0], [0, 1, 2]]),
    "the first epoch again": (steps(0, 0, 1, 2, template=EPOCH), [[0], [0, 1, 2]]),
    "every step twice": (steps(0, 0, 1, 1), [[0, 0, 1, 1]]),
    "a copy of the first step": (lines(STEP, [0, 0, 1, 2]), [[0, 1, 2]]),
    "the first step in other words": (steps(0) + "step 0 loss 2.5 acc 0.5\n" + steps(1, 2), [[0, 1, 2]]),
    "the first step from another rank": (
        labelled(0, None, 0) + "[rank1]: step 0 loss 2.5\n" + labelled(0, None, 1, 2),
        [[0, 1, 2]],
    ),
    "a bar's first step redrawn": (frames([1], 9, flat(2)) + frames([1, 2, 3], 9, flat(3)), [[1, 2, 3]]),
    "a fractional epoch that has not moved": (
        lines("{{'loss': {loss}, 'epoch': 0.0}}", [1, 2]) + trainer(1) + trainer(2),
        [[1, 2, 3, 4]],
    ),
    "a fractional epoch that has not moved, under a whole one": (
        "Epoch 1\n" + lines("{{'loss': {loss}, 'epoch': 0.0}}", [1, 2]) + trainer(1) + trainer(2),
        [[1, 2, 3, 4]],
    ),
    "no counter at all": (lines("loss {loss}", [1, 2, 3]), [[1, 2, 3]]),
}
EVENTS = {
    "the same step after a traceback": (steps(1, 2) + TRACEBACK + steps(2), [[1, 2], [2]]),
    "the next step after a traceback": (steps(1, 2) + TRACEBACK + steps(3), [[1, 2, 3]]),
    "a second writer's step after a traceback": (steps(1, 1, 2) + TRACEBACK + steps(2), [[1, 1, 2, 2]]),
    "launches of one epoch": (
        f"Epoch 0\nLoss: 2.51\n{TRACEBACK}Epoch 0\nLoss: 2.52\nTraining complete\nEpoch 0\nLoss: 2.53\n",
        [[0], [0], [0]],
    ),
    "a resume that goes on": (steps(1, 2, 3) + RESUME + LOADED + LAUNCH + steps(4, 5), [[1, 2, 3], [4, 5]]),
    "a resume that goes back": (steps(1, 2, 3) + RESUME + steps(2, 4), [[1, 2, 3], [2, 4]]),
    "a slow rank's word of the same resume": (steps(1, 2) + RESUME + steps(3, 4), [[1, 2, 3, 4]]),
    "word of the step that the segment began at": (
        steps(11, 12, 13) + "Resuming from checkpoint-10\n" + steps(14),
        [[11, 12, 13, 14]],
    ),
    "word of a later step": (steps(11, 12, 13) + "Resuming from checkpoint-13\n" + steps(14), [[11, 12, 13], [14]]),
    "a checkpoint loaded within the run": (steps(1, 2, 3) + LOADED + steps(4), [[1, 2, 3, 4]]),
    "a checkpoint loaded after a crash": (steps(1, 2, 3) + CRASH + LOADED + steps(4), [[1, 2, 3], [4]]),
    "a test after the fit": (steps(1, 2, 3) + "Training finished\n" + LOADED + "Test loss: 0.55\n", [[1, 2, 3]]),
    "a launch after a crash": (steps(1, 2, 3) + CRASH + LAUNCH + steps(4), [[1, 2, 3], [4]]),
    "a slow rank's launch after an error": (steps(1) + CRASH + LAUNCH + steps(2), [[1, 2]]),
    "a save, and one late line": (steps(1, 2, 3) + "Saved checkpoint to a.pt\n" + steps(2, 4), [[1, 2, 3, 4]]),
    "a launch line in each epoch": (steps(1, 2, 3) + LAUNCH + steps(4), [[1, 2, 3, 4]]),
    "buffered steps after a crash": (steps(1, 2, 3) + CRASH + steps(4), [[1, 2, 3, 4]]),
    "a bar redrawn after a launch line": (
        frames([1, 2], 9, flat(2)) + "\n" + LAUNCH + frames([2, 3], 9, flat(2)),
        [[1, 2, 3]],
    ),
    "another rank's launch line": (labelled(0, None, 1, 2, 3) + LAUNCH + labelled(1, None, 1, 2, 3, 4), [[1, 2, 3, 4]]),
    "a resume under another label": (
        labelled(7, None, 1, 2, 3) + RESUME + labelled(3, None, 2, 3),
        [[1, 2, 3], [2, 3]],
    ),
}
OPENINGS = {
    "the banner, and the loss jumps": ((BANNER + lines("loss {loss}", range(6))) * 2, [[1, 2, 3, 4, 5, 6]] * 2),
    "the banner, and the loss goes on": (
        BANNER + lines("loss {loss}", range(3)) + BANNER + lines("loss {loss}", range(3, 5)),
        [[1, 2, 3, 4, 5]],
    ),
    "a jump with no banner": (BANNER + lines("loss {loss}", [1, 2, 3, 4, 0]), [[1, 2, 3, 4, 5]]),
    "a banner before every report": (lines(BANNER + "loss {loss}", [1, 2, 3, 4, 0]), [[1, 2, 3, 4, 5]]),
    "the banner, and the only step again": ((BANNER + steps(0)) * 3, [[0]] * 3),
    "the banner, and a later step again": (BANNER + steps(0, 1) + BANNER + lines(STEP, [1], flat(2.01)), [[0, 1]]),
    "another rank's banner": (BANNER + labelled(0, None, 0) + BANNER + labelled(1, None, 0, 1), [[0, 1]]),
    "a fold whose step runs on": (
        "".join(f"Fold {f}\n" + lines(STEP, range(4 * f, 4 * f + 4), lambda n: 9 / (1 + n % 4)) for f in (0, 1)),
        [[0, 1, 2, 3], [4, 5, 6, 7]],
    ),
    "the epoch and the loss go back, and the step runs on": (
        "".join(f"epoch {n % 4} global_step {n} loss {9 / (1 + n % 4):.3f}\n" for n in range(8)),
        [[0, 1, 2, 3], [4, 5, 6, 7]],
    ),
    "only the epoch goes back": (
        "".join(f"epoch {n % 4} global_step {n} loss {9 / (1 + n):.3f}\n" for n in range(8)),
        [list(range(8))],
    ),
}
KERAS = "Epoch {n}/6\n50/50 [======] - 1s 2ms/step - loss: {loss}"
BARS = {
    "a second fit from the same epoch": (steps(1, 2, 2, 3, template=KERAS), [[50, 100], [100, 150]]),
    "a full bar drawn twice": (steps(1, 2, template=KERAS) + "50/50 [======] - 1s 2ms/step - loss: 1.5\n", [[50, 100]]),
    "a header within a bar": (
        "Epoch 1\n" + frames([1, 2], 9, flat(2)) + "\nEpoch 1\n" + frames([2, 3], 9, flat(2)),
        [[1, 2, 3]],
    ),
    "each rank's header and last batch": (lines("Epoch {n}\nbatch 5/5 loss {loss}", [1, 2, 2]), [[5, 10]]),
    "a run whose bar has another length": (
        "".join(tqdm(0, total) + "".join(tqdm(s, total) + trainer(s) for s in (10, 20, 30)) for total in (90, 50)),
        [[10, 20, 30]] * 2,
    ),
}
RANKS = {
    "a block with older timestamps": (labelled(0, 30, 1, 2, 3) + labelled(0, 20, 1, 2, 3, 4), [[1, 2, 3, 4]]),
    "the same with newer ones": (labelled(0, 30, 1, 2, 3) + labelled(0, 40, 1, 2), [[1, 2, 3], [1, 2]]),
    "the same with equal ones": (labelled(0, 30, 1, 2, 3) + labelled(0, 30, 1, 2), [[1, 2, 3], [1, 2]]),
    "a relaunch earlier on another day": (labelled(0, 3000, 1, 2, 3) + labelled(0, 20, 1, 2), [[1, 2, 3], [1, 2]]),
    "old lines after a crash": (labelled(0, 30, 1, 2, 3) + CRASH + labelled(0, 20, 1, 2), [[1, 2, 3]]),
    "old lines after the restart": (
        labelled(0, 30, 1, 2, 8) + labelled(0, 90, 1, 2) + labelled(1, 31, 8) + labelled(0, 95, 3),
        [[1, 2, 8], [1, 2, 3]],
    ),
    "the leader stays back among others": (
        labelled(0, None, 1, 9) + "".join(labelled(r, None, n) for n in (4, 5, 6) for r in (0, 1)),
        [[1, 9], [4, 5, 6]],
    ),
}
OF_TWENTY, UNBOUNDED = "step {n}/20 loss {loss}", "iter {n} total_loss {loss}"
KERAS = "Epoch {n}/20\n30/30 - 1s - 20ms/step - loss: {loss}"
BY_HAND = "Epoch {n}/9 | Train Loss={loss}"
TRAINER = "".join(map(trainer, [10, 20, 30, 40]))
STAGES = {
    "Trainer, then a loop over epochs": (TRAINER + lines(BY_HAND, [1, 2, 3]), [[1, 2, 3, 4], [1, 2, 3]]),
    "Trainer, then what may be a test": (TRAINER + steps(1, 2, 3), [[1, 2, 3, 4]]),
    "Trainer, a launch, and a plain loop": (TRAINER + LAUNCH + steps(1, 2, 3), [[1, 2, 3, 4], [1, 2, 3]]),
    "Trainer, then a term": (TRAINER + lines("Epoch {n} mse_loss {loss}", [1, 2, 3]), [[1, 2, 3, 4], [1, 2, 3]]),
    "a plain loop, then Trainer": (lines(BY_HAND, [7, 8, 9]) + TRAINER, [[7, 8, 9], [1, 2, 3, 4]]),
    "a loop with no total, a launch, and Trainer": (steps(1, 2, 3) + LAUNCH + TRAINER, [[1, 2, 3], [1, 2, 3, 4]]),
    "a loop with no total, and a burst from Trainer": (steps(1, 2, 3) + TRAINER, [[1, 2, 3, 4, 5, 6, 7]]),
    "Trainer, a launch, and bare losses": (TRAINER + LAUNCH + lines("loss: {loss}", [1, 2, 3]), [[1, 2, 3, 4]]),
    "another line after a closing message": (
        lines(OF_TWENTY, [5, 10]) + "Training complete!\n" + lines(UNBOUNDED, [1, 2, 3]),
        [[5, 10], [1, 2, 3]],
    ),
    "a Keras model, then another": (
        lines(KERAS, range(1, 21)) + lines(BY_HAND, [1, 2, 3]),
        [list(range(1, 21)), [1, 2, 3]],
    ),
    "a Keras model that stops early, then another": (
        lines(KERAS, [1, 2, 3]) + lines(BY_HAND, [1, 2, 3]),
        [[30, 60, 90], [1, 2, 3]],
    ),
    "another model, then a Keras one": (
        lines(BY_HAND, [1, 2, 3]) + lines(KERAS, [1, 2, 3]),
        [[1, 2, 3], [30, 60, 90]],
    ),
    "two epochs while steps are left": (lines(OF_TWENTY, [5, 10]) + steps(1, 1, 2, 2, template=BY_HAND), [[5, 10]]),
    "a second stage with another line": (
        lines(OF_TWENTY, [10, 20]) + lines(UNBOUNDED, [1, 2, 3]),
        [[10, 20], [1, 2, 3]],
    ),
    "too few such lines": (lines(OF_TWENTY, [10, 20]) + lines(UNBOUNDED, [1, 2]), [[10, 20]]),
    "such lines while steps are left": (lines(OF_TWENTY, [5, 10]) + lines(UNBOUNDED, range(40)), [[5, 10]]),
    "such lines after a launch": (
        lines(OF_TWENTY, [5, 10]) + LAUNCH + lines(UNBOUNDED, [1, 2, 3]),
        [[5, 10], [1, 2, 3]],
    ),
    "many lines much like the first": (lines(OF_TWENTY, [5, 10]) + lines(STEP, range(40)), [[5, 10], list(range(40))]),
    "the first line comes back": (steps(1, 2) + lines(UNBOUNDED, [1, 2, 3]) + steps(3), [[1, 2, 3]]),
    "it comes back in a third launch": (
        steps(1, 2) + lines(UNBOUNDED, [1, 2, 3]) + LAUNCH + steps(1, 2, 3),
        [[1, 2], [1, 2, 3], [1, 2, 3]],
    ),
    "the line changes, and the step runs on": (lines(OF_TWENTY, [10, 20]) + steps(21, 22, 23), [[10, 20, 21, 22, 23]]),
    "another counter that is further on": (
        lines(OF_TWENTY, [10, 20]) + lines(UNBOUNDED, [21, 22, 23]),
        [[10, 20], [21, 22, 23]],
    ),
}
CASES = GOING_BACK | FALSE_STARTS | EVENTS | OPENINGS | BARS | RANKS | STAGES


@pytest.mark.parametrize("text, expected", CASES.values(), ids=CASES)
def test_segments(text, expected):
    assert segments(text) == expected
    assert parse(text).kinds.count("restart") == len(expected) - 1


@pytest.mark.parametrize(
    "template, name",
    [("Epoch {n}/3 val_loss {loss}", "val_loss"), ("Epoch {n}/3\nd_loss {loss} g_loss 1.25", "d_loss")],
)
def test_runs_with_no_training_loss_are_segments_too(template, name):
    text = lines(template, [1, 2, 3] * 2)
    assert segments(text, name) == [[1, 2, 3]] * 2
    assert (parse(text).facts.step, parse(text).facts.progress) == (3, 1)


def test_evaluations_before_the_first_loss_open_no_segment():
    text = lines("Test: [{n}/3] val_loss {loss}", [1, 2, 3] * 2) + "step 50 val_loss 2.5\n" * 3 + steps(1, 2)
    assert (segments(text), parse(text).kinds) == ([[1, 2]], [])


def test_a_restart_says_which_way_the_step_went():
    texts = [parse(steps(1, 2, 3) + RESUME + steps(step)).events[-1].text for step in (2, 4)]
    assert texts == ["the step went back to 2", "the run resumed at step 4"]


def test_a_new_segment_forgets_the_total():
    assert parse(lines(OF_TWENTY, [10, 20]) + steps(1, 2, 3)).facts.total_steps is None


@pytest.mark.parametrize(
    "text, count",
    [
        (steps(1, 2, 2, 3), 4),
        (lines(STEP, [1, 2, 2, 3]), 3),
        (labelled(0, None, 1, 2, 2, 3), 4),  # one label is no evidence of other ranks
        (labelled(0, None, 1) + labelled(1, None, 1) + labelled(0, None, 2, 2), 2),
        (lines("epoch 1 loss {loss}", [1, 2, 2, 3]), 4),
        (lines("epoch 1 loss {loss}", [1, 1, 2, 2]), 2),
        (lines("step 5\nloss {loss}", [1]) + lines("step 6\nloss {loss}\nloss {loss}", [2]), 2),
        ("".join(f"[rank{n % 2}]: loss {9 - n}.25\n" for n in range(8)), 4),
    ],
)
def test_a_point_is_dropped_only_on_evidence(text, count):
    assert len(parse(text).series["loss"]) == count


def test_so_is_a_reward_in_a_log_with_no_loss():
    assert parse(lines("step 200 reward {loss}", [1, 2, 2, 3])).values("reward") == [4.5, 3, 2.25]


SUMMARY, BATCH = "Epoch {n} mean loss {loss}", "Epoch 1 batch {n} loss {loss}"
IN_BATCHES = BANNER + lines(BATCH, [1, 2, 3]) + lines(SUMMARY, [1]) + lines(BATCH, [4])


@pytest.mark.parametrize(
    "text, expected",
    [
        (IN_BATCHES + BANNER + lines(SUMMARY, [1, 2, 3]), [[1, 2, 3, 4], [1, 2, 3]]),
        (
            IN_BATCHES + BANNER + lines(SUMMARY, [1, 2, 3]) + BANNER + lines(BATCH, [1, 2, 3]),
            [[1, 2, 3, 4], [1, 2, 3], [1, 2, 3]],
        ),
        (IN_BATCHES + BANNER + lines(SUMMARY, [0]) + lines(BATCH, [1, 2]), [[1, 2, 3, 4], [1, 2]]),
        (IN_BATCHES + BANNER + lines(BATCH, [1, 2]) + lines(SUMMARY, [1, 2, 3]), [[1, 2, 3, 4], [1, 2]]),
        (IN_BATCHES + lines(SUMMARY, [2, 3, 4]), [[1, 2, 3, 4]]),
    ],
)
def test_a_relaunch_may_print_only_what_was_a_summary(text, expected):
    assert segments(text) == expected
    assert parse(text, range(len(text)), peek=True) == parse(text)


def test_after_a_model_is_loaded_one_step_back_is_a_restart():
    assert segments(steps(1, 2, 3) + "Loading the model\n" + steps(2, 4)) == [[1, 2, 3], [2, 4]]
    assert segments(labelled(0, None, 1, 2, 3) + "Loading the model\n" + labelled(1, None, 2)) == [[1, 2, 3]]
