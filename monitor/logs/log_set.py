"""The logs of one run, read in order into one stream of batches."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from msgspec import Struct, field

from ...series import Batch, InputError
from ...sources.gather.runs import LogSpec
from ...sources.log_reader import FileChange, Piece
from ..logs.activity import Activity
from ..logs.log_file import LogFile
from ..work import Work
from .merge import Merge, MergePlan, preferred_first

Chain = Sequence[Sequence[LogSpec]]  # the logs of each submission, oldest first


class Submission(Struct, eq=False):
    """The logs that one job of a chain wrote side by side. Most runs are a single submission."""

    merge: Merge
    logs: list[LogFile] = field(default_factory=list)
    begun: bool = False


class LogSet:
    """When a submission begins, those before it are finished and a new segment opens."""

    def __init__(
        self,
        new_log: Callable[[LogSpec, Merge], LogFile],
        deliver: Callable[[Submission, LogFile, Batch], None],
        plans: Sequence[MergePlan],
    ) -> None:
        """`plans` are those of each submission, as far as an earlier reading has shown them."""
        self._new_log = new_log
        self._deliver = deliver
        self._plans = plans
        self._chain: Chain = ()
        self.submissions: list[Submission] = []
        self.regrouped = False  # its logs are no longer the run's, in a way that only reading it again can follow
        self.is_relaunching = False  # one log has been begun afresh, and the others have yet to be looked at
        self._add_submission()

    @property
    def logs(self) -> list[LogFile]:
        return [log for submission in self.submissions for log in submission.logs]

    @property
    def current(self) -> Submission:
        return next((each for each in reversed(self.submissions) if each.begun), self.submissions[-1])

    @property
    def exhausted(self) -> bool:
        logs = self.logs
        return bool(logs) and all(log.finished for log in logs)

    @property
    def closed_bytes(self) -> int:
        """How much has been read of the files that should grow no more."""
        earlier = (log for submission in self.submissions[:-1] for log in submission.logs)
        return sum(log.reader.closed_bytes for log in self.logs) + sum(log.reader.source.file.offset for log in earlier)

    def aim(self, chain: Chain) -> None:
        """Follow these logs from now on."""
        if chain == self._chain:
            return
        self._chain = chain
        self.regrouped |= len(chain) < len(self.submissions)  # a job has turned out not to continue the others
        known = {log.spec.key: submission for submission in self.submissions for log in submission.logs}
        matched = [next((known[spec.key] for spec in specs if spec.key in known), None) for specs in chain]
        taken = set(matched)
        for number, (specs, submission) in enumerate(zip(chain, matched, strict=True)):
            if submission is None and any(matched[number:]):
                self.regrouped = True  # it was found too late to take its place in the history
                continue
            last = self.submissions[-1]
            # Files that are new go to the last submission only if it is free: it has none, or all of them have moved.
            if submission is None and (last in taken or (number and last.logs)):
                last = self._add_submission()
            taken.add(submission or last)
            self._aim_submission(submission or last, specs)

    def _add_submission(self) -> Submission:
        number = len(self.submissions)
        self.submissions.append(Submission(Merge(self._plans[number] if number < len(self._plans) else MergePlan())))
        return self.submissions[-1]

    def _aim_submission(self, submission: Submission, specs: Sequence[LogSpec]) -> None:
        logs = {log.spec.key: log for log in submission.logs}
        places = {spec.key: number for number, spec in enumerate(specs)}
        added = [spec for spec in specs if spec.key not in logs]
        dropped = [log for key, log in logs.items() if key not in places]
        pairs = [(logs[spec.key], spec) for spec in specs if spec.key in logs]
        for log, spec in zip_longest(dropped, added):
            if log and spec and log.spec.holds == spec.holds:  # it has moved, as when its folder is renamed
                pairs.append((log, spec))
                continue
            if log:
                log.wanted = False
            if spec:
                submission.logs.append(self._new_log(spec, submission.merge))
        for log, spec in pairs:
            self.regrouped |= spec.label != log.spec.label
            log.reader.aim(spec)
            log.wanted = True
        submission.logs.sort(key=lambda log: places.get(log.spec.key, len(places)))
        submission.merge.keep_to({log.key for log in submission.logs})

    def read(self, activity: Activity, is_history: bool, changed: Callable[[LogFile], None]) -> Work:
        """Read each log to its present end."""
        try:
            for submission in list(self.submissions):
                for log in preferred_first(submission.logs):
                    while log.wanted and not (log.finished or log.outdated):
                        more = yield from self._read_piece(submission, log, activity, is_history)
                        if log.changed:
                            log.changed = False
                            changed(log)
                        if not more:
                            break
        finally:
            self.is_relaunching = False

    def _read_piece(
        self, submission: Submission, log: LogFile, activity: Activity, is_history: bool
    ) -> Generator[Callable[[], Any], Any, bool]:
        """Work that returns whether the log has more to give now."""
        try:
            piece: Piece = yield partial(log.reader.read, log.read_size, relaunched=self.is_relaunching)
        except InputError as error:
            self._admit(submission, log, log.fail(error))
            return False
        activity.hear(log.key, piece, fresh=log.exists and not is_history)
        self.is_relaunching |= piece.change in (FileChange.NEW_LAUNCH, FileChange.EMPTIED)
        if piece.chunk.data and not submission.begun:
            self._begin(submission)
        self._admit(submission, log, log.feed(piece))
        if piece.chunk.ended:
            self._finish(submission, log)
        is_refused = bool(piece.chunk.data and log.failure) and log.reader.is_at_last_part
        return piece.chunk.more and not is_refused

    def finish(self) -> None:
        for submission in self.submissions:
            for log in submission.logs:
                self._finish(submission, log)

    def _begin(self, submission: Submission) -> None:
        earlier, previous = self.submissions[: self.submissions.index(submission)], self.current
        for other in earlier:
            for log in other.logs:
                self._finish(other, log)
                if other is previous:  # however that log ended, it is no longer how the run stands
                    self._admit(other, log, [log.launch("the next job of the chain began")])
        submission.begun = True
        if any(other.begun for other in earlier):
            segment = 1 + max(log.last_segment for other in earlier for log in other.logs)
            for log in submission.logs:
                log.open_segment(segment)

    def _finish(self, submission: Submission, log: LogFile) -> None:
        if not log.finished:
            self._admit(submission, log, log.finish())
            log.reader.close()

    def _admit(self, submission: Submission, log: LogFile, batches: list[Batch]) -> None:
        for batch in batches:
            self._deliver(submission, log, batch)
