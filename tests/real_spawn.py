"""Starts a node's ranks with torch.multiprocessing.spawn: `python real_spawn.py COUNT SCRIPT [ARGUMENT]...`."""

import os
import runpy
import sys

import torch.multiprocessing


def run(local_rank, count, command):
    node, nodes = int(os.environ["SLURM_NODEID"]), int(os.environ["SLURM_NNODES"])
    os.environ.update(RANK=str(node * count + local_rank), WORLD_SIZE=str(nodes * count))
    sys.argv = command
    runpy.run_path(command[0])


if __name__ == "__main__":
    torch.multiprocessing.spawn(run, (int(sys.argv[1]), sys.argv[2:]), nprocs=int(sys.argv[1]))
