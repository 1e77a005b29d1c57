"""The app, as seen from its terminal."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from sample_logs.make.lines import Clock, healthy, megatron_iteration

from .harness import MILLION, SPIKETAIL, Bench, BenchError, Command, Result
from .terminal import Terminal

SAMPLES = 20
BACK = "\x7f"  # backspace: a terminal program has to wait before it can tell that an escape stands alone
# Keys that lead from the overview through the main views and back, each with text that its redraw includes.
TOUR = (
    ("\r", "zoom"),
    ("h", r"step [\d,]+ "),
    ("+", r"\d–\d"),
    ("s", "light smoothing"),
    ("s", "heavy smoothing"),
    (BACK, "drill down"),
    ("m", "filter"),
    (BACK, "drill down"),
    ("L", "search"),
    (BACK, "drill down"),
)


class GrowingLog:
    """A job early in a long run."""

    HISTORY = 2000  # steps

    def __init__(self, path: Path, seed: int = 0) -> None:
        self.path = path
        self._steps, self._clock = healthy(MILLION, seconds=1, seed=seed), Clock()
        path.write_bytes(b"")
        self.append(self.HISTORY)

    def append(self, count: int = 1) -> int:
        """Returns the latest step."""
        steps = list(islice(self._steps, count))
        with self.path.open("a") as file:
            file.writelines(megatron_iteration(step, self._clock.advance(1)) for step in steps)
        return steps[-1].number


def first_screen(bench: Bench) -> Iterator[Result]:
    """Until the latest step and loss of a huge log are drawn; for toolong, until a line of a small one is."""

    def until(command: Command, *patterns: str) -> float:
        with Terminal(bench, command) as terminal:
            return terminal.drawn(*patterns) - terminal.started

    steps = bench.scaled(10 * MILLION)
    huge, small = bench.megatron(steps), bench.scratch / "small.log"
    # Short lines are toolong's best case: it takes over half as long again to highlight Megatron's.
    small.write_text("".join(f"iteration {step} loss 2.5\n" for step in range(200)))
    ours, theirs = [], []
    for _ in range(bench.runs):
        ours.append(until([SPIKETAIL, huge], _step(steps), r"loss \d\.\d"))
        if bench.toolong:
            theirs.append(until([bench.toolong, small], r"iteration \d+"))
    toolong = ("toolong", statistics.median(theirs)) if theirs else None
    yield Result(f"{steps:,} steps", statistics.median(ours), "s", toolong, speed_up=2)


def append(bench: Bench) -> Iterator[Result]:
    log, delays = GrowingLog(bench.scratch / "append.log"), []
    pause = random.Random(0).uniform  # so as not to fall in with a timer
    with Terminal(bench, [SPIKETAIL, log.path]) as terminal:
        terminal.loaded()
        for _ in range(SAMPLES):
            terminal.wait(pause(0.5, 1))
            start = terminal.mark()
            delays.append(terminal.drawn(_step(log.append())) - start)
    yield from _latency("line to screen", delays, 100)


def keys(bench: Bench) -> Iterator[Result]:
    steps = bench.scaled(MILLION)
    with Terminal(bench, [SPIKETAIL, bench.megatron(steps)]) as terminal:
        terminal.loaded()
        yield from _latency(f"{steps:,} steps", _tour(terminal) + _tour(terminal), 50)
    with Terminal(bench, [SPIKETAIL, bench.megatron(10 * steps)]) as terminal:
        terminal.drawn(_step(10 * steps))
        delays = _tour(terminal) + _tour(terminal)
        if rates(terminal, 1, lambda: terminal.wait(1))[0] < 10:
            raise BenchError("the history had loaded before the last key; raise --scale")
        yield from _latency("while loading", delays, 50)


def memory(bench: Bench) -> Iterator[Result]:
    def peak(steps: int) -> float:
        with Terminal(bench, [SPIKETAIL, bench.megatron(steps)]) as terminal:
            return terminal.loaded().megabytes

    steps = bench.scaled(MILLION)
    once = peak(steps)
    yield Result(f"peak, {steps:,} steps", once, "MB", at_most=90)
    yield Result(f"peak, {10 * steps:,} steps", peak(10 * steps), "MB", at_most=round(1.1 * once, 1))


def idle(bench: Bench) -> Iterator[Result]:
    with Terminal(bench, [SPIKETAIL, GrowingLog(bench.scratch / "idle.log").path]) as terminal:
        terminal.loaded()
        cpu, traffic = rates(terminal, bench.scaled(60), lambda: terminal.wait(1))
    yield Result("CPU", cpu, "%", at_most=0.3)
    yield Result("to the terminal", traffic, "B/s", at_most=100)


def many_jobs(bench: Bench) -> Iterator[Result]:
    """64 jobs, each writing a line a second, spread evenly over the second."""
    logs = [GrowingLog(bench.scratch / f"job-{index:02d}.log", index) for index in range(64)]
    seconds = max(bench.scaled(30), 10)  # the app spaces out its redraws, so a shorter time might see none

    def one_second() -> None:
        start = time.perf_counter()
        for index, log in enumerate(logs, 1):
            log.append()
            terminal.wait(start + index / len(logs) - time.perf_counter())

    with Terminal(bench, [SPIKETAIL, *(log.path for log in logs)]) as terminal:
        terminal.loaded()
        cpu, traffic = rates(terminal, seconds, one_second)
        terminal.drawn(f"{GrowingLog.HISTORY + seconds:,}/")  # it was not light by falling behind
        yield Result("CPU", cpu, "%", at_most=10)
        yield Result("peak memory", terminal.megabytes, "MB", at_most=250)
        yield Result("threads", terminal.threads, "", at_most=8)
        yield Result("to the terminal", traffic / 1000, "kB/s", at_most=10)


def _step(number: int) -> str:
    return f"step {number:,}/"


def _tour(terminal: Terminal) -> list[float]:
    delays = []
    for key, text in TOUR:
        terminal.wait(0.15)
        start = terminal.press(key)
        delays.append(terminal.drawn(text) - start)
    return delays


def _latency(what: str, seconds: list[float], target: float) -> Iterator[Result]:
    yield Result(f"{what}, median of {len(seconds)}", 1000 * statistics.median(seconds), "ms", at_most=target)
    yield Result(f"{what}, worst", 1000 * max(seconds), "ms")


def rates(terminal: Terminal, seconds: int, one_second: Callable[[], None]) -> tuple[float, float]:
    """Percent of a core, and bytes a second."""
    start, cpu, received = time.perf_counter(), terminal.cpu_seconds, terminal.received
    for _ in range(seconds):
        one_second()
    elapsed = time.perf_counter() - start
    return 100 * (terminal.cpu_seconds - cpu) / elapsed, (terminal.received - received) / elapsed
