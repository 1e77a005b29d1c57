"""Finds the logs that a path, a folder or a glob stands for."""

from __future__ import annotations

import glob
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

# Bounds on one look, since the folder may be a home or hold a data set, and its file server is shared.
MAX_DEPTH = 4  # reaches sweep/run/lightning_logs/version_0/metrics.csv
MAX_FOLDERS = 2_000
MAX_ENTRIES = 10_000  # of one folder
MAX_RUNS = 200

TRAINER_STATE = "trainer_state.json"
_LOG_NAME = re.compile(
    r"""(?: .*\.(?:out|err|log|[oe]\d*|stdout|stderr|wandb) | stdout | stderr | trainer_state\.json | .*tfevents.*
          | (?:.*[-_.])? (?:logs?|metrics|results|progress|history|scalars|stdout|stderr)
            (?:[-_.\d].*)? \.(?:txt|csv|jsonl)
        )(?:\.gz)?""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Checkpoint trees, code, and W&B's second copy of a run's output.
_SKIPPED_FOLDER = re.compile(
    r"(?:checkpoint|ckpt)s?(?:[-_]?\d.*)?|(?:global_step|iter|step|epoch)[-_=]?\d+.*"
    r"|\..*|__pycache__|site-packages|node_modules|venv|wandb",
    re.DOTALL,
)
_TRAINER_CHECKPOINT = re.compile(r"checkpoint-([0-9]+)")
# Only what must be a fraction is read as one: 123.10 is a job and its step.
_NUMBER = re.compile(r"((?<![0-9.])(?:[0-9](?:\.[0-9]+)?e-[0-9]{1,2}|0\.[0-9]+)|[0-9]+)")
_STREAM = re.compile(r"\.(?:(?P<std>std)?(?:out|err)|[oe](?P<job>\d*))(?P<gz>\.gz)?\Z")


class RunFiles(NamedTuple):
    """The files of one job."""

    place: str  # what it is known by, even as its files change: the .out, or a Trainer output folder
    paths: tuple[str, ...]
    real_path: str = ""  # of the first, to compare with Slurm's


class Found(NamedTuple):
    target: str
    runs: tuple[RunFiles, ...] = ()
    problem: str | None = None  # why there are none
    note: str | None = None  # why there may be more


def find(target: str) -> Found:
    """The runs at a target. A plain path is a run even before it exists."""
    if target == "-":
        return Found(target, (RunFiles("stdin", (target,)),))
    path = os.path.expanduser(target)
    is_folder = os.path.isdir(path) or path.endswith(os.sep)
    is_glob = not is_folder and glob.escape(path) != path and not os.path.lexists(path)
    if not is_folder and not is_glob:
        return Found(target, (_run(path),))

    walk = _Walk()
    runs = {run.place: run for match in (walk.glob(path) if is_glob else [path]) for run in walk.runs(match)}
    if not runs:
        why = "nothing matches" if is_glob else walk.error or "no logs in this folder"
        return Found(target, problem=f"{target}: {why}; check the path, or name a log file")
    note = f"{target}: too large to search in full; name a smaller folder or a glob" if walk.cut_short else None
    kept = list(runs.values())
    if len(kept) > MAX_RUNS:
        kept = sorted(kept, key=lambda run: modified(run.paths[0]))[-MAX_RUNS:]
        note = f"{target}: following the newest {MAX_RUNS} of {len(runs):,} logs; a glob can select others"
    return Found(target, tuple(sorted(kept, key=lambda run: natural(run.place))), note=note)


def natural(name: str) -> list[str | float]:
    """A sort key that puts slurm-99.out before slurm-100.out, and lr3e-4 before lr0.001."""
    return [float(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(name))]


def in_order(paths: Mapping[str, str]) -> list[str]:
    """The keys of a chain's files, oldest first. Numbers in the names count before times, which a copy loses."""
    shapes = {re.sub(r"[0-9]+", "0", os.path.splitext(path)[0]) for path in paths.values()}
    if len(shapes) == 1:
        return sorted(paths, key=lambda key: natural(paths[key]))
    job_ids = {key: re.findall(r"[0-9]{3,}", os.path.basename(path)) for key, path in paths.items()}
    if all(job_ids.values()):
        return sorted(paths, key=lambda key: (int(job_ids[key][-1]), modified(paths[key])))
    return sorted(paths, key=lambda key: modified(paths[key]))


def modified(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return float("inf")  # not written yet


def _run(path: str) -> RunFiles:
    """A file with the other stream of its job, if that exists: a.out and a.err, or a.o123 and a.e123."""
    if not (match := _STREAM.search(path)):
        return RunFiles(path, (path,), os.path.realpath(path))
    std, job = match["std"] or "", match["job"]
    suffixes = (f"{std}out", f"{std}err") if job is None else (f"o{job}", f"e{job}")
    pair = [f"{path[: match.start()]}.{suffix}{match['gz'] or ''}" for suffix in suffixes]
    paths = tuple(name for name in pair if name == path or os.path.isfile(name))
    return RunFiles(pair[0], paths, os.path.realpath(paths[0]))


class _Walk:
    """One bounded look through folders, shallowest first."""

    def __init__(self) -> None:
        self.cut_short = False
        self.error: str | None = None
        self._folders_left = MAX_FOLDERS

    def glob(self, pattern: str) -> list[str]:
        """Like glob.glob, except that ** stays out of checkpoint trees."""
        head, stars, tail = pattern.partition("**")
        if not stars or os.path.basename(head) or tail[:1] not in ("", os.sep):
            return glob.glob(pattern)
        tops = glob.glob(head) if head else [os.curdir]
        if not tail.strip(os.sep):
            return tops
        folders = [folder for top in tops for folder, _, _ in self._descend(top, MAX_FOLDERS)]
        return [os.path.normpath(match) for folder in folders for match in self.glob(glob.escape(folder) + tail)]

    def runs(self, path: str) -> Iterator[RunFiles]:
        if not os.path.isdir(path) and not path.endswith(os.sep):
            yield _run(path)
            return
        for folder, subfolders, files in self._descend(os.path.normpath(path), MAX_DEPTH):
            logs = [name for name in files if _LOG_NAME.fullmatch(name) and not name.startswith(".")]
            if state := _trainer_state(folder, subfolders):
                yield RunFiles(folder, (state,))
                logs = [name for name in logs if name != TRAINER_STATE]
                subfolders[:] = [name for name in subfolders if name != "runs"]  # the same numbers, for TensorBoard
            elif records := [name for name in logs if name.endswith(".wandb")]:
                logs = records
                subfolders.clear()
            for name in logs:
                yield _run(os.path.normpath(os.path.join(folder, name)))

    def _descend(self, top: str, max_depth: int) -> Iterator[tuple[str, list[str], list[str]]]:
        """Like os.walk, but bounded. Links to folders are not followed."""
        queue = deque([(top, 0)])
        while queue and self._folders_left:
            self._folders_left -= 1
            folder, depth = queue.popleft()
            try:
                with os.scandir(folder) as listing:
                    entries = list(islice(listing, MAX_ENTRIES))
                subfolders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
                files = [entry.name for entry in entries if _is_file(entry)]
            except OSError as error:
                if folder == top:
                    self.error = error.strerror
                continue
            self.cut_short |= len(entries) == MAX_ENTRIES
            yield folder, subfolders, files
            if depth < max_depth:
                wanted = sorted(name for name in subfolders if not _SKIPPED_FOLDER.fullmatch(name))
                queue.extend((os.path.join(folder, name), depth + 1) for name in wanted)
        self.cut_short |= bool(queue)


def _is_file(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_file raises for a link that loops or leads into a closed folder.
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()


def _trainer_state(folder: str, subfolders: list[str]) -> str | None:
    """The newest state in a Hugging Face Trainer output folder, or None for any other folder."""
    checkpoints = sorted(filter(_TRAINER_CHECKPOINT.fullmatch, subfolders), key=natural, reverse=True)
    # The state is written last, so the newest checkpoint may not have one yet.
    states = (os.path.join(folder, name, TRAINER_STATE) for name in checkpoints)
    newest = next(filter(os.path.isfile, states), None)
    final = os.path.join(folder, TRAINER_STATE)
    if not os.path.isfile(final):
        return newest
    # A final state that is older than a checkpoint is left from before a resume.
    return final if newest is None or modified(final) >= modified(newest) else newest
