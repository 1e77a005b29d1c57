"""An imaginary healthy run, and the lines that GPU-only trainers would print for it. The benchmarks use them too."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

BATCH_SIZE = 512


@dataclass(slots=True)
class Step:
    """One report. A story changes its fields before it is printed."""

    number: int
    total: int
    loss: float
    grad_norm: float
    lr: float
    seconds: float  # per step
    scale: float = 1.0
    skipped: int = 0  # since the previous report


def healthy(total: int, *, every: int = 1, seconds: float = 2.0, seed: int = 0) -> Iterator[Step]:
    """A power-law loss with 0.5% of noise, under a linear warm-up and a cosine decay."""
    noise = random.Random(seed).gauss
    warmup = min(2000, total / 50)
    for number in range(every, total + 1, every):
        early = (1 + number / 40) ** -0.55
        decay = 0.55 + 0.45 * math.cos(math.pi * number / total)
        yield Step(
            number,
            total,
            loss=(1.9 + 9 * early) * noise(1, 0.005),
            grad_norm=(0.25 + 2 * early) * noise(1, 0.06),
            lr=3e-4 * min(number / warmup, decay),
            seconds=seconds * noise(1, 0.008),
        )


class Clock:
    """The wall clock of an imaginary run."""

    def __init__(self) -> None:
        self.now = datetime(2025, 3, 4, 9, 0, 0)

    def advance(self, seconds: float) -> datetime:
        self.now += timedelta(seconds=seconds)
        return self.now


def megatron_iteration(step: Step, now: datetime) -> str:
    return (
        f" [{now.isoformat(' ', 'seconds')}] iteration {step.number:8d}/{step.total:8d} |"
        f" consumed samples: {step.number * BATCH_SIZE:12d} |"
        f" elapsed time per iteration (ms): {step.seconds * 1000:.1f} | learning rate: {step.lr:.6E} |"
        f" global batch size: {BATCH_SIZE:5d} | lm loss: {step.loss:.6E} | loss scale: {step.scale:.1f} |"
        f" grad norm: {step.grad_norm:.3f} | number of skipped iterations: {step.skipped:3d} |"
        " number of nan iterations:   0 |\n"
    )


def neox_iteration(step: Step) -> str:
    return (
        f" samples/sec: {BATCH_SIZE / step.seconds:.3f} | iteration {step.number:8d}/{step.total:8d} |"
        f" elapsed time per iteration (ms): {step.seconds * 1000:.1f} | learning rate: {step.lr:.3E} |"
        f" approx flops per GPU: {290 / step.seconds:.1f}TFLOPS | lm_loss: {step.loss:.6E} |"
        f" loss scale: {step.scale:.1f} | number of skipped iterations: {step.skipped:3d} |"
        " number of nan iterations:   0 |\n"
    )


def timer_line(milliseconds: Mapping[str, float]) -> str:
    """Megatron's older timer style, which DeepSpeed shares."""
    return "time (ms)" + "".join(f" | {name}: {value:.2f}" for name, value in milliseconds.items()) + "\n"


def timer_block(milliseconds: Mapping[str, float]) -> str:
    """Megatron's newer timer style. The values are the slowest rank's."""
    rows = (f"    {name + ' ':.<48}: ({value * 0.99:.2f}, {value:.2f})\n" for name, value in milliseconds.items())
    return "(min, max) time across ranks (ms):\n" + "".join(rows)


def composer_block(step: Step, monitor: Mapping[str, float]) -> str:
    """One report of Composer's console logger, with the optimizer monitor's per-layer keys."""
    done = step.number - 1
    counters = {"time/batch": done, "time/sample": done * BATCH_SIZE, "trainer/batch_idx": done}
    metrics = {
        **monitor,
        "l2_norm/grad/global": step.grad_norm,
        "loss/train/total": step.loss,
        "throughput/batches_per_sec": 1 / step.seconds,
        "lr-DecoupledAdamW/group0": step.lr,
    }
    return (
        f"[batch={step.number}/{step.total}]:\n"
        + "".join(f"\t Train {name}: {count}\n" for name, count in counters.items())
        + "".join(f"\t Train {name}: {value:.4f}\n" for name, value in metrics.items())
    )
