"""Runs the user's command for an alert. What the log said reaches it as data, never as part of the command."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any

from ...series.formatting import printable

AlertJson = Mapping[str, Any]

MAX_RUNNING = 4  # a sweep can fail all at once, and login nodes limit processes
TIMEOUT = 600.0
_MAX_VALUE = 4_096  # as long as any path; a variable of 128 kB would make the command fail to start


class Hooks:
    """A queue of runs of one command, which moves when polled. Each run is for one alert, given as its JSON."""

    def __init__(self, command: str, stdout: int | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._command = command
        self._stdout = stdout
        self._clock = clock
        self._queued: deque[tuple[Hashable, AlertJson]] = deque()
        self._running: dict[subprocess.Popen[bytes], tuple[AlertJson, float]] = {}  # each with its deadline

    @property
    def busy(self) -> bool:
        return bool(self._queued or self._running)

    @property
    def has_queue(self) -> bool:
        return bool(self._queued)

    def add(self, alert: AlertJson, incident: Hashable = None) -> None:
        self._queued.append((incident, alert))

    def cancel(self, incident: Hashable) -> list[str]:
        """Drop the runs that still wait for an incident which is over, and say so."""
        dropped = [alert for key, alert in self._queued if key == incident]
        self._queued = deque(entry for entry in self._queued if entry[0] != incident)
        return [_report(alert, "was not run, as the trouble was over before its turn came") for alert in dropped]

    def abandon(self) -> list[str]:
        """Say which runs will never start. Those that have started are left to finish."""
        dropped, self._queued = self._queued, deque()
        return [_report(alert, "was not run, as spiketail was stopped") for _, alert in dropped]

    def poll(self) -> list[str]:
        """Start what there is room for, and say what has failed."""
        failures = []
        for process, (alert, deadline) in list(self._running.items()):
            if process.poll() is None and self._clock() < deadline:
                continue
            del self._running[process]
            if process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                failures.append(_report(alert, f"was killed, as it still ran after {TIMEOUT / 60:.0f} minutes"))
            elif process.returncode:
                failures.append(_report(alert, f"failed with status {process.returncode}"))
        while self._queued and len(self._running) < MAX_RUNNING:
            _, alert = self._queued.popleft()
            try:
                self._running[self._start(alert)] = alert, self._clock() + TIMEOUT
            except OSError as error:
                failures.append(_report(alert, f"could not be started: {error.strerror}"))
        return failures

    def _start(self, alert: AlertJson) -> subprocess.Popen[bytes]:
        # sbatch hands its environment on to the job, so the notification URLs stay behind.
        env = {name: value for name, value in os.environ.items() if not name.startswith("SPIKETAIL_")}
        for name, value in alert.items():
            env[f"SPIKETAIL_{name.upper()}"] = printable("" if value is None else str(value))[:_MAX_VALUE]
        process = subprocess.Popen(
            ["/bin/sh", "-c", self._command],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=self._stdout,
            env=env,
            start_new_session=True,
        )
        assert process.stdin
        # The command need not read its input. An alert is far smaller than a pipe holds.
        with suppress(BrokenPipeError), process.stdin as pipe:
            os.set_blocking(pipe.fileno(), False)
            pipe.write(json.dumps(alert).encode() + b"\n")
        return process


def _report(alert: AlertJson, what_happened: str) -> str:
    return f"--exec: the command for {alert.get('job')} ({alert.get('kind')}) {what_happened}"
