"""The vocabulary that every stage shares, and the storage of series."""

from .batch import Batch, Event, EventKind, Facts, Floats, Ints, Nonfinite, Points
from .errors import InputError
from .store import Store
from .trace import Summary, Trace

__all__ = [
    "Batch",
    "Event",
    "EventKind",
    "Facts",
    "Floats",
    "InputError",
    "Ints",
    "Nonfinite",
    "Points",
    "Store",
    "Summary",
    "Trace",
]
