"""`spiketail watch`: follow jobs with no screen, printing changes and running hooks."""

from __future__ import annotations

import argparse
import json
import queue
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from ...monitor.engine.monitor import Monitor
from ...monitor.notify.hooks import Hooks
from ...monitor.notify.news import Change, ChangeTracker, has_ended
from ...monitor.notify.notifier import Notifier, load_urls
from ...monitor.settings import Settings
from ...monitor.snapshot import JobSnapshot, Snapshot
from ...monitor.targets import Targets, default_targets
from ..output import complain
from .report import exit_status
from .report_json import alert_json

LINGER = 10.0  # seconds; a launcher may restart a job that has just died
_TICK = 0.5
# SIGXCPU is how some login nodes end a process that has run for long.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU)


def run(args: argparse.Namespace, settings: Settings) -> int:
    notifier = Notifier(load_urls(settings.notify), old_news=True)
    for channel in notifier.channels:
        channel.load()  # a mistake must show now, not at night
    targets = Targets(join=args.join)
    monitor = Monitor(settings, targets=targets)
    for target in args.targets or default_targets():
        targets.add(target)
        monitor.open(target)
    targets.prime()  # a hook for an alert that is already open needs the Slurm id
    hooks = Hooks(args.exec, sys.stderr if args.json else None) if args.exec else None
    watch = Watch(monitor, hooks, as_json=args.json)
    notifier.attach(monitor)

    try:
        with _signals_raised():
            monitor.start()
            while (status := watch.step(_TICK)) is None:
                pass
    except _Signalled as stop:
        status = 128 + stop.args[0]
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    finally:
        monitor.stop()
    for failure in notifier.close(status):
        complain(failure)
    return status


class Watch:
    """Prints on the caller's thread, so that a blocked output does not stop the engine."""

    def __init__(
        self, monitor: Monitor, hooks: Hooks | None, *, as_json: bool, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._targets = monitor.targets
        self._hooks = hooks
        self._as_json = as_json
        self._clock = clock
        self._changes = ChangeTracker(old_news=True, clock=clock)
        self._inbox: queue.Queue[Change] = queue.Queue()
        self._snapshot = Snapshot()
        self._troubles: set[str] = set()
        self._unwritable: str | None = None
        self._lengths: object = None
        self._active_at = clock()
        monitor.subscribe(self._listen)

    def _listen(self, snapshot: Snapshot) -> None:
        for change in self._changes.update(snapshot):
            self._inbox.put(change)
        self._snapshot = snapshot

    def step(self, timeout: float) -> int | None:
        """Deal with what has happened, waiting this long for something to. Returns the exit status once it is over."""
        snapshot = self._snapshot  # taken first, so that all its changes are dealt with below
        with suppress(queue.Empty):
            while True:
                self._tell(self._inbox.get(timeout=timeout))
                timeout = 0
        for failure in self._hooks.poll() if self._hooks else ():
            complain(failure)
        self._complain(snapshot)

        if self._targets.hopeless and snapshot.notices:
            return 2
        lengths = [job.line_counts for job in snapshot.jobs]
        if lengths != self._lengths or self._targets.opening or not (snapshot.jobs and all(map(_over, snapshot.jobs))):
            self._lengths, self._active_at = lengths, self._clock()
        if self._clock() - self._active_at < LINGER or (self._hooks and self._hooks.busy):
            return None
        return 2 if self._targets.problems.keys() - {"slurm"} else exit_status(snapshot.jobs)

    def _tell(self, change: Change) -> None:
        record = change.alert and {"job": change.job.name, "slurm_id": change.job.slurm_id, **alert_json(change.alert)}
        if record and self._hooks and change.news == "critical":
            self._hooks.add(record)
        if not self._as_json:
            self._print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {change}")
        elif record:
            self._print(json.dumps(record))

    def _print(self, line: str) -> None:
        try:
            print(line, flush=True)
            self._unwritable = None
        except BrokenPipeError:
            raise
        except OSError as error:  # a full disk kills jobs too, which is when hooks and notifications matter
            self._unwritable = f"cannot write the output: {error.strerror}"

    def _complain(self, snapshot: Snapshot) -> None:
        troubles = [*snapshot.notices, self._unwritable, *(job.problem for job in snapshot.jobs)]
        troubles += [f"{job.name}: {note}" for job in snapshot.jobs for note in job.notes]
        for trouble in dict.fromkeys(troubles):
            if trouble and trouble not in self._troubles:
                complain(trouble)
        self._troubles = set(filter(None, troubles))


def _over(job: JobSnapshot) -> bool:
    never_read = job.problem is not None and not job.series and not any(job.line_counts.values())
    return job.loading is None and (has_ended(job) or job.exhausted or never_read)


class _Signalled(BaseException):
    pass


@contextmanager
def _signals_raised() -> Iterator[None]:
    def stop(number: int, _frame: object) -> NoReturn:
        raise _Signalled(number)

    # What nohup has set to be ignored stays so.
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
