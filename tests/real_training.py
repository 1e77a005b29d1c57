"""A tiny data-parallel torch job that goes wrong on request. The tests against a real Slurm submit it."""

import argparse
import os
import signal
import socket
import threading
import time
from datetime import datetime, timedelta
from pathlib import Path

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=60)
parser.add_argument("--pause", type=float, default=0.1, help="seconds of sleep in each step, in place of a GPU's work")
parser.add_argument("--fault", choices=("kill", "exception", "hang", "slow", "spike", "divergence"))
parser.add_argument("--on-rank", type=int)
parser.add_argument("--at", type=int, default=0, help="the step at which the fault begins")
parser.add_argument("--timeout", type=float, default=15, help="seconds that a rank waits for the others")
parser.add_argument("--all-print", action="store_true", help="every rank reports its steps")
parser.add_argument("--announce", action="store_true", help="every rank says where it runs")
parser.add_argument("--save-every", type=int, help="keep checkpoints, and resume from the latest")
parser.add_argument("--dump-after", type=float, help="seconds without a step, before the flight recorder is dumped")
args = parser.parse_args()

rank = int(os.environ.setdefault("RANK", os.getenv("OMPI_COMM_WORLD_RANK") or os.environ["SLURM_PROCID"]))
world = int(os.environ.setdefault("WORLD_SIZE", os.getenv("OMPI_COMM_WORLD_SIZE") or os.environ["SLURM_NTASKS"]))
last_progress = time.monotonic()


def say(text):
    print(f"{datetime.now():%Y-%m-%d %H:%M:%S.%f}"[:-3] + f" {text}\n", end="", flush=True)


def get_batch(step, truth):
    fault = args.fault if args.on_rank in (None, rank) and step >= args.at else None
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "exception":
        raise ValueError(f"sample {step * 31} has no label")
    if fault == "hang":
        time.sleep(3600)
    if fault == "slow":
        time.sleep(5 * args.pause)
    inputs = torch.randn(256, 16)
    noise = 6.0 if fault == "spike" and step < args.at + 2 else 1.0
    return inputs, inputs @ truth + noise * torch.randn(256)


def dump_when_stuck():
    """With gloo, torch records collectives but never writes them out by itself."""
    while time.monotonic() - last_progress < args.dump_after:
        time.sleep(0.5)
    Path(f"nccl_trace_rank_{rank}").write_bytes(torch._C._distributed_c10d._dump_fr_trace())


def train(group):
    global last_progress
    torch.manual_seed(0)
    truth, weights, done = torch.randn(16) / 3, torch.zeros(16), 0
    if saved := sorted(Path("ckpt").glob("step_*.pt"), key=os.path.getmtime):
        weights, done = torch.load(saved[-1])
        if rank == 0:
            say(f"resuming from checkpoint {saved[-1]}")
    torch.manual_seed(rank + 1)
    weights.requires_grad_()
    for step in range(done + 1, args.steps + 1):
        began = last_progress = time.monotonic()
        if args.dump_after and step == done + 1:
            threading.Thread(target=dump_when_stuck, daemon=True).start()
        inputs, targets = get_batch(step, truth)
        data_time = time.monotonic() - began
        loss = ((inputs @ weights - targets) ** 2).mean()
        (gradient,) = torch.autograd.grad(loss, weights)
        time.sleep(args.pause)
        dist.all_reduce(gradient, group=group)
        rate = 1.1 if args.fault == "divergence" and step >= args.at else 0.02
        weights.data -= rate * gradient / world
        times = f"data_time {data_time:.3f} | step_time {time.monotonic() - began:.3f}"
        if args.all_print or rank == 0:
            say(f"[rank {rank}] " * args.all_print + f"step {step}/{args.steps} | loss {loss.item():.4f} | {times}")
        if args.save_every and step % args.save_every == 0 and rank == 0:
            os.makedirs("ckpt", exist_ok=True)
            torch.save((weights.data, step), f"ckpt/step_{step}.pt")
            say(f"saved checkpoint to ckpt/step_{step}.pt")


dist.init_process_group("gloo")
if args.announce:
    say(f"rank {rank}/{world} on {socket.gethostname()} pid {os.getpid()}")
dist.barrier()  # start-up may take longer than a step is allowed to
train(dist.new_group(timeout=timedelta(seconds=args.timeout)))
dist.destroy_process_group()
