"""Generators for logs of many ranks, and of jobs that fail."""

from __future__ import annotations

import random
from collections.abc import Iterator

from sample_logs.make.lines import Clock, healthy, megatron_iteration

STEPS_BETWEEN_CRASHES = 20
_FRAMES = ("<module>", "main", "train", "train_step", "forward_backward", "backward", "allreduce_gradients")


# A model wraps its layers several deep, and each call to one leaves frames in torch itself.
_TORCH = "/scratch/envs/training/lib/python3.11/site-packages/torch/nn/modules/module.py"
_THROUGH_A_MODULE = (
    f'  File "{_TORCH}", line 1736, in _wrapped_call_impl',
    "    return self._call_impl(*args, **kwargs)",
    f'  File "{_TORCH}", line 1747, in _call_impl',
    "    return forward_call(*args, **kwargs)",
)


def traceback(error: str, prefix: str = "", modules: int = 0) -> str:
    lines = ["Traceback (most recent call last):"]
    for depth, function in enumerate(_FRAMES):
        lines += [
            f'  File "/scratch/project/train.py", line {400 - 40 * depth}, in {function}',
            "    return call(model)",
        ]
    return "".join(f"{prefix}{line}\n" for line in (*lines, *_THROUGH_A_MODULE * modules, error))


def all_ranks(steps: int) -> Iterator[str]:
    """512 ranks under `srun --label`, each with its own loss at every step, in no fixed order."""
    rng, ranks = random.Random(0), list(range(512))
    for step in healthy(steps):
        rng.shuffle(ranks)
        for rank in ranks:
            yield (
                f"{rank:3d}: step {step.number}/{steps} | loss: {step.loss * rng.gauss(1, 0.01):.4f} |"
                f" lr: {step.lr:.3e} | step_time: {step.seconds:.3f}s | data_time: {rng.random() / 100:.4f}s\n"
            )


def all_tracebacks(steps: int) -> Iterator[str]:
    """After its last step, one rank runs out of memory and the others lose it. There are 8,192 at full scale."""
    clock = Clock()
    yield from (megatron_iteration(step, clock.advance(step.seconds)) for step in healthy(steps))
    yield traceback("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "[rank1]: ", modules=9)
    for rank in range(2, steps):
        yield traceback(
            f"RuntimeError: Connection closed by peer [10.0.0.1]:{40_000 + rank}", f"[rank{rank}]: ", modules=9
        )


def crash_loop(steps: int) -> Iterator[str]:
    """A launcher restarts it after each crash, and it goes on from a checkpoint at its last step."""
    clock = Clock()
    for step in healthy(steps):
        yield megatron_iteration(step, clock.advance(step.seconds))
        if step.number % STEPS_BETWEEN_CRASHES == 0 and step.number < steps:
            yield traceback("RuntimeError: CUDA error: an illegal memory access was encountered")
            yield "srun: error: gpu01: task 0: Exited with exit code 1\n"
            yield f"loading checkpoint from /scratch/checkpoints at iteration {step.number}\n"
