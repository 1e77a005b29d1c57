"""Logs made of loops, launches, ranks and bars in any order: chunking changes nothing, and steps never fall."""

import random
from itertools import pairwise

import pytest
from parsing import parse, tqdm

LINES = [
    "step {step} | loss {loss} | time {time}",
    "step {batch}/{total} - loss: {loss}",
    "Epoch [{epoch}/9] [{batch}/{total}] loss {loss} lr 0.001",
    "epoch {epoch} loss {loss}",
    "epoch {epoch} step {step} loss {loss}",
    "epoch {epoch} val_loss {loss}",
    "loss: {loss}",
    "step:{thousands}K loss:{loss}",
    "step {step} d_loss {loss} g_loss 1.25",
    "{bar}",
    "{bar}, loss={loss}]",
    "{bar}]\r            \r{{'loss': {loss}, 'learning_rate': 0.001, 'epoch': {fraction}}}\n{bar}]",
    "{{'loss': {loss}, 'learning_rate': 0.001, 'epoch': {fraction}}}",
    "[batch={step}/900]:\n Train loss: {loss}",
    "{rank}: 2026-03-01 10:{minute:02}:{second:02} INFO step {step} loss {loss} data_time {time}",
]
BETWEEN = [
    "Loading the data set",
    "Start training",
    "Resuming from checkpoint last.pt",
    "Segmentation fault",
    "Training finished",
    "Epoch {epoch}/9",
    "Epoch {epoch} done, mean loss {loss}",
    "val_loss: {loss}",
    "Test: [{batch}/{total}] loss {loss}",
    "Fold 2/5",
]


def jumble(seed):
    chance = random.Random(seed)
    kinds, text, step, epoch, total = chance.sample(LINES, chance.choice([1, 1, 2, 3])), [BETWEEN[0]], 0, 1, 20
    for _ in range(chance.randint(2, 10)):
        line, copies, stride = chance.choice(kinds), chance.choice([1, 1, 1, 2, 4]), chance.choice([1, 5])
        if chance.random() < 0.3:
            step, epoch = chance.choice([(0, 1), (step // 2, max(epoch - 1, 1))])
        total = chance.choice([total, total, 10, 20])
        for batch in range(stride, chance.choice([total, total, stride, total // 2]) + 1, stride):
            step += stride
            for rank in range(copies):
                loss = round(9 / step**0.5 + chance.choice([0, chance.random() / 10]), 4)
                bar = tqdm(*((step, 900) if "epoch" in line else (batch, total))).removesuffix("]")
                numbers = {"step": step, "batch": batch, "total": total, "epoch": epoch, "loss": loss, "rank": rank}
                numbers |= {
                    "fraction": step / 200,
                    "thousands": 1 + step // 9,
                    "minute": step // 60,
                    "second": step % 60,
                }
                text.append(line.format(**numbers, bar=bar, time=chance.choice([0.25, step + 0.5])))
        epoch += chance.random() < 0.7
        text += [other.format(**numbers | {"epoch": epoch}) for other in chance.sample(BETWEEN, chance.randint(0, 2))]
    return "\n".join(text).encode() + b"\n"


def check(seed):
    log = jumble(seed)
    whole = parse(log)
    line_ends = [end + 1 for end, byte in enumerate(log) if byte == ord("\n")]
    assert parse(log, line_ends) == whole
    assert parse(log, random.Random(seed).sample(range(len(log)), 4), peek=True) == whole
    for name, points in whole.series.items():
        places = [(segment, step) for segment, (step, _) in zip(whole.segments[name], points, strict=True)]
        assert all(before <= after for before, after in pairwise([(0, 0), *places])), name


@pytest.mark.parametrize("seed", range(25))
def test_a_jumble_of_loops_reads_the_same_line_by_line(seed):
    check(seed)
