"""Lists the logs under a folder, within bounds, since it may be a home or hold a data set."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import islice

from ...series.dump_names import dump_rank
from ...series.patterns import lazy_regex
from .evidence import beginning
from .names import SETTINGS_FILES, TRAINER_STATE, holds, is_log, natural
from .runs import File

MAX_FOLDERS = 20_000  # a sweep of a thousand runs has about five thousand
MAX_ENTRIES = 100_000  # of one folder
_GLANCE_FOLDERS = 20  # behind a link; a run's logs lie within its first few

_TRAINER_CHECKPOINT = lazy_regex(r"checkpoint-[0-9]+")
# The weights of Trainer, DeepSpeed and Megatron, and code. Other names, such as iter5000, are also given to runs.
_SKIPPED_FOLDER = lazy_regex(
    r"checkpoint-[0-9]+|global_step_?[0-9]+|iter_[0-9]{7}|\..*|__pycache__|site-packages|node_modules|venv", re.DOTALL
)
_WANDB_RUN = lazy_regex(r"(?:offline-)?run-[0-9]{8}_[0-9]{6}-.+")


class Folder:
    """One folder's listing. Taking a name out of `subfolders` keeps the walk out of it."""

    def __init__(self, path: str, subfolders: list[str], files: list[str]) -> None:
        self.path, self.subfolders, self.files = path, subfolders, files

    def join(self, *names: str) -> str:
        return os.path.normpath(os.path.join(self.path, *names))


class Walk:
    """One look through folders."""

    def __init__(self, max_folders: int | None = None) -> None:
        """With a limit of its own it is only a glance, and follows no link to a folder."""
        self._follows_links = max_folders is None
        self._trees: list[str] = []  # the real paths of the folders that are being searched, each with a last slash
        self.problem: str | None = None  # why something may have been missed
        self._folders_left = max_folders or MAX_FOLDERS

    def glob(self, pattern: str) -> list[str]:
        """Like glob.glob, except that ** stays out of checkpoint trees."""
        head, stars, tail = pattern.partition("**")
        if not stars or os.path.basename(head) or tail[:1] not in ("", os.sep):
            return list(map(os.path.normpath, glob.glob(pattern)))
        tops = glob.glob(head) if head else [os.curdir]
        if not tail.strip(os.sep):
            return tops
        folders = [folder.path for top in tops for folder in self._descend(top)]
        return [os.path.normpath(match) for folder in folders for match in self.glob(glob.escape(folder) + tail)]

    def logs(self, top: str) -> Iterator[str]:
        """The paths of the logs, metric files and settings under a folder."""
        for folder in self._descend(os.path.normpath(top)):
            yield from (*_wandb_files(folder), *self._mlflow_files(folder), *_other_files(folder))

    def _mlflow_files(self, folder: Folder) -> list[str]:
        if "meta.yaml" not in folder.files or "metrics" not in folder.subfolders:
            return []
        if not re.search(rb"(?m)^run_(?:uu)?id:", beginning(folder.join("meta.yaml"))):
            return []
        tops = [folder.join(name) for name in ("metrics", "params") if name in folder.subfolders]
        folder.subfolders.clear()
        # A key with slashes in it is stored in subfolders.
        keys = [inner.join(name) for top in tops for inner in self._descend(top) for name in inner.files]
        return [folder.join("meta.yaml"), *keys]

    def _descend(self, top: str) -> Iterator[Folder]:
        """Like os.walk, but the most recently changed folders come first, so that a limit drops the oldest."""
        queue = [(0.0, top)]
        self._trees.append(_tree(top))
        while queue and self._folders_left:
            self._folders_left -= 1
            _, path = heappop(queue)
            try:
                folder = self._list(path)
            except OSError as error:
                if path == top:
                    self.problem = error.strerror
                elif not isinstance(error, FileNotFoundError):  # it was deleted during the walk
                    self.problem = f"{path} was not searched: {error.strerror}"
                continue
            yield folder
            for name in folder.subfolders:
                if not _SKIPPED_FOLDER.fullmatch(name):
                    heappush(queue, (-File.at(folder.join(name)).modified, folder.join(name)))
        if queue:
            self.problem = f"only the newest {MAX_FOLDERS:,} folders were searched; name a smaller folder or a glob"

    def _list(self, path: str) -> Folder:
        with os.scandir(path) as listing:
            entries = list(islice(listing, MAX_ENTRIES + 1))
        if len(entries) > MAX_ENTRIES:
            self.problem = f"only {MAX_ENTRIES:,} entries of {path} were searched"
        subfolders = [entry.name for entry in entries if self._is_entered(entry)]
        return Folder(path, subfolders, [entry.name for entry in entries if _is_file(entry)])

    def _is_entered(self, entry: os.DirEntry[str]) -> bool:
        """A link often leads to a run on a scratch disk, and as often to a data set, so it must show a log soon."""
        if not entry.is_symlink():
            return entry.is_dir()
        if not (self._follows_links and os.path.isdir(entry)):
            return False
        tree = _tree(entry.path)
        if any(tree.startswith(other) or other.startswith(tree) for other in self._trees):
            return False  # it is searched anyway, or the link leads back up
        has_logs = any(holds(path) != "settings" for path in Walk(_GLANCE_FOLDERS).logs(entry.path))
        if has_logs:
            self._trees.append(tree)
        return has_logs


def _tree(folder: str) -> str:
    return os.path.join(os.path.realpath(folder), "")


def _is_file(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_file raises for a link that loops or leads into a closed folder.
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()


def _wandb_files(folder: Folder) -> list[str]:
    """A W&B run's record holds all that its other files do. Without one, they are all there is."""
    records = [folder.join(name) for name in folder.files if name.endswith(".wandb")]
    if not _WANDB_RUN.fullmatch(os.path.basename(os.path.abspath(folder.path))):
        return []
    folder.subfolders.clear()
    others = (folder.join("files", name) for name in ("output.log", "config.yaml"))
    return records or list(filter(os.path.isfile, others))


def _other_files(folder: Folder) -> list[str]:
    names = [name for name in folder.files if is_log(name) or name in SETTINGS_FILES]
    names += [name for name in folder.files if dump_rank(f"{folder.path}/{name}") is not None]
    if os.path.basename(os.path.abspath(folder.path)) == "wandb":
        names = [name for name in names if not name.startswith("debug")]  # W&B's own logs
    state = _newest_trainer_state(folder)
    return [folder.join(name) for name in names if name != TRAINER_STATE] + ([state] if state else [])


def _newest_trainer_state(folder: Folder) -> str | None:
    checkpoints = sorted(filter(_TRAINER_CHECKPOINT.fullmatch, folder.subfolders), key=natural, reverse=True)
    # The state is written last, so the newest checkpoint may not have one yet.
    newest = next(filter(os.path.isfile, (folder.join(name, TRAINER_STATE) for name in checkpoints)), None)
    if TRAINER_STATE not in folder.files:
        return newest
    final = folder.join(TRAINER_STATE)
    # A final state that is older than a checkpoint is left from before a resume.
    return final if newest is None or File.at(final).modified >= File.at(newest).modified else newest
