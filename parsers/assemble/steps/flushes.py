"""Ranks with no label that share one file, and each write a buffer at a time.

Each rank's first block goes back to the first step, as a restart from scratch would. But its clock goes back too, and
its second block takes up where its first left off.
"""

from __future__ import annotations

import numpy as np

from ....series import Floats
from ..placed import DAY

# Reports in Python's buffer of 4 or 8 KB, at 12 to 400 bytes each.
FEWEST_IN_A_BLOCK, MOST_IN_A_BLOCK = 10, 700
_SAME_MOMENT = 5  # seconds between the ranks' reports of one step
_LEAST_TIME_OF_DAY = 3600  # an earlier one may be the time since the launch, which a restart repeats
_BLOCKS_IN_A_ROW = 3  # one writer's first two may follow each other; a longer stretch is a run of its own
_MOST_LINES = 50_000  # that are waited for: the first blocks of some 200 ranks


def is_same_moment(time: float, first: float, latest: float) -> bool | None:
    """Whether the first step, printed again, has its old time. None if the timestamps cannot tell."""
    if time >= _LEAST_TIME_OF_DAY and abs(time - first) <= _SAME_MOMENT < (latest - first) % DAY:
        return True
    return False if _SAME_MOMENT < (time - first) % DAY < DAY - _SAME_MOMENT else None


def is_taken_up(steps: Floats, end: float, count: int, final: bool) -> bool | None:
    """Whether a later block goes on from an earlier one. None if it is too early to tell.

    `steps` begin at the first step again, after a block of `count` reports that reached `end`.
    """
    steps = steps[:_MOST_LINES]
    gaps = np.diff(steps)
    stride = np.ceil((end - steps[0]) / (count - 1))  # the first gap may be shorter: 1, 10, 20
    ends, start = {end}, 0
    for last in ((gaps <= 0) | (gaps > 2 * stride)).nonzero()[0].tolist():
        if last + 1 - start > _BLOCKS_IN_A_ROW * count:
            return False
        if steps[last + 1] - stride in ends:
            return True
        if steps[last + 1] != steps[0]:
            return False
        ends.add(steps.item(last))
        start = last + 1
    is_over = final or len(steps) == _MOST_LINES or len(steps) - start > _BLOCKS_IN_A_ROW * count
    return False if is_over else None
