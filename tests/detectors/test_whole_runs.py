"""Properties of random troubled runs: the diagnosis does not depend on how they arrive, and its numbers are true."""

import math
import re

import numpy as np
import pytest
from detector_runs import LINES, Run, curve, event, jitter, points
from spiketail.detectors.alert import Movement
from spiketail.series.formatting import number

FILES = {"kl": "other.csv", "val_acc": "other.csv", "val_loss": "other.csv"}  # the rest are in job.out


def troubled(random, values, factors):
    """Lay a few steps, ramps and blips on a curve."""
    for _ in range(random.integers(0, 3)):
        start = random.integers(len(values) // 8, len(values))
        stretch = values[start : start + random.choice([1, 6, 60, 9999])]
        ramp = np.clip(np.arange(1, len(stretch) + 1) / random.choice([1, 4, 40]), 0, 1)
        stretch *= random.choice(factors) ** ramp
    if random.random() < 0.2:
        start = random.integers(len(values))
        values[start : start + random.choice([2, 9999])] = np.nan
    return values


def random_run(seed):
    """For each segment, its series. Odd seeds are reinforcement learning."""
    random, segments, first = np.random.default_rng(seed), [], 0
    for segment in range(random.integers(1, 3)):
        count = int(random.choice([120, 700]))
        steps = first + np.arange(count)

        def noisy(level, factors, every=1, count=count):
            return troubled(random, (level * jitter(count, 0.03, random.integers(999)))[::every], factors)

        learning = 1.1 - np.exp(-steps / 30)
        series = {"loss": noisy(curve(2000, 0)[steps], [2, 30]), "grad_norm": noisy(1, [8, 60])}
        series |= {"lr": np.where(steps % 90 < 60, 1e-4, 1e-3), "aux_loss": noisy(0.1, [1e3])}
        if seed % 2:
            series |= {"reward": noisy(learning, [0.02, 0.4]), "kl": noisy(0.05, [200]), "entropy": noisy(1, [9, 1e-3])}
        line = segment * 1000 * LINES * 2
        series = {name: points(values, first, line=line) for name, values in series.items()}
        series["val_acc"] = points(noisy(learning * 0.8, [0.1], 5), first, 5, line)
        series["val_loss"] = points(noisy(2.5 - learning, [1.4, 50], 5), first, 5, line)
        segments.append(series)
        first = int(random.integers(first, first + count))
    return segments


def batches_of(segments, path, cuts, until):
    for segment, series in enumerate(segments):
        restart = [event("restart", int(series["loss"].steps[0]), path=path)] * bool(segment)
        for start, stop in zip([0, *cuts], [*cuts, math.inf], strict=True):
            parts = {
                name: whole[(start <= whole.lines) & (whole.lines < min(stop, until))]
                for name, whole in series.items()
                if FILES.get(name, "job.out") == path
            }
            if parts := {name: part for name, part in parts.items() if len(part)}:
                yield restart, {"segment": segment, "path": path, **parts}
                restart = []


def read(segments, random=None, until=math.inf):
    """Whole, one file after the other; or, with `random`, cut anywhere and with the files' batches interleaved."""
    run, files = Run(), []
    for path in ("job.out", "other.csv"):
        cuts = sorted(random.integers(0, 30_000, 60)) if random else []
        files.append([*batches_of(segments, path, cuts, until)])
    turns = [index for index, batches in enumerate(files) for _ in batches]
    for index in random.permutation(turns) if random else turns:
        events, batch = files[index].pop(0)
        run.feed(*events, **batch)
    return run


@pytest.mark.parametrize("seed", range(12))
def test_the_diagnosis_does_not_depend_on_the_cuts_or_the_order_of_files(seed):
    segments = random_run(seed)
    whole, cut = read(segments).diagnose(), read(segments, np.random.default_rng(seed)).diagnose()
    assert whole.alerts
    assert (cut.incidents, cut.best, cut.verdict, cut.watched) == (
        whole.incidents,
        whole.best,
        whole.verdict,
        whole.watched,
    )


@pytest.mark.parametrize("seed", range(1, 12, 2))
def test_a_red_alert_needs_no_later_point(seed):
    segments = random_run(seed)[:1]
    for alert in read(segments).red:
        line = LINES * alert.raised_step + 1
        assert (alert.id, alert.raised_step) in [(a.id, a.raised_step) for a in read(segments, until=line + 1).red]
        assert alert.id not in [a.id for a in read(segments, until=line).red]


def logged(segments, name, step):
    return [value for series in segments for value in series[name].values[series[name].steps == step].tolist()]


def between(segments, name, start, stop):
    values = np.concatenate([s[name].values[(start <= s[name].steps) & (s[name].steps < stop)] for s in segments])
    return np.nanmin(values) * (1 - 1e-6), np.nanmax(values) * (1 + 1e-6)


def whole_number(text):
    return int(text.replace(",", ""))


# Sentences that name a value and its step.
DATED = [
    r"(?P<name>\w+) (?:rose|has climbed) \S+ \(\S+ to (?P<value>\S+)\) "
    r"(?:at|by|from step \S+ to) step (?P<step>[\d,]*\d)",
    r"(?P<name>\w+) rose \S+ \((?P<value>\S+) to \S+\) from its best at step (?P<step>[\d,]*\d)",
    r"(?P<name>\w+) became (?P<value>NaN) at step (?P<step>[\d,]*\d)",
    r"(?P<name>learning rate) had jumped from \S+ to (?P<value>\S+) at step (?P<step>[\d,]*\d)",
]


def test_every_number_is_true_at_the_step_that_it_names():
    checked = [0] * len(DATED)
    for seed in range(30):
        segments = random_run(seed)
        run = read(segments)
        diagnosis = run.diagnose()
        assert diagnosis.best.value in logged(segments, "val_acc", diagnosis.best.step)
        for alert in diagnosis.alerts:
            if isinstance(found := alert.finding, Movement):
                low, high = between(segments, alert.metric, 0, alert.start_step)
                assert low <= found.before <= high, alert
                low, high = between(segments, alert.metric, alert.start_step, math.inf)
                assert low <= found.after <= high, alert
                assert found.after_step is None or found.after in logged(segments, alert.metric, found.after_step)
            told = run.detectors.explain(alert, run.store, run.facts)
            text = " ".join([told.what, *told.before, *told.followed, *told.coincided])
            for index, pattern in enumerate(DATED):
                for match in re.finditer(pattern, text):
                    name = "lr" if match["name"] == "learning rate" else match["name"].lower()
                    assert match["value"] in map(number, logged(segments, name, whole_number(match["step"]))), text
                    checked[index] += 1
    assert min(checked) > 5
