"""Joins text logs, metric files and settings into runs, on evidence: two shown as one is worse than one as two."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile

from ...series.dump_names import dump_rank
from ...series.patterns import lazy_regex
from .dumps import with_dumps
from .evidence import FirstLosses, Glance, are_one_curve, is_deleted, output_folders
from .launches import launches, rotated_logs
from .loggers import with_same_losses
from .names import has_common_name, plain_name, single_log
from .runs import File, LogSpec, RunFiles
from .tools import folder_of, folder_runs, mlflow_runs, started, wandb_runs
from .versions import join_resumed_versions

# A tool's files are no part of a launch if they were begun this long after its last line, as when a log is silent
# while its model loads; or if they had ended this long before it, as when a job hangs until a time-out.
_START_SECONDS, _END_SECONDS = 1800.0, 3600.0
_SAME_DAY_SECONDS = 43_200.0
_NEAR = 3  # folders below a log, as in tb_logs/name/version_0
_MOST_COMPARED = 16  # logs of one folder; a glance at each takes some 20 ms
_LOG_FOLDER = lazy_regex(r"(?:slurm[-_]?)?logs?|slurm", re.IGNORECASE)

Pairs = Iterator[tuple[RunFiles, RunFiles]]  # of runs that belong together


def gather(found: Iterable[File], glance: Glance) -> list[RunFiles]:
    """The runs that a set of files make up."""
    files = {file.path: file for file in found}
    wandb, mlflow = wandb_runs(files), mlflow_runs(files)
    tracked = {path for run in (*wandb, *mlflow) for path in run.paths}
    mlflow = [run for run in mlflow if not is_deleted(files[run.logs[-1].path])]
    dumps = {path for path in files if dump_rank(path) is not None}
    logs = rotated_logs({path: file for path, file in files.items() if path not in tracked and path not in dumps})
    texts = launches(log for log in logs if log.holds == "text")
    folders = folder_runs((log for log in logs if log.holds == "metrics"), files)
    folders = join_resumed_versions(folders, glance)

    joiner = _Joiner(texts, {"folder": folders, "wandb": wandb, "mlflow": mlflow}, files, glance)
    for rule in (joiner.in_one_folder, joiner.named_in_the_log, joiner.alone_in_a_project, joiner.logged_twice):
        joiner.apply(rule)
    runs = _with_settings(joiner.runs(), [log for log in logs if log.holds == "settings"])
    return with_dumps(runs, dumps, files, _project)


class _Joiner:
    """Applies one rule after another, each to the tools' runs that the earlier ones have left alone."""

    def __init__(
        self, texts: list[RunFiles], tools: Mapping[str, list[RunFiles]], files: Mapping[str, File], glance: Glance
    ) -> None:
        self._kinds = {run: kind for kind, runs in tools.items() for run in runs}
        self._texts, self._tools = texts, list(self._kinds)
        self._files, self._glance = files, glance
        self._groups = {run: [run] for run in (*texts, *self._tools)}  # the members of a run share one list

    def apply(self, rule: Callable[[], Pairs]) -> None:
        if not self._tools:
            return
        for first, second in list(rule()):
            ours, theirs = self._groups[first], self._groups[second]
            if ours is not theirs:
                ours += theirs
                self._groups.update(dict.fromkeys(theirs, ours))

    def runs(self) -> list[RunFiles]:
        groups = {id(group): group for group in self._groups.values()}.values()
        order = {run: number for number, run in enumerate((*self._texts, *self._tools))}
        return [self._merged(sorted(group, key=order.__getitem__)) for group in groups]

    def _merged(self, members: Sequence[RunFiles]) -> RunFiles:
        logs = tuple(log for run in members for log in run.logs)
        first = members[0]
        if len(members) > 1 and has_common_name(first.place):  # train.log says less than its folder does
            return RunFiles(_project(first), logs)
        return RunFiles(first.place, logs)

    # The rules

    def in_one_folder(self) -> Pairs:
        """Metric files and the log that lies among them, or that has the same name as a table."""
        texts_in = _by(self._texts, lambda text: folder_of(text.place))
        for tool in self._tools:
            if tool.place in self._files:
                stem = _stem(tool.place)
                yield from ((text, tool) for text in texts_in[folder_of(tool.place)] if _stem(text.place) == stem)
            else:
                yield from ((text, tool) for text in self._logs_of_folder(texts_in[tool.place], tool))

    def named_in_the_log(self) -> Pairs:
        """A folder that one log, and no other, says it writes to."""
        tools_called: dict[str, list[RunFiles]] = defaultdict(list)
        for tool in self._loose_tools():
            for name in _folder_names(tool):
                tools_called[name].append(tool)
        if not tools_called:
            return
        run_at = cache(lambda path: _run_at(path, tools_called))  # every log of a sweep may name version_0
        naming: dict[RunFiles, list[RunFiles]] = defaultdict(list)
        for text in self._texts:
            named = {tool for path in self._outputs(text) if (tool := run_at(path))}
            named = {tool for tool in named if self._overlap(text, tool)}
            # A script that runs a whole sweep names every run's folder.
            if self._is_one_run(named):
                for tool in named:
                    naming[tool].append(text)
        yield from ((texts[0], tool) for tool, texts in naming.items() if len(texts) == 1)

    def alone_in_a_project(self) -> Pairs:
        """The only log of a folder and the only run below it, if they were written together and their losses agree."""
        below: dict[str, list[RunFiles]] = defaultdict(list)
        for tool in self._tools:
            for folder in _ancestors(tool.place):
                below[folder].append(tool)
        loose = set(self._loose_tools())
        for project, texts in _by(self._texts, _project).items():
            if len(texts) == 1:
                tools = [tool for tool in below[project] if self._overlap(texts[0], tool)]
                if self._is_one_run(tools):
                    yield from ((texts[0], tool) for tool in tools if tool in loose and self._agree(texts[0], tool))

    def logged_twice(self) -> Pairs:
        """The files of different tools that hold the same losses, unless two launches' logs each have one of them."""
        for first, *others in with_same_losses(self._tools, self._files, self._glance):
            if sum(len(self._groups[run]) > 1 for run in (first, *others)) < 2:
                yield from ((first, other) for other in others)

    # What the rules go by

    def _logs_of_folder(self, texts: list[RunFiles], tool: RunFiles) -> list[RunFiles]:
        # Two logs with common names, such as nohup.out and train.log, are two copies of the output.
        likely = texts if len(texts) == 1 else [text for text in texts if has_common_name(text.place)]
        # A log may print means of the losses that a table has, so other losses alone do not rule out the only one.
        if len(likely) == 1 and abs(self._last_write(likely[0]) - self._last_write(tool)) < _SAME_DAY_SECONDS:
            return likely
        if likely:
            return [text for text in likely if self._agree(text, tool)]
        agreeing = [text for text in texts[:_MOST_COMPARED] if len(self._printed(text)) > 1 and self._agree(text, tool)]
        return agreeing if len(agreeing) == 1 and len(texts) <= _MOST_COMPARED else []

    def _loose_tools(self) -> list[RunFiles]:
        return [tool for tool in self._tools if len(self._groups[tool]) == 1]

    def _outputs(self, text: RunFiles) -> set[tuple[str, ...]]:
        paths = {path for log in text.logs[:2] for path in output_folders(self._files[log.parts[0]])}
        # Under Slurm, Lightning numbers its folder by the job.
        return paths | {(f"version_{number}",) for number in re.findall(r"[0-9]{4,}", os.path.basename(text.place))}

    def _is_one_run(self, tools: Iterable[RunFiles]) -> bool:
        """One launch may write to several tools, but to each of them only once."""
        kinds = [self._kinds[tool] for tool in tools]
        return len(kinds) == len(set(kinds))

    def _agree(self, text: RunFiles, tool: RunFiles) -> bool:
        """A log with no curve of its own, such as Lightning's with its one last frame, shows no second experiment."""
        printed = self._printed(text)
        logged = (self._glance(log.parts[0]) for log in tool.logs if log.holds == "metrics")
        return len(printed) < 2 or any(are_one_curve(printed, losses) for losses in logged if losses)

    def _printed(self, text: RunFiles) -> FirstLosses:
        return next(filter(None, (self._glance(log.parts[0]) for log in text.logs[:2])), ())

    def _last_write(self, run: RunFiles) -> float:
        return max(self._files[path].modified for path in run.paths)

    def _overlap(self, text: RunFiles, tool: RunFiles) -> bool:
        last_line, last_point = self._last_write(text), self._last_write(tool)
        first_point = min(filter(None, map(started, tool.paths)), default=0.0)
        return first_point <= last_line + _START_SECONDS and last_point >= last_line - _END_SECONDS


