"""Which step each point gets, and the run's total."""

import pytest
from loops import flat, frames, lines, segments, trainer
from parsing import Parsed, parse, tqdm
from spiketail.parsers import Parser

WIPE = "\r" + " " * 20 + "\r"


def passes(template, numbers, levels, between=""):
    """One pass over the numbers at each level of the loss."""
    return between.join(lines(template, numbers, flat(level)) for level in levels)


def learning(template, numbers, then, between=""):
    """A pass in which the loss falls from 9 to 1, and another at the level `then`."""
    first = lines(template, numbers[:1], flat(9)) + lines(template, numbers[1:], flat(1))
    return first + between + lines(template, numbers, flat(then))


BATCH, STEP, OF_THIRTY = "batch {n}/30 loss {loss}", "step {n} loss {loss}", "step {n}/30 loss {loss}"
TENS, ON, AGAIN = [10, 20, 30], [[10, 20, 30, 40, 50, 60]], [[10, 20, 30]] * 2
BANNER = "Experiment runner for the toy model\n"
EPOCHS = {
    "batches start again": (passes(BATCH, TENS, [2, 2]), ON),
    "batches start again, and so does the loss": (learning(BATCH, TENS, 9), AGAIN),
    "batches start again after a launch": (passes(BATCH, TENS, [2, 2], "Start training\n"), AGAIN),
    "batches start again before their end": (passes(BATCH, [1, 2, 3], [2, 2]), [[1, 2, 3]] * 2),
    "batches go back a little": (lines(BATCH, [10, 20, 30, 20, 30]), [TENS, [20, 30]]),
    "batches of a longer loop": (passes(BATCH, TENS, [2]) + lines("batch {n}/90 loss {loss}", TENS), AGAIN),
    "steps keep their interval past the total": (passes("step {n}/25 loss {loss}", [10, 20, 5, 15, 0, 10], [2]), ON),
    "the end of one run, and all the next": (passes(OF_THIRTY, [20, 30, 10, 20], [2]), [[20, 30], [10, 20]]),
    "steps start again, and the loss goes on": (learning(OF_THIRTY, TENS, 1), ON),
    "the same with no total": (learning(STEP, TENS, 1), ON),
    "steps start again, and the loss tells nothing": (passes(STEP, TENS, [2, 2]), AGAIN),
    "steps start again before their end": (learning("step {n}/900 loss {loss}", TENS, 1), AGAIN),
    "steps start again after the banner": (BANNER + learning(STEP, TENS, 1, BANNER), AGAIN),
    "steps start again after a crash": (learning(STEP, TENS, 1, "Killed\n"), AGAIN),
    "steps start again well after an error": (learning(STEP, TENS, 1).replace("\n", "\nKilled\n", 1), ON),
    "batches start again well after a launch": (passes(BATCH, TENS, [2, 2]).replace("\n", "\nStart training\n", 1), ON),
    "steps start again within an epoch": (learning("epoch 1 " + STEP, TENS, 1), AGAIN),
    "steps go back to the middle": (lines(STEP, [10], flat(9)) + passes(STEP, [20, 30], [1, 1]), [TENS, [20, 30]]),
    "a count of epochs starts again": (passes("[{n}/30] loss {loss} val_loss 2.5", TENS, [2, 2]), AGAIN),
    "a bar of epochs starts again": (frames(TENS, 30, flat(2), "Epochs") * 2, AGAIN),
    "the epoch is named on the validation line": (passes(STEP, TENS, [2, 2], "epoch 1 val_loss 2.5\n"), ON),
    "validation counts epochs of its own": (
        "Epoch 1\n" + passes(STEP, TENS, [2, 2], "epoch 7 val_loss 2.5\n"),
        AGAIN,
    ),
    "folds whose epochs are named in their summaries": (
        (learning(BATCH, TENS, 1, "Epoch 1 mean loss 2.5\n") + "Epoch 2 mean loss 1.5\n") * 2,
        ON * 2,
    ),
    "a relaunch with another batch size": (
        "".join(
            lines(f"Epoch {e} [{{n}}/{t}] loss {{loss}}", [10, t]) for e, t in [(1, 30), (2, 30), (3, 30), (2, 20)]
        ),
        [[10, 30, 40, 60, 70, 90], [30, 40]],
    ),
    "an earlier epoch at a later step": (
        "".join(
            lines(f"Epoch {e} {STEP}", steps)
            for e, steps in [(1, TENS), (2, TENS), (3, [10]), (2, [20, 30]), (3, TENS)]
        ),
        [[10, 20, 30, 40, 50, 60, 70], [50, 60, 70, 80, 90]],
    ),
    "epochs within each step": (
        "".join(lines(f"update {update} epoch {{n}} loss {{loss}}", [0, 1], flat(update)) for update in (1, 2, 3, 4)),
        [[1, 2, 2, 2, 3, 3, 4, 4]],
    ),
}
LATE_STARTS = {
    "batches from 0": (lines("Epoch 3 batch {n}/30 loss {loss}", [0, 10]), [[90, 100]]),
    "batches from 1": (lines("Epoch 3 batch {n}/30 loss {loss}", [10, 20]), [[70, 80]]),
    "fewer steps than epochs": (lines("Epoch 9 step {n}/30 loss {loss}", [1, 2]), [[241, 242]]),
    "too far on for the epoch": (lines("Epoch 3/50 step {n}/30 loss {loss}", [20, 30]), [[80, 90]]),
    "steps that fit the epoch": (lines("Epoch 3/10 step {n}/100 loss {loss}", [25, 26]), [[25, 26]]),
    "batches with no total": (lines("Epoch 3 batch {n} loss {loss}", [10, 20]), [[10, 20]]),
    "the first epoch": (lines("Epoch 1 batch {n}/30 loss {loss}", [0, 10]), [[0, 10]]),
}
ODD_COUNTERS = {
    "rounded after exact steps": (
        lines("step:{n} loss:{loss}", [400, 800]) + lines("step:{n}K loss:{loss}", [1, 2, 2, 2, 3]),
        [[400, 800, 1200, 1600, 2000, 2400, 2800]],
    ),
    "rounded from the start": (lines("step:{n}K loss:{loss}", [1, 1, 2, 2]), [[1000, 1001, 2000, 2001]]),
    "stuck": (lines("step 0 loss {loss}", range(20)), [list(range(1, 21))]),
    "a first step from hundreds of ranks": (
        lines("[rank{n}]: step 7 loss {loss}", range(300)) + "[rank0]: step 8 loss 2.5\n",
        [[7, 8]],
    ),
    "one step from several ranks": (lines("step 7 loss {loss}", range(3)), [[7, 7, 7]]),
    "below the values": (lines("loss: {loss}\nacc: 0.55\nstep: {n}", TENS), [TENS]),
    "epochs below the values": (lines("loss: {loss}\nEpoch {n} done", [0, 1, 2] * 2), [[0, 1, 2]] * 2),
    "above the values, in a log cut at the top": (
        "loss: 9.25\n" + lines("step: {n}\nloss: {loss}", [50, 60]),
        [[1, 2, 3]],
    ),
    "several values before the first counter": (
        "loss: 9.25\n" + lines("loss: {loss}\nstep: {n}", [10, 20]),
        [[1, 2, 3]],
    ),
    "two counters before the first loss": ("step: 1\nstep 1/9\nstep: 2\nstep 2/9\nloss: 2.25\nstep: 3\n", [[2]]),
    "a header that never comes again": ("step 1\n" + lines("loss: {loss}", range(40)), [list(range(1, 41))]),
    "a header far above": ("step 7\n" + "text\n" * 70 + "loss: 2.25\n", [[1]]),
    "a header and one loss": ("step 7\nloss: 2.25\n", [[7]]),
}
FINISHED = "{'train_runtime': 3.5, 'train_loss': 0.55, 'epoch': 0.6}\n"
BARS = {
    "losses under each epoch's bar": (
        "".join(tqdm(n, 30) + f"\nloss: 2.{e}{n}\n" + tqdm(n, 30) for e in (1, 2) for n in (10, 20, 29)),
        [[10, 20, 29, 40, 50, 59]],
    ),
    "one loss after each wiped bar": (
        "".join(frames([0, 25], 30) + f"{WIPE}loss: 2.{e}5\n" for e in (1, 2, 3)),
        [[1, 2, 3]],
    ),
    "a bar that has stopped": (tqdm(7, 30) + "\n" + lines("loss: {loss}", range(3)), [[1, 2, 3]]),
    "a bar that never started": (tqdm(0, 30) + "\n" + trainer(10), [[1]]),
    "a bar that is too fast": (tqdm(7, 30, rate="90000.00it/s") + "\nloss: 2.25\n", [[1]]),
    "a bar that is no longer drawn": (
        "".join(tqdm(s, 900) + trainer(s) for s in (10, 20)) + trainer(30) + trainer(40),
        [[10, 20, 30, 40]],
    ),
    "few frames": (tqdm(0, 900) + "\n" + "".join(map(trainer, TENS)) + tqdm(32, 900), [TENS]),
    "a burst after a late frame": (
        tqdm(0, 900) + "\n" + trainer(10) + tqdm(12, 900) + "\n" + trainer(20) + trainer(30) + tqdm(33, 900),
        [[12, 20, 30]],
    ),
    "a slow bar that is not redrawn": (tqdm(10, 90) + "\r" + trainer(10) + tqdm(11, 90), [[10]]),
    "a fast bar that lags by one": (frames([10], 90) + "\r" + trainer(11) + frames([11], 90), [[11]]),
    "a slow bar that lags, off the beat": (tqdm(9, 90) + "\r" + trainer(10) + tqdm(10, 90), [[10]]),
    "a slow bar that lags by more": (tqdm(5, 90) + "\r" + trainer(10) + tqdm(10, 90), [[10]]),
    "a slow bar at its start": (tqdm(0, 90) + "\r" + trainer(1) + tqdm(1, 90), [[1]]),
    "an evaluation's bar first": (tqdm(7, 7) + "\n" + "".join(map(trainer, TENS)) + tqdm(30, 90), [TENS]),
    "all the reports after the bar": (tqdm(30, 30) + "\n" + "".join(map(trainer, TENS)), [TENS]),
    "more reports than a full bar has steps": (tqdm(2, 2) + "\n" + "".join(map(trainer, TENS)), [[1, 2, 3]]),
    "reports after the closing message": (
        "".join(tqdm(s, 60) + trainer(s) for s in TENS)
        + tqdm(60, 60)
        + "\nTraining finished\n"
        + tqdm(3, 4)
        + "\n"
        + "".join(map(trainer, [40, 50, 60])),
        ON,
    ),
    "a longer run after the closing message": (
        "".join(tqdm(s, 30) + trainer(s) for s in TENS)
        + FINISHED
        + "".join(tqdm(s, 60) + trainer(s) for s in (40, 50)),
        [[10, 20, 30, 40, 50]],
    ),
}
CASES = EPOCHS | LATE_STARTS | ODD_COUNTERS | BARS


