"""What gathering gives: runs, each with its logs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

Holds = Literal["text", "metrics", "settings"]


class File(NamedTuple):
    """A file that was found, as it was then."""

    path: str
    size: int = 0
    modified: float = float("inf")  # for a file that is not written yet
    inode: tuple[int, int] | None = None  # with its device
    folder_inode: tuple[int, int] | None = None  # where it was found in a search; a folder keeps it when renamed

    @staticmethod
    def at(path: str) -> File:
        try:
            status = os.stat(path)
        except OSError:
            return File(path)
        return File(path, status.st_size, status.st_mtime, (status.st_dev, status.st_ino))


class LogSpec(NamedTuple):
    """One stream of output: a file, or files that continue one another, such as the parts of a rotated log."""

    key: str  # a path that stays the same while parts come and go
    parts: tuple[str, ...]  # oldest first
    holds: Holds = "text"
    label: str = ""  # what its subfolder says of its series: "train", "val", "test", or a name for them
    metric: str = ""  # for a file that holds a single metric, its name
    rank: int | None = None  # global
    local_rank: int | None = None
    task: int | None = None  # srun's

    @property
    def path(self) -> str:
        """The part that may still grow."""
        return self.parts[-1]

    @property
    def is_one_rank(self) -> bool:
        return (self.rank, self.local_rank, self.task) != (None, None, None)


class RunFiles(NamedTuple):
    """The logs of one experiment."""

    place: str  # the file or folder that it is named after
    logs: tuple[LogSpec, ...]  # text first; of two that give a series equally fully, the earlier is preferred

    @property
    def paths(self) -> tuple[str, ...]:
        return paths_of(self.logs)


class Found(NamedTuple):
    """What one target stands for."""

    target: str
    runs: tuple[RunFiles, ...] = ()
    files: tuple[File, ...] = ()
    problem: str | None = None  # why there are no runs, or why some may be missing


def paths_of(logs: Iterable[LogSpec]) -> tuple[str, ...]:
    return tuple(path for log in logs for path in log.parts)
