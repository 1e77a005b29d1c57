"""An account of how each kind of line in a log was read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from ..series import Batch
from ..series.secrets import mask_text
from .analyse.analyser import Analyser
from .assemble.canonical import Choice
from .catalogue import Catalogue
from .formats.loader import Format
from .parser import Parser
from .plan import TOKEN, Counter, Header, Metric, Plan, Reading
from .scan.scanner import Scanner
from .scan.shapes import text_of
from .scan.splitter import LineSplitter

_MOST_KINDS = 20_000  # only lines with fresh ids in them go past this
_COUNTERS = {Counter.STEP: "step", Counter.TOTAL: "total", Counter.EPOCH: "epoch", Counter.RANK: "rank"}
_COUNTERS |= {Counter.PACE: "speed", Counter.RATE: "speed", Counter.SECOND: "time of day"}
_COUNTERS |= {Counter.SKIPPED: "skipped steps", Counter.NAN_STEPS: "NaN steps"}


class LineKind(Struct):
    """The lines of a log that were read alike."""

    line: int  # the first
    example: str
    count: int = 0
    meaning: str = ""  # empty if it was not read


class Explainer:
    """Runs the real parser, and beside it a scanner of its own, which tells the plan of each line."""

    def __init__(self, formats: Sequence[Format] = (), path: str = "") -> None:
        self.series: dict[str, int] = {}  # name -> points
        self.settings: set[str] = set()
        self.last: Batch = Batch()
        self._parser = Parser(formats, path)
        self._scanner, self._lines = Scanner(Analyser(formats), Catalogue()), LineSplitter()
        self._kinds: dict[tuple[Plan, str], LineKind] = {}  # by plan and by the words of the line
        self._held = b""
        self._header: Header | None = None
        self._line = 1

    def feed(self, data: bytes) -> None:
        self._count(self._parser.feed(data, more=True))
        for lines in self._lines.feed(data) if self._parser.is_text else ():
            self._survey(lines, final=False)

    def finish(self) -> list[LineKind]:
        """The kinds of line that were read, merged by meaning, and then those with numbers that were not."""
        self._count(self._parser.finish())
        if self._parser.is_text:
            self._survey(self._lines.unfinished + b"\n", final=True)
        read: dict[str, LineKind] = {}
        unread: list[LineKind] = []
        for (plan, _), kind in self._kinds.items():
            if meaning := self._describe(plan, kind.example):
                read.setdefault(meaning, LineKind(kind.line, kind.example, 0, meaning)).count += kind.count
            elif TOKEN.search(kind.example):
                unread.append(kind)
        return [*read.values(), *sorted(unread, key=lambda kind: -kind.count)]

    def _count(self, batches: list[Batch]) -> None:
        for batch in batches:
            self.last = batch
            self.settings.update(batch.settings)
            for name, points in batch.series.items():
                self.series[name] = self.series.get(name, 0) + len(points)

    def _survey(self, lines: bytes, final: bool) -> None:
        lines = self._held + lines
        scan = self._scanner.read(lines, self._line, self._header, final)
        self._held, self._line, self._header = lines[scan.length :], scan.next_line, scan.header
        plans, firsts, counts = np.unique(scan.plans, return_index=True, return_counts=True)
        for order in firsts.argsort().tolist():
            record = int(firsts[order])
            text = text_of(scan.records.bytes_of(record))
            key = self._scanner.plan(int(plans[order])), "".join(filter(str.isalpha, TOKEN.sub("", text)))
            if key not in self._kinds and len(self._kinds) < _MOST_KINDS:
                self._kinds[key] = LineKind(int(scan.lines[record]), mask_text(text))
            if key in self._kinds:
                self._kinds[key].count += int(counts[order])

    def _describe(self, plan: Plan, example: str) -> str:
        columns = plan.header.columns if plan.header else ()
        says_nothing = all(reading.banner for reading in plan.readings)  # a log's first line is taken for a banner
        if columns and says_nothing and all(column in example for column in columns):
            return f"header of a table with {len(columns)} columns"
        parts = ("; ".join(self._parts(reading, self._parser.owners)) for reading in plan.readings)
        return " + ".join(filter(None, parts))

    def _parts(self, reading: Reading, choice: Choice) -> Iterator[str]:
        names = {name: metric for metric in reading.metrics if (name := choice.series_name(metric)) in self.series}
        if reading.loose and not names:
            return
        if reading.bar or reading.validation:
            yield " ".join(["validation"] * reading.validation + ["progress bar"] * reading.bar)
        if counters := dict.fromkeys(_COUNTERS[counter] for counter, _ in reading.counters if counter in _COUNTERS):
            yield ", ".join(counters)
        if names:
            yield "series " + ", ".join(_label(name, metric) for name, metric in names.items())
        if reading.blanks:
            yield "no value for " + ", ".join(choice.series_name(metric) for metric in reading.blanks)
        for signature in reading.signatures:
            yield f"event {signature.event}" if signature.event else f"setting {signature.setting}"
        if names and reading.format != "generic":
            yield f"rule from {reading.format}"


def _label(name: str, metric: Metric) -> str:
    if metric.timer:
        return f"{name} ({metric.timer.phase} time)"
    key = metric.candidate.key if metric.candidate else ""
    return f'{name} (from "{key}")' if key and name != metric.name and key != name else name
