"""Generated samples of everyday experiments: a GRPO run, a sweep, and a job that loses a rank twice."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator

from .lines import Clock, healthy

SWEEP = [(lr, decay) for lr in (0.0001, 0.001, 0.03) for decay in (0.0, 0.1)]


def grpo_collapse() -> Iterator[str]:
    """TRL's dicts. The policy learns until step 170; then its entropy goes, and its reward with it."""
    noise, total = random.Random(6).gauss, 260
    for step in range(1, total + 1):
        learned = 1 - math.exp(-step / 45)
        alive = math.exp(-max(step - 170, 0) / 7)
        kl = 0.4 * learned * noise(1, 0.12) + 3 * (1 - alive)
        metrics = {
            "loss": 0.04 * kl + noise(0, 0.01) * alive,
            "grad_norm": abs(noise(0.9, 0.15)) * alive + 0.001,
            "learning_rate": 3e-6 * (1 - step / (total + 1)),
            "completions/mean_length": 512 - (512 - 190 - 60 * learned + noise(0, 9)) * alive,
            "completions/clipped_ratio": 1 - alive * 0.98,
            "reward": 0.1 + (0.1 + 0.55 * learned + noise(0, 0.035)) * alive,
            "reward_std": 0.3 * noise(1, 0.08) * alive,
            "kl": kl,
            "entropy": (1.4 - 0.6 * learned) * noise(1, 0.04) * alive,
            "epoch": step / total,
        }
        yield "{" + ", ".join(f"'{name}': '{value:.4g}'" for name, value in metrics.items()) + "}\n"


def sweep_trial(lr: float, decay: float) -> Iterator[str]:
    """A classifier. The lowest rate is too slow, and without weight decay the highest overfits."""
    noise, epochs, best = random.Random(f"{lr} {decay}").gauss, 30, 0.0
    folder = f"checkpoints/lr{lr}-wd{decay}"
    yield f"Namespace(model='resnet18', lr={lr}, weight_decay={decay}, batch_size=128, epochs={epochs}, seed=0)\n"
    for epoch in range(1, epochs + 1):
        left = math.exp(-epoch * min(lr * 250, 0.45))
        overfit = max(epoch - 10, 0) * lr * (0.9 if not decay else 0.02)
        val_loss = (0.42 + 4 * lr - 0.5 * decay + 1.9 * left + overfit) * noise(1, 0.01)
        val_acc = 0.99 - 0.27 * (val_loss - 0.7 * overfit) + noise(0, 0.002)
        loss = (0.08 + decay + 2.2 * left) * noise(1, 0.01)
        yield f"Epoch {epoch}/{epochs} | train_loss {loss:.4f} | val_loss {val_loss:.4f} | val_acc {val_acc:.4f}\n"
        if val_acc > best:
            best = val_acc
            yield f"Saved checkpoint to {folder}/epoch_{epoch}.pt\n"
    yield "Training complete\n"


def lost_rank() -> Iterator[str]:
    """Sixteen ranks under srun. Rank 10 is killed at step 470 and rank 9 at step 860, both on gpu03."""
    clock, steps = Clock(), list(healthy(3000, every=10, seconds=3.1, seed=7))

    def stamp(seconds: float) -> str:
        return clock.advance(seconds).isoformat(" ", "seconds")

    def host(rank: int) -> str:
        return f"gpu{rank // 4 + 1:02d}"

    for resumed, last, killed in ((0, 470, 10), (400, 860, 9)):
        yield from (f"{stamp(0)} INFO rank {rank}/16 on {host(rank)} pid {7000 + last + rank}\n" for rank in range(16))
        if resumed:
            yield f"{stamp(40)} INFO Resuming from checkpoint checkpoints/step_{resumed}\n"
        for step in steps[resumed // 10 : last // 10]:
            yield (
                f"{stamp(step.seconds * 10)} INFO step {step.number}/{step.total} | loss {step.loss:.4f} |"
                f" lr {step.lr:.2e} | grad_norm {step.grad_norm:.3f} | step_time {step.seconds:.2f}s\n"
            )
            if step.number % 200 == 0:
                yield f"{stamp(12)} INFO Saved checkpoint to checkpoints/step_{step.number}\n"
        for rank in (rank for rank in range(16) if rank != killed):
            yield f"[rank{rank}]: Traceback (most recent call last):\n"
            yield f'[rank{rank}]:   File "train.py", line 212, in <module>\n'
            yield f"[rank{rank}]: RuntimeError: Connection closed by peer [10.0.0.13]:{40_000 + killed}\n"
        yield f"srun: error: {host(killed)}: task {killed}: Killed\n"
        clock.advance(420)
