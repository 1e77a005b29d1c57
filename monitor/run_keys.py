"""Keeps a run the same job while its files are joined, rotated, linked to or renamed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..sources.gather.names import plain_name
from ..sources.gather.runs import File, RunFiles
from ..sources.rotation import live_name


class _Sighting(NamedTuple):
    """A file, when it was last found."""

    key: str
    size: int


class RunKeys:
    """Gives each run the key of the job that already shows one of its files, if there is one."""

    def __init__(self) -> None:
        self.absorbed: set[str] = set()  # keys whose files are now all part of other runs
        self._ages: dict[str, int] = {}  # of the keys, in order of first use
        self._by_path: dict[str, str] = {}
        self._by_inode: dict[tuple[object, str], _Sighting] = {}  # by a file's inode or its folder's, and its name

    def assign(self, runs: Sequence[RunFiles], found: Iterable[File]) -> dict[str, RunFiles]:
        """The runs by key, in their order, without those that only repeat files of another."""
        files = {file.path: file for file in found}
        keys: dict[int, str] = {}
        taken: set[str] = set()
        covered: set[object] = set()
        earlier_keys: set[str] = set()
        for number, run in sorted(enumerate(runs), key=lambda numbered: -len(numbered[1].paths)):
            if self._is_being_rotated(run, files):
                continue
            own = _own_files(run, files)
            identities = {file.inode or os.path.abspath(file.path) for file in own}
            known = self._known_keys(own)
            earlier_keys.update(known)
            if not identities <= covered:
                covered |= identities
                keys[number] = self._free_key([*known, os.path.abspath(run.place)], taken)
                taken.add(keys[number])
        for number, key in keys.items():
            self._remember(key, _own_files(runs[number], files))
        self.absorbed = (self.absorbed | earlier_keys) - taken
        return {keys[number]: runs[number] for number in sorted(keys)}

    def _known_keys(self, files: Sequence[File]) -> list[str]:
        keys = {self._by_path.get(os.path.abspath(file.path)) for file in files} - {None}
        keys = keys or {key for file in files for key in self._keys_before_a_move(file)}
        return sorted(filter(None, keys), key=self._ages.__getitem__)

    def _keys_before_a_move(self, file: File) -> Iterator[str]:
        is_renamed = plain_name(file.path) != os.path.basename(file.path)  # it was rotated or packed
        for seen in filter(None, map(self._by_inode.get, _inodes(file))):
            # An inode's number is used again as soon as it is free, but a new run's log begins empty.
            if seen.size <= file.size or is_renamed:
                yield seen.key

    def _is_being_rotated(self, run: RunFiles, files: Mapping[str, File]) -> bool:
        """For a moment there is a train.log.1 and no train.log. The job that read train.log follows it there."""
        live = live_name(run.logs[0].path)
        return bool(live and live not in files and os.path.abspath(live) in self._by_path)

    def _free_key(self, wishes: Sequence[str], taken: set[str]) -> str:
        key = next((key for key in wishes if key not in taken), f"{wishes[-1]}#{len(self._ages)}")
        self._ages.setdefault(key, len(self._ages))
        return key

    def _remember(self, key: str, files: Sequence[File]) -> None:
        for file in files:
            # The names of older parts pass from one to the next, so they stand for no run unless they are all it has.
            if len(files) == 1 or not live_name(file.path):
                self._by_path[os.path.abspath(file.path)] = key
            if not live_name(file.path) and file.size:
                self._by_inode.update(dict.fromkeys(_inodes(file), _Sighting(key, file.size)))


def _inodes(file: File) -> list[tuple[object, str]]:
    return [(inode, plain_name(file.path)) for inode in (file.inode, file.folder_inode) if inode]


def _own_files(run: RunFiles, files: Mapping[str, File]) -> list[File]:
    paths = (path for log in run.logs if log.holds != "settings" or len(run.logs) == 1 for path in log.parts)
    return [files.get(path) or File(path) for path in paths]
