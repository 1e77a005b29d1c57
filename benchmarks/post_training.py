"""Generators for logs of reinforcement learning: many values of full precision, and text between them."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator

from sample_logs.make.lines import Clock, healthy, megatron_iteration

_GRPO_OTHERS = [
    *(f"completions/{end}_{kind}" for end in ("min", "max") for kind in ("length", "terminated_length")),
    *(f"rewards/{name}/{measure}" for name in ("accuracy", "format", "length") for measure in ("mean", "std")),
    *(f"clip_ratio/{name}" for name in ("low_mean", "low_min", "high_mean", "high_max", "region_mean")),
]
_VERL_OTHERS = [
    *(f"critic/{name}/{end}" for name in ("rewards", "advantages", "returns", "values") for end in ("max", "min")),
    *(f"global_seqlen/{name}" for name in ("min", "max", "minmax_diff", "balanced_min", "balanced_max", "mean")),
    *(f"{name}_length/{end}" for name in ("prompt", "response") for end in ("max", "min", "clip_ratio")),
    *(
        f"{unit}/{phase}"
        for unit in ("timing_s", "timing_per_token_ms", "perf/tokens", "perf/memory_gb", "perf/flops")
        for phase in (
            "gen",
            "reward",
            "old_log_prob",
            "ref",
            "values",
            "adv",
            "update_critic",
            "update_actor",
            "reshard",
            "sync",
        )
    ),
]
_SENTENCE = "so we have the sum of both sides and then the answer is because let x be a number that must equal"


def bar(step: int, steps: int, seconds: float) -> str:
    def duration(seconds: int) -> str:
        return f"{seconds // 3600}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"

    times = f"{duration(2 * step)}<{duration(2 * (steps - step))}, {seconds:5.2f}s/it"
    return f"{step / steps:4.0%}|{'█' * (10 * step // steps):10}| {step}/{steps} [{times}]"


def under_bar(frame: str, message: object) -> str:
    """As tqdm.write prints it."""
    return f"\r{frame}\r{' ' * len(frame)}\r{message}\n\r{frame}"


def grpo(steps: int) -> Iterator[str]:
    """TRL's dicts of 25 values."""
    noise = random.Random(0).gauss
    for step in healthy(steps):
        learned = 1 - math.exp(-5 * step.number / steps)
        metrics = {
            "loss": noise(0.01, 0.02),
            "grad_norm": step.grad_norm,
            "learning_rate": step.lr,
            "completions/mean_length": noise(240, 9),
            **{name: noise(0.3, 0.02) for name in _GRPO_OTHERS},
            "reward": noise(0.2 + 0.6 * learned, 0.03),
            "reward_std": noise(0.3, 0.02),
            "kl": noise(0.05 + 0.3 * learned, 0.01),
            "entropy": noise(1.4 - 0.5 * learned, 0.03),
            "frac_reward_zero_std": noise(0.2, 0.02),
            "epoch": step.number / steps,
        }
        yield under_bar(bar(step.number, steps, step.seconds), metrics)
    yield "\n"


def verl(steps: int) -> Iterator[str]:
    """76 values a line, behind Ray's prefix."""
    noise = random.Random(0).gauss
    for step in healthy(steps):
        metrics = {
            "actor/pg_loss": noise(0, 0.02),
            "actor/entropy": noise(0.9, 0.03),
            "actor/grad_norm": step.grad_norm,
            "actor/lr": step.lr,
            "critic/score/mean": noise(0.2 + 0.6 * step.number / steps, 0.03),
            "response_length/mean": noise(600, 20),
            **{name: noise(30, 1) for name in _VERL_OTHERS},
        }
        values = " - ".join(f"{name}:{value}" for name, value in metrics.items())
        yield f"\x1b[36m(TaskRunner pid=4242)\x1b[0m step:{step.number} - {values}\n"


def generated_text(steps: int) -> Iterator[str]:
    """Ten lines of a model's own words, with numbers among them, after each step."""
    rng, clock, vocabulary = random.Random(0), Clock(), _SENTENCE.split()
    for step in healthy(steps):
        yield megatron_iteration(step, clock.advance(step.seconds))
        for _ in range(10):
            words = (
                str(rng.randrange(500)) if rng.random() < 0.1 else rng.choice(vocabulary)
                for _ in range(rng.randint(8, 24))
            )
            yield " ".join(words).capitalize() + ".\n"
