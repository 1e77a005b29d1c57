"""Jobs, the engine that runs them, and the snapshots that it publishes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arrays import read, read_all

__all__ = ["read", "read_all"]


def __getattr__(name: str) -> Any:
    # Lazily, so that the screen can import the snapshots without the parsers.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".arrays", __name__), name)
