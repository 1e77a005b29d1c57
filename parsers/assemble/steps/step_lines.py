"""What rows say of their place in the run, and which of them tell its step."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from ....series import EventKind, Floats, Ints
from ...catalogue import Flags
from ...plan import Counter, Reading
from ...rows import LAST_STEP, Rows, carry, shifted
from ..forking import Forkable
from ..placed import time_of_day


def last_known(values: Floats, otherwise: float) -> float:
    """The last finite value."""
    if len(values) and np.isfinite(values[-1]):
        return float(values[-1])
    known = values[np.isfinite(values)]
    return float(known[-1]) if len(known) else otherwise


class Printed(Struct, frozen=True):
    """Some rows, and what each says of its place in the run. NaN stands for what it does not say."""

    rows: Rows
    is_report: Flags  # it holds the loss; in a log with none, the metrics that stand in for it
    losses: Floats  # or the values of the first of those
    counters: Floats
    totals: Floats
    own_epochs: Floats  # whole or not, on the row itself
    epochs: Floats  # the latest whole epoch that a line has named
    ranks: Floats
    after_opening: Floats  # how many lines like those at the start of a launch have come up to it
    after_header: Floats  # and how many that name an epoch and nothing else
    after_traceback: Floats  # and how many that open a traceback
    lengths: Floats  # of an epoch, in steps, as a setting or a summary last gave it

    def head(self, count: int) -> Printed:
        return Printed(*(column[:count] for column in astuple(self)))


def opening_lines(rows: Rows, *kinds: EventKind) -> Flags:
    """Those that a launch or a fold opens with. They are weak evidence, as some also come within a run."""
    return rows.of("banner") | _with_events(rows, *kinds)


def _with_events(rows: Rows, *kinds: EventKind) -> Flags:
    found = np.zeros(len(rows), bool)
    found[[row for row, notice in rows.noticed() if notice.event and notice.event.kind in kinds]] = True
    return found


def _running_count(flags: Flags, before: float) -> Floats:
    return flags.cumsum() + before if flags.any() else np.broadcast_to(before, flags.shape)


def gives_epoch_length(reading: Reading) -> bool:
    """As "Steps: 66" does beside an epoch."""
    return reading.counter.name == "steps" and reading.whole_epochs


def _is_rounded(reading: Reading) -> bool:
    return reading.step_rounding > 0


class CounterReader(Forkable):
    """Reads the counters of rows, with what carries over from the rows before."""

    _epoch: float = math.nan
    _training_names_epochs: bool = False
    _openings: float = 0
    _headers: float = 0
    _tracebacks: float = 0
    _length: float = math.nan
    _counter: float = math.nan  # of the latest report
    _rounded: float = math.nan  # and as it was printed
    _stride: float = math.nan  # between the last two reports whose counters were exact

    def read(self, rows: Rows, is_report: Flags, losses: Floats, has_labels: bool) -> Printed:
        """Changes no state. `has_labels` is False where the number that could be a rank's label is the step."""
        counters, own_epochs = rows.counter(Counter.STEP), rows.counter(Counter.EPOCH)
        counters[~(counters < LAST_STEP)] = np.nan
        if len(rounded := (is_report & rows.that(_is_rounded)).nonzero()[0]):
            counters[rounded] = self._unround(rows, counters, is_report, rounded)
        # Validation lines may count epochs of their own, so they are believed only while no others name any.
        names_epoch = rows.of("whole_epochs") & ~np.isnan(own_epochs)
        by_training = names_epoch & (is_report | ~rows.of("validation"))
        names_epoch &= by_training | ~(np.maximum.accumulate(by_training) | self._training_names_epochs)
        return Printed(
            rows,
            is_report,
            losses,
            counters,
            totals=rows.counter(Counter.TOTAL),
            own_epochs=own_epochs,
            epochs=carry(names_epoch, own_epochs, self._epoch),
            ranks=rows.counter(Counter.RANK) if has_labels else np.full(len(rows), np.nan),
            after_opening=_running_count(opening_lines(rows, "startup", "loading"), self._openings),
            after_header=_running_count(names_epoch & ~rows.of("metrics") & ~rows.of("bar"), self._headers),
            after_traceback=_running_count(_with_events(rows, "traceback"), self._tracebacks),
            lengths=self._lengths(rows, counters),
        )

    def advance(self, printed: Printed) -> None:
        rows, is_report = printed.rows, printed.is_report
        self._epoch, self._openings = printed.epochs.item(-1), printed.after_opening.item(-1)
        self._headers, self._tracebacks = printed.after_header.item(-1), printed.after_traceback.item(-1)
        self._length = printed.lengths.item(-1)
        if not self._training_names_epochs:
            self._training_names_epochs = bool((rows.of("whole_epochs") & (is_report | ~rows.of("validation"))).any())
        if len(at := is_report.nonzero()[0]):
            self._stride = self._exact_stride(rows, printed.counters, is_report)
            self._counter = printed.counters.item(at[-1])
            self._rounded = rows[at[-1] : at[-1] + 1].counter(Counter.STEP).item()

    def _lengths(self, rows: Rows, counters: Floats) -> Floats:
        declared = {row: length for row, notice in rows.noticed() if (length := notice.settings.get("epoch_length"))}
        is_given = rows.that(gives_epoch_length)
        if not (declared or is_given.any()):
            return np.broadcast_to(self._length, len(rows))
        lengths = np.where(is_given, counters, np.nan)
        lengths[list(declared)] = list(declared.values())
        return carry(~np.isnan(lengths), lengths, self._length)

    def _exact_stride(self, rows: Rows, counters: Floats, is_report: Flags) -> float:
        """The first gap between two reports, if their counters were exact."""
        if not math.isnan(self._stride):
            return self._stride
        at = is_report.nonzero()[0][: 2 if math.isnan(self._counter) else 1]
        gap = counters.item(at[-1]) - (counters.item(at[0]) if len(at) > 1 else self._counter)
        return gap if math.isnan(gap) or not rows.that(_is_rounded)[at[-1]] else 0

    def _unround(self, rows: Rows, counters: Floats, is_report: Flags, at: Ints) -> Floats:
        """Several reports in a row may say "2K". They go to the multiples of the stride that round to that."""
        printed = counters[at]
        unit = np.array([reading.step_rounding for reading in rows.catalogue.readings]).take(rows.readings[at])
        stride = self._exact_stride(rows, counters, is_report)
        if stride > 0:
            firsts = np.ceil(np.maximum(printed - unit / 2, unit) / stride) * stride  # smaller steps are not rounded
        else:
            firsts, stride = printed, 1
        order = np.arange(len(at))
        is_first = printed != shifted(printed, self._rounded)
        starts = carry(is_first, firsts - stride * order, self._counter + stride)
        return np.minimum(starts + stride * order, printed + unit / 2)


