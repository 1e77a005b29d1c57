"""The files that hold a run's settings, its name or its status, and no metrics."""

from __future__ import annotations

import os
from collections.abc import Mapping

from msgspec.structs import replace

from ...series import Batch, Event, Facts, InputError
from ...series.secrets import mask_text
from ..file_names import mlflow_key
from ..times.spellings import from_unix
from .documents import read_json, read_yaml
from .printed import read_value
from .values import flatten

_LARGEST = 1 << 20  # real ones reach about 100 kB
_MLFLOW_KEYS = frozenset({"experiment_id", "source_type"})  # one is in each of its many kinds of meta.yaml
_ENDINGS = {  # by MLflow's RunStatus
    3: Event("finished", 1, None, "MLflow has the run as FINISHED", fatal=True),
    4: Event("exit", 1, None, "MLflow has the run as FAILED", fatal=True),
    5: Event("cancelled", 1, None, "MLflow has the run as KILLED", fatal=True),
}


class SettingsFileParser:
    """A document means nothing until it is whole, so its one batch comes from `finish`."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._data = b""

    def add(self, data: bytes) -> None:
        self._data += data[: _LARGEST + 1 - len(self._data)]

    def finish(self) -> list[Batch]:
        """Damage is a note and no error, as the rest of a half-written file may yet come."""
        try:
            return [self._read()] if self._data else []
        except InputError as error:
            return [Batch(facts=Facts(notes=(f"its settings are not read, as {error}",)))]

    def _read(self) -> Batch:
        if len(self._data) > _LARGEST:
            raise InputError(f"it is over {_LARGEST >> 20} MB")
        text = self._data.decode("utf-8-sig", errors="replace")
        if key := mlflow_key(self._path, "params"):
            return Batch(settings=flatten({key: read_value(text)}))
        tree = read_json(text) if self._path.endswith(".json") else read_yaml(text)
        if not isinstance(tree, Mapping):
            raise InputError("it does not hold names and values")
        if os.path.basename(self._path) == "meta.yaml" and not _MLFLOW_KEYS.isdisjoint(tree):
            return _mlflow_run(tree)
        return Batch(settings=flatten(_without_wandb_wrapping(tree)))


def _without_wandb_wrapping(tree: Mapping) -> Mapping:
    """W&B's config.yaml has each setting as `lr: {value: 0.1}`, beside entries of its own."""
    settings = {name: entry for name, entry in tree.items() if name not in ("_wandb", "wandb_version")}
    if all(isinstance(entry, Mapping) and set(entry) - {"desc"} == {"value"} for entry in settings.values()):
        return {name: entry["value"] for name, entry in settings.items()}
    return settings


def _mlflow_run(meta: Mapping) -> Batch:
    name, status, end = meta.get("run_name"), meta.get("status"), meta.get("end_time")
    ending = _ENDINGS.get(status) if isinstance(status, int) else None
    clock = from_unix(end / 1000) if isinstance(end, int) else None
    return Batch(
        events=[replace(ending, time=clock and clock.time)] if ending else [],
        run_name=mask_text(name[:200]) if isinstance(name, str) else None,
    )
