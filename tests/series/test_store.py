import math

import numpy as np
import pytest
from spiketail.series import Batch, Points, Store, Summary
from spiketail.series.store import BUDGET, MAX_SERIES


def points(steps, values):
    steps = np.asarray(steps, np.int64)
    return Points(steps, np.asarray(values, float), np.arange(1, len(steps) + 1))


def filled(values, cut, name="loss"):
    store, whole = Store(), points(np.arange(len(values)), values)
    for at in range(0, len(values), cut):
        store.add(Batch({name: whole[at : at + cut]}))
    return store


def test_a_short_series_is_exact():
    store = filled([3.0, math.nan, 1.0, math.inf], cut=3)
    trace = store.trace("loss", 1, 3, 10)
    assert trace.first_steps.tolist() == [1, 2, 3]
    np.testing.assert_array_equal(trace.last, [math.nan, 1.0, math.inf])
    np.testing.assert_array_equal(trace.high, [math.nan, 1.0, math.nan])
    assert trace.nonfinite.tolist() == [1, 0, 1]
    assert store.trace("loss", None, None, 1).mean.tolist() == [2.0]
    assert trace.lines.tolist() == [2, 3, 4]
    assert not trace.coarse


def test_an_unknown_series_or_range_is_empty():
    store = filled([1.0], cut=1)
    assert len(store.trace("lr", None, None, 10)) == len(store.recent("lr", 5)) == 0
    assert len(store.trace("loss", 5, 10**30, 10)) == 0


@pytest.mark.parametrize("cut", [997, 9000, 300_000])
@pytest.mark.parametrize("name", ["loss", "other"])
def test_no_spike_or_nan_is_lost_at_any_zoom(cut, name):
    values = np.random.default_rng(0).normal(size=300_000)
    values[12_345], values[77_777] = 1e15, math.nan
    store = filled(values, cut, name)
    summary = store.summaries()[name]
    assert (summary.count, summary.min, summary.max, summary.nonfinite) == (300_000, np.nanmin(values), 1e15, 1)
    assert (summary.first, summary.last) == ((0, values[0]), (299_999, values[-1]))
    for start, stop in [(None, None), (12_000, 80_000), (12_345, 77_777)]:
        trace = store.trace(name, start, stop, 100)
        assert 50 < len(trace) <= 101
        assert (trace.high.max(), trace.nonfinite.sum(), trace.coarse) == (1e15, 1, False)
    assert store.trace(name, None, None, 100).counts.sum() == 300_000
    assert store.trace(name, 12_340, 12_350, 100).coarse
    assert store.trace(name, 299_900, None, 100).last.tolist() == values[299_900:].tolist()
    assert store.recent(name, 3).values.tolist() == values[-3:].tolist()


def test_summaries_stay_right_when_asked_along_the_way():
    rng, store, seen = np.random.default_rng(1), Store(), np.empty(0)
    for size in rng.choice([1, 2, 40, 3000, 9000], 40):
        values = np.where(rng.random(size) < 0.2, math.nan, rng.normal(size=size))
        store.add(Batch({"x": points(len(seen) + np.arange(size), values)}))
        seen = np.concatenate([seen, values])
        summary = store.summaries()["x"]
        assert (summary.min, summary.max) == (np.nanmin(seen), np.nanmax(seen))
        assert summary.nonfinite == np.isnan(seen).sum()


def test_a_series_of_only_nan_has_no_extremes():
    summary = filled(np.full(40_000, math.nan), cut=5000).summaries()["loss"]
    assert (summary.min, summary.max, summary.nonfinite) == (None, None, 40_000)


def test_no_bucket_spans_a_restart():
    store = Store()
    for segment, (start, stop) in enumerate([(0, 30_000), (20_000, 20_010), (20_000, 60_000)]):
        store.add(Batch({"loss": points(range(start, stop), np.full(stop - start, segment))}, segment=segment))
    trace = store.trace("loss", None, None, 50)
    assert trace.low.tolist() == trace.high.tolist() == trace.segments.tolist()
    assert np.bincount(trace.segments, trace.counts).tolist() == [30_000, 10, 40_000]


def test_a_crash_loop_stays_within_bounds():
    store = Store()
    for segment in range(6000):
        store.add(Batch({"x": points(range(10), np.full(10, segment))}, segment=segment))
    trace = store.trace("x", None, None, 100)
    assert (trace.counts.sum(), trace.low.min(), trace.high.max()) == (60_000, 0, 5999)
    assert store.nbytes < 220_000


def test_buckets_shared_by_many_restarts_still_end_on_logged_points():
    store, rng, logged = Store(), np.random.default_rng(0), set()
    for segment in range(3000):
        steps = np.arange(10) + rng.integers(100)
        logged |= set(zip(steps.tolist(), (steps + 1000.0 * segment).tolist(), strict=True))
        store.add(Batch({"x": points(steps, steps + 1000.0 * segment)}, segment=segment))
    trace = store.trace("x", None, None, 100)
    assert trace.counts.max() > 10
    assert {*zip(trace.first_steps, trace.first, strict=True), *zip(trace.last_steps, trace.last, strict=True)} < logged


def test_provisional_points_count_in_a_summary_and_leave_no_mark():
    store = filled([3.0, 2.0], cut=2, name="x")
    later = Batch({"x": points([2, 3, 4], [1.0, math.nan, 9.0]), "loss": points([4], [5.0])})
    assert list(store.summaries([later]).items()) == [
        ("loss", Summary(1, (4, 5.0), (4, 5.0), 5.0, 5.0, 0)),
        ("x", Summary(5, (0, 3.0), (4, 9.0), 1.0, 9.0, 1)),
    ]
    assert store.summaries() == {"x": Summary(2, (0, 3.0), (1, 2.0), 2.0, 3.0, 0)}


def test_thousands_of_series_share_the_budget_and_canonical_ones_come_first():
    store, names = Store(), [f"layer{n}" for n in range(MAX_SERIES + 5)]
    for at, some in enumerate([names[:10], names[:500], names]):
        stretch = points(np.arange(2000) + 2000 * at, np.arange(2000))
        store.add(Batch(dict.fromkeys([*some, "loss"], stretch)))
    summaries = store.summaries()
    assert (next(iter(summaries)), len(summaries), store.overflowed) == ("loss", MAX_SERIES, True)
    assert store.nbytes < BUDGET
    assert len(store.recent("loss", 10_000)) == summaries["layer0"].count == 6000
    assert store.trace("layer0", None, None, 10).counts.sum() == 6000


def test_steps_and_values_at_the_limits_of_their_types():
    store = Store()
    store.add(Batch({"loss": points([-(2**63), 0, 1, 2**63 - 1], [-1.7e308, 5e-324, 0, 1.7e308])}))
    trace = store.trace("loss", None, None, 2)
    assert (trace.low.min(), trace.high.max(), trace.counts.sum()) == (-1.7e308, 1.7e308, 4)
