"""A monitor that a test drives by hand, and simple logs for it."""

import os
import threading
import time

from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.spec import JobSpec
from spiketail.monitor.targets import Targets
from spiketail.sources.gather.names import single_log

TIME_LIMIT = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***\n"


def loss_at(step, shift=0.0):
    return round(3 + shift + (step * 7919 % 101) / 10_000, 4)


def steps(first, last, shift=0.0):
    return "".join(f"step {step} | loss {loss_at(step, shift)}\n" for step in range(first, last + 1))


def append(path, text):
    with open(path, "ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def logs(*paths):
    return tuple(single_log(str(path)) for path in paths)


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


class Follower:
    """One job in a monitor that has no threads."""

    def __init__(self, *paths, settings=None, **spec):
        self.clock = Clock()
        self.monitor = Monitor(settings, clock=self.clock, file_events=False)
        self.aim(*paths, **spec)

    def aim(self, *paths, chain=(), **spec):
        self.monitor.add(JobSpec("key", "job", logs(*paths), chain=tuple(logs(*link) for link in chain), **spec))
        return self.poll()

    def poll(self, after=0.0):
        self.clock.now += after
        self.monitor.settle()
        (self.job,) = self.monitor.snapshot.jobs
        return self.job

    def trace(self, start=None, stop=None, buckets=10_000, name="loss"):
        return self.monitor.trace(self.job.id, name, start, stop, buckets)

    def segments(self, name="loss"):
        """After a poll, the steps in each segment."""
        self.poll()
        trace = self.trace(name=name)
        return [trace.first_steps[trace.segments == n].tolist() for n in sorted(set(trace.segments.tolist()))]

    def events(self):
        return [(event.kind, event.count) for event in self.poll().diagnosis.events]


def span(first, last):
    return list(range(first, last + 1))


def wait_for(monitor, condition):
    """The first snapshot of a running monitor that meets the condition."""
    changed = threading.Event()
    monitor.subscribe(lambda _: changed.set())
    while not condition(snapshot := monitor.snapshot):
        assert changed.wait(20), snapshot
        changed.clear()
    return snapshot


class FolderFollower(Follower):
    """Whatever a target holds, found as it is for a user."""

    def __init__(self, *targets, one=True, join=False):
        self.clock, self._one, self._written = Clock(), one, {}
        self.monitor = Monitor(clock=self.clock, file_events=False, targets=_Patient(join=join, clock=self.clock))
        for target in targets:
            self.monitor.open(str(target))
        self.poll()

    def poll(self, after=0.0):
        self.clock.now += after
        self._set_file_times()
        if self._one:
            return super().poll()
        self.monitor.settle()
        return None

    def rest(self):
        """Poll for long enough that every change has been found and followed."""
        return [self.poll(after=2.5) for _ in range(4)][-1]

    def write_time(self, path):
        """Note that a file was written just now, by this clock."""
        self._written[path] = self.clock.now

    def _set_file_times(self):
        """Make each file as old by the real clock as it is by this one."""
        for path, written in self._written.items():
            if os.path.exists(path):
                os.utime(path, (time.time() - (self.clock.now - written),) * 2)


class _Patient(Targets):
    """Searches on the calling thread, so that a test never sees a search half done."""

    def poll(self, wait=True):
        return super().poll(wait=True)
