"""The parser for metric files that a decoder reads: their records go through the same assembler as lines do."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from ...series import Batch, Event, Floats, Setting
from ...series.secrets import is_secret, mask_text
from ..analyse.classify import Message, interpret
from ..analyse.fields import Field
from ..assemble.assembler import Assembler
from ..catalogue import Catalogue
from ..formats.loader import LineRule
from ..plan import Counter, Notice, Reading, Slot, StepCounter
from ..rows import Rows, spread
from ..settings.values import MOST_SETTINGS, flatten
from ..signatures import Signature
from ..times.spellings import DAY, ClockReading, from_unix
from .decoder import TRAINER_IS_DONE, Decoder, Record, Remark
from .launches import Launches

_NOTICE = Reading(signatures=(Signature(()),))  # a row with no numbers, which only announces something
# What Trainer logs once, at its end. Before that, "train/train_loss" would be some other script's curve.
_TRAINERS_SUMMARY = (TRAINER_IS_DONE, "train/train_loss", "train/total_flos", "train/train_steps_per_second")
_TRAINERS_CLOCK = "train/train_runtime"
_BY_SAMPLES = "Train/Samples/"  # DeepSpeed's tags, whose steps count samples


class _RecordTable(Struct):
    """Rows as they are gathered, in flat lists, which numpy takes fastest."""

    heads: list[float] = field(default_factory=list)  # of each: its line, its reading, its first number, its Unix time
    numbers: list[float] = field(default_factory=list)  # of each: its step, a zero, its time of day, and its values
    notices: dict[int, Notice] = field(default_factory=dict)

    def add_notice(self, notice: Notice, reading: int, line: int, time: float | None) -> None:
        self.notices[len(self.heads) // 4] = notice
        self.heads += (line, reading, len(self.numbers), time or math.nan)

    def rows(self, catalogue: Catalogue) -> tuple[Rows, Floats]:
        """The rows, and their Unix times."""
        tables, heads = catalogue.tables, np.array(self.heads, float).reshape(-1, 4).T
        lines, ids, starts = heads[:3].astype(np.int64, order="C")
        widths = tables.reading["width"].take(ids)
        columns = spread(tables.first_column.take(ids), widths)
        places = starts.repeat(widths) + tables.cell["token"].take(columns)
        values = np.array(self.numbers, float).take(places) / 10.0 ** -tables.cell["power"].take(columns)
        notices = np.full(len(ids), None, object)
        for row, notice in self.notices.items():
            notices[row] = notice
        return Rows(catalogue, ids, lines, notices, values), heads[3]


class BinaryParser:
    """Gives each record a row, as if it were a line. A record's number serves as its line's."""

    def __init__(self, decoder: Decoder, format: str) -> None:
        self._decoder = decoder
        self._rule = LineRule(format, "")
        self._catalogue = Catalogue()
        self.assembler = Assembler.of(self._catalogue)
        self._readings: dict[tuple[str, ...], int | None] = {}  # like the catalogue, shared with forks
        self._launches = Launches()
        self._counts_samples: bool | None = None
        self._settings: dict[str, Setting] = {}  # those that no batch has carried yet, as is the name
        self._run_name: str | None = None
        self._lines, self._times = np.zeros(0, np.int64), np.zeros(0)  # of the rows that no batch has held yet

    def fork(self) -> BinaryParser:
        twin = copy.copy(self)
        twin._decoder, twin.assembler = self._decoder.fork(), self.assembler.fork()
        twin._launches = self._launches.fork()
        return twin

    def feed(self, data: bytes, more: bool = False) -> list[Batch]:
        table = _RecordTable()
        for record in self._decoder.feed(data):
            if isinstance(record, Record):
                self._add_record(record, table)
            else:
                self._add_remark(record, table)
        rows, times = table.rows(self._catalogue)
        self._lines, self._times = np.concatenate([self._lines, rows.lines]), np.concatenate([self._times, times])
        self.assembler.add(rows)
        self.assembler.notes = self._decoder.notes
        return [] if more and not self.assembler.is_full else self._with_axis(self.assembler.drain())

    def next_file(self) -> None:
        self._decoder.next_file()

    def finish(self) -> list[Batch]:
        return self._with_axis(self.assembler.drain(final=True))

    def take_news(self) -> dict[str, object]:
        """The fields of a batch for what has been learnt of the run since the last call."""
        news = {"settings": self._settings, "run_name": self._run_name}
        self._settings, self._run_name = {}, None
        return {name: value for name, value in news.items() if value}

    def clock_at(self, line: int, of_point: bool) -> ClockReading | None:
        index = int(self._lines.searchsorted(line))
        return from_unix(float(self._times[index])) if line in self._lines[index : index + 1] else None

    def forget_before(self, line: int) -> None:
        count = self._lines.searchsorted(line)
        self._lines, self._times = self._lines[count:], self._times[count:]

    def _with_axis(self, batches: list[Batch]) -> list[Batch]:
        if not self._counts_samples:
            return batches
        return [replace(batch, facts=replace(batch.facts, axis="sample")) for batch in batches]

    def _add_record(self, record: Record, table: _RecordTable) -> None:
        number, step, time, values = record
        names, time = tuple(values), time or math.nan
        if names not in self._readings:
            if self._catalogue.full:
                return
            self._readings[names] = self._new_reading(names)
        if (reading := self._readings[names]) is None:
            return
        if verdict := self._launches.judge(names, record):
            if verdict == "copy":
                return
            launch = Event("launch", number, None, "the training goes on in a new file")
            self._add_notice(Notice(launch, {}), record, table)
        table.heads += (number, reading, len(table.numbers), time)
        table.numbers += (step or 0, 0, time % DAY, *values.values())

    def _add_remark(self, remark: Remark, table: _RecordTable) -> None:
        if remark.opens_file:
            self._launches.open_file(remark.time)
        if remark.run_name:
            self._run_name = mask_text(remark.run_name[:200])
        if len(self._settings) < MOST_SETTINGS:
            self._settings = self._settings | flatten(remark.settings)
        if (facts := _facts(remark.settings)) or remark.event:
            self._add_notice(Notice(remark.event, facts), remark, table)

    def _add_notice(self, notice: Notice, record: Record | Remark, table: _RecordTable) -> None:
        if (reading := self._catalogue.add(_NOTICE)) is not None:
            table.add_notice(notice, reading, record.number, record.time)

    def _new_reading(self, names: tuple[str, ...]) -> int | None:
        by_samples = names[0].startswith(_BY_SAMPLES)
        if self._counts_samples is None:
            self._counts_samples = by_samples
        has_ended = TRAINER_IS_DONE in names or (TRAINER_IS_DONE,) in self._readings
        unwanted = (_TRAINERS_CLOCK, *(_TRAINERS_SUMMARY if has_ended else ()))
        fields = [
            Field(name.removeprefix(_BY_SAMPLES), Slot(place, place), integer=name != "epoch")
            for place, name in enumerate(names, 3)
            if not (is_secret(name, 0) or name in unwanted)
        ]
        # Each tag of an event file has steps of its own: some count epochs.
        is_tag = len(names) == 1 and self._rule.format != "wandb"
        own_step = Field("global_step", Slot(0, 0), integer=True)
        # The time of day gives a step time, which per sample would be a wrong one.
        time = {} if by_samples else {Counter.HOUR: Slot(1, 1), Counter.MINUTE: Slot(1, 1), Counter.SECOND: Slot(2, 2)}
        reading = interpret(Message([own_step, *fields], self._rule, counters=time, table=True))
        return self._catalogue.add(reading._replace(counter=StepCounter(names[0])) if is_tag else reading)


def _facts(settings: Mapping[str, object]) -> dict[str, int]:
    """Trainer's `max_steps`, unless it is -1, overrules its epochs. Elsewhere it may be a limit never met."""
    steps = settings.get("max_steps")
    return {"total_steps": steps} if "num_train_epochs" in settings and isinstance(steps, int) else {}
