"""A bare "train", "val" or "time" may be anything. Its first values show whether it can feed a canonical series."""

from __future__ import annotations

from ..plan import CLOCK, is_numbered_by_label
from .survey import KeyHistories, KeyHistory, candidates_of

_POINTS_TO_FALL = 3
TIMES_TO_JUDGE = 8  # a duration would hardly rise so many times in a row
_GROWTH = 2  # or steadily by this factor
_UNIX_TIME = 1e9  # and more; such a column gives the points their clock times
_NEAR = 1.3  # a factor; at the first evaluation, the two losses have hardly parted
_FAR = 2  # and the first epoch's mean is within this factor of the loss after it
_TIMES = ("step_time", CLOCK)


def may_be_the_loss(history: KeyHistory) -> bool:
    """A bare "train 0.5" is a loss if it falls. If it rises, it is more likely an accuracy."""
    if not history.candidate.doubtful:
        return True
    return history.points >= _POINTS_TO_FALL and history.values[-1] < history.values[0]


def is_borne_out(history: KeyHistory, loss: KeyHistory | None, histories: KeyHistories) -> bool:
    """Whether a key is what its name suggests, for any series but the loss."""
    if not history.candidate.doubtful:
        return True
    if history.candidate.series in _TIMES:
        return history.candidate.series == "step_time" and _times_a_step(history, loss)
    return loss is not None and _is_like_the_loss(history, loss, histories)


def may_be_a_clock(history: KeyHistory) -> bool:
    """Whether it is a bare time that has not fallen yet."""
    candidate = history.candidate
    return candidate.doubtful and candidate.series in _TIMES and min(history.changes, default=0) >= 0


def is_a_clock(history: KeyHistory) -> bool:
    """Whether it has shown itself to be the time since the start, which is no series."""
    first, last, rises = history.values[0], history.values[-1], sum(change > 0 for change in history.changes)
    keeps_rising = rises >= TIMES_TO_JUDGE - 1 or (rises > 1 and last > _GROWTH * first)
    return may_be_a_clock(history) and keeps_rising and first < _UNIX_TIME


def _is_like_the_loss(history: KeyHistory, loss: KeyHistory, histories: KeyHistories) -> bool:
    """A bare "val" is a loss beside a bare "train" that is one, or if it is near the loss and too high for a share."""
    if history.reading.last_only:  # or it may be one batch's. "[Valid 3/20]" is not, if "[Train 4/20]" comes next
        return history.counter == loss.counter and history.places[0][1] + 1 == loss.places[0][1]
    value, near = history.values[0], loss.values[0]
    trains = (other for _, other in candidates_of(history.reading) if other.series == "loss" and other.doubtful)
    means = (histories[train].values[0] for train in trains)
    is_summary = any(_is_within(_FAR, mean, near) and _is_within(_FAR, value, mean) for mean in means)
    return loss.candidate.doubtful or is_summary or (value > 1 and _is_within(_NEAR, value, near))


def _is_within(factor: float, value: float, other: float) -> bool:
    return other / factor < value < other * factor


def _times_a_step(history: KeyHistory, loss: KeyHistory | None) -> bool:
    """A bare "time" may be the time since the start, which never falls, or that of an epoch or the whole run."""
    if len(history.values) == 1:
        has_step = bool(history.reading.counter) and not is_numbered_by_label(history.reading)
        return has_step or (loss is not None and loss.points == 1)
    changes = history.changes
    return min(changes, default=0) < 0 or sum(change > 0 for change in changes) < 2
