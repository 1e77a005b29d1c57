"""Lines of a log that tell of something happening: a save, a restart, a failure."""

from __future__ import annotations

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from .patterns import lazy_regex

_WHOLE_NUMBER = lazy_regex(r"(?<![\d.])0*(\d+)(?!\.?\d)")  # less its leading zeros

EventKind = Literal[
    "overflow",
    "checkpoint",
    "restart",
    "early_stop",
    "traceback",
    "oom",
    "nccl",  # ranks lost contact, with any library: NCCL, gloo, HCCL, MPI or JAX's
    "cuda_error",
    "hardware",
    "signal",
    "disk_full",
    "time_limit",
    "preempted",
    "node_failure",
    "cancelled",
    "out_of_data",
    # The rest are evidence for the diagnosis, and are not listed in reports.
    "launch",  # a training process starts; if it is `fatal`, whatever ran before is known to be gone
    "startup",  # a line that a process prints only while it starts
    "loading",  # a line that is usual while it starts, but may come later too
    "resume",  # it loads a checkpoint
    "finished",  # a closing message; if it is `fatal`, the process is known to have exited
    "done",  # words that may close a run, or anything else
    "error",  # the last line of a traceback, unless a kind above fits it
    "exit",  # a launcher or scheduler says that a process died, but not why
    "nan",  # a printed NaN tensor, or a message that the loss is not finite
    "diverged",  # the run stops itself, as its loss is too high
    "frame",  # a frame of a traceback that shows where the stack began
    "retry",  # the program says that it will try again
    "process",  # a line that tells who a process is, or what the launcher did to it
    "checkpoint_deleted",
    "checkpoint_failed",
]
SaveStage = Literal[
    "begun",  # it is whole once training goes on
    "part_written",  # likewise, though the program is no longer seen to be writing
    "background",  # it is whole only once the log says so
    "done",
]


class Process(NamedTuple):
    """What a line says of the process that it comes from or tells of, beside its global rank and its host."""

    local_rank: int | None = None  # within its node
    tasks: tuple[int, ...] = ()  # srun's numbers: ranks under bare srun, but nodes where each task is a launcher
    pid: int | None = None
    status: int | None = None  # its exit code, or minus the number of the signal that killed it
    world_size: int | None = None
    # The numbers of the last collectives that it entered and completed, and the process group that counts them.
    enqueued: int | None = None
    completed: int | None = None
    group: str = ""
    # Other processes that the line says are dead, or never arrived.
    missing_ranks: tuple[int, ...] = ()
    missing_host: str | None = None
    missing_pid: int | None = None
    missing_device: int | None = None  # on the missing host
    address: str | None = None  # the IP address of its own host
    peer: str | None = None  # the address or the name of the host at the other end of a connection that broke
    heads_error: bool = False  # the next error in the file is this process's, as its launcher prints it
    is_repeated: bool = False  # the launcher says that other processes printed the same line


UNKNOWN_PROCESS = Process()


class Event(Struct, frozen=True):
    """One line that tells of something happening. Repeats and ranks are not yet folded."""

    kind: EventKind
    line: int
    step: int | None  # the step that the line names, else the latest one
    text: str  # the message, without its prefixes; untrusted
    rank: int | None = None  # global
    host: str | None = None
    count: int = 1  # for an overflow, how many steps were skipped
    fatal: bool = False  # by its wording alone, the process does not survive this
    checkpoint: str | None = None  # the path saved or resumed from
    path: str = ""  # the log that holds the line
    time: datetime | None = None  # the line's own timestamp; it has a zone only if the log gave one
    process: Process = UNKNOWN_PROCESS
    caught: bool = False  # by its wording or its logger's level, the program goes on after this error
    polite: bool = False  # the program ends its run early, by its own choice or when asked to
    victim: bool = False  # the error says only that some other process died or hung
    stage: SaveStage = "begun"  # of a checkpoint
    unterminated: bool = False  # the log's last line, which has no line end yet and may grow

    @property
    def names_its_step(self) -> bool:
        """Whether its step is written in the line, and is not only that of the latest report."""
        return str(self.step) in _WHOLE_NUMBER.findall(self.text)

    @property
    def label(self) -> int | None:
        """Whichever number tells its process from the others: the global rank, the local one, or srun's task."""
        if self.rank is not None:
            return self.rank
        process = self.process
        return process.tasks[0] if process.tasks and process.local_rank is None else process.local_rank
