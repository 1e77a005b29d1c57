"""The user's settings file."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..detectors import AlertSettings, load_alert_settings
from ..series import InputError
from ..series.roles import NO_OVERRIDES, Overrides, load_overrides

if TYPE_CHECKING:
    from ..parsers import Format
    from .job.baseline import Baseline

_TABLES = ("alerts", "formats", "metrics", "notify")
_MAX_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Settings:
    """The tables of the settings file, checked."""

    alerts: AlertSettings = field(default_factory=AlertSettings)
    formats: tuple[Format, ...] = ()
    notify: Mapping[str, Any] = field(default_factory=dict, repr=False)  # holds secrets
    metrics: Overrides = NO_OVERRIDES
    baseline: Baseline | None = None  # from the command line only

    def with_baseline(self, baseline: Baseline) -> Settings:
        return replace(self, baseline=baseline)

    def with_headline(self, pattern: str) -> Settings:
        return replace(self, metrics=replace(self.metrics, headline=pattern))


def default_path() -> str:
    # A relative XDG_CONFIG_HOME is invalid by its specification, and could point into a log's folder.
    home = os.environ.get("XDG_CONFIG_HOME", "")
    return os.path.join(home if os.path.isabs(home) else os.path.expanduser("~/.config"), "spiketail", "config.toml")


def load_settings(path: str | os.PathLike[str] | None = None) -> Settings:
    """The settings in a file, or in the default file if there is one."""
    if path is None and not os.path.exists(path := default_path()):
        return Settings()
    try:
        return _from_document(_document(path))
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


def _document(path: str | os.PathLike[str]) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise InputError("over 1 MB, which is too large for settings; check the path")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the settings: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None


def _from_document(document: Mapping[str, Any]) -> Settings:
    from ..parsers import load_format

    for name in document:
        if name not in _TABLES:
            raise InputError(
                f"unknown setting {name!r}; settings go under [alerts], [formats.NAME], [metrics] or [notify]"
            )
    alerts, formats, metrics, notify = (_table(document, name) for name in _TABLES)
    return Settings(
        alerts=load_alert_settings(alerts),
        formats=tuple(load_format(name, _table(formats, name, "formats.")) for name in formats),
        notify=notify,
        metrics=load_overrides(metrics),
    )


def _table(parent: Mapping[str, Any], name: str, prefix: str = "") -> Mapping[str, Any]:
    table = parent.get(name, {})
    if not isinstance(table, dict):
        raise InputError(f"{prefix}{name} must be a table; write its keys under [{prefix}{name}]")
    return table
