"""A generator for each family of input. Each has one point of its headline at each step."""

from __future__ import annotations

import gzip
import io
import json
import os
import random
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sample_logs.make.lines import Clock, Step, composer_block, healthy, megatron_iteration

from .failures import all_ranks, all_tracebacks, crash_loop
from .post_training import bar, generated_text, grpo, under_bar, verl


def megatron(steps: int) -> Iterator[str]:
    clock = Clock()
    return (megatron_iteration(step, clock.advance(step.seconds)) for step in healthy(steps))


def trainer_metrics(step: Step) -> dict[str, float]:
    """Trainer rounds the loss, and gives the rest to 17 digits."""
    epoch = 3 * step.number / step.total
    return {"loss": round(step.loss, 4), "grad_norm": step.grad_norm, "learning_rate": step.lr, "epoch": epoch}


def trainer(steps: int) -> Iterator[str]:
    yield from (under_bar(bar(step.number, steps, step.seconds), trainer_metrics(step)) for step in healthy(steps))
    yield "\n"


def multi_rank(steps: int) -> Iterator[str]:
    """Sixteen ranks under NCCL_DEBUG=INFO. The counts and addresses are hexadecimal, so their letters keep changing."""
    bits = random.Random(0).getrandbits
    communicators = [bits(40) for _ in range(16)]
    for number, line in enumerate(megatron(steps)):
        for rank, communicator in enumerate(communicators):
            yield (
                f"{rank:2d}: gpu0{rank // 8}:{7100 + rank}:{7300 + rank} [{rank % 8}] NCCL INFO AllReduce:"
                f" opCount {number:x} sendbuff 0x7f{bits(28):07x}000 recvbuff 0x7f{bits(28):07x}000 count 40000000"
                f" datatype 9 op 0 root 0 comm 0x55{communicator:010x} [nranks=16]"
                f" stream 0x55{communicator ^ 4080:010x}\n"
            )
        yield f"15: {line}"


def composer(steps: int) -> Iterator[str]:
    """2,000 per-layer metrics at every step."""
    noise = random.Random(0).gauss
    usual = {
        f"l2_norm/{family}/model.blocks.{block}.{module}.{tensor}": value
        for block in range(50)
        for module in ("norm_1", "attn.Wqkv", "attn.out_proj", "ffn.up_proj", "ffn.down_proj")
        for tensor in ("weight", "bias")
        for family, value in {"moment": 0.02, "param": 48, "update": 0.05, "grad": 0.08}.items()
    }
    for step in healthy(steps):
        yield composer_block(step, {name: value * noise(1, 0.02) for name, value in usual.items()})


def csv(steps: int) -> Iterator[str]:
    yield "step,loss,grad_norm,lr,step_time\n"
    for step in healthy(steps):
        yield f"{step.number},{step.loss:.6f},{step.grad_norm:.4f},{step.lr:.6e},{step.seconds:.3f}\n"


def json_lines(steps: int) -> Iterator[str]:
    return (json.dumps({"step": step.number, **trainer_metrics(step)}) + "\n" for step in healthy(steps))


def trainer_state(steps: int) -> Iterator[str]:
    yield f'{{\n  "epoch": 3.0,\n  "global_step": {steps},\n  "log_history": [\n'
    for step in healthy(steps):
        entry = json.dumps({"step": step.number, **trainer_metrics(step)}, indent=2, sort_keys=True)
        yield textwrap.indent(entry, "    ") + (",\n" if step.number < steps else "\n")
    yield f'  ],\n  "logging_steps": 1,\n  "max_steps": {steps},\n  "save_steps": 500\n}}\n'


def events(steps: int) -> Iterator[bytes]:
    """A record for each scalar, as PyTorch writes them."""
    from tensorboard.compat.proto.event_pb2 import Event  # pyright: ignore[reportAttributeAccessIssue]
    from tensorboard.summary.writer.record_writer import RecordWriter

    def framed(**fields: object) -> bytes:
        RecordWriter(record := io.BytesIO()).write(Event(**fields).SerializeToString())
        return record.getvalue()

    yield framed(wall_time=1.7e9, file_version="brain.Event:2")
    for step in healthy(steps):
        for name, value in trainer_metrics(step).items():
            summary = {"value": [{"tag": f"train/{name}", "simple_value": value}]}
            yield framed(wall_time=1.7e9 + 2 * step.number, step=step.number, summary=summary)


@dataclass(frozen=True)
class Family:
    """One kind of input, at any size."""

    generate: Callable[[int], Iterable[str | bytes]]
    suffix: str
    steps: int  # in the large input
    baseline: str  # a reader in baselines.py
    speed_up: float = 2  # the target against it

    def file(self, cache: Path, steps: int) -> Path:
        """The input of this many steps, made on first use. Delete the cache after changing a generator."""
        path = cache / f"{self.generate.__name__}-{steps}{self.suffix}"
        if not path.exists():
            draft = path.with_name(f"draft-{os.getpid()}")  # two runs may share the cache
            with gzip.open(draft, "wb", 6) if path.suffix == ".gz" else draft.open("wb") as file:
                file.writelines(part.encode() if isinstance(part, str) else part for part in self.generate(steps))
            draft.rename(path)
        return path


# The large inputs hold about 60 MB, or 10 MB of events, as TensorBoard's own reader takes minutes over more.
FAMILIES = {
    "megatron": Family(megatron, ".log", 190_000, "regex"),
    "trainer": Family(trainer, ".log", 195_000, "regex"),
    "multi-rank": Family(multi_rank, ".log", 17_000, "regex"),
    "composer": Family(composer, ".log", 460, "regex"),
    "grpo": Family(grpo, ".log", 45_000, "regex"),
    "verl": Family(verl, ".log", 18_000, "regex"),
    "generated-text": Family(generated_text, ".log", 60_000, "regex"),
    "512-ranks": Family(all_ranks, ".log", 1_300, "regex"),
    "8192-tracebacks": Family(all_tracebacks, ".log", 8_192, "regex"),
    "crash-loop": Family(crash_loop, ".log", 60_000, "regex"),
    "csv": Family(csv, ".csv", 1_400_000, "csv"),
    "jsonl": Family(json_lines, ".jsonl", 450_000, "jsonl"),
    "trainer-state": Family(trainer_state, ".json", 330_000, "json", speed_up=1.5),
    "events": Family(events, ".tfevents", 48_000, "tensorboard"),
    "gzip": Family(megatron, ".log.gz", 190_000, "regex"),
}