class StepLines(Struct, frozen=True, dict=True):
    """The rows that tell which step the run is at. Each array has one entry for each of those rows."""

    printed: Printed
    at: Ints  # where they are among all the rows
    counters: Floats
    totals: Floats
    on_bar: Flags
    numbered: bool = True  # the counters are steps or whole epochs, and no placeholders or fractions

    @staticmethod
    def among(printed: Printed, chosen: Flags) -> StepLines:
        at = chosen.nonzero()[0]
        return StepLines(printed, at, printed.counters[at], printed.totals[at], printed.rows.of("bar")[at])

    def __len__(self) -> int:
        return len(self.at)

    def select(self, which: slice | Flags) -> StepLines:
        columns = {name: getattr(self, name)[which] for name in ("at", "counters", "totals", "on_bar")}
        return replace(self, **columns)

    @cached_property
    def epochs(self) -> Floats:
        return self.printed.epochs[self.at]

    @cached_property
    def ranks(self) -> Floats:
        return self.printed.ranks[self.at]

    @cached_property
    def losses(self) -> Floats:
        return self.printed.losses[self.at]

    @cached_property
    def readings(self) -> Ints:
        return self.printed.rows.readings[self.at]

    @cached_property
    def times(self) -> Floats:
        return time_of_day(self.printed.rows)[self.at]

    @cached_property
    def mask(self) -> Flags:
        """Which of all the rows they are."""
        flags = np.zeros(len(self.printed.rows), bool)
        flags[self.at] = True
        return flags

    def carried(self, values: Floats | Flags, before: float) -> Floats:
        """For each of all the rows, the value of the latest step line."""
        if len(self) == len(self.mask):
            return values.astype(np.float64, copy=False)
        spread = np.zeros(len(self.mask))
        spread[self.at] = values
        return carry(self.mask, spread, before)
