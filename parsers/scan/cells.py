"""Where the numbers that a plan wants stand in a layout, and how each is written there."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from ...series import Floats, Ints
from ..rows import spread
from .columns import MIXERS, IntColumn, IntMap, Runs
from .floats import Form, convert, form_of
from .layouts import Layouts
from .plans import Plans
from .shapes import zeroed

MOST_FORMS = 2**15  # their numbers are sorted as 16-bit integers
_WINDOW = 24  # bytes; the longest float that Python prints. Longer numbers are told apart one by one
_MASKS = ((np.arange(_WINDOW) < np.arange(_WINDOW + 1)[:, None]) * 255).astype(np.uint8).view(np.uint64)
_NO_NUMBER = -1


class Records(Struct, frozen=True):
    """The lines of a chunk."""

    data: bytes
    starts: Ints
    ends: Ints
    layouts: Ints

    def __getitem__(self, which: Ints) -> Records:
        return Records(self.data, self.starts[which], self.ends[which], self.layouts[which])

    def bytes_of(self, record: int) -> bytes:
        return self.data[self.starts[record] : self.ends[record]]


class Forms:
    """Numbers the ways in which numbers are written."""

    def __init__(self, plans: Plans) -> None:
        self.forms: list[Form] = []
        self._plans = plans
        self._numbers = IntMap()  # by a hash of the writing and the slot

    def of(self, data: bytes, starts: Ints, lengths: Ints, kinds: Ints) -> Ints:
        """The form of each of these stretches of `data`, which are read by slots of these kinds."""
        text = zeroed(data + bytes(_WINDOW)).tobytes()
        windows = np.ndarray(len(data) + 1, f"V{_WINDOW}", text, strides=(1,))[starts]
        words = windows.view(np.uint64).reshape(-1, len(MIXERS)) & _MASKS.take(lengths, axis=0, mode="clip")
        words ^= words >> 29
        keys = (words @ MIXERS).view(np.int64)
        for cell in (lengths > _WINDOW).nonzero()[0].tolist():
            keys[cell] = hash(text[starts[cell] : starts[cell] + lengths[cell]])
        keys += kinds

        def add(cells: Ints) -> list[int]:
            slots = list(self._plans.slot_kinds)
            examples = zip(*(column[cells].tolist() for column in (starts, lengths, kinds)), strict=True)
            return [self._add(form_of(text[at : at + length], slots[kind])) for at, length, kind in examples]

        return self._numbers.get(keys, add)

    def _add(self, form: Form | None) -> int:
        if not form or len(self.forms) == MOST_FORMS:
            return _NO_NUMBER
        self.forms.append(form)
        return len(self.forms) - 1

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return 1000 * len(self._numbers)


class Cells:
    """The offset and the form of every cell, for each pair of a layout and a plan that has been met."""

    def __init__(self, layouts: Layouts, plans: Plans, forms: Forms) -> None:
        self._layouts, self._plans, self._forms = layouts, plans, forms
        self._pairs = IntMap()
        self._rows = Runs()  # by pair
        self._reading, self._is_whole, self._cells = IntColumn(), IntColumn(), Runs()  # by row
        self._offset, self._form = IntColumn(), IntColumn()  # by cell

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return self._pairs.size + 16 * len(self._form)

    def read(self, records: Records, plans: Ints) -> tuple[Ints, Ints, Floats]:
        """The record and the reading of each row, and the values of all their cells."""
        wanted = self._plans.rows.count[plans].nonzero()[0]
        keys = plans.take(wanted) << 32 | records.layouts.take(wanted)
        pairs = self._pairs.get(keys, lambda new: self._add(records[wanted[new]], plans[wanted[new]]))
        counts = self._rows.count[pairs]
        rows, owners = spread(self._rows.first[pairs], counts), wanted.repeat(counts)
        if not (is_whole := self._is_whole[rows] > 0).all():
            rows, owners = rows[is_whole], owners[is_whole]
        widths = self._cells.count[rows]
        cells = spread(self._cells.first[rows], widths)
        offsets = records.starts.take(owners).repeat(widths) + self._offset[cells]
        return owners, self._reading[rows], convert(records.data, offsets, self._form[cells], self._forms.forms)

    def _add(self, examples: Records, numbers: Ints) -> Ints:
        """Work out the cells of new pairs, from a record of each, and number the pairs."""
        plans, layouts = self._plans, self._layouts
        counts = plans.rows.count[numbers]
        rows = spread(plans.rows.first[numbers], counts)
        widths = plans.cells.count[rows]
        cells = spread(plans.cells.first[rows], widths)
        owners = np.arange(len(numbers)).repeat(counts).repeat(widths)

        first_tokens, kinds = layouts.tokens.first[examples.layouts].take(owners), plans.slot_kind[cells]
        has_digits = np.array([not slot.word for slot in plans.slot_kinds], bool).take(kinds)
        offsets = layouts.token_start[(first_tokens + plans.first_token[cells]) * has_digits] * has_digits
        lengths = layouts.token_end[(first_tokens + plans.last_token[cells]) * has_digits] * has_digits - offsets
        forms = self._forms.of(examples.data, examples.starts.take(owners) + offsets, lengths, kinds)

        is_whole = np.ones(len(rows), np.int64)  # not where two writers' digits have run together
        is_whole[widths.cumsum().searchsorted((forms == _NO_NUMBER).nonzero()[0], "right")] = 0
        self._rows.extend(counts)
        self._reading.extend(plans.reading[rows])
        self._is_whole.extend(is_whole)
        self._cells.extend(widths)
        self._offset.extend(offsets)
        self._form.extend(forms)
        return len(self._pairs) + np.arange(len(numbers))
