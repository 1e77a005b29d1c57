import subprocess
import sys

import numpy as np
import pytest
from spiketail.series.formatting import compact
from spiketail.tui.model.curves import cut_at_edges
from spiketail.tui.model.x_axis import XScale
from spiketail.tui.model.y_axis import YScale
from spiketail.tui.parts.plot import _dots, trace_curves
from tui_screen import read_number


def picture(x, y, width, height):
    rows = [[" "] * width for _ in range(height)]
    for column, row, text, _ in trace_curves([(np.array(x, float), np.array(y, float))], width, height):
        rows[row][column : column + len(text)] = text
    return ["".join(row) for row in rows]


def test_dots_land_in_the_corners():
    assert picture([0, 1, np.nan, 0, 1], [0, 0, 0, 1, 1], 3, 2) == ["⠉⠉⠉", "⣀⣀⣀"]


def test_a_nan_leaves_a_gap():
    assert picture([0, 0.1, 0.5, 0.9, 1], [0, 0, np.nan, 0, 0], 5, 1) == ["⣀   ⣀"]


@pytest.mark.parametrize("at", [0, 1, 49_999, 77_777, 99_999])
def test_one_high_point_among_many_reaches_the_top_in_its_own_column(at):
    y = np.zeros(100_000)
    y[at] = 1e15
    top = picture(np.linspace(0, 1, len(y)), y, 40, 8)[0]
    assert top[XScale(0, 99_999).columns([at], 40)[0]] != " "
    assert len(top.strip()) <= 2


def test_thousands_of_pieces_cost_two_dots_a_column_and_keep_their_spike_and_their_gap():
    x, y = np.linspace(0, 1, 9000), np.tile([0, 0.1, np.nan], 3000)
    y[1500], y[4000:5000] = 1, np.nan
    assert len(_dots(x, y, 80, 32, stride=2)) <= 2 * 80
    top, *_, bottom = picture(x, y, 40, 8)
    assert [column for column, char in enumerate(top) if char != " "] == [6]
    assert [column for column, char in enumerate(bottom) if char == " "] == [18, 19, 20, 21]


def test_each_curve_keeps_its_index():
    ends = np.array([0.0, 1.0])
    runs = trace_curves([(ends, np.zeros(2)), (ends, np.ones(2))], 4, 2)
    assert {(row, index) for _, row, _, index in runs} == {(1, 0), (0, 1)}


HOSTILE = """
import resource, numpy as np
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from spiketail.tui.parts.plot import trace_curves
random = np.random.default_rng(0)
pool = [np.nan, np.inf, -np.inf, 1e15, -1e308, 1e4, 0, 1, 0.3, 0.7, 5e-324]
for _ in range(200):
    width, height, points = random.integers(0, 40), random.integers(0, 12), random.integers(0, 30)
    curves = [(random.choice(pool, points), random.choice(pool, points)) for _ in range(random.integers(0, 4))]
    for column, row, text, index in trace_curves(curves, int(width), int(height)):
        assert column + len(text) <= width and row < height and index < len(curves)
"""


def test_no_values_can_abort_the_process():
    assert subprocess.run([sys.executable, "-c", HOSTILE], check=False).returncode == 0


@pytest.mark.parametrize(
    ("value", "label"),
    [(0, "0"), (0.1 + 0.2, "0.3"), (1200, "1,200"), (40_000, "40k"), (1.5e6, "1.5M"), (3e-4, "3e-4"), (-2e15, "-2e15")],
)
def test_axis_labels_are_short(value, label):
    assert compact(value) == label


@pytest.mark.parametrize("base", [None, 2, 10])
@pytest.mark.parametrize(
    "values", [[], [0], [5], [1e15], [-1.7e308, 1.7e308], [5e-324, 1e-323], [1, 1 + 1e-15], [-3, -1], [np.nan, np.inf]]
)
@pytest.mark.parametrize("rows", [1, 2, 5, 30])
def test_any_values_give_an_axis_with_labels_on_it(values, base, rows):
    scale, labels = YScale.fit(np.array(values, float), base).labelled(rows)
    assert labels
    assert all(0 <= row < rows and label for row, label in labels.items())
    assert np.isfinite([scale.value_at(0), scale.value_at(1)]).all()


@pytest.mark.parametrize("base", [None, 2, 10])
def test_a_labels_value_is_drawn_in_the_middle_of_its_row_and_all_values_fit(base):
    rng = np.random.default_rng(0)
    for _ in range(300):
        rows, size = int(rng.integers(1, 40)), 10 ** rng.uniform(-6, 6)
        values = size * (
            10 ** rng.uniform(0, rng.choice([0.01, 1, 6]), 2) if base else rng.normal(rng.integers(9), 1, 2)
        )
        scale, labels = YScale.fit(values, base).labelled(rows)
        assert (np.abs(scale.position(values) - 0.5) < 0.5 + 1e-6).all()
        for row, label in labels.items():
            dot = scale.position(np.array([read_number(label)]))[0] * (4 * rows - 1)
            assert abs(dot - (4 * (rows - 1 - row) + 1.5)) <= 1 + 1e-4


def test_a_curve_ends_where_it_leaves_the_chart():
    x, y = cut_at_edges(np.array([0, 0.2, 0.6, 1]), np.array([0, 2, 2, -2]))
    np.testing.assert_allclose(x, [0, 0.1, 0.2, 0.6, 0.7, 0.8, 1])
    np.testing.assert_allclose(y, [0, 1, np.nan, np.nan, 1, 0, np.nan])
