"""`spiketail watch`: follow jobs with no screen, printing changes and running hooks."""

from __future__ import annotations

import argparse
import json
import os
import queue
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from ...detectors.alert import Alert
from ...monitor.engine.monitor import Monitor
from ...monitor.notify.change import Change
from ...monitor.notify.hooks import Hooks
from ...monitor.notify.news import ChangeTracker, has_ended
from ...monitor.notify.notifier import Notifier, load_urls
from ...monitor.settings import Settings
from ...monitor.snapshot import JobSnapshot, Snapshot
from ..output import complain
from ..targets import targets_from
from .report import exit_status
from .report_json import alert_json

LINGER = 10.0  # seconds; a launcher may restart a job that has just died
_TICK = 0.5
_LAST_HOOKS_SECONDS = 10.0  # whoever sent a signal will not wait much longer
# SIGXCPU is how some login nodes end a process that has run for long.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU)


def run(args: argparse.Namespace, settings: Settings) -> int:
    notifier = Notifier(load_urls(settings.notify), old_news=True)
    for channel in notifier.channels:
        channel.load()  # a mistake must show now, not at night
    targets = targets_from(args, follow=True)
    monitor = Monitor(settings, has_screen=False, targets=targets)
    targets.prime()  # a hook for an alert that is already open needs the Slurm id
    hooks = Hooks(args.exec, _hook_output(as_json=args.json)) if args.exec else None
    watch = Watch(monitor, hooks, notifier, as_json=args.json)
    notifier.attach(monitor)

    try:
        with _signals_raised():
            monitor.start()
            while (status := watch.step(_TICK)) is None:
                pass
    except _Signalled as stop:
        status = 128 + stop.args[0]
        watch.wind_down(0 if stop.args[0] == signal.SIGINT else _LAST_HOOKS_SECONDS)
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    finally:
        monitor.stop()
    for failure in notifier.close(status):
        complain(failure)
    return status


class Watch:
    """Prints and runs hooks on the caller's thread, so that a blocked output does not stop the engine."""

    def __init__(
        self,
        monitor: Monitor,
        hooks: Hooks | None,
        notifier: Notifier | None = None,
        *,
        as_json: bool,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._targets = monitor.targets
        self._hooks = hooks
        self._notifier = notifier
        self._as_json = as_json
        self._clock = clock
        self._changes = ChangeTracker(old_news=True, clock=clock)
        self._inbox: queue.SimpleQueue[Change] = queue.SimpleQueue()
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
        for change in self._take_changes(timeout):
            self._queue_hook(change)
            self._print_change(change)
        self._report_hooks(self._hooks.poll() if self._hooks else [])
        self._complain(snapshot)

        if self._targets.hopeless and snapshot.notices:
            return 2
        lengths = [job.line_counts for job in snapshot.jobs]
        if lengths != self._lengths or self._targets.opening or not (snapshot.jobs and all(map(_over, snapshot.jobs))):
            self._lengths, self._active_at = lengths, self._clock()
        if self._clock() - self._active_at < LINGER or (self._hooks and self._hooks.busy):
            return None
        return 2 if self._targets.problems.keys() - {"slurm"} else exit_status(snapshot.jobs)

    def wind_down(self, seconds: float) -> None:
        """After a signal: go on starting the hooks that wait, for this long at most, and report the rest."""
        if self._hooks is None:
            return
        for change in self._take_changes(0):
            self._queue_hook(change)
        deadline = self._clock() + seconds
        while self._hooks.has_queue and self._clock() < deadline:
            self._report_hooks(self._hooks.poll())
            time.sleep(0.02)
        self._report_hooks(self._hooks.abandon())

    def _take_changes(self, timeout: float) -> Iterator[Change]:
        with suppress(queue.Empty):
            yield self._inbox.get(timeout=timeout)
            while True:
                yield self._inbox.get_nowait()

    def _queue_hook(self, change: Change) -> None:
        if self._hooks is None or change.alert is None:
            return
        incident = change.job.id, change.alert.incident
        if change.news == "critical":
            self._hooks.add(_alert_json(change, change.alert), incident)
        elif change.news in ("recovered", "withdrawn"):
            for message in self._hooks.cancel(incident):
                complain(message)

    def _report_hooks(self, failures: list[str]) -> None:
        """Whoever relies on a hook at night reads their messages, and not standard error."""
        for failure in failures:
            complain(failure)
            if self._notifier:
                self._notifier.raise_alarm(f"HOOK {failure.removeprefix('--exec: ')}")

    def _print_change(self, change: Change) -> None:
        if not self._as_json:
            self._print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {change}")
        elif change.alert:
            self._print(json.dumps(_alert_json(change, change.alert)))
        elif change.what in ("idle", "resumed"):  # a reader of alerts alone would not learn of these
            complain(str(change))

    def _print(self, line: str) -> None:
        try:
            print(line, flush=True)
            self._unwritable = None
        except BrokenPipeError:
            if not (self._hooks or (self._notifier and self._notifier.channels)):
                raise
            complain("standard output is closed; hooks and notifications go on")
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())  # for the hooks too, which SIGPIPE would end
        except OSError as error:  # a full disk kills jobs too, which is when hooks and notifications matter
            self._unwritable = f"cannot write the output: {error.strerror}"

    def _complain(self, snapshot: Snapshot) -> None:
        troubles = [*snapshot.notices, self._unwritable, *(job.problem for job in snapshot.jobs)]
        troubles += [f"{job.name}: {note}" for job in snapshot.jobs for note in job.notes]
        for trouble in dict.fromkeys(troubles):
            if trouble and trouble not in self._troubles:
                complain(trouble)
        self._troubles = set(filter(None, troubles))


def _hook_output(*, as_json: bool) -> int:
    """A descriptor. Python has no stream for one that was closed, on which a command would fail at its first `echo`."""
    stream, descriptor = (sys.stderr, 2) if as_json else (sys.stdout, 1)
    return subprocess.DEVNULL if stream is None else descriptor


def _alert_json(change: Change, alert: Alert) -> dict[str, Any]:
    """An alert as `report --json` has it, with what a script needs to know of its job."""
    job, diagnosis, rollback = change.job, change.job.diagnosis, change.job.diagnosis.rollback
    return {"job": job.name, "slurm_id": job.slurm_id, **alert_json(alert)} | {
        "news": change.news,
        "state": diagnosis.state,
        "cause": diagnosis.cause,
        "step": job.facts.step,
        "rollback_step": rollback and rollback.step,
        "rollback_path": rollback and rollback.path,
    }


def _over(job: JobSnapshot) -> bool:
    never_read = job.problem is not None and not job.series and not any(job.line_counts.values())
    return job.loading is None and (has_ended(job) or job.exhausted or never_read)


class _Signalled(BaseException):
    """Raised in the main thread by a signal, whose number it holds."""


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
