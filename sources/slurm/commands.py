"""Runs Slurm's commands, and reads the tables that they print."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ...series.patterns import lazy_regex

if TYPE_CHECKING:
    from subprocess import CompletedProcess

TIMEOUT = 30.0  # Slurm's own clients give up on a message after 10 s, and may try again
SEPARATOR = "\x1f"  # job names and paths may hold any printable character
BLANK = ("", "N/A", "n/a", "(null)")

Runner = Callable[[Sequence[str]], "CompletedProcess[bytes]"]

_DURATION = lazy_regex(r"(?:(?:([0-9]+)-)?([0-9]+):)?([0-9]+):([0-9]+)")


def run_command(command: Sequence[str]) -> CompletedProcess[bytes]:
    import subprocess  # 4 ms that most reports have no use for

    # A user's SQUEUE_PARTITION or the like would hide jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SACCT_"))}
    env["SLURM_TIME_FORMAT"] = "%s"
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"no reply in {TIMEOUT:.0f} s") from None


def output(run: Runner, command: Sequence[str]) -> str:
    """What a command prints. If it fails, ChildProcessError carries its last words."""
    done = run(command)
    # Asked for one id that it does not know, squeue fails; asked for several, it leaves them out.
    if done.returncode and b"Invalid job id" not in done.stderr:
        raise ChildProcessError(last_line(done.stderr) or f"exit status {done.returncode}")
    return os.fsdecode(done.stdout)


def last_line(text: bytes) -> str:
    return os.fsdecode(text).strip().rpartition("\n")[2][:200]


def rows(text: str, fields: Sequence[str]) -> Iterator[dict[str, str]]:
    """A row may take several lines, as `sbatch --wrap` keeps those of its script. Other text is skipped."""
    cells: list[str] = []
    for line in text.split("\n"):
        first, *rest = line.split(SEPARATOR)
        if cells:
            cells[-1:] = [f"{cells[-1]}\n{first}", *rest]
        elif rest:
            cells = [first, *rest]
        if len(cells) >= len(fields):  # the name is last, so nothing in it can shift the others
            yield dict(zip(fields, cells, strict=False))
            cells = []


def seconds(text: str) -> float | None:
    """Slurm's [[days-]hours:]minutes:seconds; None for UNLIMITED, NOT_SET and INVALID."""
    if not (match := _DURATION.fullmatch(text)):
        return None
    return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True))


def moment(text: str) -> float | None:
    """Seconds since 1970; None for N/A, NONE and Unknown. A site's wrapper may keep Slurm's own way of writing it."""
    try:
        return float(text) if text.isdecimal() else datetime.fromisoformat(text).timestamp()
    except ValueError:
        return None
