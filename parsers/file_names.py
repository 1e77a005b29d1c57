"""The files that only their names tell apart."""

from __future__ import annotations

import os
import re

from ..series.patterns import lazy_regex

_JSON_NAME = lazy_regex(
    r"(?:\w+[_-])?(?:args|arguments|config|cfg|h?params|hyperparameters|opts?|options|settings)\.json"
)
# In MLflow's file store a run's folder is named by its id, and a key may hold slashes.
_MLFLOW_FILE = lazy_regex(r".*/[0-9a-f]{32}/(?P<folder>metrics|params)/(?P<key>.+)", re.DOTALL)


def is_settings_file(path: str) -> bool:
    """Whether a file holds a run's settings, name or status, and no metrics."""
    name = os.path.basename(path)
    return name.endswith((".yaml", ".yml")) or bool(_JSON_NAME.fullmatch(name) or mlflow_key(path, "params"))


def mlflow_key(path: str, folder: str) -> str | None:
    """The metric or parameter that a file holds, if it lies in this folder of an MLflow run."""
    match = _MLFLOW_FILE.fullmatch(os.path.abspath(path))
    return match["key"] if match and match["folder"] == folder else None
