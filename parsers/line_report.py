"""An account of how each kind of line in a log was read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from ..series import Batch
from .analyse.analyser import Analyser
from .assemble.canonical import Owners
from .assemble.dedupe import series_name
from .formats.loader import Format
from .parser import Parser
from .plan import Counter, Header, Metric, Plan, Reading
from .scan import shapes
from .scan.splitter import LineSplitter

_MOST_SHAPES = 20_000  # only lines with fresh ids in them go past this
_COUNTERS = {Counter.STEP: "step", Counter.TOTAL: "total", Counter.EPOCH: "epoch", Counter.RANK: "rank"}
_COUNTERS |= {Counter.PACE: "speed", Counter.RATE: "speed", Counter.SECOND: "time of day"}
_COUNTERS |= {Counter.SKIPPED: "skipped steps", Counter.NAN_STEPS: "NaN steps"}


@dataclass
class LineKind:
    line: int  # the first
    example: str
    count: int = 0
    meaning: str = ""  # empty if it was not read


class Explainer:
    """Runs the real parser, and beside it keeps the plan of each shape to describe."""

    def __init__(self, formats: Sequence[Format] = ()) -> None:
        self.series: dict[str, int] = {}  # name -> points
        self.last: Batch = Batch()
        self._parser, self._analyser, self._lines = Parser(formats), Analyser(formats), LineSplitter()
        self._shapes: dict[tuple[Header | None, bytes], tuple[LineKind, Plan]] = {}
        self._header: Header | None = None
        self._line = 1

    def feed(self, data: bytes) -> None:
        self._count(self._parser.feed(data, more=True))
        for lines in self._lines.feed(data) if self._parser.is_text else ():
            self._survey(lines)

    def finish(self) -> list[LineKind]:
        """The kinds of line that were read, merged by meaning, and then those with numbers that were not."""
        self._count(self._parser.finish())
        if self._parser.is_text:
            self._survey(self._lines.unfinished + b"\n")
        read: dict[str, LineKind] = {}
        unread: list[LineKind] = []
        for (header, shape), (kind, plan) in self._shapes.items():
            if meaning := self._describe(plan, header):
                read.setdefault(meaning, LineKind(kind.line, kind.example, 0, meaning)).count += kind.count
            elif shapes.MARKER in shape:
                unread.append(kind)
        return [*read.values(), *sorted(unread, key=lambda kind: -kind.count)]

    def _count(self, batches: list[Batch]) -> None:
        for batch in batches:
            self.last = batch
            for name, points in batch.series.items():
                self.series[name] = self.series.get(name, 0) + len(points)

    def _survey(self, data: bytes) -> None:
        data, start = shapes.without_addresses(data), 0
        shape_of = cache(lambda layout: shapes.shape(shapes.pieces(layout)))
        for layout in shapes.layouts(data):
            key = self._header, shape_of(layout)
            if key not in self._shapes and len(self._shapes) < _MOST_SHAPES:
                text = shapes.text_of(data[start : start + len(layout)])
                self._shapes[key] = LineKind(self._line, text), self._analyser.analyse(text, self._header)
            if key in self._shapes:
                kind, plan = self._shapes[key]
                kind.count += 1
                self._header = plan.header
            start += len(layout)
            self._line += shapes.line_ends(layout)

    def _describe(self, plan: Plan, header: Header | None) -> str:
        if plan.header and plan.header.columns and plan.header != header:
            return f"header of a table with {len(plan.header.columns)} columns"
        parts = ("; ".join(self._parts(reading, self._parser.owners)) for reading in plan.readings)
        return " + ".join(filter(None, parts))

    def _parts(self, reading: Reading, owners: Owners) -> Iterator[str]:
        names = {name: metric for metric in reading.metrics if (name := series_name(metric, owners)) in self.series}
        if reading.loose and not names:
            return
        if reading.bar or reading.validation:
            yield " ".join(["validation"] * reading.validation + ["progress bar"] * reading.bar)
        if counters := dict.fromkeys(_COUNTERS[counter] for counter, _ in reading.counters if counter in _COUNTERS):
            yield ", ".join(counters)
        if names:
            yield "series " + ", ".join(_label(name, metric) for name, metric in names.items())
        for signature in reading.signatures:
            yield f"event {signature.event}" if signature.event else f"setting {signature.setting}"
        if names and reading.format != "generic":
            yield f"rule from {reading.format}"


def _label(name: str, metric: Metric) -> str:
    if metric.timer:
        return f"{name} ({metric.timer.phase} time)"
    key = metric.candidate.key if metric.candidate else ""
    return f'{name} (from "{key}")' if key and name != metric.name and key != name else name
