"""Trainer's dicts, written through tqdm to a buffered stdout that shares a file with the bar on stderr."""

import random

import pytest
from parsing import parse, tqdm

WIPE = "\r" + " " * 50 + "\r"
EVALUATION_BAR = "\n" + tqdm(0, 7) + "\x1b[A"


class Trainer:
    """Writes the log, and keeps the step of each loss. The buffer holds `room` messages."""

    def __init__(self, total, room, drawn_every=1):
        self.total, self.room, self.drawn_every = total, room, drawn_every
        self.text, self.buffer, self.logged = self.frame(0), [], {"loss": [], "val_loss": []}

    def frame(self, step):
        return tqdm(step, self.total, rate=f"{self.drawn_every * 10 - 8}.00it/s")  # only a fast bar skips steps

    def write(self, message, step):
        self.text += WIPE
        if len(self.buffer) >= max(self.room, 1):
            self.flush()
        self.buffer.append(f"{message}\n")
        if not self.room:
            self.flush()
        self.text += self.frame(step)

    def flush(self):
        self.text, self.buffer = self.text + "".join(self.buffer), []

    def log(self, series, step):
        value = round(3 - step / self.total + 0.01 * (step % 7), 4)
        self.logged[series].append((step, value))
        self.write({series.replace("val_", "eval_"): value, "epoch": round(step / self.total, 2) + 0.001}, step)

    def train(self, log_every, evaluate_every=0, save_every=0, stop=None):
        for step in range(1, (stop or self.total) + 1):
            self.text += self.frame(step) if step % self.drawn_every == 0 else ""
            if step % log_every == 0:
                self.log("loss", step)
            if evaluate_every and step % evaluate_every == 0:
                self.flush()  # as a new bar does
                self.text += EVALUATION_BAR
                self.log("val_loss", step)
            if save_every and step % save_every == 0:
                self.flush()
                self.text += "\n" + tqdm(1, 1, "Writing model shards") + "\x1b[A"
        if not stop:
            self.write({"train_runtime": 12.5, "train_loss": 2.5, "epoch": 1.0}, self.total)
        self.flush()
        return self


def losses(parsed):
    return {name: parsed.series.get(name, []) for name in ("loss", "val_loss")}


@pytest.mark.parametrize("seed", range(40))
def test_each_dict_gets_the_step_at_which_it_was_written(seed):
    choose = random.Random(seed).choice
    run = Trainer(choose([303, 400]), room=choose([0, 4, 11, 200]), drawn_every=choose([1, 3]))
    run.train(choose([1, 2, 7, 10]), evaluate_every=choose([0, 50, 101]), save_every=choose([0, 45, 50]))
    assert losses(parse(run.text)) == run.logged
    cuts = random.Random(seed).sample(range(len(run.text.encode())), 25)
    assert losses(parse(run.text, cuts)) == run.logged


def test_a_run_that_crashes_before_its_first_flush_keeps_the_steps_of_its_bar():
    run = Trainer(900, room=200).train(20, stop=131)
    parsed = parse(run.text + "Traceback (most recent call last):\nValueError: no data\n")
    assert (losses(parsed), parsed.facts.step, parsed.facts.total_steps) == (run.logged, 131, 900)


def test_other_messages_through_the_bar_do_not_hold_back_an_unbuffered_run():
    run = Trainer(100, room=0)
    for step in range(10, 101, 10):
        run.write("Reshuffling the shards", step - 5)
        run.log("loss", step)
    assert losses(parse(run.text)) == run.logged


def clear_for_a_warning(run, step):
    """The message goes to another file, so only its wipe is here."""
    run.text += run.frame(step) + WIPE + run.frame(step)


def log_and_flush(run, steps, flush_at, warning_at=None):
    for step in steps:
        run.text += run.frame(step)
        run.log("loss", step)
    if warning_at:
        clear_for_a_warning(run, warning_at)
    run.text += run.frame(flush_at) + "\n"
    run.flush()


def test_a_spare_wipe_before_a_lone_first_report_is_not_its_own():
    run = Trainer(100, room=200)
    clear_for_a_warning(run, 4)
    log_and_flush(run, [10], flush_at=10)
    run.text += run.frame(11)
    log_and_flush(run, [20, 30], flush_at=37)
    assert losses(parse(run.text)) == run.logged


def test_a_spare_wipe_after_a_later_report_moves_neither_it_nor_the_next():
    run = Trainer(100, room=200)
    log_and_flush(run, [10, 20], flush_at=23)
    log_and_flush(run, [30], flush_at=38, warning_at=34)
    log_and_flush(run, [40, 50], flush_at=57)
    assert losses(parse(run.text)) == run.logged


def test_a_flush_that_takes_the_newest_message_along_leaves_no_wipe_over():
    run = Trainer(100, room=200)
    for step in (10, 20, 30):
        run.text += run.frame(step)
        run.log("loss", step)
    run.text = run.text.removesuffix(run.frame(30))
    run.flush()
    run.text += run.frame(30)
    log_and_flush(run, [40, 50], flush_at=57)
    assert losses(parse(run.text)) == run.logged
