"""Loads a pickle of plain data from an untrusted file.

Refusing classes stops a pickle from running code, but not from taking gigabytes: one damaged byte in an index or a
length is enough. So its opcodes are checked before it is loaded.
"""

from __future__ import annotations

import io
import pickle
import pickletools
from typing import Any

from ..series import InputError

MOST_VALUES = 2_500_000  # which take at most 250 MB; a flight recorder's collective has about 80
DAMAGED = "it is damaged or cut short"
TOO_MANY_VALUES = f"it holds over {MOST_VALUES:,} values"

_LOOK_UPS = {"BINGET", "LONG_BINGET"}
_SIZE_OF_A_LOOK_UP = 0.25  # of a value, as it only refers to one
_TUPLES = {"TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"}
_PLAIN = {
    *("PROTO", "FRAME", "STOP", "MARK", "MEMOIZE", "BINPUT", "LONG_BINPUT"),
    *("EMPTY_DICT", "SETITEM", "SETITEMS", "EMPTY_LIST", "APPEND", "APPENDS", "EMPTY_TUPLE", *_TUPLES),
    *("NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE"),
}
_CODE = {"GLOBAL", "STACK_GLOBAL", "INST"}
_FRAME_HEADER = 9  # bytes


class _TuplesAsLists(pickle.Unpickler):
    """A tuple can be a dict's key, and hashing deeply nested ones crashes Python or never ends. A list cannot."""

    def persistent_load(self, pid: Any) -> list[Any]:
        return list(pid)


def load_plain(data: bytes) -> Any:
    """Dicts, lists, strings and numbers. Anything else is an InputError."""
    try:
        return _TuplesAsLists(io.BytesIO(_checked(data))).load()
    except (pickle.UnpicklingError, AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise InputError(DAMAGED) from None


def _checked(data: bytes) -> bytearray:
    """The pickle with each tuple passed to `persistent_load`, and without the frames whose lengths that would spoil."""
    checked, copied, values = bytearray(), 0, 0.0
    for opcode, argument, position in pickletools.genops(data):
        name, start = opcode.name, position or 0
        values += _SIZE_OF_A_LOOK_UP if name in _LOOK_UPS else 1
        if values > MOST_VALUES:
            raise InputError(TOO_MANY_VALUES)
        if name in _LOOK_UPS:
            continue
        if name in _CODE:
            raise InputError("it names a Python class or function, which could run code")
        # Python allocates its memo up to the index that it is given.
        if name not in _PLAIN or (name == "LONG_BINPUT" and (argument or 0) > values):
            raise InputError(DAMAGED)
        if name in _TUPLES:
            checked += data[copied : start + 1] + pickle.BINPERSID
            copied = start + 1
        elif name == "FRAME":
            checked += data[copied:start]
            copied = start + _FRAME_HEADER
    return checked + data[copied:]
