"""Apply cached plans to runs of whole lines. This is the hot path, and it knows nothing of what lines mean."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...series import Ints
from ..analyse.analyser import Analyser, for_layer
from ..analyse.events import read_notice
from ..analyse.headers import is_a_sentence
from ..catalogue import Catalogue, Cells, essentials
from ..plan import TOKEN, Header, Plan, Reading
from ..rows import Rows, spread
from . import shapes
from .joining import join_lines
from .layouts import Layouts

# Real logs have up to 1,300 shapes and a few thousand layouts. Free text has no end of either, so each cache is
# emptied when it is full.
_PLAN_BYTES = 4 << 20
_LAYOUT_BYTES = 3 << 20
_PLAN_OVERHEAD = 300
_NOTICES = 64
# A new header changes the meaning of the lines below it. Looking ahead only as far as the last header is behind
# keeps the lookups that are then wasted in proportion.
_LEAST_LOOKAHEAD = 64


class _CachedPlan(NamedTuple):
    """A plan, with its readings entered in the catalogue."""

    plan: Plan
    rows: Sequence[Cells]


class Scan(NamedTuple):
    """What was read from a run of lines."""

    rows: Rows
    length: int  # in bytes; the lines after that may be the first of a longer record, and must be offered again
    next_line: int
    header: Header | None  # then in force


class Scanner:
    """Shared by the forks of a parser: nothing in it depends on the position in the log."""

    def __init__(self, analyser: Analyser, catalogue: Catalogue) -> None:
        self._analyser = analyser
        self._catalogue = catalogue
        self._plans: dict[tuple[object, ...], _CachedPlan] = {}  # by header, shape and the digits in names
        self._plan_bytes = 0
        self._opening: bytes | None = None  # the shape of the log's first line
        self._forget_layouts()
        # Every rank prints the same settings, and often the same error.
        self._notice = lru_cache(_NOTICES)(lambda reading, text: read_notice(catalogue.readings[reading], text))

    def _forget_layouts(self) -> None:
        self._layouts = Layouts()
        self._ids: dict[Header | None, dict[bytes, int]] = {}
        self._turns: dict[tuple[Header | None, bytes], tuple[int, Header | None]] = {}  # lines that change the header
        self._families: dict[int, tuple[bytes, Header | None]] = {}  # layouts whose names hold digits
        self._variants: dict[int, int] = {}

    def throwaway(self) -> Scanner:
        """For half-written lines, which must not decide how whole ones of their shape are read."""
        twin = Scanner(self._analyser, self._catalogue)
        twin._opening = self._opening
        return twin

    def read(self, written: bytes, first_line: int, header: Header | None, final: bool = False) -> Scan:
        """Read these whole lines. With `final`, no more follow."""
        if self._plan_bytes > _PLAN_BYTES:
            self._plans, self._plan_bytes = {}, 0
        if self._layouts.size > _LAYOUT_BYTES:
            self._forget_layouts()
        data, layouts = shapes.without_addresses(written), self._layouts
        ids, last_header = self._look_up(data, header)
        if (joining := layouts.joining[ids]).any():
            written = join_lines(written, layouts.length[ids], joining, final)
            data = shapes.without_addresses(written)
            ids, last_header = self._look_up(data, header)
        lengths, line_ends = layouts.length[ids], layouts.line_ends[ids]
        starts, lines = lengths.cumsum() - lengths, line_ends.cumsum() + (first_line - line_ends)
        if self._families and len(varying := layouts.name_digits[ids].nonzero()[0]):
            ids[varying] = self._choose_variants(data, ids[varying], starts[varying])

        counts = layouts.rows[ids]
        rows, records = spread(layouts.first_row[ids], counts), np.arange(len(ids)).repeat(counts)
        tables, readings = self._catalogue.tables, layouts.reading[rows]
        widths = tables.reading["width"].take(readings)
        values = layouts.values(data, rows, starts.take(records), widths)
        notices = np.empty(len(rows), object)
        for row in tables.reading["signatures"].take(readings).nonzero()[0].tolist():
            start, record = starts[records[row]], records[row]
            text = shapes.text_of(written[start : start + lengths[record]])
            notices[row] = self._notice(int(readings[row]), text)
        found = Rows(self._catalogue, readings, lines.take(records), notices, values)
        return Scan(found, len(written), first_line + int(line_ends.sum()), last_header)

    def _look_up(self, data: bytes, header: Header | None) -> tuple[Ints, Header | None]:
        """The id of each record's layout."""
        layouts = shapes.layouts(data)
        ids: list[Any] = []
        turn = measured = offset = 0  # `offset` is where record number `measured` starts
        while len(ids) < len(layouts):
            known = self._ids.setdefault(header, {})
            record = len(ids)
            ids += map(
                known.get, layouts[record : 2 * record - turn + _LEAST_LOOKAHEAD] if self._turns else layouts[record:]
            )
            while (record := _first_missing(ids, record)) >= 0:
                layout = layouts[record]
                if layout not in known and (header, layout) not in self._turns:
                    offset, measured = offset + sum(map(len, layouts[measured:record])), record
                    self._learn(layout, data[offset : offset + len(layout)], header)
                if layout not in known:
                    number, header = self._turns[header, layout]
                    ids[record:], turn = [number], record
                    break
                ids[record] = known[layout]
        return np.fromiter(ids, np.int64, len(ids)), header

    def _learn(self, layout: bytes, record: bytes, header: Header | None) -> None:
        parts = shapes.pieces(layout)
        plan, rows = self._plan((header, shapes.shape(parts)), record, header)
        number = self._layouts.add(layout, parts, () if plan.name_tokens else rows, plan.name_tokens, plan.joining)
        if plan.name_tokens:
            self._families[number] = layout, header
        if plan.header == header:
            self._ids[header][layout] = number
        else:
            self._turns[header, layout] = number, plan.header

    def _plan(self, key: tuple[Any, ...], record: bytes, header: Header | None) -> _CachedPlan:
        if key not in self._plans:
            plan = self._analyser.analyse(shapes.text_of(record), header)
            if key[1] == shapes.WIPE:
                plan = plan._replace(readings=(Reading(wipe=True),))
            else:
                self._opening = self._opening or key[1]
            if key[1] == self._opening and not plan.readings and is_a_sentence(shapes.text_of(record)):
                plan = plan._replace(readings=(Reading(banner=True),))
            self._plans[key] = _CachedPlan(plan, self._catalogue.cells(plan.readings))
            self._plan_bytes += len(key[1]) + _PLAN_OVERHEAD
        return self._plans[key]

    def _choose_variants(self, data: bytes, ids: Ints, starts: Ints) -> list[int]:
        """Tell apart lines that differ only in the digits of their names, such as layers.0 and layers.1."""
        keys = self._layouts.name_keys(data, ids, starts)
        chosen: list[Any] = list(map(self._variants.get, keys))
        index = 0
        while (index := _first_missing(chosen, index)) >= 0:
            if keys[index] not in self._variants:
                layout, header = self._families[ids[index]]
                self._variants[keys[index]] = self._variant(
                    layout, data[starts[index] : starts[index] + len(layout)], header
                )
            chosen[index] = self._variants[keys[index]]
        return chosen

    def _variant(self, layout: bytes, record: bytes, header: Header | None) -> int:
        parts = shapes.pieces(layout)
        key = header, shapes.shape(parts)
        plan = self._plan(key, record, header).plan
        tokens = TOKEN.findall(shapes.text_of(record))
        digits = [tokens[token] for token in plan.name_tokens]
        named = (*key, *digits)
        if self._catalogue.full and named not in self._plans:  # a new name would be refused, so spare the analysis
            return self._layouts.add(layout, parts, self._catalogue.cells([*map(essentials, plan.readings)]))
        if sibling := for_layer(plan, digits):
            return self._layouts.add(layout, parts, self._catalogue.cells(sibling))
        return self._layouts.add(layout, parts, self._plan(named, record, header).rows)


def _first_missing(ids: list[Any], start: int) -> int:
    try:
        return ids.index(None, start)
    except ValueError:
        return -1
