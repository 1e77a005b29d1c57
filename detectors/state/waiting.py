"""How long to wait before an end is believed. Firm evidence acts at once, and the weaker it is, the longer the wait."""

from __future__ import annotations

from typing import NamedTuple

from ...series import Facts
from .attempts import NEARLY_DONE, Conclusion
from .failures import Evidence, Failure
from .outcome import Liveness
from .silence import PATIENCE, PAUSE, QUIET

# A handler round the whole program prints the same traceback as a crash. The next report tells them apart.
_LEAST_GRACE, _MOST_GRACE = 5.0, 60.0
# A flush at exit and a run that goes on differ only in that the run does not stop, so this is the time of a hang.
_AFTER_MORE_STEPS = 900.0
# A script may load its next fold or stage after a closing message, which takes tens of seconds.
_AFTER_CLOSING = 40.0
# Programs try again after these.
_PASSING_ERRORS = ("Connect", "Timeout", "HTTP", "URL", "SSL")


class Situation(NamedTuple):
    """What is known of a run apart from how its text ends."""

    liveness: Liveness
    is_alive: bool  # the scheduler says so
    is_gone: bool  # the scheduler, or a closed pipe, says that no process is left
    report_time: float  # seconds between reports; 0 if that is not known


def wait_after_error(last: Conclusion, situation: Situation) -> float:
    """The seconds, with neither progress nor a new error, after which an attempt's errors are taken for its end."""
    if situation.is_gone:
        return 0.0
    return min((_wait_after(failure, last, situation) for failure in last.decisive), default=0.0)


def _wait_after(failure: Failure, last: Conclusion, situation: Situation) -> float:
    liveness = situation.liveness
    is_live = liveness.seen_growing or situation.is_alive
    can_wait = is_live or liveness.following  # one look at a file cannot, and must go by what it sees
    short = min(max(_LEAST_GRACE, 2 * situation.report_time), _MOST_GRACE) if is_live else 0.0
    long = max(QUIET, PATIENCE * min(liveness.longest_gap, PAUSE), PATIENCE * situation.report_time)
    if failure.event.unterminated and not failure.traced and is_live:
        return long  # "Killed" may yet become "Killed 2 idle workers"
    if failure.evidence == Evidence.FATAL:
        return short if failure.is_anonymous_signal else 0.0
    if failure.evidence == Evidence.UNCAUGHT and last.trained_after(failure):
        return max(long, _AFTER_MORE_STEPS) if can_wait else long
    if failure.retried or _is_passing(failure):
        return long
    if failure.evidence == Evidence.UNCAUGHT and not failure.survivals:
        return short
    return long if can_wait else 0.0


def _is_passing(failure: Failure) -> bool:
    """Whether it is likelier to be survived than not. Python never ends on an exception without a traceback."""
    if failure.event.kind != "error" or failure.evidence != Evidence.DOUBTFUL:
        return False
    return not failure.traced or any(word in failure.name for word in _PASSING_ERRORS)


def wait_after_finish(last: Conclusion, situation: Situation, facts: Facts) -> float:
    """The seconds without progress after which a run that has closed will not go on to a save or another stage."""
    closing = last.closing
    if situation.is_gone or (closing and closing.fatal):
        return 0.0
    if last.is_saving or last.step is None:  # with no step, what finished may be the training of a tokenizer
        return PAUSE
    if last.root:
        return _AFTER_CLOSING
    is_early = closing and closing.kind == "finished" and facts.progress is not None and facts.progress < NEARLY_DONE
    return _AFTER_CLOSING if closing and not (closing.kind == "done" or is_early) else QUIET