def _by(runs: Iterable[RunFiles], key: Callable[[RunFiles], str]) -> dict[str, list[RunFiles]]:
    groups: dict[str, list[RunFiles]] = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def _stem(path: str) -> str:
    """exp3 for both exp3.log and exp3_metrics.csv."""
    words = re.split(r"[-_]", os.path.splitext(plain_name(path))[0])
    return "_".join(word for word in words if not has_common_name(word))


def _folder_names(tool: RunFiles) -> set[str]:
    """Its own, and those of the Lightning versions that went on from it."""
    versions = (os.path.basename(folder_of(path)) for path in tool.paths)
    return {os.path.basename(os.path.abspath(tool.place)), *(name for name in versions if name.startswith("version_"))}


def _run_at(path: tuple[str, ...], tools_called: Mapping[str, Sequence[RunFiles]]) -> RunFiles | None:
    """The one run that a printed path leads to or into. The path may be another machine's, so only its end counts."""
    for length in range(len(path), 0, -1):
        name = re.sub(r"^(?:offline-)?run-[0-9_]+-", "", path[length - 1])
        scored = [(_shared_ending(path[:length], tool.place), tool) for tool in tools_called.get(name, ())]
        if scored:
            top_score = max(score for score, _ in scored)
            best = [tool for score, tool in scored if score == top_score]
            return best[0] if len(best) == 1 else None
    return None


def _shared_ending(path: Sequence[str], place: str) -> int:
    pairs = zip(reversed(path), reversed(os.path.abspath(place).split(os.sep)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _project(text: RunFiles) -> str:
    """The folder that a launch was made in, as far as its log's place shows."""
    folder = folder_of(text.place)
    return folder_of(folder) if _LOG_FOLDER.fullmatch(os.path.basename(folder)) else folder


def _ancestors(place: str) -> set[str]:
    folders = [place]
    for _ in range(_NEAR):
        folders.append(folder_of(folders[-1]))
    return set(folders)


def _with_settings(runs: list[RunFiles], settings: Sequence[LogSpec]) -> list[RunFiles]:
    """A settings file goes to the run that has its folder to itself."""
    homes: dict[str, set[int]] = defaultdict(set)
    for number, run in enumerate(runs):
        for log in run.logs:
            homes[folder_of(log.key)].add(number)
        homes[run.place].add(number)
    for log in settings:
        if len(owners := homes[folder_of(log.path)]) == 1 and os.path.basename(log.path) != "meta.yaml":
            (number,) = owners
            runs[number] = runs[number]._replace(logs=(*runs[number].logs, single_log(log.path)))
    return runs
