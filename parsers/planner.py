"""Apply cached plans to whole chunks. This is the hot path, and it knows nothing of what lines mean."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..series import Ints
from .analyser import Analyser
from .catalogue import Catalogue
from .chunk import MARKER, Chunk
from .notices import read_notice
from .numbers import convert, convert_span
from .plan import Header, Plan
from .rows import Rows, spread
from .variants import Variants

# Real logs have up to 1,300 shapes. Lines with fresh hex ids have no end of them, so the cache is emptied when full.
_CACHE_BYTES = 6 << 20
_ENTRY_BYTES = 120
# A new header changes the meaning of the lines below it; this bounds how many are looked up again.
_LOOKUP_BLOCK = 4096

# A plan is packed into one integer: its tokens, whether it has variants, and two reading ids plus one.
_ID_BITS = 20
_ID_MASK = (1 << _ID_BITS) - 1
_VARIES = 1 << 2 * _ID_BITS
_TOKEN_SHIFT = 2 * _ID_BITS + 1


class Planner:
    """Shared by the forks of a parser: nothing in it depends on the position in the log."""

    def __init__(self, analyser: Analyser, catalogue: Catalogue) -> None:
        self._analyser = analyser
        self._catalogue = catalogue
        self._forget()

    def _forget(self) -> None:
        self._plans: dict[Header | None, dict[bytes, int]] = {}
        self._turns: dict[tuple[Header | None, bytes], tuple[int, Header | None]] = {}  # lines that change the header
        self._variants = Variants()
        self._size = 0

    def throwaway(self) -> Planner:
        """For half-written lines, which must not decide how whole ones of their shape are read."""
        return Planner(self._analyser, self._catalogue)

    def read(self, data: bytes, first_line: int, header: Header | None) -> tuple[Rows, int, Header | None]:
        """The rows of these whole records, the number of the next line, and the header then in force."""
        if self._size + _ENTRY_BYTES * len(self._variants) > _CACHE_BYTES:
            self._forget()
        chunk = Chunk(data)
        plans, header = self._look_up(chunk, header)
        counts = plans >> _TOKEN_SHIFT
        first_tokens = counts.cumsum() - counts
        assert first_tokens[-1] + counts[-1] == len(chunk.token_runs)
        if (varying := (plans & _VARIES).nonzero()[0]).size:
            families = plans.take(varying) & _ID_MASK
            plans[varying] = self._variants.choose(chunk, varying, families, first_tokens.take(varying), self._variant)

        records = (plans & _ID_MASK).nonzero()[0]
        readings = plans.take(records) & _ID_MASK
        if (glued := ((plans.take(records) >> _ID_BITS) & _ID_MASK).nonzero()[0]).size:
            readings = np.insert(readings, glued + 1, (plans[records[glued]] >> _ID_BITS) & _ID_MASK)
            records = np.insert(records, glued + 1, records[glued])
        lines = chunk.lines_before(records)
        rows = self._rows(chunk, readings - 1, records, first_tokens.take(records), lines + first_line)
        return rows, first_line + chunk.line_count, header

    def _look_up(self, chunk: Chunk, header: Header | None) -> tuple[Ints, Header | None]:
        found: list[Any] = []
        turn = 0
        while len(found) < len(chunk.shapes):
            cache = self._plans.setdefault(header, {})
            record = len(found)
            found += map(cache.get, chunk.shapes[record : record + min(2 * (record - turn) + 64, _LOOKUP_BLOCK)])
            while (record := _first_missing(found, record)) >= 0:
                shape = chunk.shapes[record]
                if shape not in cache and (header, shape) not in self._turns:
                    self._learn(chunk.text(record), shape, header)
                if shape not in cache:
                    packed, header = self._turns[header, shape]
                    found[record:] = [packed]
                    turn = record
                    break
                found[record] = cache[shape]
        return np.array(found, np.int64), header

    def _learn(self, text: str, shape: bytes, header: Header | None) -> None:
        plan = self._analyser.analyse(text, header)
        tokens = shape.count(MARKER) << _TOKEN_SHIFT
        self._size += len(shape) + _ENTRY_BYTES
        if plan.name_tokens or plan.has_infinity:
            packed = tokens | _VARIES | self._variants.add(plan, header)
        else:
            packed = tokens | self._pack(plan)
        if plan.header == header:
            self._plans[header][shape] = packed
        else:
            self._turns[header, shape] = packed, plan.header

    def _variant(self, text: str, like: Plan, header: Header | None) -> int:
        if self._catalogue.full and not any(metric.claim for reading in like.readings for metric in reading.metrics):
            return 0
        return self._pack(self._analyser.analyse(text, header))

    def _pack(self, plan: Plan) -> int:
        added = [self._catalogue.add(reading) for reading in plan.readings]
        ids = [reading for reading in added if reading is not None]
        return sum((reading + 1) << (_ID_BITS * place) for place, reading in enumerate(ids))

    def _rows(self, chunk: Chunk, readings: Ints, records: Ints, first_tokens: Ints, lines: Ints) -> Rows:
        tables = self._catalogue.tables
        cell = tables.cell
        widths = tables.reading["width"].take(readings)
        columns = spread(tables.first_column.take(readings), widths)
        bases = first_tokens.repeat(widths)
        tokens = bases + cell["first"].take(columns)
        if len(chunk.token_runs):
            np.minimum(tokens, len(chunk.token_runs) - 1, out=tokens)  # "nan" is no token, and may be the last word
            values = convert(chunk, tokens, cell["power"].take(columns), cell["signed"].take(columns))
        else:
            values = np.zeros(len(columns))
        unusual = tables.unusual.take(columns).nonzero()[0]
        constants = cell["constant"].take(columns[unusual])
        for index in unusual[constants == 0].tolist():
            column = columns[index]
            options = (cell[name][column].item() for name in ("power", "signed", "decimal_comma"))
            values[index] = convert_span(chunk, tokens[index], bases[index] + cell["last"][column], *options)
        words = unusual[constants != 0]
        values[words] = 0
        torn = np.isnan(values)  # two writers' digits ran together
        values[words] = constants[constants != 0]

        notices = np.full(len(readings), None, object)
        for row in tables.reading["signatures"].take(readings).nonzero()[0].tolist():
            reading = self._catalogue.readings[readings[row]]
            notices[row] = read_notice(reading, chunk.text(records[row], masked=False), int(lines[row]))
        rows = Rows(self._catalogue, readings, lines, notices, values, columns)
        return rows.where(np.bincount(rows.cell_rows[torn], minlength=len(rows)) == 0) if torn.any() else rows


def _first_missing(plans: list[Any], start: int) -> int:
    try:
        return plans.index(None, start)
    except ValueError:
        return -1
