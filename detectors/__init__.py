"""Batches in, alerts and a diagnosis out."""

from typing import TYPE_CHECKING, Any

from .settings import AlertSettings, load_alert_settings

if TYPE_CHECKING:
    from .suite import Detectors

__all__ = ["AlertSettings", "Detectors", "load_alert_settings"]


def __getattr__(name: str) -> Any:
    """The detectors need numpy, which those who only show alerts or read settings should not wait for."""
    if name != "Detectors":
        raise AttributeError(name)
    from .suite import Detectors

    return Detectors
