"""What can be asked of Slurm, and what it has answered."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from .jobs import SlurmJob

# An owner stands for all of one user's jobs, and is written as squeue's option: ME, or USER and a name.
ME, USER = "--me", "--user="


class Filters(NamedTuple):
    """Which of an owner's jobs are wanted."""

    name: str | None = None  # a glob
    since: float | None = None  # also the jobs that ended after this time, in seconds since 1970


class Answer(NamedTuple):
    """All that Slurm has said so far."""

    jobs: Mapping[str, SlurmJob] = MappingProxyType({})  # by id; those that have left the queue stay
    selected: frozenset[str] = frozenset()  # the ids of the jobs that were wanted
    asked: frozenset[str] = frozenset()  # the ids and owners that it has answered for
    gone: frozenset[str] = frozenset()  # the ids that are not in the queue
    time: float | None = None  # of the last success
    error: str | None = None  # of the last attempt
    accounts_error: str | None = None  # why sacct did not answer, when it was last asked
    absent: bool = False  # there is no squeue


def is_owner(target: str) -> bool:
    return target == ME or target.startswith(USER)
