"""Join the lines of a report that takes several, such as a boxed table, into one record."""

from __future__ import annotations

import numpy as np

from ...series import Ints
from ..plan import FOLD, Joining

_MOST_LINES = 200  # a dump of settings or of a vocabulary can go on without end


def join_lines(text: bytes, ends: Ints, joining: Ints, final: bool) -> bytes:
    """`text` with FOLD for the line ends within records, and less a last record that may not be whole yet."""
    raw = np.frombuffer(text, np.uint8).copy()
    goes_on = (joining == Joining.CONTINUES) & (raw[ends - 1] == ord("\n"))
    goes_on[:-1] &= joining[1:] != Joining.ALONE
    # The last line may have only the first half of its CRLF.
    goes_on[-1] = joining[-1] == Joining.CONTINUES and not final

    numbers = np.arange(len(ends))
    firsts = np.maximum.accumulate(np.where(np.append(False, goes_on[:-1]), 0, numbers))
    goes_on &= (numbers - firsts) % _MOST_LINES < _MOST_LINES - 1

    folds = ends[goes_on] - 1
    raw[folds] = ord(FOLD)
    raw[folds[raw[folds - 1] == ord("\r")] - 1] = ord(" ")
    return raw[: ends[~goes_on].max(initial=0)].tobytes()
