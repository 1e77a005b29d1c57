"""Cheap copies of the assembler's state, from which a live job asks what the log would give if it ended here."""

from __future__ import annotations

import copy
from typing import TypeVar

from msgspec import Struct

_State = TypeVar("_State", bound="Forkable")


class Forkable(Struct):
    """State that can be copied so that the copy goes on independently.

    The rule: a field is another `Forkable`, or a dict of immutable values, or it is never changed in place, only
    replaced. A list, or an array that is written to, would be shared with the fork and leak provisional state into
    the real one. The catalogue is the exception: it only grows, so sharing it is harmless.
    """

    def fork(self: _State) -> _State:
        twin = copy.copy(self)
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if isinstance(value, Forkable):
                setattr(twin, name, value.fork())
            elif isinstance(value, dict):
                setattr(twin, name, dict(value))
        return twin
