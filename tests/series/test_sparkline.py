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


def test_an_outlier_does_not_flatten_the_rest():
    assert sparkline(trace([8, 7, 6, 5, 1e15, 4, 3, 2]), 8) == "▇▆▆▅█▄▃▁"


@pytest.mark.parametrize(
    ("values", "line"),
    [([], ""), ([2], "▄"), ([0, 0, 0], "▄▄▄"), ([np.nan] * 2, "!!"), ([-1.7e308, 1.7e308], "▁█"), ([5e-324, 1], "▁█")],
)
def test_awkward_series(values, line):
    assert sparkline(trace(values), 10) == line