@pytest.mark.parametrize("text, expected", CASES.values(), ids=CASES)
def test_steps(text, expected):
    assert segments(text) == expected


@pytest.mark.parametrize(
    "text, step, total, progress",
    [
        ("max_steps: 100\n" + lines(STEP, [25, 50]), 50, 100, 0.5),
        ("max_steps: 100\n" + lines(STEP, [50, 105]), 105, 100, None),
        ("max_steps: 100\n" + lines(STEP, [50, 150]), 150, None, None),
        (lines(OF_THIRTY, [30, 60]), 60, 30, None),
        ("max_steps: 9000\n" + lines("Epoch 1/2 " + BATCH, TENS), 30, 60, 0.5),
        ("max_steps: 50\n" + lines("Epoch 1/2 " + BATCH, TENS), 30, 50, 0.5),
        ("max_steps: 15\n" + lines("Epoch 1/2 " + BATCH, TENS), 30, 60, 0.5),
        ("max_steps: 30\n" + lines("Epoch 1/2 " + OF_THIRTY, [10, 15]), 15, 30, 0.5),
        (lines("Epoch {n}/4\nloss {loss}", [1, 2]), 2, 4, 0.5),
        (lines("Epoch 3/4 batch {n}/30 loss {loss}", [0, 29]), 119, 120, 1),
        (lines(OF_THIRTY, [0, 29]), 29, 30, 1),
        (lines(OF_THIRTY, [9, 19, 29]), 29, 30, 1),
        (lines(OF_THIRTY, [1, 29]), 29, 30, 29 / 30),
        (frames([0, 29], 30, flat(2)), 29, 30, 29 / 30),
        (tqdm(5, 40) + "\n" + lines(STEP, [10, 20]), 20, 40, 0.5),
        (tqdm(5, 15) + "\n" + lines(STEP, [10, 20]), 20, None, None),
        (tqdm(5, 40) + "\n" + lines("epoch 1 " + STEP, [10]) + lines("epoch 2 " + STEP, [20]), 20, None, None),
        (tqdm(5, 20), 5, 20, 0.25),
        (tqdm(5, 20, rate="90000.00it/s"), None, None, None),
        ("max_steps: 100\n" + tqdm(5, 20), None, 100, None),
        ("max_steps: 20\n" + tqdm(20, 20), 20, 20, 1),
        ("".join(tqdm(s, 100) + trainer(s) for s in (10, 20)) + trainer(30) + trainer(40), 40, 100, 0.2),
    ],
)
def test_the_total(text, step, total, progress):
    facts = parse(text).facts
    assert (facts.step, facts.total_steps, facts.progress) == (step, total, progress)


