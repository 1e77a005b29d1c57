"""The run has never learned, or none of what it has learned shows in validation."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from ....series import Batch
from ....series.roles import Role, is_accuracy, is_loss
from ...alert import Alert, Finding
from ...base import Detector, Now
from ...narrative.findings.metrics import FarAboveTraining, NeverMoved
from ...state.outcome import ENDED
from ...tally import SHOWS_LEARNING, Tally
from ...trend import noise
from ...window import median

POINTS = 20  # that the series must have, or half as many once the run has had its last epoch
PROGRESS = 0.25  # of the run; warm-up is over by then
STEPS, EPOCHS = 2000, 40  # where its length is not known
LEARNED = 0.02  # a change by this share of the opening value shows learning
SIGMAS = 3
CHANCE = 0.55  # guessing gets at most half of the answers right, give or take the balance of the classes
EVALUATIONS = 4  # of a validation loss that is
FAR_ABOVE = 10  # this many times the untrained model's training loss


class Plateau(Detector):
    """Judges only the present: once the run learns, the alert is withdrawn, as a slow start is no incident."""

    _highest_lr: float | None = None

    def feed(self, batch: Batch) -> None:
        if rates := batch.series.get("lr"):
            self._highest_lr = float(rates.values[rates.values > 0].max(initial=self._highest_lr or 0))

    def alerts(self, now: Now) -> Iterator[Alert]:
        if not (names := _watched(now, *SHOWS_LEARNING)):
            return
        headline, result = names[0], now.roles.best_metric or ""
        is_due, lr_is_zero = _has_had_time(now), self._highest_lr == 0
        if (is_due or lr_is_zero) and _is_flat(now, headline, lr_is_zero) and not _any_has_learned(now, names):
            yield _alert(now, headline, NeverMoved(median(now.tallies[headline].trend.values), lr_is_zero))
        elif is_due and result in _watched(now, Role.RESULT) and _is_no_better_than_guessing(now, result):
            yield _alert(now, result, NeverMoved(median(now.tallies[result].trend.values)))
        elif now.roles.of(headline) is Role.LOSS:
            yield from _far_above_training(now, headline)


def _watched(now: Now, *roles: Role) -> list[str]:
    return [name for name in now.roles.watched_as(*roles) if name in now.tallies]


def _any_has_learned(now: Now, names: list[str]) -> bool:
    return any(_has_learned(now.tallies[name], now.roles.good(name)) for name in names)


def _has_had_time(now: Now) -> bool:
    facts = now.facts
    if facts.progress is not None:
        return facts.progress >= PROGRESS
    if now.ending.state in ENDED:
        return True
    return (facts.step or 0) >= max(EPOCHS if facts.axis == "epoch" else STEPS, 2 * (facts.warmup_steps or 0))


def _change(tally: Tally) -> tuple[float, float, float]:
    """The opening value, the change from it to the latest level, and the standard error of that change."""
    values = tally.trend.values
    opening, latest = values[: max(1, len(values) // 10)], values[-max(1, len(values) // 4) :]
    start = sum(opening) / len(opening)
    return start, sum(latest) / len(latest) - start, noise(values) * (1 / len(opening) + 1 / len(latest)) ** 0.5


def _has_learned(tally: Tally, good: int) -> bool:
    """Whether it has improved, be it only from its very first value, or only for a while."""
    if len(tally.trend) < 2:
        return False
    start, change, error = _change(tally)
    values = tally.trend.values
    peak = max((level - values[0]) * good for level in tally.trend.levels)
    least = LEARNED * max(abs(start), 1 if good > 0 else 0)  # an accuracy near chance moves by chance
    return change * good > max(least, SIGMAS * error) or peak > max(least, 2 * SIGMAS * noise(values))


def _is_flat(now: Now, name: str, lr_is_zero: bool) -> bool:
    tally = now.tallies[name]
    is_complete = now.facts.axis == "epoch" and now.facts.progress == 1  # a few steps are only a trial
    if len(tally.trend) < (POINTS // 2 if is_complete else POINTS) or not tally.began_with_the_run:
        return False
    start, change, error = _change(tally)
    # A reward is all that its run is for, so no visible gain is news. It is too where the lr says to expect none.
    if now.roles.of(name) is Role.REWARD or lr_is_zero:
        return abs(change) <= SIGMAS * error
    # A loss may be too noisy to show progress, as a diffusion model's is. One at zero has nothing left to learn.
    return abs(change) + error < LEARNED * abs(start)


def _is_no_better_than_guessing(now: Now, name: str) -> bool:
    """Whether a score has always been 0, an error rate 100%, or an accuracy low and still, whatever the loss does."""
    tally = now.tallies[name]
    values = tally.trend.values
    if len(values) < POINTS // 2:
        return False
    if set(values) in (({0.0},) if now.roles.good(name) > 0 else ({1.0}, {100.0})):
        return True
    is_low = is_accuracy(name) and median(values) < CHANCE * (1 if tally.highest <= 1 else 100)
    return is_low and tally.began_with_the_run and not _any_has_learned(now, [name, *_watched(now, Role.VAL_LOSS)])


def _far_above_training(now: Now, training: str) -> Iterator[Alert]:
    """A validation loss that is summed over its batches is as large, but comes down."""
    highest = now.tallies[training].highest
    for name in filter(is_loss, _watched(now, Role.VAL_LOSS)[:1]):
        tally = now.tallies[name]
        values = tally.trend.values
        if len(values) < EVALUATIONS or not 0 < FAR_ABOVE * highest < tally.lowest or _has_learned(tally, -1):
            continue
        if sum(after < before for before, after in pairwise(values[:POINTS])) < 0.7 * (len(values[:POINTS]) - 1):
            yield _alert(now, name, FarAboveTraining(tally.lowest, training, highest))


def _alert(now: Now, name: str, finding: Finding) -> Alert:
    tally = now.tallies[name]
    start, raised = tally.trend.start(0), tally.trend.ends[min(POINTS, len(tally.trend)) - 1]
    where = (tally.path, start.line or None, tally.segment)
    return Alert(f"plateau:{name}", "plateau", "warning", name, *where, start.step, raised, None, finding)
