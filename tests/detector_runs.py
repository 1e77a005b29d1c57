"""Synthetic runs for the tests of the detectors."""

import numpy as np
from spiketail.detectors import AlertSettings, Detectors
from spiketail.detectors.state.outcome import Liveness
from spiketail.series import Batch, Event, Facts, Points, Store

LINES = 10  # a step's line is ten times the step, which leaves room for events


def curve(count=1000, noise=0.01, seed=0, final=2.0):
    """A language model's loss: a steep fall, then a long slow one."""
    return (final + 9 / (1 + np.arange(count) / 8)) * jitter(count, noise, seed)


def jitter(count, noise, seed=1):
    return np.exp(np.random.default_rng(seed).normal(0, noise, count))


def points(values, first=0, every=1, line=0):
    steps = first + every * np.arange(len(values))
    return Points(steps, np.array(values, float), line + LINES * steps + 1)


def event(kind, step, text="", offset=2, **fields):
    return Event(kind, LINES * (step or 0) + offset, step, text, **{"path": "job.out", **fields})


class Run:
    """Feeds a store and the detectors, as a job does."""

    def __init__(self, settings=None, **facts):
        self.detectors, self.store = Detectors(settings or AlertSettings()), Store()
        self.given, self.facts = facts, Facts(**facts)

    def feed(self, *events, first=0, every=1, line=0, segment=0, path="job.out", nonfinite=(), blanks=None, **series):
        series = {k: v if isinstance(v, Points) else points(v, first, every, line) for k, v in series.items()}
        if series:
            self.facts = Facts(**{**self.given, "step": max(int(p.steps[-1]) for p in series.values())})
        facts = self.facts if path == "job.out" else Facts()
        batch = Batch(series, events, nonfinite, segment, facts, path=path, blanks=blanks or {})
        self.store.add(batch)
        self.detectors.feed(batch)
        return self

    def diagnose(self, provisional=(), **liveness):
        return self.detectors.diagnose(Liveness(**liveness), self.facts, provisional)

    def explain(self, index=0):
        return self.detectors.explain(self.diagnose().alerts[index], self.store, self.facts)

    @property
    def alerts(self):
        return self.diagnose().alerts

    @property
    def brief(self):
        return [(a.kind, a.severity, a.start_step, a.open) for a in self.alerts]

    @property
    def red(self):
        return [alert for alert in self.alerts if alert.severity == "critical"]
