"""What one kind of line means: worked out once, applied to every line of its shape."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from ..series import Event
from ..series.patterns import lazy_regex
from .signatures import Signature

# A number as it is printed, less its sign. A plan finds a line's numbers by their places among these.
TOKEN = lazy_regex(r"[0-9]+(?:\.[0-9]+)*(?:[eE][-+]?[0-9]+(?:\.[0-9]+)*)*")


FOLD = "\x1e"  # a line end within a record whose lines have been joined

TRAINING, VALIDATION, TEST = "train", "val", "test"  # the phases
CLOCK = "clock"  # in place of a canonical name, for a key that may be the time since the start


class Slot(NamedTuple):
    """Where a number stands among the tokens of its line."""

    first: int
    last: int  # after `first` where commas part the digits
    power: int = 0  # of ten, from a unit or a K/M suffix
    signed: bool = True  # a hyphen before it is a minus
    decimal_comma: bool = False
    word: str = ""  # "nan", "inf" or "-inf", which are no tokens
    grouped: bool = False  # an integer, so that a dot or a space in it parts thousands


BLANK = Slot(-1, -1, word="nan")  # an empty cell, or a null


class Counter(IntEnum):
    """Numbers that place a line in the run."""

    STEP = 0
    TOTAL = 1
    EPOCH = 2
    EPOCHS = 3
    RANK = 4
    PACE = 5  # seconds a step
    RATE = 6  # steps a second
    HOUR = 7
    MINUTE = 8
    SECOND = 9
    MILLISECOND = 10
    SKIPPED = 11  # steps skipped since the last report
    NAN_STEPS = 12


class StepCounter(NamedTuple):
    """Which counter numbers a kind of line. Lines with equal ones count the same thing."""

    name: str = ""  # the last word of its key, such as "step" or "iter"
    has_total: bool = False  # a named counter that is written "10/250"
    beside_fraction: bool = False  # the line also has an unnamed "[3/66]"

    def __bool__(self) -> bool:
        return bool(self.name)

    def __str__(self) -> str:
        """As it is shown in the name of a series that feeds no canonical one, such as "loss (epoch)"."""
        return self.name + (" of" if self.has_total else "") + (" in epoch" if self.beside_fraction else "")


NO_COUNTER = StepCounter()
EPOCH_COUNTER = StepCounter("epoch")  # the line has an epoch, and no step
BAR_COUNTER = StepCounter("bar")  # a progress bar's count
BATCH_COUNTER = StepCounter("batch")  # "batch 3", or an unnamed "[3/66]"
BARE_COUNTER = StepCounter("number")  # an integer that opens the line, which may as well be a rank


class Candidate(NamedTuple):
    """A key that could feed a canonical series. Of the kinds of line that print a loss, only one may be the curve."""

    series: str  # the canonical name
    tier: int  # a higher one is preferred even if it comes later
    strength: int  # decides within a tier, at the start
    key: str
    counter: StepCounter
    doubtful: bool = False  # its values must show that it is one: a bare "time" or "train" may be anything
    bar: bool = False  # it stands in a progress bar


class Timer(NamedTuple):
    """A metric's part in the step-time split."""

    phase: str
    inside: str | None = None  # the phase whose timer already includes this one
    percent: bool = False  # a share of the step, not seconds
    unless: str | None = None  # a timer that includes this one, where the log prints it


class Metric(NamedTuple):
    """One value of a line, and the series that it belongs to."""

    name: str  # what it is called unless its candidate is chosen
    slot: Slot
    candidate: Candidate | None = None
    timer: Timer | None = None
    sticky: bool = False  # repeated on every line until it changes
    running: bool = False  # a mean of the epoch so far, which counts only on the bar's full frame
    opening: bool = False  # counts only as the first point of its series

    @property
    def likely_series(self) -> str:
        """The canonical series that it could feed, or else its own name."""
        return self.candidate.series if self.candidate else self.name


