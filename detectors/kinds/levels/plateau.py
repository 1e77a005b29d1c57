"""The run has never learned."""

from __future__ import annotations

from collections.abc import Iterator

from ....series.roles import Role
from ...alert import Alert
from ...base import Detector, Now
from ...narrative.findings.metrics import NeverMoved
from ...state.outcome import ENDED
from ...tally import SHOWS_LEARNING, Tally
from ...trend import noise
from ...window import median

POINTS = 20  # that the series must have, or half as many once the run has had its last epoch
PROGRESS = 0.25  # of the run; warm-up is over by then
STEPS, EPOCHS = 2000, 40  # where its length is not known
LEARNED = 0.02  # a change by this share of the opening value shows learning
SIGMAS = 3


class Plateau(Detector):
    """Judges only the present: once the run learns, the alert is withdrawn, as a slow start is no incident."""

    def alerts(self, now: Now) -> Iterator[Alert]:
        names = [name for name in now.roles.watched_as(*SHOWS_LEARNING) if name in now.tallies]
        if not names or not _has_had_time(now):
            return
        headline, result = names[0], now.roles.best_metric or ""
        if _is_flat(now, headline) and not any(_has_learned(now.tallies[name], now.roles.good(name)) for name in names):
            yield _alert(headline, now.tallies[headline])
        elif result in now.roles.watched_as(Role.RESULT) and _is_at_its_worst(now, result):
            yield _alert(result, now.tallies[result])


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


def _is_flat(now: Now, name: str) -> bool:
    tally = now.tallies[name]
    is_complete = now.facts.axis == "epoch" and now.facts.progress == 1  # a few steps are only a trial
    if len(tally.trend) < (POINTS // 2 if is_complete else POINTS) or not tally.began_with_the_run:
        return False
    start, change, error = _change(tally)
    if now.roles.of(name) is Role.REWARD:  # it is all that the run is for, so no visible gain is news
        return abs(change) <= SIGMAS * error
    # A loss may be too noisy to show progress, as a diffusion model's is. One at zero has nothing left to learn.
    return abs(change) + error < LEARNED * abs(start)


def _is_at_its_worst(now: Now, name: str) -> bool:
    """Whether a score has always been 0, or an error rate 100%, whatever the loss does."""
    values = now.tallies[name].trend.values if name in now.tallies else []
    worst = ({0.0},) if now.roles.good(name) > 0 else ({1.0}, {100.0})
    return len(values) >= POINTS // 2 and set(values) in worst


def _alert(name: str, tally: Tally) -> Alert:
    trend = tally.trend
    start, raised = trend.start(0), trend.ends[min(POINTS, len(trend)) - 1]
    finding = NeverMoved(median(trend.values))
    where = (tally.path, start.line or None, tally.segment)
    return Alert(f"plateau:{name}", "plateau", "warning", name, *where, start.step, raised, None, finding)
