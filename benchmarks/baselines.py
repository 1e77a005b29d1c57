"""What one would write by hand to get the numbers out of a log into lists: `python baselines.py READER FILE`."""

import csv
import gzip
import json
import re
import sys
from collections import defaultdict
from typing import TextIO

Series = defaultdict[str, list[float]]

# The look-behind and the bound keep it linear. Without them it is far slower, and too easy to beat.
PAIR = re.compile(r"""(?<![\w/.])([A-Za-z_][\w/.]{0,100})['"]? ?[:=] *['"]?(-?\d+\.?\d*(?:[eE][-+]?\d+)?)""")


def text(path: str) -> TextIO:
    return (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8", errors="replace")


def read_regex(path: str, series: Series) -> None:
    for line in text(path):
        for name, number in PAIR.findall(line):
            series[name].append(float(number))


def read_csv(path: str, series: Series) -> None:
    rows = csv.reader(text(path))
    columns = [series[name] for name in next(rows)]
    for row in rows:
        for column, cell in zip(columns, row, strict=False):
            if cell:
                try:  # noqa: SIM105 - contextlib.suppress would slow the baseline down
                    column.append(float(cell))
                except ValueError:
                    pass


def read_jsonl(path: str, series: Series) -> None:
    for line in text(path):
        for name, value in json.loads(line).items():
            series[name].append(value)


def read_json(path: str, series: Series) -> None:
    for entry in json.load(text(path))["log_history"]:
        for name, value in entry.items():
            series[name].append(value)


def read_tensorboard(path: str, series: Series) -> None:
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    for event in LegacyEventFileLoader(path).Load():
        for value in event.summary.value:
            series[value.tag].append(value.simple_value)


if __name__ == "__main__":
    globals()[f"read_{sys.argv[1]}"](sys.argv[2], defaultdict(list))
