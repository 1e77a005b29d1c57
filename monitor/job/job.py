"""One run, read and kept up to date. Every command runs this."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from ...detectors.alert import Diagnosis, Explanation
from ...detectors.state.outcome import ENDED, Liveness
from ...parsers import Parser
from ...series import Batch, Facts, Floats, Ints, Store, Trace
from ...series.errors import describe_error
from ...series.roles import classify
from ...series.store import MAX_SERIES
from ...sources.gather.runs import LogSpec
from ...sources.log_reader import LogReader
from ...sources.source import Source
from ..attempts import nodes_to_exclude, with_allocations
from ..goodput import time_spent
from ..logs.activity import Activity
from ..logs.half_lines import held_back
from ..logs.log_file import LogFile
from ..logs.merge import Merge, MergePlan
from ..logs.problems import Cost, Trouble, troubles
from ..logs.raw_text import RawText
from ..settings import Settings
from ..snapshot import JobSnapshot
from ..spec import JobSpec
from ..work import Work
from . import estimates
from .excerpts import Excerpts
from .offer import Offer
from .places import in_files
from .preview import Preview
from .reading import JobReading
from .rereading import Rereading
from .zoom import Zooms


class Job:
    """One thread does its `work` and takes its snapshots. The queries at the end are for any thread."""

    def __init__(
        self,
        spec: JobSpec,
        settings: Settings,
        *,
        job_id: int = 0,
        clock: Callable[[], float] = time.monotonic,
        follow: bool = False,
        patience: float = 1.0,
        historic: bool = True,
        detect: bool = True,
        tap: Callable[[Batch], None] | None = None,
        plans: Sequence[MergePlan] = (),
    ) -> None:
        """`patience` is how long a read of a pipe may wait.

        `tap` is given every batch that is stored. As that cannot be taken back, such a job is read only once, and
        must be given the `plans` by which its logs are merged.
        """
        self.spec = spec
        self.activity = Activity(clock)
        self.excerpts = Excerpts()
        self.changed = True  # since the last snapshot
        self.loading = True
        self.hung = False  # a read has not returned
        self._settings, self._clock = settings, clock
        self._follow, self._detect, self._tap = follow, detect, tap
        self._new_source = partial(Source, clock=clock, follow=follow, patience=patience)
        self._failure: str | None = None
        self._historic: frozenset[str] | None = None if historic else frozenset()
        self._preview, self._zooms, self._offer = Preview(), Zooms(), Offer(clock)
        self._rereading = Rereading(clock)
        self._snapshot = JobSnapshot(job_id, spec.name, spec.paths)
        self.reading = self._new_reading(plans)

    def _new_reading(self, plans: Sequence[MergePlan]) -> JobReading:
        reading = JobReading(self._new_log, self._settings, plans, detect=self._detect, tap=self._stored)
        reading.log_set.aim([*self.spec.chain, self.spec.logs])
        return reading

    def _new_log(self, spec: LogSpec, merge: Merge) -> LogFile:
        reader = LogReader(spec, self._new_source, self._clock)
        new_parser = partial(Parser, self._settings.formats, path=spec.path, report_steps=merge.report_steps)
        return LogFile(reader, new_parser, follow=self._follow)

    @property
    def logs(self) -> list[LogFile]:
        return self.reading.log_set.logs

    def update(self, spec: JobSpec) -> None:
        self.spec, self.changed = spec, True

    def close(self) -> None:
        self.reading.close()

    def fail(self, error: Exception) -> None:
        self._failure = describe_error(error, "following it")
        self._end_loading()

    # Work

    @property
    def has_work(self) -> bool:
        """Whether `work` should not wait for the next poll."""
        waiting = any(log.reader.source.waits and not log.problem for log in self.logs)
        return waiting or bool(self._zooms.wanted or self.excerpts.unread)

    def work(self) -> Work:
        """Read what is new, and whatever else has been asked for."""
        spec = self.spec  # it may be updated while this waits for a read
        self.reading.log_set.aim([*spec.chain, spec.logs])
        if self.loading and self._follow:
            yield from self._preview.read(self.reading.log_set, partial(Parser, self._settings.formats))
            self.changed = True
        if self.excerpts.unread or self._zooms.wanted:
            yield from self.excerpts.read()
            yield from self._zooms.read(self.reading)
            self.changed = True
        yield from self._read(self.reading, is_history=self.loading)
        if self.loading:
            self._rereading.note(self.reading)
        while not self._tap and (plans := self._rereading.due(self.reading, spec, at_once=self.loading)) is not None:
            yield from self._read_again(plans)
        if self._detect and not any(log.counts for log in self.logs):
            self.changed |= yield from self._offer.look(spec)
        if self.loading:
            self._end_loading()

    def _read(self, reading: JobReading, *, is_history: bool) -> Work:
        yield from reading.log_set.read(self.activity, is_history, self._progressed)
        while not self._follow and not all(log.is_over for log in reading.log_set.logs):  # a pipe's writer pauses
            yield from reading.log_set.read(self.activity, is_history, self._progressed)
        if not self._follow:
            reading.log_set.finish()

    def _read_again(self, plans: Sequence[MergePlan]) -> Work:
        """The old reading is shown until the new one has caught up."""
        reading = self._new_reading(plans)
        self.reading.close()
        yield from self._read(reading, is_history=True)
        self.reading, self.changed = reading, True
        self._zooms.forget()
        self._rereading.note(reading)

    def _end_loading(self) -> None:
        self.loading, self.changed = False, True
        self._preview.discard()

    def _stored(self, batch: Batch) -> None:
        self.activity.follow(batch)
        if self._tap:
            self._tap(batch)

    def _progressed(self, log: LogFile) -> None:
        self.changed = True
        is_shown = log in self.logs
        if self._follow and is_shown and not log.parts.text.on_disk:  # these lines will not be there to copy later
            self._diagnose(self.reading.facts(()), tentative=False)

    # Snapshots

    @property
    def is_over(self) -> bool:
        """Whether time alone can change nothing but its silence. A scheduler may yet find a crashed job stuck."""
        diagnosis = self._snapshot.diagnosis
        return diagnosis.state in ENDED and diagnosis.settled and self._snapshot.scheduler is None

    def snapshot(self) -> JobSnapshot:
        """The same object as before, unless something has changed, be it only through the passing of time."""
        if self.reading.log_set.is_relaunching and not self.hung:
            return self._snapshot  # or the old launch's errors, still in .err, would be laid to the new one
        try:
            snapshot = self._reviewed(self._contents() if self.changed else self._snapshot)
        except Exception as error:
            self.fail(error)
            snapshot = replace(self._snapshot, problem=self._failure, loading=None)
        self.changed = False
        if snapshot != self._snapshot:
            self._snapshot = snapshot
        return self._snapshot

    def _contents(self) -> JobSnapshot:
        """What changes only when something is read."""
        reading, spec = self.reading, self.spec
        provisional = () if self.loading else reading.peek()
        store, facts = self._preview.shown or (reading.store, reading.facts(provisional))
        series = store.summaries(() if self.loading else reading.provisional)
        latest = {name: points for batch in provisional for name, points in batch.series.items()}
        roles = classify([*series, *latest], self._settings.metrics)
        texts = [log.parts.text for log in reading.log_set.current.logs if log.holds_text and len(log.parts.text)]
        return JobSnapshot(
            id=self._snapshot.id,
            name=spec.name if spec.slurm_id or spec.chain else reading.run_name() or spec.name,
            paths=spec.all_paths,
            facts=facts,
            series=series,
            provisional={name: (int(points.steps[-1]), float(points.values[-1])) for name, points in latest.items()},
            settings=reading.run_settings(),
            roles=roles,
            timing=estimates.timing(series),
            step_time=estimates.step_time(store),
            loading=self._preview.share(self.logs) if self.loading else None,
            scheduler=spec.scheduler,
            reason=spec.reason,
            expected_start=spec.expected_start,
            line_counts={path: len(text) for path, text in self.transcripts().items()},
            tail=texts[0].tail() if texts and "loss" not in series else (),
            exhausted=reading.log_set.exhausted,
            slurm_id=spec.slurm_id,
        )

    def _reviewed(self, snapshot: JobSnapshot) -> JobSnapshot:
        """What may change with time alone."""
        silent_minutes = int(self.activity.silence // 60)
        if snapshot is self._snapshot and self.is_over:
            return replace(snapshot, silent_minutes=silent_minutes)
        half_written: frozenset[str] = frozenset()
        if self.loading:
            diagnosis = Diagnosis("idle")  # halfway through history, a failure or an open alert may be long over
        else:
            diagnosis, half_written = held_back(self._diagnose(snapshot.facts), self._liveness(), self.logs)
        if self._historic is None and not self.loading:
            self._historic = frozenset(alert.id for alert in diagnosis.alerts)
        ended = diagnosis.state in ENDED
        found = [] if self.loading else list(troubles(self.spec, self.logs, diagnosis.state))
        if self.reading.store.overflowed and not self._tap:
            found.append(Trouble("", f"only the first {MAX_SERIES:,} series are shown; export has them all", Cost.DATA))
        hung = self.hung and "the file system does not answer, so what is shown is stale"
        problems = [str(trouble) for trouble in found if trouble.cost is Cost.SIGHT]
        problems += [f"{self.spec.name}: {text}" for text in (hung, self._failure, self.reading.failure) if text]
        notes = [str(trouble) for trouble in found if trouble.cost is not Cost.SIGHT]
        if self._offer.text and not snapshot.series:
            notes.append(self._offer.text)
        allocations = self.spec.allocations
        attempts = with_allocations(diagnosis.attempts, allocations)
        step_time = snapshot.step_time if snapshot.facts.axis in ("step", "batch") else None
        return replace(
            snapshot,
            diagnosis=replace(diagnosis, attempts=attempts),
            time=time_spent(attempts, allocations, self.reading.clock(snapshot.roles.headline), step_time),
            exclude=nodes_to_exclude(attempts, allocations),
            eta=None if ended else estimates.eta(snapshot.facts, snapshot.step_time),
            silent_minutes=silent_minutes,
            historic=self._historic or frozenset(),
            problem="; ".join(problems) or None,
            notes=tuple(notes),
            left_out=tuple(str(trouble) for trouble in found if trouble.cost is Cost.DATA),
            half_written=half_written,
            revision=self._zooms.revision + self.excerpts.revision,
        )

    def _diagnose(self, facts: Facts, *, tentative: bool = True) -> Diagnosis:
        diagnosis = in_files(self.reading.diagnose(self._liveness(), facts, tentative=tentative), self.logs)
        if self._follow:
            self.excerpts.note(diagnosis.alerts, self.transcripts())
        return diagnosis

    def _liveness(self) -> Liveness:
        logs, exhausted = self.logs, self.reading.log_set.exhausted
        return Liveness(
            exists=any(log.exists for log in logs),
            silence=self.activity.silence,
            seen_growing=self.activity.seen_growing and not exhausted,
            longest_gap=self.activity.longest_gap,
            scheduler=self.spec.scheduler,
            time_left=self.spec.time_left,
            reason=self.spec.reason,
            failed_node=self.spec.allocations[-1].failed_node if self.spec.allocations else None,
            ages=self.activity.ages,
            metric_files=frozenset(log.key for log in logs if not log.holds_text),
            closed=exhausted and all(log.reader.source.is_pipe for log in logs),
            now=self._clock(),
            following=self._follow,
            line_counts={log.key: len(log.parts) for log in logs if log.exists and log.holds_text},
            last_time=lambda path: next((log.last_time for log in logs if log.key == path and log.holds_text), None),
        )

    # Queries

    def trace(self, name: str, start: int | None, stop: int | None, buckets: int, *, refine: bool = False) -> Trace:
        """From memory. With `refine`, if that is coarse and the log can be read again, doing so becomes work."""
        reading = self.reading
        store: Store = self._preview.shown[0] if self._preview.shown else reading.store
        trace = store.trace(name, start, stop, buckets, () if self.loading else reading.provisional)
        if refine and trace.coarse and not self.loading:
            self._zooms.ask(reading, name, start, stop)
        return trace

    def explain(self, alert_id: str) -> Explanation:
        return self.reading.explain(alert_id, self._snapshot.facts)

    def clock(self) -> tuple[Ints, Floats] | None:
        """Steps in the order of the run, and the seconds from its first point to each. None with no timestamps."""
        return self.reading.clock(self._snapshot.roles.headline)

    def transcripts(self) -> dict[str, RawText]:
        """The files that can be shown as text, by path."""
        logs = (log for log in self.logs if log.exists and log.wanted and log.is_text and log.spec.holds != "settings")
        return {path: text for log in logs for path, text in log.parts.texts().items()}

    def locate(self, name: str, segment: int, line: int) -> tuple[str, int] | None:
        """The file that holds a line of a series' trace, and its number there. None if that text is gone."""
        for log in self.reading.logs_of(name):
            if log.first_segment <= segment <= log.last_segment:
                part, own_line = log.parts.locate(line)
                return (part.text.path, own_line) if part.exists else None
        return None
