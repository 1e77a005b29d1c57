"""The words for a run that has died, stands still, or will run out of time."""

from __future__ import annotations

from ....series import EventKind
from ....series.formatting import duration
from ...alert import Alert, Finding, When
from .phrases import counted

_QUOTED = 200  # characters of an error
# What the job did, and a title for it.
_CAUSES: dict[EventKind, tuple[str, str]] = {
    "hardware": ("hit a hardware fault", "hardware fault"),
    "oom": ("ran out of memory", "out of memory"),
    "disk_full": ("ran out of disk space", "disk full"),
    "cuda_error": ("hit a GPU error", "GPU error"),
    "overflow": ("ran out of loss scale", "out of loss scale"),
    "nan": ("stopped on a NaN", "stopped on NaN"),
    "diverged": ("stopped on too high a loss", "diverged"),
    "nccl": ("lost contact between its ranks", "lost contact"),
    "time_limit": ("reached its time limit", "time limit"),
    "preempted": ("was preempted or requeued", "preempted"),
    "node_failure": ("lost a node", "node failure"),
    "signal": ("was killed", "killed"),
    "exit": ("exited with an error", "crash"),
}
_CRASHED = ("crashed", "crash")


class Crashed(Finding, frozen=True):
    """An attempt failed. The alert's rank and host are the culprit's."""

    cause: EventKind
    error: str  # untrusted; empty if the log gives none
    certain: bool = True
    blame: str = ""  # the evidence against a culprit that printed no error of its own
    loop: int = 0  # attempts in a row that died of this and got no further, if there were several

    def sentence(self, alert: Alert, when: When) -> str:
        who, did = self._who_did_what(alert)
        loop = f"crash loop: {self.loop} attempts in a row got no further; " if self.loop else ""
        probably = "" if self.certain else "probably "
        blame = f" ({self.blame})" if self.blame else ""
        quote = self.error if len(self.error) <= _QUOTED else self.error[:_QUOTED] + "..."
        return f"{loop}{who} {probably}{did}{when.start()}{blame}" + (f": {quote}" if quote else "")

    def _who_did_what(self, alert: Alert) -> tuple[str, str]:
        did = _CAUSES.get(self.cause, _CRASHED)[0]
        if self.blame:
            return "the job", f"lost contact with {_name(alert)}"
        if alert.rank is not None:
            return _name(alert), did
        if alert.host:
            return "the job", f"lost node {alert.host}" if self.cause == "node_failure" else f"{did} on {alert.host}"
        return "the job", did

    def title(self, alert: Alert) -> str:
        return "crash loop" if self.loop else _CAUSES.get(self.cause, _CRASHED)[1]


class Stalled(Finding, frozen=True):
    """A job that should be alive has made no progress."""

    minutes: int
    is_printing: bool
    scheduler: str | None

    def sentence(self, alert: Alert, when: When) -> str:
        where = when.start() if alert.start_step else " before its first step"
        what = "the job has made no progress" if self.is_printing else "the log went silent"
        reasons = ["it keeps printing"] * self.is_printing + [f"Slurm says {self.scheduler}"] * bool(self.scheduler)
        though = f", though {' and '.join(reasons)}" if reasons else ""
        behind = "" if alert.rank is None else f"; the others wait for {_name(alert)}"
        return f"{what}{where} for {_minutes(self.minutes)}{though}{behind}"


class HoldsNodes(Finding, frozen=True):
    """A job has crashed, and Slurm still runs it."""

    minutes: int

    def sentence(self, alert: Alert, when: When) -> str:
        return f"the job still holds its nodes, {_minutes(self.minutes)} after it failed{when.start()}"


class NeverStarts(Finding, frozen=True):
    """Slurm will keep a job pending for ever."""

    reason: str

    def sentence(self, alert: Alert, when: When) -> str:
        return f"the job can never start: Slurm says {self.reason}"


class OutOfTime(Finding, frozen=True):
    """The time limit will come before the last step."""

    reach: int
    total: int
    saved: int | None  # the step of the last checkpoint by then

    def sentence(self, alert: Alert, when: When) -> str:
        forecast = f"the time limit will come near {when.step(self.reach)} of {self.total:,}"
        if self.saved is None:
            return f"{forecast}, and the log shows no checkpoint"
        lost = counted(self.reach - self.saved, when.axis)
        return f"{forecast}, losing the {lost} since the checkpoint at {self.saved:,}"


def cause_title(cause: EventKind) -> str:
    """Why a job or an attempt ended, in a word or two."""
    if cause in _CAUSES:
        return _CAUSES[cause][1]
    return "exception" if cause in ("traceback", "error") else cause.replace("_", " ")


def _name(alert: Alert) -> str:
    if alert.rank is None:
        return f"node {alert.host}"
    return f"rank {alert.rank}" + (f" on {alert.host}" if alert.host else "")


def _minutes(minutes: int) -> str:
    return duration(60 * minutes).removesuffix(" 0s") if minutes else "under a minute"
