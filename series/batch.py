"""What parsers produce and detectors consume."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

EventKind = Literal[
    "overflow",
    "checkpoint",
    "restart",
    "early_stop",
    "traceback",
    "oom",
    "nccl",
    "cuda_error",
    "hardware",
    "signal",
    "disk_full",
    "time_limit",
    "preempted",
    "node_failure",
    "cancelled",
    # The rest are evidence for the diagnosis, and are not listed in reports.
    "launch",  # a training process starts
    "resume",  # it loads a checkpoint
    "finished",  # a closing message
    "error",  # the last line of a traceback, unless a kind above fits it
    "exit",  # a launcher or scheduler says that a process died, but not why
    "nan",  # a printed NaN tensor, or a message that the loss is not finite
]


@dataclass(frozen=True, slots=True)
class Points:
    """A stretch of one series. Within a segment its steps never fall."""

    steps: Ints
    values: Floats
    lines: Ints  # 1-based, counting "\n" only; the record's number in a binary file

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Points:
        return Points(self.steps[which], self.values[which], self.lines[which])

    @staticmethod
    def join(parts: Sequence[Points]) -> Points:
        return Points(
            np.concatenate([part.steps for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.lines for part in parts]),
        )


@dataclass(frozen=True, slots=True)
class Event:
    """One line that tells of something happening. Repeats and ranks are not yet folded."""

    kind: EventKind
    line: int
    step: int | None  # the step that the line names, else the latest one
    text: str  # the message, without its prefixes; untrusted
    rank: int | None = None
    host: str | None = None
    count: int = 1  # for an overflow, how many steps were skipped
    fatal: bool = False  # by its wording alone, the process does not survive this
    checkpoint: str | None = None  # the path saved or resumed from
    path: str = ""  # the log that holds the line


class Nonfinite(NamedTuple):
    """A NaN or infinity that is no point: on a rank whose step was already read, or implied by a counter."""

    metric: str
    value: float
    step: int
    line: int


@dataclass(frozen=True, slots=True)
class Facts:
    """What a log has said about its run so far."""

    format: str | None = None  # None until a metric has been read
    axis: str = "step"  # what the steps count: "step", "batch" (summed over epochs), "epoch" or "report"
    step: int | None = None  # the latest; a progress bar moves it between points
    total_steps: int | None = None
    epoch: float | None = None
    total_epochs: int | None = None
    progress: float | None = None  # 0 to 1; exactly 1 on the last step or epoch, however they are numbered
    save_every: int | None = None  # steps between checkpoints
    warmup_steps: int | None = None
    output_dir: str | None = None
    notes: tuple[str, ...] = ()  # limits that the log went past, to be shown to the user


@dataclass(frozen=True, slots=True)
class Batch:
    """Everything read from one stretch of one log, within one segment.

    Batches follow the file: no line in one comes before a line in the one before it. Where they are cut depends
    on how the bytes arrived, so nothing may depend on that, nor on the moment at which `facts` changed.
    """

    series: Mapping[str, Points] = field(default_factory=dict)  # none is empty
    events: Sequence[Event] = ()
    nonfinite: Sequence[Nonfinite] = ()
    segment: int = 0  # rises at each restart; the new segment opens with a "restart" event
    facts: Facts = field(default_factory=Facts)
    cut_off: bool = False  # it comes from a last line that ends in the middle of a number, so it raises no alert
    path: str = ""
