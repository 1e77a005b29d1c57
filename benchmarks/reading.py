"""How long it takes to read a log that is already there."""

from __future__ import annotations

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from .harness import MILLION, SPIKETAIL, Bench, BenchError, Command, Cost, Result
from .inputs import Family
from .lengthen import lengthened
from .terminal import Terminal

HERE = Path(__file__).parent
INTERFACES = ("report", "export", "read()", "plot", "watch", "app")
READ = "import sys; from spiketail.monitor import read; read(sys.argv[1])"


def million(bench: Bench) -> Iterator[Result]:
    """Against lnav exporting the loss with a format written for the purpose."""
    steps = bench.scaled(MILLION)
    log = bench.megatron(steps)
    _check_read(bench, log, steps)
    commands: list[Command] = [[SPIKETAIL, "report", log], [SPIKETAIL, "export", log, "--metric", "loss"]]
    if bench.lnav:
        query = ["-c", ";SELECT iteration, loss FROM megatron", "-c", ":write-csv-to -"]
        commands.append([bench.lnav, "-n", "-I", HERE / "lnav", *query, log])
    for command in commands[1:]:
        _check_export(bench, command, steps)
    report, export, *lnav = bench.time(*commands)
    seconds, megabytes = [("lnav", figure) for figure in lnav[0]] if lnav else (None, None)
    yield Result(f"report, {steps:,} steps, {_size(log)}", report.seconds, "s", seconds, speed_up=3)
    yield Result("report, peak memory", report.megabytes, "MB", megabytes, at_most=90)
    yield Result("export --metric loss", export.seconds, "s", seconds, speed_up=1)


def start_up(bench: Bench) -> Iterator[Result]:
    report, usage = bench.time([SPIKETAIL, "report", bench.megatron(200)], [SPIKETAIL, "--help"])
    yield Result("report, 200 steps", report.seconds, "s", at_most=0.2)
    yield Result("--help", usage.seconds, "s", at_most=0.08)


def scaling(bench: Bench) -> Iterator[Result]:
    steps = bench.scaled(MILLION)
    once, tenfold = bench.time(*([SPIKETAIL, "report", bench.megatron(count)] for count in (steps, 10 * steps)))
    yield Result(f"report, {10 * steps:,} steps over {steps:,}", tenfold.seconds / once.seconds, "x", at_most=11)


def family(kind: Family, bench: Bench) -> Iterator[Result]:
    """Every interface on a small and a large input."""
    for steps, large in ((max(kind.steps // 500, 2), False), (bench.scaled(kind.steps), True)):
        log = kind.file(bench.cache, steps)
        _check_read(bench, log, steps)
        yield _against_baseline(bench, f"report, {_size(log)}", log, kind.baseline if large else None, kind.speed_up)
        for interface in INTERFACES[1:]:
            yield Result(f"{interface}, {_size(log)}", _cost(bench, interface, log).seconds, "s")


def growth(kind: Family, bench: Bench) -> Iterator[Result]:
    """What ten times the large input costs, as a multiple. It is made for this alone, as it takes 600 MB."""
    steps = bench.scaled(kind.steps)
    log, longer = kind.file(bench.cache, steps), kind.file(bench.scratch, 10 * steps)
    _check_read(bench, longer, 10 * steps)
    for interface in INTERFACES:
        once, tenfold = _cost(bench, interface, log), _cost(bench, interface, longer)
        yield Result(f"{interface}, time to {tenfold.seconds:.1f} s", tenfold.seconds / once.seconds, "x", at_most=11)
        memory = tenfold.megabytes / once.megabytes
        yield Result(f"{interface}, memory to {tenfold.megabytes:.0f} MB", memory, "x", at_most=10)
    longer.unlink()


def _cost(bench: Bench, interface: str, log: Path) -> Cost:
    """The app and `watch` are timed until they come to rest."""
    commands: dict[str, Command] = {
        "read()": [sys.executable, "-c", READ, log],
        "plot": [SPIKETAIL, "plot", log, "-o", "plot.png"],
        "app": [SPIKETAIL, log],
    }
    command = commands.get(interface, [SPIKETAIL, interface, log])
    if interface in ("watch", "app"):
        return statistics.median_low(_load(bench, command) for _ in range(bench.runs))
    return bench.time(command)[0]


def real(log: Path, bench: Bench) -> Iterator[Result]:
    """A log as it is and, if it is 100 kB of plain text or more, lengthened to 60 MB."""
    yield _against_baseline(bench, f"report, {_size(log)}", log, None)
    if log.stat().st_size >= 100_000 and log.suffix in ("", ".log", ".out", ".err", ".txt"):
        longer = bench.scratch / f"longer{log.suffix}"
        with longer.open("wb") as file:
            file.writelines(lengthened(log, bench.scaled(60 * MILLION)))
        yield _against_baseline(bench, f"report, lengthened to {_size(longer)}", longer, "regex", speed_up=1)
        longer.unlink()  # or a later .err would be read with this .out, as one job


def _against_baseline(bench: Bench, what: str, log: Path, baseline: str | None, speed_up: float = 2) -> Result:
    report: Command = [SPIKETAIL, "report", log]
    if not baseline:
        return Result(what, bench.time(report)[0].seconds, "s")
    ours, theirs = bench.time(report, [sys.executable, HERE / "baselines.py", baseline, log])
    return Result(what, ours.seconds, "s", (f"{baseline} loop", theirs.seconds), speed_up=speed_up)


def _load(bench: Bench, command: Command) -> Cost:
    with Terminal(bench, command) as terminal:
        return terminal.loaded()


def _check_read(bench: Bench, log: Path, steps: int) -> None:
    """Reading nothing would be quick. This also brings the file into the page cache."""
    report = bench.output([SPIKETAIL, "report", "--json", log])
    (job,) = json.loads(report)["jobs"]
    count = job["series"].get(job["headline"], {}).get("count", 0)
    if count != steps:
        raise BenchError(f"report found {count:,} of the {steps:,} losses in {log}")


def _check_export(bench: Bench, command: Command, steps: int) -> None:
    if (count := bench.output(command).count(b"\n")) != steps + 1:
        raise BenchError(f"{Path(command[0]).name} exported {count:,} lines for {steps:,} losses and a header")


def _size(log: Path) -> str:
    size = log.stat().st_size
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
