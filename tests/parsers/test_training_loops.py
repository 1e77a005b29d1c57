"""Whole home-made training loops, put together from the usual parts, whose right reading is known."""

import math
import random
from itertools import pairwise

import pytest
from parsing import parse, tqdm
from spiketail.parsers import Parser

EPOCHS, BATCHES = 7, 30
UP = "\x1b[A"
TRACEBACK = 'Traceback (most recent call last):\n  File "fit.py", line 9, in <module>\nValueError: empty batch\n'
PARTS = {
    "outer": [None, "", "Epochs"],  # the description of a bar over the epochs
    "inner": [None, "plain", "loss"],
    "header": ["", "Epoch {e}", "Epoch {e}/7"],
    "batch": ["", "", "Epoch [{e}/7] Step [{b}/30] Loss: {x}", "  batch {b} loss: {x}"],
    "summary": ["Epoch {e}: train loss {x}", "Epoch [{e}/7], Average Loss: {x}"],
    "validation": ["", "Epoch {e}: val loss {x}", "Val Loss: {x} Acc: 0.5125"],
    "buffered": [False, True],  # what is printed comes out at the end, after all the bars
    "launches": [1, 2],
}


class Loop:
    """The log of a script made of these parts, and the losses that it printed."""

    def __init__(self, **parts):
        self.parts = {name: choices[0] for name, choices in PARTS.items()} | parts
        self.text, self._buffer = "", ""
        self.by_batch, self.by_epoch, self.val_losses = [], [], []
        for _ in range(self.parts["launches"]):
            for epoch in range(EPOCHS):
                self._epoch(epoch)
            self._outer_frame(EPOCHS)
            self.text += "\n" + self._buffer
            self._buffer = ""

    def _epoch(self, done):
        self._outer_frame(done)
        self._print("header", e=done + 1)
        for batch in range(10, BATCHES + 1, 10):
            self._batch(done, batch)
        self.text += "\n" * bool(self.parts["inner"])
        self.by_epoch += self._print("summary", e=done + 1, x=loss_at(done + 0.5))
        self.val_losses += self._print("validation", e=done + 1, x=loss_at(done + 0.75))

    def _batch(self, done, batch):
        loss, inner = loss_at(done + batch / BATCHES), self.parts["inner"]
        if inner:
            frame = tqdm(batch, BATCHES, "Train", f"loss={loss}" if inner == "loss" else "")
            self.text += frame if self.parts["outer"] is None else f"\n{frame}{UP}"
        self.by_batch += [loss] if inner == "loss" else self._print("batch", e=done + 1, b=batch, x=loss)

    def _outer_frame(self, done):
        if self.parts["outer"] is not None:
            self.text += tqdm(done, EPOCHS, self.parts["outer"], rate="25.00s/it")

    def _print(self, part, **values):
        """Returns the loss that was printed, if any."""
        if not (template := self.parts[part]):
            return []
        if self.parts["buffered"]:
            self._buffer += template.format(**values) + "\n"
        else:
            self.text += template.format(**values) + "\n"
        return [values["x"]] if "x" in values else []


def loss_at(epochs):
    return round(0.3 + 2 * math.exp(-epochs / 2), 4)


@pytest.mark.parametrize("seed", range(80))
def test_every_loss_is_read_once_and_each_launch_is_a_segment(seed):
    choose = random.Random(seed).choice
    loop = Loop(**{name: choose(choices) for name, choices in PARTS.items()})
    parsed = parse(loop.text)
    assert parsed.values("loss") == (loop.by_batch or loop.by_epoch), loop.parts
    assert parsed.values("val_loss") == loop.val_losses, loop.parts
    steps = [step for step, _ in parsed.series["loss"]]
    falls = sum(after <= before for before, after in pairwise(steps))
    assert falls == parsed.kinds.count("restart") == loop.parts["launches"] - 1, loop.parts
    assert parse(loop.text, range(0, len(loop.text.encode()), 211)) == parsed, loop.parts


@pytest.mark.parametrize("header", ["", "Epoch {e}"])
def test_a_bar_of_epochs_gives_only_their_number(header):
    parsed = parse(Loop(outer="", header=header).text)
    assert [step for step, _ in parsed.series["loss"]] == [1, 2, 3, 4, 5, 6, 7]
    assert (parsed.facts.axis, parsed.facts.total_steps, parsed.facts.progress) == ("epoch", 7, 1)


def test_a_full_bar_above_a_summary_gives_no_number_of_epochs():
    log = "".join(f"{tqdm(3, 3)}\nEpoch {epoch} loss {loss_at(epoch)}\n" for epoch in range(1, 5))
    assert parse(log).facts.total_steps is None


def test_a_report_at_every_step_of_a_bar_has_a_step_of_its_own():
    log = "".join(f"{tqdm(step, 12, rate='9.00s/it')}\nloss: {loss_at(step)}\n" for step in range(12))
    assert [step for step, _ in parse(log + tqdm(12, 12) + "\n").series["loss"]] == list(range(1, 13))


def test_an_evaluation_called_epoch_zero_adds_no_epoch():
    assert parse("Epoch 0: val loss 2.5\n" + Loop(summary=PARTS["summary"][1]).text).facts.total_steps == 7


@pytest.mark.parametrize(("prefix", "epochs"), [("2026-03-01 10:00:00 ", 5), ("", 9)])
def test_summaries_that_no_buffer_held_are_a_new_stage(prefix, epochs):
    later = "".join(f"{prefix}Epoch {epoch} loss {loss_at(epoch)}\n" for epoch in range(1, epochs + 1))
    parsed = parse(Loop(inner="loss", summary="").text + later)
    assert parsed.segments["loss"] == [0] * 21 + [1] * epochs


@pytest.mark.parametrize(("next_loss", "kinds"), [(2.25, ["restart"]), (0.375, [])])
def test_after_a_traceback_only_the_loss_can_show_a_relaunch(next_loss, kinds):
    reports = "".join(f"Train loss: {loss_at(epoch)}\n" for epoch in range(7))
    frames = Loop(inner="loss", summary="").text
    for before, after in (reports, f"Train loss: {next_loss}"), (frames, tqdm(10, 30, "Train", f"loss={next_loss}")):
        assert [kind for kind in parse(f"{before}{TRACEBACK}{after}\n").kinds if kind == "restart"] == kinds


def test_a_spike_after_a_handled_error_is_no_relaunch_where_the_epoch_runs_on():
    reports = [f"{{'loss': {loss}, 'epoch': 0.{n + 1}}}\n" for n, loss in enumerate([*map(loss_at, range(7)), 2.25])]
    assert "restart" not in parse("".join(reports[:-1]) + TRACEBACK + reports[-1]).kinds


def test_each_batch_says_whether_its_own_loss_was_on_a_bar():
    later = "".join(f"step {step} loss {loss_at(step / 9)}\n" for step in range(1, 50))
    batches = Parser().feed((Loop(inner="loss", summary="").text + "Starting training\n" + later).encode())
    assert [(batch.segment, batch.facts.loss_on_bar) for batch in batches] == [(0, True), (1, False)]
