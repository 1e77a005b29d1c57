"""The plan for each shape of line: asked of the analyser once, and then looked up in bulk."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...series import Ints
from ..analyse.analyser import Analyser, for_layer
from ..analyse.headers import is_a_sentence
from ..catalogue import Catalogue, essentials
from ..plan import TOKEN, Header, Plan, Reading, Slot
from .columns import IntColumn, IntMap, Runs, first_of_each
from .layouts import PROSE, WIPE, ShapeNumbers
from .shapes import text_of

_OVERHEAD = 300  # bytes for a plan
# A new header changes the meaning of the lines below it. Looking ahead only about as far as the last header is
# behind keeps the lookups that are then wasted in proportion.
_LEAST_LOOKAHEAD = 64
_ANY_SENTENCE = "Just some words."

BytesOf = Callable[[int], bytes]  # gives a record, by its number


class Plans:
    """Numbers the plans, and lays them out in columns. A plan has up to two rows, and a row a cell for each slot."""

    def __init__(self, analyser: Analyser, catalogue: Catalogue) -> None:
        self.shape_numbers = ShapeNumbers()
        self.opening_shape = -1  # that of the log's first line
        self.plans: list[Plan] = []
        self.joining, self.rows, self.names = IntColumn(), Runs(), Runs()
        self.name_token = IntColumn()
        self.reading, self.cells = IntColumn(), Runs()  # by row
        self.first_token, self.last_token, self.slot_kind = IntColumn(), IntColumn(), IntColumn()  # by cell
        self.slot_kinds: dict[Slot, int] = {}  # how a number is read, wherever it stands
        self._analyser, self._catalogue = analyser, catalogue
        self._headers: list[Header | None] = []  # under which each plan was made
        self._header_numbers: dict[Header | None, int] = {}
        self._by_shape: dict[tuple[Header | None, int], int] = {}
        self._variants = IntMap()
        # By shape: its latest plan that leaves the header as it is, and the number of that header.
        self._latest, self._latest_header = IntColumn(), IntColumn()

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return self.shape_numbers.size + _OVERHEAD * len(self.plans) + 24 * len(self.first_token)

    def of(self, shapes: Ints, header: Header | None, bytes_of: BytesOf) -> tuple[Ints, Header | None]:
        """The plan of each record, and the header in force after the last."""
        self._latest.grow(len(self.shape_numbers), -1)
        self._latest_header.grow(len(self.shape_numbers), -1)
        plans, start, reach = np.empty(len(shapes), np.int64), 0, len(shapes)
        while start < len(shapes):
            found, following = self._under_one_header(shapes[start : start + reach], start, header, bytes_of)
            plans[start : start + len(found)] = found
            start, reach, header = start + len(found), 2 * len(found) + _LEAST_LOOKAHEAD, following
        self._lay_out()
        return plans, header

    def _under_one_header(
        self, shapes: Ints, first_record: int, header: Header | None, bytes_of: BytesOf
    ) -> tuple[Ints, Header | None]:
        """The plans up to and with the first that changes the header, and the header after them."""
        header_number = self._header_numbers.setdefault(header, len(self._header_numbers))
        stale = (self._latest_header[shapes] != header_number).nonzero()[0]
        if len(stale) > _LEAST_LOOKAHEAD:  # only the first record of each shape needs a look
            stale = stale[np.sort(first_of_each(shapes[stale]))]
        for place, shape in zip(stale.tolist(), shapes[stale].tolist(), strict=True):
            if (number := self._by_shape.get((header, shape))) is None:
                plan = self._analyse(shape, text_of(bytes_of(first_record + place)), header)
                number = self._by_shape[header, shape] = self._add(plan, header)
            if (following := self.plans[number].header) != header:
                return np.append(self._latest[shapes[:place]], number), following
            self._latest[shape], self._latest_header[shape] = number, header_number
        return self._latest[shapes], header

    def _analyse(self, shape: int, text: str, header: Header | None) -> Plan:
        if shape == WIPE:
            return Plan(header, (Reading(wipe=True),))
        plan = self._analyser.analyse(_ANY_SENTENCE if shape == PROSE else text, header)
        if shape == self.opening_shape and not plan.readings and is_a_sentence(text):
            return plan._replace(readings=(Reading(banner=True),))
        return plan

    def variants(self, plans: Ints, keys: Ints, bytes_of: BytesOf) -> Ints:
        """Tell apart lines that differ only in the digits of their names, such as layers.0 and layers.1.

        `keys` has a hash of each record's plan and those digits.
        """

        def add(records: Ints) -> list[int]:
            return [self._variant(int(plans[record]), text_of(bytes_of(record))) for record in records.tolist()]

        chosen = self._variants.get(keys, add)
        self._lay_out()
        return chosen

    def _variant(self, number: int, text: str) -> int:
        plan, header = self.plans[number], self._headers[number]
        tokens = TOKEN.findall(text)
        if self._catalogue.full:  # a new name would be refused, so spare the analysis
            readings = [*map(essentials, plan.readings)]
        else:
            readings = for_layer(plan, [tokens[token] for token in plan.name_tokens])
        if readings is None:
            readings = self._analyser.analyse(text, header).readings
        return self._add(plan._replace(readings=tuple(readings), name_tokens=()), header)

    def _add(self, plan: Plan, header: Header | None) -> int:
        self.plans.append(plan)
        self._headers.append(header)
        return len(self.plans) - 1

    def _lay_out(self) -> None:
        """Enter the new plans in the columns, and their readings in the catalogue."""
        new = self.plans[len(self.joining) :]
        if not new:
            return
        rows = [self._catalogue.cells(plan.readings) for plan in new]
        every_row = [row for of_plan in rows for row in of_plan]
        slots = [slot for row in every_row for slot in row.slots]
        self.joining.extend([plan.joining for plan in new])
        self.names.extend([len(plan.name_tokens) for plan in new])
        self.name_token.extend([token for plan in new for token in plan.name_tokens])
        self.rows.extend([*map(len, rows)])
        self.reading.extend([row.reading for row in every_row])
        self.cells.extend([len(row.slots) for row in every_row])
        self.first_token.extend([slot.first for slot in slots])
        self.last_token.extend([slot.last for slot in slots])
        kinds = self.slot_kinds
        self.slot_kind.extend([kinds.setdefault(slot._replace(first=0, last=0), len(kinds)) for slot in slots])
