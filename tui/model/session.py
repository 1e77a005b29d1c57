"""What the views share: the latest snapshot, the traces read from it, and the user's choices."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from ...detectors.alert import Incident
from ...monitor.leaderboard import differing_settings
from ...monitor.snapshot import JobSnapshot, Snapshot
from ...series import Trace
from ...series.roles import ranked
from ...series.sparkline import sparkline
from ..grid.area import Grid
from ..grid.prompt import Prompt
from ..grid.toasts import Toast
from .curves import Sample, sample_at, split_superseded
from .shorten import distinct_parts, shorten
from .status import worst_first
from .x_axis import XScale

if TYPE_CHECKING:
    from ...monitor.engine.monitor import Monitor

_CLOSER_BUCKETS = 4096
_CACHED = 320  # a frame's worth of traces when 64 jobs are compared
_SPARK_HEIGHTS = 7  # without the full block, or the sparklines of a list would run together

T = TypeVar("T")


class _Cache(Generic[T]):
    """The things most recently worked out from jobs. Each holds until its job has a new snapshot."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[JobSnapshot, T]] = {}

    def get(self, job: JobSnapshot, key: Hashable, make: Callable[[], T]) -> T:
        entry = self._entries.pop((job.id, key), None)
        self._entries[job.id, key] = entry = entry if entry and entry[0] is job else (job, make())
        if len(self._entries) > _CACHED:
            del self._entries[next(iter(self._entries))]
        return entry[1]


class Host(Protocol):
    """What a view may ask of the app."""

    def tell(self, message: str) -> None: ...
    def save(self, suffix: str, content: str) -> None: ...
    def copy_to_clipboard(self, text: str) -> None: ...
    def picture(self) -> str: ...
    def next_theme(self) -> None: ...
    def exit(self) -> None: ...

    def redraw(self) -> None:
        """Draw again soon. Safe to call from any thread."""
        ...