def test_an_event_after_a_full_bar_has_its_step():
    assert [event.step for event in parse(tqdm(9, 9) + "\nKilled\n").events] == [9]


def test_a_value_stands_each_time_that_its_own_counter_moves():
    text = lines("Epoch {n} loss {loss}", [1, 2, 3]) + lines("Epoch 4 batch {n} acc 0.55", [1, 2, 2, 3])
    assert parse(text).values("acc") == [0.55] * 3


def cleared_at(*steps):
    return "".join(tqdm(step - 1, 900) + WIPE + tqdm(step, 900) for step in steps)


@pytest.mark.parametrize(
    "text, expected",
    [
        (cleared_at(10), (10, 10)),
        (cleared_at(1, 10, 20, 25, 30, 40), (1, 10)),
        (tqdm(0, 900) + WIPE + tqdm(0, 900) + cleared_at(5, 10), (5, 5)),
        (tqdm(4, 900) + WIPE + WIPE + tqdm(5, 900), None),  # two bars are cleared during an evaluation
        (cleared_at(*range(2, 40, 2), *range(50, 900, 10)), (2, 2)),
        (cleared_at(10) + trainer(10), None),
    ],
)
def test_a_bar_in_a_file_of_its_own_shows_when_reports_come(text, expected):
    assert parse(text + "\n").facts.report_steps == expected


