"""One job: its logs feed its store and its detectors. Every command runs this."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ... import detectors
from ...detectors.alert import Diagnosis, Explanation
from ...detectors.state.outcome import ENDED, Liveness
from ...parsers import Parser
from ...series import Batch, Facts, Setting, Store, Trace
from ...series.errors import describe_error
from ...series.roles import classify
from ...series.store import MAX_DETAILS, MAX_SERIES, bounds
from ...sources.source import MissingLog, Source
from ..settings import Settings
from ..snapshot import JobSnapshot
from ..targets import JobSpec
from ..work import Work
from . import estimates
from .activity import Activity
from .excerpts import Excerpts
from .log_file import LogFile
from .log_set import LogSet
from .preview import preview, read_ends
from .raw_text import RawText
from .zoom import zoom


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
    ) -> None:
        """`patience` is how long a read of a pipe may wait. `tap` is given every batch that is stored."""
        # Once glibc has freed a block this large it stops returning the parser's temporaries to the system
        # after every chunk, which would cost a third of the time in page faults.
        np.empty(16 << 20, np.uint8)
        self.store = Store()
        self.excerpts = Excerpts()
        self.changed = True  # since the last snapshot
        self.loading = True
        self.hung = False  # a read has not returned
        self._failure: str | None = None
        self._follow, self._detect, self._tap = follow, detect, tap
        self._new_parser = partial(Parser, settings.formats)
        self._new_source = partial(Source, clock=clock, follow=follow, patience=patience)
        self._settings, self._clock = settings, clock
        self._detecting = threading.Lock()
        self._detector_failure: str | None = None
        self._historic: frozenset[str] | None = None if historic else frozenset()
        self._preview: tuple[Store, Facts] | None = None
        self._sizes: dict[LogFile, int] = {}
        self._zooms: dict[str, tuple[int, int]] = {}  # asked for, by series
        self._zoomed: dict[str, tuple[int, int]] = {}
        self._zoom_count = 0
        self._run_settings: dict[str, Setting] = {}
        self._provisional: Sequence[Batch] = ()
        self._snapshot = JobSnapshot(job_id, spec.name, spec.paths)
        self.feed = LogSet(self._new_log, self._store, Activity(clock))
        self.update(spec)

    @cached_property
    def _detectors(self) -> detectors.Detectors:
        # Not before they are needed: importing them would delay the preview by a tenth of the start-up.
        return detectors.Detectors(self._settings.alerts, self._settings.metrics)

    def _new_log(self, path: str) -> LogFile:
        return LogFile(self._new_source(path), self._new_parser, self.store, follow=self._follow)

    def update(self, spec: JobSpec) -> None:
        self.spec, self.changed = spec, True
        self.feed.aim([*spec.chain, spec.paths])

    def close(self) -> None:
        for log in self.feed.logs:
            log.source.close()

    def fail(self, error: Exception) -> None:
        self._failure = describe_error(error, "following it")
        self.loading, self._preview, self.changed = False, None, True

    # Work

    @property
    def has_work(self) -> bool:
        """Whether `work` should not wait for the next poll."""
        waiting = any(log.source.waits and not log.problem for log in self.feed.logs)
        return waiting or bool(self._zooms or self.excerpts.unread)

    def work(self) -> Work:
        if self.loading and self._follow:
            yield from self._peek()
        if self.excerpts.unread or self._zooms:
            yield from self.excerpts.read()
            yield from self._zoom()
            self.changed = True
        yield from self.feed.read(self.loading, self._progressed)
        if self.loading:
            self.loading, self._preview, self.changed = False, None, True

    def _store(self, batch: Batch) -> None:
        if self._provisional and batch.series:  # or a trace would show the points that settle here twice
            self._provisional = [other for other in self._provisional if other.path != batch.path]
        self.store.add(batch)
        self._run_settings.update(batch.settings)
        if self._tap:
            self._tap(batch)
        if self._detect and not batch.cut_off and not self._detector_failure:
            with self._detection():
                self._detectors.feed(batch)

    @contextmanager
    def _detection(self) -> Iterator[None]:
        try:
            with self._detecting:
                yield
        except Exception as error:
            self._detector_failure = f"alerts are off: {describe_error(error, 'checking it')}"

    def _progressed(self, log: LogFile) -> None:
        self.changed = True
        if self._follow and not log.transcript.on_disk:  # these lines will not be there to copy later
            self._diagnose(self._facts(()), ())

    def _peek(self) -> Work:
        store, facts = Store(), []
        for log in reversed(self.feed.logs):
            self._sizes[log], head, tail = yield partial(read_ends, log.path)
            if tail and log in self.feed.links[-1].logs and not store.summaries().get("loss"):
                for batch in preview(self._new_parser(), head, tail):
                    store.add(batch)
                    facts.insert(0, batch.facts)
        if store.summaries():
            self._preview, self.changed = (store, facts[0]), True

    def _zoom(self) -> Work:
        while self._zooms:
            steps = list(self._zooms.values())[-1]
            # One read serves a chart and the related ones below it; older wishes are dropped.
            asked, self._zooms = dict(self._zooms), {}
            names = [name for name in asked if asked[name] == steps][-MAX_DETAILS:]
            self._zoomed = dict([*self._zoomed.items(), *((name, steps) for name in names)][-MAX_DETAILS:])
            yield from zoom(self.store, {name: self._holders(name) for name in names}, *steps)
            self._zoom_count += 1

    def _holders(self, name: str) -> list[LogFile]:
        logs = (link.owners.get(name) for link in self.feed.links)
        return [log for log in logs if log and log.wanted and log.transcript.on_disk]

    # Snapshots

    def snapshot(self) -> JobSnapshot:
        """The same object as before, unless something has changed, be it only through the passing of time."""
        try:
            snapshot = self._reviewed(self._contents() if self.changed else self._snapshot)
        except Exception as error:
            self.fail(error)
            snapshot = replace(self._snapshot, problem=self._problem(), loading=None)
        self.changed = False
        if snapshot != self._snapshot:
            self._snapshot = snapshot
        return self._snapshot

    def _reviewed(self, snapshot: JobSnapshot) -> JobSnapshot:
        # Halfway through history, a failure or an open alert may be long over.
        diagnosis = Diagnosis("idle") if self.loading else self._diagnose(snapshot.facts, self._provisional)
        if self._historic is None and not self.loading:
            self._historic = frozenset(alert.id for alert in diagnosis.alerts)
        return replace(
            snapshot,
            diagnosis=diagnosis,
            eta=None if diagnosis.state in ENDED else estimates.eta(snapshot.facts, snapshot.step_time),
            silent_minutes=int(self.feed.activity.silence // 60),
            historic=self._historic or frozenset(),
            problem=self._problem(),
            revision=self._zoom_count + self.excerpts.revision,
        )

    def _contents(self) -> JobSnapshot:
        provisional = () if self.loading else self.feed.provisional()
        self._provisional = [batch for batch in provisional if not batch.cut_off]
        store, facts = self._preview or (self.store, self._facts(provisional))
        series, link = store.summaries(), self.feed.current
        notes = [f"only the first {MAX_SERIES:,} series are shown; export has them all"] * self.store.overflowed
        ended = (log for log in link.logs if log.finished and not log.problem)
        notes += [f"{log.path}: the archive is cut short" for log in ended if log.source.cut_short]
        texts = [log.transcript for log in link.logs if log.source.text and len(log.transcript)]
        return JobSnapshot(
            id=self._snapshot.id,
            name=self.spec.name,
            paths=tuple(path for paths in (*self.spec.chain, self.spec.paths) for path in paths),
            facts=facts,
            series=series,
            provisional={
                name: (int(points.steps[-1]), float(points.values[-1]))
                for batch in provisional
                for name, points in batch.series.items()
            },
            roles=classify(
                [*series, *(name for batch in provisional for name in batch.series)], self._settings.metrics
            ),
            timing=estimates.timing(series),
            step_time=estimates.step_time(store),
            loading=self._share() if self.loading else None,
            scheduler=self.spec.scheduler,
            notes=(*facts.notes, *notes),
            line_counts={path: len(transcript) for path, transcript in self.transcripts().items()},
            settings=dict(self._run_settings),
            tail=texts[0].tail() if texts and "loss" not in series else (),
            exhausted=self.feed.exhausted,
            slurm_id=self.spec.slurm_id,
        )

    def _facts(self, provisional: Sequence[Batch]) -> Facts:
        newer = {batch.path: batch.facts for batch in provisional}
        # A link that has only just begun goes on from where the one before it stood.
        links = [link for link in self.feed.links if link.owners] or [self.feed.current]
        logs = sorted(links[-1].logs, key=lambda log: links[-1].owners.get("loss") is not log)
        facts = [newer.get(log.path, log.rewrites.facts) for log in logs]
        return estimates.combined(sorted(facts, key=lambda facts: facts.format is None))

    def _diagnose(self, facts: Facts, provisional: Sequence[Batch]) -> Diagnosis:
        activity = self.feed.activity
        liveness = Liveness(
            exists=any(log.exists for log in self.feed.logs),
            silence=activity.silence,
            seen_growing=activity.seen_growing and not self.feed.exhausted,
            longest_gap=activity.longest_gap,
            scheduler=self.spec.scheduler,
            time_left=self.spec.time_left,
            ages=activity.ages,
            now=self._clock(),
            following=self._follow,
            line_counts={path: len(text) for path, text in self.transcripts().items()},
            metric_files=frozenset(
                log.path for log in self.feed.logs if log.path.endswith((".csv", "_state.json")) or not log.source.text
            ),
            closed=self.feed.exhausted and all(log.source.is_pipe for log in self.feed.logs),
        )
        diagnosis = replace(self._snapshot.diagnosis, state="idle")
        with self._detection():
            diagnosis = self._detectors.diagnose(liveness, facts, provisional)
        if diagnosis.state == "running" and self.feed.exhausted and all(log.source.is_pipe for log in self.feed.logs):
            diagnosis = replace(diagnosis, state="idle")  # a pipe has no age, and this one's writer is gone
        if self._follow:
            self.excerpts.note(diagnosis.alerts, self.transcripts())
        return diagnosis

    def _share(self) -> float:
        return sum(size * log.share for log, size in self._sizes.items()) / max(1, sum(self._sizes.values()))

    def _problem(self) -> str | None:
        problems = [
            f"{log.path}: {text}"
            for log, text in self.feed.problems()
            # Slurm's state says why a job has no log.
            if log.exists or not (self.spec.scheduler and isinstance(log.problem, MissingLog))
        ]
        hung = self.hung and "the file system does not answer, so what is shown is stale"
        problems += [f"{self.spec.name}: {text}" for text in (hung, self._failure, self._detector_failure) if text]
        return "; ".join(problems) or None

    # Queries

    def trace(self, name: str, start: int | None, stop: int | None, buckets: int, *, refine: bool = False) -> Trace:
        """From memory. With `refine`, if that is coarse and the log can be read again, doing so becomes work."""
        trace = (self._preview or (self.store,))[0].trace(name, start, stop, buckets, self._provisional)
        if refine and trace.coarse and not self.loading:
            steps = bounds(start, stop)
            if self._zoomed.get(name) != steps and self._holders(name):
                self._zooms[name] = steps
        return trace

    def explain(self, alert_id: str) -> Explanation:
        snapshot = self._snapshot
        alert = next((alert for alert in snapshot.diagnosis.alerts if alert.id == alert_id), None)
        if alert is None:
            return Explanation("This alert has been withdrawn.")
        try:
            with self._detecting:
                return self._detectors.explain(alert, self.store, snapshot.facts)
        except Exception as error:
            return Explanation(alert.message, advice=(describe_error(error, "explaining it"),))

    def transcripts(self) -> dict[str, RawText]:
        return {log.path: log.transcript for log in self.feed.logs if log.exists and log.wanted and log.source.text}

    def path_of(self, name: str, segment: int) -> str | None:
        """The log that still holds the lines of a series in a segment."""
        logs = (link.owners.get(name) for link in self.feed.links)
        return next((log.path for log in logs if log and segment in log.rewrites.segments), None)
