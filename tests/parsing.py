"""Run the parser over some text, and give what it read as plain values."""

from dataclasses import dataclass, field
from itertools import pairwise

from spiketail.parsers import Parser
from spiketail.parsers.formats.loader import FOLDER
from spiketail.parsers.signatures import read_toml
from spiketail.series import Facts

FORMAT_TABLES = {path.stem: read_toml(path.read_text(encoding="utf-8")) for path in sorted(FOLDER.glob("*.toml"))}


@dataclass
class Parsed:
    series: dict = field(default_factory=dict)  # name -> [(step, value)], with NaN as "nan" so that it compares
    lines: dict = field(default_factory=dict)
    segments: dict = field(default_factory=dict)
    events: list = field(default_factory=list)
    nonfinite: list = field(default_factory=list)
    cut_off: list = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)

    def add(self, batches):
        for batch in batches:
            for name, points in batch.series.items():
                values = [value if value == value else "nan" for value in points.values.tolist()]
                self.series.setdefault(name, []).extend(zip(points.steps.tolist(), values, strict=True))
                self.lines.setdefault(name, []).extend(points.lines.tolist())
                self.segments.setdefault(name, []).extend([batch.segment] * len(points))
            self.events += batch.events
            self.nonfinite += [(nan.metric, nan.step) for nan in batch.nonfinite]
            self.cut_off += list(batch.series) if batch.cut_off else []
            self.facts = batch.facts
        return self

    def values(self, name):
        return [value for _, value in self.series.get(name, [])]

    @property
    def kinds(self):
        return [event.kind for event in self.events]


def parse(text, cuts=(), formats=(), peek=False):
    """With `peek`, the provisional values are asked for after each piece, as a live job does."""
    data = text.encode() if isinstance(text, str) else text
    parser, parsed = Parser(formats), Parsed()
    for start, end in pairwise([0, *sorted(cuts), len(data)]):
        parsed.add(parser.feed(data[start:end]))
        if peek:
            parser.fork().finish()
    return parsed.add(parser.finish())


def tqdm(step, total, description="", postfix="", rate="2.00it/s"):
    label = f"{description}: " if description else ""
    values = f", {postfix}" if postfix else ""
    bar = "█" * (10 * step // total)
    return f"\r{label}{100 * step // total:3}%|{bar:10}| {step}/{total} [00:10<00:20, {rate}{values}]"
