"""The job died, or keeps dying."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..alert import Alert
from ..base import Detector, Now
from ..narrative.findings.endings import Crashed
from ..settings import AlertSettings
from ..state.job_state import Crash

LOOP = 3  # attempts in a row that die alike and get no further; two may be bad luck


class Crashes(Detector):
    """One alert for each attempt that failed. It stays open until the run is launched again."""

    def __init__(self, settings: AlertSettings) -> None:
        super().__init__(settings)
        self._open: int | None = None  # the attempt whose alert was open at the last diagnosis
        # An attempt's alert is withdrawn if training goes on after all, and its next crash must be a new alert.
        self._withdrawals: dict[int, int] = {}

    def alerts(self, now: Now) -> Iterator[Alert]:
        crashes, has_failed = now.ending.crashes, now.ending.state == "failed"
        self._count_withdrawals(crashes)
        self._open = crashes[-1].number if has_failed else None
        for streak in _streaks(crashes):
            yield from (self._alert(crash, now) for crash in streak[: LOOP - 1])
            if len(streak) >= LOOP:
                yield self._loop(streak, now)

    def _count_withdrawals(self, crashes: Sequence[Crash]) -> None:
        if self._open is not None and all(crash.number != self._open for crash in crashes):
            self._withdrawals[self._open] = self._withdrawals.get(self._open, 0) + 1

    def _alert(self, crash: Crash, now: Now) -> Alert:
        event, culprit, is_open = crash.root.event, crash.culprit, crash.number == self._open
        finding = Crashed(
            event.kind,
            error="" if event.kind == "traceback" else event.text,
            certain=now.ending.certain or not is_open,
            blame=culprit.evidence if culprit and event.victim else "",
        )
        return Alert(
            id=f"crash:{crash.number}:{self._withdrawals.get(crash.number, 0)}",
            kind="crash",
            # Preemption is routine where it happens at all, and nobody can do anything about it at night.
            severity="warning" if event.kind == "preempted" else "critical",
            metric=None,
            path=event.path or now.path,
            line=event.line or None,
            segment=crash.segment,
            start_step=crash.step,
            raised_step=crash.step,
            end_step=None if is_open else crash.step or 0,
            finding=finding,
            rank=culprit and culprit.rank,
            host=culprit and culprit.host,
            time=event.time,
        )

    def _loop(self, streak: Sequence[Crash], now: Now) -> Alert:
        """A loop is one alert, told by its latest crash. It stays open until an attempt gets further."""
        alert = self._alert(streak[-1], now)
        assert isinstance(alert.finding, Crashed)
        furthest, present = streak[0].step or 0, now.ending.attempts[-1]
        is_retrying = streak[-1] is now.ending.crashes[-1] and present.state in ("running", "stalled", "waiting")
        is_open = alert.open or (is_retrying and (present.last_step or 0) <= furthest)
        return replace(
            alert,
            id=f"crash-loop:{streak[0].root.event.kind}:{furthest}:{streak[0].root.name}",
            severity="critical",
            end_step=None if is_open else alert.end_step,
            finding=replace(alert.finding, loop=len(streak)),
        )


def _streaks(crashes: Sequence[Crash]) -> list[list[Crash]]:
    """Crashes in a row that have one cause, and of which none got further than the first."""
    streaks: list[list[Crash]] = []
    for crash in crashes:
        if streaks and _repeats(streaks[-1], crash):
            streaks[-1].append(crash)
        else:
            streaks.append([crash])
    return streaks


def _repeats(streak: Sequence[Crash], crash: Crash) -> bool:
    first = streak[0]
    is_alike = (first.root.event.kind, first.root.name) == (crash.root.event.kind, crash.root.name)
    return is_alike and crash.number == streak[-1].number + 1 and (crash.step or 0) <= (first.step or 0)
