"""Apply cached plans to runs of whole lines. This is the hot path, and it knows nothing of what lines mean."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...series import Ints
from ...series.patterns import lazy_regex
from ..analyse.analyser import WEAK_KEYWORDS, Analyser
from ..analyse.events import read_notice
from ..catalogue import Catalogue
from ..plan import Header, Joining, Plan
from ..rows import Rows, spread
from . import shapes
from .cells import Cells, Forms, Records
from .columns import MIXERS
from .joining import join_lines
from .layouts import Layouts
from .plans import Plans
from .prose import ProseFinder

# Real logs have up to 1,300 shapes and a few thousand layouts. Free text has no end of either, so each cache is
# emptied when it is full.
_PLAN_BYTES = 4 << 20
_LAYOUT_BYTES = 3 << 20
_NOTICES = 64
_FIRST_LINE = lazy_regex(rb"(?<![^\r\n])[^\r\nA-Za-z0-9]*[A-Za-z0-9][^\r\n]*")
_prose_finder = lru_cache(4)(ProseFinder)  # 200 jobs need only one


class Scan(NamedTuple):
    """What was read from a run of lines."""

    rows: Rows
    length: int  # in bytes; the lines after that may be the first of a longer record, and must be offered again
    next_line: int
    header: Header | None  # then in force
    records: Records
    lines: Ints  # of each record
    plans: Ints  # of each record


class Scanner:
    """Shared by the forks of a parser: nothing in it depends on the position in the log."""

    def __init__(self, analyser: Analyser, catalogue: Catalogue, opening: bytes = b"") -> None:
        self._analyser, self._catalogue = analyser, catalogue
        self._prose = _prose_finder(analyser.keywords, WEAK_KEYWORDS)
        self._opening = opening  # the layout of the log's first line
        self._forget_plans()
        # Every rank prints the same settings, and often the same error.
        self._notice = lru_cache(_NOTICES)(lambda reading, text: read_notice(catalogue.readings[reading], text))

    def _forget_plans(self) -> None:
        self._plans = Plans(self._analyser, self._catalogue)
        self._forms = Forms(self._plans)
        self._forget_layouts()

    def _forget_layouts(self) -> None:
        self._layouts = Layouts(self._plans.shape_numbers, self._prose, self._opening)
        self._cells = Cells(self._layouts, self._plans, self._forms)
        if self._opening:
            self._plans.opening_shape = int(self._layouts.shape[self._layouts.of(self._opening + b"\n")][0])

    def throwaway(self) -> Scanner:
        """For half-written lines, which must not decide how whole ones of their shape are read."""
        return Scanner(self._analyser, self._catalogue, self._opening)

    def plan(self, number: int) -> Plan:
        """A plan of the latest scan."""
        return self._plans.plans[number]

    def read(self, written: bytes, first_line: int, header: Header | None, final: bool = False) -> Scan:
        """Read these whole lines. With `final`, no more follow."""
        self._note_opening(written)
        self._make_room()
        records, plans, last_header = self._look_up(written, header)
        joining = self._plans.joining[plans]
        if (joining == Joining.CONTINUES).any():
            written = join_lines(written, records.ends, joining, final)
            records, plans, last_header = self._look_up(written, header)
        owners, readings, values = self._cells.read(records, self._variants(records, plans))

        ends_a_line = np.frombuffer(written, np.uint8).take(records.ends - 1) == ord("\n")
        line_ends = self._layouts.folds[records.layouts] + ends_a_line
        lines = line_ends.cumsum() + (first_line - line_ends)
        records = replace(records, data=written)  # with its addresses
        notices = np.empty(len(readings), object)
        announcing = self._catalogue.tables.reading["signatures"].take(readings).nonzero()[0]
        for row, record in zip(announcing.tolist(), owners[announcing].tolist(), strict=True):
            notices[row] = self._notice(int(readings[row]), shapes.text_of(records.bytes_of(record)))
        rows = Rows(self._catalogue, readings, lines.take(owners), notices, values)
        return Scan(rows, len(written), first_line + int(line_ends.sum()), last_header, records, lines, plans)

    def _note_opening(self, written: bytes) -> None:
        """A script that is run again into the same file prints the log's first line again."""
        if not self._opening and (first := _FIRST_LINE.search(written)):
            self._opening = shapes.zeroed(shapes.without_addresses(first[0] + b"\n")).tobytes()[:-1]
            self._forget_layouts()

    def _make_room(self) -> None:
        if self._plans.size + self._forms.size > _PLAN_BYTES:
            self._forget_plans()
        elif self._layouts.size + self._cells.size > _LAYOUT_BYTES:
            self._forget_layouts()

    def _look_up(self, written: bytes, header: Header | None) -> tuple[Records, Ints, Header | None]:
        """The records, the plan of each, and the header in force after the last."""
        data = shapes.without_addresses(written)
        layouts = self._layouts.of(data)
        lengths = self._layouts.length[layouts]
        ends = lengths.cumsum()
        records = Records(data, ends - lengths, ends, layouts)
        plans, header = self._plans.of(self._layouts.shape[layouts], header, records.bytes_of)
        return records, plans, header

    def _variants(self, records: Records, plans: Ints) -> Ints:
        """The same plans, but where names hold digits, the one for each record's own digits."""
        varying = self._plans.names.count[plans].nonzero()[0] if len(self._plans.name_token) else plans[:0]
        if len(varying):
            records, plans = records[varying], plans.copy()
            keys = self._name_keys(records, plans[varying])
            plans[varying] = self._plans.variants(plans[varying], keys, records.bytes_of)
        return plans

    def _name_keys(self, records: Records, plans: Ints) -> Ints:
        """A 64-bit hash of each record's plan and the digits in its names."""
        counts = self._plans.names.count[plans]
        names = spread(self._plans.names.first[plans], counts)  # no two plans share one
        tokens = self._layouts.tokens.first[records.layouts].repeat(counts) + self._plans.name_token[names]
        starts = self._layouts.token_start[tokens]
        lengths = self._layouts.token_end[tokens] - starts
        places = spread(np.zeros_like(lengths), lengths)
        offsets = (records.starts.repeat(counts) + starts).repeat(lengths) + places
        digits = np.frombuffer(records.data, np.uint8).take(offsets)
        hashes = (names.repeat(lengths) << 32 | places << 8 | digits).view(np.uint64)
        for factor in MIXERS[:2]:
            hashes *= factor
            hashes ^= hashes >> 31
        last_digits = lengths.cumsum().take(counts.cumsum() - 1) - 1
        return np.diff(hashes.view(np.int64).cumsum().take(last_digits), prepend=0)
