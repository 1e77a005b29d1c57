"""What every benchmark is given, and what it gives back."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .inputs import FAMILIES

Command = list[str | Path]
SPIKETAIL = Path(sys.executable).with_name("spiketail")
MILLION = 1_000_000


class BenchError(Exception):
    """A program under test did not do its job, so there is nothing to time."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak


@dataclass(frozen=True)
class Result:
    """One line of the table. Less is always better."""

    what: str
    value: float
    unit: str
    rival: tuple[str, float] | None = None  # a name and its figure, in the same unit
    at_most: float | None = None
    speed_up: float | None = None  # the target for the rival's figure divided by ours

    @property
    def ratio(self) -> float | None:
        return self.rival[1] / self.value if self.rival else None

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.value <= self.at_most
        return self.ratio >= self.speed_up if self.ratio and self.speed_up else None


@dataclass(frozen=True)
class Bench:
    cache: Path
    scratch: Path
    scale: float = 1
    runs: int = 3
    cpu_time: bool = False
    lnav: str | None = None
    toolong: str | None = None

    @property
    def environment(self) -> dict[str, str]:
        """Nothing of the user's, whose settings might send notifications."""
        terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        return {"PATH": os.defpath, "HOME": str(self.scratch), **terminal}

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 2)

    def megatron(self, steps: int) -> Path:
        return FAMILIES["megatron"].file(self.cache, steps)

    def output(self, command: Command) -> bytes:
        run = subprocess.run(command, env=self.environment, cwd=self.scratch, capture_output=True)
        _check_exit(command, run.returncode, run.stderr)
        return run.stdout

    def time(self, *commands: Command) -> list[Cost]:
        """The median cost of each on one core. They take turns, so that a busy spell falls on all alike."""
        rounds = [[self._run(command) for command in commands] for _ in range(self.runs)]
        return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]

    def _run(self, command: Command) -> Cost:
        cores = os.sched_getaffinity(0)
        with tempfile.TemporaryFile() as errors:
            os.sched_setaffinity(0, {max(cores)})  # the child inherits it
            start = time.perf_counter()
            try:
                process = subprocess.Popen(
                    command,
                    env=self.environment,
                    cwd=self.scratch,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                )
            finally:
                os.sched_setaffinity(0, cores)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = usage.ru_utime + usage.ru_stime if self.cpu_time else time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(0)
            _check_exit(command, process.returncode, errors.read())
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def _check_exit(command: Command, code: int, errors: bytes) -> None:
    """An exit with 1 and no traceback is spiketail's verdict on a run that went wrong."""
    if code not in (0, 1) or b"Traceback" in errors:
        complaint = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise BenchError(f"{Path(command[0]).name} exited with {code}: {complaint}")