@pytest.mark.parametrize(
    "steps, steps_an_epoch",
    [([1, 10, 20, 30], 730), ([10, 20, 30, 70, 80], 730), ([10, 20, 30, 40, 20, 30, 40], 730), ([10, 20, 30], 1000)],
)
def test_reports_take_their_steps_from_such_a_bar_and_their_epochs(steps, steps_an_epoch):
    parser = Parser(report_steps=(steps[0], 10))
    parsed = Parsed().add(parser.feed("".join(trainer(step, steps_an_epoch) for step in steps).encode()))
    parsed.add(parser.finish())
    assert ([step for step, _ in parsed.series["loss"]], parsed.facts.axis) == (steps, "step")


def test_an_evaluation_among_them_is_placed_by_its_epoch():
    parser = Parser(report_steps=(10, 10))
    text = trainer(10) + trainer(20) + "{'eval_loss': 2.5, 'epoch': 0.25}\n" + trainer(30)
    assert Parsed().add(parser.feed(text.encode())).add(parser.finish()).series["val_loss"] == [(25, 2.5)]


def test_another_line_with_an_epoch_keeps_its_own_step():
    text = lines("step {n} loss {loss}", [10, 20]) + "epoch 1 step 25 acc 0.55\n"
    assert parse(text).series["acc"] == [(25, 0.55)]


def test_one_loss_after_a_pass_of_batch_headers_is_that_of_its_epoch():
    text = "".join(f"Epoch {e}\nBatch 40 of 99\nBatch 80 of 99\nAverage loss: {4 - e}.25\n" for e in (1, 2, 3))
    assert parse(text).series["loss"] == [(1, 3.25), (2, 2.25), (3, 1.25)]


def test_a_log_that_opens_at_the_last_of_two_epochs():
    assert parse("Epoch [2/2], Step [1/100], Loss: 2.5\n").series["loss"] == [(101, 2.5)]


def test_the_full_bar_of_one_trainer_run_gives_no_steps_to_the_next():
    def run(reports):
        dicts = "".join(f"{{'loss': {3 - n / 10}, 'epoch': {n / 10}}}\n" for n in range(1, reports + 1))
        return dicts + "{'train_runtime': 9.5, 'epoch': 1.0}\n" + tqdm(reports, reports) + "\n"

    assert [step for step, _ in parse(run(3) + run(4) + run(3)).series["loss"]] == [1, 2, 3, 1, 2, 3, 4, 1, 2, 3]
