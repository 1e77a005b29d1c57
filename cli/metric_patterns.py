"""The globs that `--metric` takes."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Sequence

from ..series import InputError

_LISTED = 8


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)  # acc[top1] would not match itself as a glob


def no_such_metric(pattern: str, names: Sequence[str]) -> InputError:
    nearest = difflib.get_close_matches(pattern, names, n=_LISTED, cutoff=0)
    return InputError(
        f"no metric matches {pattern!r}; the nearest are: {', '.join(nearest) or 'none, as there are none'}"
    )
