"""Jobs, the engine that runs them, and the snapshots that it publishes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arrays import read

__all__ = ["read"]


def __getattr__(name: str) -> Any:
    # Lazily, so that the screen can import the snapshots without the parsers.
    if name == "read":
        from .arrays import read

        return read
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
