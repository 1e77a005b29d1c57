"""`spiketail plot`: runs as a picture for a slide."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

from ...monitor.once import all_jobs, read_job
from ...monitor.settings import Settings
from ...monitor.snapshot import JobSnapshot
from ...series import InputError
from ...series.roles import ranked, worth_a_chart
from ..metric_patterns import matches, no_such_metric
from ..output import complain_of_gaps

_FORMATS = (".png", ".svg", ".pdf")
_BUCKETS = 1200  # about one for each pixel across
_USUAL_PANELS, _MOST_PANELS = 4, 12


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not args.targets:
        raise InputError("name the log to plot, as in: spiketail plot job.out -o loss.png")
    if os.path.splitext(args.output)[1].lower() not in _FORMATS:
        raise InputError(f"{args.output}: the picture's name must end in .png, .svg or .pdf")
    try:
        from .. import figure
    except ImportError:
        raise InputError("to draw pictures, install spiketail[plot]") from None

    runs, status = [], 0
    for spec in all_jobs(args.targets, join=args.join, separate=args.separate):
        job = read_job(spec, settings)
        snapshot = job.snapshot()
        if complain_of_gaps(snapshot):
            status = 2
        # A few more than are drawn, as another run may lead with other series.
        names = _wanted(snapshot, args.metric)[: 2 * _MOST_PANELS]
        runs.append(figure.PlottedRun(snapshot, {name: job.trace(name, None, None, _BUCKETS) for name in names}))

    all_names = list(dict.fromkeys(name for each in runs for name in each.snapshot.series))
    for pattern in args.metric or ():
        if not any(matches(name, pattern) for name in all_names):
            raise no_such_metric(pattern, all_names)
    names = list(dict.fromkeys(name for each in runs for name in each.traces))
    if not names:
        raise InputError("there is nothing to draw, as no metrics were found; see spiketail explain")
    if args.metric and len(names) > _MOST_PANELS:
        raise InputError(f"over {_MOST_PANELS} metrics match, which is more than a slide holds; narrow --metric")

    baseline = None
    if settings.baseline:
        traces = {name: settings.baseline.store.trace(name, None, None, _BUCKETS) for name in names}
        baseline = figure.PlottedRun(settings.baseline.snapshot, traces)
    figure.draw(runs, names if args.metric else names[:_USUAL_PANELS], baseline, args.output)
    return status


def _wanted(job: JobSnapshot, patterns: Sequence[str] | None) -> list[str]:
    troubled = [alert.metric for alert in job.diagnosis.alerts if alert.severity == "critical"]
    names = ranked(job.roles, job.series, first=[job.roles.best_metric, *troubled])
    if patterns:
        return [name for name in dict.fromkeys([*names, *job.series]) if any(matches(name, each) for each in patterns)]
    return [name for name in names if name == names[0] or worth_a_chart(job.roles, name, job.series[name])]
