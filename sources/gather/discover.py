"""Finds the runs that a path, a folder or a glob stands for."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Sequence

from .evidence import Glance, no_glance
from .joining import gather
from .launches import rotated_logs
from .names import holds, natural, single_log
from .runs import File, Found, RunFiles
from .streams import streams
from .tools import folder_of
from .walk import Walk

_NEARBY_FOLDERS = 500  # the folder may be a home, on a file server that is shared


def find(target: str, before: Found | None = None, *, separate: bool = False, glance: Glance = no_glance) -> Found:
    """The runs at a target. A plain path is a run even before it exists. With `separate`, each file is one.

    `before` is what the last search found, which stands if no file has changed since.
    """
    if target == "-":
        return Found(target, (RunFiles("stdin", (single_log(target),)),))
    path = os.path.expanduser(target)
    is_folder = os.path.isdir(path) or path.endswith(os.sep)
    is_glob = not is_folder and glob.escape(path) != path and not os.path.lexists(path)
    if not is_folder and not is_glob:
        run = _alone(path) if separate else _with_twin(path)
        return Found(target, (run,), tuple(map(File.at, run.paths)))

    walk = Walk()
    paths: list[str] = []
    for match in walk.glob(path) if is_glob else [path]:
        if os.path.isdir(match) or match.endswith(os.sep):
            paths += walk.logs(match)
        elif os.path.isfile(match):  # a FIFO that a glob happens to match may have no writer
            paths += [match] if separate else _with_twin(match).paths
    files = _distinct(paths)
    if before and before.runs and before.files == tuple(files) and not (before.problem or walk.problem):
        return before
    if separate:
        runs = [_alone(file.path) for file in files if holds(file.path) != "settings"]
    else:
        runs = gather(files, glance)
    if not runs:
        why = "nothing matches" if is_glob else walk.problem or "no logs in this folder"
        return Found(target, problem=f"{target}: {why}; check the path, or name a log file")
    problem = walk.problem and f"{target}: {walk.problem}"
    return Found(target, tuple(sorted(runs, key=lambda run: natural(run.place))), tuple(files), problem)


def join_named_parts(found: Sequence[Found]) -> list[RunFiles]:
    """The runs of several targets. Where a shell has expanded `train.log*`, the parts are put together again."""
    runs = [run for each in found for run in each.runs]
    lone = {run.logs[0].path for run in runs if len(run.logs[0].parts) == 1}
    files = {file.path: file for each in found for file in each.files if file.path in lone}
    rotated = {log.key: log for log in rotated_logs(files) if len(log.parts) > 1}
    older = {path for log in rotated.values() for path in log.parts[:-1]}
    return [
        run._replace(logs=tuple(rotated.get(log.key, log) for log in run.logs))
        for run in runs
        if run.logs[0].key not in older
    ]


def find_nearby(
    folder: str, before: Found | None = None, *, glance: Glance = no_glance, also: Sequence[str] = ()
) -> Found:
    """The runs in the most recently changed part of a folder that nobody asked to have searched."""
    files = _distinct([*also, *Walk(_NEARBY_FOLDERS).logs(folder)])
    if before and before.files == tuple(files) and not before.problem:
        return before
    return Found(folder, tuple(gather(files, glance)), tuple(files))


def related_files(path: str) -> tuple[str, ...]:
    """The other files that a log's folder would show as one run with it. They are offered, not read."""
    path = os.path.normpath(path)
    runs = find_nearby(os.path.dirname(path) or os.curdir, also=[path]).runs
    paths = next((run.paths for run in runs if path in run.paths), ())
    named = _with_twin(path).paths
    return tuple(other for other in paths if other not in named and holds(other) != "settings")


def _alone(path: str) -> RunFiles:
    return RunFiles(path, (single_log(path),))


def _with_twin(path: str) -> RunFiles:
    """A file with the other stream of its job, if that exists: a.out and a.err, or a.o123 and a.e123."""
    if holds(path) != "text":
        return _alone(path)
    pair = streams(path, os.path.isfile)
    return RunFiles(pair[0], tuple(map(single_log, pair)))


def _distinct(paths: Iterable[str]) -> list[File]:
    """Each file once, under its own name rather than a link's, such as latest.log."""
    files: dict[object, File] = {}
    for file in map(File.at, dict.fromkeys(paths)):
        identity = file.inode or file.path
        if identity not in files or os.path.islink(files[identity].path):
            files[identity] = file
    folders = {folder: File.at(folder).inode for folder in {folder_of(file.path) for file in files.values()}}
    return [file._replace(folder_inode=folders[folder_of(file.path)]) for file in files.values()]
