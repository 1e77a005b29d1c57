"""Batches in, alerts and a diagnosis out."""

from .detectors import Detectors
from .settings import AlertSettings, load_alert_settings

__all__ = ["AlertSettings", "Detectors", "load_alert_settings"]
