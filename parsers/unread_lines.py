"""Notice when a log gives no loss though many of its lines seem to hold one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from ..series.facts import UnreadLines
from ..series.secrets import mask_text
from . import keys
from .plan import Reading
from .rows import Rows

_ENOUGH_LINES = 5  # fewer may be settings, or a few printed values
_MOST_KINDS = 100
_LONGEST_EXAMPLE = 200


def _is_unread(reading: Reading) -> bool:
    return bool(reading.unread)


def _is_only_unread(reading: Reading) -> bool:
    return bool(reading.unread) and not (reading.counters or reading.banner)


def _has_main_loss(reading: Reading) -> bool:
    """This spares most logs a look at every name, of which there may be thousands."""
    return any(metric.likely_series == "loss" for metric in reading.metrics)


def _has_objective(reading: Reading) -> bool:
    """Whether it gives a training loss or a reward."""
    names = (metric.likely_series for metric in reading.metrics)
    return any(
        (keys.meaning(name).loss and not keys.meaning(name).validation) or keys.is_reward(name) for name in names
    )


class UnreadCount(Struct, frozen=True):
    """Counts the lines that each suggested rule would read, until a loss is read."""

    found: UnreadLines | None = None
    has_loss: bool = False
    kinds: Mapping[str, tuple[UnreadLines, int]] = field(default_factory=dict)  # by rule: the first line, and how many

    def after(self, rows: Rows, text: bytes, first_line: int) -> UnreadCount:
        """The count once these rows, read from this text, are included."""
        if self.has_loss or rows.that(_has_main_loss).any() or any(map(_has_objective, _in_order(rows))):
            return UnreadCount(has_loss=True)
        at = rows.that(_is_unread).nonzero()[0]
        if self.found or not len(at):
            return self
        kinds, lines = dict(self.kinds), text.split(b"\n")
        for number, line in zip(rows.readings[at].tolist(), rows.lines[at].tolist(), strict=True):
            rule = rows.catalogue.readings[number].unread
            if rule not in kinds and len(kinds) < _MOST_KINDS:
                kinds[rule] = UnreadLines(line, _example(lines[line - first_line :][:1]), rule), 0
            if rule in kinds:
                first, count = kinds[rule]
                if count + 1 == _ENOUGH_LINES:
                    return UnreadCount(first)
                kinds[rule] = first, count + 1
        return replace(self, kinds=kinds)


def _in_order(rows: Rows) -> Iterator[Reading]:
    """The readings of the rows, each once."""
    return map(rows.catalogue.readings.__getitem__, dict.fromkeys(rows.readings.tolist()))


def _example(lines: list[bytes]) -> str:
    last_frame = b"".join(lines).rstrip().rpartition(b"\r")[2]
    return mask_text(last_frame.decode(errors="replace").strip())[:_LONGEST_EXAMPLE]


def without_unread(rows: Rows) -> Rows:
    """The rows less those that say nothing else."""
    return rows.where(np.logical_not(rows.that(_is_only_unread)))
