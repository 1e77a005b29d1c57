"""Batches in, alerts and a diagnosis out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .settings import AlertSettings, load_alert_settings
    from .suite import Detectors

__all__ = ["AlertSettings", "Detectors", "load_alert_settings"]


def __getattr__(name: str) -> Any:
    """These bring in numpy, which those who only show alerts should not wait for."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(".suite" if name == "Detectors" else ".settings", __name__), name)
