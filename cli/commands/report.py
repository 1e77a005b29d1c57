"""`spiketail report`: read each job once, and say how it stands."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from collections.abc import Iterable

from ...monitor.job.excerpts import checkpoint_exists
from ...monitor.job.job import Job
from ...monitor.once import find_jobs, read_job
from ...monitor.settings import Settings
from ...monitor.snapshot import JobSnapshot
from ...monitor.targets import default_targets
from ..output import complain
from .report_json import VERSION, job_json

_BUCKETS = 200


def run(args: argparse.Namespace, settings: Settings) -> int:
    specs, targets = find_jobs(args.targets or default_targets(), join=args.join, separate=args.separate)
    for message in (*targets.problems.values(), *targets.notes.values()):
        complain(message)
    status, documents, gap = 2 if targets.problems else 0, [], ""
    for spec in specs:
        job = read_job(spec, settings)
        snapshot = job.snapshot()
        status = max(status, exit_status([snapshot]))
        if snapshot.problem:
            complain(snapshot.problem)
        if args.json:
            documents.append(job_json(snapshot))
        elif snapshot.series or snapshot.diagnosis.events or not snapshot.problem:
            print(gap + _text(job, snapshot, args.ascii), flush=True)
            gap = "\n"
    if args.json:
        print(json.dumps({"version": VERSION, "jobs": documents}, allow_nan=False))
    return status


def exit_status(jobs: Iterable[JobSnapshot]) -> int:
    """2 if a log cannot be read, else 1 if a job failed or has a critical alert open, else 0."""
    status = 0
    for job in jobs:
        critical = any(alert.open and alert.severity == "critical" for alert in job.diagnosis.alerts)
        status = max(status, 2 if job.problem else int(critical or job.diagnosis.state == "failed"))
    return status


def _text(job: Job, snapshot: JobSnapshot, ascii_only: bool) -> str:
    from . import report_text

    explanations = {alert.id: job.explain(alert.id) for alert in snapshot.diagnosis.alerts}
    rollbacks = [snapshot.diagnosis.rollback, *(explanation.rollback for explanation in explanations.values())]
    paths = {rollback.path for rollback in rollbacks if rollback and rollback.path}
    return report_text.render(
        snapshot,
        explanations,
        {name: job.trace(name, None, None, _BUCKETS) for name in report_text.charted(snapshot)},
        width=min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120),
        ascii_only=ascii_only or not (sys.stdout.encoding or "").lower().startswith("utf"),
        checkpoints={path: checkpoint_exists(path, snapshot.paths) for path in paths},
    )
