"""Makes a long run of a real log, by repeating its training lines with their steps numbered on."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path

from spiketail.monitor import read

_EPOCH = rb"epoch[\"']?[ :=\[(#\"']*"
_STEP = rb"(?:step|iter|iteration|update|batch)s?[\"']?[ :=\[(#\"']*"


def lengthened(log: Path, size: int) -> Iterator[bytes]:
    """About `size` bytes. Where no counter is recognised, each copy is a restart."""
    run, lines = read(log), log.read_bytes().split(b"\n")
    points = run.series.get(run.diagnosis.headline or "")
    first, last = (int(points.lines[0]) - 1, int(points.lines[-1])) if points else (0, len(lines))
    body = b"\n".join(lines[first:last]) + b"\n"
    copies = math.ceil(size / len(body))
    if run.facts.axis == "step":
        word, length, total = _STEP, run.facts.step or 0, run.facts.total_steps
    else:
        word, length, total = _EPOCH, math.ceil(run.facts.epoch or 0) + 1, run.facts.total_epochs
    # A counter follows its word, or stands before the total, as in a bar.
    counter = re.compile(rb"(?i)(%b|(?<![0-9.])(?=[0-9]+ ?/ *%d\b))([0-9]+)(?:( ?/ *)[0-9]+)?" % (word, total or -1))

    def renumbered(match: re.Match[bytes], copy: int) -> bytes:
        new_total = b"%b%d" % (match[3], max(total or 0, length) * copies) if match[3] else b""
        return b"%b%d%b" % (match[1], int(match[2]) + copy * length, new_total)

    yield b"".join(line + b"\n" for line in lines[:first])
    for copy in range(copies):
        yield counter.sub(lambda match, copy=copy: renumbered(match, copy), body)
