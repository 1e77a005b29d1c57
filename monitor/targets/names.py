"""Short names for runs that are known by their paths."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence


def short_names(paths: Sequence[str]) -> list[str]:
    """The shortest ending of each path that tells it from the others."""
    endings = list(map(_endings, paths))
    counts = Counter(ending for options in endings for ending in options)
    return [next((ending for ending in options if counts[ending] == 1), options[-1]) for options in endings]


def told_apart(names: Sequence[str], places: Sequence[str]) -> list[str]:
    """W&B and MLflow let runs share a name. Those that do are followed by their places."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({place})" for name, place in zip(names, places, strict=True)]


def _endings(path: str) -> list[str]:
    parts = path.split(os.sep)
    # Lightning's version_0 says little without the name that its owner gave to the folder above.
    is_named_version = parts[-1].startswith("version_") and parts[-2] != "lightning_logs"
    return [os.sep.join(parts[-length:]) for length in range(2 if is_named_version else 1, len(parts) + 1)]
