"""Ranks with no label that flush in blocks, and the restarts that look like them."""

import pytest
from ending_logs import end, traceback
from parsing import parse


def reports(first, last, rank=0, clock=None, every=1):
    """With `clock`, step 0 was at that second of the day, and each takes one."""

    def line(step):
        second = step + (clock or 0)
        time = "" if clock is None else f"2026-03-01 {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02} "
        return f"{time}step {step} | loss {1 + rank / 100 + 9 / step:.4f}\n"

    return "".join(map(line, range(first, last + 1, every)))


def rounds(*blocks, **shape):
    return "".join(reports(*block, rank, **shape) for block in blocks for rank in range(3))


HEADED = "".join("Building the model\n" + reports(1, 40, rank) for rank in range(3))
CASES = {
    "blocks": (rounds((1, 40), (41, 80), (81, 95)), 1, 95),
    "every tenth step": (rounds((10, 400), (410, 800), every=10), 1, 80),
    "each rank's first begins with its greeting": (HEADED + rounds((41, 80)), 1, 80),
    "rank 0 prints more": (reports(1, 25) + reports(1, 40, 1) + reports(26, 65) + reports(41, 80, 1), 1, 80),
    "one block each, with timestamps": (rounds((1, 40), clock=36_000), 1, 40),
    "and with none, like a sweep": (rounds((1, 40)), 3, 120),
    "the time since the launch": (rounds((1, 40), clock=0), 3, 120),
    "the clock goes on": (reports(1, 40, clock=36_000) + reports(1, 80, 1, clock=37_000) + reports(41, 50), 3, 130),
    "a restart from scratch": (reports(1, 40) + reports(1, 200, 1) + reports(41, 50), 3, 250),
    "and then from a checkpoint": (reports(1, 40) + reports(1, 70, 1) + reports(51, 90), 3, 150),
    "a crash, and one from scratch": (
        reports(1, 40) + traceback("KeyError: 3") + reports(1, 30) + reports(41, 50),
        2,
        80,
    ),
    "too few for a buffer": (rounds((1, 5), (6, 10)), 5, 30),
    "blocks, and a step that goes back further": (rounds((1, 20), (21, 40), (41, 60)) + reports(1, 30), 2, 90),
    "blocks, and a resume": (
        rounds((1, 40), (41, 80)) + "Resuming from checkpoint at step 60\n" + reports(61, 90),
        2,
        110,
    ),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("piece", [10**6, 211])
def test_segments_and_their_steps(name, piece):
    text, segments, steps = CASES[name]
    found = parse(text, range(piece, len(text), piece))
    places = {(segment, step) for segment, (step, _) in zip(found.segments["loss"], found.series["loss"], strict=True)}
    assert (len(set(found.segments["loss"])), len(places)) == (segments, steps)


def test_the_blocks_that_dying_ranks_flush_are_no_restart():
    assert end(rounds((1, 40), (41, 80)) + traceback() + rounds((81, 90))).endswith("failed traceback")


def test_a_nan_in_a_late_block_is_raised():
    text = rounds((1, 40), (41, 79)) + "step 80 | loss 3.0\nstep 78 | loss nan\n"
    assert parse(text).nonfinite == [("loss", 78)]


def test_each_nodes_first_block_greets_again_and_is_no_restart():
    def block(rank, first, last):
        greeting = f"[default0]:rank {rank}/3 on node{rank} pid 70{rank}\n" if first == 1 else ""
        lines = reports(first, last, rank).splitlines(keepends=True)
        return greeting + "".join(f"[default0]:[rank {rank}] {line}" for line in lines)

    found = parse("".join(block(rank, *steps) for steps in ((1, 40), (41, 80)) for rank in (2, 0, 1)))
    assert (set(found.segments["loss"]), [step for step, _ in found.series["loss"]]) == ({0}, list(range(1, 81)))
