"""A program that keeps running, watched from the other side of a pseudo-terminal. Needs Linux's /proc."""

from __future__ import annotations

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

from .harness import Bench, BenchError, Command, Cost

ROWS, COLUMNS = 40, 140
DRAW_TIMEOUT, LOAD_TIMEOUT = 20, 600  # seconds
_ESCAPE = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
_TICK = 1 / os.sysconf("SC_CLK_TCK")


class Terminal:
    def __init__(self, bench: Bench, command: Command) -> None:
        self._bench = bench
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self.received = 0  # bytes
        self._unseen = b""
        self.started = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            env=bench.environment,
            cwd=bench.scratch,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._master)

    def press(self, keys: str) -> float:
        """Returns the moment at which they were sent."""
        now = self.mark()
        os.write(self._master, keys.encode())
        return now

    def mark(self) -> float:
        """Forget what has been drawn, so that `drawn` waits for something new. Returns the time."""
        self._unseen = b""
        return time.perf_counter()

    def drawn(self, *patterns: str) -> float:
        """Wait until text matching every pattern has been drawn since the last mark, and return that moment."""
        deadline = time.perf_counter() + DRAW_TIMEOUT
        while (now := time.perf_counter()) < deadline:
            text = self._text()
            if all(re.search(pattern, text) for pattern in patterns):
                return now
            self._read(1)
        raise BenchError(f"never drawn: {patterns}")

    def wait(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def loaded(self) -> Cost:
        """Wait until the program has rested for half a second, and return what it took to get there."""
        samples = [(self.started, 0.0)]
        while samples[-1][0] < self.started + LOAD_TIMEOUT:
            self.wait(_TICK)
            now, cpu = time.perf_counter(), self.cpu_seconds
            samples.append((now, cpu))
            rested = next(moment for moment, used in samples if cpu - used < 1.5 * _TICK)
            if now - rested > 0.5 and cpu > 2 * _TICK:
                return Cost(cpu if self._bench.cpu_time else rested - self.started, self.megabytes)
        raise BenchError("it never came to rest")

    @property
    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) * _TICK  # utime and stime, of all threads

    @property
    def megabytes(self) -> float:
        """At the peak."""
        return self._status("VmHWM") * 1024 / 1e6

    @property
    def threads(self) -> int:
        return self._status("Threads")

    def _status(self, field: str) -> int:
        return int(Path(f"/proc/{self._process.pid}/status").read_text().partition(f"{field}:")[2].split()[0])

    def _text(self) -> str:
        return _ESCAPE.sub(b"", self._unseen).decode(errors="replace")

    def _read(self, timeout: float) -> None:
        if select.select([self._master], [], [], timeout)[0]:
            try:
                data = os.read(self._master, 1 << 16)
            except OSError as error:
                raise BenchError(f"it exited: {self._text().strip().splitlines()[-1:]}") from error
            self.received += len(data)
            self._unseen = self._unseen[-(1 << 17) :] + data  # a few screens
