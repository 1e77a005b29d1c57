"""Measure spiketail against its targets and its rivals, and print a Markdown table. Linux only."""

from __future__ import annotations

import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from . import crowds, live, reading
from .harness import Bench, BenchError, Result
from .inputs import FAMILIES

Row = Callable[[Bench], Iterator[Result]]
ROWS: dict[str, Row] = {
    "million": reading.million,
    "start-up": reading.start_up,
    "scaling": reading.scaling,
    **{f"family/{name}": partial(reading.family, family) for name, family in FAMILIES.items()},
    **{f"growth/{name}": partial(reading.growth, family) for name, family in FAMILIES.items()},
    "first-screen": live.first_screen,
    "append": live.append,
    "keys": live.keys,
    "memory": live.memory,
    "idle": live.idle,
    "64-jobs": live.many_jobs,
    "64-jobs-watch": crowds.watch_many,
    "crash-loop": crowds.crash_loop,
    **{f"month/{layout}": partial(crowds.month, layout) for layout in crowds.LAYOUTS},
    "sweep": crowds.sweep,
}
COLUMNS = {"Row": 20, "What": 36, "spiketail": 10, "Beside it": 24, "Ratio": 6, "Target": 12, "Met": 3}


def arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spiketail-benchmarks"
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog="rows: " + " ".join(ROWS))
    add = parser.add_argument
    add("rows", nargs="*", default=["*"], metavar="ROW", help="names or globs (default: all)")
    add("--logs", type=_absolute, metavar="FOLDER", help="adds a row real/NAME for each file in it")
    add("--scale", type=float, default=1, help="multiplies sizes and durations; 0.02 makes a quick trial")
    add("--runs", type=int, default=3, help="report the median of this many (default: %(default)s)")
    add("--cpu-time", action="store_true", help="time reading by CPU and not by the clock, for a busy machine")
    add("--cache", type=_absolute, default=cache, help="for 4 GB of generated inputs (default: %(default)s)")
    add("--lnav", type=shutil.which, default="lnav", metavar="PROGRAM")
    add("--toolong", type=shutil.which, default="tl", metavar="PROGRAM")
    options = parser.parse_args()
    folder = vars(options).pop("logs")
    if folder and not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    logs = sorted(filter(Path.is_file, folder.iterdir())) if folder else []
    rows = ROWS | {f"real/{log.name}": partial(reading.real, log) for log in logs}
    for pattern in options.rows:
        if not any(fnmatch(name, pattern) for name in rows):
            parser.error(f"no row matches {pattern}; the rows are {' '.join(rows)}")
    options.rows = {name: row for name, row in rows.items() if any(fnmatch(name, glob) for glob in options.rows)}
    return options


def _absolute(path: str) -> Path:
    return Path(path).absolute()


def preamble(bench: Bench) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    rivals = [
        bench.output([program, "--version"]).decode().strip() if program else f"{name} not found"
        for name, program in (("lnav", bench.lnav), ("toolong", bench.toolong))
    ]
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores; "
        f"Python {platform.python_version()}; {'; '.join(rivals)}.\n"
        f"Scale {bench.scale:g}; median of {bench.runs}; {'CPU' if bench.cpu_time else 'wall-clock'} time.\n"
    )


def cells(result: Result) -> list[str]:
    def figure(value: float) -> str:
        return f"{value:.3g} {result.unit}" if value < 999.5 else f"{value:,.0f} {result.unit}"

    target = f"<= {figure(result.at_most)}" if result.at_most else f">= {result.speed_up}x" if result.speed_up else ""
    return [
        result.what,
        figure(result.value),
        f"{result.rival[0]} {figure(result.rival[1])}" if result.rival else "",
        f"{result.ratio:.2f}x" if result.ratio else "",
        target,
        {True: "yes", False: "NO", None: ""}[result.met],
    ]


def show(*texts: str) -> None:
    padded = (text.ljust(width) for text, width in zip(texts, COLUMNS.values(), strict=False))
    print("|", " | ".join(padded), "|", flush=True)


def main() -> int:
    """Exits with 1 if a row could not be measured. A missed target only shows in the table."""
    options = vars(arguments())
    rows, status = options.pop("rows"), 0
    options["cache"].mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="spiketail-bench-") as scratch:
        bench = Bench(scratch=Path(scratch), **options)
        print(preamble(bench))
        show(*COLUMNS)
        show(*("-" * width for width in COLUMNS.values()))
        for name, row in rows.items():
            try:
                for result in row(bench):
                    show(name, *cells(result))
            except BenchError as error:
                show(name, f"FAILED: {error}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