class Reading(NamedTuple):
    """One message. A line holds two where a message is glued to a progress bar."""

    metrics: tuple[Metric, ...] = ()
    counters: tuple[tuple[Counter, Slot], ...] = ()
    counter: StepCounter = NO_COUNTER
    is_global: bool = False  # the counter's name says that it does not start again with each epoch
    whole_epochs: bool = False  # the epoch is an integer, not a fraction
    from_zero: bool = False  # the epochs are known to count from 0, and the counter to start again with each
    validation: bool = False
    bar: bool = False  # redrawn, so the last values at a step stand
    nested: bool = False  # a bar drawn below another
    glued: bool = False  # printed straight after a bar, with no redraw of its own
    loose: bool = False  # could be a setting; counts only inside a block of metrics
    assigned: bool = False  # a lone loss or epoch, indented or after " = ", as in settings and source code
    closed: bool = False  # a dict or a table row, which no block follows
    last_only: bool = False  # one batch of a validation pass; only the last, with the mean, counts
    ends_timers: bool = False  # the step-time split is complete with this line
    placeholder: bool = False  # a loss of -1 means that this rank has none
    lacks_loss: bool = False  # a report that would print its loss if that were finite
    blanks: tuple[Metric, ...] = ()  # losses and rewards whose cell is empty or null; they have no slots
    step_rounding: int = 0  # 1000 for a step that is printed "12K"; 0 for an exact one
    label: tuple[str, ...] = ()  # the few words before a report's loss that are no keys, such as a model's name
    banner: bool = False  # the log's opening line, or a title such as "Fold 2": another run may begin here
    announces_evaluation: bool = False  # such as "Testing...", or an evaluation's bar
    wipe: bool = False  # spaces over a bar, as tqdm writes before it lets a message through
    after_wipe: bool = False  # the frame that is drawn after those
    after_message: bool = False  # and a message with metrics came between the two
    unread: str = ""  # for a line that seems to hold a loss but gave none, a rule that would read it
    format: str | None = None
    signatures: tuple[Signature, ...] = ()  # the event and the settings that it may announce

    @property
    def has_content(self) -> bool:
        is_a_sign = self.banner or self.announces_evaluation
        return bool(self.metrics or self.counters or self.signatures or self.unread or is_a_sign)

    @property
    def slots(self) -> list[Slot]:
        """Of its cells: the metrics, and then the counters."""
        return [*(metric.slot for metric in self.metrics), *(slot for _, slot in self.counters)]


class Header(NamedTuple):
    """What a line says about those below it: it names a table's columns, or a phase, or opens quoted text."""

    columns: tuple[str, ...] = ()
    delimiter: str = ""
    logged: bool = False  # its lines come after a logger's prefix
    phase: str = TRAINING  # that a title such as "Validation:" announces
    quoted: bool = False
    recap: bool = False  # a title such as "Final results:", below which a loss has been reported before
    in_bars: bool = False  # its rows are the descriptions of progress bars, so a plain line is of some other table
    aligned: tuple[tuple[str, ...], ...] = ()  # the ways in which a printed table's words may make columns


QUOTED = Header(quoted=True)  # below the label of a prompt or a completion


class Joining(IntEnum):
    """Whether a line is one row of a report that takes several."""

    ALONE = 0
    ENDS = 1  # it joins the rows above it
    CONTINUES = 2  # and those below it


class Plan(NamedTuple):
    """All that is known of one kind of line."""

    header: Header | None  # in force after this line
    readings: tuple[Reading, ...] = ()
    name_tokens: tuple[int, ...] = ()  # digits within names: lines that differ in them need plans of their own
    joining: Joining = Joining.ALONE


class Notice(NamedTuple):
    """What one line announces. Its event has no line number yet, and a step only if the line names one."""

    event: Event | None
    settings: dict[str, Any]


def is_numbered_by_label(reading: Reading) -> bool:
    """Whether its step is the "12:" that opens it, which is more often a rank's label."""
    counters = dict(reading.counters)
    return reading.counter == BARE_COUNTER and Counter.RANK in counters and counters[Counter.STEP].first == 0


def has_blanks(reading: Reading) -> bool:
    return bool(reading.blanks)
