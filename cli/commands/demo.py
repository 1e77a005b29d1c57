"""`spiketail --demo`: the sample logs, written out again bit by bit as if their jobs were running."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from ... import sample_logs

# Name: (the share of it that is there at the start, seconds for the rest). The first goes wrong within a few
# seconds, and the others one after another, so that each can be watched.
SCRIPT = {
    "neox-scale-collapse.log": (0.64, 16),
    "megatron-spike.log": (0.45, 50),
    "trainer-blowup.log": (0.35, 45),
    "neox-comms-slowdown.log": (0.35, 70),
    "composer-divergence.log": (0.35, 70),
    "megatron-crash.log": (0.40, 45),
    "grpo-collapse.log": (0.45, 40),
    "lost-rank.log": (0.20, 40),
    "lightning-early-stop.log": (0.20, 30),
    **{f"sweep-lr{lr}-wd{decay}.log": (0.20, 25) for lr in (0.0001, 0.001, 0.03) for decay in (0.0, 0.1)},
}
TICK = 0.2


class Copy:
    """One sample, and how much of it has been written."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / name
        self._lines = files(sample_logs).joinpath(name).read_bytes().splitlines(keepends=True)
        self._written = 0

    def advance(self, elapsed: float) -> bool:
        """Append the lines that are due by now. Returns whether any are left."""
        head, seconds = SCRIPT[self.path.name]
        due = int(len(self._lines) * min(head + (1 - head) * elapsed / seconds, 1))
        if due > self._written:
            with self.path.open("ab") as log:
                log.writelines(self._lines[self._written : due])
            self._written = due
        return self._written < len(self._lines)


@contextmanager
def replay() -> Iterator[list[str]]:
    """The paths of logs that grow in a temporary folder until the block ends."""
    with tempfile.TemporaryDirectory(prefix="spiketail-demo-") as folder:
        copies = [Copy(Path(folder), name) for name in SCRIPT]
        for copy in copies:
            copy.advance(0)
        stop = threading.Event()
        writer = threading.Thread(target=_play, args=(copies, stop), name="demo", daemon=True)
        writer.start()
        try:
            yield [str(copy.path) for copy in copies]
        finally:
            stop.set()
            writer.join()


def _play(copies: list[Copy], stop: threading.Event) -> None:
    start = time.monotonic()
    while copies and not stop.wait(TICK):
        copies = [copy for copy in copies if copy.advance(time.monotonic() - start)]
