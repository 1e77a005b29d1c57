"""Turns what the user typed into jobs."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class JobSpec:
    """Where one job's logs are, and what the scheduler says of it."""

    key: str
    name: str
    paths: tuple[str, ...]  # the .out, then the .err; "-" is standard input
    scheduler: str | None = None  # Slurm's state
    time_left: float | None = None  # seconds until the time limit, when Slurm last answered
    chain: tuple[tuple[str, ...], ...] = ()  # the paths of the earlier jobs of a --join, oldest first
    slurm_id: str | None = None  # as scancel takes it: "123", or "123_4" for an array task


class Targets:
    """The jobs that a set of targets stands for. Polling may block on a file system."""

    def __init__(self, *, join: bool = False, clock: Callable[[], float] = time.monotonic) -> None:
        self._targets: list[str] = []
        self.problems: dict[str, str] = {}

    def add(self, target: str) -> None:
        self._targets.append(target)

    def poll(self, wait: bool = False) -> list[JobSpec]:
        return [JobSpec(path, os.path.basename(path), (path,)) for path in dict.fromkeys(self._targets)]
