"""A month of a job that keeps failing and restarting, followed on a simulated clock.

python -m benchmarks.month LAYOUT DAYS      prints the peak memory and the live objects after each day

The layout is `appended`, `two-streams` (errors go to a file of their own) or `overwritten` (by each launch).
"""

from __future__ import annotations

import gc
import os
import random
import resource
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.notify.news import ChangeTracker
from spiketail.monitor.snapshot import JobSnapshot
from spiketail.tui.grid.area import Grid
from spiketail.tui.model.session import Session
from spiketail.tui.workspace import Workspace

from sample_logs.make.lines import Clock, Step, megatron_iteration

from .failures import traceback

LAUNCHES_A_DAY, STEPS_A_LAUNCH, STEP_SECONDS = 48, 180, 10
_ERRORS = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}.00 MiB",
    "RuntimeError: CUDA error: an illegal memory access was encountered at 0x{}",
    "KeyError: 'shard-{}'",
)


class Month:
    """The job, and all that the app and `watch` keep of it."""

    def __init__(self, folder: Path, layout: str, steps: int = STEPS_A_LAUNCH) -> None:
        self.log = folder / "job.out"
        self.happened: Counter[str] = Counter()  # red incidents, by kind
        self.announced: Counter[str] = Counter()
        self._errors = folder / "job.err" if layout == "two-streams" else self.log
        self._overwrites, self._steps = layout == "overwritten", steps
        self._random, self._wall_clock, self._now, self._saved = random.Random(0), Clock(), 0.0, 0
        self._monitor = Monitor(clock=lambda: self._now, file_events=False)
        self._changes = ChangeTracker(old_news=True, clock=lambda: self._now)
        self._workspace = Workspace(Session(self._monitor))
        self.log.touch()
        self._errors.touch()
        self._monitor.open(str(self.log))
        while not self._monitor.snapshot.jobs:
            self._monitor.settle()

    @property
    def job(self) -> JobSnapshot:
        return self._monitor.snapshot.jobs[0]

    def launch(self) -> None:
        """It resumes, saves and dies. After the save, one launch in four goes NaN, and one in four has a spike."""
        if self._overwrites:
            self.log.write_text("")
        self._write(self.log, f"loading checkpoint from /scratch/checkpoints at iteration {self._saved}\n")
        self._wait(3)
        start, self._saved = self._saved, self._saved + self._steps * 2 // 3
        self._train(range(start + 1, self._saved + 1), lambda _: 1)
        self._write(self.log, f"successfully saved checkpoint from iteration {self._saved} to /scratch/checkpoints\n")
        rest, trouble = range(self._saved + 1, start + self._steps + 1), self._random.choice(["nan", "spike", "", ""])
        factor = {"nan": float("nan"), "spike": 4.0}.get(trouble, 1.0)
        self._train(rest, lambda step: factor if step > rest[-6] else 1)
        self._wait(self._steps * STEP_SECONDS)
        self._write(self._errors, traceback(self._random.choice(_ERRORS).format(self._random.randrange(10**6))))
        self._write(self._errors, f"srun: error: gpu{self._random.randrange(4)}: task 0: Exited with exit code 1\n")
        self._wait(3)
        self.happened.update(["crash", *{"nan": ["nonfinite"], "spike": ["spike"]}.get(trouble, [])])

    def draw(self) -> None:
        self._workspace.update(self._monitor.snapshot)
        self._workspace.render(Grid(140, 40))

    def stop(self) -> None:
        self._monitor.stop()

    def _train(self, steps: range, factor: Callable[[int], float]) -> None:
        def lines() -> Iterator[str]:
            for number in steps:
                loss = (2 + 50 / (number + 20)) * self._random.gauss(1, 0.005) * factor(number)
                step = Step(number, 10**7, loss, self._random.gauss(1, 0.05), 3e-4, STEP_SECONDS)
                yield megatron_iteration(step, self._wall_clock.advance(STEP_SECONDS))

        self._write(self.log, "".join(lines()))

    def _write(self, path: Path, text: str) -> None:
        with path.open("a") as file:
            file.write(text)

    def _wait(self, seconds: float) -> None:
        self._now += seconds
        self._monitor.settle()
        changes = self._changes.update(self._monitor.snapshot)
        self.announced.update(change.alert.kind for change in changes if change.alert and change.news == "critical")


def main(layout: str, days: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        month = Month(Path(folder), layout)
        for _ in range(days):
            for _ in range(LAUNCHES_A_DAY):
                month.launch()
            month.draw()
            gc.collect()
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6, sys.getallocatedblocks(), flush=True)
        month.stop()
    if month.announced != month.happened:
        sys.exit(f"{dict(month.announced)} were announced, of {dict(month.happened)}")


if __name__ == "__main__":
    os.environ["SLURM_CONF"] = os.devnull
    main(sys.argv[1], int(sys.argv[2]))
