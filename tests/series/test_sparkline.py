import numpy as np
import pytest
from spiketail.series import Trace
from spiketail.series.sparkline import sparkline


def trace(values):
    values = np.array(values, float)
    steps, finite = np.arange(len(values)), np.isfinite(values)
    shown = np.where(finite, values, np.nan)
    ones = np.ones_like(steps)
    return Trace(steps, steps, values, values, shown, shown, shown, ones, (~finite).astype(int), steps + 1, 0 * ones)


def test_a_ramp_uses_every_glyph():
    assert sparkline(trace(range(8)), 20) == "▁▂▃▄▅▆▇█"
    assert sparkline(trace(range(8)), 20, ascii_only=True) == "_.-:=+*#"


@pytest.mark.parametrize(("value", "glyph"), [(9.0, "█"), (0.0, "▁"), (np.nan, "!"), (np.inf, "!")])
def test_one_odd_point_in_ten_thousand_shows(value, glyph):
    values = np.linspace(3, 2, 10_000)
    values[5_100] = value
    line = sparkline(trace(values), 20)
    assert (len(line), line.index(glyph), line.count(glyph)) == (20, 10, 1)


def test_a_rate_held_at_its_maximum_is_at_full_height():
    assert sparkline(trace(np.minimum(np.arange(1000) / 50, 1)), 10) == "▁█████████"


@pytest.mark.parametrize("points", [20, 200, 20_000])
@pytest.mark.parametrize("seed", range(10))
def test_steady_noise_stays_away_from_the_top_and_the_bottom(points, seed):
    line = sparkline(trace(np.random.default_rng(seed).normal(1, 0.1, points)), 20)
    assert set(line) <= set("▂▃▄▅▆▇")


def test_a_noisy_fall_still_fills_the_height():
    line = sparkline(trace(np.linspace(3, 2, 2000) + np.random.default_rng(0).normal(0, 0.3, 2000)), 20)
    assert (line[0] in "▇█", line[-1] in "▁▂") == (True, True)


def test_a_spike_is_the_only_top_in_a_series_that_starts_near_zero():
    values = np.geomspace(1e-9, 1, 200) * np.random.default_rng(0).lognormal(0, 0.3, 200) + np.linspace(0, 0.3, 200)
    values[105] = 17.9
    line = sparkline(trace(values), 20)
    assert line[10] == "█"
    assert max(line[:10] + line[11:]) <= "▅"


def test_a_tenfold_spike_leaves_the_fall_before_it_in_sight():
    assert sparkline(trace([11, 6, 4, 3.3, 3, 30, 2.8, 2.7, 2.6, 2.5]), 10) == "▅▃▂▂▁█▁▁▁▁"


@pytest.mark.parametrize(
    ("values", "line"),
    [([], ""), ([2], "▄"), ([0, 0, 0], "▄▄▄"), ([np.nan] * 2, "!!"), ([-1.7e308, 1.7e308], "▁█"), ([5e-324, 1], "▁█")],
)
def test_awkward_series(values, line):
    assert sparkline(trace(values), 10) == line
