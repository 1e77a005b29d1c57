"""What the clearing of a bar tells. tqdm clears it for each message, even one that comes later or in another file."""

from __future__ import annotations

import statistics
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import field
from msgspec.structs import replace

from ....series import Floats, Ints
from ...catalogue import Flags
from ...plan import Counter
from ...rows import Rows, carry, shifted
from ..forking import Forkable
from ..placed import Placed
from .implicit_steps import is_training_bar

_WIPES_TO_SETTLE = 16
_LONGEST_BURST = 30_000  # messages. Python's buffer is a block of the file system: 4 MB on Lustre


class Redraws(Forkable):
    """Drops the rows that clear a bar, and marks the frame after each."""

    _is_cleared: bool = False
    _has_message: bool = False  # metrics have been printed since the latest wipe or frame

    def mark(self, rows: Rows) -> Rows:
        is_wipe = rows.of("wipe")
        if not (self._is_cleared or is_wipe.any()):
            return rows
        is_frame, has_metrics = is_training_bar(rows), rows.of("metrics")
        is_cleared = carry(is_wipe | is_frame, is_wipe, self._is_cleared)
        has_message = carry(is_wipe | is_frame | has_metrics, has_metrics, self._has_message)
        at = (is_frame & ~has_metrics & (shifted(is_cleared, self._is_cleared) > 0)).nonzero()[0]
        kinds = 2 * rows.readings[at] + (shifted(has_message, self._has_message)[at] > 0)
        self._is_cleared, self._has_message = bool(is_cleared[-1]), bool(has_message[-1])
        readings, catalogue = rows.readings.copy(), rows.catalogue
        for kind in np.bincount(kinds).nonzero()[0].tolist():
            frame = catalogue.readings[kind // 2]._replace(after_wipe=True, after_message=bool(kind % 2))
            if (number := catalogue.add(frame)) is not None:
                readings[at[kinds == kind]] = number
        return replace(rows, readings=readings).where(~is_wipe)


class _Bursts(NamedTuple):
    """The stretches of rows between two frames that hold a message."""

    starts: Ints  # among the rows under the bar
    stops: Ints
    sizes: Ints  # in messages
    is_cleared: Flags  # the bar was cleared just before it

    @staticmethod
    def find(rows: Rows, under: Ints, frames: Ints, is_message: Flags) -> _Bursts:
        next_frames = frames.searchsorted(under)
        starts = (next_frames != shifted(next_frames, -1)).nonzero()[0]
        stops, sizes = np.append(starts[1:], len(under)), np.add.reduceat(is_message.astype(int), starts)
        is_cleared = np.append(rows.of("after_message")[frames], False)[next_frames[starts]]
        return _Bursts(*(column[sizes > 0] for column in (starts, stops, sizes, is_cleared)))


class BufferedMessages(Forkable):
    """The steps of Trainer's dicts that waited in stdout's buffer: each cleared the bar once, when it was written."""

    _waiting: Floats = field(default_factory=lambda: np.zeros(0))  # the steps of those that have yet to come
    _has_begun: bool = False

    def steps(self, placed: Placed, end: int, under: Ints, frames: Ints) -> Floats:
        """Of the rows `under` the bar, among the first `end`. NaN for a burst that the wipes do not account for."""
        rows, found = placed.rows, np.full(len(under), np.nan)
        redraws = (rows.of("after_wipe") & (placed.run_steps > 0))[:end].nonzero()[0]
        wipes, used = np.concatenate([self._waiting, placed.run_steps[redraws]]), 0
        is_message = ~(np.isnan(rows.counter(Counter.EPOCH)) | placed.repeated)[under]
        if len(wipes) and is_message.any():
            bursts = _Bursts.find(rows, under, frames, is_message)
            wipes_so_far = len(self._waiting) + redraws.searchsorted(under[bursts.starts]) + bursts.is_cleared
            first_wipes, used = self._match(bursts, wipes_so_far)
            for burst, first_wipe in first_wipes.items():
                within = slice(bursts.starts[burst], bursts.stops[burst])
                found[within] = wipes[first_wipe + (is_message[within].cumsum() - 1).clip(0)]
        self._waiting = wipes[used:][-2 * _LONGEST_BURST :]
        self._has_begun |= bool(is_message.any())
        return found

    def _match(self, bursts: _Bursts, wipes_so_far: Ints) -> tuple[dict[int, int], int]:
        """The first wipe of each late burst that has as many wipes as messages, and how many wipes are used up."""
        is_on_time = bursts.is_cleared & (bursts.sizes == 1)  # as with no buffer, so the frame below has its step
        may_have_wipes = (wipes_so_far > shifted(wipes_so_far, 0)) | shifted(bursts.is_cleared, False)
        used, first_wipes = np.append(0, wipes_so_far), {}  # before each burst, and after the last
        for burst in (may_have_wipes & ~is_on_time).nonzero()[0].tolist():
            size = bursts.sizes[burst]
            surplus = wipes_so_far[burst] - used[burst] - size
            # One more wipe may be for the closing summary, or for the message that overfilled the buffer and stayed.
            # Before a lone first report, it is more likely an evaluation's.
            is_lone_first = size == 1 and burst == 0 and not self._has_begun
            if (surplus == 0 or (surplus == 1 and not is_lone_first)) and size < _LONGEST_BURST:
                first_wipes[burst] = int(used[burst])
            if bursts.is_cleared[burst] and surplus > 0:
                used[burst + 1] -= 1
        return first_wipes, int(used[-1])


class Wipes(Forkable):
    """The steps at which a bar was cleared for a message that went to another file."""

    _steps: tuple[int, ...] = ()
    _last_two: tuple[str, str] = ("", "")  # what the latest rows were

    def follow(self, rows: Rows) -> None:
        if len(self._steps) >= _WIPES_TO_SETTLE:
            return
        kinds = np.where(is_training_bar(rows), "frame", np.where(rows.of("wipe"), "wipe", ""))
        kinds = np.concatenate([self._last_two, kinds])
        # During an evaluation, its own bar is cleared too.
        is_redraw = (kinds[:-2] == "frame") & (kinds[1:-1] == "wipe") & (kinds[2:] == "frame")
        for step in rows.counter(Counter.STEP)[is_redraw].tolist():
            if step > max(self._steps, default=0) and len(self._steps) < _WIPES_TO_SETTLE:
                self._steps += (int(step),)
        self._last_two = str(kinds[-2]), str(kinds[-1])

    @property
    def report_steps(self) -> tuple[int, int] | None:
        """The first, and the commonest gap."""
        if not self._steps:
            return None
        gaps = [after - before for before, after in pairwise(self._steps)]
        return self._steps[0], max(statistics.multimode(gaps), default=self._steps[0])
