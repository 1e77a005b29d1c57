"""Groups the text files that one launch writes: rotated parts, its two streams, and a file for each rank."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ...series.patterns import lazy_regex
from ..archive import SUFFIXES
from ..rotation import live_name, oldest_first
from .evidence import beginning
from .names import holds, natural
from .runs import File, LogSpec, RunFiles
from .streams import streams

# A copy gives its files new times in any order, but within moments of one another.
_COPY_SECONDS = 60.0
_RANK = lazy_regex(r"(?:[-_.]?(?<![a-z])rank[-_]?(?=[0-9])|(?<=workerlog)\.)([0-9]+)(?=[^/]*\Z)", re.IGNORECASE)
_TASK = lazy_regex(r"(?P<batch>(?:.*[-_./])?[0-9]+)[-.](?P<task>[0-9]+)(?P<suffix>\.[a-z]+)", re.DOTALL)
_SUBMITIT = lazy_regex(r"(?P<job>.*[0-9])_(?P<task>[0-9]+)_log\.out", re.DOTALL)
# torchrun --redirects: LOG_DIR/<rendezvous id>_<random>/attempt_<n>/<local rank>/stdout.log, a folder for each node.
_REDIRECT = lazy_regex(
    r"(?P<node>(?P<top>(?:.*/)?)(?P<id>[^/]+)_[a-z0-9_]{8})/attempt_[0-9]+/(?P<local>[0-9]+)"
    r"/(?P<file>std(?:out|err)\.log)",
    re.DOTALL,
)


def rotated_logs(files: Mapping[str, File]) -> list[LogSpec]:
    """A log for each file, except that the older parts of a rotated one go with it."""
    older: dict[str, list[str]] = defaultdict(list)
    for path in files:
        live = live_name(path)
        if live and live in files and f"{live}.0" not in files:
            older[live].append(path)
    parts = {live: (*oldest_first(paths), live) for live, paths in older.items()}
    parts = {live: paths for live, paths in parts.items() if _written_in_turn([files[path] for path in paths])}
    # A packed file beside a plain one of the same number is its copy only while it is being packed.
    just_packed = (path for live in parts for path in older[live] if _is_being_packed(files[path], files))
    taken = {*just_packed, *(path for paths in parts.values() for path in paths[:-1])}
    return [LogSpec(path, parts.get(path, (path,)), holds(path)) for path in files if path not in taken]


def _is_being_packed(file: File, files: Mapping[str, File]) -> bool:
    plain = files.get(os.path.splitext(file.path)[0]) if file.path.endswith(SUFFIXES) else None
    if plain is None:
        return False
    packed, text = beginning(file.path), beginning(plain.path)
    return text.startswith(packed) or packed.startswith(text)


def _written_in_turn(parts: Sequence[File]) -> bool:
    """An empty file says nothing: the writer may have kept the old one open."""
    written = [part for part in parts if part.size]
    return all(old.modified <= new.modified + _COPY_SECONDS for old, new in pairwise(written))


def launches(logs: Iterable[LogSpec]) -> list[RunFiles]:
    """The text logs, grouped by launch."""
    by_key = {log.key: log for log in logs}
    by_place: dict[str, list[LogSpec]] = defaultdict(list)
    paired = {key: streams(key, by_key.__contains__) for key in by_key if not _REDIRECT.fullmatch(key)}
    for key in sorted(paired, key=lambda key: paired[key].index(key)):
        by_place[paired[key][0]].append(by_key[key])
    _merge_ranks(by_place)
    _merge_tasks(by_place)
    _merge_redirects(by_place, by_key.values())
    return [RunFiles(place, tuple(group)) for place, group in by_place.items()]


def _is_counted_off(numbers: Iterable[int], *, first: int) -> bool:
    """Processes are numbered with no gaps. In a sweep, "rank8" is as likely to be LoRA's."""
    numbers = sorted(numbers)
    return numbers == list(range(first, first + len(numbers)))


def _merge_ranks(by_place: dict[str, list[LogSpec]]) -> None:
    """train_rank0.log and train_rank1.log; or log.txt, which is rank 0's, and log.txt.rank1."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for place in by_place:
        if match := _RANK.search(place):
            groups[place[: match.start()] + place[match.end() :]][int(match[1])] = place
    for shared, places in groups.items():
        first = 1 if shared in by_place and 0 not in places else 0
        if len(places) + first > 1 and _is_counted_off(places, first=first):
            ranked = [log._replace(rank=rank) for rank in sorted(places) for log in by_place.pop(places[rank])]
            by_place[shared if shared in by_place else places[0]] += ranked


def _merge_tasks(by_place: dict[str, list[LogSpec]]) -> None:
    """srun --output=%x-%j-%t.out, beside the batch script's own %x-%j.out; or submitit's %j_%t_log.out."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for place in by_place:
        if match := _SUBMITIT.fullmatch(place):
            groups[f"{match['job']}_0_log.out"][int(match["task"])] = place
        elif match := _TASK.fullmatch(place):
            groups[match["batch"] + match["suffix"]][int(match["task"])] = place
    for home, places in groups.items():
        # An array's tasks are numbered alike, but have no batch log beside them.
        if home in by_place and list(places.values()) != [home] and _is_counted_off(places, first=0):
            tasks = [log._replace(task=task) for task in sorted(places) for log in by_place.pop(places[task])]
            by_place[home] += tasks


def _merge_redirects(by_place: dict[str, list[LogSpec]], logs: Iterable[LogSpec]) -> None:
    """One log for each stream of each worker, with its attempts as parts, in the run of the launcher's own log."""
    attempts: dict[tuple[str, str, int, bool], list[str]] = defaultdict(list)
    for log in logs:
        if match := _REDIRECT.fullmatch(log.key):
            # Launches that were given no id all have the same one.
            launch = match["node"] if match["id"] == "none" else match["top"] + match["id"]
            attempts[launch, match["node"], int(match["local"]), match["file"] == "stderr.log"].append(log.key)
    homes = {launch: _launcher_log(launch, by_place) or launch for launch, *_ in attempts}
    for (launch, _, local_rank, _), paths in sorted(attempts.items()):
        parts = tuple(sorted(paths, key=natural))
        by_place[homes[launch]].append(LogSpec(parts[0], parts, local_rank=local_rank))


def _launcher_log(launch: str, places: Iterable[str]) -> str | None:
    """The log that has the rendezvous id in its name, as Slurm's has when the job's id is used."""
    has_id = re.compile(rf"(?<![0-9A-Za-z]){re.escape(os.path.basename(launch))}(?![0-9A-Za-z])")
    named = [place for place in places if has_id.search(os.path.basename(place))]
    return named[0] if len(named) == 1 else None
