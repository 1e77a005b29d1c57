"""Groups the files that logging tools write, by each tool's layout."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...series.patterns import lazy_regex
from .evidence import name_after_tag, written_by_trainer
from .names import TRAINER_STATE, has_common_name, is_event_file, natural
from .runs import File, LogSpec, RunFiles

_WANDB = lazy_regex(
    r"(?P<top>(?:.*/)?)(?:offline-)?run-[0-9_]+-(?P<id>[^/]+)/(?:run-[^/]+\.wandb|files/[^/]+)", re.DOTALL
)
_MLFLOW_KEY = lazy_regex(r"/(metrics|params)/")
_CHECKPOINT = lazy_regex(r"checkpoint-[0-9]+")
_STARTED = lazy_regex(r"tfevents\.([0-9]{9,10})\.[^/]*\Z")
_TRAINING = lazy_regex(r"train(?:ing)?", re.IGNORECASE)
_VALIDATION = lazy_regex(r"val(?:id|idation)?|eval(?:uation)?|dev", re.IGNORECASE)
_VALIDATION_WORD = lazy_regex(rf"(?<![a-z])(?:{_VALIDATION.pattern})(?![a-z])")
_TEST = lazy_regex(r"test(?:ing)?", re.IGNORECASE)
_HPARAMS_FOLDER = lazy_regex(r"[0-9]{10}\.[0-9]+")  # add_hparams names it by the time


def folder_of(path: str) -> str:
    return os.path.dirname(path) or os.curdir


def started(path: str) -> float | None:
    """When an event file was opened, which is in its name."""
    match = _STARTED.search(path)
    return float(match[1]) if match else None


def wandb_runs(paths: Iterable[str]) -> list[RunFiles]:
    """A run that was resumed has a folder for each launch, all with its id."""
    parts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(paths):
        if match := _WANDB.fullmatch(path):
            parts[match["top"] + match["id"]][os.path.basename(path)].append(path)
    return [RunFiles(place, tuple(_wandb_logs(files))) for place, files in parts.items()]


def _wandb_logs(files: Mapping[str, Sequence[str]]) -> Iterator[LogSpec]:
    for name, paths in sorted(files.items(), reverse=True):
        # The folders' names differ in "offline-" too, so only their dates give the order.
        paths = sorted(paths, key=lambda path: re.findall(r"run-([0-9_]+)-", path)[-1])
        if name == "config.yaml":
            yield LogSpec(paths[-1], (paths[-1],), "settings")
        else:
            yield LogSpec(paths[0], tuple(paths), "metrics" if name.endswith(".wandb") else "text")


def mlflow_runs(files: Mapping[str, File]) -> list[RunFiles]:
    """MLflow's file store has a folder for each run, and in it a file for each metric and each parameter."""
    logs: dict[str, list[LogSpec]] = {folder_of(path): [] for path in files if os.path.basename(path) == "meta.yaml"}
    if not logs:
        return []
    for path in sorted(files):
        rooted = path if folder_of(path) != os.curdir and not path.startswith(("metrics/", "params/")) else f"./{path}"
        for match in _MLFLOW_KEY.finditer(rooted):
            if (folder := rooted[: match.start()]) in logs:
                holds = "metrics" if match[1] == "metrics" else "settings"
                logs[folder].append(LogSpec(path, (path,), holds, metric=rooted[match.end() :]))
                break
    metas = {folder: os.path.normpath(os.path.join(folder, "meta.yaml")) for folder in logs}
    return [
        RunFiles(folder, (*keys, LogSpec(metas[folder], (metas[folder],), "settings")))
        for folder, keys in logs.items()
        if keys
    ]


def folder_runs(logs: Iterable[LogSpec], files: Mapping[str, File]) -> list[RunFiles]:
    """Event files, Trainer's state and tables. The folder is the run, unless a table has a name of its own."""
    logs = list(logs)
    states = {_trainer_folder(log.path): log for log in logs if os.path.basename(log.path) == TRAINER_STATE}
    by_place = _event_logs([files[log.path] for log in logs if is_event_file(log.path)], set(states))
    tables = {log.path for log in logs}
    for log in logs:
        if not is_event_file(log.path) and os.path.basename(log.path) != TRAINER_STATE:
            place, label = _table_place(log.path, tables)
            by_place[place].append(log._replace(label=label))
    for folder, log in states.items():
        # The state moves on to each new checkpoint, so its key is not its path.
        by_place[folder].append(log._replace(key=os.path.normpath(os.path.join(folder, TRAINER_STATE))))
    return [RunFiles(place, tuple(group)) for place, group in by_place.items()]


