"""`spiketail probe JOBID`: where each rank of a running job is now, and how busy its GPUs are."""

from __future__ import annotations

import argparse
import json
from typing import Any

from ...monitor.probe import Probe, probe
from ...monitor.probe_text import describe
from ...monitor.settings import Settings


def run(args: argparse.Namespace, settings: Settings) -> int:
    result = probe(args.jobid)
    print(json.dumps(_document(result)) if args.json else "\n".join(describe(result)))
    return 0 if any(group.frames for group in result.groups) else 1


def _document(result: Probe) -> dict[str, Any]:
    groups = [
        {
            "processes": [worker._asdict() for worker in group.workers],
            "frames": [frame._asdict() for frame in group.frames],
            "kernel_wait": group.kernel_wait,
        }
        for group in result.groups
    ]
    gpus = [gpu._asdict() for gpu in result.gpus]
    return {"version": 1, "slurm_id": result.slurm_id, "groups": groups, "gpus": gpus, "notes": result.notes}
