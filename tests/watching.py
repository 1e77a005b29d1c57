"""`spiketail watch`, driven by hand on a clock of the test's own."""

import os

from slurm_recording import Replay
from spiketail.cli.commands.watch import Watch
from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.notify.hooks import Hooks
from spiketail.monitor.targets import Targets


class PatientTargets(Targets):
    def poll(self, wait=True):
        return super().poll(wait)


class Session:
    def __init__(self, *typed, scene=None, command=None, as_json=False):
        self.now = 0.0
        self.slurm = Replay(scene or FileNotFoundError(), os.getcwd())
        self.targets = PatientTargets(clock=lambda: self.now, run=self.slurm)
        self.monitor = Monitor(clock=lambda: self.now, file_events=False, targets=self.targets)
        self.hooks = command and Hooks(command)
        self.watch = Watch(self.monitor, self.hooks, as_json=as_json, clock=lambda: self.now)
        for target in typed:
            self.targets.add(target)
            self.monitor.open(target)
        self.targets.prime()

    def step(self, after=1):
        self.now += after
        self.monitor.settle()
        status = self.watch.step(0)
        while self.hooks and self.hooks.busy:
            status = self.watch.step(0.005)
        return status

    def run(self, seconds):
        """Step through this long. Returns the exit status, if it left."""
        statuses = (self.step(2) for _ in range(seconds // 2))
        return next((status for status in statuses if status is not None), None)
