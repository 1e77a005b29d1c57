"""All that one attempt's files say of its ranks, and the words in which one of them is blamed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from ....series import Event
from ....series.patterns import lazy_regex
from ..causes import Depth, Ranked
from ..outcome import Culprit
from ..processes import Directory

VICTIMS = (Depth.TIMEOUT, Depth.LOST_PEER)
_TIMED_OUT = lazy_regex(r"(?i)time[sd]?[ -]?out")
_PYTHONS_OWN = ("ConnectionResetError", "BrokenPipeError", "ConnectionError", "OSError", "requests.", "urllib")
_SOURCES = lazy_regex(
    r"\[(?:[EWF][\d:. ]{1,30})?[^\s\]]{1,300}:\d+\] (?=[A-Za-z[])|\[(?:PG [^\]]{1,80})?Rank \d+\] +"
    r"|(?:Process group|NCCL) watchdog thread terminated with exception: "
)
_QUOTED = 120  # characters of an error
_SIGNAL_NAMES = {
    1: "SIGHUP",
    4: "SIGILL",
    6: "SIGABRT",
    7: "SIGBUS",
    8: "SIGFPE",
    9: "SIGKILL",
    11: "SIGSEGV",
    15: "SIGTERM",
}


class Case(Struct, frozen=True, dict=True):
    """The evidence from one attempt."""

    errors: Sequence[Ranked]  # with their ranks and hosts filled in
    statements: Sequence[Event]  # the lines about processes that are no errors
    directory: Directory
    stepped: bool  # the attempt got as far as its first step

    @cached_property
    def victims(self) -> list[Event]:
        return [entry.event for entry in self.errors if entry.depth in VICTIMS]

    @property
    def timed_out(self) -> bool:
        return any(_TIMED_OUT.search(event.text) for event in self.victims)

    @property
    def has_doubtful_victim(self) -> bool:
        """Whether a rank lost only one of Python's own connections, which may be to a storage server."""
        doubtful = {event.rank for event in self.victims if event.text.startswith(_PYTHONS_OWN)} - {None}
        return bool(doubtful - {e.rank for e in self.victims if not e.text.startswith(_PYTHONS_OWN)})

    def of_no_victim(self, *depths: Depth) -> list[Event]:
        """The errors at these depths of ranks that are not seen to complain of another."""
        victims = {event.rank for event in self.victims} | {None}
        return [entry.event for entry in self.errors if entry.depth in depths and entry.event.rank not in victims]

    @property
    def unexplained_exits(self) -> list[Event]:
        """Those of ranks that are no victims. A victim's error with no label could be that of any."""
        return [] if any(event.rank is None for event in self.victims) else self.of_no_victim(Depth.ABORT, Depth.EXIT)


def describe_status(status: int) -> str:
    if status >= 0:
        return f"exited with code {status}"
    return f"killed by {_SIGNAL_NAMES.get(-status, f'signal {-status}')}"


def own_words(event: Event) -> str:
    # A status with no pid and no task is that of the rank's own child, such as a data loader's worker.
    if event.process.status is not None and (event.process.pid or event.process.tasks):
        return describe_status(event.process.status)
    text = without_sources(event.text)
    return text if len(text) <= _QUOTED else text[:_QUOTED] + "..."


def without_sources(error: str) -> str:
    """Where in a library an error was raised or passed on would push its words out of a short line."""
    return _SOURCES.sub("", error) or error


def blame(rank: int | None, host: str | None, evidence: str, line: Event) -> Culprit:
    return Culprit(rank, host, evidence, line.path, line.line)
