"""The same alerts however the input is cut, raised from the past alone, in bounded memory."""

import pickle

import numpy as np
import pytest
from detector_runs import LINES, Run, curve, event, jitter, points
from spiketail.detectors import AlertSettings, Detectors
from spiketail.detectors.settings import ThresholdRule
from spiketail.detectors.state.outcome import Liveness
from spiketail.series import Batch, Event, Facts, Nonfinite

SETTINGS = AlertSettings(rules=(ThresholdRule("grad*", above=3, points=2),))
SHAPES = ["spike", "shift", "divergence"]


def troubled_segment(rng, first, count, line):
    """Series with incidents of every sort at random places, and the events among them."""

    def spoil(values, sizes, specials=()):
        for _ in range(rng.integers(1, 5)):
            start, size = rng.integers(count), rng.choice(sizes)
            length = rng.choice([1, 2, 5, 30, 300, 3000])
            stretch = values[start : start + length]
            stretch *= size ** rng.choice([np.ones(len(stretch)), np.linspace(0, 1, len(stretch))])
        for special in specials:
            start = rng.integers(2 * count)
            values[start : start + rng.choice([1, 4, 25, 60])] = special
        return values

    loss = spoil(curve(count, rng.choice([0.002, 0.02, 0.2]), rng.integers(99)), [1.1, 1.6, 4, 1e3], [np.nan, 0, 3])
    halvings = rng.choice([0, -1, 1], count, p=[0.9, 0.06, 0.04])
    series = {
        "loss": (loss - rng.choice([0, 0, 2.5])).round(rng.choice([2, 6])),
        "grad_norm": spoil(jitter(count, 0.2), [5, 50], [np.inf]),
        "step_time": spoil(jitter(count, 0.02), [1.5, 3]),
        "timing/comms": spoil(10 * jitter(count, 0.02), [4]),
        "lr": 1e-3 * (1 - np.arange(count) % 400 / 401),
        "kl_weight": np.minimum(np.arange(count) / 300, 1),
        "epoch": np.arange(count) / 90,
        "loss_scale": 2.0 ** (16 + np.cumsum(halvings)),
        "l2_norm/update/a": spoil(jitter(count, 0.03), [4]),
        "cosine/update_grad/b": spoil(0.1 * jitter(count, 0.03), [9], [np.inf]),
    }
    series = {name: points(values, first, line=line) for name, values in series.items()}
    series["val_loss"] = points(spoil(jitter(count, 0.01), [1.5], [np.nan])[::20], first, 20, line)
    steps = first + np.arange(count)
    events = [event("overflow", int(step), offset=line + 2) for step in steps[halvings < 0]]
    for kind in ("checkpoint", "checkpoint", "error", "nan", "oom", "exit"):
        events.append(event(kind, int(rng.choice(steps)), offset=line + 3))
    events += [event("restart", first, offset=line)] * bool(line)
    events.append(event("signal", int(steps[-1]), offset=line + 4))
    step = int(rng.choice(steps))
    return series, sorted(events, key=lambda e: e.line), [Nonfinite("loss", np.nan, step, line + LINES * step + 5)]


def diagnose(segments, cuts, until=np.inf):
    detectors, facts = Detectors(SETTINGS), Facts()
    for segment, (series, events, nonfinite) in enumerate(segments):
        for start, stop in zip([0, *cuts], [*cuts, np.inf], strict=True):
            stop = min(stop, until)
            parts = {name: p[(start <= p.lines) & (p.lines < stop)] for name, p in series.items()}
            parts = {name: part for name, part in parts.items() if len(part)}
            inside = [[item for item in items if start <= item.line < stop] for items in (events, nonfinite)]
            facts = Facts(step=int(parts["loss"].steps[-1])) if "loss" in parts else facts
            if parts or any(inside):
                detectors.feed(Batch(parts, *inside, segment, facts))
    return detectors.diagnose(Liveness(), facts)


@pytest.mark.parametrize("seed", range(16))
def test_cuts_change_nothing(seed):
    rng = np.random.default_rng(seed)
    segments, first, line = [], 0, 0
    for _ in range(rng.integers(1, 4)):
        count = int(rng.choice([60, 700, 5000]))
        segments.append(troubled_segment(rng, first, count, line))
        line, first = line + LINES * (first + count + 1), first + int(rng.integers(count))
    lines = np.concatenate([series["loss"].lines for series, _, _ in segments])
    whole = diagnose(segments, [])
    run_of_single_points = lines[rng.integers(len(lines)) :][:60]
    cuts = np.unique([*(rng.choice(lines, 60) + rng.integers(0, 5, 60)), *run_of_single_points]).tolist()
    assert diagnose(segments, cuts) == whole


@pytest.mark.parametrize("seed", range(12))
def test_every_alert_is_raised_from_the_past_alone_and_only_gets_graver(seed):
    rng = np.random.default_rng(100 + seed)
    series, events, _ = troubled_segment(rng, 0, int(rng.choice([60, 700, 2000])), 0)
    segments = [(series, [event for event in events if event.kind == "overflow"], [])]

    def alerts_before(step):
        return {alert.id: alert for alert in diagnose(segments, [], until=LINES * step).alerts}

    alerts = [alert for alert in diagnose(segments, []).alerts if alert.kind != "crash"]
    assert len(alerts) > 3
    for alert in alerts:
        then = alerts_before(alert.raised_step + 1)[alert.id]
        assert (then.severity, then.raised_step) == (alert.severity, alert.raised_step)
        if alert.kind in SHAPES:
            assert SHAPES.index(then.kind) <= SHAPES.index(alert.kind)
            earlier = alerts_before(alert.raised_step).get(alert.id)
            assert not earlier or (earlier.severity, alert.severity) == ("warning", "critical")


def test_memory_is_flat_over_endless_incidents_and_restarts():
    detectors, sizes = Detectors(), []
    loss = 2 * jitter(60, 0.01)
    loss[[20, 40]] = 20, np.nan
    for segment in range(450):
        first, line = 50 * segment, 1000 * segment
        events = [Event(kind, line + LINES * first, first, "") for kind in ("restart", "overflow", "checkpoint")]
        events.append(Event("oom", line + LINES * (first + 60), first + 59, "out of memory"))
        detectors.feed(Batch({"loss": points(loss, first, line=line)}, events, segment=segment))
        if segment in (299, 449):
            sizes.append(len(pickle.dumps(detectors)))
    diagnosis = detectors.diagnose(Liveness(), Facts())
    assert sizes[1] < sizes[0] * 1.1
    assert len(diagnosis.alerts) < 310
    assert sum(event.count for event in diagnosis.events if event.kind == "overflow") == 450


@pytest.mark.parametrize("seed", range(4))
def test_values_at_the_limits_of_their_types(seed):
    rng = np.random.default_rng(seed)
    extremes = [0, 1, -1, 5e-324, 1.7e308, -1.7e308, np.nan, np.inf, 1e-200]
    names = ["loss", "val_loss", "grad_norm", "lr", "loss_scale", "step_time", "cosine/a/b", "l2_norm/a/b", "epoch"]
    series = {name: rng.choice(extremes, 100).repeat(rng.integers(1, 30, 100))[:900] for name in names}
    run = Run(total_steps=10**18).feed(first=2**59 // LINES, **series)
    alerts = run.diagnose(scheduler="RUNNING", time_left=5.0, silence=1e9).alerts
    assert "nonfinite" in {alert.kind for alert in alerts}
    assert all(run.detectors.explain(alert, run.store, run.facts).what for alert in alerts)