def _table_place(path: str, tables: set[str]) -> tuple[str, str]:
    """The run that a table belongs to, and its label: val_log.csv is the validation of train_log.csv beside it."""
    folder, name = os.path.split(path)
    training = os.path.join(folder, _VALIDATION_WORD.sub("train", name))
    own, label = (training, "val") if training != path and training in tables else (path, "")
    return folder_of(own) if has_common_name(own) else own, label


def _trainer_folder(state: str) -> str:
    folder = folder_of(state)
    return folder_of(folder) if _CHECKPOINT.fullmatch(os.path.basename(folder)) else folder


def _event_logs(files: Iterable[File], trainer_folders: set[str]) -> dict[str, list[LogSpec]]:
    """The logs of each run, by its folder. A folder's event files are one log, as they are in TensorBoard."""
    by_folder: dict[str, list[File]] = defaultdict(list)
    for file in sorted(files, key=lambda file: (started(file.path) or 0, natural(file.path))):
        by_folder[_trainer_output_folder(file, trainer_folders) or folder_of(file.path)].append(file)
    subfolders: dict[str, list[str]] = defaultdict(list)
    for folder in sorted(by_folder, key=natural):
        subfolders[_run_folder(folder, by_folder)].append(folder)
    by_place: dict[str, list[LogSpec]] = defaultdict(list)
    for place, folders in subfolders.items():
        names = [os.path.relpath(folder, place) for folder in folders]
        for folder, name in zip(folders, names, strict=True):
            parts = tuple(file.path for file in by_folder[folder])
            by_place[place].append(LogSpec(parts[0], parts, "metrics", _label(name, by_folder[folder][0], names)))
    return by_place


def _trainer_output_folder(file: File, trainer_folders: set[str]) -> str | None:
    """Trainer adds OUTPUT/runs/<date>_<host>/ at each launch. PyTorch's default looks alike, but is a run each."""
    runs = folder_of(folder_of(file.path))
    if os.path.basename(runs) == "runs" and (folder_of(runs) in trainer_folders or written_by_trainer(file)):
        return folder_of(runs)
    return None


def _run_folder(folder: str, by_folder: Mapping[str, Sequence[File]]) -> str:
    """The folder of the run that a folder of event files belongs to: itself, or one above it."""
    parent, name = folder_of(folder), os.path.basename(folder)
    # add_scalars("loss", {"val": ...}) writes the tag "loss" to loss_val/ in PyTorch, and to loss/val/ in tensorboardX.
    for top in (parent, folder_of(parent), folder_of(folder_of(parent))):
        if top != folder and top in by_folder and name_after_tag(by_folder[folder][0], os.path.relpath(folder, top)):
            return top
    if _HPARAMS_FOLDER.fullmatch(name) and parent in by_folder:
        return _run_folder(parent, by_folder)
    if _TRAINING.fullmatch(name):
        return parent
    # With no training beside it, "test" may be what someone called a trial run.
    has_training = any(os.path.normpath(os.path.join(parent, own)) in by_folder for own in ("train", "training"))
    if _VALIDATION.fullmatch(name) or _TEST.fullmatch(name):
        return parent if has_training or parent in by_folder else folder
    return folder


def _label(subfolder: str, events: File, siblings: Sequence[str]) -> str:
    """What a subfolder's name says of its series, which have the same tags as their siblings'."""
    if subfolder == os.curdir or _HPARAMS_FOLDER.fullmatch(subfolder):
        return ""
    key = name_after_tag(events, subfolder)  # add_scalars' own; the tag may well be "Training vs. Validation Loss"
    if _mentions(_TRAINING, key or subfolder):
        return "train" if key else ""
    if _mentions(_VALIDATION, key or subfolder):
        return "val"
    if _mentions(_TEST, key or subfolder):  # many scripts call their validation set "test"
        return "test" if any(_mentions(_VALIDATION, sibling) for sibling in siblings) else "val"
    return subfolder


def _mentions(phase: re.Pattern[str], subfolder: str) -> bool:
    return any(map(phase.fullmatch, re.split(r"[-_ /]", subfolder)))
