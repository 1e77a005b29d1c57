"""`spiketail report`: read each job once, and say how it stands."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ...monitor.job.excerpts import checkpoint_exists
from ...monitor.job.job import Job
from ...monitor.leaderboard import Standing, find_column, sorted_by, standing, worst_first
from ...monitor.once import read_job
from ...monitor.settings import Settings
from ...monitor.snapshot import JobSnapshot
from ...monitor.spec import JobSpec
from ...monitor.targets.names import told_apart
from ...series import InputError
from ..output import complain, complain_of_gaps
from ..targets import targets_from
from .report_json import VERSION, job_json

_BUCKETS = 200
_FEW = 3  # up to this many runs each get a report below the table. Of more, only the worst does, if it is red


def run(args: argparse.Namespace, settings: Settings) -> int:
    if args.json and args.markdown:
        raise InputError("--json and --markdown are two forms of output: give one")
    targets = targets_from(args, follow=False)
    specs = targets.poll(wait=True)
    for message in (*targets.problems.values(), *targets.notes.values()):
        complain(message)
    jobs = _print_json(specs, settings, args.sort) if args.json else _print_text(specs, settings, args)
    return 2 if targets.problems else exit_status(jobs)


def exit_status(jobs: Iterable[JobSnapshot]) -> int:
    """2 if any data could not be read, else 1 if a job failed or has a critical alert open, else 0."""
    status = 0
    for job in jobs:
        critical = any(alert.open and alert.severity == "critical" for alert in job.diagnosis.alerts)
        status = max(status, 2 if job.problem or job.left_out else int(critical or job.diagnosis.state == "failed"))
    return status


def _read(spec: JobSpec, settings: Settings) -> tuple[Job, JobSnapshot]:
    job = read_job(spec, settings)
    snapshot = job.snapshot()
    complain_of_gaps(snapshot)
    return job, snapshot


def _print_json(specs: Sequence[JobSpec], settings: Settings, sort: str | None) -> list[JobSnapshot]:
    jobs = [_read(spec, settings)[1] for spec in specs]
    jobs = sorted_by(jobs, find_column(jobs, sort)) if sort and jobs else jobs
    print(json.dumps({"version": VERSION, "jobs": list(map(job_json, jobs))}, allow_nan=False))
    return jobs


def _print_text(specs: Sequence[JobSpec], settings: Settings, args: argparse.Namespace) -> list[JobSnapshot]:
    from . import markdown, report_table

    columns = shutil.get_terminal_size((100, 24)).columns
    ascii_only = args.ascii or not (sys.stdout.encoding or "").lower().startswith("utf")
    jobs, trends, reports = [], {}, {}
    for spec in specs:  # one at a time, so that only one run's series are in memory
        job, snapshot = _read(spec, settings)
        jobs.append(snapshot)
        trends[id(snapshot)] = job.trace(snapshot.roles.headline or "", None, None, report_table.TREND_BUCKETS)
        has_story = snapshot.series or snapshot.diagnosis.events or not snapshot.problem
        if has_story and (len(specs) <= _FEW or standing(snapshot) is Standing.CRITICAL):
            reports[id(snapshot)] = _text(job, snapshot, min(max(columns, 60), 120), ascii_only)
    column = find_column(jobs, args.sort) if args.sort and jobs else None
    told = [reports[id(job)] for job in worst_first(jobs) if id(job) in reports]
    shown = told if len(jobs) <= _FEW else told[:1]
    parts = [markdown.block(text) if args.markdown else text for text in shown]
    if len(jobs) > 1:
        ordered = sorted_by(jobs, column) if column else worst_first(jobs)
        names = dict(
            zip(map(id, jobs), told_apart([job.name for job in jobs], [spec.name for spec in specs]), strict=True)
        )
        rows = [replace(job, name=names[id(job)]) for job in ordered]
        table = report_table.ReportTable(rows, [trends[id(job)] for job in ordered], column, ascii_only)
        parts.insert(0, table.markdown() if args.markdown else table.text(max(columns, 60)))
    if len(jobs) > _FEW:
        parts.append(f"Name {'another' if shown else 'a'} run to get its report.")
    if parts:
        print("\n\n".join(parts))
    return jobs


def _text(job: Job, snapshot: JobSnapshot, width: int, ascii_only: bool) -> str:
    from . import report_text

    explanations = {alert.id: job.explain(alert.id) for alert in snapshot.diagnosis.alerts}
    rollbacks = [snapshot.diagnosis.rollback, *(explanation.rollback for explanation in explanations.values())]
    paths = {rollback.path for rollback in rollbacks if rollback and rollback.path}
    return report_text.render(
        snapshot,
        explanations,
        {name: job.trace(name, None, None, _BUCKETS) for name in report_text.charted(snapshot)},
        width=width,
        ascii_only=ascii_only,
        checkpoints={path: checkpoint_exists(path, snapshot.paths) for path in paths},
    )
