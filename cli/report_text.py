"""The readable report."""

from __future__ import annotations

from collections.abc import Mapping

from ..detectors.alert import Explanation
from ..monitor.snapshot import JobSnapshot
from ..series import Trace
from ..series.sparkline import sparkline
from ..series.text import printable


def render(
    job: JobSnapshot,
    explanations: Mapping[str, Explanation],
    traces: Mapping[str, Trace],
    *,
    width: int = 100,
    ascii_only: bool = False,
    checkpoints: Mapping[str, bool | None] | None = None,
) -> str:
    """`explanations` are by alert id, `traces` by series, and `checkpoints` says which rollback paths exist."""
    lines = [f"{job.name}: {job.diagnosis.state}", *(alert.message for alert in job.diagnosis.alerts)]
    lines += [f"{name} {sparkline(trace, width // 3, ascii_only)}" for name, trace in traces.items()]
    return "\n".join(map(printable, lines))
