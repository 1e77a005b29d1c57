"""The vocabulary that every stage shares, and the storage of series."""

from .batch import Batch, Floats, Ints, Nonfinite, Points, Setting
from .errors import InputError
from .events import Event, EventKind
from .facts import Facts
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
    "Setting",
    "Store",
    "Summary",
    "Trace",
]
