"""Every layout met so far: how long it is, where its numbers are, and which shape it has."""

from __future__ import annotations

from collections import defaultdict
from itertools import compress, count, islice

import numpy as np

from ...series import Ints
from . import shapes
from .columns import IntColumn, Runs
from .prose import ProseFinder

PROSE, WIPE = 0, 1  # the numbers of the shapes that all sentences share, and all records that blank a bar out
_OVERHEAD = 150  # bytes for an entry of a dict, and a row of each column


class ShapeNumbers:
    """Numbers the shapes in the order in which they are met."""

    def __init__(self) -> None:
        self.size = 0  # roughly, in bytes
        self._numbers = _numbering()
        self.of([b"1 prose", b"1 wipe"])  # no shape holds a 1

    def __len__(self) -> int:
        return len(self._numbers)

    def of(self, found: list[bytes]) -> list[int]:
        known = len(self)
        numbers = list(map(self._numbers.__getitem__, found))
        self.size += sum(len(shape) + _OVERHEAD for shape in _latest(self._numbers, len(self) - known))
        return numbers


class Layouts:
    """Numbers the layouts, and keeps what is known of each in columns."""

    def __init__(self, shape_numbers: ShapeNumbers, prose: ProseFinder, opening: bytes) -> None:
        """`opening` is the layout of the log's first line, less its end. Even as prose it has a shape of its own."""
        self.length, self.folds, self.shape = IntColumn(), IntColumn(), IntColumn()
        self.tokens = Runs()
        self.token_start, self.token_end = IntColumn(), IntColumn()  # within their layouts
        self._shape_numbers, self._prose, self._opening = shape_numbers, prose, opening
        self._numbers = _numbering()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return self._bytes + _OVERHEAD * len(self) + 16 * len(self.token_start)

    def of(self, data: bytes) -> Ints:
        """The number of each record's layout."""
        layouts, known = shapes.layouts_of(data), len(self)
        numbers = np.fromiter(map(self._numbers.__getitem__, layouts), np.int64, len(layouts))
        if len(self) > known:
            self._add(_latest(self._numbers, len(self) - known))
        return numbers

    def _add(self, new: list[bytes]) -> None:
        lengths = np.fromiter(map(len, new), np.int64, len(new))
        self._bytes += int(lengths.sum())
        self.length.extend(lengths)
        has_folds = shapes.FOLD in b"".join(new)
        self.folds.extend([layout.count(shapes.FOLD) for layout in new] if has_folds else np.zeros(len(new)))

        matters = ~self._prose.among(new)
        for opening in {self._opening + b"\n", self._opening + b"\r\n"}.intersection(new):
            matters[new.index(opening)] = True
        shape, counts = np.full(len(new), PROSE), np.zeros(len(new), np.int64)
        if matters.any():
            shape[matters], counts[matters] = self._tokenise(list(compress(new, matters.tolist())), lengths[matters])
        self.shape.extend(shape)
        self.tokens.extend(counts)

    def _tokenise(self, new: list[bytes], lengths: Ints) -> tuple[list[int], Ints]:
        """Enter the tokens of these layouts. Returns the shape of each, and how many tokens it has."""
        ends = lengths.cumsum()
        tokens = shapes.tokenise(b"".join(new), ends)
        layout_starts = (ends - lengths).repeat(tokens.counts)
        self.token_start.extend(tokens.starts - layout_starts)
        self.token_end.extend(tokens.ends - layout_starts)
        numbers = self._shape_numbers.of(tokens.shapes)
        if b"" in tokens.shapes:
            numbers = [WIPE if shapes.is_wipe(layout) else number for layout, number in zip(new, numbers, strict=True)]
        return numbers, tokens.counts


def _numbering() -> dict[bytes, int]:
    """A dict that gives the next number to a key that it has not met."""
    return defaultdict(count().__next__)


def _latest(numbering: dict[bytes, int], how_many: int) -> list[bytes]:
    return list(islice(reversed(numbering), how_many))[::-1]
