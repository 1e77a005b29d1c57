"""Every layout met so far, compiled from its plan into offsets and forms that numpy can look up."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ...series import Floats, Ints
from ..catalogue import Cells
from ..plan import Slot
from ..rows import spread
from . import shapes
from .floats import Form, form_of

MOST_FORMS = 2**15  # their ids are sorted as 16-bit integers
_MIXERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)  # those of SplitMix64

_Recipe = tuple[list[int], list[dict[bytes, int]]]  # for each cell of a reading: its piece, and the forms known


class Column:
    """A growing array of integers."""

    def __init__(self) -> None:
        self.items = array("q")

    def __getitem__(self, indices: Ints) -> Ints:
        return np.frombuffer(self.items, np.int64).take(indices)


class Layouts:
    """A layout has up to two rows, and a row a cell for each of its numbers."""

    def __init__(self) -> None:
        self.size = 0  # roughly, in bytes
        self.length, self.line_ends, self.rows, self.first_row = Column(), Column(), Column(), Column()
        self.name_digits, self._first_name_digit, self._name_digit_offset = Column(), Column(), Column()
        self.joining = Column()
        self.reading, self._first_cell = Column(), Column()
        self._offset, self._form = Column(), Column()
        self._forms: list[Form] = []
        self._form_ids: dict[Slot, dict[bytes, int]] = {}  # by how a slot is read, then by how it is written
        self._recipes: dict[int, _Recipe] = {}

    def add(
        self,
        layout: bytes,
        parts: list[bytes],
        rows: Sequence[Cells],
        name_tokens: Sequence[int] = (),
        joining: int = 0,
    ) -> int:
        """Compile a layout, and return its id. With `name_tokens`, it only says which digits choose the real one."""
        starts = [0, *accumulate(map(len, parts))]
        self.length.items.append(len(layout))
        self.joining.items.append(joining)
        self.line_ends.items.append(shapes.line_ends(layout))
        self.first_row.items.append(len(self.reading.items))
        whole = 0
        for reading, slots in rows:
            places, known = self._recipes.get(reading) or self._recipe(reading, slots)
            # Where every line has a new layout, as with many full-precision floats, this is the hot path.
            forms: list[Any] = list(map(dict.get, known, map(parts.__getitem__, places)))
            if None in forms:
                forms = [
                    self._form_id(parts, slot) if form is None else form
                    for form, slot in zip(forms, slots, strict=True)
                ]
            if -1 not in forms:
                whole += 1
                self.reading.items.append(reading)
                self._first_cell.items.append(len(self._form.items))
                self._form.items.fromlist(forms)
                self._offset.items.fromlist(list(map(starts.__getitem__, places)))
                self.size += 16 * len(forms)
        self.rows.items.append(whole)
        digits = [at for token in name_tokens for at in range(starts[2 * token + 1], starts[2 * token + 2])]
        self.name_digits.items.append(len(digits))
        self._first_name_digit.items.append(len(self._name_digit_offset.items))
        self._name_digit_offset.items.extend(digits)
        self.size += len(layout) + 8 * len(digits) + 200
        return len(self.length.items) - 1

    def _known_forms(self, slot: Slot) -> dict[bytes, int]:
        return self._form_ids.setdefault(slot._replace(first=0, last=slot.last - slot.first), {})

    def _recipe(self, reading: int, slots: Sequence[Slot]) -> _Recipe:
        places = [0 if slot.word else 2 * slot.first + 1 for slot in slots]
        recipe = self._recipes[reading] = places, [self._known_forms(slot) for slot in slots]
        self.size += 200 + 50 * len(slots)
        return recipe

    def _form_id(self, parts: list[bytes], slot: Slot) -> int:
        written = b"" if slot.word else b"".join(parts[2 * slot.first + 1 : 2 * slot.last + 2])
        known = self._known_forms(slot)
        if written not in known:
            form = form_of(written, slot) if len(self._forms) < MOST_FORMS else None
            known[written] = len(self._forms) if form else -1
            self._forms += [form] if form else []
            self.size += 30 * len(written) + 500
        return known[written]

    def name_keys(self, data: bytes, ids: Ints, starts: Ints) -> list[int]:
        """A 64-bit hash of each record's layout and the digits in its names."""
        counts = self.name_digits[ids]
        places = spread(self._first_name_digit[ids], counts)
        digits = np.frombuffer(data, np.uint8).take(starts.repeat(counts) + self._name_digit_offset[places])
        hashes = (places << 8 | digits).view(np.uint64)
        for factor in _MIXERS:
            hashes *= factor
            hashes ^= hashes >> 31
        return np.diff(hashes.view(np.int64).cumsum().take(counts.cumsum() - 1), prepend=0).tolist()

    def values(self, data: bytes, rows: Ints, starts: Ints, widths: Ints) -> Floats:
        """The cells of these rows, whose records start at these offsets."""
        cells = spread(self._first_cell[rows], widths)
        forms = self._form[cells].astype(np.uint16)
        order = forms.argsort(kind="stable")
        offsets = (starts.repeat(widths) + self._offset[cells]).take(order)
        bounds = forms.take(order).searchsorted(np.arange(len(self._forms) + 1, dtype=np.uint16))
        values = np.empty(len(cells))
        for form in np.diff(bounds).nonzero()[0].tolist():
            group = slice(bounds[form], bounds[form + 1])
            values[order[group]] = self._forms[form].convert(data, offsets[group])
        return values
