"""Slurm's filename patterns, such as %x-%j.out. squeue gives them as they were typed."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping

from ...series.patterns import lazy_regex
from .jobs import SlurmJob

Values = Mapping[str, int | str]

_NO_TASK = 4294967294  # what %a stands for outside an array
_PLACEHOLDER = lazy_regex(r"%%|%([0-9]{0,9})([AabJjNnrSstux])")  # %r and %S are from 25.11
_NUMBERS = "nst"  # of the node, the step and the task


def values_of(job: SlurmJob) -> dict[str, int | str]:
    """What the placeholders that are the same in every step and task stand for."""
    task = _NO_TASK if job.task is None else job.task
    values: dict[str, int | str] = {"A": int(job.array or job.number), "a": task, "b": task % 10}
    values |= {"r": job.restarts, "u": job.user, "x": job.name}
    if job.started or not job.array:
        values["j"] = int(job.number)
    return values


def letters(pattern: str) -> set[str]:
    """The placeholders in a pattern. A backslash turns them all off."""
    return set() if "\\" in pattern else {match[2] for match in _PLACEHOLDER.finditer(pattern) if match[2]}


def has_job_id(pattern: str) -> bool:
    return not letters(pattern).isdisjoint("AJj")


def expand(pattern: str, values: Values) -> str:
    """The name that a pattern stands for. KeyError if a value is missing."""
    if "\\" in pattern:
        return re.sub(r"\\(\\?)", r"\1", pattern)
    return _PLACEHOLDER.sub(lambda match: _filled(match, values), pattern)


def matches(folder: str, pattern: str, values: Values) -> Iterator[tuple[str, int | None]]:
    """The files that fit a pattern, whatever its missing values are, each with the task that %t gives it."""
    unknown = letters(pattern) - values.keys()
    # No name holds a NUL, so that marks the places of the missing values.
    marked = os.path.join(folder, expand(pattern, {**values, **{letter: f"\0{letter}" for letter in unknown}}))
    wildcards = re.sub("\0.", "*", glob.escape(marked))
    exact = re.sub("\0(.)", lambda mark: "[0-9]+" if mark[1] in _NUMBERS else "[^/]+", _with_task(re.escape(marked)))
    for path in sorted(glob.glob(wildcards)):
        if (match := re.fullmatch(exact, path)) and os.path.isfile(path):
            yield os.path.normpath(path), int(match["task"]) if "t" in unknown else None


def _with_task(expression: str) -> str:
    return expression.replace("\0t", "(?P<task>[0-9]+)", 1)


def _filled(match: re.Match[str], values: Values) -> str:
    value = values[match[2]] if match[2] else "%"
    return str(value).zfill(min(int(match[1] or 0), 10)) if isinstance(value, int) else value
