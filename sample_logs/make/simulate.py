"""Write the generated samples: invented numbers in the line formats of trainers that need GPUs."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from .experiments import SWEEP, grpo_collapse, lost_rank, sweep_trial
from .lines import BATCH_SIZE, Clock, Step, composer_block, healthy, megatron_iteration, neox_iteration, timer_line

EVERY = 10


def megatron_preamble(total: int, save_every: int, folder: str) -> str:
    arguments = {
        "bf16": True,
        "global_batch_size": BATCH_SIZE,
        "log_interval": EVERY,
        "lr": 0.0003,
        "save": folder,
        "save_interval": save_every,
        "train_iters": total,
    }
    return (
        "using world size: 16, data-parallel-size: 16, tensor-model-parallel size: 1, pipeline-model-parallel size: 1\n"
        "------------------------ arguments ------------------------\n"
        + "".join(f"  {name} {'.' * (48 - len(name))} {value}\n" for name, value in arguments.items())
        + "-------------------- end of arguments ---------------------\n"
        "training ...\n"
    )


def megatron_report(step: Step, clock: Clock, save_every: int, folder: str) -> Iterator[str]:
    """The iteration line and its timers, then an evaluation and a checkpoint when they are due."""
    shares = {
        "forward-compute": 0.29,
        "backward-compute": 0.58,
        "backward-params-all-reduce": 0.075,
        "optimizer-clip-main-grad": 0.009,
        "optimizer": 0.035,
        "batch-generator": 0.012,
    }
    yield megatron_iteration(step, clock.advance(step.seconds * EVERY))
    yield timer_line({name: share * step.seconds * 1000 for name, share in shares.items()})
    if step.number % save_every == 0:
        loss = step.loss + 0.04
        result = (
            f" validation loss at iteration {step.number} | lm loss value: {loss:.6E} |"
            f" lm loss PPL: {math.exp(loss):.6E} | "
        )
        rule = "-" * (len(result) + 1)
        yield f"{rule}\n{result}\n{rule}\n"
        yield f"saving checkpoint at iteration {step.number:7d} to {folder}\n"
        yield f"  successfully saved checkpoint at iteration {step.number:7d} to {folder}\n"


def megatron_spike() -> Iterator[str]:
    """The gradient norm jumps at 1,220 and the loss at 1,240. Both come back, and the run finishes."""
    clock, total, folder = Clock(), 2000, "checkpoints/gpt-1b"
    yield megatron_preamble(total, 250, folder)
    for step in healthy(total, every=EVERY, seconds=1.4, seed=1):
        if step.number >= 1220:
            step.grad_norm *= 1 + 40 * math.exp(-abs(step.number - 1240) / 18)
        if step.number >= 1240:
            step.loss += 4.2 * math.exp(-(step.number - 1240) / 25)
        yield from megatron_report(step, clock, 250, folder)
    yield f"[after training is done] datetime: {clock.now.isoformat(' ', 'seconds')} \n"


def megatron_crash() -> Iterator[str]:
    """Healthy until rank 11 runs out of memory after step 1,130. Others time out waiting for it."""
    clock, total, folder = Clock(), 20000, "checkpoints/gpt-7b"
    yield megatron_preamble(total, 500, folder)
    for step in healthy(total, every=EVERY, seconds=5.2, seed=2):
        if step.number > 1130:
            break
        yield from megatron_report(step, clock, 500, folder)
    traceback = (
        "Traceback (most recent call last):",
        '  File "pretrain_gpt.py", line 245, in <module>',
        "    pretrain(",
        '  File "megatron/training.py", line 426, in train_step',
        "    losses_reduced = forward_backward_func(",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.06 GiB. GPU 3 has a total capacity of"
        " 79.11 GiB of which 1.84 GiB is free.",
    )
    yield from (f"[rank11]: {line}\n" for line in traceback)
    clock.advance(600)
    for rank in range(4):
        yield (
            f"[rank{rank}]:[E304 {clock.now:%H:%M:%S.%f}000 ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog caught"
            " collective operation timeout: WorkNCCL(SeqNum=90417, OpType=ALLREDUCE, NumelIn=40000000,"
            f" NumelOut=40000000, Timeout(ms)=600000) ran for {600012 + 9 * rank} milliseconds before timing out.\n"
        )
    yield "srun: error: gpu02: task 11: Exited with exit code 1\n"
    yield "srun: error: gpu01: tasks 0-3: Aborted\n"


def deepspeed_line(clock: Clock, where: str, message: str) -> str:
    return f"[{clock.now.isoformat(' ', 'milliseconds').replace('.', ',')}] [INFO] [{where}] {message}"


def neox_report(step: Step, clock: Clock, skipped: int, extra_comms: float = 0) -> Iterator[str]:
    """What the pipeline engine of DeeperSpeed 1.0 prints, then GPT-NeoX itself. Timers are sums over the interval."""
    usual = step.seconds * EVERY * 1000
    noise = random.Random(step.number).gauss
    shares = (0.025, 0.245, 0.61, 0.012, 0.078 + extra_comms)
    data, forward, backward, optimizer, comms = (usual * share * noise(1, 0.01) for share in shares)
    step.seconds *= 1 + extra_comms
    whole = step.seconds * EVERY * 1000
    timers = {
        "train_batch": 0,  # it is reset before it is printed
        "batch_input": data,
        "forward": forward,
        "backward_microstep": backward + 0.9,
        "backward": backward,
        "backward_inner": backward - 2.6,
        "comms": comms,
        "reduce_grads": comms - 0.3,
        "step": optimizer,
    }
    rank_0 = deepspeed_line(clock, "logging.py:60:log_dist", "[Rank 0]")
    yield f"{rank_0} step={step.number}, skipped={skipped}, lr=[{step.lr}], mom=[[0.9, 0.95]]\n"
    yield (
        f"steps: {step.number} loss: {step.loss * 1.002:.4f} iter time (s): {step.seconds:.3f}"
        f" samples/sec: {BATCH_SIZE / step.seconds:.3f}\n"
    )
    yield f"%comms: {100 * comms / whole}\n %optimizer_step {100 * optimizer / whole}\n"
    yield f" %forward: {100 * forward / whole}\n %backward: {100 * backward / whole}\n"
    yield f"{rank_0} rank=0 {timer_line(timers)}"
    yield neox_iteration(step) + "time (ms)\n"


def neox_run(seed: int, last: int, overflows: set[int], extra_comms: Callable[[int], float]) -> Iterator[str]:
    """An fp16 run whose scale halves at each overflow, down to 1, and doubles after 200 clean steps."""
    clock, scale, clean, skipped = Clock(), 65536.0, 0, 0
    yield "training ...\n"
    for step in healthy(10000, every=EVERY, seconds=2.6, seed=seed):
        for number in range(step.number - EVERY + 1, step.number + 1):
            if number > last:
                return
            clock.advance(step.seconds * (1 + extra_comms(number)))
            clean = 0 if number in overflows else clean + 1
            if not clean:
                attempted, scale = scale, max(scale / 2, 1.0)
                step.skipped += 1
                yield deepspeed_line(
                    clock,
                    "stage1.py:697:step",
                    "[deepspeed] fp16 dynamic loss scale overflow! Skipping step."
                    f" Attempted loss scale: {attempted}, reducing to {scale}\n",
                )
            elif clean % 200 == 0:
                scale *= 2
        step.scale = scale
        step.loss *= 1 + max(0, 12 - math.log2(scale)) ** 2 / 80  # small gradients vanish below a scale of 2^12
        skipped += step.skipped
        yield from neox_report(step, clock, skipped, extra_comms(step.number))
        if step.number % 250 == 0:
            path = f"checkpoints/global_step{step.number}/mp_rank_00_model_states.pt"
            yield deepspeed_line(clock, "logging.py:60:log_dist", f"[Rank 0] Saving model checkpoint: {path}\n")


def slurm_kill(job: int, time: str, reason: str = "") -> str:
    return f"slurmstepd: error: *** JOB {job} ON gpu01 CANCELLED AT 2025-03-04T{time}{reason} ***\n"


def neox_scale_collapse() -> Iterator[str]:
    """Routine overflows, then one every five steps from 803. The scale falls to 1, the loss climbs; it is cancelled."""
    yield from neox_run(3, 1100, {231, 468, 702, *range(803, 1100, 5)}, lambda number: 0)
    yield slurm_kill(4101, "09:47:55")


def neox_comms_slowdown() -> Iterator[str]:
    """After step 600 the gradient reduction takes ten times as long, and the job runs into its time limit."""
    yield from neox_run(4, 1040, {260, 515, 790}, lambda number: 0.7 if number > 600 else 0)
    yield slurm_kill(4102, "10:00:00", " DUE TO TIME LIMIT")


def composer_divergence() -> Iterator[str]:
    """Block 0's update and moment norms grow from batch 600, the other blocks follow, and from 700 the loss does."""
    noise = random.Random(5).gauss
    families = {  # the usual value, and how strongly it follows the trouble
        "l2_norm/grad": (0.08, 0.8),
        "l2_norm/moment": (0.02, 1),
        "l2_norm/param": (48, 0.01),
        "l2_norm/update": (0.05, 1),
        "l2_norm_ratio/update_param": (0.0052, 1),
        "cosine/update_grad": (0.3, -0.4),
    }
    yield "******************************\nConfig:\nnum_gpus_per_node: 8\nnum_nodes: 1\nrank_zero_seed: 17\n\n"
    yield "******************************\n"
    for step in healthy(1000, every=EVERY, seconds=0.9, seed=5):
        trouble = [1 + min(max(step.number - 600 - 40 * block, 0) / 6, 30 / (1 + block)) for block in range(3)]
        monitor = {
            f"{family}/model.blocks.{block}.attn.Wqkv.weight": usual * growth**power * noise(1, 0.03 * abs(power))
            for block, growth in enumerate(trouble)
            for family, (usual, power) in families.items()
        }
        step.grad_norm *= trouble[2]
        step.loss += 4.5 * (1 - math.exp(-max(step.number - 700, 0) / 120))
        yield composer_block(step, monitor)


if __name__ == "__main__":
    samples = Path(__file__).parent.parent
    pretraining = (megatron_spike, megatron_crash, neox_scale_collapse, neox_comms_slowdown, composer_divergence)
    for story in (*pretraining, grpo_collapse, lost_rank):
        (samples / f"{story.__name__.replace('_', '-')}.log").write_text("".join(story()))
    for lr, decay in SWEEP:
        (samples / f"sweep-lr{lr}-wd{decay}.log").write_text("".join(sweep_trial(lr, decay)))
