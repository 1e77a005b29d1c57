"""One reading of a run: its logs feed a store and detectors."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import islice

import numpy as np
from msgspec.structs import replace

from ... import detectors
from ...detectors.alert import Alert, Diagnosis, Explanation
from ...detectors.state.outcome import Liveness
from ...series import Batch, Facts, Floats, Ints, Setting, Store
from ...series.errors import describe_error
from ...series.roles import classify
from ...series.timestamps import Timeline
from ...sources.gather.runs import LogSpec
from ..logs.log_file import LogFile
from ..logs.log_set import LogSet, Submission
from ..logs.merge import Merge, MergePlan, best_plan
from ..settings import Settings
from . import estimates
from .copies import Copies


@cache
def _keep_temporaries_on_the_heap() -> None:
    """glibc returns the parser's arrays to the system after every chunk, which costs a third of the time in page
    faults, until it has once freed a larger block: its threshold for doing so then rises to that size."""
    np.empty(16 << 20, np.uint8)


class JobReading:
    """Nothing in it can be taken back. If it turns out to have taken a series from the wrong log, it is replaced."""

    def __init__(
        self,
        new_log: Callable[[LogSpec, Merge], LogFile],
        settings: Settings,
        plans: Sequence[MergePlan],
        *,
        detect: bool,
        tap: Callable[[Batch], None],
    ) -> None:
        _keep_temporaries_on_the_heap()
        self.store = Store()
        self.log_set = LogSet(new_log, self._take, plans)
        self._timelines: dict[str, Timeline] = {}  # by log
        self.provisional: Sequence[Batch] = ()  # as of the last `peek`, less what has been stored since
        self.failure: str | None = None  # of the detectors
        self._settings, self._detect, self._tap = settings, detect, tap
        self._copies = Copies(self._new_detectors)
        self._provisional_copies: dict[LogFile, list[Batch]] = {}
        self._diagnosis = Diagnosis("idle")
        self._better_plans: list[MergePlan] | None = None
        self._planned_for: list[int] = []  # the bytes of each log
        self._detecting, self._timing = threading.Lock(), threading.Lock()

    def _new_detectors(self) -> detectors.Detectors:
        return detectors.Detectors(self._settings.alerts, self._settings.metrics)

    @cached_property
    def _detectors(self) -> detectors.Detectors:
        # Not before they are needed: importing them would delay the preview by a tenth of the start-up.
        return self._new_detectors()

    def close(self) -> None:
        for log in self.log_set.logs:
            log.reader.close()

    def _take(self, submission: Submission, log: LogFile, batch: Batch) -> None:
        own, copies = submission.merge.split(log, batch, final=True)
        if self.provisional and own.series:  # or a trace would show the points that settle here twice
            self.provisional = [other for other in self.provisional if other.path != own.path]
        self.store.add(own)
        if own.times:
            with self._timing:
                self._timelines.setdefault(log.key, Timeline()).add(own.times)
        self._tap(own)
        if self._detect and not own.cut_off and not self.failure:
            with self._detection():
                self._detectors.feed(own)
                self._copies.feed(log, Batch(copies, segment=own.segment, facts=own.facts, path=own.path))

    @contextmanager
    def _detection(self) -> Iterator[None]:
        try:
            with self._detecting:
                yield
        except Exception as error:
            self.failure = f"alerts are off: {describe_error(error, 'checking it')}"

    def peek(self) -> list[Batch]:
        """What the logs would add if they ended here. Half a number is returned, but raises no alert."""
        submission, batches = self.log_set.current, []
        self._provisional_copies = {}
        for log in submission.logs:
            for batch in log.provisional():
                own, copies = submission.merge.split(log, batch, final=False)
                batches.append(own)
                if copies and not batch.cut_off:
                    self._provisional_copies.setdefault(log, []).append(replace(own, series=copies, events=()))
        self.provisional = [batch for batch in batches if not batch.cut_off]
        return batches

    def diagnose(self, liveness: Liveness, facts: Facts, *, tentative: bool = True) -> Diagnosis:
        """With `tentative`, what `peek` found counts too. Paths and lines are those of the logs, not of their parts."""
        provisional, copies = (self.provisional, self._provisional_copies) if tentative else ((), {})
        diagnosis = replace(self._diagnosis, state="idle")
        with self._detection():
            others = self._copies.alerts(lambda: self.store.summaries(provisional), facts.axis, copies)
            others += self._behind_baseline(facts)
            diagnosis = self._diagnosis = self._detectors.diagnose(liveness, facts, provisional, others)
        return diagnosis

    def _behind_baseline(self, facts: Facts) -> list[Alert]:
        baseline = self._settings.baseline
        if baseline is None or not self.log_set.logs:
            return []
        roles = classify(list(self.store.summaries()), self._settings.metrics)
        return list(baseline.alerts(self.store, roles, facts.axis, self.leading_logs()[0].key))

    def explain(self, alert_id: str, facts: Facts) -> Explanation:
        alert = next((alert for alert in self._diagnosis.alerts if alert.id == alert_id), None)
        if alert is None:
            return Explanation("This alert has been withdrawn.")
        try:
            with self._detecting:
                return self._detectors.explain(alert, self.store, facts)
        except Exception as error:
            return Explanation(alert.message, advice=(describe_error(error, "explaining it"),))

    # What the logs add up to

    @property
    def plans(self) -> list[MergePlan]:
        return [submission.merge.plan for submission in self.log_set.submissions]

    def better_plans(self) -> list[MergePlan] | None:
        """How each submission's logs should be merged, if that is not how they have been."""
        if self._planned_for != (sizes := [log.reader.source.delivered for log in self.log_set.logs]):
            self._planned_for, self._better_plans = sizes, self._plan()
        return self._better_plans

    def _plan(self) -> list[MergePlan] | None:
        best = [best_plan(submission.logs, submission.merge.plan) for submission in self.log_set.submissions]
        changed: set[str] = set()
        for old, new in zip(self.plans, best, strict=True):
            changed.update(name for name, origin in new.origins.items() if old.origins.get(name, origin) != origin)
            if old.report_steps != new.report_steps:
                changed.add("loss")
        # Reading again would lose the launches that were overwritten, which a minor series is not worth.
        if any(log.overwritten for log in self.log_set.logs):
            changed &= {"loss", self._diagnosis.headline}
        return best if changed else None

    def logs_of(self, name: str) -> list[LogFile]:
        """The log that gives a series, in each submission that has it."""
        keys = [(each, each.merge.log_of(name)) for each in self.log_set.submissions]
        return [log for each, key in keys for log in each.logs if log.key == key or log.spec.metric == name]

    def leading_logs(self) -> list[LogFile]:
        """The logs of the latest submission that has points, from the one that says most about its steps."""
        # A submission that has only just begun goes on from where the one before it stood.
        with_points = [each for each in self.log_set.submissions if each.merge.origins]
        submission = with_points[-1] if with_points else self.log_set.current
        lead = submission.merge.log_of("loss")
        return sorted(submission.logs, key=lambda log: (log.key != lead, -max(log.counts.values(), default=0)))

    def facts(self, provisional: Sequence[Batch]) -> Facts:
        newer = {batch.path: batch for batch in provisional}
        positions = []
        for log in self.leading_logs():
            batch = newer.get(log.key) or Batch(segment=log.last_segment, facts=log.facts)
            # One rank that is a step ahead does not move the run, and neither does a subfolder with its own axis.
            may_lead = not (log.spec.is_one_rank or log.spec.label or log.spec.metric)
            positions.append(estimates.LogPosition(batch.facts, batch.segment, may_lead))
        return estimates.combined(positions)

    def clock(self, headline: str | None) -> tuple[Ints, Floats] | None:
        """By the timestamps of the headline's log or, if it has none, of another that counts the same steps."""
        timelines = []
        with self._timing:
            for submission in self.log_set.submissions:
                logs = sorted(submission.logs, key=lambda log: log.key != submission.merge.log_of(headline or "loss"))
                timed = (log for log in logs if log.key in self._timelines and log.facts.axis == logs[0].facts.axis)
                timelines += [self._timelines[log.key] for log in islice(timed, 1)]
            return estimates.one_clock(timelines) if timelines else None

    def run_settings(self) -> dict[str, Setting]:
        """What a run printed or logged counts before a file that lies beside it, which may have been edited since."""
        settings: dict[str, Setting] = {}
        for submission in self.log_set.submissions:
            for log in reversed(submission.logs):  # settings files are listed last
                settings.update(log.settings)
                for batch in log.provisional():
                    settings.update(batch.settings)
        return settings

    def run_name(self) -> str | None:
        logs = self.log_set.current.logs
        names = [log.run_name for log in logs] + [batch.run_name for log in logs for batch in log.provisional()]
        return next(filter(None, names), None)
