"""What the commands that print have in common."""

from __future__ import annotations

import sys
from contextlib import suppress

from ..monitor.snapshot import JobSnapshot
from ..series.formatting import printable


def complain(message: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"spiketail: {printable(message)}", file=sys.stderr)


def complain_of_gaps(job: JobSnapshot) -> bool:
    """Say what of a run could not be read. Returns whether there is anything, and so the exit status must be 2."""
    gaps = [gap for gap in (*job.left_out, job.problem) if gap]
    for gap in gaps:
        complain(gap)
    return bool(gaps)