class Session:
    """The state that outlives any one view."""

    host: Host  # set by the app; drawing an overview needs none

    def __init__(self, monitor: Monitor, can_plot: bool = True) -> None:
        self.monitor = monitor
        self.snapshot = Snapshot()
        self.jobs: dict[int, JobSnapshot] = {}
        self.frame = Grid(0, 0)  # the last one drawn
        self.prompt: Prompt | None = None
        self.toasts: list[Toast] = []
        self.marked: set[int] = set()
        self.listed: list[int] | None = None  # the jobs in the table as it is filtered and sorted, once it is shown
        self.pinned: list[str] = []
        self.can_plot = can_plot  # false until plotext has been imported
        self.unseen: list[tuple[int, str | None]] = []  # by job and id, the incidents that rang and are yet to be seen
        self._acknowledged: set[tuple[object, ...]] = set()
        self._differing: dict[frozenset[int], list[str]] = {}  # by the ids of the jobs
        self._names: dict[int, str] = {}
        self._longest_name = 0
        self._short_names: dict[int, str] = {}
        self._ranked: tuple[JobSnapshot | None, list[str], list[str]] = None, [], []  # for which job and pins
        self._traces = _Cache[Trace]()
        self._sparklines = _Cache[str]()

    def update(self, snapshot: Snapshot) -> None:
        before, self.jobs = self.jobs, {job.id: job for job in snapshot.jobs}
        self.snapshot = snapshot
        changed = (job for job in snapshot.jobs if job is not before[job.id])
        if before.keys() != self.jobs.keys() or any(job.settings != before[job.id].settings for job in changed):
            self._differing.clear()
        self.marked &= self.jobs.keys()
        if (names := {job.id: job.name for job in snapshot.jobs}) != self._names:
            self._names, self._longest_name = names, max(map(len, names.values()), default=0)
            self._short_names = dict(zip(names, distinct_parts(list(names.values())), strict=True))

    def differing_settings(self, jobs: Sequence[JobSnapshot]) -> list[str]:
        """Remembered until a setting changes, as 200 jobs may have a thousand each."""
        ids = frozenset(job.id for job in jobs)
        if ids not in self._differing:
            self._differing[ids] = differing_settings(jobs)
        return self._differing[ids]

    def baseline_for(self, job: JobSnapshot, name: str) -> JobSnapshot | None:
        """The run given as the baseline, if it has this series and counts its steps as the job does."""
        baseline = self.snapshot.baseline
        return baseline if baseline and name in baseline.series and baseline.facts.axis == job.facts.axis else None

    def tab_of(self, job: JobSnapshot) -> int:
        return list(self.jobs).index(job.id) + 1

    def job_name(self, job: JobSnapshot, width: int) -> str:
        """All names are whole, or all are cut down to what tells them apart, so that a list of them reads evenly."""
        if job.id not in self.jobs:
            return "baseline"
        return job.name if self._longest_name <= width else shorten(self._short_names[job.id], width)

    def trace(self, job: JobSnapshot, name: str, buckets: int, x: XScale | None = None) -> Trace:
        """A series over the whole run, or the steps of `x`, from memory."""
        start, stop = (x.start, x.stop) if x else (None, None)
        query = partial(self.monitor.trace, job.id, name, start, stop, max(buckets, 1), refine=False)
        return self._traces.get(job, (name, buckets, start, stop), query)

    def sparkline(self, job: JobSnapshot, name: str, width: int, ascii_only: bool) -> str:
        def make() -> str:
            alive, _ = split_superseded(self.monitor.trace(job.id, name, None, None, max(width, 1), refine=False))
            return sparkline(alive, width, ascii_only, _SPARK_HEIGHTS)

        return self._sparklines.get(job, (name, width, ascii_only), make)

    def refine(self, job: JobSnapshot, name: str, buckets: int, x: XScale) -> None:
        """Have the steps of a zoomed chart read from the log again, if memory holds them too coarsely."""
        trace = self.trace(job, name, buckets, x)
        # On the way down into a long run, re-reading at the first sign of coarseness would cost gigabytes.
        if x.zoomed and trace.coarse and len(trace) < buckets // 6:
            self.monitor.trace(job.id, name, x.start, x.stop, buckets, refine=True)

    def refine_point(self, job: JobSnapshot, name: str, trace: Trace, step: int) -> None:
        """Have the point at a step read again, if it is inside a bucket.

        The monitor keeps one re-read stretch for each series, so this would undo a call of `refine`.
        """
        if hidden := _hidden_steps(trace, step):
            self.refine(job, name, _CLOSER_BUCKETS, hidden)

    def sample(self, job: JobSnapshot, name: str, trace: Trace, step: int) -> Sample | None:
        """The latest point at or before a step. Where the step is inside one of the trace's buckets, look closer."""
        hidden = _hidden_steps(trace, step)
        closer = hidden and sample_at(self.trace(job, name, _CLOSER_BUCKETS, hidden), step)
        return closer or sample_at(trace, step)

    def line_of(self, job: JobSnapshot, name: str, sample: Sample | None) -> tuple[str, int] | None:
        """The log and line of a point, unless that text is gone or has not been counted yet."""
        return self.monitor.locate(job.id, name, sample.segment, sample.line) if sample and sample.line else None

    def acknowledged(self, job: JobSnapshot, incident: Incident) -> bool:
        return _gravity(job, incident) in self._acknowledged

    def toggle_acknowledged(self, job: JobSnapshot, incident: Incident) -> None:
        self._acknowledged ^= {_gravity(job, incident)}

    def unacknowledged(self, job: JobSnapshot) -> list[Incident]:
        """The open incidents that nobody has acknowledged, worst first."""
        incidents = worst_first(job.diagnosis.incidents)
        return [incident for incident in incidents if incident.open and not self.acknowledged(job, incident)]

    def ranked_names(self, job: JobSnapshot) -> list[str]:
        """A job's series, most telling first. Remembered for one job, as there may be thousands of names to sort."""
        if self._ranked[0] is not job or self._ranked[1] != self.pinned:
            first = [*self.pinned, *(alert.metric for alert in job.diagnosis.alerts if alert.open)]
            series = {name: job.series.get(name) for name in (*job.series, *job.provisional)}
            self._ranked = job, list(self.pinned), ranked(job.roles, series, first)
        return self._ranked[2]


def lead_name(job: JobSnapshot) -> str | None:
    """The series that stands for a job: its headline, or failing that its most telling one."""
    return job.roles.headline or next(iter(ranked(job.roles, job.series)), None)


def _gravity(job: JobSnapshot, incident: Incident) -> tuple[object, ...]:
    """What is acknowledged. An incident that becomes graver no longer matches, so it returns to the banner."""
    return job.id, incident.id, incident.severity, incident.rank


def _hidden_steps(trace: Trace, step: int) -> XScale | None:
    """If a step lies inside a bucket, the steps from the last point that the trace holds exactly up to that one."""
    sample = sample_at(trace, step)
    inside = ((trace.first_steps < step) & (step < trace.last_steps)).any()
    return XScale(sample.step, step, zoomed=True) if sample and sample.step < step and inside else None
