"""The parser for metric files that a decoder reads: their records go through the same assembler as lines do."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from ...series import Batch, Event
from ..analyse.classify import Message, interpret
from ..analyse.fields import Field
from ..assemble.assembler import Assembler
from ..catalogue import Catalogue
from ..formats.loader import LineRule
from ..plan import Counter, Notice, Reading, Slot
from ..rows import Rows, spread
from ..signatures import Signature
from .decoder import Decoder, Record

_EXIT = Reading(signatures=(Signature(()),))
_DAY = 86_400


class BinaryParser:
    def __init__(self, decoder: Decoder, format: str) -> None:
        self._decoder = decoder
        self._rule = LineRule(format, "")
        self._catalogue = Catalogue()
        self.assembler = Assembler(self._catalogue)
        self._readings: dict[tuple[str, ...], int | None] = {}

    def fork(self) -> BinaryParser:
        twin = copy.copy(self)
        twin._decoder, twin.assembler = self._decoder.fork(), self.assembler.fork()
        return twin

    def feed(self, data: bytes, more: bool = False) -> list[Batch]:
        self.assembler.add(self._rows(self._decoder.feed(data)))
        self.assembler.notes = self._decoder.notes
        return [] if more and not self.assembler.is_full else self.assembler.drain()

    def finish(self) -> list[Batch]:
        return self.assembler.drain(final=True)

    def _reading(self, names: tuple[str, ...]) -> int | None:
        """A record's numbers are its step, a zero, its time of day, and then its values."""
        if not names:
            return self._catalogue.add(_EXIT)
        fields = [Field(name, Slot(place, place), integer=name != "epoch") for place, name in enumerate(names, 3)]
        is_scalar = len(names) == 1
        own_step = Field("global_step" if is_scalar else "step", Slot(0, 0), integer=True)
        time = {Counter.HOUR: Slot(1, 1), Counter.MINUTE: Slot(1, 1), Counter.SECOND: Slot(2, 2)}
        reading = interpret(Message([own_step, *fields], self._rule, counters=time, table=True))
        # Each tag of an event file has steps of its own: some count epochs.
        return self._catalogue.add(reading._replace(clock=names[0], is_global=True) if is_scalar else reading)

    def _rows(self, records: Sequence[Record]) -> Rows:
        readings, lines, starts, numbers, notices = [], [], [], [], {}
        for number, step, time, values, exit_code in records:
            names = tuple(values)
            if names not in self._readings:
                if self._catalogue.full:
                    continue
                self._readings[names] = self._reading(names)
            if (reading := self._readings[names]) is None:
                continue
            if exit_code is not None:
                text = f"the run ended with exit code {exit_code}"
                notices[len(lines)] = Notice(
                    Event("exit" if exit_code else "finished", number, None, text, fatal=bool(exit_code)), {}
                )
            readings.append(reading)
            lines.append(number)
            starts.append(len(numbers))
            numbers += (step or 0, 0, (time or np.nan) % _DAY, *values.values())
        tables = self._catalogue.tables
        ids = np.array(readings, np.int64)
        widths = tables.reading["width"].take(ids)
        columns = spread(tables.first_column.take(ids), widths)
        values = np.array(numbers, float).take(
            np.array(starts, np.int64).repeat(widths) + tables.cell["token"].take(columns)
        )
        noticed = np.full(len(ids), None, object)
        for row, notice in notices.items():
            noticed[row] = notice
        return Rows(
            self._catalogue,
            ids,
            np.array(lines, np.int64),
            noticed,
            values / 10.0 ** -tables.cell["power"].take(columns),
        )
