"""Gives the dumps of PyTorch's flight recorder to the run whose hang they record."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from .runs import File, LogSpec, RunFiles
from .tools import folder_of

# Ranks write their dumps together, so an older one is left from another hang.
_TOGETHER = 600.0
# A log that went on for this long after the dumps has recovered. One may be silent for long before them: that is the
# time-out of a collective, which is 10 or 30 minutes unless the user raises it.
_AFTER, _BEFORE = 900.0, 7200.0


def with_dumps(
    runs: Sequence[RunFiles], dumps: Iterable[str], files: Mapping[str, File], home: Callable[[RunFiles], str]
) -> list[RunFiles]:
    """`home` gives the folder that a run was launched in. With no run at all, a folder of dumps is one."""
    by_folder: dict[str, list[File]] = defaultdict(list)
    for path in sorted(dumps):
        by_folder[folder_of(path)].append(files[path])
    result = list(runs)
    for folder, found in by_folder.items():
        written = max(file.modified for file in found)
        logs = tuple(
            LogSpec(file.path, (file.path,), "settings") for file in found if written - file.modified < _TOGETHER
        )
        timely = [number for number, run in enumerate(runs) if _ended_near(written, run, files)]
        owners = [number for number in timely if _is_within(folder, home(runs[number]))]
        if len(owners) == 1:
            result[owners[0]] = result[owners[0]]._replace(logs=result[owners[0]].logs + logs)
        elif not runs:
            result.append(RunFiles(folder, logs))
    return result


def _ended_near(written: float, run: RunFiles, files: Mapping[str, File]) -> bool:
    last_lines = [files[log.path].modified for log in run.logs if log.holds == "text"]
    return bool(last_lines) and written - _BEFORE <= max(last_lines) <= written + _AFTER


def _is_within(folder: str, top: str) -> bool:
    return os.path.join(os.path.abspath(folder), "").startswith(os.path.join(os.path.abspath(top), ""))
