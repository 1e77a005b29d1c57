"""A named log brings only its twin. If it holds no numbers, the user is pointed to the files that do."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from ...sources.file import read_at
from ...sources.gather.discover import related_files
from ..spec import JobSpec

_LOOK_SECONDS = 60.0  # a search of folders is work for a shared file server
_LIGHTNING = b"TPU available: "  # which it prints as it starts
_RICH_BAR = "Lightning's default progress bar writes nothing to a file until training ends"


class Offer:
    """What to say of a run that has no series."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.text: str | None = None
        self._clock = clock
        self._looked_at = -math.inf

    def look(self, spec: JobSpec) -> Generator[Callable[[], Any], Any, bool]:
        """Work that returns whether the text has changed."""
        is_text_alone = bool(spec.logs) and all(log.holds == "text" for log in spec.logs)
        if not is_text_alone or self._clock() - self._looked_at < _LOOK_SECONDS:
            return False
        before, self._looked_at = self.text, self._clock()
        self.text = yield partial(_offer, spec.paths, search=not spec.is_one_of_many)
        return self.text != before


def _offer(paths: tuple[str, ...], *, search: bool) -> str | None:
    files = [path for path in paths if os.path.isfile(path)]
    try:
        is_lightning = any(_LIGHTNING in read_at(path, 0, 1 << 16) for path in files)
        related = related_files(files[0]) if files and search else ()
    except OSError:  # reading the run will say why
        return None
    if not related:
        return f"{_RICH_BAR}; open its lightning_logs folder, or use TQDMProgressBar" if is_lightning else None
    folder = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in (files[0], *related)])
    others = related[0] + (f" and {len(related) - 1} more" if len(related) > 1 else "")
    why = _RICH_BAR if is_lightning else "no metrics are in this log"
    return f"{why}, but the run also wrote {others}; open the folder {os.path.relpath(folder)} to see them together"
