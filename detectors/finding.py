"""These have moved to `alert.py`."""

from .alert import Finding, Movement, When

__all__ = ["Finding", "Movement", "When"]
