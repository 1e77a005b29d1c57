"""Many jobs at once, and one job that fails for a long time."""

from __future__ import annotations

import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from sample_logs.make.experiments import sweep_trial

from .failures import STEPS_BETWEEN_CRASHES
from .harness import SPIKETAIL, Bench, BenchError, Result
from .inputs import FAMILIES
from .live import rates
from .post_training import grpo
from .terminal import Terminal

LAYOUTS = ("appended", "two-streams", "overwritten")  # of the logs in `month`


def crash_loop(bench: Bench) -> Iterator[Result]:
    restarts = bench.scaled(3000)
    log = FAMILIES["crash-loop"].file(bench.cache, restarts * STEPS_BETWEEN_CRASHES)
    with Terminal(bench, [SPIKETAIL, log]) as terminal:
        yield Result(f"the app's peak, {restarts:,} restarts", terminal.loaded().megabytes, "MB", at_most=90)


def month(layout: str, bench: Bench) -> Iterator[Result]:
    """The limits on alerts, events and points are all reached within the first half, so the second must add nothing.

    The peak also moves by a few percent with the allocator, so what is kept is judged by the objects that are alive.
    """
    days, root = bench.scaled(30), Path(__file__).parent.parent
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.month", layout, str(days)], cwd=root, capture_output=True, text=True
    )
    if run.returncode:
        raise BenchError(run.stderr.strip().rpartition("\n")[2])
    daily = [tuple(map(float, line.split())) for line in run.stdout.splitlines()]
    (half_peak, half_objects), (peak, objects) = daily[days // 2 - 1], daily[-1]
    yield Result(f"peak after {days} days", peak, "MB", (f"after {days // 2}", half_peak), 90)
    yield Result(f"live objects, against day {days // 2}", objects / half_objects, "x", at_most=1.02)


def sweep(bench: Bench) -> Iterator[Result]:
    folder, count = bench.scratch / "sweep", bench.scaled(200)
    folder.mkdir()
    for number in range(count):
        log = folder / f"trial-{number:03d}.log"
        log.write_text("".join(sweep_trial((number + 1) / 10_000, number % 2 / 10)))
        os.utime(log, (time.time() - 3600,) * 2)  # for 40 s after its last line, a run might yet go on
    with Terminal(bench, [SPIKETAIL, folder]) as terminal:
        yield Result(f"{count} runs, the table", terminal.drawn(rf"{count} jobs") - terminal.started, "s", at_most=1)
        cost = terminal.loaded()
        yield Result("all read", cost.seconds, "s", at_most=5)
        yield Result("peak memory", cost.megabytes, "MB", at_most=150)
        yield Result("idle CPU", rates(terminal, bench.scaled(60), lambda: terminal.wait(1))[0], "%", at_most=0.5)
    for command in ("report", "export"):
        yield Result(command, bench.time([SPIKETAIL, command, folder])[0].seconds, "s")


def watch_many(bench: Bench) -> Iterator[Result]:
    """64 jobs that each print 25 values a second. One after another, a few go NaN, and a few norms spike."""
    history, seconds = 200, max(bench.scaled(30), 6)
    logs = {bench.scratch / f"grpo-{number:02d}.log": grpo(100_000) for number in range(64)}
    for path, lines in logs.items():
        path.write_text("".join(next(lines) for _ in range(history)))
    broken, pause = iter(logs), random.Random(0).uniform  # so as not to fall in with a timer

    def one_second() -> None:
        start = time.perf_counter()
        for number, (path, lines) in enumerate(logs.items(), 1):
            with path.open("a") as file:
                file.write(next(lines))
            terminal.wait(start + number / len(logs) - time.perf_counter())

    def delay(key: str, value: str, label: str) -> float:
        one_second()
        terminal.wait(pause(0, 1))
        path, start = next(broken), terminal.mark()
        with path.open("a") as file:  # with the next step, as the newest under a bar may yet be drawn again
            file.write(re.sub(f"(?<='{key}': )[^,]+", value, next(logs[path])) + next(logs[path]))
        return terminal.drawn(rf"{label} {path.name}") - start

    with Terminal(bench, [SPIKETAIL, "watch", *logs]) as terminal:
        terminal.loaded()
        cpu, _ = rates(terminal, seconds, one_second)
        yield Result("CPU", cpu, "%", at_most=10)
        for what, *trouble in (("NaN", "loss", "nan", "CRITICAL"), ("spike", "grad_norm", "99.5", "WARNING")):
            worst = max(delay(*trouble) for _ in range(5))
            yield Result(f"a {what} to its line, worst of 5", worst, "s", at_most=1.5)
